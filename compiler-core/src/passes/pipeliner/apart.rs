//! Which parameters a pipelined loop takes not to overlap.
//!
//! A load that starts some trips early passes the stores and atomics of those trips. Like Triton, the pipeliner allows
//! that when they come from different parameters, although a launch may point both at one buffer.

use super::decide::{Method, Pipeline};
use crate::{
    AssumedApart,
    analysis::parameters_among,
    ir::{Function, OpId, OpKind},
};

/// Each pair of a parameter that the loop `id` reads early and one that it writes.
pub(super) fn assumptions(function: &Function, id: OpId, pipeline: &Pipeline) -> Vec<AssumedApart> {
    let is_load = |op: &OpId| matches!(function[*op].kind, OpKind::Load(_));
    let early = pipeline
        .loads
        .iter()
        .filter(|load| !matches!(load.method, Method::Late(_)));
    // The lookups that an early load's address needs run early with it.
    let early_loads = early
        .flat_map(|load| load.slice.ops.iter().copied().chain([load.op]))
        .filter(is_load);
    let writers = function
        .walk(function[id].regions[0])
        .into_iter()
        .filter(|op| !is_load(op));

    let span = function[id].span;
    let written = parameters_of(function, writers);
    let pairs_with = |read| written.iter().map(move |&written| AssumedApart { read, written, span });
    parameters_of(function, early_loads)
        .into_iter()
        .flat_map(pairs_with)
        .collect()
}

/// The positions of the parameters that the memory accesses among `ops` may go through.
fn parameters_of(function: &Function, ops: impl Iterator<Item = OpId>) -> Vec<usize> {
    let roots = ops
        .filter_map(|op| function[op].access.as_ref())
        .fold(0, |roots, access| roots | access.roots);
    parameters_among(function, roots).collect()
}
