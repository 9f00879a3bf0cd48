//! Every dense form of `mma.sync`, including those that no dot is given.

use super::Register;
use crate::Target::{self, Sm75, Sm80, Sm89, Sm90};

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    F16,
    BF16,
    Tf32,
    F32,
    F64,
    E4M3,
    E5M2,
    S8,
    U8,
    S4,
    U4,
    B1,
    S32,
}

use Element::*;

/// Each with its name in PTX and in MLIR, and its bits.
#[rustfmt::skip]
const ELEMENTS: [(Element, &str, u32); 13] = [
    (F16, "f16", 16), (BF16, "bf16", 16), (Tf32, "tf32", 32), (F32, "f32", 32), (F64, "f64", 64), (E4M3, "e4m3", 8),
    (E5M2, "e5m2", 8), (S8, "s8", 8), (U8, "u8", 8), (S4, "s4", 4), (U4, "u4", 4), (B1, "b1", 1), (S32, "s32", 32),
];

impl Element {
    pub(super) fn from_name(name: &str) -> Option<Self> {
        ELEMENTS.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub(super) fn name(self) -> &'static str {
        ELEMENTS[self as usize].1
    }

    pub(super) fn bits(self) -> u32 {
        ELEMENTS[self as usize].2
    }

    /// The types of the values that may hold it, MLIR's usual one first.
    pub(super) fn registers(self) -> &'static [Register] {
        match self {
            F16 => &[Register::F16Pair],
            BF16 => &[Register::I32, Register::BF16Pair],
            Tf32 => &[Register::I32, Register::F32],
            F32 => &[Register::F32],
            F64 => &[Register::F64],
            _ => &[Register::I32],
        }
    }
}

pub(super) struct Form {
    /// A and B may each be any of these.
    pub multiplicands: &'static [Element],
    pub accumulators: &'static [Element],
    /// M, N and K, each with the oldest target that has it.
    pub shapes: &'static [([u32; 3], Target)],
}

#[rustfmt::skip]
pub(super) const FORMS: &[Form] = &[
    Form { multiplicands: &[F16], accumulators: &[F16, F32], shapes: &[([8, 8, 4], Sm75), ([16, 8, 8], Sm75), ([16, 8, 16], Sm80)] },
    Form { multiplicands: &[BF16], accumulators: &[F32], shapes: &[([16, 8, 8], Sm80), ([16, 8, 16], Sm80)] },
    Form { multiplicands: &[Tf32], accumulators: &[F32], shapes: &[([16, 8, 4], Sm80), ([16, 8, 8], Sm80)] },
    Form { multiplicands: &[F64], accumulators: &[F64], shapes: &[([8, 8, 4], Sm80), ([16, 8, 4], Sm90), ([16, 8, 8], Sm90), ([16, 8, 16], Sm90)] },
    Form { multiplicands: &[E4M3, E5M2], accumulators: &[F16, F32], shapes: &[([16, 8, 16], Sm89), ([16, 8, 32], Sm89)] },
    Form { multiplicands: &[S8, U8], accumulators: &[S32], shapes: &[([8, 8, 16], Sm75), ([16, 8, 16], Sm80), ([16, 8, 32], Sm80)] },
    Form { multiplicands: &[S4, U4], accumulators: &[S32], shapes: &[([8, 8, 32], Sm75), ([16, 8, 32], Sm80), ([16, 8, 64], Sm80)] },
    Form { multiplicands: &[B1], accumulators: &[S32], shapes: &[([8, 8, 128], Sm75), ([16, 8, 128], Sm80), ([16, 8, 256], Sm80)] },
];
