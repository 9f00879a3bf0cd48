//! The three instructions that frame a correctly rounded division: scale the operands out of the ranges where
//! Newton's steps would overflow or lose bits, undo that in the last step, and supply the special cases.

use super::format::{Float, scale};
use super::semantics::{Mask, Semantics, op};
use crate::amdgcn::state::operand::Type;

pub(super) fn lookup<T: Float>(stem: &str) -> Option<Semantics> {
    Some(match stem {
        "div_scale" => op!(|a: T, den: T, num: T| -> T { prescale::<T>(a, den, num).0 })
            .with_carry(op!(|a: T, den: T, num: T| -> Mask { prescale::<T>(a, den, num).1 })),
        "div_fmas" => op!(|a: T, b: T, c: T, scaled: Mask| -> T {
            if scaled {
                fused_and_scaled_back::<T>(a, b, c)
            } else {
                T::fused(a, b, c)
            }
        }),
        "div_fixup" => op!(|quotient: T, den: T, num: T| -> T { fix_up::<T>(quotient, den, num) }),
        _ => return None,
    })
}

fn step<T: Float>() -> i32 {
    if T::TYPE == Type::F64 { 128 } else { 64 }
}

/// The exponent field that `value` has in its format.
fn exponent<T: Float>(value: f64) -> i32 {
    (T::encode(value.abs()) >> T::MANTISSA_BITS) as i32
}

/// Scales `value`, which is the numerator or the denominator, and says whether the quotient is scaled as a result.
fn prescale<T: Float>(value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
    let tiny = |value: f64| value.abs() < T::smallest_normal();
    let only = |operand: f64, by: i32| (if value == operand { scale(value, by) } else { value }, true);
    let step = step::<T>();
    let huge_quotient = (T::BIAS + 1) * 3 / 4;
    if numerator == 0.0 || denominator == 0.0 {
        (f64::NAN, false)
    } else if exponent::<T>(numerator) - exponent::<T>(denominator) >= huge_quotient {
        only(denominator, step)
    } else if tiny(denominator) {
        (scale(value, step), false)
    } else {
        match (tiny(denominator.recip()), tiny(numerator / denominator)) {
            (true, true) => only(denominator, -step),
            (true, false) => (scale(value, -step), false),
            (false, true) => only(numerator, step),
            _ if exponent::<T>(numerator) <= T::MANTISSA_BITS as i32 + 1 => (scale(value, step), false),
            _ => (value, false),
        }
    }
}

/// `c`, the scaled quotient so far, shows by its size which way it was scaled.
fn fused_and_scaled_back<T: Float>(a: f64, b: f64, c: f64) -> f64 {
    let by = if c.abs() >= 2.0 { step::<T>() } else { -step::<T>() };
    let sum = T::fused(a, b, c);
    let result = scale(sum, by);
    if T::TYPE != Type::F64 || result.abs() > f64::MIN_POSITIVE {
        return result;
    }
    // A denormal double has now been rounded twice, which matters if the first rounding made a tie.
    let dropped = sum - scale(result, -by);
    let error = a.mul_add(b, c - sum);
    let tie = dropped.abs() == scale(0.5, -1074 - by);
    if tie && error != 0.0 && (error > 0.0) == (dropped > 0.0) {
        scale(sum + dropped, by)
    } else {
        result
    }
}

fn fix_up<T: Float>(quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let ordinary = |value: f64| value.is_finite() && value != 0.0;
    let exact = numerator / denominator;
    if !ordinary(numerator) || !ordinary(denominator) {
        exact
    } else if exponent::<T>(numerator) - exponent::<T>(denominator) < -T::BIAS - T::MANTISSA_BITS as i32 {
        0f64.copysign(exact)
    } else {
        if quotient.is_finite() { quotient } else { f64::INFINITY }.copysign(exact)
    }
}
