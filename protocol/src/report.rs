//! What came of a job.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bytes, DType, Device, Digest, Timing, TritonReport};

/// The result of a job that ran to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RunReport {
    pub device: Device,
    /// What the kernel was compiled for. The interpreter compiles nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Every buffer after one launch.
    pub buffers: Vec<BufferSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// How the outputs compare with a recording's. Only the command line gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Check>,
    /// How they compare with the user's own reference. Only the command line and the page give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Check>,
    /// If there is a Triton, and it built the kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triton: Option<TritonReport>,
    /// Counted by the interpreter, so a GPU's report has it only if the job asked for a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    /// SASS, or AMD machine code, as the vendor's disassembler prints it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disassembly: Option<String>,
    /// The emulator's counts for each memory instruction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traffic: Vec<Traffic>,
    /// The lines that `tt.print` wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub printed: Vec<String>,
    /// Faults that did not stop the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<JobError>,
    /// What was asked for and could not be done, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Every buffer's contents, if the job asked for them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, Bytes>,
}

/// A buffer after the launch, in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BufferSummary {
    pub name: String,
    pub dtype: DType,
    pub len: u64,
    /// How many elements the launch changed. The figures below are over those elements.
    pub changed: u64,
    /// Of the finite values, as are `max` and `mean`.
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub mean: Option<f64>,
    pub nans: u64,
    pub infinities: u64,
    /// The buffer's first few elements, changed or not. They are text, as JSON has no NaN and rounds long integers.
    pub first: Vec<String>,
    /// If the job asked for it, and the launch changed the buffer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// What the loaded kernel takes of a GPU, as its driver reports it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Resources {
    pub threads: u32,
    /// Per thread.
    pub registers: u32,
    /// Local memory per thread, which is where spilled registers go.
    pub spill_bytes: u32,
    /// Static and dynamic together.
    pub shared_bytes: u32,
    pub blocks_per_multiprocessor: u32,
    /// The share of a multiprocessor's threads that those blocks fill, from 0 to 1.
    pub occupancy: f64,
}

/// How a device's outputs compare with others, such as the interpreter's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Check {
    /// Absent when nothing could be compared.
    pub agrees: Option<bool>,
    /// The programs that the interpreter ran, where it sampled a GPU's grid.
    pub programs: Vec<[u32; 3]>,
    /// How many elements were compared.
    pub elements: u64,
    /// What was compared and what was found, or why nothing was.
    pub message: String,
}

/// An estimate of a launch's work, for a roofline: the interpreter's counts, scaled from its sample to the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Work {
    /// A multiply-add counts as two.
    pub flops: f64,
    /// What it loads and stores or, if that is more, the size of its buffers: the rest is taken to come from cache.
    pub bytes: f64,
}

/// What one memory instruction did in the emulator, over the whole launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Traffic {
    pub asm_line: u32,
    /// The source line that it was compiled from.
    pub line: Option<u32>,
    /// The 32-byte sectors of global memory that it touched.
    pub sectors: u64,
    /// The fewest sectors that could hold the bytes asked for.
    pub ideal_sectors: u64,
    /// The passes over shared memory that it needs without conflicts.
    pub shared_passes: u64,
    /// The further passes that bank conflicts cost it.
    pub bank_conflicts: u64,
}

/// Why a job gave no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct JobError {
    pub kind: ErrorKind,
    pub message: String,
    /// The place in the kernel's source, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The place in the assembly, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asm_line: Option<u32>,
    /// The parameter whose argument is not the multiple that the kernel was compiled to assume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_divisible: Option<String>,
    /// Of a fault or a warning of the interpreter's, such as `program-race`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The other places that the message names: its cause, or the other side of a race.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
}

/// A place in the kernel's source, counted from 1, and what happened there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Related {
    pub line: u32,
    pub column: u32,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The kernel does not compile or assemble.
    Compile,
    /// The launch does not fit the kernel.
    Launch,
    /// The kernel did something illegal as it ran.
    Fault,
    /// The job is past a limit on memory, grid or steps.
    Limit,
    TimeLimit,
    Cancelled,
    /// The device is missing, or its driver refused.
    Device,
    /// The process that ran the job died.
    Worker,
    /// None of these, or a kind that a later release added.
    #[serde(other)]
    Other,
}

impl RunReport {
    pub fn new(device: Device, buffers: Vec<BufferSummary>) -> Self {
        Self {
            device,
            target: None,
            buffers,
            timing: None,
            resources: None,
            check: None,
            replay: None,
            expected: None,
            triton: None,
            work: None,
            disassembly: None,
            traffic: Vec::new(),
            printed: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            data: BTreeMap::new(),
        }
    }
}

impl ErrorKind {
    /// As JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::Launch => "launch",
            Self::Fault => "fault",
            Self::Limit => "limit",
            Self::TimeLimit => "time-limit",
            Self::Cancelled => "cancelled",
            Self::Device => "device",
            Self::Worker => "worker",
            Self::Other => "other",
        }
    }
}

impl JobError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            line: None,
            column: None,
            asm_line: None,
            not_divisible: None,
            code: None,
            related: Vec::new(),
        }
    }

    /// Adds a place, to the message as well.
    pub fn relate(&mut self, related: Related) {
        self.message += &format!("; on line {}, {}", related.line, related.message);
        self.related.push(related);
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(line) = self.asm_line {
            write!(f, "assembly line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for JobError {}
