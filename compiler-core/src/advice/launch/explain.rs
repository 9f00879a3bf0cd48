//! What a proposed launch tells its user about itself.

use super::{Kernel, contents, plan::Plan, sizes::Fit};
use crate::{prose, python::HostArgument};

/// The parameters' names as a list, unless there are none.
fn names(kernel: &Kernel, parameters: impl IntoIterator<Item = usize>) -> Option<String> {
    let quoted: Vec<String> = parameters
        .into_iter()
        .map(|at| format!("`{}`", kernel.parameters[at].name))
        .collect();
    (!quoted.is_empty()).then(|| prose::list(quoted))
}

/// The buffers that the kernel reads indices from, and for which the file has no data.
fn made_up_indices(kernel: &Kernel) -> Option<String> {
    let is_made_up = |&at: &usize| !matches!(kernel.hosts(at), Some(HostArgument::Tensor { contents: Some(_), .. }));
    let holds_indices = |&at: &usize| contents::indexing(&kernel.trace, &kernel.bounds, at).is_some();
    names(
        kernel,
        (0..kernel.parameters.len()).filter(is_made_up).filter(holds_indices),
    )
}

fn origin(kernel: &Kernel, plan: &Plan) -> String {
    let inferred = "inferred from the kernel's index arithmetic";
    let Some(host) = &kernel.host else {
        return format!("The sizes and the grid are {inferred}.");
    };
    let launch = format!("the file's launch on line {}", host.line);
    let is_given = |&at: &usize| matches!(kernel.hosts(at), Some(HostArgument::Integer(_)));
    match (
        names(kernel, (0..kernel.parameters.len()).filter(is_given)),
        plan.has_host_grid,
    ) {
        _ if plan.is_hosts => format!("The sizes and the grid are those of {launch}."),
        (Some(given), true) => format!("The grid and {given} are as in {launch}, and the rest is {inferred}."),
        (Some(given), false) => format!("Only {given} could be read from {launch}, and the rest is {inferred}."),
        (None, true) => format!("The sizes are {inferred}, and the grid is computed from them as in {launch}."),
        (None, false) => format!("The sizes and the grid could not be read from {launch}, and are {inferred}."),
    }
}

pub(super) fn notes(kernel: &Kernel, plan: &Plan) -> Vec<String> {
    let with_fit = |fit| {
        let mut parameters: Vec<usize> = plan
            .fits
            .iter()
            .filter(|(_, own)| *own == fit)
            .map(|(at, _)| *at)
            .collect();
        tiny_sort::stable::sort(&mut parameters);
        names(kernel, parameters)
    };
    let notes = [
        Some(origin(kernel, plan)),
        with_fit(Fit::Ragged).map(|sizes| format!("The last block of {sizes} is not full, which tests the masks.")),
        with_fit(Fit::ForcedWhole).map(|sizes| {
            format!("The assumed divisibility of {sizes} fills the last block, so masks there are not tested.")
        }),
        with_fit(Fit::Whole).map(|sizes| format!("No mask compares with {sizes}, so only whole blocks are tried.")),
        names(kernel, plan.padded.iter().copied())
            .map(|strides| format!("The assumed divisibility of {strides} leaves gaps between elements or rows.")),
        made_up_indices(kernel).map(|buffers| format!("The indices or lengths in {buffers} are made up.")),
    ];
    notes.into_iter().flatten().collect()
}

pub(super) fn doubts(kernel: &Kernel, plan: &Plan) -> Vec<String> {
    let is_unknown = |&at: &usize| kernel.parameters[at].pointer && plan.lengths[at].is_none();
    let doubts = [
        names(kernel, (0..kernel.parameters.len()).filter(is_unknown))
            .map(|buffers| format!("The offsets into {buffers} could not be followed, so the length is a guess.")),
        (kernel.trace.incomplete && !plan.is_hosts)
            .then(|| "Some addresses could not be traced to a parameter, so the lengths may be too short.".to_owned()),
        names(kernel, plan.overlapping.iter().copied())
            .map(|buffers| format!("No sizes were found under which the stores to {buffers} do not overlap.")),
        names(kernel, kernel.presumed_length.filter(|_| !plan.is_hosts))
            .map(|length| format!("The kernel does not use {length}, which is taken for the length of its buffers.")),
        names(kernel, plan.shifted.iter().copied())
            .map(|buffers| format!("Every access of {buffers} is shifted by one, and no element was added for that.")),
        // They may not suit the file's own tensors, or the kernel's own checks.
        made_up_indices(kernel)
            .filter(|_| plan.is_hosts || kernel.trace.has_assertions)
            .map(|buffers| format!("The range of the indices in {buffers} is a guess.")),
    ];
    doubts.into_iter().flatten().collect()
}
