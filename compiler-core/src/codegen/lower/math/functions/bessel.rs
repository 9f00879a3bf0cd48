//! The Bessel functions J and Y, and the modified ones I.
//!
//! Orders 0 and 1 are a polynomial near zero, and Hankel's asymptotic form beyond. Higher orders come from the
//! recurrence `F(k + 1) = 2k/x F(k) - F(k - 1)`.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI};

use super::{
    control::counted,
    exponential::exp_of_pair,
    logarithm::log,
    pair::Pair,
    reduction::Angle,
    tables,
    trig::{cosine, sine},
};
use crate::{
    ir::IntPredicate,
    lower::math::{Expr, Real, Word, expr::Operand},
    thread::{Float, Int, Width},
};

/// Hankel's form takes over from here for J and Y.
const FAR_FROM: f64 = 4.0;
/// The same for I.
const MODIFIED_FAR_FROM: f64 = 8.0;

#[derive(Clone, Copy)]
pub(super) enum Order {
    Zero,
    One,
}

pub(super) fn j(order: Order, x: Real) -> Real {
    let size = x.abs();
    let value = j_near_zero(order, size).except(size.gt(FAR_FROM), Hankel::of(order, size).j);
    match order {
        Order::Zero => value,
        Order::One => value.flip_sign(x.bits().high()),
    }
}

pub(super) fn y(order: Order, x: Real) -> Real {
    let logarithmic = log(x) * j_near_zero(order, x);
    let near = match order {
        Order::Zero => logarithmic.fma(FRAC_2_PI, centred_square(x).polynomial(&tables::BESSEL_Y0)),
        Order::One => {
            let regular = logarithmic.fma(FRAC_2_PI, x * centred_square(x).polynomial(&tables::BESSEL_Y1));
            regular - FRAC_2_PI / x
        }
    };
    near.except(x.gt(FAR_FROM), Hankel::of(order, x).y)
        .except(x.equals(0.0), f64::NEG_INFINITY)
}

pub(super) fn i(order: Order, x: Real) -> Real {
    let size = x.abs();
    let square = x * x;
    let (near, far_table) = match order {
        Order::Zero => (
            square.fma(square.polynomial(&tables::BESSEL_I0), 1.0),
            &tables::BESSEL_I0_FAR,
        ),
        Order::One => (
            size * square.fma(square.polynomial(&tables::BESSEL_I1), 0.5),
            &tables::BESSEL_I1_FAR,
        ),
    };
    // The exponential overflows before the result does, so it is scaled down by 2^8 on the way.
    let capped = size.min(1000.0);
    let factor = (16.0 / capped - 1.0).polynomial(far_table) * 256.0 / capped.sqrt();
    let far = exp_of_pair(Pair::from(capped), -8) * factor;
    let value = near.except(size.gt(MODIFIED_FAR_FROM), far);
    match order {
        Order::Zero => value,
        Order::One => value.flip_sign(x.bits().high()),
    }
}

/// J of order `n`. The recurrence is stable upwards only while the order is at most `x`. Past that, the ratios of
/// neighbouring orders are found by running it downwards.
pub(super) fn jn<'a>(n: Word<'a>, x: Real<'a>) -> Real<'a> {
    let size = x.abs();
    let order = n.int(Int::MaxS, 0);
    let turning_point = size.unary(Float::Trunc).to_int(true, Width::B32).int(Int::MinS, order);
    let at_turning_point = upwards(
        turning_point,
        size,
        [Order::Zero, Order::One].map(|order| j(order, size)),
    );
    let value = at_turning_point * ratio(turning_point, order, size);
    // J is odd in `x` where `n` is odd.
    let sign = x.bits().high() & (n << 31);
    value.flip_sign(sign).except(n.is_negative(), f64::NAN)
}

/// Y of order `n`, for which the recurrence is stable upwards throughout.
pub(super) fn yn<'a>(n: Word<'a>, x: Real<'a>) -> Real<'a> {
    let order = n.int(Int::MaxS, 0);
    let value = upwards(order, x, [Order::Zero, Order::One].map(|order| y(order, x)));
    value.except(n.is_negative(), f64::NAN)
}

/// Order `n` of the function whose orders 0 and 1 are `first`.
fn upwards<'a>(n: Word<'a>, x: Real<'a>, first: [Real<'a>; 2]) -> Real<'a> {
    let [value, _] = counted(n, first, |trip, [previous, current]| {
        let k = (trip + 1).to_real(false, x.width());
        let next = ((k + k) / x).fma(current, -previous);
        // Once Y has overflowed, the next step would subtract one infinity from another.
        [current, next.except(current.is_infinite(), current)]
    });
    value
}

/// `J(high) / J(low)`, where `low + 1` is above `x`. Each ratio `r(k) = J(k) / J(k - 1)` is `x / (2k - x r(k + 1))`.
/// The first is taken to be zero, at an order so far above `high` that this error has died away.
fn ratio<'a>(low: Word<'a>, high: Word<'a>, x: Real<'a>) -> Real<'a> {
    let margin = (high.to_real(false, x.width()) * 40.0).sqrt().to_int(false, Width::B32) + 12;
    let top = high + margin;
    let trips = (top - low).except(low.is(IntPredicate::Eq, high), 0);
    let [_, product] = counted(trips, [0.0.like(x), 1.0.like(x)], |trip, [above, product]| {
        let order = top - trip;
        let k = order.to_real(false, x.width());
        let ratio = x / (-x).fma(above, k + k);
        [
            ratio,
            product.except(order.is(IntPredicate::Ule, high), product * ratio),
        ]
    });
    product
}

/// The variable of the polynomials near zero. Centring it keeps their terms from cancelling.
fn centred_square(x: Real) -> Real {
    x.fma(x, -8.0)
}

fn j_near_zero(order: Order, x: Real) -> Real {
    match order {
        Order::Zero => (x * x).fma(centred_square(x).polynomial(&tables::BESSEL_J0), 1.0),
        Order::One => x * (x * x).fma(centred_square(x).polynomial(&tables::BESSEL_J1), 0.5),
    }
}

/// J and Y of a large `x`: `sqrt(2 / (pi x))` times `P cos(phase) - Q sin(phase)` and `P sin(phase) + Q cos(phase)`.
struct Hankel<'a> {
    j: Real<'a>,
    y: Real<'a>,
}

impl<'a> Hankel<'a> {
    fn of(order: Order, x: Real<'a>) -> Self {
        // The phase is x - pi/4 or x - 3pi/4. Its sine and cosine, times sqrt(2), are sums of those of x.
        let angle = Angle::of_any(x);
        let sum = sine(angle) + cosine(angle);
        let difference = sine(angle) - cosine(angle);
        let (cos_phase, sin_phase, p_table, q_table) = match order {
            Order::Zero => (sum, difference, &tables::BESSEL_P0, &tables::BESSEL_Q0),
            Order::One => (difference, -sum, &tables::BESSEL_P1, &tables::BESSEL_Q1),
        };
        let inverse = 1.0 / x;
        let variable = (inverse * inverse).fma(32.0, -1.0);
        let p = variable.polynomial(p_table);
        let q = variable.polynomial(q_table) * inverse;
        let amplitude = (FRAC_2_SQRT_PI / 2.0) / x.sqrt();
        let scaled = |wave: Real<'a>| (wave * amplitude).except(x.is_infinite(), 0.0);
        Self {
            j: scaled(p.fma(cos_phase, -q * sin_phase)),
            y: scaled(p.fma(sin_phase, q * cos_phase)),
        }
    }
}
