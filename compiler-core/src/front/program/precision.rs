//! How finely a kernel computes, which bounds how closely two correct builds of it can agree.

use crate::{
    Scalar,
    ir::{AtomicOp, Cast, Elementwise, Function, Op, OpKind, Precision, TensorOp, Tiled, TmaOp, Value},
};

const TF32_BITS: u32 = 11;

/// The fewest significant bits to which an op of `function` rounds.
pub(super) fn fewest_bits(function: &Function) -> u32 {
    let ops = function.walk(function.entry()).into_iter();
    ops.filter_map(|op| rounds_to(function, &function[op]))
        .min()
        .unwrap_or(f64::MANTISSA_DIGITS)
}

/// The significant bits that `op` keeps, if correct builds may round it differently or it magnifies such a difference.
fn rounds_to(function: &Function, op: &Op) -> Option<u32> {
    let scalar = |value: &Value| function.ty(*value).elem.scalar();
    let given = match op.kind {
        OpKind::Tensor(TensorOp::Mma(_)) => op.as_tensor_mma()?.accumulator,
        OpKind::Tiled(Tiled::DescriptorReduce(_)) | OpKind::Tma(TmaOp::Store { .. }) => op.global_address()?,
        _ => *op.results.first()?,
    };
    let result = significant_bits(scalar(&given))?;
    match op.kind {
        // Two values that are a hair apart may round to neighbours in the narrower type.
        OpKind::Elementwise(Elementwise::Cast(Cast::Float(_))) => {
            (result < significant_bits(scalar(&op.operands[0]))?).then_some(result)
        }
        OpKind::Dot(_) | OpKind::DotScaled(_) | OpKind::Tensor(TensorOp::Mma(_)) => {
            let allows_tf32 = !matches!(op.kind, OpKind::Dot(dot) if dot.precision != Precision::Tf32);
            let operand_bits = |operand| match scalar(operand) {
                Scalar::F32 if allows_tf32 => Some(TF32_BITS),
                // Matrix units sum fp8 products at less than the accumulator's precision.
                narrow if narrow.is_fp8() => significant_bits(narrow),
                _ => None,
            };
            op.operands[..2].iter().filter_map(operand_bits).chain([result]).min()
        }
        // Arithmetic in 16 bits is done in f32 or exactly, and then rounded alike by every build.
        OpKind::Elementwise(Elementwise::Float(_) | Elementwise::Math(_))
        | OpKind::AtomicRmw(AtomicOp::FAdd, _)
        | OpKind::Tiled(Tiled::DescriptorReduce(AtomicOp::FAdd))
        | OpKind::Tma(TmaOp::Store {
            reduce: Some(AtomicOp::FAdd),
            ..
        })
        | OpKind::InlineAsm(_) => Some(result.max(f32::MANTISSA_DIGITS)),
        _ => None,
    }
}

/// Of a float type, with the implicit leading one.
fn significant_bits(scalar: Scalar) -> Option<u32> {
    Some(scalar.float_format()?.mantissa_bits + 1)
}
