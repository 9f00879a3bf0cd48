//! What goes into a prediction of Triton's time, and what comes out.

use serde::{Deserialize, Serialize};

use super::{Argument, TritonBuild};
use crate::Span;

/// A launch, as far as its time depends on it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Workload {
    pub grid: [u32; 3],
    /// One for each of [`Program::parameters`](crate::Program::parameters).
    pub arguments: Vec<Argument>,
    /// The size of each buffer.
    pub buffer_bytes: Vec<u64>,
    /// What each holds, little-endian, or nothing where that is not known. Only lengths and indices matter.
    pub contents: Vec<Vec<u8>>,
}

/// Triton's build for a card, and how a launch of it would run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forecast {
    pub triton: TritonBuild,
    /// Absent if the build does not fit, or if Triton does not compile the kernel.
    pub prediction: Option<Prediction>,
}

/// Every figure is of Triton's build, and is modelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prediction {
    /// Of one launch with cold caches, as Triton's autotuner times it.
    pub microseconds: f64,
    pub bound: Bound,
    /// These two are for each thread.
    pub registers: u32,
    pub spill_bytes: u32,
    pub programs_per_core: u32,
    /// The warps of those programs, as a fraction of the most that a core can hold.
    pub occupancy: f32,
    /// The grid, over the programs that the card holds at a time.
    pub waves: f64,
    /// The ops that spend what bounds the time, each with its share of that. The largest come first.
    pub shares: Vec<(Span, f64)>,
    /// What the kernel and the launch leave open, and what was taken for it.
    pub assumptions: Vec<(Span, String)>,
}

/// What a launch's time mostly goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Bound {
    MatrixUnit,
    /// The bandwidth of the card's memory, for what L2 does not hold.
    Memory,
    /// The bandwidth from L2 to the cores.
    Cache,
    /// The bandwidth of shared memory and L1, which are one unit.
    SharedMemory,
    InstructionIssue,
    /// No unit is busy: there are too few warps to cover their waits.
    Latency,
    /// Much of the card is idle, in the last wave or the only one.
    PartialWave,
    Spills,
    /// Starting the kernel and its programs.
    Launch,
}
