//! Powers and roots.

use super::{encoding::decompose, exponential::exp_of_pair, logarithm::extended_log, pair::Pair};
use crate::{
    ir::{FloatPredicate, IntPredicate},
    lower::math::{Cond, Expr, Real, Word, convert::wide_to_real, expr::Operand},
    thread::{Approx, Float, Width},
};

pub(super) fn pow<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    match y.as_constant() {
        Some(1.0) => return x,
        Some(2.0) => return x * x,
        Some(-1.0) => return 1.0 / x,
        _ => {}
    }
    let is_whole = |y: Real<'a>| y.unary(Float::Trunc).equals(y);
    let value = signed_power(x, y, extended_log(x.abs()) * y, is_whole(y) & !is_whole(y * 0.5));
    let undefined = x.lt(0.0) & x.is_finite() & !is_whole(y);
    let is_one = x.equals(1.0) | y.equals(0.0) | (x.equals(-1.0) & y.is_infinite());
    value
        .except(undefined | x.is(FloatPredicate::Uno, y), f64::NAN)
        .except(is_one, 1.0)
}

pub(super) fn powi<'a>(x: Real<'a>, n: Word<'a>) -> Real<'a> {
    // In two parts, because a float may not hold it.
    let real = |part: Word<'a>| match part.is_wide() {
        true => wide_to_real(part, true, x.width()),
        false => part.to_real(true, x.width()),
    };
    let y = Pair::sum(real(n & !0x7ff), real(n.low() & 0x7ff));
    let value = signed_power(x, y.high, extended_log(x.abs()) * y, n.low().has(1));
    value.except(x.is_nan(), x).except(n.is(IntPredicate::Eq, 0), 1.0)
}

/// `x^y`, given `y * log|x|` for where `x` is finite and not zero.
fn signed_power<'a>(x: Real<'a>, y: Real<'a>, logarithm: Pair<'a>, odd: Cond<'a>) -> Real<'a> {
    let extreme = f64::INFINITY.like(x).except(x.equals(0.0) ^ y.lt(0.0), 0.0);
    let magnitude = exp_of_pair(logarithm, 0).except(x.equals(0.0) | x.is_infinite(), extreme);
    magnitude.except(odd & x.sign_bit(), -magnitude)
}

pub(super) fn cbrt(x: Real) -> Real {
    let (fraction, exponent) = decompose(x.abs());
    // The exponent over three, rounded down, by way of a positive number.
    let third = (((exponent + 1200) * 21846) >> 16) - 400;
    let cube = fraction * x.power_of_two(exponent - third * 3);
    let logarithm = cube.resize(Width::B32).approx(Approx::Log2);
    let mut root = (logarithm * (1.0 / 3.0)).approx(Approx::Exp2).resize(x.width());
    let inverse_slope = ((logarithm * (-2.0 / 3.0)).approx(Approx::Exp2) * (1.0 / 3.0)).resize(x.width());
    for _ in 0..x.per_type(1, 2) {
        let estimate = Pair::product(root, root) * root;
        root = ((cube - estimate.high) - estimate.low).fma(inverse_slope, root);
    }
    x.except(
        x.is_finite() & x.is(FloatPredicate::One, 0.0),
        (root * x.power_of_two(third)).copysign(x),
    )
}

pub(super) fn hypot<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    // Scaled so that the larger square neither overflows nor vanishes.
    let (edge, step) = x.per_type(
        (libm::exp2(40.0), libm::exp2(90.0)),
        (libm::exp2(400.0), libm::exp2(600.0)),
    );
    let larger = x.abs().max(y.abs());
    let factor = |up: f64| {
        1.0.like(x)
            .except(larger.gt(edge), up.recip())
            .except(larger.lt(edge.recip()), up)
    };
    let a = x * factor(step);
    let b = y * factor(step);
    (a.fma(a, b * b).sqrt() * factor(step.recip())).except(larger.is_infinite(), larger)
}
