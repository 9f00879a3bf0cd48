//! Splits the offsets in a dot's loop into a tensor that no trip changes, and a scalar.
//!
//! `a + (rows * 1024 + k * 64)` becomes `(a + rows * 1024) + k * 64`, in 64 bits, where the sum is known not to wrap in
//! 32. An address then takes additions alone. Multiplications are slow beside wgmma, whose unit they wait for.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::{
    ir::*,
    passes::{
        rewrite::{Replacements, carry, inherit, rebuild, replace_in},
        trips::{Ranges, Trips},
    },
};

/// A loop's counter, and all that may differ from trip to trip.
struct Varying {
    counter: Value,
    values: EntitySet<Value>,
}

/// Returns whether any was split.
pub(super) fn split(function: &mut Function) -> bool {
    let ops = function.walk(function.entry()).into_iter();
    let mut by_loop: FxHashMap<OpId, Splits> = ops
        .filter_map(|id| Some((id, find(function, &function[id])?)))
        .collect();
    if by_loop.is_empty() {
        return false;
    }
    rebuild(function, |function, block, id, _| {
        if let Some(splits) = by_loop.remove(&id) {
            apply(function, block, id, &splits);
        }
        function.blocks[block].ops.push(id);
    });
    true
}

struct Splits {
    trips: Trips,
    varying: Varying,
    /// For each `tt.addptr` to split: what its offsets grow by as the counter grows by one.
    strides: FxHashMap<OpId, i64>,
}

fn find(function: &Function, op: &Op) -> Option<Splits> {
    let repeat = op.as_for()?;
    let ops = &function[repeat.body].ops;
    ops.iter().find_map(|&id| function[id].as_dot())?;
    let trips = Trips::of(function, repeat)?;
    let ranges = Ranges::new(function, repeat.body, trips);
    let varying = Varying::of(function, repeat.body);
    let stride_of = |op: &Op| {
        let offsets = (op.kind == OpKind::AddPtr).then(|| op.binary().rhs)?;
        let ty = function.ty(offsets);
        let cannot_wrap = ty.is_tensor() && ty.elem == Scalar::I32.into() && ranges.of(offsets).is_some();
        cannot_wrap
            .then(|| varying.stride(function, offsets))?
            .filter(|&stride| stride != 0)
    };
    let strides: FxHashMap<OpId, i64> = ops
        .iter()
        .filter_map(|&id| Some((id, stride_of(&function[id])?)))
        .collect();
    (!strides.is_empty()).then_some(Splits {
        trips,
        varying,
        strides,
    })
}

/// The loop `id` is about to go at the end of `block`. It carries each scalar, which ptxas would else multiply out again.
fn apply(function: &mut Function, block: BlockId, id: OpId, splits: &Splits) {
    let body = function[id].for_loop().body;
    let end = function.terminator(body);
    let mut replacements = Replacements::default();
    for inner in std::mem::take(&mut function.blocks[body].ops) {
        let Some(&stride) = splits.strides.get(&inner) else {
            function.blocks[body].ops.push(inner);
            continue;
        };
        let op = function[inner].clone();
        let mut builder = Builder::new(function, body, op.span);
        let at_first = builder
            .at(block)
            .scalar(Scalar::I64, splits.trips.first.wrapping_mul(stride) as u64);
        let (moved, _) = carry(builder.function, id, at_first);
        let next = builder.int_with(IntOp::Add, moved, splits.trips.step.wrapping_mul(stride) as u64);
        builder.function.ops[end].operands.push(next);

        let fixed = splits.varying.at_zero(&mut builder, op.binary().rhs);
        let at_zero = builder.add_ptr(op.binary().lhs, fixed);
        let moved = builder.splat_like(moved, fixed);
        let pointers = builder.add_ptr(at_zero, moved);
        inherit(function, op.results[0], pointers);
        replacements.insert(op.results[0], pointers);
    }
    replace_in(function, body, &replacements);
}

impl Varying {
    fn of(function: &Function, body: BlockId) -> Self {
        let mut values = EntitySet::new();
        values.extend(function[body].args.iter().copied());
        for op in function[body].ops.iter().map(|&op| &function[op]) {
            let is_plain = op.kind.is_pure() && op.regions.is_empty();
            if !is_plain || op.operands.iter().any(|&operand| values.contains(operand)) {
                values.extend(op.results.iter().copied());
            }
        }
        Self {
            counter: function[body].args[0],
            values,
        }
    }

    /// What `value` grows by as the counter grows by one, if that is one constant.
    fn stride(&self, function: &Function, value: Value) -> Option<i64> {
        if value == self.counter {
            return Some(1);
        }
        if !self.values.contains(value) {
            return Some(0);
        }
        // A hint would be lost with the value.
        let op = function
            .defining_op(value)
            .filter(|_| function.values[value].hints.is_none())?;
        let stride = |value| self.stride(function, value);
        match op.kind {
            OpKind::Splat | OpKind::Broadcast | OpKind::ExpandDims { .. } => stride(op.input()),
            OpKind::Elementwise(Elementwise::Int(IntOp::Add)) => {
                stride(op.binary().lhs)?.checked_add(stride(op.binary().rhs)?)
            }
            OpKind::Elementwise(Elementwise::Int(IntOp::Mul)) => {
                let factor = Scalar::I32.signed(function.constant(op.binary().rhs)?);
                stride(op.binary().lhs)?.checked_mul(factor)
            }
            _ => None,
        }
    }

    /// Emits what `value`, which has a stride, would be in 64 bits if the counter were zero.
    fn at_zero(&self, builder: &mut Builder, value: Value) -> Value {
        if value == self.counter {
            return builder.scalar(Scalar::I64, 0);
        }
        if !self.values.contains(value) {
            return builder.cast(Cast::ExtS, value, Scalar::I64);
        }
        let op = builder.function.defining_op(value).expect("it has a stride").clone();
        let operands: Vec<Value> = op
            .operands
            .iter()
            .map(|&operand| self.at_zero(builder, operand))
            .collect();
        builder.emit(op.kind, &operands, builder.ty(value).with_elem(Scalar::I64))
    }
}
