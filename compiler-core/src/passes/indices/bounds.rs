//! Makes a block's bounds checks in 32 bits.
//!
//! A block pointer tests `start + arange(64) < size` in 64 bits, which takes four instructions for each row. That is
//! `arange(64) < room`, where `room` is `size - start`, kept from 0 to 64. If 16 divides `room`, it is also
//! `arange(64) / 16 < room / 16`, and 16 rows share each test.

use rustc_hash::FxHashMap;

use crate::{
    Vendor,
    analysis::Analysis,
    ir::*,
    passes::rewrite::{inherit, rebuild},
};

const EXTEND: OpKind = OpKind::Elementwise(Elementwise::Cast(Cast::ExtS));
const LEAST_GROUP_BITS: u32 = 4;

/// `start + range < size`, or its negation.
struct Check {
    predicate: IntPredicate,
    /// These two are the same in every element.
    start: Value,
    size: Value,
    /// A `tt.make_range` from zero.
    range: Value,
    /// The axes that the sum is then given, from the last that is added.
    new_axes: Vec<u32>,
}

/// Returns whether there were any.
pub(super) fn narrow(function: &mut Function, vendor: Vendor) -> bool {
    let ops = function.walk(function.entry()).into_iter();
    let checks: FxHashMap<OpId, Check> = ops
        .filter_map(|id| Some((id, as_check(function, &function[id])?)))
        .collect();
    if checks.is_empty() {
        return false;
    }
    let analysis = Analysis::of(function);
    let twos_of = |check: &Check| [check.start, check.size].map(|value| analysis.facts(value).twos_outside(0));
    let twos: FxHashMap<OpId, [u32; 2]> = checks.iter().map(|(&id, check)| (id, twos_of(check))).collect();
    rebuild(function, |function, block, id, replacements| {
        let Some(check) = checks.get(&id) else {
            return function.blocks[block].ops.push(id);
        };
        let old = function[id].results[0];
        let span = function[id].span;
        let [start_twos, size_twos] = twos[&id];
        let mut builder = Builder::new(function, block, span);
        let room = room(&mut builder, check, vendor);
        let new = test_room(&mut builder, check, room, start_twos.min(size_twos));
        inherit(function, old, new);
        replacements.insert(old, new);
    });
    true
}

fn as_check(function: &Function, op: &Op) -> Option<Check> {
    let OpKind::Elementwise(Elementwise::CmpInt(predicate @ (IntPredicate::Slt | IntPredicate::Sge))) = op.kind else {
        return None;
    };
    let size = op.binary().rhs;
    let ty = function.ty(size);
    if ty.elem != Scalar::I64.into() || ty.encoding.is_some() {
        return None;
    }
    let mut sum = function.defining_op(op.binary().lhs)?;
    let mut new_axes = Vec::new();
    while let OpKind::ExpandDims { axis } = sum.kind {
        new_axes.push(axis);
        sum = function.defining_op(sum.input())?;
    }
    if sum.kind != OpKind::Elementwise(Elementwise::Int(IntOp::Add)) {
        return None;
    }
    let start = sum.binary().lhs;
    let range = function
        .defining_op(sum.binary().rhs)
        .filter(|op| op.kind == EXTEND)?
        .input();
    let counts_from_zero = function.defining_op(range)?.kind == OpKind::MakeRange { start: 0 };
    (counts_from_zero && is_small_splat(function, start) && is_small_splat(function, size)).then_some(Check {
        predicate,
        start,
        size,
        range,
        new_axes,
    })
}

/// Whether every element is one number that fits 32 bits, so that neither form of the check can overflow.
fn is_small_splat(function: &Function, tensor: Value) -> bool {
    let is_small = |bits: u64| i32::try_from(bits as i64).is_ok();
    let is_small_scalar = |op: &Op| op.kind == EXTEND || matches!(op.kind, OpKind::Constant(bits) if is_small(bits));
    function.defining_op(tensor).is_some_and(|op| match op.kind {
        OpKind::Constant(bits) => is_small(bits),
        OpKind::Splat => function.defining_op(op.input()).is_some_and(is_small_scalar),
        _ => false,
    })
}

/// Emits `size - start`, kept from 0 to the length of the range, in 32 bits.
fn room(builder: &mut Builder, check: &Check, vendor: Vendor) -> Value {
    let count = builder.ty(check.range).count().into();
    let [start, size] = [check.start, check.size].map(|tensor| match builder.function.constant(tensor) {
        Some(bits) => builder.scalar(Scalar::I64, bits),
        None => builder.function.defining_op(tensor).expect("it is a splat").input(),
    });
    if vendor == Vendor::Amd {
        // Its scalar unit cannot order 64-bit numbers. This difference may need all 32 bits, and is never negative.
        let [start, size] = [start, size].map(|wide| builder.cast(Cast::Trunc, wide, Scalar::I32));
        let end = builder.int(IntOp::MaxS, size, start);
        let room = builder.int(IntOp::Sub, end, start);
        return builder.int_with(IntOp::MinU, room, count);
    }
    let room = builder.int(IntOp::Sub, size, start);
    let room = builder.int_with(IntOp::MaxS, room, 0);
    let room = builder.int_with(IntOp::MinS, room, count);
    builder.cast(Cast::Trunc, room, Scalar::I32)
}

/// `twos` is how many factors of two both the start and the size have.
fn test_room(builder: &mut Builder, check: &Check, room: Value, twos: u32) -> Value {
    let count = builder.ty(check.range).count();
    let [group, groups] = [check.range, room].map(|value| match twos.min(count.ilog2()) {
        // With smaller groups, the shift would hide that a more divisible size allows a wider access.
        ..LEAST_GROUP_BITS => value,
        bits => builder.int_with(IntOp::ShrU, value, bits.into()),
    });
    let groups = builder.splat_like(groups, group);
    let holds = builder.compare(check.predicate, group, groups);
    let axes = check.new_axes.iter().rev();
    axes.fold(holds, |mask, &axis| builder.expand_dims(mask, axis as usize))
}
