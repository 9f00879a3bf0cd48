//! Software pipelining: starts the loads of later trips while a loop works on this one.
//!
//! A load that goes straight into shared memory, or that the first dot waits for, becomes an asynchronous copy into a
//! ring of buffers, where the target has such copies. Any other is fetched one trip ahead, into registers.

mod ahead;
mod apart;
mod decide;
mod delay;
mod overlap;
mod remarks;
mod room;
mod schedule;
pub(crate) mod unroll;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use self::decide::{Obstacle, Pipeline};
use super::{Context, rewrite::rebuild};
use crate::ir::{Function, OpId, OpKind, Users};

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
    let mut loops = function.walk(function.entry());
    loops.retain(|&id| matches!(function[id].kind, OpKind::For(_) | OpKind::While) && !specialised.contains(id));
    let decisions = decide_all(function, cx, &users, &loops);

    rebuild(function, |function, block, id, replacements| {
        if let Some(decision) = decisions.get(&id) {
            cx.reports
                .diagnostics
                .push(remarks::explain(function, cx, id, decision));
            if let Ok(pipeline) = decision {
                cx.reports
                    .diagnostics
                    .extend(remarks::explain_wait(function, id, pipeline));
                cx.reports
                    .assumed_apart
                    .extend(apart::assumptions(function, id, pipeline));
                return schedule::apply(function, cx.settings.target, block, id, pipeline, replacements);
            }
        }
        function.blocks[block].ops.push(id);
    });
    super::simplify::run(function);
}

type Decisions = FxHashMap<OpId, Result<Pipeline, Obstacle>>;

/// Decides with the stages that were asked for, and again if others suit the kernel better.
fn decide_all(function: &Function, cx: &mut Context, users: &Users, loops: &[OpId]) -> Decisions {
    let decide_each = |cx: &Context, stages: u32| -> Decisions {
        let decide = |&id: &OpId| (id, decide::decide(function, cx, users, id, stages));
        loops.iter().map(decide).collect()
    };
    let decisions = decide_each(cx, cx.settings.num_stages);
    let pipelined = Vec::from_iter(loops.iter().filter_map(|id| Some((*id, decisions[id].as_ref().ok()?))));
    let Some(restaging) = room::reconsider(function, cx, &pipelined) else {
        return decisions;
    };
    let (asked, stages) = (cx.settings.num_stages, restaging.stages);
    cx.budget.restaged_for = Some(restaging.programs);
    if let Some(registers) = restaging.registers {
        cx.settings.max_registers = Some(registers);
        cx.reports.limits_registers = true;
    }
    if stages == asked {
        return decisions;
    }
    let remark = remarks::explain_restaging(function, pipelined[0].0, asked, stages);
    cx.reports.diagnostics.push(remark);
    decide_each(cx, stages)
}
