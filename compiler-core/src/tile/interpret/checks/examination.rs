//! What is asked of a checked run, and what comes of it.

use super::{probe::Prober, races::Stores, rows::Rows};
use crate::{Diagnostic, Interpretation, Scalar, Span};

/// What [`Program::examine`](crate::Program::examine) looks at, besides the mistakes that it always looks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Probe {
    /// Whether an assertion that fails is only a warning.
    pub assertions_warn: bool,
    /// The ops that start in this stretch of the source have their accesses mapped, and their values kept.
    pub source: Option<Span>,
    /// Whose values are kept.
    pub program: [u32; 3],
    /// Which of the times that the program runs each op, counted from 0.
    pub trip: u64,
}

/// A value as one program had it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProbedTile {
    /// Of the op that made it, or stored it.
    pub span: Span,
    /// Empty for a scalar.
    pub shape: Vec<u32>,
    pub scalar: Scalar,
    /// Of each element, in row-major order.
    pub bits: Vec<u64>,
    /// Whether each comes from what a masked load filled in, or is masked off by the store.
    pub masked: Vec<bool>,
    /// How many times the program ran the op.
    pub trips: u64,
}

/// One program's run of one op on global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Visit {
    pub program: [u32; 3],
    pub span: Span,
}

/// A checked run, as far as it went.
#[non_exhaustive]
pub struct Examination {
    /// Its warnings have the mistakes that were found.
    pub interpretation: Interpretation,
    /// What stopped it, with its cause as a label where that is known.
    pub fault: Option<Diagnostic>,
    /// The values that the probe asked for, in the order in which they were made.
    pub tiles: Vec<ProbedTile>,
    stores: Stores,
    rows: Rows,
    prober: Option<Prober>,
}

impl Examination {
    pub(super) fn new(
        interpretation: Interpretation,
        fault: Option<Diagnostic>,
        stores: Stores,
        rows: Rows,
        mut prober: Option<Prober>,
    ) -> Self {
        Self {
            interpretation,
            fault,
            tiles: prober.as_mut().map(Prober::take_tiles).unwrap_or_default(),
            stores,
            rows,
            prober,
        }
    }

    /// The store or the atomic that last wrote a byte of a buffer.
    pub fn last_store(&self, buffer: usize, byte: usize) -> Option<Visit> {
        self.stores.last(buffer, byte)
    }

    /// Whether programs raced for a byte of a buffer.
    pub fn is_raced(&self, buffer: usize, byte: usize) -> bool {
        self.stores.is_raced(buffer, byte)
    }

    /// The bytes from one of a buffer's rows to the next, if the way in which the kernel steps through it tells.
    pub fn row_bytes(&self, buffer: usize) -> Option<u64> {
        self.rows.bytes(buffer)
    }

    /// The first and the last program whose probed ops touched a byte of a buffer.
    pub fn touched_by(&self, buffer: usize, byte: usize) -> Option<[[u32; 3]; 2]> {
        self.prober.as_ref()?.touched_by(buffer, byte)
    }
}
