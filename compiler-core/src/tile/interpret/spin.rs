//! Telling that a loop will never end.
//!
//! A `while` loop is endless once a trip begins as an earlier one did, with memory unchanged between them. Only the
//! carried values that steer the loop are compared, so a count of the tries does not hide that it spins.

use rustc_hash::FxHashSet;

use super::{Data, Ran, Values};
use crate::{
    Diagnostic,
    ir::{Def, Function, Op, Value},
};

/// The most trips of one `scf.while` or cycle of branches. An endless one would take a minute to use up the steps.
pub(super) const MAX_TRIPS: u32 = 1 << 22;
/// Most loops end before this, and are never looked into.
const FIRST_WATCHED_TRIP: u32 = 64;

const ONE_AFTER_ANOTHER: &str = "programs run one after another here, so one that waits for a later one never ends";

pub(super) fn too_many_trips<T>(op: &Op) -> Ran<T> {
    let error = Diagnostic::error(
        "step-limit",
        op.span,
        format!("this loop did not end within {MAX_TRIPS} trips"),
    );
    Err(Box::new(error.note(ONE_AFTER_ANOTHER)))
}

/// Watches one run of a `while` loop.
#[derive(Default)]
pub(super) struct SpinDetector {
    /// Positions among the carried values.
    steering: Vec<usize>,
    /// From the last trip whose number is a power of two, so that a cycle of any length comes round to it in the end.
    earlier: Option<Trip>,
}

struct Trip {
    carried: Values,
    memory_changes: u64,
}

impl SpinDetector {
    /// To be called as each trip begins. `memory_changes` counts the elements that the launch has changed so far.
    pub(super) fn check(
        &mut self,
        function: &Function,
        op: &Op,
        trip: u32,
        carried: &[Data],
        memory_changes: u64,
    ) -> Ran<()> {
        if let Some(earlier) = &self.earlier
            && earlier.memory_changes == memory_changes
            && self.steering.iter().all(|&at| *earlier.carried[at] == *carried[at])
        {
            let message = "this loop never ends: it repeats an earlier trip, and memory has not changed since";
            let error = Diagnostic::error("step-limit", op.span, message).field("endless", true);
            return Err(Box::new(error.note(ONE_AFTER_ANOTHER)));
        }
        if trip == FIRST_WATCHED_TRIP {
            self.steering = steering_values(function, op);
        }
        if trip >= FIRST_WATCHED_TRIP && trip.is_power_of_two() {
            self.earlier = Some(Trip {
                carried: carried.into(),
                memory_changes,
            });
        }
        Ok(())
    }
}

/// The positions of the carried values on which the loop's condition or one of its effects may depend.
fn steering_values(function: &Function, op: &Op) -> Vec<usize> {
    let [before, after] = [op.regions[0], op.regions[1]];
    let [condition, end] = [before, after].map(|block| function.terminator(block));
    let inside: FxHashSet<_> = [before, after]
        .into_iter()
        .flat_map(|block| function.walk(block))
        .collect();

    // The terminators of inner regions are not pure, so whatever such a region yields counts too.
    let effects = inside
        .iter()
        .filter(|&&id| id != condition && id != end && !function[id].kind.is_pure());
    let mut pending: Vec<Value> = effects.flat_map(|&id| function[id].operands.iter().copied()).collect();
    pending.push(function[condition].condition());

    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !needed.insert(value) {
            continue;
        }
        match function.values[value].def {
            Def::Argument(block, at) if block == before => pending.push(function[end].operands[at]),
            Def::Argument(block, at) if block == after => pending.push(function[condition].operands[at + 1]),
            Def::Result(source, _) if inside.contains(&source) => pending.extend(&function[source].operands),
            _ => {}
        }
    }
    let carried = &function[before].args;
    (0..carried.len()).filter(|&at| needed.contains(&carried[at])).collect()
}
