//! The leaks that are mostly harmless in real kernels, and so are only remarks.

use std::ptr;

use super::Leak;
use crate::{
    ir::{Elementwise, IntOp, IntPredicate, Op, OpKind, Scalar, Value},
    lint::{kernel::Kernel, padding::Combiner},
};

/// Why the lanes may be harmless after all. `leaks` are all of the kernel's.
pub(super) fn doubt(kernel: &Kernel, leak: &Leak, leaks: &[Leak]) -> Option<&'static str> {
    let is_integer = !kernel.scalar(leak.op.operands[leak.operand]).is_float();
    if leak.lanes.bits.is_none() && (leak.source.is_compared || is_integer) {
        Some("what they hold depends on values that are known only at run time")
    } else if leak.needs_only_zeros(kernel) && has_boundary_check(kernel, leak.source.load) {
        Some("kernels widely count on zeros from a block pointer that has no `padding_option`")
    } else if tests_picked_indices(kernel, leak) {
        Some("the mask tests indices that the kernel picked itself, and may let them all through")
    } else if is_unmasked_phase(kernel, leak, leaks) {
        Some("another loop masks them, and this one may stop before the edge")
    } else {
        None
    }
}

fn made_by<'a>(kernel: &Kernel<'a>, value: Value, kind: Elementwise) -> Option<&'a Op> {
    let op = kernel.maker(value);
    op.filter(|op| op.kind == OpKind::Elementwise(kind))
}

/// Whether the load's mask is as Triton writes out a block pointer's: it starts with `index >= 0`, in i64.
fn has_boundary_check(kernel: &Kernel, load: &Op) -> bool {
    let first_part = |&mask: &Value| Some(made_by(kernel, mask, Elementwise::Int(IntOp::And))?.binary().lhs);
    let first = std::iter::successors(load.memory().mask, first_part).last();
    let test = first.and_then(|first| made_by(kernel, first, Elementwise::CmpInt(IntPredicate::Sge)));
    test.map(Op::binary)
        .is_some_and(|test| kernel.scalar(test.lhs) == Scalar::I64 && kernel.number(test.rhs) == Some(0.0))
}

/// A guard such as `ids >= 0` on what a top-k has just picked.
fn tests_picked_indices(kernel: &Kernel, leak: &Leak) -> bool {
    let [index, limit] = leak.lanes.edge.compared;
    let is_picked = made_by(kernel, index, Elementwise::Select).is_some() && !kernel.ranges.get(index).follows_load;
    is_picked && kernel.number(limit) == Some(0.0)
}

/// Attention is often written as one loop over the blocks that need a mask, and another over those that need none.
fn is_unmasked_phase(kernel: &Kernel, leak: &Leak, leaks: &[Leak]) -> bool {
    let loops = kernel.ops.iter().filter_map(|op| op.as_for());
    let phases = loops
        .map(|counted| Vec::from_iter(kernel.function[counted.body].ops.iter().map(|&op| &kernel.function[op])))
        .filter(|body| body.iter().any(|op| matches!(op.kind, OpKind::Dot(_))));
    let (own, others): (Vec<_>, Vec<_>) = phases.partition(|body| body.iter().any(|op| ptr::eq(*op, leak.op)));
    let is_clean_twin = |op: &&Op| {
        matches!(op.kind, OpKind::Reduce { .. })
            && op.kind == leak.op.kind
            && Combiner::of(kernel, op) == Some(leak.combiner)
            && !leaks.iter().any(|other| ptr::eq(other.op, *op))
    };
    !own.is_empty() && others.iter().flatten().any(is_clean_twin)
}
