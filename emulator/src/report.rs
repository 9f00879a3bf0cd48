//! What a run measured.

use crate::Fault;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Instructions executed, counting one for each warp that executed one.
    pub steps: u64,
    /// The assembly lines that accessed global or shared memory, in order.
    pub lines: Vec<LineStatistics>,
    /// What the kernel printed.
    pub output: String,
    /// Faults that did not stop the run, at most one for each line: scalar loads just past the end of a buffer.
    pub warnings: Vec<Fault>,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    pub programs_ended: u64,
    /// Counted as in [`Report::steps`].
    pub steps: u64,
}

/// The accesses of one assembly line, summed over the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineStatistics {
    /// Counted from 1.
    pub line: u32,
    /// How often a warp accessed global memory here.
    pub global_requests: u64,
    /// The 32-byte sectors that those requests touched.
    pub sectors: u64,
    /// The fewest sectors that could hold the bytes asked for.
    pub ideal_sectors: u64,
    /// The passes through the shared memory banks that the line needs without any conflict.
    pub shared_passes: u64,
    /// The further passes that bank conflicts cost.
    pub bank_conflicts: u64,
}
