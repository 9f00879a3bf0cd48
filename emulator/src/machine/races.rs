//! Who has touched each part of shared memory, and the rules by which a new access conflicts with theirs.
//!
//! A race is found from that history and not from its effect, so the order in which warps happen to run hides none.

use std::ops::Range;

use super::history::Histories;
use super::order::{Accessor, Agent, Order, Queue, Stamp};
use crate::{Fault, FaultKind};

/// A cell starts as a chunk. One that is accessed in part is split into four words, and a word into four bytes.
const CHUNK: usize = 16;
const PARTS: usize = 4;

/// What last wrote a cell.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Writer {
    #[default]
    Store,
    Atomic,
    CopyInFlight,
    Copy,
    BulkCopy,
    MbarrierInit,
}

#[derive(Clone, Copy, Default)]
struct State {
    writer: Writer,
    /// If it was split, the first of the cells that now stand for it. Otherwise zero.
    first_part: u32,
    /// Asynchronous reads that were started and not yet waited for, and the line of the last.
    reads_in_flight: u32,
    read_line: u32,
}

/// Bytes that have always been accessed together, and so have one history.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    index: usize,
    address: usize,
}

pub(super) struct Races {
    states: Vec<State>,
    reads: Histories,
    writes: Histories,
    /// Those of the reads that were ordinary loads of what a bulk copy wrote.
    loads: Histories,
    lanes: u32,
}

impl Races {
    pub(super) fn new(lanes: u32) -> Self {
        Self {
            states: Vec::new(),
            reads: Histories::default(),
            writes: Histories::default(),
            loads: Histories::default(),
            lanes,
        }
    }

    /// Forgets every access to a memory of `size` bytes.
    pub(super) fn reset(&mut self, size: usize) {
        let chunks = size.div_ceil(CHUNK);
        self.states.clear();
        self.states.resize(chunks, State::default());
        self.reads.reset(chunks);
        self.writes.reset(chunks);
        self.loads.reset(chunks);
    }

    /// Calls `visit` with each cell that `range` covers.
    #[inline]
    pub(super) fn visit(
        &mut self,
        range: Range<usize>,
        mut visit: impl FnMut(&mut Self, Cell) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut address = range.start;
        while address < range.end {
            let mut index = address / CHUNK;
            let mut size = CHUNK;
            while self.states[index].first_part != 0 || address & (size - 1) != 0 || address + size > range.end {
                size /= PARTS;
                index = self.first_part(index) + (address >> size.ilog2()) % PARTS;
            }
            visit(self, Cell { index, address })?;
            address += size;
        }
        Ok(())
    }

    #[inline]
    fn first_part(&mut self, index: usize) -> usize {
        if self.states[index].first_part == 0 {
            self.split(index);
        }
        self.states[index].first_part as usize
    }

    fn split(&mut self, index: usize) {
        let first_part = self.states.len();
        self.states.extend([self.states[index]; PARTS]);
        self.reads.duplicate::<PARTS>(index);
        self.writes.duplicate::<PARTS>(index);
        self.loads.duplicate::<PARTS>(index);
        self.states[index].first_part = first_part as u32;
    }

    #[inline]
    pub(super) fn check_read(&self, cell: Cell, who: Accessor, order: &Order) -> Result<(), Fault> {
        let latest = self.writes.latest(cell.index);
        let own = Agent::of(Queue::Warp, who.warp);
        let is_visible =
            |write: Stamp| order.precedes(write, who) || write.agent == own && write.lane == Accessor::MANY_LANES;
        let missed = match self.states[cell.index].writer {
            Writer::CopyInFlight => return Err(not_waited_for(cell, "copy into", latest.line)),
            Writer::Atomic => self.writes.find(cell.index, |write| !order.precedes(write, who)),
            // Several writers stored the same value, so any one of them will do.
            _ if is_visible(latest) || self.writes.find(cell.index, is_visible).is_some() => None,
            _ => Some(latest),
        };
        match missed {
            Some(write) => Err(self.conflict(cell, who, "reads", write, "wrote")),
            None => Ok(()),
        }
    }

    /// The asynchronous proxy sees an ordinary store once a fence stands between the two.
    #[inline]
    pub(super) fn check_proxy(&self, cell: Cell, who: Accessor, order: &Order) -> Result<(), Fault> {
        let latest = self.writes.latest(cell.index);
        if latest.time == 0 || matches!(self.states[cell.index].writer, Writer::Copy | Writer::BulkCopy) {
            return Ok(());
        }
        let is_fenced = |write: Stamp| {
            let agent = Agent::of(Queue::Proxy, write.agent.warp());
            order.has_seen(who.warp, Stamp { agent, ..write })
        };
        if self.writes.find(cell.index, is_fenced).is_some() {
            return Ok(());
        }
        let message = format!(
            "shared byte {} was stored at assembly line {}, with no fence.proxy.async since",
            cell.address, latest.line
        );
        Err(Fault::new(FaultKind::Hazard, message).related_to(latest.line))
    }

    pub(super) fn check_mbarrier(&self, cell: Cell) -> Result<(), Fault> {
        if self.states[cell.index].writer == Writer::MbarrierInit {
            return Ok(());
        }
        let message = format!("no mbarrier is initialised at shared byte {}", cell.address);
        Err(match self.writes.latest(cell.index) {
            Stamp { time: 0, .. } => Fault::new(FaultKind::IllegalInstruction, message),
            Stamp { line, .. } => {
                let message = format!("{message}, which was last written or invalidated at assembly line {line}");
                Fault::new(FaultKind::IllegalInstruction, message).related_to(line)
            }
        })
    }

    #[inline]
    pub(super) fn record_read(&mut self, cell: Cell, read: Stamp, order: &Order) {
        self.reads.record(cell.index, read, order);
    }

    #[inline]
    pub(super) fn record_load(&mut self, cell: Cell, read: Stamp, order: &Order) {
        self.record_read(cell, read, order);
        if self.states[cell.index].writer == Writer::BulkCopy {
            self.loads.record(cell.index, read, order);
        }
    }

    /// A bulk copy overtakes any load that only an mbarrier stands after.
    fn check_loads_are_over(&mut self, cell: Cell, who: Accessor, order: &Order) -> Result<(), Fault> {
        let is_in_flight = |load: Stamp| {
            let agent = Agent::of(Queue::Loads, load.agent.warp());
            !order.has_seen(who.warp, Stamp { agent, ..load })
        };
        if let Some(load) = self.loads.find(cell.index, is_in_flight) {
            let message = format!(
                "this copy overwrites shared byte {}, which was loaded at assembly line {}, \
                 with no barrier or fence.proxy.async since",
                cell.address, load.line
            );
            return Err(Fault::new(FaultKind::Hazard, message).related_to(load.line));
        }
        self.loads.clear(cell.index);
        Ok(())
    }

    /// Whether a write of the value that the cell holds only repeats another. Threads that hold copies of one element all
    /// store it, which is harmless; but a value left over from before the last barrier excuses nothing.
    #[inline]
    pub(super) fn repeats(&self, cell: Cell, who: Accessor, writer: Writer, order: &Order) -> bool {
        let is_recent = |write| order.is_recent(write, who.warp);
        self.states[cell.index].writer == writer && self.writes.find(cell.index, is_recent).is_some()
    }

    /// Checks that all earlier accesses are over. They then need no remembering, unless another atomic may follow.
    #[inline]
    pub(super) fn overwrite(&mut self, cell: Cell, who: Accessor, writer: Writer, order: &Order) -> Result<(), Fault> {
        let state = self.states[cell.index];
        let is_unordered = |access| !order.precedes(access, who);
        if state.writer == Writer::CopyInFlight {
            return Err(not_waited_for(cell, "copy into", self.writes.latest(cell.index).line));
        }
        if state.reads_in_flight > 0 {
            return Err(not_waited_for(cell, "asynchronous read of", state.read_line));
        }
        if let Some(read) = self.reads.find(cell.index, is_unordered) {
            return Err(self.conflict(cell, who, "writes", read, "read"));
        }
        if writer == Writer::BulkCopy {
            self.check_loads_are_over(cell, who, order)?;
        }
        if writer == Writer::Atomic && state.writer == Writer::Atomic {
            return Ok(());
        }
        if let Some(write) = self.writes.find(cell.index, is_unordered) {
            return Err(self.conflict(cell, who, "writes", write, "wrote"));
        }
        self.writes.clear(cell.index);
        if writer != Writer::Atomic {
            self.reads.clear(cell.index);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn record_write(&mut self, cell: Cell, write: Stamp, writer: Writer, order: &Order) {
        self.writes.record(cell.index, write, order);
        self.states[cell.index].writer = writer;
    }

    #[inline]
    pub(super) fn finish_copy(&mut self, cell: Cell, write: Stamp, order: &Order) {
        if self.states[cell.index].writer == Writer::CopyInFlight {
            self.writes.clear(cell.index);
        }
        self.record_write(cell, write, Writer::Copy, order);
    }

    #[inline]
    pub(super) fn start_read(&mut self, cell: Cell, line: u32) {
        let state = &mut self.states[cell.index];
        state.reads_in_flight = state.reads_in_flight.saturating_add(1);
        state.read_line = line;
    }

    #[inline]
    pub(super) fn finish_read(&mut self, cell: Cell, read: Stamp, order: &Order) {
        let state = &mut self.states[cell.index];
        state.reads_in_flight = state.reads_in_flight.saturating_sub(1);
        self.record_read(cell, read, order);
    }

    #[cold]
    fn conflict(&self, cell: Cell, who: Accessor, action: &str, earlier: Stamp, earlier_action: &str) -> Fault {
        let address = cell.address;
        let line = earlier.line;
        if !earlier.agent.is(Queue::Warp) {
            let unfinished = if earlier.agent.is(Queue::TensorCore) {
                format!("the tensor core reads for assembly line {line}, before a commit of that was waited for")
            } else {
                format!("the copy at assembly line {line} fills, before the mbarrier's phase for it was waited for")
            };
            let message = format!("this {action} shared byte {address}, which {unfinished}");
            return Fault::new(FaultKind::MissingWait, message).related_to(line);
        }
        let other = match (earlier.agent.warp(), earlier.lane) {
            (warp, _) if warp != who.warp => format!("warp {warp}"),
            (_, Accessor::MANY_LANES) => "another lane of this warp".to_owned(),
            (warp, lane) => format!("thread {}", u32::from(warp) * self.lanes + u32::from(lane)),
        };
        let message = format!(
            "race: this {action} shared byte {address}, which {other} {earlier_action} at assembly line {line}, \
             with no barrier between"
        );
        Fault::new(FaultKind::Race, message).related_to(line)
    }
}

#[cold]
fn not_waited_for(cell: Cell, operation: &str, line: u32) -> Fault {
    let address = cell.address;
    let message = format!("the {operation} shared byte {address}, started at assembly line {line}, was not waited for");
    Fault::new(FaultKind::MissingWait, message).related_to(line)
}
