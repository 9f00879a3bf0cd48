//! What each function means: its value in f64, which the interpreter rounds to the result's type.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI};

use super::MathFn::{self, *};
use crate::ir::Scalar;

impl MathFn {
    /// The bits of the result, for operands given as their types and bits.
    pub(crate) fn reference(self, operands: &[(Scalar, u64)], result: Scalar) -> u64 {
        let (scalar, bits) = operands[0];
        let x = scalar.decode(bits);
        let (other, other_bits) = operands[self.arity() - 1];
        let sign = 1 << (scalar.bits() - 1);
        let bits = match self {
            LeadingZeros => (bits.leading_zeros() + scalar.bits() - 64).into(),
            TrailingZeros => bits.trailing_zeros().min(scalar.bits()).into(),
            FindFirstSet => ((bits.trailing_zeros() + 1) % 65).into(),
            CountOnes => bits.count_ones().into(),
            ReverseBits => bits.reverse_bits() >> (64 - scalar.bits()),
            IsNan => x.is_nan().into(),
            IsInf => x.is_infinite().into(),
            IsFinite => x.is_finite().into(),
            SignBit => (bits & sign != 0).into(),
            CopySign => bits & !sign | other_bits & sign,
            // Triton reads a subnormal f32 as zero here.
            Floor | Ceil if scalar == Scalar::F32 && x.abs() < f32::MIN_POSITIVE.into() => result.encode(x * 0.0),
            Ilogb if x.is_nan() || x == 0.0 => i32::MIN as u64,
            Ilogb => libm::ilogb(x) as u64,
            NextAfter => match other.decode(other_bits) {
                y if x.is_nan() || y.is_nan() => result.encode(f64::NAN),
                y if x == y => other_bits,
                _ if x == 0.0 => other_bits & sign | 1,
                y if (x < y) == (x > 0.0) => bits + 1,
                _ => bits - 1,
            },
            _ => match self.value(x, other.decode(other_bits)) {
                value if result == Scalar::I32 => value as i32 as u64,
                value => result.encode(value),
            },
        };
        bits & result.mask()
    }

    /// The value of a function that does not depend on how its operands are encoded. One of one operand ignores `y`.
    pub(crate) fn value(self, x: f64, y: f64) -> f64 {
        match self {
            Exp | FastExp => libm::exp(x),
            Exp2 | FastExp2 => libm::exp2(x),
            Exp10 | FastExp10 => libm::pow(10.0, x),
            Expm1 => libm::expm1(x),
            Log | FastLog => libm::log(x),
            Log2 | FastLog2 => libm::log2(x),
            Log10 | FastLog10 => libm::log10(x),
            Log1p => libm::log1p(x),
            FastPow if x < 0.0 => f64::NAN,
            Pow | Powi | FastPow => pow(x, y),
            Sqrt | FastSqrt => libm::sqrt(x),
            Rsqrt => 1.0 / libm::sqrt(x),
            Cbrt => libm::cbrt(x),
            Hypot => libm::hypot(x, y),
            Sin => libm::sin(x),
            Cos => libm::cos(x),
            Tan => libm::tan(x),
            SinPi => sin_pi(x),
            CosPi => cos_pi(x),
            Asin => libm::asin(x),
            Acos => libm::acos(x),
            Atan => libm::atan(x),
            Atan2 => libm::atan2(x, y),
            Sinh => libm::sinh(x),
            Cosh => libm::cosh(x),
            Tanh => libm::tanh(x),
            Asinh => libm::asinh(x),
            Acosh if x < 1.0 => f64::NAN,
            Acosh => libm::acosh(x),
            Atanh => libm::atanh(x),
            Erf => libm::erf(x),
            Erfc => libm::erfc(x),
            Erfcx => erfcx(x),
            Erfinv => erfinv(x),
            NormCdf => normal_cdf(x),
            Lgamma => libm::lgamma(x),
            Tgamma => libm::tgamma(x),
            BesselJ0 => libm::j0(x),
            // J1 is odd, so it is -0 at minus infinity, where libm gives 0.
            BesselJ1 => libm::j1(x.abs()) * 1f64.copysign(x),
            BesselY0 => libm::y0(x),
            BesselY1 => libm::y1(x),
            BesselI0 => modified_bessel(0.0, x.abs()),
            BesselI1 => modified_bessel(1.0, x.abs()).copysign(x),
            BesselJn | BesselYn if x < 0.0 => f64::NAN,
            BesselJn if x == 1.0 => BesselJ1.value(y, y),
            BesselJn => libm::jn(x as i32, y),
            BesselYn => libm::yn(x as i32, y),
            Floor => libm::floor(x),
            Ceil => libm::ceil(x),
            Trunc => libm::trunc(x),
            Round => libm::round(x),
            RoundEven => x.round_ties_even(),
            Fdim => libm::fdim(x, y),
            Saturate if x > 0.0 => x.min(1.0),
            Saturate => 0.0,
            Ldexp => libm::ldexp(x, y as i32),
            CopySign | NextAfter | Ilogb | IsNan | IsInf | IsFinite | SignBit | LeadingZeros | TrailingZeros
            | FindFirstSet | CountOnes | ReverseBits => unreachable!("{self:?} works on the encoding"),
        }
    }
}

/// The libm crate's pow is hundreds of units off for a base near one and an exponent beyond 2^31.
fn pow(x: f64, y: f64) -> f64 {
    let rough = libm::pow(x, y);
    let excess = x.abs() - 1.0;
    if !(rough.is_finite() && rough != 0.0 && y.is_finite() && y.abs() > 2f64.powi(31)) {
        return rough;
    }
    // Only an excess under 2^-21 gives a finite result, so four terms of the logarithm are enough.
    let later_terms = -excess * excess * (0.5 - excess * (1.0 / 3.0 - excess / 4.0));
    let high = y * excess;
    let low = libm::fma(y, excess, -high) + y * later_terms;
    let sum = high + low;
    exp_of_sum(sum, (high - sum) + low).copysign(rough)
}

fn sin_pi(x: f64) -> f64 {
    let whole = x.round_ties_even();
    match libm::sin(PI * (x - whole)) {
        0.0 => 0f64.copysign(x),
        value if whole % 2.0 == 0.0 => value,
        value => -value,
    }
}

fn cos_pi(x: f64) -> f64 {
    let turn = (x % 2.0).abs();
    let folded = turn.min(2.0 - turn);
    if folded < 0.25 {
        libm::cos(PI * folded)
    } else {
        libm::sin(PI * (0.5 - folded))
    }
}

fn erfcx(x: f64) -> f64 {
    if x > 20.0 {
        // The asymptotic series, whose twelfth term is under 2^-70 here.
        let series = (1..12)
            .rev()
            .fold(1.0, |sum, n| 1.0 - f64::from(2 * n - 1) / (2.0 * x * x) * sum);
        return series * (FRAC_2_SQRT_PI / 2.0) / x;
    }
    exp_of_product(x, x) * libm::erfc(x)
}

/// By the power series, whose terms are all positive, and for a large `x` by the asymptotic one.
fn modified_bessel(order: f64, x: f64) -> f64 {
    let terms = |count: u32| (1..=count).rev().map(f64::from);
    if x <= 20.0 {
        let series = terms(40).fold(1.0, |sum, k| 1.0 + sum * x * x / (4.0 * k * (k + order)));
        return if order == 0.0 { series } else { series * (x / 2.0) };
    }
    if !x.is_finite() {
        return x;
    }
    let series = terms(30).fold(1.0, |sum, k| {
        1.0 + sum * ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k * x)
    });
    // The exponential is taken in halves, as it overflows before the result does.
    let half = libm::exp(x / 2.0);
    half * (series / libm::sqrt(2.0 * PI * x.min(1e6))) * half
}

fn normal_cdf(x: f64) -> f64 {
    // In the left tail erfc would magnify the rounding of its argument, and erfcx does not.
    let scaled = -x * FRAC_1_SQRT_2;
    0.5 * if x < -1.0 {
        exp_of_product(x, -0.5 * x) * erfcx(scaled)
    } else {
        libm::erfc(scaled)
    }
}

/// `exp(a * b)`, as if the product were exact.
fn exp_of_product(a: f64, b: f64) -> f64 {
    exp_of_sum(a * b, libm::fma(a, b, -(a * b)))
}

/// `exp(high + low)`, where `low` is what rounding took from `high`.
fn exp_of_sum(high: f64, low: f64) -> f64 {
    let value = libm::exp(high);
    if value.is_finite() && value != 0.0 {
        libm::fma(value, low, value)
    } else {
        value
    }
}

/// By Newton's method: on erf in the middle, and on the logarithm of erfc in the tails, where erf is too flat.
fn erfinv(p: f64) -> f64 {
    let magnitude = p.abs();
    if magnitude >= 1.0 {
        return if magnitude == 1.0 { p * f64::INFINITY } else { f64::NAN };
    }
    let step = |x: f64, _| {
        let slope = FRAC_2_SQRT_PI * libm::exp(-x * x);
        if magnitude < 0.5 {
            return x - (libm::erf(x) - magnitude) / slope;
        }
        let tail = libm::erfc(x);
        x + libm::log(tail / (1.0 - magnitude)) * tail / slope
    };
    (0..8)
        .fold(libm::sqrt(-libm::log1p(-magnitude * magnitude)), step)
        .copysign(p)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pow_is_accurate_for_a_base_near_one_and_a_huge_exponent() {
        // The results were computed to sixty digits.
        for (x, y, exact) in [
            (1.000000238418579, 2684354561.0, 8.880458469634872e277),
            (0.9999998807907096, 5000000000.0, 1.381336299377265e-259),
            (-1.0000000009313226, 549755813889.0, -2.284413044020706e222),
            (1.0000000000000002, -3e18, 5.032224803488667e-290),
        ] {
            assert!(
                pow(x, y).to_bits().abs_diff(f64::to_bits(exact)) <= 1,
                "{x}^{y} is {}",
                pow(x, y)
            );
        }
        assert_eq!(
            [pow(-1.0, 1e300), pow(1.0, f64::INFINITY), pow(0.5, 1e10)],
            [1.0, 1.0, 0.0]
        );
    }
}
