//! Which layout conversions remain. Triton removes them in three steps: the layouts of loads and dots flow forward; what
//! is cheap to compute again is computed in the layout that its user wants; and a conversion that is left moves up to
//! where it has fewer bytes to move, or to the load that feeds a dot.

mod cost;
mod hoist;
mod propagate;
mod recompute;

use super::{cleanup, draft::Draft};
use recompute::Recomputer;

/// Triton goes on until nothing changes, which takes three or four rounds.
const MOST_ROUNDS: usize = 10;

pub(super) fn remove(draft: &mut Draft) {
    if draft.conversions().is_empty() {
        return cleanup::remove_dead_carried(draft);
    }
    propagate::run(draft);
    cleanup::fold_conversions(draft);
    for _ in 0..MOST_ROUNDS {
        if !Recomputer::for_each_conversion(draft, Recomputer::recompute) {
            break;
        }
        cleanup::fold_conversions(draft);
    }
    Recomputer::for_each_conversion(draft, Recomputer::hoist_above_widening);
    Recomputer::for_each_conversion(draft, Recomputer::hoist_to_loads);
    cleanup::remove_dead_carried(draft);
    cleanup::fold_conversions(draft);
}
