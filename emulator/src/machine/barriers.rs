//! A program's numbered barriers, each for all of its warps or for so many of them.

use std::hash::{DefaultHasher, Hash};

use super::order::{Clock, Order, Queue};
use crate::{Fault, FaultKind};

const BARRIERS: usize = 16;

/// A warp's coming to a barrier.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) barrier: u64,
    /// How many warps the barrier is for, if not for all.
    pub(crate) warps: Option<u32>,
    pub(crate) warp: u8,
    /// Whether the warp stays until the others have come.
    pub(crate) waits: bool,
    pub(crate) line: u32,
}

#[derive(Default)]
struct Barrier {
    expected: u32,
    arrived: u32,
    /// A bit for each warp that waits here.
    waiting: u32,
    /// The line of the first arrival.
    line: u32,
    clock: Clock,
}

#[derive(Default)]
pub(crate) struct Barriers {
    barriers: [Barrier; BARRIERS],
    program_warps: u32,
}

impl Barriers {
    pub(super) fn new(program_warps: u32) -> Self {
        Self {
            program_warps,
            ..Self::default()
        }
    }

    pub(crate) fn arrive(&mut self, arrival: Arrival, order: &mut Order) -> Result<(), Fault> {
        let number = arrival.barrier;
        if number >= BARRIERS as u64 {
            let message = format!("there is no barrier {number}: a program has {BARRIERS}");
            return Err(Fault::new(FaultKind::IllegalInstruction, message));
        }
        let barrier = &mut self.barriers[number as usize];
        let expected = arrival.warps.unwrap_or(self.program_warps);
        if barrier.arrived == 0 {
            barrier.expected = expected;
            barrier.line = arrival.line;
        } else if barrier.expected != expected {
            let message = format!(
                "this takes barrier {number} to be for {expected} warps, while assembly line {} takes it to be for {}",
                barrier.line, barrier.expected
            );
            return Err(Fault::new(FaultKind::Barrier, message).related_to(barrier.line));
        }
        order.drain(arrival.warp, Queue::Loads);
        order.release(arrival.warp, &mut barrier.clock);
        barrier.arrived += 1;
        barrier.waiting |= u32::from(arrival.waits) << arrival.warp;
        if barrier.arrived == expected {
            let Barrier { waiting, clock, .. } = std::mem::take(barrier);
            for warp in (0..self.program_warps as u8).filter(|warp| waiting >> warp & 1 == 1) {
                order.acquire(warp, &clock);
            }
        }
        Ok(())
    }

    /// The number of the barrier at which `warp` waits.
    pub(super) fn holding(&self, warp: usize) -> Option<usize> {
        self.barriers
            .iter()
            .position(|barrier| barrier.waiting >> warp & 1 == 1)
    }

    pub(super) fn is_for_all(&self, number: usize) -> bool {
        self.barriers[number].expected == self.program_warps
    }

    pub(super) fn describe(&self, number: usize) -> String {
        let Barrier { arrived, expected, .. } = self.barriers[number];
        format!("barrier {number}, which {arrived} of {expected} warps have reached")
    }

    pub(super) fn fingerprint(&self, hasher: &mut DefaultHasher) {
        for barrier in &self.barriers {
            (barrier.arrived, barrier.waiting).hash(hasher);
        }
    }
}
