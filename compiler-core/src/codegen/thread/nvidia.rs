//! The per-thread instructions that only NVIDIA's back end sees. A comment lists the arguments.

use std::rc::Rc;

use super::{Mma, Tcgen05};
use crate::ir::{AtomicOp, BarrierOp, Effects, InlineAsm, MapFormat, Scope};

#[derive(Clone, Debug)]
pub(crate) enum Nvidia {
    /// `results..`: orders the thread's accesses as an acquire and a release would. The arguments are the results
    /// of the atomics that it acquires for, since an atomic with no result is not a read.
    Fence(Scope),
    /// Makes ordinary stores to shared memory visible to wgmma and to TMA.
    ProxyFence,
    /// `registers..`: returns them, ready for wgmma to use.
    WgmmaFence,
    /// `a.., b, accumulator..`, then any condition for using the accumulator. A is a descriptor or four words, and B a descriptor.
    Wgmma(Wgmma),
    WgmmaCommit,
    /// `registers..`: returns them, once at most so many groups are unfinished.
    WgmmaWait(u32),
    /// Whether this is the one lane of its warp that the hardware picks, which is always the same.
    Elect,
    /// The lanes of a warp meet, and see each other's earlier accesses.
    WarpBarrier,
    /// All the program's threads meet, whatever their groups.
    ProgramBarrier,
    /// Gives each thread of the warpgroup so many registers, waiting for them if that is more than it has.
    SetRegisters {
        count: u32,
        is_more: bool,
    },
    /// `address, predicate`, and for a wait the parity.
    Mbarrier(BarrierOp),
    Tma(Tma),
    Tcgen05(Tcgen05),
    /// `predicate, values..`: `printf`, with each value already promoted as C would.
    Print(Rc<str>),
    InlineAsm(Rc<InlineAsm>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wgmma {
    pub mma: Mma,
    pub n: u32,
    /// For A and for B, whether M or N, and not K, is contiguous in shared memory.
    pub transposed: [bool; 2],
    /// If not, the accumulator starts from zero and is not among the arguments.
    pub accumulate: bool,
    /// Whether a last argument says if the accumulator is used.
    pub is_conditional: bool,
}

/// Coordinates and lists start from the contiguous dimension.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tma {
    /// `shared address, predicate, base, box.., shape.., strides.., steps..`: fills in a tensor map of zeros.
    WriteMap {
        rank: usize,
        format: MapFormat,
    },
    /// `global address, shared address`: the whole warp copies a tensor map out.
    PublishMap,
    /// `global address`
    AcquireMap,
    /// `predicate, map, shared address, barrier, coordinates..`
    Load,
    /// `predicate, map, shared address, coordinates..`
    Store(Option<AtomicOp>),
    /// As `Load` and `Store`, with a column and four rows for the coordinates.
    Gather,
    Scatter,
    /// Closes a group of stores.
    Commit,
    Wait {
        pending: u32,
        reads_only: bool,
    },
}

impl Nvidia {
    pub(super) fn effects(&self) -> Effects {
        match self {
            Self::Wgmma(_) => Effects::READS_SHARED | Effects::SYNCHRONISES,
            Self::Fence(_)
            | Self::ProxyFence
            | Self::WgmmaFence
            | Self::WgmmaCommit
            | Self::WgmmaWait(_)
            | Self::WarpBarrier
            | Self::ProgramBarrier
            | Self::SetRegisters { .. } => Effects::SYNCHRONISES,
            Self::Mbarrier(_) => Effects::SYNCHRONISES | Effects::WRITES_SHARED,
            Self::Tma(op) => op.effects(),
            Self::Tcgen05(op) => op.effects(),
            Self::Elect => Effects::empty(),
            Self::InlineAsm(asm) if asm.pure => Effects::empty(),
            Self::InlineAsm(_) | Self::Print(_) => Effects::OBSERVABLE,
        }
    }
}

impl Tma {
    fn effects(self) -> Effects {
        match self {
            Self::WriteMap { .. } => Effects::WRITES_SHARED,
            Self::Load | Self::Gather => Effects::READS_GLOBAL | Effects::WRITES_SHARED,
            Self::PublishMap | Self::Store(_) | Self::Scatter => Effects::READS_SHARED | Effects::WRITES_GLOBAL,
            Self::AcquireMap | Self::Commit | Self::Wait { .. } => Effects::SYNCHRONISES,
        }
    }
}
