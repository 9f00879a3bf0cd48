//! The layouts and descriptors of `tcgen05`: which cell of tensor memory holds what, and what a product is of.

use super::fragment::{Packing, Shape};
use super::types::{ScaleFormat, Type};
use super::{illegal, unsupported};
use crate::Fault;

/// The shape of `tcgen05.ld` and `tcgen05.st`, by the lanes of tensor memory and the bits in each that one repeat covers.
#[derive(Clone, Copy)]
pub(super) enum TransferShape {
    Lanes32Bits32,
    Lanes16Bits64,
    Lanes16Bits128,
    Lanes16Bits256,
    /// `16x32bx2`: the second half of the warp takes the same lanes, so many columns on.
    Halves {
        offset: usize,
    },
}

impl TransferShape {
    pub(super) fn lanes(self) -> usize {
        if matches!(self, Self::Lanes32Bits32) { 32 } else { 16 }
    }

    pub(super) fn registers_per_repeat(self) -> usize {
        match self {
            Self::Lanes16Bits128 => 2,
            Self::Lanes16Bits256 => 4,
            _ => 1,
        }
    }

    /// The lane and the column of a thread's `register`th register, if each register takes `width` columns.
    #[inline]
    pub(super) fn position(self, thread: usize, register: usize, width: usize) -> (usize, usize) {
        let quad = thread / 4;
        let in_quad = thread % 4;
        let (lane, word) = match self {
            Self::Lanes32Bits32 => (thread, register),
            Self::Lanes16Bits64 => (quad + in_quad % 2 * 8, register * 2 + in_quad / 2),
            Self::Lanes16Bits128 => (quad + register % 2 * 8, register / 2 * 4 + in_quad),
            Self::Lanes16Bits256 => (
                quad + register / 2 % 2 * 8,
                register / 4 * 8 + in_quad * 2 + register % 2,
            ),
            Self::Halves { offset } => return (thread % 16, register * width + thread / 16 * offset),
        };
        (lane, word * width)
    }
}

/// The shape of `tcgen05.cp`.
#[derive(Clone, Copy)]
pub(super) struct CopyShape {
    /// The 16-byte chunks in each row.
    pub(super) chunks: usize,
    /// For each quarter of the lanes, which 32 rows of the source it gets.
    pub(super) sources: [usize; 4],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MmaKind {
    F16,
    Tf32,
    F8F6F4,
    I8,
    /// `mxf4` and `mxf4nvf4`, whose elements lie two to a byte.
    F4,
}

impl MmaKind {
    pub(super) fn k(self) -> usize {
        match self {
            Self::Tf32 => 8,
            Self::F16 => 16,
            Self::F8F6F4 | Self::I8 => 32,
            Self::F4 => 64,
        }
    }

    /// The type that has this number in an instruction descriptor, and the bits of each element in shared memory.
    fn operand_type(self, number: u32) -> Option<(Type, u32)> {
        let (name, bits) = match (self, number) {
            (Self::F16, 0) => ("f16", 16),
            (Self::F16, 1) => ("bf16", 16),
            (Self::Tf32, 2) => ("tf32", 32),
            (Self::I8, 0) => ("u8", 8),
            (Self::I8, 1) => ("s8", 8),
            (Self::F8F6F4, 0) => ("e4m3", 8),
            (Self::F8F6F4, 1) => ("e5m2", 8),
            (Self::F8F6F4, 3) => ("e2m3", 6),
            (Self::F8F6F4, 4) => ("e3m2", 6),
            (Self::F8F6F4, 5) | (Self::F4, 1) => ("e2m1", 4),
            _ => return None,
        };
        Some((Type::parse(name)?, bits))
    }

    fn result_type(self, number: u32) -> Option<Type> {
        match (self, number) {
            (Self::F16 | Self::F8F6F4, 0) => Some(Type::F16),
            (Self::F16 | Self::F8F6F4 | Self::Tf32, 1) => Some(Type::F32),
            (Self::I8, 2) => Type::parse("s32"),
            _ => None,
        }
    }
}

/// What an instruction descriptor says of A or of B.
#[derive(Clone, Copy)]
pub(super) struct MmaOperand {
    pub(super) packing: Packing,
    pub(super) negated: bool,
    /// Whether M or N runs fastest in shared memory, and not K.
    pub(super) transposed: bool,
    /// The byte of a cell at which its scale factors start.
    pub(super) scale_byte: usize,
}

/// The 32 bits that give a `tcgen05.mma` its shape and types.
pub(super) struct InstructionDescriptor {
    pub(super) shape: Shape,
    pub(super) a: MmaOperand,
    pub(super) b: MmaOperand,
    pub(super) d: Type,
    pub(super) saturate: bool,
    pub(super) scale_format: ScaleFormat,
}

impl InstructionDescriptor {
    pub(super) fn decode(bits: u32, kind: MmaKind, is_scaled: bool) -> Result<Self, Fault> {
        let field = |first: u32, width: u32| bits >> first & ((1 << width) - 1);
        let flag = |bit| field(bit, 1) == 1;
        let bad = |problem: &str| illegal(format!("the instruction descriptor {bits:#010x} {problem}"));
        if flag(2) || flag(31) {
            return Err(unsupported(
                "sparse operands, or another K, in an instruction descriptor",
            ));
        }
        let operand = |type_field, negated, transposed, scale_field| -> Result<MmaOperand, Fault> {
            let found = kind.operand_type(field(type_field, 3));
            let (ty, bits) = found.ok_or_else(|| bad("has an operand type that this kind lacks"))?;
            Ok(MmaOperand {
                packing: Packing {
                    ty,
                    bits,
                    // An instruction reads two chunks of each row.
                    per_chunk: kind.k() / 2,
                },
                negated: flag(negated),
                transposed: flag(transposed),
                scale_byte: field(scale_field, 2) as usize,
            })
        };
        let d = if is_scaled {
            Some(Type::F32)
        } else {
            kind.result_type(field(4, 2))
        };
        let descriptor = Self {
            shape: Shape {
                m: field(24, 5) as usize * 16,
                n: field(17, 6) as usize * 8,
                k: kind.k(),
            },
            a: operand(7, 13, 15, 29)?,
            b: operand(10, 14, 16, 4)?,
            d: d.ok_or_else(|| bad("has a result type that this kind lacks"))?,
            saturate: flag(3),
            scale_format: if flag(23) {
                ScaleFormat::Ue8m0
            } else {
                ScaleFormat::Ue4m3
            },
        };
        let Shape { m, n, .. } = descriptor.shape;
        let has_m = m == 128 || m == 64 && !is_scaled;
        let n_step = if descriptor.b.transposed {
            descriptor.b.packing.per_chunk.max(8)
        } else {
            8
        };
        if !has_m || !(8..=256).contains(&n) || n % n_step != 0 {
            return Err(bad(&format!("has the shape {m} by {n}, which this instruction lacks")));
        }
        if kind == MmaKind::F4 && (descriptor.a.transposed || descriptor.b.transposed) {
            return Err(bad("transposes an operand, which this kind cannot"));
        }
        Ok(descriptor)
    }
}
