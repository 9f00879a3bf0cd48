//! Mistakes that compile without complaint: checks on what the kernel says, whatever code it then gets.

mod kernel;
mod padding;
mod ranges;
mod rules;
mod updates;

pub(crate) use self::kernel::Request;
use self::{kernel::Kernel, rules::RULES};
use crate::{
    Diagnostic,
    ir::{Elem, Function, Op},
    legalize,
};

/// Checks an inlined kernel.
pub(crate) fn run(function: &Function, request: &Request) -> Vec<Diagnostic> {
    let expanded = without_block_pointers(function);
    let kernel = Kernel::new(expanded.as_ref().unwrap_or(function), request);
    let mut found: Vec<Diagnostic> = RULES.iter().flat_map(|check| check(&kernel)).collect();
    // A function that is inlined twice has each of its faults twice.
    tiny_sort::stable::sort_by(&mut found, |a, b| (a.span, &a.code).cmp(&(b.span, &b.code)));
    found.dedup_by(|a, b| (a.span, &a.code) == (b.span, &b.code));
    // The ops that a remedy adds have no layouts, and those that it changes must be in the source.
    if expanded.is_some() || function.values.values().any(|value| value.ty.encoding.is_some()) {
        found.iter_mut().for_each(|diagnostic| diagnostic.remedies.clear());
    }
    found
}

/// The kernel with plain loads and stores, as Python's front end gives it, if it has block pointers.
fn without_block_pointers(function: &Function) -> Option<Function> {
    let mut ops = function.walk(function.entry()).into_iter().map(|op| &function[op]);
    let is_block_pointer = |op: &Op| {
        let mut types = op.results.iter().map(|&result| function.ty(result));
        types.any(|ty| matches!(ty.elem, Elem::BlockPointer(_)))
    };
    ops.find(|op| is_block_pointer(op))?;
    let mut expanded = function.clone();
    legalize::bind_parameters(&mut expanded).ok()?;
    legalize::expand_descriptors(&mut expanded);
    Some(expanded)
}
