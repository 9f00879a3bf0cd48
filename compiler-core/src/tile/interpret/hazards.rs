//! The accesses to a buffer that a later one must come after.

use std::ops::Range;

use super::order::{Agent, Clock, Queue, Stamp};
use crate::{Diagnostic, Span};

/// A set of bytes, as runs in rising order that do not touch.
#[derive(Clone, PartialEq)]
pub(super) struct Footprint(Vec<Range<u32>>);

impl Footprint {
    pub(super) fn of_run(run: Range<u32>) -> Self {
        Self(vec![run])
    }

    /// Of elements of `bytes` bytes, at these offsets from `base`.
    pub(super) fn of_elements(base: u32, offsets: &[u32], bytes: u32) -> Self {
        let last = offsets.iter().max().expect("a tile has elements");
        let mut is_taken = vec![false; (last / bytes) as usize + 1];
        for offset in offsets {
            is_taken[(offset / bytes) as usize] = true;
        }
        let mut runs = Vec::new();
        let mut start = base;
        for alike in is_taken.chunk_by(bool::eq) {
            let end = start + alike.len() as u32 * bytes;
            runs.extend(alike[0].then_some(start..end));
            start = end;
        }
        Self(runs)
    }

    /// The first run that ends after `byte`.
    fn run_from(&self, byte: u32) -> Option<&Range<u32>> {
        self.0.get(self.0.partition_point(|run| run.end <= byte))
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let meets = |run: &Range<u32>| self.run_from(run.start).is_some_and(|own| own.start < run.end);
        other.0.iter().any(meets)
    }

    fn contains(&self, other: &Self) -> bool {
        let is_within = |run: &Range<u32>| {
            let own = self.run_from(run.start);
            own.is_some_and(|own| own.start <= run.start && run.end <= own.end)
        };
        other.0.iter().all(is_within)
    }
}

#[derive(Clone)]
pub(super) struct Touch {
    pub footprint: Footprint,
    pub writes: bool,
    pub stamp: Stamp,
    pub span: Span,
    /// The partition that did it, or started it.
    pub partition: usize,
}

#[derive(Default)]
pub(super) struct History {
    /// Those that no later write has stood in for.
    touches: Vec<Touch>,
    /// What has been given a value since the buffer was allocated.
    defined: Vec<Footprint>,
}

impl History {
    /// An earlier access that `touch` conflicts with, and that `known` does not show to have ended.
    pub(super) fn conflict(&self, touch: &Touch, known: &Clock) -> Option<&Touch> {
        self.touches.iter().find(|earlier| {
            (earlier.writes || touch.writes)
                && !known.covers(earlier.stamp)
                && earlier.footprint.overlaps(&touch.footprint)
        })
    }

    /// For a touch with no conflict. What comes after it then comes after all that it stands in for.
    pub(super) fn add(&mut self, touch: Touch) {
        self.touches.retain(|earlier| {
            let is_same_reader = !earlier.writes && earlier.stamp.agent == touch.stamp.agent;
            !((touch.writes || is_same_reader) && touch.footprint.contains(&earlier.footprint))
        });
        if touch.writes {
            self.define(&touch.footprint);
        }
        self.touches.push(touch);
    }

    pub(super) fn define(&mut self, footprint: &Footprint) {
        if !self.defined.contains(footprint) {
            self.defined.push(footprint.clone());
        }
    }

    /// Whether any of it has a value.
    pub(super) fn is_defined(&self, footprint: &Footprint) -> bool {
        self.defined.iter().any(|defined| defined.overlaps(footprint))
    }

    pub(super) fn forget_values(&mut self) {
        self.defined.clear();
    }
}

/// Two accesses to a tile that nothing orders.
pub(super) struct Hazard<'a> {
    pub earlier: &'a Touch,
    pub later: &'a Touch,
    pub tile: String,
    /// The name of the earlier one's partition, if it is not the later one's.
    pub other_partition: Option<String>,
    pub in_tensor_memory: bool,
}

impl Hazard<'_> {
    pub(super) fn diagnostic(&self) -> Diagnostic {
        let span = self.later.span;
        let tile = &self.tile;
        let does = if self.later.writes { "overwrites" } else { "reads" };
        let doing = if self.earlier.writes { "writing" } else { "reading" };
        let (work, wait) = match self.earlier.stamp.agent {
            Agent::Threads(_) => return self.race(does, doing),
            Agent::Loads(_) => ("TMA load", "a `ttng.wait_barrier` for its bytes"),
            Agent::Queue(_, Queue::Copies) => ("copy", "a `ttg.async_wait` for it"),
            Agent::Queue(_, Queue::WarpGroupDots) => ("dot", "a `ttng.warp_group_dot_wait` for it"),
            Agent::Queue(_, Queue::TensorCore) => ("tcgen05 op", "a wait at an mbarrier to which it is committed"),
            Agent::Queue(_, Queue::TmaStores) => ("TMA store", "a `ttng.async_tma_store_wait` for it"),
        };
        let whose = self.other_partition.as_ref();
        let whose = whose.map_or(String::new(), |name| format!(" of {name}"));
        let message = format!("this {does} {tile} while a {work}{whose} may still be {doing} it, before {wait}");
        Diagnostic::error("missing-wait", span, message).label(self.earlier.span, format!("the {work}"))
    }

    fn race(&self, does: &str, doing: &str) -> Diagnostic {
        let span = self.later.span;
        let other = self.other_partition.as_deref().unwrap_or("another partition");
        let message = format!(
            "this {does} {} while {other} may be {doing} it: no mbarrier orders the two",
            self.tile
        );
        let error = match self.in_tensor_memory {
            true => Diagnostic::error("tensor-memory-race", span, message),
            false => Diagnostic::error("shared-memory-race", span, message),
        };
        error.label(self.earlier.span, format!("{other} is {doing} it here"))
    }
}
