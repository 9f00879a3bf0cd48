//! Countdowns until a register may be touched.

use std::ops::Range;

use crate::backend::amdgcn::machine::physical;

/// Several countdowns for each register.
pub(super) struct Timers {
    pub clock: u32,
    pub deadlines: Vec<[u32; physical::COUNT]>,
}

impl Timers {
    pub(super) fn new(count: usize) -> Self {
        Self {
            clock: 0,
            deadlines: vec![[0; physical::COUNT]; count],
        }
    }

    pub(super) fn start(&mut self, timer: usize, registers: Range<usize>, ticks: u32) {
        let deadline = self.clock + ticks;
        self.deadlines[timer][registers]
            .iter_mut()
            .for_each(|old| *old = deadline.max(*old));
    }

    /// The most that is left on any of `registers`.
    pub(super) fn left(&self, timer: usize, registers: Range<usize>) -> u32 {
        self.deadlines[timer][registers]
            .iter()
            .fold(self.clock, |latest, &deadline| latest.max(deadline))
            - self.clock
    }

    pub(super) fn clear(&mut self, timer: usize, registers: Range<usize>) {
        self.deadlines[timer][registers].fill(0);
    }

    pub(super) fn save(&self) -> Vec<u8> {
        self.deadlines
            .as_flattened()
            .iter()
            .map(|deadline| deadline.saturating_sub(self.clock).min(255) as u8)
            .collect()
    }

    pub(super) fn restore(&mut self, state: &[u8]) {
        self.clock = 0;
        self.deadlines
            .as_flattened_mut()
            .iter_mut()
            .zip(state)
            .for_each(|(deadline, &left)| *deadline = left.into());
    }
}
