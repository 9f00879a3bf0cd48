//! Dots that no instruction computes, in terms of plain ones. Each rewrite appends to a block and gives the result.

use crate::{ir::*, verify::scaled_operand_shape};

/// Unpacks and scales the operands of a `tt.dot_scaled` as Triton does: in f16 if either is f16, or else in bf16.
pub(crate) fn decompose_scaled_dot(function: &mut Function, block: BlockId, op: OpId) -> Value {
    let op = function[op].clone();
    let OpKind::DotScaled(dot) = op.kind else {
        unreachable!("only a scaled dot is decomposed")
    };
    let mut builder = Builder::new(function, block, op.span);
    let common = if dot.formats.contains(&Scalar::F16) {
        Scalar::F16
    } else {
        Scalar::BF16
    };
    let mut scales = op.operands[3..].iter();
    let [a, b] = [0, 1].map(|side| {
        let value = unpack(&mut builder, &dot, side, op.operands[side], common);
        match dot.has_scale[side].then(|| scales.next()).flatten() {
            Some(&scale) => apply_scale(&mut builder, &dot, side, value, scale),
            None => value,
        }
    });
    builder.emit(
        OpKind::Dot(Dot::default()),
        &[a, b, op.dot().accumulator],
        builder.ty(op.results[0]),
    )
}

fn unpack(builder: &mut Builder, dot: &DotScaled, side: usize, stored: Value, to: Scalar) -> Value {
    let ty = builder.ty(stored);
    let stored = match ty.is_memdesc() {
        true => builder.emit(
            OpKind::Shared(SharedOp::Load),
            &[stored],
            Type::tensor(ty.elem.scalar(), &ty.shape),
        ),
        false => stored,
    };
    match scaled_operand_shape(dot, side, &builder.shape(stored)).1 {
        Some(axis) => unpack_fp4(builder, stored, axis, to),
        None => decode(builder, stored, dot.formats[side], to),
    }
}

fn decode(builder: &mut Builder, bits: Value, format: Scalar, to: Scalar) -> Value {
    let number = builder.cast(Cast::Bits, bits, format);
    builder.convert_float(number, to)
}

/// Each byte holds two neighbours along `axis`, the first in its low half.
pub(super) fn unpack_fp4(builder: &mut Builder, pairs: Value, axis: usize, to: Scalar) -> Value {
    let low = builder.int_with(IntOp::And, pairs, 15);
    let high = builder.int_with(IntOp::ShrU, pairs, 4);
    let low = decode(builder, low, Scalar::F4E2M1, to);
    let high = decode(builder, high, Scalar::F4E2M1, to);
    builder.merge(low, high, axis, true)
}

fn apply_scale(builder: &mut Builder, dot: &DotScaled, side: usize, value: Value, scale: Value) -> Value {
    let Type { elem, shape, .. } = builder.ty(value);
    let mut factors = if builder.ty(scale).elem == Scalar::I8.into() {
        power_of_two(builder, scale, dot.fast_math)
    } else {
        scale
    };
    factors = builder.convert_float(factors, elem.scalar());
    let rank = shape.len();
    // Both sides' scales have K last, and B itself has it next to last.
    let k_axis = rank - 1 - side;
    if side == 1 {
        let mut order: Shape = (0..rank as u32).collect();
        order.swap(rank - 2, rank - 1);
        factors = builder.trans(factors, &order);
    }
    let mut grouped = builder.shape(factors);
    grouped.insert(k_axis + 1, shape[k_axis] / grouped[k_axis]);
    factors = builder.expand_dims(factors, k_axis + 1);
    factors = builder.broadcast(factors, &grouped);
    factors = builder.reshape(factors, &shape);
    builder.float(FloatOp::Mul, value, factors)
}

/// An e8m0 byte is a bf16's exponent field, except that 0 is 2^-127 and 255 is NaN.
pub(super) fn power_of_two(builder: &mut Builder, scale: Value, fast_math: bool) -> Value {
    let wide = builder.cast(Cast::ExtU, scale, Scalar::I16);
    let shifted = builder.int_with(IntOp::Shl, wide, 7);
    let mut bits = builder.int_with(IntOp::MaxU, shifted, 0x40);
    if !fast_math {
        let is_nan = builder.compare_with(IntPredicate::Eq, scale, 255);
        let nan = builder.constant_like(0x7fc0, bits);
        bits = builder.select(is_nan, nan, bits);
    }
    builder.cast(Cast::Bits, bits, Scalar::BF16)
}

/// Rewrites a tf32x3, bf16x3 or bf16x6 dot: each operand is a sum of narrower terms, whose larger products are kept.
pub(crate) fn split_precision(function: &mut Function, block: BlockId, op: OpId) -> Value {
    let op = function[op].clone();
    let OpKind::Dot(dot) = op.kind else {
        unreachable!("only a dot is split")
    };
    let mut builder = Builder::new(function, block, op.span);
    let in_tf32 = dot.precision == Precision::Tf32x3;
    let count = if dot.precision == Precision::Bf16x6 { 3 } else { 2 };
    let [a, b] = [0, 1].map(|side| terms(&mut builder, op.operands[side], count, in_tf32));
    let kind = OpKind::Dot(Dot {
        precision: if in_tf32 { Precision::Tf32 } else { Precision::Ieee },
        ..Dot::default()
    });
    let ty = builder.ty(op.results[0]);
    let zero = builder.constant(0, ty.clone());
    // The least products come first, so that they are not rounded away.
    let pairs = (1..count)
        .rev()
        .flat_map(|weight| (0..=weight).map(move |left| (left, weight - left)));
    let small = pairs.fold(zero, |sum, (left, right)| {
        builder.emit(kind.clone(), &[a[left], b[right], sum], ty.clone())
    });
    // An infinite element leaves a NaN remainder, and the leading product alone has the right answer for it.
    let is_nan = builder.elementwise(Elementwise::CmpFloat(FloatPredicate::Uno), &[small, small]);
    let small = builder.select(is_nan, zero, small);
    let product = builder.emit(kind, &[a[0], b[0], small], ty);
    builder.float(FloatOp::Add, product, op.dot().accumulator)
}

fn terms(builder: &mut Builder, mut rest: Value, count: usize, in_tf32: bool) -> Vec<Value> {
    let mut terms = Vec::new();
    for _ in 1..count {
        terms.push(if in_tf32 {
            leading_tf32(builder, rest)
        } else {
            builder.convert_float(rest, Scalar::BF16)
        });
        let taken = builder.convert_float(terms[terms.len() - 1], Scalar::F32);
        rest = builder.float(FloatOp::Sub, rest, taken);
    }
    terms.push(if in_tf32 {
        rest
    } else {
        builder.convert_float(rest, Scalar::BF16)
    });
    terms
}

/// Rounds to ten mantissa bits. NaN and the values that would round to infinity are only cut.
fn leading_tf32(builder: &mut Builder, value: Value) -> Value {
    let bits = builder.cast(Cast::Bits, value, Scalar::I32);
    let size = builder.int_with(IntOp::And, bits, 0x7fff_ffff);
    let has_room = builder.compare_with(IntPredicate::Ult, size, 0x7f7f_f000);
    let raised = builder.int_with(IntOp::Add, bits, 0x1000);
    let rounded = builder.select(has_room, raised, bits);
    let cut = builder.int_with(IntOp::And, rounded, 0xffff_e000);
    builder.cast(Cast::Bits, cut, Scalar::F32)
}
