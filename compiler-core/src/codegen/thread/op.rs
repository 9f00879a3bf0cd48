//! The instructions of the per-thread IR. A comment lists the arguments, and says which targets must implement an
//! instruction that not all do.

use std::rc::Rc;

use cranelift_entity::entity_impl;

use super::{GlobalTouch, Nvidia, TensorTouch};
use crate::{
    ir::{AtomicOp, AtomicOrder, Effects, FloatPredicate, IntPredicate, MemoryHints, Scalar},
    target::{Input, MatrixInstruction},
};

/// A stretch of shared memory, whose place is decided after lowering.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Buffer(u32);
entity_impl!(Buffer, "buffer");

#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// One result, which depends on the arguments alone. Never faults.
    Pure(Pure),

    /// `value`: the value of the lane whose number is this one's XOR the mask. 32 bits.
    ShuffleXor(u32),
    /// `value, lane`: the value of that lane, modulo the warp size. 32 bits.
    Shuffle,
    /// `condition`: whether it holds in any lane of the warp.
    Any,

    /// `address, predicate, others..`: a `B32` for each four bytes, or one zero-extended from fewer.
    /// Where the predicate is false the results are `others`, one for each.
    Load(Access),
    /// `address, predicate, words..`
    Store(Access),
    /// `address, predicate, value`, or for a compare-and-swap `address, predicate, expected, value`: the old value,
    /// unspecified where the predicate is false. An unused result is removed. If the access is wider than the type,
    /// the value and the result are the words of a vector.
    Atomic(Atomic),
    /// All threads of the program, or of the enclosing `Group`, meet, and see each other's earlier shared and global accesses.
    Barrier,
    /// `condition`: stops the kernel if it holds in any thread. A back end prints the message if it can.
    Fail(Rc<str>),

    /// `a.., b.., accumulator..`, then `a_scale, b_scale` if scaled: the new accumulator. Each group is the
    /// instruction's registers in order: packed `B32`s, or `B64`s for f64.
    Mma(Mma),

    Tile(TileMove),
    /// An instruction that only NVIDIA's back end sees.
    Nvidia(Nvidia),
    /// One that only AMD's sees.
    Amd(Amd),
    /// Tells the placement of buffers and barriers what the next instructions do. No back end sees it.
    Touch(Touch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pure {
    /// A narrow parameter arrives zero-extended, and an `i1` (passed as a byte) as a `Bool`.
    Parameter(u32),
    ThreadId,
    /// The thread id over the warp size, in a form that the hardware knows to be uniform.
    WarpId,
    ProgramId(u8),
    NumPrograms(u8),
    /// The address at which the program's shared memory starts; 1024 divides it. NVIDIA only: on AMD it is zero.
    SharedBase,
    /// A buffer's offset from there. Replaced by a constant before a back end runs.
    BufferOffset(Buffer),
    /// The address of the module's [`ScratchPool`](super::ScratchPool). NVIDIA only.
    ScratchPool,

    /// On two `B32`s or two `B64`s; `And`, `Or` and `Xor` also on `Bool`s. A shift's amount is always a `B32`, and
    /// the result is unspecified unless it is less than the width.
    Int(Int),
    /// `a, b, c`: two `B32`s multiplied into 64 bits, plus a `B64`.
    MadWide {
        signed: bool,
    },
    /// Of a `B32`. There are 32 in zero.
    LeadingZeros,
    /// Of a `B32`.
    CountOnes,
    /// Of a `B32`.
    ReverseBits,
    CmpInt(IntPredicate),
    /// `condition, if_true, if_false`, of any width.
    Select,

    /// A field of a `B32`, extended to 32 bits.
    Extract {
        offset: u8,
        bits: u8,
        signed: bool,
    },
    /// `low, high`: byte `i` of the result is byte `selector[i]` of their eight.
    Permute([u8; 4]),
    /// `low, high`: a `B64` from two `B32`s.
    Join,
    Low,
    High,

    /// On f32 or f64, by the arguments' width. Rounds to nearest even, keeps subnormals, and is never fused.
    Float(Float),
    /// `Add`, `Sub`, `Mul`, `Min` or `Max` on each half of two `B32`s that are packed with a 16-bit format. NVIDIA
    /// only: the extremes from sm_80 on, and the others on bf16 from sm_90 on.
    FloatPair(Float, Scalar),
    /// Never `True` or `False`.
    CmpFloat(FloatPredicate),
    /// On f32, to about one unit in the last place; for `Log2`, to 2^-22 in absolute terms near 1.
    /// Subnormal arguments and results may be flushed to zero.
    Approx(Approx),
    /// The result's width picks f32 or f64. The argument is a `B32`, or on NVIDIA only a `B64`.
    IntToFloat {
        signed: bool,
    },
    /// Toward zero and saturating. The result is a `B32`, or on NVIDIA only a `B64`. NaN gives zero, except on NVIDIA
    /// from or to 64 bits, where it gives the top bit alone.
    FloatToInt {
        signed: bool,
    },
    /// The same from an f32 to an integer of 8 or 16 bits, extended to a `B32`. NVIDIA only.
    FloatToNarrowInt {
        signed: bool,
        bits: u8,
    },
    F32ToF64,
    F64ToF32,
    /// Element `index` of a `B32` that is packed with `format`, as an f32. Every target has it for f16; gfx942 for
    /// the FNUZ formats; gfx950 and gfx1201 for the other two fp8 formats.
    Widen {
        format: Scalar,
        index: u8,
    },
    /// `first, second`: two f32s, rounded to nearest even and packed from bit 0. With fp8, the upper 16 bits are
    /// unspecified. Every target has it for f16; sm_80 on and gfx950 for bf16; sm_89 on for the fp8 formats that
    /// are not FNUZ, saturating; AMD for the formats that it can widen, not saturating.
    NarrowPair(Scalar),
    /// Half `index` of a `B32`, which holds two fp8s of `format`, as two packed f16s. sm_89 on.
    Fp8PairToHalves {
        format: Scalar,
        index: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Int {
    Add,
    Sub,
    Mul,
    /// `B32` only.
    MulHiU,
    /// `B32` only.
    MulHiS,
    /// The four divisions are NVIDIA only. Dividing by zero gives an unspecified value.
    DivS,
    DivU,
    RemS,
    RemU,
    And,
    Or,
    Xor,
    Shl,
    ShrS,
    ShrU,
    MinS,
    MinU,
    MaxS,
    MaxU,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Float {
    Add,
    Sub,
    Mul,
    Fma,
    /// Correctly rounded.
    Div,
    /// Correctly rounded.
    Sqrt,
    Neg,
    Abs,
    /// These two return the other argument when one is NaN.
    Min,
    Max,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Approx {
    Exp2,
    Log2,
    Reciprocal,
    Rsqrt,
    Sqrt,
    /// `a, b`: a quotient within two units in the last place over the whole range. NVIDIA only.
    Div,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// Addresses are `B64`s. With `by_buffer`, each is a uniform base plus an unsigned offset that is under 2^31
    /// wherever it is used.
    Global(MemoryHints),
    /// Addresses are `B32`s.
    Shared(Buffer),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub space: Space,
    /// 1, 2, 4, 8 or 16, and the access is aligned to it.
    pub bytes: u32,
    /// Added to the address. It may exceed what an instruction can encode.
    pub offset: i32,
}

/// Every target has the integer forms on `I32` and `I64`, and in shared memory `Add` on `I32`.
/// `FAdd` is for NVIDIA on f32, f64 and f16 (bf16 from sm_90); for CDNA on f64; for AMD but gfx90a on f32.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomic {
    /// Absent for a compare-and-swap.
    pub op: Option<AtomicOp>,
    pub scalar: Scalar,
    pub order: AtomicOrder,
    pub access: Access,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mma {
    pub instruction: &'static MatrixInstruction,
    pub inputs: [Input; 2],
    /// How many arguments A has, and B.
    pub counts: [usize; 2],
    /// Whether two more arguments hold the scales, from their low byte.
    pub scaled: bool,
}

/// Moves part of a tile into or out of shared memory. Lowering emits each only for a GPU that has its `Feature`.
#[derive(Clone, Debug)]
pub(crate) enum TileMove {
    /// `address`: a result for each 8x8 matrix.
    LoadMatrix { access: Access, transposed: bool },
    /// `address, words..`
    StoreMatrix { access: Access, transposed: bool },
    /// `address`: the words of one column of the rows that 16 lanes read.
    LoadTransposed { access: Access, element_bytes: u32 },
    /// `shared address, global address, predicate, mask`: starts a copy, which writes zeros where the mask is false.
    /// For a `Feature::DirectLoad`, the shared address is that of the warp's first lane, which the others' bytes follow.
    Copy(AsyncCopy),
    /// Closes a group of copies.
    CopyCommit,
    /// Waits until at most so many groups are unfinished.
    CopyWait(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AsyncCopy {
    /// To shared memory.
    pub access: Access,
    pub source_offset: i32,
    pub hints: MemoryHints,
}

/// What a source asks of AMD's scheduling. Neither changes a result.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Amd {
    /// From 0 to 3. Of the warps that are ready, the hardware runs one with the highest.
    SetPriority(u8),
    /// No instruction is moved across it.
    ScheduleBarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Touch {
    Read(Buffer),
    Write(Buffer),
    /// Asynchronous copies are about to start, so earlier reads must be over.
    Overwrite(Buffer),
    /// This thread's asynchronous copies have arrived, though other threads do not know it yet.
    Arrived(Buffer),
    /// Accesses that are already ordered among themselves have gone on up to here.
    StillRead(Buffer),
    /// An access to global memory that another thread's access may have to wait for.
    Global(GlobalTouch),
    /// The same in tensor memory.
    Tensor(TensorTouch),
    /// TMA is about to write, so the threads' own earlier writes need a proxy fence.
    AsyncWrite(Buffer),
    /// One thread is about to speak for all, whose accesses so far must be over.
    Release,
    /// One lane is about to speak for its warp, whose loads from TMA's tiles must be over.
    WarpRelease,
    /// The buffer must keep its place up to here.
    Keep(Buffer),
    /// The partitions of the specialisation with this number start to run, and have ended.
    Fork(u32),
    Join(u32),
}

impl Op {
    /// What the instruction does besides computing its results. The match has no default, so a new one must say.
    pub(crate) fn effects(&self) -> Effects {
        let [reads, writes] = match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(Atomic { access, .. })
                if matches!(access.space, Space::Global(_)) =>
            {
                [Effects::READS_GLOBAL, Effects::WRITES_GLOBAL]
            }
            _ => [Effects::READS_SHARED, Effects::WRITES_SHARED],
        };
        match self {
            Self::Pure(_) | Self::ShuffleXor(_) | Self::Shuffle | Self::Any | Self::Mma(_) => Effects::empty(),
            Self::Load(Access {
                space: Space::Global(hints),
                ..
            }) if hints.volatile => reads | Effects::OBSERVABLE,
            Self::Load(_) => reads,
            Self::Store(_) => writes,
            Self::Atomic(_) => reads | writes,
            Self::Barrier | Self::Touch(_) => Effects::SYNCHRONISES,
            Self::Fail(_) | Self::Amd(_) => Effects::OBSERVABLE,
            Self::Tile(op) => op.effects(),
            Self::Nvidia(op) => op.effects(),
        }
    }
}

impl TileMove {
    fn effects(&self) -> Effects {
        match self {
            Self::LoadMatrix { .. } | Self::LoadTransposed { .. } => Effects::READS_SHARED,
            Self::StoreMatrix { .. } => Effects::WRITES_SHARED,
            Self::Copy(_) => Effects::READS_GLOBAL | Effects::WRITES_SHARED,
            Self::CopyCommit | Self::CopyWait(_) => Effects::SYNCHRONISES,
        }
    }
}
