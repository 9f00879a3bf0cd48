//! The decoded forms of the instructions for tensor memory.

use super::{Address, Combine, Register};
use crate::ptx::tensor_core::{CopyShape, MmaKind, TransferShape};

pub(in crate::ptx) enum Tcgen05 {
    /// Stores the address of the new columns at `result`.
    Allocate {
        result: Address,
        columns: Register,
    },
    Free {
        address: Register,
        columns: Register,
    },
    /// Promises to allocate no more.
    Relinquish,
    Load {
        transfer: TensorTransfer,
        /// `.red`: a register for each thread's least or greatest value.
        reduction: Option<(Register, Combine)>,
    },
    Store(TensorTransfer),
    WaitForLoads,
    WaitForStores,
    Copy {
        to: Address,
        descriptor: Register,
        shape: CopyShape,
    },
    Mma(TensorMma),
}

impl Tcgen05 {
    /// Whether a whole warp executes it together. One thread starts each of the others.
    pub(in crate::ptx) fn is_collective(&self) -> bool {
        !matches!(self, Self::Copy { .. } | Self::Mma(_))
    }
}

/// The operands of `tcgen05.ld` and `tcgen05.st`.
pub(in crate::ptx) struct TensorTransfer {
    pub(in crate::ptx) address: Address,
    pub(in crate::ptx) registers: Vec<Register>,
    pub(in crate::ptx) shape: TransferShape,
    /// Whether a register holds the low halves of two neighbouring columns.
    pub(in crate::ptx) packed: bool,
}

/// `d = a * b`, plus `d` if `accumulate` holds. The shape and the types are in the `instruction` descriptor.
pub(in crate::ptx) struct TensorMma {
    pub(in crate::ptx) kind: MmaKind,
    pub(in crate::ptx) d: Address,
    pub(in crate::ptx) a: TensorA,
    pub(in crate::ptx) b: Register,
    pub(in crate::ptx) instruction: Register,
    pub(in crate::ptx) scales: Option<TensorScales>,
    pub(in crate::ptx) accumulate: Register,
    /// What the old `d` is multiplied by.
    pub(in crate::ptx) d_factor: f64,
    /// For each quarter of the lanes, a mask of those that keep their old values. It may be empty.
    pub(in crate::ptx) disabled_lanes: Vec<Register>,
}

#[derive(Clone, Copy)]
pub(in crate::ptx) enum TensorA {
    Shared { descriptor: Register },
    Tensor(Address),
}

/// Where the factors of a block-scaled product are. Each row of A, and each column of B, has `per_row` of them along K.
#[derive(Clone, Copy)]
pub(in crate::ptx) struct TensorScales {
    pub(in crate::ptx) a: Address,
    pub(in crate::ptx) b: Address,
    pub(in crate::ptx) per_row: usize,
}
