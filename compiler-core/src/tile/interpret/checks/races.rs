//! Races between programs: two touch one element, one of them writes, and no atomics order them.
//!
//! Only a race that could change this launch's results counts. Programs may all store the same value, and one may
//! read an element to which another stores what it held already.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Visit,
    ordering::{Flag, Ordering},
    program_name,
    shadow::{MOST_CELLS, Shadow},
};
use crate::{
    Diagnostic, Span,
    analysis::Reach,
    interpret::{
        Launch,
        memory::{Access, Memory},
    },
    ir::{Effects, Function, Op, OpKind},
};

/// A larger tensor of atomics is one flag.
const MOST_FLAGS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Load,
    Store,
    Atomic,
}

/// One program's accesses by one op, between two of its releases.
struct Entry {
    visit: Visit,
    kind: Kind,
    /// As [`Ordering`] numbers them.
    program: u64,
    epoch: u32,
}

/// Each is 0, or else the position of an [`Entry`] plus one.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// The last write. Its top bit is [`CHANGED`].
    writer: u32,
    /// The first load since then, or the store that atomics have since added to. Its top bit is [`RACED`].
    reader: u32,
}

/// The element has been given other bits than it had before the launch.
const CHANGED: u32 = 1 << 31;
/// Programs have raced for it.
const RACED: u32 = 1 << 31;

/// Who last wrote each element.
pub(super) struct Stores {
    cells: Shadow<Cell>,
    entries: Vec<Entry>,
}

impl Stores {
    pub(super) fn last(&self, buffer: usize, byte: usize) -> Option<Visit> {
        let writer = self.cells.cell(buffer, byte)?.writer & !CHANGED;
        Some(self.entries[writer.checked_sub(1)? as usize].visit)
    }

    pub(super) fn is_raced(&self, buffer: usize, byte: usize) -> bool {
        self.cells
            .cell(buffer, byte)
            .is_some_and(|cell| cell.reader & RACED != 0)
    }
}

pub(super) struct Races {
    stores: Stores,
    /// For each buffer. Loads from one that nothing writes are not noted.
    may_be_written: Vec<bool>,
    ordering: Ordering,
    /// The atomics whose results are used.
    heeded: FxHashSet<Span>,
    is_alone: bool,
    program: [u32; 3],
    /// The running program's entries of this epoch, and the first of all its entries.
    current: FxHashMap<(Span, Kind), u32>,
    first_own: u32,
}

impl Races {
    pub(super) fn new(launch: &Launch, reach: &[Reach], lengths: &[usize]) -> Self {
        let sizes = reach.iter().map(|reach| reach.least_element_bytes);
        Self {
            stores: Stores {
                cells: Shadow::new(lengths.iter().copied().zip(sizes)),
                entries: Vec::new(),
            },
            may_be_written: reach.iter().map(|reach| reach.is_written).collect(),
            ordering: Ordering::default(),
            heeded: launch.module.functions.iter().flat_map(heeded_atomics).collect(),
            is_alone: launch.grid == [1; 3],
            program: [0; 3],
            current: FxHashMap::default(),
            first_own: 1,
        }
    }

    pub(super) fn start_program(&mut self, program: [u32; 3]) {
        self.program = program;
        self.current.clear();
        self.first_own = self.stores.entries.len() as u32 + 1;
        self.ordering.start_program();
    }

    pub(super) fn into_stores(self) -> Stores {
        self.stores
    }

    pub(super) fn incomplete(&self, kernel: Span) -> Option<Diagnostic> {
        let message = format!("races were looked for in only {MOST_CELLS} of the elements that the launch may write");
        let is_incomplete = self.stores.cells.is_incomplete && !self.is_alone;
        is_incomplete.then(|| Diagnostic::error("limit-exceeded", kernel, message))
    }

    /// Notes an access, and gives the first race that it is in.
    pub(super) fn access(&mut self, op: &Op, access: &Access, changed: impl Fn(usize) -> bool) -> Option<Diagnostic> {
        let effects = op.kind.effects();
        let kind = match op.kind {
            // A program that polls with it is not racing, and learns from what it sees.
            OpKind::Load(hints) if hints.volatile => {
                self.acquire(access);
                return None;
            }
            _ if !effects.contains(Effects::WRITES_GLOBAL) => Kind::Load,
            _ if effects.contains(Effects::READS_GLOBAL) => Kind::Atomic,
            _ => Kind::Store,
        };
        let order = match op.kind {
            OpKind::AtomicRmw(_, order) | OpKind::AtomicCas(order) => Some(order),
            _ => None,
        };
        // A program that ignores what it found cannot tell whether it came first or last.
        if order.is_some_and(|order| order.acquire) && self.heeded.contains(&op.span) {
            self.acquire(access);
        }
        let race = self.note(op.span, kind, access, changed);
        if order.is_some_and(|order| order.release) {
            self.release(access);
        }
        race
    }

    fn acquire(&mut self, access: &Access) {
        for (_, address) in access.active() {
            self.ordering.acquire(Flag::Address(address));
            self.ordering.acquire(Flag::Buffer(Memory::locate(address).0));
        }
    }

    fn release(&mut self, access: &Access) {
        let flag = |(_, address)| match access.pointers.len() {
            ..=MOST_FLAGS => Flag::Address(address),
            _ => Flag::Buffer(Memory::locate(address).0),
        };
        let mut flags: Vec<Flag> = access.active().map(flag).collect();
        flags.dedup();
        self.ordering.release(&flags);
        self.current.clear();
    }

    fn entry(&mut self, span: Span, kind: Kind) -> u32 {
        let entries = &mut self.stores.entries;
        *self.current.entry((span, kind)).or_insert_with(|| {
            entries.push(Entry {
                visit: Visit {
                    program: self.program,
                    span,
                },
                kind,
                program: self.ordering.program,
                epoch: self.ordering.epoch,
            });
            entries.len() as u32
        })
    }

    fn note(&mut self, span: Span, kind: Kind, access: &Access, changed: impl Fn(usize) -> bool) -> Option<Diagnostic> {
        let (_, first) = access.active().next()?;
        let is_written = |address| self.may_be_written.get(Memory::locate(address).0) == Some(&true);
        if kind == Kind::Load && (self.is_alone || !is_written(first)) {
            return None;
        }
        let own = self.entry(span, kind);
        let size = access.scalar.bytes() as usize;
        let Stores { cells, entries } = &mut self.stores;
        let mut race = None;
        // Neighbouring elements mostly have the same history.
        let mut cleared = 0;
        for (at, address) in access.active() {
            let (buffer, offset) = Memory::locate(address);
            let changes = kind != Kind::Load && changed(at);
            for cell in cells.cells_mut(buffer, offset as usize..offset as usize + size) {
                for earlier in cell.rivals(kind, changes, entries) {
                    if earlier == 0 || earlier >= self.first_own || earlier == cleared {
                        continue;
                    }
                    let entry = &entries[earlier as usize - 1];
                    if self.ordering.follows(entry.program, entry.epoch) {
                        cleared = earlier;
                    } else {
                        cell.reader |= RACED;
                        race.get_or_insert_with(|| describe(entry, &entries[own as usize - 1], buffer, offset, size));
                    }
                }
                cell.update(kind, changes, own, entries);
            }
        }
        race
    }
}

fn heeded_atomics(function: &Function) -> Vec<Span> {
    let is_atomic = |op: &&Op| matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_));
    let operands = function.ops.values().flat_map(|op| &op.operands);
    let sources = operands.filter_map(|&operand| function.defining_op(operand));
    sources.filter(is_atomic).map(|op| op.span).collect()
}

impl Cell {
    fn was_atomic(self, entries: &[Entry]) -> bool {
        let writer = self.writer & !CHANGED;
        writer != 0 && entries[writer as usize - 1].kind == Kind::Atomic
    }

    /// The earlier accesses whose order with a new one matters.
    #[inline]
    fn rivals(self, kind: Kind, changes: bool, entries: &[Entry]) -> [u32; 2] {
        let writer = self.writer & !CHANGED;
        let writer_matters = match kind {
            Kind::Load => self.writer & CHANGED != 0,
            Kind::Store => changes,
            Kind::Atomic => !self.was_atomic(entries) && (changes || self.writer & CHANGED != 0),
        };
        [
            if writer_matters { writer } else { 0 },
            if changes { self.reader & !RACED } else { 0 },
        ]
    }

    #[inline]
    fn update(&mut self, kind: Kind, changes: bool, own: u32, entries: &[Entry]) {
        match kind {
            Kind::Load if self.reader & !RACED == 0 => self.reader |= own,
            Kind::Load => {}
            Kind::Atomic => {
                if self.reader & !RACED == 0 && !self.was_atomic(entries) {
                    self.reader |= self.writer & !CHANGED;
                }
                self.writer = own | if changes { CHANGED } else { self.writer & CHANGED };
            }
            Kind::Store if changes => {
                self.writer = own | CHANGED;
                self.reader &= RACED;
            }
            Kind::Store => self.writer = own | self.writer & CHANGED,
        }
    }
}

fn describe(earlier: &Entry, later: &Entry, buffer: usize, offset: i64, size: usize) -> Diagnostic {
    let verb = |entry: &Entry| match entry.kind {
        Kind::Load => "reads",
        Kind::Store => "writes",
        Kind::Atomic => "atomically updates",
    };
    let [first, second] = [earlier, later].map(|entry| program_name(entry.visit.program));
    let message = format!(
        "program {second} {} index {}, which program {first} {}, and nothing orders them",
        verb(later),
        offset / size as i64,
        verb(earlier)
    );
    Diagnostic::error("program-race", later.visit.span, message)
        .label(earlier.visit.span, format!("program {first} {} it", verb(earlier)))
        .field("buffer", buffer)
        .field("offset", offset)
}
