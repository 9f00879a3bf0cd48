//! The functions that take a float apart or put one together. All are exact.

use crate::{
    ir::{FloatPredicate, MathFn, Scalar},
    lower::math::{Context, Expr, Real, Word, convert::widen, expr::Operand},
    thread::{Float, Int, Val},
};

/// A number that has the units in its last bit: adding it rounds to a whole number and leaves that in the low word.
pub(super) fn rounder(like: Real) -> f64 {
    1.5 * libm::exp2(like.mantissa_bits().into())
}

/// The positive `x` as a normal number, and the power of two that it must be multiplied by.
pub(super) fn normalize(x: Real) -> (Real, Word) {
    let subnormal = x.lt(libm::exp2((1 - x.bias()).into()));
    let scaled = x * libm::exp2(x.mantissa_bits().into());
    (
        x.except(subnormal, scaled),
        x.cx().word(0).except(subnormal, -i64::from(x.mantissa_bits())),
    )
}

/// The finite, positive `x` as a number from 1 up to 2, and a power of two.
pub(in crate::codegen::lower::math) fn decompose(x: Real) -> (Real, Word) {
    let (normal, scale) = normalize(x);
    let high = normal.bits().high();
    let shift = x.exponent_shift();
    let bias = i64::from(x.bias());
    (
        normal.with_high((high & ((1 << shift) - 1)) | bias << shift),
        (high >> shift) + scale - bias,
    )
}

pub(super) fn ldexp<'a>(x: Real<'a>, exponent: Word<'a>) -> Real<'a> {
    let limit = 2 * i64::from(x.bias() - 1);
    let (fraction, own) = decompose(x.abs());
    let total = (own + exponent.clamp(-4096, 4096).low()).clamp(-limit, limit);
    x.except(
        x.is_finite() & x.is(FloatPredicate::One, 0.0),
        scale(fraction, total).copysign(x),
    )
}

/// `x`, which is near one, times a power of two that may lie twice as far out as the format's. Rounds once.
pub(super) fn scale<'a>(x: Real<'a>, exponent: Word<'a>) -> Real<'a> {
    let half = exponent.shift(Int::ShrS, 1);
    x * x.power_of_two(half) * x.power_of_two(exponent - half)
}

/// The f32 `x`, or a zero of its sign if it is subnormal.
pub(super) fn flushed(x: Real) -> Real {
    x.except(x.abs().lt(f64::from(f32::MIN_POSITIVE)), x * 0.0)
}

pub(super) fn round(x: Real) -> Real {
    // With a half itself, the sum would round up from just below a tie.
    let nearly_half = x.per_type(0.5f32.next_down().into(), 0.5f64.next_down());
    (x + nearly_half.like(x).copysign(x)).unary(Float::Trunc)
}

pub(super) fn classify(cx: Context<'_>, function: MathFn, scalar: Scalar, element: Val) -> Word<'_> {
    let x = widen(cx, scalar, element);
    match function {
        MathFn::IsNan => x.is_nan().word(),
        MathFn::IsInf => x.is_infinite().word(),
        MathFn::IsFinite => x.is_finite().word(),
        MathFn::SignBit => (Word::new(cx, element) >> i64::from(scalar.bits() - 1)).low(),
        _ => {
            let exponent = decompose(x.abs()).1.except(x.is_infinite(), i64::from(i32::MAX));
            exponent.except(x.is(FloatPredicate::Ueq, 0.0), i64::from(i32::MIN))
        }
    }
}

fn sign_bit(scalar: Scalar) -> i64 {
    1 << (scalar.bits() - 1)
}

pub(super) fn copy_sign(cx: Context, scalar: Scalar, x: Val, y: Val) -> Val {
    ((Word::new(cx, x) & !sign_bit(scalar)) | (Word::new(cx, y) & sign_bit(scalar))).val()
}

pub(super) fn next_after(cx: Context, scalar: Scalar, from: Val, toward: Val) -> Val {
    let x = widen(cx, scalar, from);
    let y = widen(cx, scalar, toward);
    let from = Word::new(cx, from);
    let toward = Word::new(cx, toward);
    (x.lt(y) ^ x.gt(0.0))
        .pick(from - 1, from + 1)
        .except(x.equals(0.0), (toward & sign_bit(scalar)) | 1)
        .except(x.equals(y), toward)
        .except(x.is(FloatPredicate::Uno, y), scalar.encode(f64::NAN) as i64)
        .val()
}
