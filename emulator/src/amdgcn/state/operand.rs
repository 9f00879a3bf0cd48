//! The operands that all kinds of instruction share.

use super::registers::{File, Registers};

/// The type of an operand, which decides its size and what a constant means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    B8,
    B16,
    B32,
    /// Two 16-bit floats.
    Pair,
    B64,
    I64,
    F16,
    F32,
    F64,
}

impl Type {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::B8 => 8,
            Self::B16 | Self::F16 => 16,
            Self::B32 | Self::Pair | Self::F32 => 32,
            Self::B64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub(crate) fn words(self) -> u16 {
        self.bits().div_ceil(32) as u16
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand {
    Registers(Registers),
    Constant(u64),
}

impl Operand {
    pub(crate) fn registers(self) -> Option<Registers> {
        match self {
            Self::Registers(registers) => Some(registers),
            Self::Constant(_) => None,
        }
    }

    #[inline]
    pub(crate) fn value(self, file: &File, lane: usize) -> u64 {
        match self {
            Self::Registers(registers) if registers.is_vector() => file.lane(registers, lane),
            Self::Registers(registers) => file.scalar(registers),
            Self::Constant(bits) => bits,
        }
    }
}
