//! Ops that are short sequences of others.

use crate::ir::*;

pub(super) fn expand(builder: &mut Builder, op: &Op) -> Option<Vec<Value>> {
    let result = builder.ty(*op.results.first()?);
    let value = match (&op.kind, &op.operands[..]) {
        (OpKind::Poison, _) => builder.constant(0, result),
        (OpKind::Cat, &[left, right]) => {
            let both = builder.merge(left, right, 0, false);
            let both = builder.reshape(both, &result.shape);
            builder.lay_out_as(both, &result)
        }
        (OpKind::Elementwise(Elementwise::Select), &[condition, if_true, if_false])
            if result.is_tensor() && builder.shape(condition) != result.shape =>
        {
            let condition = builder.emit(OpKind::Splat, &[condition], result.with_elem(Scalar::I1));
            builder.select(condition, if_true, if_false)
        }
        (
            OpKind::Elementwise(Elementwise::Int(kind @ (IntOp::CeilDivS | IntOp::CeilDivU | IntOp::FloorDivS))),
            &[a, b],
        ) => rounded_division(builder, *kind, a, b),
        _ => return None,
    };
    Some(vec![value])
}

/// Truncates, then steps once where that went the wrong way. Adding to the dividend first could overflow.
fn rounded_division(builder: &mut Builder, kind: IntOp, a: Value, b: Value) -> Value {
    let quotient = builder.int(
        if kind == IntOp::CeilDivU {
            IntOp::DivU
        } else {
            IntOp::DivS
        },
        a,
        b,
    );
    let product = builder.int(IntOp::Mul, quotient, b);
    let mut steps = builder.compare(IntPredicate::Ne, product, a);
    if kind != IntOp::CeilDivU {
        let signs = builder.int(IntOp::Xor, a, b);
        let wrong_way = builder.compare_with(
            if kind == IntOp::CeilDivS {
                IntPredicate::Sge
            } else {
                IntPredicate::Slt
            },
            signs,
            0,
        );
        steps = builder.int(IntOp::And, steps, wrong_way);
    }
    let step = builder.cast(Cast::ExtU, steps, builder.ty(a).elem);
    builder.int(
        if kind == IntOp::FloorDivS {
            IntOp::Sub
        } else {
            IntOp::Add
        },
        quotient,
        step,
    )
}
