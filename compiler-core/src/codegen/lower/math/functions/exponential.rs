//! Exponentials: a whole power of two, times the exponential of a small remainder.

use std::f64::consts::{LN_2, LOG2_E};

use super::{
    encoding::{rounder, scale},
    pair::Pair,
    tables,
};
use crate::{
    lower::math::{Expr, Real, Word},
    thread::Approx,
};

/// The hardware's `exp2`, with subnormal results kept by squaring their root.
pub(super) fn hardware_exp2(x: Real) -> Real {
    let subnormal = x.lt(-126.0);
    let value = x.except(subnormal, x * 0.5).approx(Approx::Exp2);
    value.except(subnormal, value * value)
}

pub(super) fn exp(x: Real) -> Real {
    if x.is_wide() {
        let (whole, rest) = reduce(x.within(limit(x)));
        return scale(exp_near_zero(rest), whole);
    }
    // Only the whole part is clamped. What is left over then makes `exp2` overflow or vanish, and keeps a NaN.
    let biased = rounder(x) + 127.0;
    let whole = x.fma(LOG2_E, biased).max(biased - 126.0).min(biased + 127.0);
    let rest = x.fma(x.entry(&tables::LOG2_E, 1), x.fma(LOG2_E, biased - whole));
    rest.approx(Approx::Exp2) * (whole.bits() << 23).as_real()
}

pub(super) fn exp2(x: Real) -> Real {
    if !x.is_wide() {
        return hardware_exp2(x);
    }
    let x = x.within(1100.0);
    let whole = x + rounder(x);
    scale(exp_near_zero((x - (whole - rounder(x))) * LN_2), whole.bits().low())
}

pub(super) fn exp10(x: Real) -> Real {
    exp_of_pair(Pair::constant(&tables::LN_10, x) * x, 0)
}

pub(super) fn expm1(x: Real) -> Real {
    let (whole, rest) = reduce(x.at_most(x.per_type(89.0, 710.0)).except(x.lt(-40.0), -40.0));
    let near_zero = (rest * rest).fma(rest.polynomial(&tables::EXP), rest);
    // Half the power, because the whole may overflow where the result does not.
    let half = x.power_of_two(whole - 1);
    (near_zero.fma(half, half - 0.5) * 2.0).except(x.abs().lt(1e-20), x)
}

/// `exp(x) * 2^shift`, for a shift of at most 32 either way.
pub(super) fn exp_of_pair(x: Pair, shift: i64) -> Real {
    let in_range = x.high.abs().lt(limit(x.high));
    let (whole, rest) = reduce(x.high.within(limit(x.high)));
    scale(exp_near_zero(rest.except(in_range, rest + x.low)), whole + shift)
}

/// Beyond this every exponential has overflowed or vanished, even when shifted.
fn limit(like: Real) -> f64 {
    like.per_type(140.0, 800.0)
}

/// `x` as a whole multiple of log(2), and the rest.
fn reduce(x: Real) -> (Word, Real) {
    let rounded = x.fma(LOG2_E, rounder(x));
    let whole = rounded - rounder(x);
    let rest = (0..2).fold(x, |rest, part| whole.fma(-x.entry(&tables::LN_2, part), rest));
    // An f32 has its exponent and the rounder's leading bit in the same word.
    let offset = x.scalar().encode(rounder(x)) as u32;
    (rounded.bits().low() - i64::from(offset), rest)
}

fn exp_near_zero(x: Real) -> Real {
    x.fma(x.fma(x.polynomial(&tables::EXP), 1.0), 1.0)
}
