//! A decoded kernel: one flat list of instructions, with calls inlined and every operand a register.

mod hopper;
mod tcgen05;

pub(super) use hopper::{Bulk, BulkSource, Mbarrier, MbarrierAction, Phase, Reduction, TensorMapOperation};
pub(super) use tcgen05::{Tcgen05, TensorA, TensorMma, TensorScales, TensorTransfer};

use super::LANES;
use super::fragment::{Layout, Shape};
use super::types::{ScaleFormat, Type};

/// One register in every lane. The bits above the register's width are zero.
pub(super) type Row = [u64; LANES];

/// An index into a warp's rows. Constants and special registers have rows too.
pub(super) type Register = usize;

/// Computes a row from up to four others.
pub(super) type LaneFunction = Box<dyn Fn([&Row; 4], &mut Row)>;

/// Combines two values, in an atomic or a reduction.
pub(super) type Combine = Box<dyn Fn(u64, u64) -> u64>;

/// Where shared and local memory appear among generic addresses. Everything else is global.
pub(super) const SHARED_WINDOW: u64 = 1 << 60;
pub(super) const LOCAL_WINDOW: u64 = 2 << 60;

#[derive(Default)]
pub(super) struct Kernel {
    pub(super) instructions: Vec<Instruction>,
    /// The instruction that each label stands before.
    pub(super) labels: Vec<usize>,
    pub(super) registers: Vec<RegisterInfo>,
    /// Each thread's local memory at the start. Parameters live there too.
    pub(super) local_image: Vec<u8>,
    /// The shared address of the first byte that the kernel may use.
    pub(super) shared_base: u32,
    pub(super) shared_bytes: u32,
    pub(super) has_wgmma: bool,
    pub(super) warps: u32,
    /// The registers that each thread starts with, if the kernel says.
    pub(super) max_registers: Option<u32>,
    /// The local addresses of the parameters that are tensor maps.
    pub(super) tensor_map_parameters: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct RegisterInfo {
    /// The bits that the register has.
    pub(super) mask: u64,
    pub(super) initial: Initial,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Initial {
    Poison,
    Constant(u64),
    Thread,
    Lane,
    Warp,
    Program(usize),
    /// A bit for each lane that is below, at or above this one, as chosen.
    LaneMask {
        below: bool,
        at: bool,
        above: bool,
    },
}

pub(super) struct Instruction {
    pub(super) line: u32,
    /// The predicate, and the value that it must have.
    pub(super) guard: Option<(Register, bool)>,
    pub(super) operation: Operation,
    /// The registers read and written, kept only if the kernel has a wgmma that they could disturb.
    pub(super) reads: Vec<Register>,
    pub(super) writes: Vec<Register>,
    /// Whether it is a `mov`, which at most packs or unpacks what it reads.
    pub(super) renames: bool,
}

pub(super) enum Operation {
    Move {
        to: Register,
        from: Register,
    },
    Compute {
        to: Register,
        from: [Register; 4],
        function: LaneFunction,
    },
    Memory(Memory),
    /// It waits until all lanes in `members` are at it.
    Collective {
        members: Register,
        operation: Collective,
    },
    ActiveMask {
        to: Register,
    },
    Branch {
        label: usize,
        uniform: bool,
    },
    Barrier {
        number: Register,
        /// How many threads it is for, if not for all.
        threads: Option<Register>,
        waits: bool,
    },
    Mbarrier(Mbarrier),
    Bulk(Box<Bulk>),
    TensorMap(TensorMapOperation),
    Tcgen05(Box<Tcgen05>),
    /// `setmaxnreg`
    SetRegisters {
        count: u32,
        increases: bool,
    },
    ProxyFence,
    /// Reached when the index of a `brx.idx` is past the end of its list.
    NoBranchTarget,
    Exit,
    Trap,
    /// Both take the local addresses of their arguments.
    Print {
        format: u64,
        values: u64,
    },
    AssertFail {
        message: u64,
    },
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Generic,
    Global,
    Shared,
    Local,
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) space: Space,
    pub(super) base: Register,
    pub(super) offset: u64,
}

pub(super) enum Memory {
    Load {
        to: Vec<Register>,
        address: Address,
        ty: Type,
        /// Only such a load, with which a compare-and-swap loop starts, may read a word within which a buffer ends.
        volatile: bool,
    },
    Store {
        from: Vec<Register>,
        address: Address,
        ty: Type,
    },
    /// `to` is empty for `red`. With `expected`, only an element that equals it is updated.
    Atomic {
        to: Vec<Register>,
        from: Vec<Register>,
        expected: Option<Register>,
        address: Address,
        ty: Type,
        combine: Combine,
    },
    /// Copies `source_size` bytes, and fills the rest of `size` with zeros.
    Copy {
        to: Address,
        from: Address,
        size: usize,
        source_size: Register,
    },
    CommitCopies,
    WaitForCopies {
        groups_left: u64,
    },
}

pub(super) enum Collective {
    WarpBarrier,
    Shuffle {
        mode: Shuffle,
        to: Register,
        in_range: Option<Register>,
        from: Register,
        lane: Register,
        clamp: Register,
    },
    /// Gives every lane the combination of all lanes' values.
    Reduce {
        to: Register,
        from: Register,
        combine: Combine,
    },
    /// `from_ballot` takes the masks of the lanes that said yes and of those that voted.
    Vote {
        to: Register,
        from: Register,
        from_ballot: fn(u64, u64) -> u64,
    },
    MatchAny {
        to: Register,
        from: Register,
    },
    Elect {
        lane: Register,
        elected: Register,
    },
    LoadMatrices {
        to: Vec<Register>,
        address: Address,
        form: MatrixForm,
    },
    StoreMatrices {
        from: Vec<Register>,
        address: Address,
        form: MatrixForm,
    },
    TransposeMatrix {
        to: Register,
        from: Register,
    },
    Mma(Box<Mma>),
    Wgmma(Box<Wgmma>),
    WgmmaFence,
    WgmmaCommit,
    WgmmaWait {
        groups_left: u64,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// How `ldmatrix` or `stmatrix` arranges rows of 16 bytes in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MatrixForm {
    Plain,
    /// Transposed as elements of 16 bits.
    Transposed,
    /// Transposed as bytes. A load takes 16 rows for each two registers, and a store 8 for each one.
    TransposedBytes,
}

/// A warp's registers that hold one matrix between them.
pub(super) struct Fragment {
    pub(super) ty: Type,
    pub(super) layout: Layout,
    pub(super) registers: Vec<Register>,
}

/// `d = a * b + c`
pub(super) struct Mma {
    pub(super) shape: Shape,
    pub(super) a: Fragment,
    pub(super) b: Fragment,
    pub(super) c: Fragment,
    pub(super) d: Fragment,
    pub(super) saturate: bool,
    pub(super) scales: Option<MmaScales>,
}

/// The factors of a block-scaled `mma.sync`. Each row of A, and each column of B, has `per_row` of them along K.
pub(super) struct MmaScales {
    pub(super) format: ScaleFormat,
    pub(super) per_row: usize,
    pub(super) a: ScaleSelector,
    pub(super) b: ScaleSelector,
}

/// A register of factors, the first of its bytes to use, and which of each four lanes supply them.
pub(super) struct ScaleSelector {
    pub(super) data: Register,
    pub(super) byte: Register,
    pub(super) thread: Register,
}

/// `d = a * b`, plus `d` if `accumulate` holds.
pub(super) struct Wgmma {
    /// One warp's share: 16 of the 64 rows.
    pub(super) shape: Shape,
    pub(super) a: WgmmaA,
    pub(super) b: SharedMatrix,
    pub(super) d: Fragment,
    pub(super) accumulate: Register,
    pub(super) negate: bool,
    pub(super) saturate: bool,
}

pub(super) enum WgmmaA {
    Registers(Fragment),
    Shared(SharedMatrix),
}

pub(super) struct SharedMatrix {
    pub(super) ty: Type,
    pub(super) descriptor: Register,
    /// Whether M or N runs fastest in memory, and not K.
    pub(super) transposed: bool,
}
