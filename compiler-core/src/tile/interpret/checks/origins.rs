//! Where the elements that are being followed began.

use smallvec::SmallVec;

use crate::ir::{Function, Op};

/// No later element of a program is followed.
const MOST_ORIGINS: usize = 1 << 20;

/// Why an element is followed. Where several marks meet, the later kind wins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Unmarked,
    /// A masked load filled it in with its `other`. Only a probe asks for these.
    Filled,
    NonFinite,
    /// A comparison with an undefined element decided it, so it is one of a few values that are all defined.
    Undecided,
    /// A masked load that has no `other` filled it in.
    Undefined,
}

/// The kind in the high half, and in the low half the complement of the origin's position. So the greater of two marks
/// is the graver, or else the older. The third origin, if it is of an infinity, has the mark `0x2_ffff_fffd`.
pub(super) type Mark = u64;

pub(super) fn kind_of(mark: Mark) -> Kind {
    use Kind::*;
    [Unmarked, Filled, NonFinite, Undecided, Undefined][(mark >> 32) as usize]
}

/// Whether the element depends on one that is undefined.
pub(super) fn is_unknown(mark: Mark) -> bool {
    matches!(kind_of(mark), Kind::Undecided | Kind::Undefined)
}

/// The mark of what a comparison makes of an element.
pub(super) fn compared(mark: Mark) -> Mark {
    match kind_of(mark) {
        Kind::Undefined => (Kind::Undecided as u64) << 32 | u64::from(mark as u32),
        _ => mark,
    }
}

pub(super) struct Origin<'m> {
    pub function: &'m Function,
    pub op: &'m Op,
    /// These are of a NaN or an infinity: where it is in the op's result, and what it was made of.
    pub element: usize,
    pub value: f64,
    pub operands: SmallVec<[f64; 3]>,
    /// The infinity that a NaN was made of, if that had a mark.
    pub parent: Mark,
}

impl<'m> Origin<'m> {
    pub(super) fn at(function: &'m Function, op: &'m Op) -> Self {
        Self {
            function,
            op,
            element: 0,
            value: 0.0,
            operands: SmallVec::new(),
            parent: 0,
        }
    }
}

/// Those of the running program.
#[derive(Default)]
pub(super) struct Origins<'m>(Vec<Origin<'m>>);

impl<'m> Origins<'m> {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn add(&mut self, kind: Kind, origin: Origin<'m>) -> Mark {
        if self.0.len() == MOST_ORIGINS {
            return 0;
        }
        let position = self.0.len() as u32;
        self.0.push(origin);
        (kind as u64) << 32 | u64::from(!position)
    }

    pub(super) fn get(&self, mark: Mark) -> &Origin<'m> {
        &self.0[!(mark as u32) as usize]
    }
}
