//! The types of elements, and how each holds a number.

mod float;
mod precision;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use float::Rounding;
pub(crate) use precision::Precision;

/// The type of one element. Integers have no sign; the ops on them do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scalar {
    I1,
    I8,
    I16,
    I32,
    I64,
    /// Four bits wide. It occurs only unpacked, one to an element, on its way into a scaled dot.
    #[serde(rename = "f4E2M1FN")]
    F4E2M1,
    #[serde(rename = "f8E4M3FN")]
    F8E4M3,
    #[serde(rename = "f8E5M2")]
    F8E5M2,
    #[serde(rename = "f8E4M3FNUZ")]
    F8E4M3Fnuz,
    #[serde(rename = "f8E5M2FNUZ")]
    F8E5M2Fnuz,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    pub(crate) const ALL: [Self; 14] = {
        use Scalar::*;
        [
            I1, I8, I16, I32, I64, F4E2M1, F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz, F16, BF16, F32, F64,
        ]
    };

    /// The spelling in the IR.
    pub fn name(self) -> &'static str {
        match self {
            Self::I1 => "i1",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F4E2M1 => "f4E2M1FN",
            Self::F8E4M3 => "f8E4M3FN",
            Self::F8E5M2 => "f8E5M2",
            Self::F8E4M3Fnuz => "f8E4M3FNUZ",
            Self::F8E5M2Fnuz => "f8E5M2FNUZ",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// The type that the IR spells so.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| scalar.name() == name)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::F4E2M1 => 4,
            Self::I8 | Self::F8E4M3 | Self::F8E5M2 | Self::F8E4M3Fnuz | Self::F8E5M2Fnuz => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The size in memory, where nothing is smaller than a byte.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The fp8 format that has the same fields in the other family, OCP or FNUZ.
    pub(crate) fn fp8_twin(self) -> Option<Self> {
        match self {
            Self::F8E4M3 => Some(Self::F8E4M3Fnuz),
            Self::F8E4M3Fnuz => Some(Self::F8E4M3),
            Self::F8E5M2 => Some(Self::F8E5M2Fnuz),
            Self::F8E5M2Fnuz => Some(Self::F8E5M2),
            _ => None,
        }
    }

    pub(crate) fn is_fp8(self) -> bool {
        self.fp8_twin().is_some()
    }

    /// Ones in the bits that a value of this type occupies.
    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Reads `bits` as a two's-complement integer of this width.
    pub(crate) fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
