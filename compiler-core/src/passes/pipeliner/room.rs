//! What a pipelined loop takes of a core, and when another number of stages than was asked for suits wgmma better.

use rustc_hash::FxHashSet;

use super::decide::{Load, Overlap, Pipeline, buffer_of, is_ring};
use crate::{
    ir::{Elem, Function, OpId, OpKind, Value},
    passes::Context,
};

/// For addresses, counters and what is in the middle of being computed.
const SPARE_REGISTERS: u32 = 24;
/// Under a limit that a wgmma's operands exceed, ptxas fails and does not spill.
const LEAST_REGISTER_LIMIT: u32 = 128;

/// The stages that the loops get, and the programs that a core is to hold with them.
#[derive(Clone, Copy)]
pub(super) struct Restaging {
    pub stages: u32,
    pub programs: u32,
    /// What a thread's registers must be held to for that, if ptxas could take more.
    pub registers: Option<u32>,
}

/// The tiles that a loop holds.
pub(super) struct Footprint {
    /// Of shared memory, for each stage and besides.
    stage_bytes: u32,
    other_bytes: u32,
    /// For what it carries or is given, and for the results of dots that it does not carry.
    registers: u32,
}

impl Footprint {
    pub(super) fn of(function: &Function, id: OpId, loads: &[Load]) -> Self {
        let body = function[id].regions[0];
        let bytes = |value: Value| function.ty(value).count() * function.ty(value).elem.storage().bytes();
        let ops = function.walk(body);
        let dots = || ops.iter().filter_map(|&op| function[op].as_dot());

        let tiles = dots().flat_map(|dot| dot.factors());
        let buffers = tiles
            .filter(|&tile| function.ty(tile).is_memdesc())
            .map(|tile| buffer_of(function, tile));
        let others: FxHashSet<Value> = buffers.filter(|&buffer| !is_ring(function, loads, buffer)).collect();
        let copies = loads.iter().filter(|load| load.is_copied());

        let yields = &function[function.terminator(body)].operands;
        let passing = dots().map(|dot| dot.result).filter(|result| !yields.contains(result));
        let given = function.free_values(body).into_iter();
        let is_data = |value: &Value| function.defining_op(*value).is_some_and(|op| !op.kind.is_pure());
        let held = yields.iter().copied().chain(passing).chain(given.filter(is_data));
        Self {
            stage_bytes: copies.map(|load| bytes(function[load.op].results[0])).sum(),
            other_bytes: others.into_iter().map(bytes).sum(),
            registers: held.map(|value| function.ty(value).registers()).sum(),
        }
    }

    /// How many programs a core has the shared memory for.
    pub(super) fn programs(&self, cx: &Context, stages: u32) -> u32 {
        let bytes = self.stage_bytes * stages + self.other_bytes;
        cx.settings.target.programs_with_shared(bytes)
    }

    /// Whether a core has the registers for so many programs, if each thread holds `more` besides.
    pub(super) fn has_registers_for(&self, cx: &Context, programs: u32, more: u32) -> bool {
        self.registers + more + SPARE_REGISTERS <= registers_for(cx, programs)
    }
}

/// The most that each thread can have if so many programs are to share a core.
fn registers_for(cx: &Context, programs: u32) -> u32 {
    cx.settings.target.register_limit(programs * cx.settings.num_warps)
}

/// `loops` are all that are pipelined, with the stages that were asked for.
pub(super) fn reconsider(function: &Function, cx: &Context, loops: &[(OpId, &Pipeline)]) -> Option<Restaging> {
    let asked = cx.settings.num_stages;
    let all = function.walk(function.entry());
    let mut plans = all.iter().filter_map(|&op| function[op].plan.as_ref()).peekable();
    let has_only_wgmma =
        plans.peek().is_some() && plans.all(|plan| plan.issue().is_async && !plan.uses_tensor_memory());
    let follows_option = |&(id, pipeline): &(OpId, &Pipeline)| {
        let has_own_stages = matches!(function[id].kind, OpKind::For(settings) if settings.num_stages.is_some());
        let is_outermost = function[function.entry()].ops.contains(&id);
        is_outermost && !has_own_stages && pipeline.stages == asked && pipeline.copies().next().is_some()
    };
    let has_partitions = all.iter().any(|&op| function[op].partitions().next().is_some());
    if has_partitions || !(cx.budget.may_restage && has_only_wgmma && loops.iter().all(follows_option)) {
        return None;
    }
    let footprint = |&(id, pipeline): &(OpId, &Pipeline)| Footprint::of(function, id, &pipeline.loads);
    let footprints: Vec<Footprint> = loops.iter().map(footprint).collect();
    let mut pipelines = loops.iter().map(|&(_, pipeline)| pipeline);
    let waits_for_slot = |pipeline: &Pipeline| pipeline.refills_running_slot() && !pipeline.uses_tma(function);
    if asked == 3 && pipelines.clone().all(waits_for_slot) {
        fourth_stage(cx, &footprints)
    } else if pipelines.all(|pipeline| pipeline.overlap != Overlap::All) {
        second_program(function, cx, &footprints)
    } else {
        None
    }
}

/// How many programs a core has the shared memory for, in the loop that takes most.
fn programs(cx: &Context, footprints: &[Footprint], stages: u32) -> u32 {
    let each = footprints.iter().map(|footprint| footprint.programs(cx, stages));
    each.min().unwrap_or(0)
}

/// With a fourth slot, copies need not wait for the running dot to give up its own.
fn fourth_stage(cx: &Context, footprints: &[Footprint]) -> Option<Restaging> {
    let [with_three, with_four] = [3, 4].map(|stages| programs(cx, footprints, stages));
    (with_four > 0 && with_four == with_three).then_some(Restaging {
        stages: 4,
        programs: with_four,
        registers: None,
    })
}

/// Two programs on a core each work while the other waits for a dot.
fn second_program(function: &Function, cx: &Context, footprints: &[Footprint]) -> Option<Restaging> {
    let asked = cx.settings.num_stages;
    let stages = (2..=asked)
        .rev()
        .find(|&stages| programs(cx, footprints, stages) >= 2)?;
    let limit = registers_for(cx, 2);

    // No tile, in the loops or outside them, may need the registers that this gives up.
    let is_small = |&value: &Value| {
        let ty = function.ty(value);
        !matches!(ty.elem, Elem::Scalar(scalar) if scalar.is_float()) || 2 * ty.registers() <= limit
    };
    let ops = function.walk(function.entry());
    let can_share = limit >= LEAST_REGISTER_LIMIT
        && cx.settings.max_registers.is_none()
        && footprints.iter().all(|it| it.has_registers_for(cx, 2, 0))
        && ops.iter().flat_map(|&op| &function[op].results).all(is_small);

    // ptxas takes all the registers that it is allowed, which must not cost a small loop its third program.
    let is_large = footprints.iter().any(|it| !it.has_registers_for(cx, 3, 0));
    let registers = (limit < registers_for(cx, 1)).then_some(limit);
    let changes = stages < asked || (is_large && registers.is_some());
    (can_share && changes).then_some(Restaging {
        stages,
        programs: 2,
        registers,
    })
}
