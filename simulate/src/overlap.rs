//! Launches that break what the compiler assumed of their pointers.

use tilescope_core::{AssumedApart, Kernel};
use tilescope_protocol::{ErrorKind, JobError};

use crate::flatten::{FlatArg, Value};
use crate::source::Source;

/// A warning for each pair of arguments that share a buffer, although a pipelined loop takes them to be apart.
pub(crate) fn overlap_warnings(source: &Source, kernel: &Kernel, args: &[FlatArg]) -> Vec<JobError> {
    let buffer = |position: usize| match args[position].value {
        Value::Pointer { buffer, .. } => Some(buffer),
        Value::Number(_) => None,
    };
    let warning = |pair: &AssumedApart| {
        let shared = buffer(pair.read).filter(|&read| buffer(pair.written) == Some(read))?;
        let [read, written] = [pair.read, pair.written].map(|at| kernel.parameters[at].name.trim_start_matches('%'));
        let message = format!(
            "arguments `{read}` and `{written}` share buffer `{shared}`, but this loop is pipelined as if they were \
             apart: it loads through `{read}` ahead of earlier trips' writes through `{written}`. If a trip reads what \
             an earlier one wrote, the results are wrong; use separate buffers, one stage, or a barrier in the loop"
        );
        Some(source.error_at(pair.span, JobError::new(ErrorKind::Launch, message)))
    };
    kernel.assumed_apart.iter().filter_map(warning).collect()
}
