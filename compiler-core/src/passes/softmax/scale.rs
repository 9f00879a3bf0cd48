//! Moves a scale out of a maximum, so that a softmax of scaled scores multiplies each score only in its FMA.
//!
//! ```text
//! s = dot(q, k) * c                x = dot(q, k)
//! m = max(s, 1)            ->      m = max(x, 1) * c
//! p = exp2(s - m)                  p = exp2(x * c - m)
//! ```
//!
//! Rounding keeps the order of products with a positive, finite `c`, so `m` is the same to the bit. Unless `c` is a
//! constant, a branch tests that.

use super::{is_float, remark};
use crate::{
    Scalar,
    ir::{Builder, Cast, Def, Elementwise, FloatOp, Function, IntOp, IntPredicate, Op, OpId, OpKind, Users, Value},
    passes::{
        Context,
        combine::reduces_with,
        rewrite::{Copier, inherit, rebuild},
    },
};

/// `product` is `scores` times `factor`, which is a constant or a splat.
#[derive(Clone, Copy)]
struct Scaled {
    product: OpId,
    scores: Value,
    factor: Value,
}

pub(super) fn move_past_maximum(function: &mut Function, cx: &mut Context, users: &Users) {
    rebuild(function, |function, block, id, replacements| {
        // The product goes only if its one other use can take it in.
        let can_go = |scaled: &Scaled| match users[function[scaled.product].results[0]][..] {
            [_, other] => is_float(&function[other], FloatOp::Sub),
            _ => false,
        };
        let Some(scaled) = maximum_of_scaled(function, &function[id]).filter(can_go) else {
            return function.blocks[block].ops.push(id);
        };
        let span = function[id].span;
        let new = rewrite(&mut Builder::new(function, block, span), id, scaled);
        let old = function[id].results[0];
        inherit(function, old, new);
        replacements.insert(old, new);

        let message = "Tilescope's build takes this maximum before a positive scale, and scales only the result";
        let remark = remark(span, message).label(function[scaled.product].span, "this joins the subtraction's FMA");
        cx.reports.diagnostics.push(remark);
    });
}

fn maximum_of_scaled(function: &Function, op: &Op) -> Option<Scaled> {
    let reduced = reduces_with(function, op, FloatOp::MaxNum).then(|| op.input())?;
    let scaled = as_scaled(function, reduced)?;
    let may_be_positive = function.constant(scaled.factor).is_none_or(is_positive_and_finite);
    let is_f32 = function.ty(reduced).elem == Scalar::F32.into();
    (is_f32 && may_be_positive && are_scores(function, scaled.scores)).then_some(scaled)
}

fn as_scaled(function: &Function, value: Value) -> Option<Scaled> {
    let Def::Result(product, _) = function.values[value].def else {
        return None;
    };
    let op = Some(&function[product]).filter(|op| is_float(op, FloatOp::Mul))?;
    let is_uniform = |value| {
        let source = function.defining_op(value);
        source.is_some_and(|op| matches!(op.kind, OpKind::Splat | OpKind::Constant(_)))
    };
    let side = op.operands.iter().position(|&operand| is_uniform(operand))?;
    Some(Scaled {
        product,
        scores: op.operands[1 - side],
        factor: op.operands[side],
    })
}

/// Whether `value` is a dot's result, perhaps scaled, or masked with minus infinity.
///
/// The FMA leaves the largest element with the rounding error of its product in place of zero. That is within a dot's
/// own error, but the error of a mask's `-1e30` would overflow the exponential.
fn are_scores(function: &Function, mut value: Value) -> bool {
    let minus_infinity = Some(f32::NEG_INFINITY.to_bits().into());
    loop {
        let Some(op) = function.defining_op(value) else {
            return false;
        };
        value = match (&op.kind, as_scaled(function, value)) {
            (OpKind::Dot(_), _) => return function.constant(op.dot().accumulator) == Some(0),
            (_, Some(scaled)) => scaled.scores,
            (OpKind::Elementwise(Elementwise::Select), _) if function.constant(op.operands[2]) == minus_infinity => {
                op.operands[1]
            }
            _ => return false,
        };
    }
}

/// Positive f32s have the order of their bits, from 1 up to those of the largest.
const LARGEST_BITS: u64 = f32::MAX.to_bits() as u64;

fn is_positive_and_finite(bits: u64) -> bool {
    (1..=LARGEST_BITS).contains(&bits)
}

/// Emits what stands for the reduction `id`.
fn rewrite(builder: &mut Builder, id: OpId, scaled: Scaled) -> Value {
    let ty = builder.ty(builder.function[id].results[0]);
    let reduced = builder.function[id].input();
    let scaled_maximum = |builder: &mut Builder, factor: Value| {
        let mut copier = Copier::default();
        copier.values.insert(reduced, scaled.scores);
        copier.op(builder.function, id, builder.block);
        let maximum = copier.values[&builder.function[id].results[0]];
        let factor = builder.splat_like(factor, maximum);
        builder.float(FloatOp::Mul, maximum, factor)
    };
    if let Some(bits) = builder.function.constant(scaled.factor) {
        let factor = builder.scalar(Scalar::F32, bits);
        return scaled_maximum(builder, factor);
    }

    let splat = builder.function.defining_op(scaled.factor);
    let factor = splat.expect("the factor is a splat").input();
    let bits = builder.cast(Cast::Bits, factor, Scalar::I32);
    let rank = builder.int_with(IntOp::Sub, bits, 1);
    let may_change_order = builder.compare_with(IntPredicate::Uge, rank, LARGEST_BITS);

    let [fast, as_written] = [(); 2].map(|()| builder.function.add_block());
    let maximum = scaled_maximum(&mut builder.at(fast), factor);
    builder.at(fast).append(OpKind::Yield, &[maximum]);
    let mut copier = Copier::default();
    for op in [scaled.product, id] {
        copier.op(builder.function, op, as_written);
    }
    let maximum = copier.values[&builder.function[id].results[0]];
    builder.at(as_written).append(OpKind::Yield, &[maximum]);
    // The usual arm comes second, where it runs straight on into what follows.
    builder.emit_all(OpKind::If, &[may_change_order], &[as_written, fast], &[ty])[0]
}
