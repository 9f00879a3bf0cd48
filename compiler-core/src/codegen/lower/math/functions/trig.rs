//! Sine, cosine and tangent.

use super::{
    control::with_slow_path,
    encoding::rounder,
    reduction::{Angle, MODEST, is_huge},
    tables,
};
use crate::{
    ir::MathFn,
    lower::math::{Expr, Real, expr::Operand},
    thread::Float,
};

/// `Sin`, `Cos` or `Tan` of all of a thread's elements.
pub(super) fn all<'a>(function: MathFn, xs: &[Real<'a>]) -> Vec<Real<'a>> {
    let finish = |x: Real<'a>, angle| match function {
        MathFn::Cos => cosine(angle),
        // The reduction loses the sign of a zero.
        MathFn::Sin => sine(angle).except(x.equals(0.0), x),
        _ => tangent(angle).except(x.equals(0.0), x),
    };
    with_slow_path(
        xs,
        MODEST,
        is_huge,
        |x| finish(x, Angle::of_modest(x)),
        |x| finish(x, Angle::of_any(x)),
    )
}

pub(super) fn sin_pi(x: Real) -> Real {
    let value = sine(half_turns(x));
    value.except(value.equals(0.0), 0.0.like(x).copysign(x))
}

pub(super) fn cos_pi(x: Real) -> Real {
    // Adding zero makes every zero positive.
    cosine(half_turns(x)) + 0.0
}

/// The angle `x * pi`. Everything before the multiplication is exact.
fn half_turns(x: Real) -> Angle {
    let turn = (x * 0.5).unary(Float::RoundEven).fma(-2.0, x);
    let rounded = turn.fma(2.0, rounder(x));
    let rest = (rounded - rounder(x)).fma(-0.5, turn);
    let rest = rest.fma(x.entry(&tables::PI, 0), rest * x.entry(&tables::PI, 1));
    Angle {
        quadrant: rounded.bits().low(),
        rest,
    }
}

/// The sine and the cosine of an angle within pi/4.
fn near_zero(x: Real) -> (Real, Real) {
    let square = x * x;
    (
        (square * x).fma(square.polynomial(&tables::SIN), x),
        square.fma(square.polynomial(&tables::COS), 1.0),
    )
}

pub(super) fn sine(Angle { quadrant, rest }: Angle) -> Real {
    let (sin, cos) = near_zero(rest);
    quadrant.has(1).pick(cos, sin).flip_sign(quadrant << 30)
}

pub(super) fn cosine(Angle { quadrant, rest }: Angle) -> Real {
    let (sin, cos) = near_zero(rest);
    quadrant.has(1).pick(sin, cos).flip_sign((quadrant + 1) << 30)
}

fn tangent(Angle { quadrant, rest }: Angle) -> Real {
    let ((sin, cos), odd) = (near_zero(rest), quadrant.has(1));
    odd.pick(-cos, sin) / odd.pick(sin, cos)
}
