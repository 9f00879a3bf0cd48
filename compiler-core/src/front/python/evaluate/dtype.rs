//! Triton's element types, which unlike the IR's have signs, and how they combine.

use std::fmt;

use crate::ir::{Elem, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dtype {
    pub scalar: Scalar,
    /// `int1` counts as unsigned.
    pub unsigned: bool,
    /// Whether this is a pointer to that type.
    pub pointer: bool,
}

/// Each type's name in `triton.language`, and in a signature.
#[rustfmt::skip]
const NAMES: [(&str, &str, Dtype); 17] = [
    ("int1", "i1", Dtype::BOOL), ("int8", "i8", Dtype::of(Scalar::I8)), ("int16", "i16", Dtype::of(Scalar::I16)),
    ("int32", "i32", Dtype::I32), ("int64", "i64", Dtype::I64),
    ("uint8", "u8", Dtype::natural(Scalar::I8)), ("uint16", "u16", Dtype::natural(Scalar::I16)),
    ("uint32", "u32", Dtype::natural(Scalar::I32)), ("uint64", "u64", Dtype::natural(Scalar::I64)),
    ("float8e4nv", "fp8e4nv", Dtype::of(Scalar::F8E4M3)), ("float8e5", "fp8e5", Dtype::of(Scalar::F8E5M2)),
    ("float8e4b8", "fp8e4b8", Dtype::of(Scalar::F8E4M3Fnuz)), ("float8e5b16", "fp8e5b16", Dtype::of(Scalar::F8E5M2Fnuz)),
    ("float16", "fp16", Dtype::of(Scalar::F16)), ("bfloat16", "bf16", Dtype::of(Scalar::BF16)),
    ("float32", "fp32", Dtype::F32), ("float64", "fp64", Dtype::of(Scalar::F64)),
];

impl Dtype {
    pub(crate) const BOOL: Self = Self::natural(Scalar::I1);
    pub(crate) const I32: Self = Self::of(Scalar::I32);
    pub(crate) const I64: Self = Self::of(Scalar::I64);
    pub(crate) const F32: Self = Self::of(Scalar::F32);

    pub(crate) const fn of(scalar: Scalar) -> Self {
        Self {
            scalar,
            unsigned: false,
            pointer: false,
        }
    }

    const fn natural(scalar: Scalar) -> Self {
        Self {
            scalar,
            unsigned: true,
            pointer: false,
        }
    }

    pub(crate) fn all_names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|row| row.0)
    }

    /// Reads either of a type's names, with a `*` before it for a pointer.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let pointee = name.strip_prefix("*k").or(name.strip_prefix('*'));
        let bare = pointee.map_or(name, str::trim);
        let found = NAMES
            .iter()
            .find(|(long, short, _)| *long == bare || *short == bare)
            .map(|row| row.2);
        let found = found
            .or((bare == "u1").then_some(Self::BOOL))
            .or(Scalar::from_name(bare)
                .filter(|scalar| scalar.bits() >= 8)
                .map(Self::of));
        found.map(|dtype| Self {
            pointer: pointee.is_some(),
            ..dtype
        })
    }

    /// As in `triton.language`, and as in a signature.
    pub(crate) fn names(self) -> (&'static str, String) {
        let (long, short, _) = NAMES
            .iter()
            .find(|row| row.2 == self.pointee())
            .expect("every dtype comes from the table");
        (
            long,
            if self.pointer {
                format!("*{short}")
            } else {
                short.to_string()
            },
        )
    }

    pub(crate) fn pointee(self) -> Self {
        Self { pointer: false, ..self }
    }

    pub(crate) fn elem(self) -> Elem {
        if self.pointer {
            Elem::Pointer(self.scalar)
        } else {
            Elem::Scalar(self.scalar)
        }
    }

    pub(crate) fn bits(self) -> u32 {
        self.elem().storage().bits()
    }

    pub(crate) fn is_float(self) -> bool {
        !self.pointer && self.scalar.is_float()
    }

    pub(crate) fn is_int(self) -> bool {
        !self.pointer && !self.scalar.is_float()
    }

    pub(crate) fn is_fp8(self) -> bool {
        self.is_float() && self.bits() == 8
    }

    /// The values of an integer type.
    pub(crate) fn range(self) -> std::ops::RangeInclusive<i128> {
        let count = 1i128 << self.bits();
        if self.unsigned {
            0..=count - 1
        } else {
            -count / 2..=count / 2 - 1
        }
    }

    /// The type that a Python integer takes when nothing else decides.
    pub(crate) fn of_int(value: i128) -> Option<Self> {
        [
            Self::I32,
            Self::natural(Scalar::I32),
            Self::I64,
            Self::natural(Scalar::I64),
        ]
        .into_iter()
        .find(|dtype| dtype.range().contains(&value))
    }

    /// A Python float is an f32, unless its size is beyond the normal ones.
    pub(crate) fn of_float(value: f64) -> Self {
        let fits =
            !value.is_finite() || value == 0.0 || (f32::MIN_POSITIVE.into()..=f32::MAX.into()).contains(&value.abs());
        Self::of(if fits { Scalar::F32 } else { Scalar::F64 })
    }

    /// Booleans, then integers, then floats. A Python number gives way to a tensor of its own kind or a later one.
    pub(crate) fn kind(self) -> u8 {
        u8::from(self != Self::BOOL) + u8::from(self.is_float())
    }

    /// The type in which two operands meet. Division has no narrow float form, and no form for mixed signs.
    pub(crate) fn common(self, other: Self, divides: bool) -> Option<Self> {
        let either = |scalar| self.scalar == scalar || other.scalar == scalar;
        if self.is_int() && other.is_int() {
            let wider = std::cmp::max_by_key(self, other, |dtype| (dtype.bits(), dtype.unsigned));
            return (!divides || self.unsigned == other.unsigned).then_some(wider);
        }
        Some(Self::of(match () {
            () if either(Scalar::F64) => Scalar::F64,
            () if divides || either(Scalar::F32) => Scalar::F32,
            () if self == other => self.scalar,
            () if either(Scalar::F16) || (self.is_fp8() && other.is_fp8()) => Scalar::F16,
            () if either(Scalar::BF16) => Scalar::F32,
            () => return None,
        }))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (long, short) = self.pointee().names();
        let name = if self.scalar.is_float() { &short } else { long };
        if self.pointer {
            write!(f, "pointer<{name}>")
        } else {
            f.write_str(name)
        }
    }
}
