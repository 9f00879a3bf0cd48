//! What float arithmetic must know of each width.

use super::semantics::{Bits, F16, F32, F64};
use crate::amdgcn::state::operand::Type;
use crate::float::{Inexact, power_of_two};

pub(super) trait Float: Bits<Native = f64> {
    const TYPE: Type;
    const MANTISSA_BITS: u32;
    const BIAS: i32;
    /// The integer of the same size, and the one that holds an exponent.
    type Integer: Bits<Native: Into<u64>>;
    type Exponent: Bits<Native: Into<i32> + From<i16>>;

    /// `a * b + c`, as a double that rounds to this format as the exact result would.
    #[inline(always)]
    fn fused(a: f64, b: f64, c: f64) -> f64 {
        Inexact::sum(a * b, c).sticky()
    }

    /// One of the hardware's approximate functions, of which `exact` is the ideal.
    fn approximate(exact: impl Fn(f64) -> f64, a: f64) -> f64;

    fn smallest_normal() -> f64 {
        power_of_two(1 - Self::BIAS)
    }

    #[inline(always)]
    fn flushed(value: f64) -> f64 {
        if value.abs() < Self::smallest_normal() {
            0f64.copysign(value)
        } else {
            value
        }
    }

    #[inline(always)]
    fn rounded(value: f64) -> f64 {
        Self::decode(Self::encode(value))
    }
}

impl Float for F16 {
    const TYPE: Type = Type::F16;
    const MANTISSA_BITS: u32 = 10;
    const BIAS: i32 = 15;
    type Integer = u16;
    type Exponent = i16;

    fn approximate(exact: impl Fn(f64) -> f64, a: f64) -> f64 {
        exact(a)
    }
}

impl Float for F32 {
    const TYPE: Type = Type::F32;
    const MANTISSA_BITS: u32 = 23;
    const BIAS: i32 = 127;
    type Integer = u32;
    type Exponent = i32;

    fn approximate(exact: impl Fn(f64) -> f64, a: f64) -> f64 {
        Self::flushed(Self::rounded(exact(Self::flushed(a))))
    }
}

impl Float for F64 {
    const TYPE: Type = Type::F64;
    const MANTISSA_BITS: u32 = 52;
    const BIAS: i32 = 1023;
    type Integer = u64;
    type Exponent = i32;

    #[inline(always)]
    fn fused(a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }

    /// These are promised only to within 2^29 units in the last place.
    fn approximate(exact: impl Fn(f64) -> f64, a: f64) -> f64 {
        f64::from_bits(exact(a).to_bits() >> 29 << 29)
    }
}

/// `value` times two to the `exponent`, rounded once.
pub(super) fn scale(value: f64, exponent: i32) -> f64 {
    if value == 0.0 || !value.is_finite() {
        return value;
    }
    let normal = if value.is_normal() {
        value
    } else {
        value * power_of_two(64)
    };
    let mantissa = f64::from_bits(normal.to_bits() & !exponent_mask(Type::F64) | 0.5f64.to_bits());
    let total = frexp_exponent(value).saturating_add(exponent).clamp(-1100, 1100);
    mantissa * power_of_two(total / 2) * power_of_two(total - total / 2)
}

/// The exponent that leaves a mantissa from a half to one; zero for zero, infinity and NaN.
pub(super) fn frexp_exponent(value: f64) -> i32 {
    if value.is_subnormal() {
        frexp_exponent(value * power_of_two(64)) - 64
    } else if value.is_normal() {
        (value.abs().to_bits() >> 52) as i32 - 1022
    } else {
        0
    }
}

/// Zero for an integer type.
pub(super) fn exponent_mask(ty: Type) -> u64 {
    match ty {
        Type::F16 => 0x7c00,
        Type::F32 => 0x7f80_0000,
        Type::F64 => 0x7ff0 << 48,
        _ => 0,
    }
}
