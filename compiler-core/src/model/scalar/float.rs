//! Exact conversion between `f64` and the bits of every element type.

use super::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rounding {
    NearestEven,
    TowardZero,
}

/// How a format spends its top exponent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Specials {
    /// Infinities and NaNs, as in IEEE 754.
    Ieee,
    /// No infinity; all ones is NaN.
    NanAtTop,
    /// No infinity and no negative zero, whose bits are NaN.
    NanAtNegativeZero,
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct FloatFormat {
    pub mantissa_bits: u32,
    pub exponent_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

impl FloatFormat {
    pub(crate) fn sign_bit(self) -> u64 {
        1 << (self.mantissa_bits + self.exponent_bits)
    }

    /// The bits of the largest finite value.
    pub(crate) fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::NanAtTop => self.sign_bit() - 2,
            Specials::NanAtNegativeZero | Specials::None => self.sign_bit() - 1,
        }
    }

    pub(crate) fn nan(self) -> u64 {
        if self.specials == Specials::NanAtNegativeZero {
            self.sign_bit()
        } else {
            self.sign_bit() - 1
        }
    }
}

impl Scalar {
    #[inline]
    pub(crate) fn float_format(self) -> Option<FloatFormat> {
        let (exponent_bits, mantissa_bits, bias, specials) = match self {
            Self::F4E2M1 => (2, 1, 1, Specials::None),
            Self::F8E4M3 => (4, 3, 7, Specials::NanAtTop),
            Self::F8E5M2 => (5, 2, 15, Specials::Ieee),
            Self::F8E4M3Fnuz => (4, 3, 8, Specials::NanAtNegativeZero),
            Self::F8E5M2Fnuz => (5, 2, 16, Specials::NanAtNegativeZero),
            Self::F16 => (5, 10, 15, Specials::Ieee),
            Self::BF16 => (8, 7, 127, Specials::Ieee),
            Self::F32 => (8, 23, 127, Specials::Ieee),
            Self::F64 => (11, 52, 1023, Specials::Ieee),
            _ => return None,
        };
        Some(FloatFormat {
            mantissa_bits,
            exponent_bits,
            bias,
            specials,
        })
    }

    /// For a message: what sets this float format apart from its twin.
    pub(crate) fn describe_range(self) -> String {
        let format = self.float_format().expect("only a float has a bias");
        format!(
            "{self} has bias {} and maximum {}",
            format.bias,
            self.decode(format.largest())
        )
    }

    /// The number that `bits` stand for. Integers other than `i1` are read as signed.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match (self, self.float_format()) {
            (Self::F32, _) => f32::from_bits(bits as u32).into(),
            (Self::F64, _) => f64::from_bits(bits),
            (Self::I1, _) => (bits & 1) as f64,
            (_, None) => self.signed(bits) as f64,
            (_, Some(format)) => decode_narrow(format, bits & self.mask()),
        }
    }

    /// The bits of the value nearest to `value`, ties to even; an integer type truncates.
    /// Formats of eight bits or fewer saturate, infinities included, as Triton's conversions do.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        self.encode_rounded(value, Rounding::NearestEven)
    }

    #[inline]
    pub(crate) fn encode_rounded(self, value: f64, rounding: Rounding) -> u64 {
        match (self, self.float_format()) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, _) if rounding == Rounding::NearestEven => (value as f32).to_bits().into(),
            (_, None) => value as i64 as u64 & self.mask(),
            (_, Some(format)) => encode_narrow(format, value, rounding, self.bits() <= 8),
        }
    }
}

fn decode_narrow(format: FloatFormat, bits: u64) -> f64 {
    let magnitude = bits & (format.sign_bit() - 1);
    let exponent = magnitude >> format.mantissa_bits;
    let mantissa = magnitude & ((1 << format.mantissa_bits) - 1);
    let value = if format.specials == Specials::NanAtNegativeZero && bits == format.sign_bit() {
        f64::NAN
    } else if magnitude > format.largest() {
        if mantissa == 0 { f64::INFINITY } else { f64::NAN }
    } else {
        let significand = mantissa | u64::from(exponent != 0) << format.mantissa_bits;
        significand as f64 * power_of_two(exponent.max(1) as i32 - format.bias - format.mantissa_bits as i32)
    };
    if bits & format.sign_bit() == 0 { value } else { -value }
}

fn encode_narrow(format: FloatFormat, value: f64, rounding: Rounding, saturate: bool) -> u64 {
    if value.is_nan() {
        return format.nan();
    }
    let infinity = format.largest() + u64::from(!saturate);
    let magnitude = if value.is_infinite() {
        infinity
    } else {
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - format.bias, 512);
        let units = value.abs() * power_of_two(format.mantissa_bits as i32 - exponent);
        let (units, limit) = match rounding {
            Rounding::NearestEven => (units.round_ties_even(), infinity),
            Rounding::TowardZero => (units.trunc(), format.largest()),
        };
        // The hidden bit adds the last one to the exponent field, and a carry out of the mantissa another.
        (((exponent + format.bias - 1) as u64) << format.mantissa_bits)
            .saturating_add(units as u64)
            .min(limit)
    };
    let signed = value.is_sign_negative() && (magnitude != 0 || format.specials != Specials::NanAtNegativeZero);
    magnitude | if signed { format.sign_bit() } else { 0 }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
