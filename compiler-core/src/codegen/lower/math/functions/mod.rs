//! The math functions, expanded into arithmetic. One formula serves f32 and f64 wherever it can, with a polynomial
//! for each. `docs/math.md` lists the error bounds.

mod bessel;
mod control;
mod encoding;
mod exponential;
mod hyperbolic;
mod inverse_trig;
mod logarithm;
mod pair;
mod power;
mod reduction;
mod special;
mod tables;
mod trig;

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use bessel::Order;
use control::one_by_one;
pub(super) use control::{if_any_lane, until_settled};
pub(super) use encoding::decompose;

use super::{Column, Context, Expr, Real, convert, integer};
use crate::{
    ir::{MathFn, Rounding, Scalar},
    thread::{Approx, Float, Val},
};

pub(super) fn expand(cx: Context, function: MathFn, operands: &[Column], result: Scalar) -> Vec<Val> {
    use MathFn::*;
    let (scalar, first) = operands[0];
    let (second_scalar, second) = operands[operands.len() - 1];
    if function.works_on_bits() {
        let apply = |&x| integer::bit_function(function, integer::read(cx, scalar, x, false), scalar.bits());
        return first.iter().map(|x| integer::write(apply(x), result, false)).collect();
    }
    if matches!(function, NextAfter | CopySign) {
        let apply = if function == NextAfter {
            encoding::next_after
        } else {
            encoding::copy_sign
        };
        return first
            .iter()
            .zip(second)
            .map(|(&x, &y)| apply(cx, scalar, x, y))
            .collect();
    }
    if function.is_predicate() || function == Ilogb {
        return first
            .iter()
            .map(|&x| integer::write(encoding::classify(cx, function, scalar, x), result, true))
            .collect();
    }
    let xs = convert::widen_all(cx, operands[function.main_operand()]);
    let values: Vec<Real> = match function {
        Sin | Cos | Tan => trig::all(function, &xs),
        Log | Log2 => logarithm::all(function, &xs),
        Floor | Ceil if scalar == Scalar::F32 => xs.iter().map(|&x| one(function, encoding::flushed(x), x)).collect(),
        Powi | Ldexp => {
            let apply = if function == Powi { power::powi } else { encoding::ldexp };
            xs.iter()
                .zip(second)
                .map(|(&x, &n)| apply(x, integer::read(cx, second_scalar, n, true)))
                .collect()
        }
        // These are long, so each is emitted once, in a loop.
        BesselJ0 | BesselJ1 | BesselY0 | BesselY1 => one_by_one(&xs, |x| one(function, x, x)),
        BesselJn | BesselYn => {
            let apply = if function == BesselJn { bessel::jn } else { bessel::yn };
            first
                .iter()
                .zip(xs)
                .map(|(&n, x)| apply(integer::read(cx, scalar, n, true).low(), x))
                .collect()
        }
        _ => xs
            .iter()
            .zip(second)
            .map(|(&x, &y)| one(function, x, convert::widen(cx, second_scalar, y)))
            .collect(),
    };
    if result.is_float() {
        convert::narrow_all(&values, result, Rounding::NearestEven)
    } else {
        values.iter().map(|&x| convert::to_integer(x, true, result)).collect()
    }
}

/// A function of one operand ignores `y`.
fn one<'a>(function: MathFn, x: Real<'a>, y: Real<'a>) -> Real<'a> {
    use MathFn::*;
    if let Some(value) = in_hardware(function, x, y) {
        return value;
    }
    match function {
        Exp | FastExp => exponential::exp(x),
        Exp2 | FastExp2 => exponential::exp2(x),
        Exp10 | FastExp10 => exponential::exp10(x),
        Expm1 => exponential::expm1(x),
        FastLog => logarithm::log(x),
        FastLog2 => logarithm::log2(x),
        Log10 | FastLog10 => logarithm::log10(x),
        Log1p => logarithm::log1p(x),
        Pow | FastPow => power::pow(x, y),
        Sqrt | FastSqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        Cbrt => power::cbrt(x),
        Hypot => power::hypot(x, y),
        SinPi => trig::sin_pi(x),
        CosPi => trig::cos_pi(x),
        Asin => inverse_trig::asin(x),
        Acos => inverse_trig::acos(x),
        Atan => inverse_trig::atan(x),
        Atan2 => inverse_trig::atan2(x, y),
        Sinh => hyperbolic::sinh(x),
        Cosh => hyperbolic::cosh(x),
        Tanh => hyperbolic::tanh(x),
        Asinh => hyperbolic::asinh(x),
        Acosh => hyperbolic::acosh(x),
        Atanh => hyperbolic::atanh(x),
        Erf => special::erf(x),
        Erfc => special::erfc(x),
        Erfcx => special::erfcx(x),
        Erfinv => special::erfinv(x),
        NormCdf => special::normal_cdf(x),
        Lgamma => special::lgamma(x),
        Tgamma => special::tgamma(x),
        BesselJ0 => bessel::j(Order::Zero, x),
        BesselJ1 => bessel::j(Order::One, x),
        BesselY0 => bessel::y(Order::Zero, x),
        BesselY1 => bessel::y(Order::One, x),
        BesselI0 => bessel::i(Order::Zero, x),
        BesselI1 => bessel::i(Order::One, x),
        Floor => x.unary(Float::Floor),
        Ceil => x.unary(Float::Ceil),
        Trunc => x.unary(Float::Trunc),
        RoundEven => x.unary(Float::RoundEven),
        Round => encoding::round(x),
        Fdim => (x - y).except(x.le(y), 0.0),
        Saturate => x.min(1.0).except(!x.gt(0.0), 0.0),
        Sin | Cos | Tan | Log | Log2 | Powi | Ldexp | NextAfter | CopySign | Ilogb | IsNan | IsInf | IsFinite
        | SignBit | LeadingZeros | TrailingZeros | FindFirstSet | CountOnes | ReverseBits | BesselJn | BesselYn => {
            unreachable!("`expand` takes care of {function:?}")
        }
    }
}

/// The f32 functions that are little more than one of the hardware's approximations, as they are in Triton.
fn in_hardware<'a>(function: MathFn, x: Real<'a>, y: Real<'a>) -> Option<Real<'a>> {
    use MathFn::*;
    if x.is_wide() {
        return None;
    }
    Some(match function {
        FastExp => exponential::hardware_exp2(x * LOG2_E),
        FastExp2 => x.approx(Approx::Exp2),
        FastExp10 => exponential::hardware_exp2(x * LOG2_10),
        FastLog => x.approx(Approx::Log2) * LN_2,
        FastLog2 => x.approx(Approx::Log2),
        FastLog10 => x.approx(Approx::Log2) * LOG10_2,
        FastPow => exponential::hardware_exp2(x.approx(Approx::Log2) * y),
        FastSqrt => x.approx(Approx::Sqrt),
        Rsqrt => x.approx(Approx::Rsqrt),
        _ => return None,
    })
}
