//! The ops that TritonGPU adds to Triton's. A comment lists the operands, and `gpu_views` names them.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{AtomicOp, AtomicOrder, MemoryHints, OpKind, Scalar};
use crate::layout::Swizzle;

/// Ops on shared memory and on work in flight. A tile is a `!ttg.memdesc` value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SharedOp {
    /// `contents?`: a new buffer of one tile, or of several slots that each hold one.
    Alloc,
    /// `buffer`: promises that nothing uses it any more.
    Dealloc,
    /// `buffer, slot`: one of its tiles. This and `Reinterpret` serve tensor memory too.
    Index,
    /// `tile`: a view whose dimension `i` is the tile's dimension `order[i]`.
    Trans { order: SmallVec<[u32; 4]> },
    /// `memdesc`: a view of the part that starts at `offsets`, which has one more in front if the memdesc has slots.
    Subslice { offsets: SmallVec<[u32; 4]> },
    /// `tile`: a view of the same elements in another shape.
    Reshape,
    /// `memdesc`: a view of the same bytes as any other memdesc.
    Reinterpret,
    /// `value, tile`
    Store,
    /// `tile, token?`: its elements, in the result's layout.
    Load,
    /// `pointers, tile, mask?, other?`: starts a copy from global memory, and gives a token.
    ///
    /// Barriers are placed for whole buffers, so one would part a copy from every earlier read of any slot. With
    /// `slot_is_free`, a barrier above is known to have ended the reads of this slot.
    AsyncCopy { slot_is_free: bool, hints: MemoryHints },
    /// `tokens..`: closes a group of copies, and gives a token.
    CommitGroup,
    /// `tokens..`: waits until at most `pending` groups are unfinished, and gives a token.
    AsyncWait { pending: u32 },
    /// `values..`: waits until at most `pending` dots are unfinished, and gives back its operands. They are the dots'
    /// results, and the tiles that the dots read.
    DotWait { pending: u32 },
    /// Orders the threads' own accesses to shared memory with those of TMA and of the matrix unit.
    ProxyFence,
}

/// Ops on an mbarrier, which is a tile of one `i64`. A phase ends once its arrivals, and the bytes expected, are in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BarrierOp {
    /// `barrier`: each phase takes `count` arrivals.
    Init { count: u32 },
    /// `barrier`: gives its memory back to other uses.
    Invalidate,
    /// `barrier, predicate`: arrives once, and makes the phase wait for so many more bytes from TMA.
    Expect { bytes: u32 },
    /// `barrier, parity, predicate?, tiles..`: waits until the current phase is not of that parity. The tiles are kept
    /// allocated until then.
    Wait,
    /// `barrier, predicate?`: arrives `count` times, once all the warps that run it have come this far.
    Arrive { count: u32 },
    /// `barrier`: each thread arrives when its copies so far are done. With `increments`, that arrival is an extra one,
    /// which the count of `Init` does not include.
    ArriveAfterCopies { increments: bool },
}

/// Ops of the tensor memory accelerator, which copies boxes of a tensor to and from shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TmaOp {
    /// Gives a pointer to so many bytes of global memory that are the program's own, aligned for a tensor map.
    Scratch { bytes: u32 },
    /// `map, base, box.., shape.., strides.., steps..`: writes a tensor map. Each list starts from the contiguous
    /// dimension, whose stride is left out. Strides count bytes.
    CreateMap(MapFormat),
    /// `map`: lets TMA see what was last written there.
    AcquireMap,
    /// `map`: the same address, as a descriptor.
    AsDescriptor,
    /// `descriptor, coordinates.., barrier, tile, predicate`: starts a copy, whose bytes the barrier counts.
    /// With `by_rows`, the coordinates are a vector of rows and a column. `slot_is_free` is as in `AsyncCopy`.
    Load { by_rows: bool, slot_is_free: bool },
    /// `descriptor, coordinates.., tile`: starts a copy out, or an atomic update. As in `DescriptorReduce`, `Max` and
    /// `Min` compare floats as numbers.
    Store { by_rows: bool, reduce: Option<AtomicOp> },
    /// Waits until at most `pending` stores are unfinished or, with `reads_only`, still read their tiles.
    StoreWait { pending: u32, reads_only: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MapFormat {
    /// As PTX's `tensormap.replace.elemtype` numbers them.
    pub element_type: u32,
    pub swizzle: Swizzle,
    pub pad_with_nan: bool,
}

/// Ops on Blackwell's tensor memory. Some may also give a token, after any first result, which only Triton's passes need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TensorOp {
    /// `contents?`: a new buffer.
    Alloc,
    /// `tile`: its elements. With a reduction, the last result has the extreme of each row.
    Load(Option<RowExtreme>),
    /// `value, tile, predicate`
    Store,
    /// `tile`: a view of the part that starts at `offset` along `axis`.
    Subslice { axis: u32, offset: u32 },
    /// `tile in shared memory, tile, barrier?`: starts a copy, in order with the dots.
    Copy,
    /// `a, b, accumulator, a_scale?, b_scale?, use_accumulator, predicate, barriers.., their predicates..`:
    /// multiplies in place, and then arrives at each barrier whose predicate holds.
    Mma(TensorMma),
    /// `barrier, predicate?`: arrives once the dots and copies so far are done.
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RowExtreme {
    pub is_max: bool,
    pub of_magnitudes: bool,
    pub propagate_nan: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TensorMma {
    /// The formats of `a` and `b`, if the dot is block-scaled.
    pub scaled: Option<[Scalar; 2]>,
    /// If not, the op itself waits for the dot.
    pub is_async: bool,
    /// Of integer operands.
    pub unsigned: bool,
}

/// A group of warps that `WarpSpecialize` adds to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Partition {
    pub warps: u32,
    /// The registers that each of its threads asks for.
    pub registers: Option<u32>,
}

/// An op that tells AMD's scheduler something, and changes no result. Its only operand, if any, is a condition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hint {
    pub name: &'static str,
    /// The rest of its line.
    pub text: Rc<str>,
}

/// Ops that are short for a few others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Compound {
    /// `base, offsets`, and then the operands that the plain op has after its pointers.
    Buffer(BufferOp),
    /// `pairs, scales?`: unpacks fp4 along `axis`, low half first, and multiplies by any scales.
    UpcastFp4 { axis: u32 },
    /// `values, scales`
    UpcastFp8,
    /// `tile, indices, token?`: a gather from shared memory.
    LocalGather { axis: u32 },
    /// `values, scales`: divides by a scale for each block along `axis`, and rounds to fp8 or to pairs of fp4.
    Downcast { axis: u32, to_fp4: bool },
    /// `tile, token?`: loads pairs of fp4 that lie along one axis as pairs along another. The shapes tell which.
    LoadRepacked,
    /// `tensor`: the part of the result's shape that starts at `offsets`.
    Slice { offsets: SmallVec<[u32; 4]> },
    /// `tensors..`: all of one shape, they tile the result in row-major order.
    Concat,
    /// `tokens..`: waits for copies, which it counts by Triton's instructions. Ours differ, so it waits for all.
    WaitForCopies,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BufferOp {
    Load(MemoryHints),
    Store(MemoryHints),
    AtomicRmw(AtomicOp, AtomicOrder),
    AtomicCas(AtomicOrder),
    LoadToShared(MemoryHints),
}

impl BufferOp {
    /// The op that does the same through a tensor of pointers.
    pub(crate) fn plain(self) -> OpKind {
        match self {
            Self::Load(hints) => OpKind::Load(hints),
            Self::Store(hints) => OpKind::Store(hints),
            Self::AtomicRmw(op, order) => OpKind::AtomicRmw(op, order),
            Self::AtomicCas(order) => OpKind::AtomicCas(order),
            Self::LoadToShared(hints) => OpKind::Shared(SharedOp::AsyncCopy {
                slot_is_free: false,
                hints,
            }),
        }
    }
}

/// For a [`Compound::LoadRepacked`], the axis along which the tile has its pairs, and the one along which the result does.
pub(crate) fn repacked_axes(tile: &[u32], result: &[u32]) -> Option<[usize; 2]> {
    let rows = tile.len().checked_sub(2)?;
    let has_same_batches = result.len() == tile.len() && result[..rows] == tile[..rows];
    let fits =
        |&[from, to]: &[usize; 2]| has_same_batches && result[from] == 2 * tile[from] && 2 * result[to] == tile[to];
    [[rows, rows + 1], [rows + 1, rows]].into_iter().find(fits)
}
