//! Arcsine, arccosine and arctangent.

use super::tables;
use crate::{
    ir::FloatPredicate,
    lower::math::{Expr, Real, expr::Table},
};

/// `x + x^3 P(x^2)`
pub(super) fn odd_series<'a>(x: Real<'a>, table: &Table) -> Real<'a> {
    let square = x * x;
    (square * square.polynomial(table)).fma(x, x)
}

/// `constant - x`, with both parts of the constant.
fn subtracted_from<'a>(constant: &Table, x: Real<'a>) -> Real<'a> {
    (x.entry(constant, 1) - x) + x.entry(constant, 0)
}

/// `asin|x|` up to a half, and beyond that half of `acos|x|`, which the same series gives without losing digits.
fn folded_asin(x: Real) -> Real {
    let magnitude = x.abs();
    odd_series(
        magnitude.except(magnitude.gt(0.5), magnitude.fma(-0.5, 0.5).sqrt()),
        &tables::ASIN,
    )
}

pub(super) fn asin(x: Real) -> Real {
    let angle = folded_asin(x);
    angle
        .except(x.abs().gt(0.5), subtracted_from(&tables::HALF_PI, angle * 2.0))
        .copysign(x)
}

pub(super) fn acos(x: Real) -> Real {
    let angle = folded_asin(x);
    subtracted_from(&tables::HALF_PI, angle.copysign(x))
        .except(x.gt(0.5), angle * 2.0)
        .except(x.lt(-0.5), subtracted_from(&tables::PI, angle * 2.0))
}

pub(super) fn atan(x: Real) -> Real {
    let steep = x.abs().gt(1.0);
    let angle = odd_series(x.abs().except(steep, 1.0 / x.abs()), &tables::ATAN);
    angle
        .except(steep, subtracted_from(&tables::HALF_PI, angle))
        .copysign(x)
}

pub(super) fn atan2<'a>(y: Real<'a>, x: Real<'a>) -> Real<'a> {
    let rise = y.abs();
    let run = x.abs();
    let slope = (rise.min(run) / rise.max(run))
        .except(rise.equals(run), 1.0)
        .except(rise.equals(0.0), 0.0);
    let angle = odd_series(slope, &tables::ATAN);
    let angle = angle.except(rise.gt(run), subtracted_from(&tables::HALF_PI, angle));
    let angle = angle.except(x.sign_bit(), subtracted_from(&tables::PI, angle));
    angle.copysign(y).except(x.is(FloatPredicate::Uno, y), f64::NAN)
}
