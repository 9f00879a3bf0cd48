//! Telling that a program will never end.
//!
//! Emulation is deterministic. So a program that comes back to a state that it has been in, with global memory
//! unchanged since, goes round for ever.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Machine, Stop, Warp};

/// A state is slow to hash, so none is until a program has gone this many steps without changing global memory...
const QUIET_STEPS: u64 = 1 << 20;
/// ...and then one in this many steps.
const STEPS_BETWEEN_SAMPLES: u64 = 1 << 16;

/// Watches one program.
pub(super) struct SpinDetector {
    memory_changes: u64,
    next_sample: u64,
    /// The fingerprints of states since global memory last changed.
    seen: HashSet<u64>,
}

impl SpinDetector {
    pub(super) fn new(machine: &Machine) -> Self {
        Self {
            memory_changes: machine.global.changes,
            next_sample: machine.steps + QUIET_STEPS,
            seen: HashSet::new(),
        }
    }

    /// To be asked after each round of turns, with where each warp stopped.
    pub(super) fn is_spinning(&mut self, machine: &Machine, warps: &[impl Warp], stops: &[Stop]) -> bool {
        if machine.global.changes != self.memory_changes {
            *self = Self::new(machine);
        }
        if machine.steps < self.next_sample {
            return false;
        }
        self.next_sample = machine.steps + STEPS_BETWEEN_SAMPLES;
        !self.seen.insert(fingerprint(machine, warps, stops))
    }
}

/// Warps that poll an mbarrier take only a few steps in a round, and are given this many rounds before a state is hashed.
const QUIET_ROUNDS: u64 = 64;

/// Tells sooner of a program whose warps all poll in vain, or stand at barriers.
#[derive(Default)]
pub(super) struct StallDetector {
    /// The time, and the count of changes to global memory. While neither moves, nothing has been signalled.
    progress: (u32, u64),
    rounds: u64,
    seen: HashSet<u64>,
}

impl StallDetector {
    /// To be asked after each round that left every warp waiting.
    pub(super) fn is_stalled(&mut self, machine: &Machine, warps: &[impl Warp], stops: &[Stop]) -> bool {
        let progress = (machine.shared.order.now(), machine.global.changes);
        if progress != self.progress {
            *self = Self {
                progress,
                ..Self::default()
            };
        }
        self.rounds += 1;
        // Ever rarer samples cost little, should a warp be counting its tries.
        let is_sampled = self.rounds >= QUIET_ROUNDS && self.rounds.is_power_of_two();
        is_sampled && !self.seen.insert(fingerprint(machine, warps, stops))
    }
}

fn fingerprint(machine: &Machine, warps: &[impl Warp], stops: &[Stop]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (stops, machine.shared.contents()).hash(&mut hasher);
    machine.barriers.fingerprint(&mut hasher);
    warps.iter().for_each(|warp| warp.fingerprint(&mut hasher));
    hasher.finish()
}
