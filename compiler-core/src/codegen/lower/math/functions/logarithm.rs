//! Logarithms: the exponent, plus the logarithm of a mantissa near one.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{control::with_slow_path, encoding::normalize, pair::Pair, tables};
use crate::{
    ir::{FloatPredicate, IntPredicate, MathFn},
    lower::math::{Cond, Expr, Real, Word, expr::Operand},
    thread::{Approx, Int},
};

/// With this many elements in a thread, one branch costs less than looking after special values in each.
const WORTH_A_BRANCH: usize = 4;
/// Nothing is scheduled across the branch, so every tensor that is live there is whole. On AMD, where the registers
/// are ours to allocate, that spills from about this many elements on.
const TOO_MANY_FOR_A_BRANCH: usize = 64;
/// ptxas lets the results take the arguments' registers, but the branch still keeps every other tile whole.
const TOO_MANY_FOR_A_BRANCH_ON_NVIDIA: usize = 128;

/// `Log` or `Log2` of all of a thread's elements.
pub(super) fn all<'a>(function: MathFn, xs: &[Real<'a>]) -> Vec<Real<'a>> {
    let combine = if function == MathFn::Log { natural } else { binary };
    let general = |x| with_specials(x, combine(Parts::of(x)));
    let too_many = match xs.first() {
        Some(x) if x.cx().is_nvidia() => TOO_MANY_FOR_A_BRANCH_ON_NVIDIA,
        _ => TOO_MANY_FOR_A_BRANCH,
    };
    if !(WORTH_A_BRANCH..too_many).contains(&xs.len()) {
        return xs.iter().map(|&x| general(x)).collect();
    }
    with_slow_path(
        xs,
        [f32::MIN_POSITIVE.into(), f32::MAX.into()],
        is_special,
        |x| combine(Parts::of_normal(x, x.cx().word(0))),
        general,
    )
}

pub(super) fn log(x: Real) -> Real {
    with_specials(x, natural(Parts::of(x)))
}

pub(super) fn log2(x: Real) -> Real {
    with_specials(x, binary(Parts::of(x)))
}

/// In extended precision, so that powers of ten give whole numbers.
pub(super) fn log10(x: Real) -> Real {
    with_specials(x, (extended_log(x) * Pair::constant(&tables::LOG10_E, x)).rounded())
}

pub(super) fn log1p(x: Real) -> Real {
    let sum = x + 1.0;
    let lost = x - (sum - 1.0);
    let correction = if x.is_wide() {
        lost / sum
    } else {
        lost * sum.approx(Approx::Reciprocal)
    };
    with_specials(sum, natural(Parts::of_normal(sum, x.cx().word(0))) + correction).except(sum.equals(1.0), x)
}

/// Whether `x` is anything but a positive normal number.
fn is_special(x: Real) -> Cond {
    let smallest = 1 << x.exponent_shift();
    let exponents = 2 * i64::from(x.bias());
    (x.bits().high() - smallest).is(IntPredicate::Uge, exponents * smallest)
}

fn with_specials<'a>(x: Real<'a>, logarithm: Real<'a>) -> Real<'a> {
    logarithm
        .except(x.equals(f64::INFINITY), x)
        .except(x.equals(0.0), f64::NEG_INFINITY)
        .except(x.is(FloatPredicate::Ult, 0.0), f64::NAN)
}

/// A number as `mantissa * 2^exponent`, with the mantissa within a factor sqrt(2) of one.
#[derive(Clone, Copy)]
struct Parts<'a> {
    mantissa: Real<'a>,
    exponent: Real<'a>,
}

impl<'a> Parts<'a> {
    fn of(x: Real<'a>) -> Self {
        let (normal, scale) = normalize(x);
        Self::of_normal(normal, scale)
    }

    fn of_normal(x: Real<'a>, scale: Word<'a>) -> Self {
        let high = x.bits().high();
        let shift = x.exponent_shift();
        let exponent = (high - FRAC_1_SQRT_2.like(x).bits().high()).shift(Int::ShrS, shift);
        let mantissa = x.with_high(high - (exponent << shift));
        Self {
            mantissa,
            exponent: (exponent + scale).to_real(true, x.width()),
        }
    }

    fn log_of_mantissa(self) -> Real<'a> {
        let f = self.mantissa - 1.0;
        if !f.is_wide() {
            return (f * f.polynomial(&tables::LOG_DIRECT)).fma(f, f);
        }
        // 2s = f - sf, so the errors of `s` reach only a small part of the result.
        let s = f * reciprocal(self.mantissa + 1.0);
        let square = s * s;
        s.fma(square.fma(square.polynomial(&tables::LOG), -f), f)
    }
}

fn natural(parts: Parts) -> Real {
    let exponent = parts.exponent;
    let rest = parts.log_of_mantissa();
    // The f32 nearest to log(2) happens to be good to 28 bits.
    let rest = if rest.is_wide() {
        exponent.fma(rest.entry(&tables::LN_2, 1), rest)
    } else {
        rest
    };
    exponent.fma(LN_2, rest)
}

fn binary(parts: Parts) -> Real {
    parts.log_of_mantissa().fma(LOG2_E, parts.exponent)
}

/// Of a number near two, to about one unit in the last place.
fn reciprocal(x: Real) -> Real {
    if !x.is_wide() {
        return x.approx(Approx::Reciprocal);
    }
    // Shifting the leading bits to and from an f32 is several times cheaper than converting them.
    let rebias = (1023 - 127) << 20;
    let single = ((x.bits().high() - rebias) << 3).as_real().approx(Approx::Reciprocal);
    let estimate = 0.0.like(x).with_high((single.bits() >> 3) + rebias);
    let error = (-x).fma(estimate, 1.0);
    estimate.fma(error.fma(error, error), estimate)
}

/// Of a finite, positive number, to about ten bits more than the type has.
pub(super) fn extended_log(x: Real) -> Pair {
    let Parts { mantissa, exponent } = Parts::of(x);
    let f = mantissa - 1.0;
    let inverse = reciprocal(mantissa + 1.0);
    let high = f * inverse;
    let s = Pair {
        high,
        low: (-high).fma(f, high.fma(-2.0, f)) * inverse,
    };
    let square = s * s;
    let series = Pair::constant(&tables::TWO_THIRDS, x) + square.high * square.high.polynomial(&tables::LOG_EXTENDED);
    (Pair::constant(&tables::LN_2, x) * exponent).plus_smaller(s.scaled(2.0).plus_smaller(square * s * series))
}
