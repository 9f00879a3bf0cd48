//! Rounds to block-scaled formats, and moves fp4 between ways of packing it.

use super::{
    dots::power_of_two,
    slices::{halves, repeat_to},
};
use crate::{ir::*, layout::stride};

/// Between each two magnitudes of fp4, which are 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
const FP4_MIDPOINTS: [f32; 7] = [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0];

/// `values` over their e8m0 `scales`, in f32, where that is exact.
pub(super) fn unscale(builder: &mut Builder, values: Value, scales: Value) -> Value {
    // The byte of 1 / 2^(e - 127) is 254 - e. For 255, which is NaN, that wraps round to itself.
    let top = builder.constant_like(254, scales);
    let inverse = builder.int(IntOp::Sub, top, scales);
    let factors = power_of_two(builder, inverse, false);
    let factors = builder.convert_float(factors, Scalar::F32);
    let values = builder.convert_float(values, Scalar::F32);
    let factors = repeat_to(builder, factors, &builder.ty(values));
    let factors = builder.lay_out_as(factors, &builder.ty(values));
    builder.float(FloatOp::Mul, values, factors)
}

/// Rounds f32s to the nearest fp4, with ties to even and saturating, and packs them along `axis`.
pub(super) fn to_fp4_pairs(builder: &mut Builder, values: Value, axis: usize) -> Value {
    let bits = builder.cast(Cast::Bits, values, Scalar::I32);
    let magnitude = builder.int_with(IntOp::And, bits, i32::MAX as u64);
    let sign = builder.int_with(IntOp::ShrU, bits, 31);
    let mut code = builder.int_with(IntOp::Shl, sign, 3);
    // The code counts the midpoints that are passed. The bits of floats are in the floats' own order.
    for (below, midpoint) in FP4_MIDPOINTS.into_iter().enumerate() {
        let passes = if below % 2 == 0 {
            IntPredicate::Ugt
        } else {
            IntPredicate::Uge
        };
        let is_above = builder.compare_with(passes, magnitude, midpoint.to_bits().into());
        let step = builder.cast(Cast::ExtU, is_above, Scalar::I32);
        code = builder.int(IntOp::Add, code, step);
    }
    let codes = builder.cast(Cast::Trunc, code, Scalar::I8);
    pack(builder, codes, axis)
}

/// Puts each two neighbours along `axis` in one byte, low half first.
fn pack(builder: &mut Builder, codes: Value, axis: usize) -> Value {
    let [low, high] = halves(builder, codes, axis, true);
    let high = builder.int_with(IntOp::Shl, high, 4);
    builder.int(IntOp::Or, low, high)
}

/// `operands` are the tile, and any token.
pub(super) fn load_repacked(builder: &mut Builder, operands: &[Value], result: &Type) -> Value {
    let shape = builder.shape(operands[0]);
    let [from, to] = repacked_axes(&shape, &result.shape).expect("the op is verified");
    let mut contents = Type::tensor(Scalar::I8, &shape);
    if let Some(layout) = result.layout() {
        // Each thread loads the bytes that hold its own fp4s.
        let mut unpacked = shape.clone();
        unpacked[from] *= 2;
        contents = contents.with_layout(
            layout
                .with_registers(stride(&unpacked, to))
                .without(stride(&unpacked, from)),
        );
    }
    let pairs = builder.emit(OpKind::Shared(SharedOp::Load), operands, contents);
    let low = builder.int_with(IntOp::And, pairs, 15);
    let high = builder.int_with(IntOp::ShrU, pairs, 4);
    let codes = builder.merge(low, high, from, true);
    pack(builder, codes, to)
}
