//! The types that instructions and declarations name.

use crate::float::{Format, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) kind: Kind,
    /// The width of the whole value, with both halves if it is packed.
    pub(super) bits: u32,
    /// Whether it holds two elements.
    pub(super) packed: bool,
}

impl Type {
    pub(super) const PREDICATE: Self = Self::scalar(Kind::Predicate, 1);
    pub(super) const B32: Self = Self::scalar(Kind::Bits, 32);
    pub(super) const B64: Self = Self::scalar(Kind::Bits, 64);
    pub(super) const F16: Self = Self::scalar(Kind::Float(Format::F16), 16);
    pub(super) const F32: Self = Self::scalar(Kind::Float(Format::F32), 32);
    pub(super) const F64: Self = Self::scalar(Kind::Double, 64);

    pub(super) const fn scalar(kind: Kind, bits: u32) -> Self {
        Self {
            kind,
            bits,
            packed: false,
        }
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let (element, packed) = name.strip_suffix("x2").map_or((name, false), |element| (element, true));
        let (kind, bits) = match element {
            "pred" => (Kind::Predicate, 1),
            "f16" => (Kind::Float(Format::F16), 16),
            "bf16" => (Kind::Float(Format::BF16), 16),
            "tf32" => (Kind::Float(Format::TF32), 32),
            "f32" => (Kind::Float(Format::F32), 32),
            "f64" => (Kind::Double, 64),
            "e4m3" => (Kind::Float(Format::E4M3), 8),
            "e5m2" => (Kind::Float(Format::E5M2), 8),
            "e2m3" => (Kind::Float(Format::E2M3), 8),
            "e3m2" => (Kind::Float(Format::E3M2), 8),
            "e2m1" => (Kind::Float(Format::E2M1), 4),
            _ => match element.split_at_checked(1)? {
                ("b", bits @ ("8" | "16" | "32" | "64")) if !packed => (Kind::Bits, bits.parse().ok()?),
                ("u", bits @ ("8" | "16" | "32" | "64")) if !packed || bits == "16" => {
                    (Kind::Unsigned, bits.parse().ok()?)
                }
                ("s", bits @ ("8" | "16" | "32" | "64")) if !packed || bits == "16" => {
                    (Kind::Signed, bits.parse().ok()?)
                }
                _ => return None,
            },
        };
        let bits = bits << u32::from(packed);
        (bits <= 64).then_some(Self { kind, bits, packed })
    }

    pub(super) fn element(self) -> Self {
        Self::scalar(self.kind, self.bits >> u32::from(self.packed))
    }

    pub(super) fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float(_) | Kind::Double)
    }

    pub(super) fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    #[inline]
    pub(super) fn mask(self) -> u64 {
        low_bits(self.bits)
    }

    /// The low bits of `value`, extended to 64 by sign or by zeros.
    #[inline]
    pub(super) fn extend(self, value: u64) -> u64 {
        let sign = u64::from(self.is_signed()) << (self.bits - 1);
        ((value & self.mask()) ^ sign).wrapping_sub(sign)
    }

    /// The integer in the low bits of `value`.
    #[inline]
    pub(super) fn integer(self, value: u64) -> i128 {
        if self.is_signed() {
            (self.extend(value) as i64).into()
        } else {
            (value & self.mask()).into()
        }
    }

    /// The integer of this type that is nearest to `value`.
    #[inline]
    pub(super) fn saturate(self, value: i128) -> u64 {
        let largest = i128::from(self.mask() >> u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -largest - 1 } else { 0 }, largest) as u64
    }

    /// The number in the low bits of `value`. Of a tf32 register, the hardware ignores the low 13 bits.
    #[inline]
    pub(super) fn number(self, value: u64) -> f64 {
        match self.kind {
            Kind::Float(Format::F32) => f32::from_bits(value as u32).into(),
            Kind::Float(Format::TF32) => f32::from_bits(value as u32 & !0x1fff).into(),
            Kind::Float(Format::BF16) => f32::from_bits((value as u32) << 16).into(),
            // Alone in a byte, its four bits stand where those of a six-bit format start.
            Kind::Float(Format::E2M1) if self.bits == 8 => Format::E2M1.decode(value as u32 >> 2),
            Kind::Float(format) => format.decode(value as u32),
            Kind::Double => f64::from_bits(value),
            _ => self.extend(value) as i64 as f64,
        }
    }
}

/// The format of the byte that scales a block of a matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScaleFormat {
    Ue8m0,
    Ue4m3,
}

impl ScaleFormat {
    pub(super) fn parse(name: &str) -> Option<Self> {
        match name {
            "ue8m0" => Some(Self::Ue8m0),
            "ue4m3" => Some(Self::Ue4m3),
            _ => None,
        }
    }

    pub(super) fn number(self, byte: u8) -> f64 {
        match self {
            Self::Ue8m0 if byte == u8::MAX => f64::NAN,
            Self::Ue8m0 => power_of_two(i32::from(byte) - 127),
            Self::Ue4m3 => Format::E4M3.decode(byte.into()).abs(),
        }
    }
}

#[inline]
pub(super) fn low_bits(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count.min(64)).unwrap_or(0)
}
