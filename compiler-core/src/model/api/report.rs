//! What a compilation hands back.

use serde::{Deserialize, Serialize};

use super::{Placement, TritonBuild};
use crate::{Diagnostic, Scalar, Severity, Span, Target, layout::Layout};

/// Everything that came of one source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compilation {
    /// Errors first, then in source order.
    pub diagnostics: Vec<Diagnostic>,
    /// Absent when there are errors, other than those that [`skip_broken`](crate::PythonOptions::skip_broken) passes.
    pub kernel: Option<Kernel>,
    /// The IR after each pass that ran, if [`Options::keep_stages`](crate::Options::keep_stages) asked for it.
    pub stages: Vec<Stage>,
    /// Triton's build of the same kernel, even if Tilescope's has errors. Absent where it could not be modelled.
    #[serde(default)]
    pub triton: Option<TritonBuild>,
}

impl Compilation {
    pub fn has_errors(&self) -> bool {
        self.diagnostics
            .iter()
            .any(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

/// Generated text, with the place in the source that each line came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    pub text: String,
    /// One for each line of `text`.
    pub spans: Vec<Option<Span>>,
}

impl Listing {
    /// Adds one line.
    pub(crate) fn push(&mut self, span: Option<Span>, line: std::fmt::Arguments) {
        std::fmt::Write::write_fmt(&mut self.text, line).expect("a string takes any text");
        self.text.push('\n');
        self.spans.push(span);
    }
}

/// The IR as one pass left it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    pub name: String,
    /// What the pass does, in a sentence.
    pub summary: String,
    pub ir: Listing,
    /// Whether `ir` can be compiled again. The per-thread IR of the last stages prints, and does not parse.
    #[serde(default)]
    pub reads_back: bool,
}

/// A compiled kernel, how to launch it, and what was decided for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    pub entry: String,
    pub target: Target,
    pub num_warps: u32,
    /// The stages that were asked for, or fewer if they did not fit. A `stages-changed` remark tells of any other choice.
    pub num_stages: u32,
    pub threads: u32,
    /// To be given at launch, as dynamic shared memory.
    pub shared_bytes: u32,
    pub parameters: Vec<Parameter>,
    /// The positions of the parameters that the kernel may store through and is known never to read through.
    pub write_only: Vec<usize>,
    /// The parameters that must not overlap in a launch.
    pub assumed_apart: Vec<AssumedApart>,
    pub asm: Listing,
    pub dots: Vec<DotReport>,
    pub shared_buffers: Vec<SharedBuffer>,
    #[serde(default)]
    pub tensor_buffers: Vec<TensorBuffer>,
    pub resources: Resources,
    /// Filled if [`Options::inspect`](crate::Options::inspect) is set.
    pub values: Vec<ValueReport>,
    /// Filled if [`Options::inspect`](crate::Options::inspect) is set.
    pub shared_accesses: Vec<SharedAccess>,
    /// In the order in which they are lowered. Filled if [`Options::inspect`](crate::Options::inspect) is set.
    #[serde(default)]
    pub placements: Vec<Placement>,
    /// The calls that were inlined. Their code has the spans of the callees.
    #[serde(default)]
    pub calls: Vec<Call>,
    /// Whether the source is Triton's own TritonGPU IR, or Gluon. Its layouts, buffers and stages are then its own, and
    /// `num_stages` says nothing of them.
    #[serde(default)]
    pub as_written: bool,
}

/// A call of a function that the source defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    pub span: Span,
    /// From the callee's first op to its last.
    pub callee: Span,
}

/// One of the kernel's parameters, as a launch sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    pub name: String,
    pub span: Span,
    /// The parameter's type or, for a pointer, that of what it points to.
    pub scalar: Scalar,
    pub pointer: bool,
    /// What the kernel assumes to divide the value, or a pointer's address.
    pub divisibility: u32,
}

/// Two pointer parameters, by position, that a pipelined loop takes not to overlap: it loads through one some trips
/// early, and so ahead of its writes through the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AssumedApart {
    pub read: usize,
    pub written: usize,
    /// The loop.
    pub span: Span,
}

/// The instruction that one dot got, and what else was weighed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DotReport {
    pub span: Span,
    /// M, N and K.
    pub shape: [u32; 3],
    /// What was asked for, such as `128x256x64 f16 * f16 -> f32 on sm_90, 8 warps`.
    pub request: String,
    /// The mnemonic as it stands in the assembly, or `fma`.
    pub instruction: String,
    /// What Triton 3.9 picks: a mnemonic, `fma`, or `error` where it does not compile the dot.
    pub triton: String,
    /// How the warps divide M and N.
    pub warps: [u32; 2],
    pub candidates: Vec<Candidate>,
}

/// An instruction that was weighed for a dot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    pub instruction: String,
    /// Peak multiply-adds per clock on one SM or CU.
    pub rate: u32,
    /// Why it lost. Absent for the winner.
    pub rejection: Option<String>,
}

/// A stretch of shared memory, and what it is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SharedBuffer {
    /// The op that needs it.
    pub span: Span,
    pub purpose: String,
    pub offset: u32,
    /// Of all its slots together.
    pub bytes: u32,
    pub slots: u32,
    /// From its first use to its last, in steps that all of a kernel's buffers count alike.
    pub lifetime: [u32; 2],
}

/// Some of the 512 columns of Blackwell's tensor memory, and what they are for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TensorBuffer {
    /// The op that allocates it.
    pub span: Span,
    pub purpose: String,
    /// Zero, or 16 for a tile of 64 rows that lies in the lanes which another such leaves free.
    pub first_lane: u32,
    pub first_column: u32,
    /// Of all its slots together.
    pub columns: u32,
    pub slots: u32,
    /// From its allocation to its last use, in steps that all of a kernel's buffers of tensor memory count alike.
    pub lifetime: [u32; 2],
}

/// What a kernel takes of one SM or CU. An `nvvm.mma.sync` file is no whole kernel, and has zeros and no limiter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    /// 32-bit registers a thread; on AMD, vector and accumulation registers together.
    pub registers: u32,
    /// AMD's scalar registers.
    pub scalar_registers: Option<u32>,
    /// For each thread.
    pub spill_bytes: u32,
    /// Whether these are estimates. On NVIDIA, registers are allocated later, by ptxas.
    pub estimated: bool,
    /// Programs that fit on one SM or CU at a time.
    pub programs_per_core: u32,
    /// Their warps, as a fraction of the most that it can hold.
    pub occupancy: f32,
    /// What keeps more from fitting: `registers`, `shared memory`, `tensor memory`, `warps` or `programs`.
    pub limiter: String,
}

/// A value of the source, as the compiler sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValueReport {
    pub name: String,
    /// Where the name is defined.
    pub span: Span,
    pub ty: String,
    pub shape: Vec<u32>,
    /// For each dimension: the length of the runs that count up by one. A scalar has one entry.
    pub contiguity: Vec<u32>,
    /// What divides the first element of each such run.
    pub divisibility: Vec<u32>,
    /// The length of the runs of equal elements.
    pub constancy: Vec<u32>,
    /// Each layout in which it is computed; none for a scalar or a value that was optimised away.
    pub layouts: Vec<LayoutReport>,
}

/// An element's row-major index is the XOR of the entries picked by the set bits of its register, lane and warp numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayoutReport {
    pub registers: Vec<u32>,
    pub lanes: Vec<u32>,
    pub warps: Vec<u32>,
}

impl LayoutReport {
    pub(crate) fn of(layout: &Layout) -> Self {
        Self {
            registers: layout.registers.to_vec(),
            lanes: layout.lanes.to_vec(),
            warps: layout.warps.to_vec(),
        }
    }
}

/// One shared-memory instruction of a group that moves a tile. The others in the group meet the same banks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SharedAccess {
    pub span: Span,
    /// An index into [`Kernel::shared_buffers`].
    pub buffer: usize,
    pub write: bool,
    pub bytes_per_lane: u32,
    /// Each lane's byte offset in the tile.
    pub offsets: Vec<u32>,
    /// The same, were the tile not swizzled.
    pub unswizzled_offsets: Vec<u32>,
    /// How many four-byte banks it meets.
    pub banks: u32,
    /// The sets of lanes that the hardware serves at once.
    pub phases: Vec<Vec<u32>>,
    /// The most different words that the lanes of one phase ask of one bank: 1 is free of conflicts.
    pub conflict_ways: u32,
    pub unswizzled_conflict_ways: u32,
}
