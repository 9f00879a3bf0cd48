//! The error function's family, and the gamma function.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::{
    exponential::exp_of_pair,
    logarithm::{extended_log, log},
    pair::Pair,
    tables,
    trig::sin_pi,
};
use crate::{
    lower::math::{Cond, Expr, Real, expr::Operand},
    thread::{Approx, Float},
};

pub(super) fn erf(x: Real) -> Real {
    let magnitude = x.abs();
    let tail = if x.is_wide() {
        erfc_of_positive(magnitude)
    } else {
        (magnitude.min(4.0) - 1.0)
            .polynomial(&tables::ERF_TAIL)
            .approx(Approx::Exp2)
    };
    x.fma((x * x).polynomial(&tables::ERF), x)
        .except(magnitude.ge(1.0), (1.0 - tail).copysign(x))
}

pub(super) fn erfc(x: Real) -> Real {
    let tail = erfc_of_positive(x.abs());
    tail.except(x.lt(0.0), 2.0 - tail)
}

pub(super) fn erfcx(x: Real) -> Real {
    let tail = erfcx_of_positive(x.abs());
    tail.except(x.lt(0.0), exp_of_pair(Pair::product(x, x), 1) - tail)
}

pub(super) fn normal_cdf(x: Real) -> Real {
    let tail = exp_of_pair(Pair::product(x, x * -0.5), -1) * erfcx_of_positive(x.abs() * FRAC_1_SQRT_2);
    tail.except(x.gt(0.0), 1.0 - tail)
}

fn erfc_of_positive(x: Real) -> Real {
    exp_of_pair(Pair::product(x, -x), 0) * erfcx_of_positive(x)
}

fn erfcx_of_positive(x: Real) -> Real {
    let finite = x.min(1e30);
    // (x - 3)/(x + 3), in a form whose error is small near zero, where the polynomial is steepest.
    (finite / (finite + 3.0)).fma(2.0, -1.0).polynomial(&tables::ERFCX) / (x + 0.5)
}

pub(super) fn erfinv(x: Real) -> Real {
    let w = -log((-x).fma(x, 1.0));
    let root = w.sqrt();
    let mut ratio = (w - 3.0).polynomial(&tables::ERFINV_MIDDLE);
    ratio = ratio.except(w.gt(6.25), (root - 3.25).polynomial(&tables::ERFINV_TAIL));
    if x.is_wide() {
        ratio = ratio.except(w.gt(16.0), (root - 5.0).polynomial(&tables::ERFINV_FAR));
    }
    ratio.except(w.is_infinite(), w) * x
}

/// Stirling's series takes over from here.
const STIRLING_FROM: f64 = 7.5;

/// The gamma function of an `x` between -1/2 and `STIRLING_FROM`, as `exp(logarithm)` times or over `product`.
struct Recurrence<'a> {
    logarithm: Real<'a>,
    product: Real<'a>,
    divides: Cond<'a>,
}

impl<'a> Recurrence<'a> {
    /// Steps by ones to within a half of two.
    fn of(x: Real<'a>) -> Self {
        let whole = x.unary(Float::RoundEven);
        let offset = x - whole;
        let divides = whole.lt(2.0);
        let below = x.except(whole.lt(1.0), x.fma(x, x).copysign(x));
        let above = (2..7).map(f64::from).fold(1.0.like(x), |product, step| {
            product.except(whole.gt(step), product * (offset + step))
        });
        Self {
            logarithm: offset * offset.polynomial(&tables::LGAMMA),
            product: divides.pick(below, above),
            divides,
        }
    }
}

/// What Stirling's series adds to `(x - 1/2) log(x) - x + log(2 pi)/2`.
fn stirling_tail(x: Real) -> Real {
    let inverse = 1.0 / x;
    inverse * (inverse * inverse).polynomial(&tables::STIRLING)
}

/// Whether `x` is reached by reflection from `-x`, and the argument that is then left.
fn reflected(x: Real) -> (Cond, Real) {
    let reflects = x.lt(-0.5);
    (reflects, x.except(reflects, -x))
}

pub(super) fn lgamma(x: Real) -> Real {
    let (reflects, y) = reflected(x);
    let large = y.ge(STIRLING_FROM);
    let near = Recurrence::of(y);
    let logarithm = log(large.pick(y, near.product.abs()));
    let stirling = (y - 0.5).fma(
        logarithm - 1.0,
        stirling_tail(y) + (x.entry(&tables::HALF_LN_TAU, 0) - 0.5),
    );
    let value = large.pick(stirling, near.logarithm + logarithm.except(near.divides, -logarithm));
    let sine = (sin_pi(y) * y).abs();
    let mirrored = (log(PI / sine) - value).except(sine.equals(0.0) | x.is_infinite(), f64::INFINITY);
    value.except(reflects, mirrored)
}

pub(super) fn tgamma(x: Real) -> Real {
    let (reflects, y) = reflected(x);
    let large = y.ge(STIRLING_FROM);
    let near = Recurrence::of(y);
    let capped = y.min(200.0);
    let stirling = extended_log(capped) * (capped - 0.5) + -capped;
    let stirling = stirling.plus_smaller(Pair::constant(&tables::HALF_LN_TAU, x) + stirling_tail(capped));
    let logarithm = Pair {
        high: large.pick(stirling.high, near.logarithm),
        low: 0.0.like(x).except(large, stirling.low),
    };
    let product = near.product.except(large, 1.0);
    let divides = near.divides;

    let grown = exp_of_pair(logarithm, 0);
    let direct = divides.pick(grown / product, grown * product);
    // The reciprocal is scaled up on the way, because the sine may bring it back from below the normal range.
    let shrunk = exp_of_pair(logarithm.scaled(-1.0), 32);
    let sine = sin_pi(y) * y;
    let mirrored = divides.pick(shrunk * product, shrunk / product) * (-PI / sine) * libm::exp2(-32.0);
    direct.except(reflects, mirrored.except(sine.equals(0.0), f64::NAN))
}
