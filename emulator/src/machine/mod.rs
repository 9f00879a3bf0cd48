//! What both vendors' GPUs have in common: memories, barriers, a scheduler of warps, and counters.

mod barriers;
mod counters;
mod deadlock;
mod global;
mod history;
mod order;
mod races;
mod schedule;
mod shared;
mod spin;

pub(crate) use barriers::Arrival;
pub(crate) use deadlock::Obstacle;
pub(crate) use global::{GlobalMemory, MAX_BUFFERS};
pub(crate) use history::Histories;
pub(crate) use order::{Accessor, Agent, Clock, Order, Queue, Stamp};
pub(crate) use schedule::{Stop, Warp, Watch, run_grid};
pub(crate) use shared::SharedMemory;

use crate::{Fault, FaultKind, Launch, Report};

/// What memory and registers hold until they are written. Reading them is legal, since a kernel may discard the
/// value; but all ones is a NaN in nearly every float format, and an address in no buffer, so a use shows.
pub(crate) const POISON: u8 = 0xff;

/// A GPU's own printf buffer is bounded too.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// An empty vector with room for `count` items of a thread's state, of which a kernel can ask for a great deal.
pub(crate) fn reserve<T>(count: usize) -> Result<Vec<T>, Fault> {
    let mut items = Vec::new();
    match items.try_reserve_exact(count) {
        Ok(()) => Ok(items),
        Err(_) => Err(Fault::new(
            FaultKind::Launch,
            "there is not enough memory for the state of a program's threads",
        )),
    }
}

/// The state that the warps of a launch share.
pub(crate) struct Machine {
    pub(crate) global: GlobalMemory,
    /// The running program's shared memory.
    pub(crate) shared: SharedMemory,
    pub(crate) barriers: barriers::Barriers,
    pub(crate) counters: counters::Counters,
    output: String,
    warnings: Vec<Fault>,
    steps: u64,
}

impl Machine {
    /// Takes the contents of `buffers` until [`Self::finish`].
    pub(crate) fn new(launch: &Launch, buffers: &mut [Vec<u8>], lines: usize) -> Self {
        Self {
            global: GlobalMemory::new(buffers.iter_mut().map(std::mem::take).collect()),
            shared: SharedMemory::new(launch.shared_bytes, 32, true),
            barriers: barriers::Barriers::default(),
            counters: counters::Counters::new(launch.count_accesses, lines),
            output: String::new(),
            warnings: Vec::new(),
            steps: 0,
        }
    }

    /// Takes the `fault` of a load in which every active lane wants the `size` bytes at `address`. If they lie just past a
    /// buffer's end it becomes a warning, and the load should give zeros. Real kernels fetch one scale too many like
    /// this, and no GPU can notice.
    pub(crate) fn excuse_scalar_load(
        &mut self,
        fault: Fault,
        line: u32,
        address: u64,
        size: usize,
    ) -> Result<(), Fault> {
        if !self.global.is_padding(address, size) {
            return Err(fault);
        }
        if self.warnings.iter().all(|warning| warning.line != Some(line)) {
            self.warnings.push(fault.at_line(line));
        }
        Ok(())
    }

    pub(crate) fn print(&mut self, text: &str) {
        if self.output.len() < MAX_OUTPUT_BYTES {
            self.output.push_str(text);
            if self.output.len() >= MAX_OUTPUT_BYTES {
                self.output.push_str("[further output dropped]\n");
            }
        }
    }

    pub(crate) fn finish(self, buffers: &mut [Vec<u8>]) -> Report {
        for (buffer, contents) in buffers.iter_mut().zip(self.global.into_buffers()) {
            *buffer = contents;
        }
        Report {
            steps: self.steps,
            lines: self.counters.into_lines(),
            output: self.output,
            warnings: self.warnings,
        }
    }
}
