//! The hyperbolic functions and their inverses, by way of `expm1` and `log1p`, which keep small results accurate.

use std::f64::consts::{LN_2, LOG2_E};

use super::{
    exponential::{exp_of_pair, expm1},
    inverse_trig::odd_series,
    logarithm::log1p,
    pair::Pair,
    tables,
};
use crate::{
    lower::math::{Expr, Real},
    thread::Approx,
};

/// Beyond this, one is nothing beside the square.
const LARGE: f64 = 1e9;

/// `exp|x| / 2`, which is finite for a little longer than the exponential.
fn half_exp(x: Real) -> Real {
    exp_of_pair(Pair::from(x.abs()), -1)
}

pub(super) fn sinh(x: Real) -> Real {
    let grown = expm1(x.abs());
    ((grown + grown / (grown + 1.0)) * 0.5)
        .except(x.abs().gt(20.0), half_exp(x))
        .copysign(x)
}

pub(super) fn cosh(x: Real) -> Real {
    half_exp(x) + 0.25 / half_exp(x)
}

pub(super) fn tanh(x: Real) -> Real {
    if x.is_wide() {
        let grown = expm1(x.abs().at_most(20.0) * 2.0);
        return (grown / (grown + 2.0)).copysign(x);
    }
    let grown = (x.abs() * (2.0 * LOG2_E)).approx(Approx::Exp2);
    let far = (grown + 1.0).approx(Approx::Reciprocal).fma(-2.0, 1.0);
    far.except(x.abs().lt(0.6), odd_series(x, &tables::TANH)).copysign(x)
}

pub(super) fn asinh(x: Real) -> Real {
    let magnitude = x.abs();
    log_of_sum(
        magnitude,
        magnitude.fma(magnitude / (x.fma(x, 1.0).sqrt() + 1.0), magnitude),
    )
    .copysign(x)
}

pub(super) fn acosh(x: Real) -> Real {
    let excess = x - 1.0;
    log_of_sum(x, excess + excess.fma(x, excess).sqrt()).except(x.lt(1.0), f64::NAN)
}

/// `log(x + sqrt(x^2 ± 1))`, given that sum less one for where the square does not overflow.
fn log_of_sum<'a>(x: Real<'a>, sum_less_one: Real<'a>) -> Real<'a> {
    let large = x.gt(LARGE);
    let logarithm = log1p(sum_less_one.except(large, x - 1.0));
    logarithm.except(large, logarithm + LN_2)
}

pub(super) fn atanh(x: Real) -> Real {
    (log1p(x.abs() * 2.0 / (1.0 - x.abs())) * 0.5).copysign(x)
}
