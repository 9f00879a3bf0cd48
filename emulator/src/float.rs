//! Binary float formats of up to 32 bits, converted to and from `f64`, which holds each of their values exactly.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

/// Which encodings are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The top exponent holds infinities and NaNs.
    Ieee,
    /// No infinity; the all-ones magnitude is NaN.
    NanAtTop,
    /// No infinity; the encoding of negative zero is NaN.
    NanAtNegativeZero,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u8,
    mantissa_bits: u8,
    bias: i16,
    specials: Specials,
}

/// Two to the power of `exponent`, which is in the range of normal doubles.
#[inline]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    pub(crate) const F32: Self = Self::new(8, 23, 127, Specials::Ieee);
    /// The 19 bits that stand at the top of a 32-bit register.
    pub(crate) const TF32: Self = Self::new(8, 10, 127, Specials::Ieee);
    pub(crate) const F16: Self = Self::new(5, 10, 15, Specials::Ieee);
    pub(crate) const BF16: Self = Self::new(8, 7, 127, Specials::Ieee);
    pub(crate) const E5M2: Self = Self::new(5, 2, 15, Specials::Ieee);
    pub(crate) const E4M3: Self = Self::new(4, 3, 7, Specials::NanAtTop);
    pub(crate) const E5M2_FNUZ: Self = Self::new(5, 2, 16, Specials::NanAtNegativeZero);
    pub(crate) const E4M3_FNUZ: Self = Self::new(4, 3, 8, Specials::NanAtNegativeZero);
    pub(crate) const E3M2: Self = Self::new(3, 2, 3, Specials::None);
    pub(crate) const E2M3: Self = Self::new(2, 3, 1, Specials::None);
    pub(crate) const E2M1: Self = Self::new(2, 1, 1, Specials::None);

    const fn new(exponent_bits: u8, mantissa_bits: u8, bias: i16, specials: Specials) -> Self {
        Self {
            exponent_bits,
            mantissa_bits,
            bias,
            specials,
        }
    }

    #[inline]
    pub(crate) fn bits(self) -> u32 {
        u32::from(1 + self.exponent_bits + self.mantissa_bits)
    }

    #[inline]
    fn sign_bit(self) -> u32 {
        1 << (self.bits() - 1)
    }

    /// The encoding of the largest finite value.
    #[inline]
    fn largest(self) -> u32 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::NanAtTop => self.sign_bit() - 2,
            Specials::NanAtNegativeZero | Specials::None => self.sign_bit() - 1,
        }
    }

    /// The NaN that encoding gives: positive with every other bit set, where the format has a choice.
    pub(crate) fn nan(self) -> u32 {
        if self.specials == Specials::NanAtNegativeZero {
            self.sign_bit()
        } else {
            self.sign_bit() - 1
        }
    }

    pub(crate) fn smallest_normal(self) -> f64 {
        power_of_two(1 - i32::from(self.bias))
    }

    /// The value of the low [`Self::bits`] bits of `bits`.
    #[inline]
    pub(crate) fn decode(self, bits: u32) -> f64 {
        let negative = bits & self.sign_bit() != 0;
        let magnitude = bits & (self.sign_bit() - 1);
        let value = if magnitude > self.largest() {
            let infinite = self.specials == Specials::Ieee && magnitude == self.largest() + 1;
            if infinite { f64::INFINITY } else { f64::NAN }
        } else if self.specials == Specials::NanAtNegativeZero && negative && magnitude == 0 {
            f64::NAN
        } else {
            let exponent = (magnitude >> self.mantissa_bits).max(1);
            let significand = magnitude - ((exponent - 1) << self.mantissa_bits);
            f64::from(significand)
                * power_of_two(exponent as i32 - i32::from(self.bias) - i32::from(self.mantissa_bits))
        };
        f64::from_bits(value.to_bits() | u64::from(negative) << 63)
    }

    /// Rounds `value`. Overflow gives infinity, or NaN in a format that has none, unless `rounding` points inwards.
    #[inline]
    pub(crate) fn encode(self, value: f64, rounding: Rounding) -> u32 {
        self.round(value, rounding, false)
    }

    /// Rounds `value`. Overflow and infinity give the largest finite value.
    #[inline]
    pub(crate) fn encode_saturating(self, value: f64, rounding: Rounding) -> u32 {
        self.round(value, rounding, true)
    }

    #[inline]
    fn round(self, value: f64, rounding: Rounding, saturate: bool) -> u32 {
        if value.is_nan() {
            return self.nan();
        }
        let negative = value.is_sign_negative();
        let outwards = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let bits = value.abs().to_bits();
        let significand = bits & ((1 << 52) - 1) | u64::from(value.is_normal() || value.is_infinite()) << 52;
        let exponent = (bits >> 52) as i64 - 1023 + i64::from(self.bias);
        let dropped = (52 - i64::from(self.mantissa_bits) + (1 - exponent).max(0)).min(62);
        let unit = 1u64 << dropped;
        let increment = match rounding {
            Rounding::NearestEven => unit / 2 - 1 + (significand >> dropped & 1),
            Rounding::NearestAway => unit / 2,
            _ if outwards => unit - 1,
            _ => 0,
        };
        // The significand's leading one, and any carry out of it, add to the exponent field.
        let mut magnitude =
            (((exponent - 1).max(0) as u64) << self.mantissa_bits) + ((significand + increment) >> dropped);
        if magnitude > self.largest().into() {
            let escapes = value.is_infinite() || increment != 0;
            magnitude = u64::from(self.largest()) + u64::from(escapes && !saturate && self.specials != Specials::None);
        }
        let unsigned_zero = magnitude == 0 && self.specials == Specials::NanAtNegativeZero;
        magnitude as u32 | if negative && !unsigned_zero { self.sign_bit() } else { 0 }
    }
}

/// Rounds to an integer.
#[inline]
pub(crate) fn round_to_integer(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::NearestEven => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// A result rounded to the nearest double, and which side of it the exact result lies on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inexact {
    pub(crate) nearest: f64,
    /// Only its sign matters. Zero or NaN if `nearest` is exact.
    pub(crate) error: f64,
}

impl Inexact {
    #[inline]
    pub(crate) fn sum(a: f64, b: f64) -> Self {
        let nearest = a + b;
        let b_part = nearest - a;
        Self {
            nearest,
            error: (a - (nearest - b_part)) + (b - b_part),
        }
    }

    #[inline]
    pub(crate) fn integer(value: i128) -> Self {
        let nearest = value as f64;
        Self {
            nearest,
            error: (value - nearest as i128) as f64,
        }
    }

    /// Rounds to odd: a double that any narrower format rounds as it would round the exact result.
    #[inline]
    pub(crate) fn sticky(self) -> f64 {
        match self.error.partial_cmp(&0.0) {
            _ if self.nearest.to_bits() & 1 == 1 => self.nearest,
            Some(Ordering::Greater) => self.nearest.next_up(),
            Some(Ordering::Less) => self.nearest.next_down(),
            _ => self.nearest,
        }
    }

    /// Rounds to a double.
    pub(crate) fn round(self, rounding: Rounding) -> f64 {
        let Self { nearest, error } = self;
        match rounding {
            Rounding::Up if error > 0.0 => nearest.next_up(),
            Rounding::Down if error < 0.0 => nearest.next_down(),
            Rounding::TowardZero if error > 0.0 && nearest < 0.0 => nearest.next_up(),
            Rounding::TowardZero if error < 0.0 && nearest > 0.0 => nearest.next_down(),
            _ => nearest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::*;
    use super::*;

    const NARROW: [Format; 9] = [
        Format::F16,
        Format::BF16,
        Format::E5M2,
        Format::E4M3,
        Format::E5M2_FNUZ,
        Format::E4M3_FNUZ,
        Format::E3M2,
        Format::E2M3,
        Format::E2M1,
    ];

    #[test]
    fn every_value_and_every_midpoint_rounds_as_its_mode_says() {
        for format in NARROW {
            for bits in 0..format.largest() {
                let low = format.decode(bits);
                let high = format.decode(bits + 1);
                let middle = (low + high) / 2.0;
                assert_eq!(format.encode(low, Up), bits);
                assert_eq!(format.encode(middle, NearestEven), bits + (bits & 1));
                assert_eq!(format.encode(middle, NearestAway), bits + 1);
                assert_eq!(format.encode(middle.next_down(), NearestAway), bits);
                assert_eq!(format.encode(high.next_down(), TowardZero), bits);
                assert_eq!(format.decode(format.encode(-low.next_up(), Down)), -high);
            }
        }
    }

    #[test]
    fn ranges_and_overflow_follow_each_format() {
        let largest = NARROW.map(|format| format.decode(format.largest()));
        assert_eq!(largest[2..], [57344.0, 448.0, 57344.0, 240.0, 28.0, 7.5, 6.0]);
        assert_eq!(Format::F16.encode(65520.0, NearestEven), 0x7c00);
        assert_eq!(Format::F16.encode(1e9, TowardZero), 0x7bff);
        assert_eq!(Format::F16.encode(f64::NEG_INFINITY, TowardZero), 0xfc00);
        assert_eq!(Format::E4M3.encode(1e9, NearestEven), 0x7f);
        assert_eq!(Format::E4M3.encode_saturating(f64::INFINITY, NearestEven), 0x7e);
        assert_eq!(Format::E4M3_FNUZ.encode(-1e-9, NearestEven), 0);
        assert_eq!(Format::E4M3_FNUZ.encode(1e9, NearestEven), 0x80);
    }

    #[test]
    fn rounding_to_odd_avoids_rounding_twice() {
        let just_over_a_tie = Inexact::integer((1 << 60) + (1 << 36) + 1);
        assert_eq!(
            Format::F32.encode(just_over_a_tie.sticky(), NearestEven),
            (((1u64 << 60) + (1 << 37)) as f32).to_bits()
        );
    }
}
