//! Whether computing a slice again costs less than the conversion that it spares, in Triton's units: about a byte that
//! simple arithmetic handles.

use rustc_hash::FxHashSet;

use super::{
    super::{draft::Draft, encoding::Encoding},
    recompute::Slice,
};
use crate::{
    ir::{Elem, Elementwise, FloatOp, MathFn, OpId, OpKind, SharedOp, Type, Value},
    layout::{axis_mask, union},
};

const CONVERSION_COST: u64 = 32;
/// Of a load, and of a division or a transcendental function.
const DEAR_COST: u64 = 8;
/// A conversion costs at least as much as one of so many elements, of so many bits.
const LEAST_CONVERTED: u32 = 32;

/// Whether each thread has the same elements of `tensor` in `encoding`.
pub(super) fn is_free(draft: &Draft, tensor: Value, encoding: Encoding) -> bool {
    draft
        .layout(tensor)
        .same_threads(&draft.encodings.layout(encoding, &draft.ty(tensor).shape))
}

/// Pointers count for nothing.
fn element_bits(ty: &Type) -> u32 {
    if let Elem::Scalar(scalar) = ty.elem {
        scalar.bits()
    } else {
        0
    }
}

fn bytes(ty: &Type) -> u64 {
    u64::from(ty.count() * element_bits(ty) / 8)
}

pub(super) fn of_conversion(draft: &Draft, tensor: Value, encoding: Encoding) -> u64 {
    let ty = draft.ty(tensor);
    let bits = ty.count().max(LEAST_CONVERTED) * element_bits(ty).max(LEAST_CONVERTED);
    if is_free(draft, tensor, encoding) {
        0
    } else {
        CONVERSION_COST * u64::from(bits / 8)
    }
}

/// The values of the slice that are still needed as they are, once their copies have replaced the conversion.
fn still_needed(draft: &Draft, conversion: OpId, slice: &Slice, ops: &FxHashSet<OpId>) -> FxHashSet<Value> {
    let is_outside = |place: &(OpId, usize)| {
        let destinations = draft.destinations(*place);
        let stays_within = |&next: &Value| slice.contains(next) || draft.users(next).is_empty();
        let is_passed_within = !destinations.is_empty() && destinations.iter().all(stays_within);
        place.0 != conversion && !ops.contains(&place.0) && !is_passed_within
    };
    let mut pending = slice.values.clone();
    pending.retain(|&value| draft.uses(value).iter().any(is_outside));
    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if slice.contains(value) && needed.insert(value) {
            match draft.sources(value) {
                Some(sources) => pending.extend(sources.map(|source| draft.used(source))),
                None => pending.extend(draft.definer(value).iter().flat_map(|&op| &draft[op].operands)),
            }
        }
    }
    needed
}

/// `added` is the cost of any conversion that the slice would start from.
pub(super) fn is_worthwhile(draft: &Draft, conversion: OpId, slice: &Slice, added: u64) -> bool {
    let ops: FxHashSet<OpId> = slice.values.iter().filter_map(|&value| draft.definer(value)).collect();
    let needed = still_needed(draft, conversion, slice, &ops);
    let mut cost = added;
    for &op in &ops {
        let result = draft.result(op);
        let ty = draft.ty(result);
        let runs_twice = draft[op].results.iter().any(|result| needed.contains(result));
        cost += match draft[op].kind {
            OpKind::Elementwise(kind) => {
                // A layout in which threads hold copies has each do the work of several.
                let registers = draft
                    .encodings
                    .layout(slice.wanted[&result], &ty.shape)
                    .register_count();
                let times = (registers / draft.layout(result).register_count()).max(1) - usize::from(!runs_twice);
                weight(kind) * bytes(ty) * times as u64
            }
            OpKind::Load(_) | OpKind::Shared(SharedOp::Load) if runs_twice => DEAR_COST * bytes(ty),
            // Another layout would round a sum differently, and the two copies would then disagree.
            OpKind::Reduce { axis } if runs_twice && rounds(draft, op, axis) => return false,
            OpKind::Reduce { axis } if runs_twice => {
                let source = draft[op].operands[0];
                let along = axis_mask(&draft.ty(source).shape, axis as usize);
                let count = |bases: &[u32]| 1 << (union(bases) & along).count_ones();
                count(&draft.layout(source).lanes) + DEAR_COST * count(&draft.layout(source).warps)
            }
            _ => 0,
        };
    }
    let spared = of_conversion(
        draft,
        draft[conversion].input(),
        draft.tensor_encoding(draft.result(conversion)),
    );
    cost <= spared
}

fn weight(kind: Elementwise) -> u64 {
    use MathFn::*;
    match kind {
        Elementwise::Float(FloatOp::Div) => DEAR_COST,
        Elementwise::Math(FastExp | FastExp2 | FastLog | FastLog2 | FastSqrt) => DEAR_COST,
        Elementwise::Math(Exp | Exp2 | Log | Log2 | Sqrt | Rsqrt | Sin | Cos | Erf) => DEAR_COST,
        _ => 1,
    }
}

fn rounds(draft: &Draft, reduction: OpId, axis: u32) -> bool {
    let function = draft.function();
    let inexact = |op: OpId| {
        matches!(
            function[op].kind,
            OpKind::Elementwise(Elementwise::Float(FloatOp::Add | FloatOp::Mul))
        )
    };
    let mut combiner = draft[reduction]
        .regions
        .iter()
        .flat_map(|&region| function.walk(region));
    draft.ty(draft[reduction].operands[0]).shape[axis as usize] > 2 && combiner.any(inexact)
}
