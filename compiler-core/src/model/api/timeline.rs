//! What one program did with its buffers and mbarriers, in a run of the reference interpreter.

use crate::{Diagnostic, Span};

/// Each partition's events are in its own order. Between partitions, only [`TimelineEvent::waits_for`] gives an order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// For each partition: the program's own warps first, and then those that `ttg.warp_specialize` adds.
    pub partition_warps: Vec<u32>,
    pub buffers: Vec<TimelineBuffer>,
    pub events: Vec<TimelineEvent>,
    /// Whether a partition did more than `events` holds.
    pub is_cut_short: bool,
    /// What stopped the program, if it did not end.
    pub fault: Option<Diagnostic>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimelineBuffer {
    pub name: String,
    /// The op that allocates it.
    pub span: Span,
    pub slots: u32,
    pub memory: TimelineMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimelineMemory {
    Shared,
    Tensor,
    Mbarriers,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimelineEvent {
    /// An index into [`Timeline::partition_warps`].
    pub partition: usize,
    pub span: Span,
    /// Of the loops around the op, outermost first.
    pub trips: Vec<TimelineTrip>,
    pub action: TimelineAction,
    /// Absent for a wait that counts groups, and has no mbarrier.
    pub slot: Option<TimelineSlot>,
    /// Of a wait: the indices of the arrivals at its mbarrier and of the started accesses that it waits for, less those
    /// that its partition already knew to have ended.
    pub waits_for: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimelineTrip {
    /// The loop.
    pub span: Span,
    /// From 0.
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimelineSlot {
    /// An index into [`Timeline::buffers`].
    pub buffer: usize,
    pub slot: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimelineAction {
    Read,
    Write,
    /// These two go on until a wait for them.
    StartRead,
    StartWrite,
    Arrive,
    /// Arrives, and makes the phase wait for bytes from TMA.
    Expect {
        bytes: u32,
    },
    Wait,
    /// A wait that never returns. `wanted` says for what, and how much of that there is.
    Stuck {
        wanted: String,
    },
}
