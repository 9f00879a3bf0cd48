//! Blackwell's tensor memory: 128 lanes of 512 columns of 32 bits, with a history of who has touched them.

use std::hash::{DefaultHasher, Hash};
use std::ops::Range;

use crate::machine::{Accessor, Agent, Histories, Obstacle, Order, POISON, Queue, Stamp};
use crate::ptx::illegal;
use crate::{Fault, FaultKind};

const LANES: usize = 128;
const COLUMNS: usize = 512;
const MIN_ALLOCATION: usize = 32;
/// Every instruction touches whole bands of this many lanes, so a band of one column has one history.
const BAND: usize = 16;

#[derive(Clone, Copy)]
pub(in crate::ptx) struct TensorAddress {
    pub(in crate::ptx) lane: usize,
    pub(in crate::ptx) column: usize,
}

impl TensorAddress {
    pub(in crate::ptx) fn new(bits: u64) -> Self {
        Self {
            lane: usize::from((bits >> 16) as u16),
            column: usize::from(bits as u16),
        }
    }

    pub(in crate::ptx) fn moved(self, lanes: usize, columns: usize) -> Self {
        Self {
            lane: self.lane + lanes,
            column: self.column + columns,
        }
    }

    /// The region that starts here.
    pub(in crate::ptx) fn region(self, lanes: usize, columns: usize) -> Region {
        Region {
            lanes: self.lane..self.lane + lanes,
            columns: self.column..self.column + columns,
        }
    }
}

pub(in crate::ptx) struct Region {
    lanes: Range<usize>,
    columns: Range<usize>,
}

impl Region {
    /// The indices of its histories.
    fn cells(&self) -> impl Iterator<Item = usize> + use<> {
        let columns = self.columns.clone();
        let bands = self.lanes.start / BAND..self.lanes.end / BAND;
        bands.flat_map(move |band| columns.clone().map(move |column| band * COLUMNS + column))
    }
}

struct Allocation {
    columns: Range<usize>,
    line: u32,
}

#[derive(Default)]
pub(in crate::ptx) struct TensorMemory {
    /// A column at a time. It is empty until the first allocation.
    data: Vec<u32>,
    reads: Histories,
    writes: Histories,
    allocations: Vec<Allocation>,
    /// The line at which the program gave up its right to allocate.
    relinquished: Option<u32>,
}

impl TensorMemory {
    /// The first of `count` new columns, unless too few are free. They are taken from the top, so that code which takes
    /// its columns to start at zero goes wrong.
    pub(in crate::ptx) fn try_allocate(&mut self, count: usize, line: u32) -> Result<Option<usize>, Fault> {
        if !count.is_power_of_two() || !(MIN_ALLOCATION..=COLUMNS).contains(&count) {
            return Err(illegal(format!(
                "an allocation is a power of two from {MIN_ALLOCATION} to {COLUMNS} columns, not {count}"
            )));
        }
        if let Some(line) = self.relinquished {
            let message = format!("the program gave up its right to allocate at assembly line {line}");
            return Err(illegal(message).related_to(line));
        }
        if self.data.is_empty() {
            self.data = vec![u32::from_le_bytes([POISON; 4]); LANES * COLUMNS];
            self.reads.reset(LANES / BAND * COLUMNS);
            self.writes.reset(LANES / BAND * COLUMNS);
        }
        let is_free = |&first: &usize| (first..first + count).all(|column| !self.is_allocated(column));
        let first = (0..COLUMNS).step_by(count).rev().find(is_free);
        self.allocations.extend(first.map(|first| Allocation {
            columns: first..first + count,
            line,
        }));
        Ok(first)
    }

    fn is_allocated(&self, column: usize) -> bool {
        self.allocations
            .iter()
            .any(|allocation| allocation.columns.contains(&column))
    }

    pub(in crate::ptx) fn relinquish(&mut self, line: u32) {
        self.relinquished = Some(line);
    }

    pub(in crate::ptx) fn free(
        &mut self,
        start: TensorAddress,
        count: usize,
        who: Accessor,
        order: &Order,
    ) -> Result<(), Fault> {
        let region = start.region(LANES, count);
        let is_it = |allocation: &Allocation| allocation.columns == region.columns;
        let Some(index) = self.allocations.iter().position(is_it).filter(|_| start.lane == 0) else {
            return Err(illegal(format!(
                "no allocation of {count} columns starts at column {}",
                start.column
            )));
        };
        let agent = Agent::of(Queue::Warp, who.warp);
        for cell in region.cells() {
            self.overwrite(cell, "frees", agent, order)?;
        }
        self.allocations.remove(index);
        self.data[region.columns.start * LANES..region.columns.end * LANES].fill(u32::from_le_bytes([POISON; 4]));
        Ok(())
    }

    pub(super) fn check_all_freed(&self) -> Result<(), Fault> {
        match self.allocations.first() {
            Some(allocation) => {
                Err(illegal("the program ends without freeing this tensor memory").at_line(allocation.line))
            }
            None => Ok(()),
        }
    }

    pub(in crate::ptx) fn obstacle(&self, count: usize) -> Obstacle {
        let taken: usize = self.allocations.iter().map(|allocation| allocation.columns.len()).sum();
        Obstacle {
            kind: FaultKind::Deadlock,
            what: format!("{count} columns of tensor memory, where {taken} of {COLUMNS} are taken"),
        }
    }

    fn check_bounds(&self, Region { lanes, columns }: &Region) -> Result<(), Fault> {
        if lanes.start % BAND != 0 {
            let message = format!("lane {} of tensor memory is not a multiple of {BAND}", lanes.start);
            return Err(Fault::new(FaultKind::Misaligned, message));
        }
        let message = if lanes.end > LANES {
            format!(
                "this reaches lane {} of tensor memory, which has {LANES}",
                lanes.end - 1
            )
        } else if let Some(column) = columns.clone().find(|&column| !self.is_allocated(column)) {
            format!("column {column} of tensor memory is not allocated")
        } else {
            return Ok(());
        };
        Err(Fault::new(FaultKind::OutOfBounds, message))
    }

    /// Checks and records a read of `region` by `who`'s `queue`, which may then [`Self::get`] its cells.
    pub(in crate::ptx) fn read(
        &mut self,
        region: &Region,
        who: Accessor,
        queue: Queue,
        order: &Order,
    ) -> Result<(), Fault> {
        self.check_bounds(region)?;
        let agent = Agent::of(queue, who.warp);
        for cell in region.cells() {
            if let Some(write) = self.writes.find(cell, |write| !precedes(write, agent, order)) {
                return Err(conflict(cell, "reads", write, "writes", order));
            }
            self.reads.record(cell, order.stamp(who, agent), order);
        }
        Ok(())
    }

    /// Checks and records a write of `region` by `who`'s `queue`, which may then [`Self::set`] its cells.
    pub(in crate::ptx) fn write(
        &mut self,
        region: &Region,
        who: Accessor,
        queue: Queue,
        order: &Order,
    ) -> Result<(), Fault> {
        self.check_bounds(region)?;
        let agent = Agent::of(queue, who.warp);
        for cell in region.cells() {
            self.overwrite(cell, "writes", agent, order)?;
            self.writes.record(cell, order.stamp(who, agent), order);
        }
        Ok(())
    }

    /// Checks that the earlier accesses of `cell` come before `agent`'s, and forgets them.
    fn overwrite(&mut self, cell: usize, action: &str, agent: Agent, order: &Order) -> Result<(), Fault> {
        for (history, earlier_action) in [(&mut self.reads, "reads"), (&mut self.writes, "writes")] {
            if let Some(earlier) = history.find(cell, |access| !precedes(access, agent, order)) {
                return Err(conflict(cell, action, earlier, earlier_action, order));
            }
            history.clear(cell);
        }
        Ok(())
    }

    #[inline]
    pub(in crate::ptx) fn get(&self, at: TensorAddress) -> u32 {
        self.data[at.column * LANES + at.lane]
    }

    #[inline]
    pub(in crate::ptx) fn set(&mut self, at: TensorAddress, value: u32) {
        self.data[at.column * LANES + at.lane] = value;
    }

    pub(super) fn fingerprint(&self, hasher: &mut DefaultHasher) {
        (&self.data, self.allocations.len()).hash(hasher);
    }
}

/// Whether `earlier` is over before `agent` touches the cell. Each queue works in order, and the tensor core does so for
/// all the warps, if they gave it their work in a known order.
fn precedes(earlier: Stamp, agent: Agent, order: &Order) -> bool {
    let start = Stamp {
        agent: Agent::of(Queue::Warp, earlier.agent.warp()),
        ..earlier
    };
    let both_in_core = earlier.agent.is(Queue::TensorCore) && agent.is(Queue::TensorCore);
    earlier.agent == agent || order.has_seen(agent.warp(), if both_in_core { start } else { earlier })
}

#[cold]
fn conflict(cell: usize, action: &str, earlier: Stamp, earlier_action: &str, order: &Order) -> Fault {
    let warp = earlier.agent.warp();
    let (kind, lack) = if earlier.agent.is(Queue::TensorCore) {
        (FaultKind::MissingWait, "before a commit of that was waited for")
    } else if order.has_seen(warp, earlier) {
        (FaultKind::TensorMemoryRace, "with no barrier between its wait and this")
    } else if earlier.agent.is(Queue::TensorLoads) {
        (FaultKind::MissingWait, "with no tcgen05.wait::ld since")
    } else {
        (FaultKind::MissingWait, "with no tcgen05.wait::st since")
    };
    let message = format!(
        "this {action} column {} of tensor memory, which warp {warp} {earlier_action} at assembly line {}, {lack}",
        cell % COLUMNS,
        earlier.line
    );
    Fault::new(kind, message).related_to(earlier.line)
}
