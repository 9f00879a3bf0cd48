//! What each op is. A comment lists the operands, where the name does not make them plain.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{
    BarrierOp, BlockId, Compound, Hint, MathFn, Partition, Precision, Rounding, Scalar, SharedOp, TensorOp, TmaOp,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OpKind {
    /// The bits, zero-extended, of a scalar or of every element of a tensor.
    Constant(u64),
    /// The bits of each element, in row-major order.
    DenseConstant(Rc<[u64]>),
    Poison,
    ProgramId(u8),
    NumPrograms(u8),
    /// These two are the only scalars that differ among a program's threads. Scheduling hints use them.
    ThreadId,
    WarpId,
    MakeRange {
        start: i32,
    },

    /// Operands and results share one shape. A select's condition may also be a scalar, until legalisation.
    Elementwise(Elementwise),
    /// `pointer, offset`: the offset is signed and counts elements.
    AddPtr,
    InlineAsm(Rc<InlineAsm>),
    /// One region, over `pack` scalars of each operand.
    MapElementwise {
        pack: u32,
    },

    Splat,
    /// The one element of a tensor.
    Unsplat,
    Broadcast,
    ExpandDims {
        axis: u32,
    },
    Reshape {
        allow_reorder: bool,
    },
    /// Dimension `i` of the result is dimension `order[i]` of the operand.
    Trans {
        order: SmallVec<[u32; 4]>,
    },
    Join,
    Split,
    Cat,
    ConvertLayout,

    /// One region, over the left operands' scalars and then the right ones'.
    Reduce {
        axis: u32,
    },
    Scan {
        axis: u32,
        reverse: bool,
    },
    /// `source, indices`
    Gather {
        axis: u32,
    },
    /// `values, mask?`
    Histogram,

    /// `a, b, accumulator`. In a warp group's dot, `b` is in shared memory and `a` may be, and a fourth operand may say
    /// whether to use the accumulator.
    Dot(Dot),
    /// `a, b, accumulator, a_scale?, b_scale?`
    DotScaled(DotScaled),

    /// `pointer, mask?, other?`
    Load(MemoryHints),
    /// `pointer, value, mask?`
    Store(MemoryHints),
    /// `pointer, value, mask?`
    AtomicRmw(AtomicOp, AtomicOrder),
    /// `pointer, expected, value`
    AtomicCas(AtomicOrder),
    /// Atomic loads and stores, which legalisation rewrites into the two ops above.
    Ordered(Ordered, AtomicOrder),
    Barrier,
    /// `condition`
    Assert(Rc<str>),
    /// `condition`
    Assume,
    Print(Rc<Print>),

    /// `lower, upper, step, initial values..`. One region, over the induction variable and the carried values.
    For(For),
    /// `condition`. Two regions, both always present.
    If,
    /// `initial values..`. Two regions: the first ends in `Condition`, the second in `Yield`.
    While,
    /// `captures..`. The program's own warps run the first region, which gives the results, while more warps run one
    /// region for each partition. Those use the captured values by their own names, and take no arguments.
    WarpSpecialize(Rc<[Partition]>),
    /// `condition, values..`
    Condition,
    /// Ends a region: `scf.yield`, `tt.reduce.return` and their like.
    Yield,
    Return,
    Call(Rc<str>),
    Branch(BlockId),
    /// `condition`, then the first block's arguments, then the second's.
    CondBranch(BlockId, BlockId),

    /// Ops on block pointers and tensor descriptors, which legalisation rewrites into plain loads and stores.
    Tiled(Tiled),
    Shared(SharedOp),
    Mbarrier(BarrierOp),
    Tma(TmaOp),
    Tensor(TensorOp),
    Hint(Hint),
    /// Rewritten into other ops as soon as it has been verified.
    Compound(Compound),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Elementwise {
    Int(IntOp),
    Float(FloatOp),
    CmpInt(IntPredicate),
    CmpFloat(FloatPredicate),
    /// `condition, if_true, if_false`
    Select,
    Cast(Cast),
    Math(MathFn),
}

/// All take two operands but `Abs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IntOp {
    Add,
    Sub,
    Mul,
    MulHiU,
    DivS,
    DivU,
    RemS,
    RemU,
    CeilDivS,
    CeilDivU,
    FloorDivS,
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
    Abs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    /// `arith.divf`, which in f32 may be two units in the last place off.
    Div,
    PreciseDiv,
    Rem,
    Neg,
    Abs,
    Fma,
    /// These two return the other operand when one is NaN.
    MinNum,
    MaxNum,
    /// These two return NaN when either operand is.
    Minimum,
    Maximum,
    /// `value, low, high`
    Clamp {
        propagate_nan: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IntPredicate {
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatPredicate {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    Uno,
    True,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cast {
    ExtS,
    ExtU,
    Trunc,
    /// `arith.extf`, `arith.truncf` and `tt.fp_to_fp`.
    Float(Rounding),
    SignedToFloat,
    UnsignedToFloat,
    FloatToSigned,
    FloatToUnsigned,
    /// Keeps the bits: `bitcast`, `tt.int_to_ptr` and `tt.ptr_to_int`.
    Bits,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InlineAsm {
    pub text: String,
    pub constraints: String,
    pub pure: bool,
    pub pack: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Print {
    pub prefix: String,
    pub hex: bool,
    /// For each operand, whether an integer prints as signed.
    pub signed: Vec<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct For {
    /// `tt.num_stages`, which overrides the kernel's setting for this loop.
    pub num_stages: Option<u32>,
    pub unsigned: bool,
    /// `tt.warp_specialize`: asks that warps of their own load for the loop.
    pub warp_specialize: bool,
    /// `tt.flatten`: asks that the loop and the one within it be pipelined as one.
    pub flatten: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Dot {
    pub precision: Precision,
    /// How many fp8 products may be summed at less than the accumulator's precision.
    pub max_imprecise_acc: u32,
    pub form: DotForm,
    /// The K of the MFMA that the result's layout names, or 0.
    pub mfma_depth: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum DotForm {
    /// `tt.dot`
    #[default]
    Plain,
    /// `ttng.warp_group_dot`
    WarpGroup,
    /// The same with `isAsync`: the result cannot be read until a `SharedOp::DotWait`.
    WarpGroupAsync,
}

/// Each array holds the fact for `a`, then for `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DotScaled {
    pub formats: [Scalar; 2],
    pub has_scale: [bool; 2],
    /// Whether fp4 pairs share a byte along K, and not along M or N.
    pub k_packed: [bool; 2],
    pub fast_math: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct MemoryHints {
    pub cache: Option<CacheModifier>,
    pub eviction: Option<Eviction>,
    pub volatile: bool,
    /// Triton's promise that one instruction can cover `1 << vector_bits` of a thread's first registers.
    pub vector_bits: u8,
    /// Whether the source asks for AMD's buffer instructions, which take a uniform base and 32-bit offsets.
    pub by_buffer: bool,
    /// Of a copy: whether its mask is false only for a trip that never comes, so that nothing reads the zeros.
    pub fill_is_unread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CacheModifier {
    Ca,
    Cg,
    Wb,
    Cs,
    Wt,
    Cv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Eviction {
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AtomicOp {
    And,
    Or,
    Xor,
    Add,
    FAdd,
    Max,
    Min,
    UMax,
    UMin,
    Exchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AtomicOrder {
    pub acquire: bool,
    pub release: bool,
    pub scope: Scope,
    /// As in [`MemoryHints`].
    pub by_buffer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    Cta,
    Gpu,
    System,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tiled {
    /// `base, shape.., strides.., offsets..`
    MakeBlockPointer { order: SmallVec<[u32; 4]> },
    /// `block pointer, offsets..`
    Advance,
    /// `block pointer`. Bit `i` of `checked` asks for a bounds check on dimension `i`.
    BlockLoad {
        checked: u32,
        pad_with_nan: bool,
        hints: MemoryHints,
    },
    /// `block pointer, value`
    BlockStore { checked: u32, hints: MemoryHints },
    /// `base, shape.., strides..`
    MakeDescriptor { pad_with_nan: bool },
    /// `descriptor, indices..`
    DescriptorLoad(MemoryHints),
    /// `descriptor, value, indices..`
    DescriptorStore,
    /// `descriptor, value, indices..`. On floats, `Max` and `Min` compare numbers and not bits.
    DescriptorReduce(AtomicOp),
    /// `descriptor, rows, column`
    DescriptorGather,
    /// `descriptor, rows, column, value`
    DescriptorScatter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ordered {
    /// `pointer, mask?`
    Load,
    /// `pointer, value, mask?`
    Store,
    /// `pointer, expected, timeout?`: loads until it sees `expected`, and says whether it did.
    Poll,
}

impl OpKind {
    /// Whether its regions are blocks that run like the function's own, and not combiners of scalars.
    pub(crate) fn is_control_flow(&self) -> bool {
        matches!(self, Self::For(_) | Self::If | Self::While | Self::WarpSpecialize(_))
    }

    /// Whether its first result is a view of the memdesc that is its first operand.
    pub(crate) fn is_view(&self) -> bool {
        matches!(
            self,
            Self::Shared(
                SharedOp::Index
                    | SharedOp::Trans { .. }
                    | SharedOp::Subslice { .. }
                    | SharedOp::Reshape
                    | SharedOp::Reinterpret
            ) | Self::Tensor(TensorOp::Subslice { .. })
        )
    }

    /// Whether its first result is a new buffer, in shared or in tensor memory.
    pub(crate) fn is_allocation(&self) -> bool {
        matches!(self, Self::Shared(SharedOp::Alloc) | Self::Tensor(TensorOp::Alloc))
    }

    pub(crate) fn is_terminator(&self) -> bool {
        matches!(
            self,
            Self::Condition | Self::Yield | Self::Return | Self::Branch(_) | Self::CondBranch(..)
        )
    }
}
