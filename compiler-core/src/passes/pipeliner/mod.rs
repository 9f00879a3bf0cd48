//! Software pipelining: starts the loads of later trips while a loop works on this one.
//!
//! A load that goes straight into shared memory, or that the first dot waits for, becomes an asynchronous copy into a
//! ring of buffers, where the target has such copies. Any other is fetched one trip ahead, into registers.

mod ahead;
mod apart;
mod decide;
mod overlap;
mod remarks;
mod schedule;
pub(crate) mod unroll;

use cranelift_entity::EntitySet;

use super::{Context, rewrite::rebuild};
use crate::ir::{Function, OpId, OpKind};

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    if cx.settings.is_staged {
        return;
    }
    let users = function.users();
    // These loops have been scheduled already.
    let specialisations = function.walk(function.entry()).into_iter().map(|op| &function[op]);
    let regions = specialisations
        .filter(|op| matches!(op.kind, OpKind::WarpSpecialize(_)))
        .flat_map(|op| &op.regions);
    let specialised: EntitySet<OpId> = regions.fold(EntitySet::new(), |mut set, &region| {
        set.extend(function.walk(region));
        set
    });
    rebuild(function, |function, block, id, replacements| {
        if matches!(function[id].kind, OpKind::For(_) | OpKind::While) && !specialised.contains(id) {
            let decision = decide::decide(function, cx, &users, id);
            cx.reports
                .diagnostics
                .push(remarks::explain(function, cx, id, &decision));
            if let Ok(pipeline) = decision {
                cx.reports
                    .diagnostics
                    .extend(remarks::explain_wait(function, id, &pipeline));
                cx.reports
                    .assumed_apart
                    .extend(apart::assumptions(function, id, &pipeline));
                return schedule::apply(function, cx.settings.target, block, id, &pipeline, replacements);
            }
        }
        function.blocks[block].ops.push(id);
    });
    super::simplify::run(function);
}
