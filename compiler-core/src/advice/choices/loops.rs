//! Which loops are pipelined, and which of their loads.

use cranelift_entity::SecondaryMap;

use super::{
    Kernel,
    kernel::{filled_tile, is_dot, is_loop},
    prefetch::{self, Timing},
};
use crate::{
    Diagnostic, RemarkKind,
    ir::{Effects, Op, OpId, OpKind},
    prose,
};

/// Each load is held against every use of its buffer. Real loops have a few dozen ops that load or read.
const MOST_ACCESSES: usize = 500;

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut bodies: SecondaryMap<OpId, Vec<OpId>> = SecondaryMap::new();
    for &op in &kernel.ops {
        if let Some(within) = kernel.positions[op].in_loop {
            bodies[within].push(op);
        }
    }
    let takes_tile = |op: &&Op| op.operands.iter().any(|&operand| kernel.buffer_of(operand).is_some());
    let accesses = kernel
        .each_op()
        .filter(takes_tile)
        .filter(|op| filled_tile(op).is_some() || is_dot(op));
    if accesses.count() > MOST_ACCESSES {
        return Vec::new();
    }
    let loops = kernel.ops.iter().filter(|&&op| is_loop(&kernel.function[op]));
    loops.filter_map(|&id| explain(kernel, id, &bodies[id])).collect()
}

/// `body` has the loop's ops, without those of any loop within it. Nothing is said where it cannot be told.
fn explain(kernel: &Kernel, id: OpId, body: &[OpId]) -> Option<Diagnostic> {
    let function = kernel.function;
    let loads = body.iter().filter(|&&op| prefetch::is_load(function, &function[op]));
    let loads: Vec<(&Op, Timing)> = loads
        .map(|&load| (&function[load], prefetch::timing(kernel, load, id)))
        .filter(|(_, timing)| *timing != Timing::Prologue)
        .collect();
    let early: Vec<u32> = loads.iter().filter_map(|&(_, timing)| stages(timing)).collect();
    let span = function[id].span;

    let remark = if let Some(&most) = early.iter().max() {
        let all = prose::count(loads.len() as u64, "load");
        let message = format!(
            "this loop is pipelined in {}, with {} of its {all} started early",
            prose::count(most, "stage"),
            early.len()
        );
        Diagnostic::remark("loop-pipelined", RemarkKind::Passed, span, message).field("stages", most)
    } else if let Some(slots) = slots_filled_by_others(kernel, body) {
        let message = format!(
            "this loop is pipelined in {}: it reads what other warps load for it",
            prose::count(slots, "stage")
        );
        Diagnostic::remark("loop-pipelined", RemarkKind::Passed, span, message).field("stages", slots)
    } else if loads.iter().any(|(_, timing)| *timing == Timing::Unknown) {
        return None;
    } else {
        not_pipelined(kernel, id, body, loads.len())
    };
    Some(loads.iter().fold(remark, |remark, &(load, timing)| {
        remark.label(load.span, describe_load(load, timing))
    }))
}

/// How many trips' worth of a load can be under way or in use at once, if it starts early.
fn stages(timing: Timing) -> Option<u32> {
    match timing {
        Timing::Ahead { trips, .. } => Some(trips + 1),
        Timing::ForOtherWarps { slots } => Some(slots),
        Timing::SameTrip | Timing::Prologue | Timing::Unknown => None,
    }
}

/// The most slots of any buffer that `body` reads, and that a loop in another partition loads into.
fn slots_filled_by_others(kernel: &Kernel, body: &[OpId]) -> Option<u32> {
    let function = kernel.function;
    let partition = kernel.positions[*body.first()?].partition;
    let readers = body
        .iter()
        .map(|&op| &function[op])
        .filter(|op| op.kind.effects().contains(Effects::READS_SHARED));
    let mut buffers: Vec<_> = readers
        .flat_map(|op| &op.operands)
        .filter_map(|&tile| kernel.buffer_of(tile))
        .collect();
    tiny_sort::stable::sort(&mut buffers);
    buffers.dedup();
    let loads_elsewhere = |&user: &OpId| {
        let position = kernel.positions[user];
        position.partition != partition && position.in_loop.is_some() && prefetch::is_load(function, &function[user])
    };
    let rings = buffers
        .into_iter()
        .filter(|&buffer| !kernel.is_mbarrier(buffer) && kernel.users_of(buffer).iter().any(loads_elsewhere));
    rings.map(|buffer| function.ty(buffer).slots()).max()
}

fn not_pipelined(kernel: &Kernel, id: OpId, body: &[OpId], loads: usize) -> Diagnostic {
    let op = &kernel.function[id];
    let has = |test: fn(&Op) -> bool| body.iter().any(|&inner| test(&kernel.function[inner]));
    let reason = match loads {
        0 if has(is_loop) => "it has no tensor loads but those of the loop within it",
        0 => "it loads no tensor",
        _ => "each trip waits for its own loads",
    };
    let is_expected = loads == 0 || has(is_loop) || !has(is_dot);
    let kind = if is_expected {
        RemarkKind::Analysis
    } else {
        RemarkKind::Missed
    };
    let remark = Diagnostic::remark(
        "loop-not-pipelined",
        kind,
        op.span,
        format!("this loop is not pipelined: {reason}"),
    );
    match op.kind {
        _ if loads == 0 => remark,
        OpKind::While => remark.note("Triton does not pipeline a while loop"),
        _ if has(is_loop) => remark.note("Triton pipelines only innermost loops, and this one holds another"),
        OpKind::For(settings) if settings.num_stages.is_none() && !has(is_dot) => {
            remark.note("Triton pipelines a loop with no dot only if it asks, with `tl.range(.., num_stages=N)`")
        }
        _ => remark,
    }
}

fn describe_load(load: &Op, timing: Timing) -> String {
    let means = match load.kind {
        OpKind::Tma(_) => "by TMA",
        OpKind::Shared(_) => "by an asynchronous copy",
        _ => "through registers",
    };
    match timing {
        Timing::Ahead { trips, slots } => {
            let ring = slots.map_or(String::new(), |slots| {
                format!(", into a buffer of {}", prose::count(slots, "slot"))
            });
            format!("loaded {} ahead {means}{ring}", prose::count(trips, "trip"))
        }
        Timing::ForOtherWarps { slots } => {
            format!(
                "loaded {means} for other warps, into a buffer of {}",
                prose::count(slots, "slot")
            )
        }
        Timing::SameTrip => "not started early: the trip that loads it uses it".into(),
        Timing::Prologue | Timing::Unknown => "Tilescope cannot tell which trip this load is for".into(),
    }
}
