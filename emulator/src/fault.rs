//! Why a run stopped.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// The text is malformed, or not legal for its target.
    Syntax,
    /// The text may be valid, but uses something that the emulator lacks.
    Unsupported,
    /// The launch does not fit the kernel.
    Launch,
    OutOfBounds,
    Misaligned,
    /// A register or shared buffer was touched before its load, copy or matrix instruction was waited for.
    MissingWait,
    /// A no-op or fence that the hardware needs between two instructions is missing.
    Hazard,
    /// Two threads touched the same shared memory, at least one writing, with no barrier between.
    Race,
    /// Not all threads reach a barrier, or another instruction that needs them all.
    Barrier,
    StepBudget,
    /// The kernel trapped, or one of its assertions failed.
    Trap,
    /// Every warp that is left waits for something that none of them will do.
    Deadlock,
    /// A wait on an mbarrier could take another phase for the one that it means.
    Phase,
    /// An mbarrier expects other bytes than its copies bring.
    ByteCount,
    /// A tensor map's base or stride, or a coordinate, is not aligned as TMA needs.
    DescriptorAlignment,
    /// A tensor map breaks another of TMA's rules.
    TensorMap,
    /// Two warps touched the same tensor memory, at least one writing, with no barrier between.
    TensorMemoryRace,
    /// An instruction was given values, or came at a time, for which the hardware does not define it.
    IllegalInstruction,
}

impl FaultKind {
    /// A stable name, in the manner of a diagnostic's code.
    pub fn code(self) -> &'static str {
        match self {
            Self::Syntax => "assembly-syntax",
            Self::Unsupported => "assembly-unsupported",
            Self::Launch => "bad-launch",
            Self::OutOfBounds => "out-of-bounds",
            Self::Misaligned => "misaligned-access",
            Self::MissingWait => "missing-wait",
            Self::Hazard => "hazard",
            Self::Race => "shared-memory-race",
            Self::Barrier => "divergent-barrier",
            Self::StepBudget => "step-budget",
            Self::Trap => "trap",
            Self::Deadlock => "deadlock",
            Self::Phase => "wrong-phase",
            Self::ByteCount => "wrong-byte-count",
            Self::DescriptorAlignment => "descriptor-alignment",
            Self::TensorMap => "bad-tensor-map",
            Self::TensorMemoryRace => "tensor-memory-race",
            Self::IllegalInstruction => "illegal-instruction",
        }
    }
}

/// The first thing that went wrong in a run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    pub kind: FaultKind,
    /// The assembly line, counted from 1. A fault of the launch has none.
    pub line: Option<u32>,
    /// The assembly line of the other party: the access raced with, or the load not waited for.
    pub related_line: Option<u32>,
    pub program: Option<[u32; 3]>,
    /// The thread within the program; for a fault of a whole warp, its first thread.
    pub thread: Option<u32>,
    /// The buffer that a global access missed, by its index in the launch.
    pub buffer: Option<usize>,
    pub message: String,
    /// What the kernel had printed until then.
    pub output: String,
}

// A fault gains its place as it travels outwards. The innermost code knows best, so the first value set stays.
impl Fault {
    #[cold]
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            line: None,
            related_line: None,
            program: None,
            thread: None,
            buffer: None,
            message,
            output: String::new(),
        }
    }

    pub(crate) fn in_buffer(mut self, index: usize) -> Self {
        self.buffer.get_or_insert(index);
        self
    }

    pub(crate) fn at_line(mut self, line: u32) -> Self {
        self.line.get_or_insert(line);
        self
    }

    pub(crate) fn related_to(mut self, line: u32) -> Self {
        self.related_line.get_or_insert(line);
        self
    }

    pub(crate) fn in_thread(mut self, thread: u32) -> Self {
        self.thread.get_or_insert(thread);
        self
    }

    pub(crate) fn in_program(mut self, program: [u32; 3]) -> Self {
        self.program.get_or_insert(program);
        self
    }

    pub(crate) fn with_output(self, output: String) -> Self {
        Self { output, ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "assembly line {line}: ")?;
        }
        f.write_str(&self.message)?;
        match (self.program, self.thread) {
            (Some(program), Some(thread)) => write!(f, " (program {program:?}, thread {thread})"),
            (Some(program), None) => write!(f, " (program {program:?})"),
            (None, _) => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}
