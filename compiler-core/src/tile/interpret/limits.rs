//! What keeps a run from taking all the time or all the memory.

use std::hint::black_box;

use super::{Machine, Ran, fault};
use crate::ir::{Function, MAX_NESTING, Op};

/// The most elements that the values of one program may hold at a time, at eight bytes each.
const MAX_HELD_ELEMENTS: usize = 1 << 27;
/// Memory is looked for each time that the values grow by this many elements...
pub(super) const HELD_ELEMENTS_AT_A_TIME: usize = 1 << 21;
/// ...and this much must be free: enough for them, and for what an op on the largest tensors needs meanwhile.
const HEADROOM_BYTES: usize = 96 << 20;
/// What an op on few elements costs, in steps.
const LEAST_STEPS: u64 = 8;
/// The caller hears from a run each time that it has taken this many more steps.
pub(super) const STEPS_BETWEEN_NEWS: u64 = 1 << 18;

/// What `op` costs, apart from its regions and a dot's products.
fn steps_of(function: &Function, op: &Op) -> u64 {
    let elements = op
        .results
        .first()
        .or(op.operands.first())
        .map_or(1, |&value| function.ty(value).count());
    u64::from(elements).max(LEAST_STEPS)
}

impl Machine<'_> {
    /// Pays for `op`, and checks that the run may go on to it, `depth` regions deep.
    #[inline]
    pub(super) fn admit(&mut self, function: &Function, op: &Op, depth: usize) -> Ran<()> {
        self.spend(steps_of(function, op), op)?;
        if depth > 2 * MAX_NESTING {
            let message = format!("calls and regions nest more than {} deep here", 2 * MAX_NESTING);
            return fault("limit-exceeded", op, message);
        }
        if self.held > self.room {
            self.find_room(op)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: u64, op: &Op) -> Ran<()> {
        self.report.steps = self.report.steps.saturating_add(steps.max(LEAST_STEPS));
        if self.report.steps > self.next_pause {
            self.pause(op)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn pause(&mut self, op: &Op) -> Ran<()> {
        if self.report.steps > self.max_steps {
            return fault(
                "step-limit",
                op,
                format!("the launch did not end within {} steps", self.max_steps),
            );
        }
        if (self.watch)(self.programs_ended).is_break() {
            return fault("step-limit", op, "the run was stopped here");
        }
        self.next_pause = self.report.steps.saturating_add(STEPS_BETWEEN_NEWS).min(self.max_steps);
        Ok(())
    }

    /// An allocation that fails ends the process, so this asks ahead, in the one way that may fail gently.
    #[cold]
    fn find_room(&mut self, op: &Op) -> Ran<()> {
        if self.held > MAX_HELD_ELEMENTS {
            let message = format!("the program's values hold more than {MAX_HELD_ELEMENTS} elements");
            return fault("limit-exceeded", op, message);
        }
        if black_box(&mut Vec::<u8>::new())
            .try_reserve_exact(HEADROOM_BYTES)
            .is_err()
        {
            let message = format!(
                "there is not enough memory for the program's values, of {} elements",
                self.held
            );
            return fault("limit-exceeded", op, message);
        }
        self.room = (self.held + HELD_ELEMENTS_AT_A_TIME).min(MAX_HELD_ELEMENTS);
        Ok(())
    }

    /// A buffer's memory, which counts as held for the rest of the program.
    pub(super) fn zeroed_bytes(&mut self, length: usize, op: &Op) -> Ran<Vec<u8>> {
        let elements = length / size_of::<u64>();
        self.spend(elements as u64, op)?;
        self.held += elements;
        let mut bytes = Vec::new();
        if self.held > MAX_HELD_ELEMENTS || bytes.try_reserve_exact(length).is_err() {
            let message = format!("there is not enough memory for this buffer, of {length} bytes");
            return fault("limit-exceeded", op, message);
        }
        bytes.resize(length, 0);
        Ok(bytes)
    }

    /// Refuses now a loop whose remaining trips are sure to use up the steps.
    pub(super) fn afford(&self, function: &Function, op: &Op, trips: i128) -> Ran<()> {
        let each: u64 = function[op.regions[0]]
            .ops
            .iter()
            .map(|&op| steps_of(function, &function[op]))
            .sum();
        let limit = self.max_steps;
        if trips * i128::from(each) <= i128::from(limit - self.report.steps) {
            return Ok(());
        }
        let message = format!("this loop has {trips} more trips, so the launch cannot end within {limit} steps");
        fault("step-limit", op, message)
    }
}
