//! Buffers that an autotuned kernel updates, and that the autotuner is not told to put back between its launches.

use crate::{
    Diagnostic, Language, RemarkKind,
    diagnostic::remedy::{Protection, Remedy},
    ir::{AtomicOp, Op, OpId, OpKind},
    lint::{
        kernel::Kernel,
        updates::{self, Update, accumulates, only_writes},
    },
    python::{self, Autotuning},
};

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let request = kernel.request;
    if kernel.language() != Language::Python || !request.source.contains("autotune") {
        return Vec::new();
    }
    let mut found = updates::load_and_store(kernel);
    found.extend(kernel.ids.iter().filter_map(|&id| atomic_update(kernel, id)));
    found.retain(|update| !is_initialised(kernel, update));
    tiny_sort::stable::sort_by_key(&mut found, |update| update.parameter);
    found.dedup_by_key(|update| update.parameter);
    if found.is_empty() {
        return Vec::new();
    }
    let Some(tuning) = python::autotuning(request.source, request.options) else {
        return Vec::new();
    };
    found
        .iter()
        .filter_map(|update| report(kernel, &tuning, update))
        .collect()
}

fn atomic_update(kernel: &Kernel, id: OpId) -> Option<Update> {
    let op = Some(&kernel.function[id]).filter(|op| accumulates(op))?;
    Some(Update {
        parameter: kernel.root_of(op)?,
        write: id,
        load: None,
    })
}

/// Whether the kernel itself sets the buffer: before it loads from it, as with scratch, or at any time if it counts
/// in it with atomics.
fn is_initialised(kernel: &Kernel, update: &Update) -> bool {
    let sets = |op: &Op| only_writes(op) || matches!(op.kind, OpKind::AtomicRmw(AtomicOp::Exchange, _));
    let before = kernel.ids.iter().take_while(|&&id| Some(id) != update.load);
    let mut ops = before.map(|&id| &kernel.function[id]);
    ops.any(|op| sets(op) && kernel.root_of(op) == Some(update.parameter))
}

fn report(kernel: &Kernel, tuning: &Autotuning, update: &Update) -> Option<Diagnostic> {
    let (_, declared) = kernel.function.values[kernel.parameter(update.parameter)]
        .name
        .as_ref()?;
    let name = tuning.parameter_at(*declared)?;
    if tuning.protected.iter().any(|protected| protected == name) {
        return None;
    }
    let (keyword, outcome) = match update.load {
        None => ("reset_to_zero", "too large"),
        Some(_) => ("restore_value", "wrong"),
    };
    let message = format!(
        "`{name}` is updated in place, and the autotuner launches the kernel many times on the same buffers, so the \
         result of the first call for each key is {outcome}"
    );
    let span = kernel.function[update.write].span;
    let mut warning = Diagnostic::warning("autotune-in-place", RemarkKind::Analysis, span, message)
        .label(tuning.decorator, "this times each configuration")
        .field("parameter", name);
    if let Some(load) = update.load {
        warning = warning.label(kernel.function[load].span, "what is stored is computed from this");
    } else {
        warning = warning.note(format!(
            "if `{name}` does not start as zeros, list it in `restore_value` instead"
        ));
    }
    Some(warning.remedy(Remedy::ProtectFromAutotuner(Protection {
        decorator: tuning.decorator,
        keyword,
        parameter: name.to_owned(),
    })))
}
