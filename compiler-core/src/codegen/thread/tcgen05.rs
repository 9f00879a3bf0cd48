//! The per-thread instructions for tensor memory. A comment lists the arguments.

use std::fmt;

use super::{Nvidia, Op, Program, for_each_inst};
use crate::{ir::Effects, layout::TensorShape, target::MatrixInstruction};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tcgen05 {
    /// `shared address`: a warp takes so many columns, stores their address there, and gives up its right to more.
    Allocate(u32),
    /// `address`: a warp gives them back.
    Free(u32),
    /// `address`: a result for each register, which may be used only after `WaitForLoads`.
    Load(TensorAccess),
    /// `address, words..`
    Store(TensorAccess),
    WaitForLoads,
    WaitForStores,
    /// These two order the instructions above and below with a barrier, or an mbarrier, between threads.
    FenceBeforeSync,
    FenceAfterSync,
    /// `predicate, address, descriptor`: starts a copy from shared memory.
    Copy(CopyShape),
    /// `predicate, accumulator, a, b, instruction descriptor, use_accumulator, scales..`: starts a product. A is an
    /// address, or a descriptor as B is.
    Mma(&'static MatrixInstruction),
    /// `predicate, barrier`: arrives when this thread's products and copies so far are done.
    Commit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorAccess {
    pub shape: TensorShape,
    /// Whether a register holds the low halves of two neighbouring cells.
    pub is_packed: bool,
    /// Added to the address.
    pub offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyShape {
    /// Along each row: 16 or 32.
    pub bytes: u32,
    /// Whether 32 rows go to each quarter of the lanes, and not 128 to them all.
    pub is_repeated: bool,
}

/// An access to some columns that another warp's access may have to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TensorTouch {
    pub kind: TensorUse,
    pub first_column: u32,
    pub end_column: u32,
    /// Whether each quarter of the lanes has one warp, and so no two warps load or store the same cell.
    pub has_one_warpgroup: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TensorUse {
    Load,
    Store,
    /// One thread has the tensor core read or write for all. The kernel waits for that at an mbarrier.
    CoreRead,
    CoreWrite,
}

impl TensorTouch {
    /// Whether a barrier must come between `earlier` and this.
    pub(super) fn must_follow(self, earlier: Self) -> bool {
        use TensorUse::*;
        let overlaps = self.first_column < earlier.end_column && earlier.first_column < self.end_column;
        let conflicts = match (earlier.kind, self.kind) {
            (CoreRead | CoreWrite, _) | (Load, Load | CoreRead) => false,
            (_, CoreRead | CoreWrite) => true,
            (_, Load | Store) => !self.has_one_warpgroup,
        };
        overlaps && conflicts
    }
}

impl Tcgen05 {
    pub(super) fn effects(self) -> Effects {
        match self {
            Self::Load(_) => Effects::READS_SHARED,
            Self::Store(_) => Effects::WRITES_SHARED,
            Self::Copy(_) | Self::Mma(_) => Effects::READS_SHARED | Effects::WRITES_SHARED,
            Self::Allocate(_) | Self::Commit => Effects::SYNCHRONISES | Effects::WRITES_SHARED,
            Self::Free(_) | Self::WaitForLoads | Self::WaitForStores | Self::FenceBeforeSync | Self::FenceAfterSync => {
                Effects::SYNCHRONISES
            }
        }
    }
}

impl fmt::Display for Tcgen05 {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Allocate(columns) => write!(f, "tensor.allocate.{columns}"),
            Self::Free(columns) => write!(f, "tensor.free.{columns}"),
            Self::Load(access) => write!(f, "tensor.load.{}+{:#x}", access.shape.name(), access.offset),
            Self::Store(access) => write!(f, "tensor.store.{}+{:#x}", access.shape.name(), access.offset),
            Self::WaitForLoads => f.write_str("tensor.wait.loads"),
            Self::WaitForStores => f.write_str("tensor.wait.stores"),
            Self::FenceBeforeSync => f.write_str("tensor.fence.before"),
            Self::FenceAfterSync => f.write_str("tensor.fence.after"),
            Self::Copy(shape) => write!(f, "tensor.copy.{}B", shape.bytes),
            Self::Mma(instruction) => f.write_str(instruction.template),
            Self::Commit => f.write_str("tensor.commit"),
        }
    }
}

impl Program {
    /// The columns of tensor memory that it holds while it runs.
    pub(crate) fn tensor_columns(&self) -> u32 {
        let mut columns = 0;
        for_each_inst(&self.body, &mut |inst| {
            if let Op::Nvidia(Nvidia::Tcgen05(Tcgen05::Allocate(count))) = inst.op {
                columns += count;
            }
        });
        columns
    }
}
