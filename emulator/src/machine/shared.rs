//! Shared memory that remembers who touched each part of it since the last barrier.
//!
//! A race is found from that history and not from its effect, so the order in which warps happen to run hides none.

use std::ops::Range;

use super::POISON;
use crate::{Fault, FaultKind};

const MAX_WARPS: usize = 32;
const WORD: usize = 4;

/// Who makes an access, and at which assembly line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accessor {
    pub(crate) warp: u8,
    pub(crate) lane: u8,
    pub(crate) line: u32,
}

impl Accessor {
    /// The lane of an access that a warp makes as a whole, or that several of its lanes made.
    pub(crate) const MANY_LANES: u8 = u8::MAX;
}

/// The reads, or the writes, of one cell since the barrier before the last of them.
#[derive(Clone, Copy, Default)]
struct History {
    /// The clock at the last one; zero if there was none.
    time: u32,
    /// One bit for each warp that made one.
    warps: u32,
    line: u32,
    lane: u8,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Writer {
    #[default]
    Store,
    Atomic,
    CopyInFlight,
    Copy,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    reads: History,
    writes: History,
    writer: Writer,
    /// Whether this word's history is kept for each byte instead.
    split: bool,
    /// Asynchronous reads that were started and not yet waited for.
    reads_in_flight: u32,
}

/// Orders accesses. It ticks at every barrier and fence.
struct Clock {
    now: u32,
    barrier: u32,
    warp_barrier: [u32; MAX_WARPS],
    proxy_fence: [u32; MAX_WARPS],
    lanes: u32,
    lockstep: bool,
}

impl Clock {
    fn new(lanes: u32, lockstep: bool) -> Self {
        Self {
            now: 1,
            barrier: 1,
            warp_barrier: [0; MAX_WARPS],
            proxy_fence: [0; MAX_WARPS],
            lanes,
            lockstep,
        }
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// Whether another lane of `who`'s warp may still be making the last access of `history`.
    #[inline]
    fn lane_unordered(&self, history: &History, who: Accessor) -> bool {
        !self.lockstep
            && (history.lane != who.lane || who.lane == Accessor::MANY_LANES)
            && history.time >= self.warp_barrier[usize::from(who.warp)]
    }

    /// Whether some access in `history` is not ordered before `who`'s.
    #[inline]
    fn any_unordered(&self, history: &History, who: Accessor) -> bool {
        history.time >= self.barrier && (history.warps != 1 << who.warp || self.lane_unordered(history, who))
    }

    /// Whether a read by `who` may miss `writes`. Several writers stored the same value, so any one of them will do.
    #[inline]
    fn may_miss(&self, writes: &History, who: Accessor) -> bool {
        let by_other_lane = || writes.lane != Accessor::MANY_LANES && self.lane_unordered(writes, who);
        writes.time >= self.barrier && (writes.warps & 1 << who.warp == 0 || by_other_lane())
    }

    #[inline]
    fn record(&self, history: &mut History, who: Accessor) {
        let recent = history.time >= self.barrier;
        let other_lane = recent && history.lane != who.lane && history.time >= self.warp_barrier[usize::from(who.warp)];
        history.lane = if other_lane { Accessor::MANY_LANES } else { who.lane };
        history.warps = if recent { history.warps } else { 0 } | 1 << who.warp;
        history.time = self.now;
        history.line = who.line;
    }

    #[cold]
    fn race(&self, address: u32, who: Accessor, action: &str, earlier: &History, earlier_action: &str) -> Fault {
        let other = match earlier.warps & !(1 << who.warp) {
            0 if earlier.lane == Accessor::MANY_LANES => "another lane of this warp".to_owned(),
            0 => format!("thread {}", u32::from(who.warp) * self.lanes + u32::from(earlier.lane)),
            others => format!("warp {}", others.trailing_zeros()),
        };
        let line = earlier.line;
        let message = format!(
            "race: this {action} shared byte {address}, which {other} {earlier_action} at assembly line {line}, \
             with no barrier between"
        );
        Fault::new(FaultKind::Race, message).related_to(line)
    }

    #[inline]
    fn check_read(&self, cell: &Cell, address: u32, who: Accessor) -> Result<(), Fault> {
        if cell.writer == Writer::CopyInFlight {
            Err(not_waited_for(address, "copy into", cell.writes.line))
        } else if self.may_miss(&cell.writes, who)
            || cell.writer == Writer::Atomic && self.any_unordered(&cell.writes, who)
        {
            Err(self.race(address, who, "reads", &cell.writes, "wrote"))
        } else {
            Ok(())
        }
    }

    /// `unchanged` says that the bytes already hold the value written. Threads that hold copies of one element all
    /// store it, which is harmless; but a value left over from before the last barrier excuses nothing.
    #[inline]
    fn write(
        &self,
        cell: &mut Cell,
        address: u32,
        who: Accessor,
        writer: Writer,
        unchanged: bool,
    ) -> Result<(), Fault> {
        let repeated = unchanged && cell.writer == writer && cell.writes.time >= self.barrier;
        let atomics = writer == Writer::Atomic && cell.writer == Writer::Atomic;
        if !repeated {
            if cell.writer == Writer::CopyInFlight {
                return Err(not_waited_for(address, "copy into", cell.writes.line));
            } else if cell.reads_in_flight > 0 {
                return Err(not_waited_for(address, "asynchronous read of", cell.reads.line));
            } else if self.any_unordered(&cell.reads, who) {
                return Err(self.race(address, who, "writes", &cell.reads, "read"));
            } else if !atomics && self.any_unordered(&cell.writes, who) {
                return Err(self.race(address, who, "writes", &cell.writes, "wrote"));
            } else if !atomics {
                cell.writes.time = 0;
            }
        }
        self.record(&mut cell.writes, who);
        cell.writer = writer;
        Ok(())
    }

    /// The asynchronous proxy sees an ordinary store once the writer or the reader has fenced after it.
    #[inline]
    fn check_proxy(&self, cell: &Cell, address: u32, who: Accessor) -> Result<(), Fault> {
        let History { time, warps, line, .. } = cell.writes;
        let fenced = |warp: usize| self.proxy_fence[warp] > time;
        if cell.writer == Writer::Copy || time == 0 || fenced(who.warp.into()) || fenced(warps.ilog2() as usize) {
            return Ok(());
        }
        let message =
            format!("shared byte {address} was stored at assembly line {line}, with no fence.proxy.async since");
        Err(Fault::new(FaultKind::Hazard, message).related_to(line))
    }
}

#[cold]
fn not_waited_for(address: u32, operation: &str, line: u32) -> Fault {
    let message = format!("the {operation} shared byte {address}, started at assembly line {line}, was not waited for");
    Fault::new(FaultKind::MissingWait, message).related_to(line)
}

/// A history for each word, or for each byte of a word that was ever accessed in part.
struct Cells {
    words: Vec<Cell>,
    bytes: Vec<Cell>,
}

impl Cells {
    /// Calls `visit` with each cell that `range` covers, and the cell's bytes.
    #[inline]
    fn visit(
        &mut self,
        range: Range<usize>,
        mut visit: impl FnMut(&mut Cell, Range<usize>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for index in range.start / WORD..range.end.div_ceil(WORD) {
            let whole = index * WORD..(index + 1) * WORD;
            let part = range.start.max(whole.start)..range.end.min(whole.end);
            let word = &mut self.words[index];
            if !word.split {
                if part == whole {
                    visit(word, part)?;
                    continue;
                }
                if self.bytes.len() < whole.end {
                    self.bytes.resize(whole.end, Cell::default());
                }
                self.bytes[whole].fill(*word);
                word.split = true;
            }
            for byte in part {
                visit(&mut self.bytes[byte], byte..byte + 1)?;
            }
        }
        Ok(())
    }
}

/// One program's shared memory. Every `align` is a power of two that the address must be a multiple of.
pub(crate) struct SharedMemory {
    data: Vec<u8>,
    cells: Cells,
    clock: Clock,
}

impl SharedMemory {
    /// `lockstep` says that the `lanes` lanes of a warp see each other's accesses in program order, with no barrier.
    pub(crate) fn new(size: u32, lanes: u32, lockstep: bool) -> Self {
        let cells = Cells {
            words: vec![Cell::default(); (size as usize).div_ceil(WORD)],
            bytes: Vec::new(),
        };
        Self {
            data: vec![POISON; size as usize],
            cells,
            clock: Clock::new(lanes, lockstep),
        }
    }

    pub(super) fn reset(&mut self) {
        self.data.fill(POISON);
        self.cells.words.fill(Cell::default());
        self.clock = Clock::new(self.clock.lanes, self.clock.lockstep);
    }

    pub(super) fn contents(&self) -> &[u8] {
        &self.data
    }

    pub(super) fn barrier(&mut self) {
        self.clock.barrier = self.clock.tick();
    }

    /// Orders the accesses of one warp's lanes.
    pub(crate) fn warp_barrier(&mut self, warp: u8) {
        self.clock.warp_barrier[usize::from(warp)] = self.clock.tick();
    }

    /// Lets asynchronous reads see the stores so far.
    pub(crate) fn proxy_fence(&mut self, warp: u8) {
        self.clock.proxy_fence[usize::from(warp)] = self.clock.tick();
    }

    #[inline]
    fn locate(&self, address: u32, size: usize, align: usize) -> Result<Range<usize>, Fault> {
        let start = address as usize;
        let length = self.data.len();
        if start > length || size > length - start {
            let message = format!(
                "{size}-byte access at byte {} of {length} bytes of shared memory",
                address as i32
            );
            Err(Fault::new(FaultKind::OutOfBounds, message))
        } else if start & (align - 1) != 0 {
            Err(Fault::new(
                FaultKind::Misaligned,
                format!("shared address {address} is not aligned to {align} bytes"),
            ))
        } else {
            Ok(start..start + size)
        }
    }

    pub(crate) fn read(&mut self, who: Accessor, address: u32, size: usize, align: usize) -> Result<&[u8], Fault> {
        let range = self.locate(address, size, align)?;
        self.cells.visit(range.clone(), |cell, bytes| {
            self.clock.check_read(cell, bytes.start as u32, who)?;
            self.clock.record(&mut cell.reads, who);
            Ok(())
        })?;
        Ok(&self.data[range])
    }

    pub(crate) fn write(&mut self, who: Accessor, address: u32, data: &[u8], align: usize) -> Result<(), Fault> {
        self.store(who, address, data, align, Writer::Store)
    }

    fn store(&mut self, who: Accessor, address: u32, data: &[u8], align: usize, writer: Writer) -> Result<(), Fault> {
        let range = self.locate(address, data.len(), align)?;
        let unchanged = self.data[range.clone()] == *data;
        self.cells.visit(range.clone(), |cell, bytes| {
            self.clock.write(cell, bytes.start as u32, who, writer, unchanged)
        })?;
        self.data[range].copy_from_slice(data);
        Ok(())
    }

    /// The bytes for an atomic to update. Atomics do not race with each other.
    pub(crate) fn atomic(&mut self, who: Accessor, address: u32, size: usize) -> Result<&mut [u8], Fault> {
        let range = self.locate(address, size, size)?;
        self.cells.visit(range.clone(), |cell, bytes| {
            self.clock.write(cell, bytes.start as u32, who, Writer::Atomic, false)
        })?;
        Ok(&mut self.data[range])
    }

    /// Starts an asynchronous copy of `data`. Nothing may touch its bytes until [`Self::finish_copy`].
    pub(crate) fn start_copy(&mut self, who: Accessor, address: u32, data: &[u8], align: usize) -> Result<(), Fault> {
        self.store(who, address, data, align, Writer::CopyInFlight)
    }

    /// `who` has waited for its copy, which now counts as a store that it has just made.
    pub(crate) fn finish_copy(&mut self, who: Accessor, address: u32, size: usize) -> Result<(), Fault> {
        self.cells.visit(self.locate(address, size, 1)?, |cell, _| {
            cell.writer = Writer::Copy;
            self.clock.record(&mut cell.writes, who);
            Ok(())
        })
    }

    /// Starts a read through the asynchronous proxy. Nothing may write its bytes until [`Self::finish_read`].
    pub(crate) fn start_read(&mut self, who: Accessor, address: u32, size: usize) -> Result<&[u8], Fault> {
        let range = self.locate(address, size, 1)?;
        self.cells.visit(range.clone(), |cell, bytes| {
            self.clock.check_read(cell, bytes.start as u32, who)?;
            self.clock.check_proxy(cell, bytes.start as u32, who)?;
            cell.reads.line = who.line;
            cell.reads_in_flight = cell.reads_in_flight.saturating_add(1);
            Ok(())
        })?;
        Ok(&self.data[range])
    }

    /// `who` has waited for its read, which now counts as one that it has just made.
    pub(crate) fn finish_read(&mut self, who: Accessor, address: u32, size: usize) -> Result<(), Fault> {
        self.cells.visit(self.locate(address, size, 1)?, |cell, _| {
            cell.reads_in_flight = cell.reads_in_flight.saturating_sub(1);
            self.clock.record(&mut cell.reads, who);
            Ok(())
        })
    }
}
