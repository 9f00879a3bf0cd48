//! Rewrites groups of ops into one: a broadcast-multiply-sum into a dot, and sums into dots and multiply-adds.

use super::{
    Context,
    rewrite::{inherit, rebuild},
};
use crate::{
    Diagnostic, RemarkKind, Scalar,
    ir::{Builder, Def, Dot, DotForm, Elementwise, FloatOp, Function, IntOp, Op, OpKind, Type, Value},
};

/// Below this side, moving the operands through shared memory costs more than the reduction does.
const SMALLEST_DOT_SIDE: u32 = 16;

/// How many ops back an addition looks for what it may be fused with. It keeps the search from being quadratic.
const FUSION_REACH: usize = 256;

const fn float(op: FloatOp) -> OpKind {
    OpKind::Elementwise(Elementwise::Float(op))
}

/// Turns `sum(x[:, :, None] * y[None, :, :], axis=1)` into a dot where that keeps its meaning.
pub(crate) fn mul_reduce(function: &mut Function, cx: &mut Context) {
    rebuild(function, |function, block, id, replacements| {
        let op = &function[id];
        let span = op.span;
        let Some((product, factors)) = summed_product(function, op) else {
            return function.blocks[block].ops.push(id);
        };
        let product_span = function.defining_op(product).map_or(span, |op| op.span);
        let (a, b, [m, n, k]) = match as_matrices(function, op, factors) {
            Ok(matrices) => matrices,
            Err(reason) => {
                let message = format!("this broadcast, multiply and sum stays a reduction: {reason}");
                let remark = Diagnostic::remark("mul-reduce-kept", RemarkKind::Missed, span, message);
                cx.reports
                    .diagnostics
                    .push(remark.label(product_span, "the whole product is held in registers"));
                return function.blocks[block].ops.push(id);
            }
        };
        let result = op.results[0];
        let mut builder = Builder::new(function, block, span);
        let mut matrix = |value, shape: [u32; 2]| {
            builder.emit(
                OpKind::Reshape { allow_reorder: false },
                &[value],
                Type::tensor(Scalar::F32, &shape),
            )
        };
        let a = matrix(a, [m, k]);
        let b = matrix(b, [k, n]);
        let ty = Type::tensor(Scalar::F32, &[m, n]);
        let zero = builder.emit(OpKind::Constant(0), &[], ty.clone());
        let dot = builder.emit(OpKind::Dot(Dot::default()), &[a, b, zero], ty);
        inherit(function, result, dot);
        replacements.insert(result, dot);
        let message = format!(
            "this broadcast, multiply and sum is a {m}x{n}x{k} matrix product, and becomes a dot at full f32 precision"
        );
        let remark = Diagnostic::remark("mul-reduce-to-dot", RemarkKind::Passed, span, message);
        let label = format!("these {} products are no longer held at once", m * n * k);
        cx.reports.diagnostics.push(
            remark
                .label(product_span, label)
                .field("m", m)
                .field("n", n)
                .field("k", k),
        );
    });
}

/// Whether `op` reduces one tensor, and with nothing but `combiner`.
pub(super) fn reduces_with(function: &Function, op: &Op, combiner: FloatOp) -> bool {
    let (OpKind::Reduce { .. }, [_]) = (&op.kind, &op.operands[..]) else {
        return false;
    };
    let region = op.regions[0];
    let combines_arguments =
        |op: &Op| op.kind == float(combiner) && function[region].args.iter().all(|arg| op.operands.contains(arg));
    let combined = function[function.terminator(region)].operands[0];
    function.defining_op(combined).is_some_and(combines_arguments)
}

/// For a sum over a product of two broadcasts to three dimensions: the product, and what was broadcast.
fn summed_product(function: &Function, op: &Op) -> Option<(Value, [Value; 2])> {
    let summed = reduces_with(function, op, FloatOp::Add).then(|| op.input())?;
    // Triton sums 16-bit floats in f32.
    let widened = function
        .defining_op(summed)
        .filter(|op| matches!(op.kind, OpKind::Elementwise(Elementwise::Cast(_))));
    let product = widened.map_or(summed, |cast| cast.input());
    let multiply = function
        .defining_op(product)
        .filter(|op| op.kind == float(FloatOp::Mul))?;
    let source = |value| {
        function
            .defining_op(value)
            .filter(|op| op.kind == OpKind::Broadcast)
            .map(|op| op.input())
    };
    let factors = [source(multiply.binary().lhs)?, source(multiply.binary().rhs)?];
    (function.ty(product).shape.len() == 3).then_some((product, factors))
}

/// The two matrices, and M, N and K; or why the reduction is not their product.
fn as_matrices(function: &Function, reduce: &Op, factors: [Value; 2]) -> Result<(Value, Value, [u32; 3]), String> {
    let summed = function.ty(reduce.input());
    let m = summed.shape[0];
    let k = summed.shape[1];
    let n = summed.shape[2];
    let shaped = |shape: [u32; 3]| {
        factors
            .into_iter()
            .find(|&factor| function.ty(factor).shape[..] == shape)
    };
    let scalar = function.ty(factors[0]).elem.scalar();
    let (OpKind::Reduce { axis: 1 }, Some(a), Some(b)) = (&reduce.kind, shaped([m, k, 1]), shaped([1, k, n])) else {
        return Err(
            "only a sum over the middle axis of an [M, K, 1] and a [1, K, N] tensor is rewritten into a dot".into(),
        );
    };
    if scalar.bits() < 32 {
        Err(format!(
            "it rounds each product to {scalar}, and a dot would not, so the results would differ"
        ))
    } else if scalar != Scalar::F32 || summed.elem != Scalar::F32.into() {
        Err(format!(
            "only f32 is rewritten into a dot, and this multiplies {scalar} and sums {}",
            summed.elem.scalar()
        ))
    } else if m.min(n).min(k) < SMALLEST_DOT_SIDE {
        Err(format!(
            "at {m}x{n}x{k} a side is under {SMALLEST_DOT_SIDE}, too small to repay \
             moving the operands through shared memory"
        ))
    } else {
        Ok((a, b, [m, n, k]))
    }
}

/// Folds an addition into the dot or the multiplication that feeds only it.
pub(crate) fn fuse(function: &mut Function, cx: &Context) {
    let users = function.users();
    rebuild(function, |function, block, id, _| {
        let op = function[id].clone();
        let subtracts = op.kind == float(FloatOp::Sub);
        if subtracts || op.kind == float(FloatOp::Add) || op.kind == OpKind::Elementwise(Elementwise::Int(IntOp::Add)) {
            // In `total += dot(..)` the new dot takes the total as its accumulator, even if that is a dot too.
            let adds_dot = function
                .defining_op(op.operands[1])
                .is_some_and(|op| matches!(op.kind, OpKind::Dot(_)));
            let fused = if adds_dot { [1, 0] } else { [0, 1] }.into_iter().find_map(|side| {
                let term = op.operands[side];
                let other = op.operands[1 - side];
                let Def::Result(producer, _) = function.values[term].def else {
                    return None;
                };
                let fusable = match function[producer].kind {
                    OpKind::Dot(dot) => {
                        !(subtracts || cx.settings.as_written)
                            && dot.form == DotForm::Plain
                            && dot.max_imprecise_acc == 0
                            && function.constant(function[producer].dot().accumulator) == Some(0)
                    }
                    ref kind => {
                        cx.fp_fusion && *kind == float(FloatOp::Mul) && function.ty(term).elem.scalar().bits() >= 32
                    }
                };
                // Within one block only, so that work does not move into a loop.
                let is_local = || {
                    function[block]
                        .ops
                        .iter()
                        .rev()
                        .take(FUSION_REACH)
                        .any(|&op| op == producer)
                };
                (fusable && users[term].len() == 1 && is_local()).then(|| (side, function[producer].clone(), other))
            });
            if let Some((side, producer, other)) = fused {
                let mut operands = [producer.operands[0], producer.operands[1], other];
                if subtracts {
                    let negated = &mut operands[if side == 0 { 2 } else { 0 }];
                    *negated = Builder::new(function, block, op.span)
                        .elementwise(Elementwise::Float(FloatOp::Neg), &[*negated]);
                }
                let new = &mut function.ops[id];
                new.operands = operands[..].into();
                (new.kind, new.span) = match producer.kind {
                    OpKind::Dot(_) => (producer.kind, producer.span),
                    _ => (float(FloatOp::Fma), op.span),
                };
            }
        }
        function.blocks[block].ops.push(id);
    });
    super::simplify::remove_dead(function);
}
