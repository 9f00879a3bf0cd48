//! Whether a load in a loop is for a later trip.
//!
//! The IR does not say so. But a pipelined load leaves a mark: the same is done before the loop, for the first trips, and
//! what a trip loads is not what it reads.

use rustc_hash::FxHashSet;

use super::{
    Kernel,
    kernel::{Position, filled_tile},
};
use crate::ir::{Def, Elementwise, Function, Op, OpId, OpKind, SharedOp, Value};

/// How many ops deep two slots' numbers are compared, and a loaded value is followed.
const MOST_DEPTH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    /// It runs so many trips ahead, into a buffer of so many slots or else into registers.
    Ahead {
        trips: u32,
        slots: Option<u32>,
    },
    /// Another partition reads it, from a buffer of so many slots.
    ForOtherWarps {
        slots: u32,
    },
    SameTrip,
    /// It is one of the first loads of a pipelined loop within this one.
    Prologue,
    Unknown,
}

/// Whether `op` reads a tensor from global memory.
pub(super) fn is_load(function: &Function, op: &Op) -> bool {
    match op.kind {
        OpKind::Load(_) => function.ty(op.results[0]).is_tensor(),
        _ => op.global_address().is_some() && filled_tile(op).is_some(),
    }
}

/// For a load whose innermost loop is `within`.
pub(super) fn timing(kernel: &Kernel, load: OpId, within: OpId) -> Timing {
    let op = &kernel.function[load];
    if filled_tile(op).is_some() {
        return of_fill(kernel, load, within);
    }
    match destinations(kernel, op.results[0])[..] {
        [(user, _)] if kernel.function[user].kind == OpKind::Shared(SharedOp::Store) => of_fill(kernel, user, within),
        [(user, value)] if is_end_of(kernel.function, user, within) => of_carried(kernel, value, within),
        [(user, _)] if kernel.function[user].as_for().is_some() => Timing::Prologue,
        _ => Timing::SameTrip,
    }
}

/// Whether the op's result is its last operand, only placed or chosen otherwise.
fn passes_on(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::ConvertLayout
            | OpKind::Trans { .. }
            | OpKind::Reshape { .. }
            | OpKind::Shared(SharedOp::Alloc)
            | OpKind::Elementwise(Elementwise::Select)
    )
}

/// The ops that take `value` in the end, each with the form in which it does.
fn destinations(kernel: &Kernel, value: Value) -> Vec<(OpId, Value)> {
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![(value, 0)];
    while let Some((value, depth)) = pending.pop() {
        for &user in kernel.users[value].iter().filter(|&&user| seen.insert(user)) {
            let op = &kernel.function[user];
            if passes_on(op) && depth < MOST_DEPTH {
                pending.push((op.results[0], depth + 1));
            } else {
                found.push((user, value));
            }
        }
    }
    found
}

fn is_end_of(function: &Function, op: OpId, within: OpId) -> bool {
    function[within]
        .as_for()
        .is_some_and(|counted| function.terminator(counted.body) == op)
}

/// A load that only goes round the loop runs a trip ahead for each carried value that it passes through.
fn of_carried(kernel: &Kernel, mut value: Value, within: OpId) -> Timing {
    let function = kernel.function;
    let counted = function[within].for_loop();
    let yielded = &function[function.terminator(counted.body)].operands;
    for trips in 1..=MOST_DEPTH as u32 {
        let Some(at) = yielded.iter().position(|&other| other == value) else {
            break;
        };
        if !comes_from_load(function, counted.initial[at]) {
            break;
        }
        match destinations(kernel, function[counted.body].args[at + 1])[..] {
            [(user, next)] if is_end_of(function, user, within) => value = next,
            [] => break,
            _ => return Timing::Ahead { trips, slots: None },
        }
    }
    Timing::Unknown
}

fn comes_from_load(function: &Function, value: Value) -> bool {
    let source = |op: &&Op| function.defining_op(*op.operands.last().filter(|_| passes_on(op))?);
    let mut sources = std::iter::successors(function.defining_op(value), source).take(MOST_DEPTH);
    sources.any(|op| matches!(op.kind, OpKind::Load(_)))
}

/// For a copy, or for the store to shared memory that a load ends in.
fn of_fill(kernel: &Kernel, fill: OpId, within: OpId) -> Timing {
    let function = kernel.function;
    let Some((tile, buffer)) = filled_tile(&function[fill]).and_then(|tile| Some((tile, kernel.buffer_of(tile)?)))
    else {
        return Timing::Unknown;
    };
    let slots = function.ty(buffer).slots();
    let here = kernel.positions[fill];
    let (fills, reads): (Vec<_>, Vec<_>) = kernel.uses_of(buffer).into_iter().partition(|access| access.writes);

    if reads
        .iter()
        .any(|read| kernel.positions[read.op].partition != here.partition)
    {
        return Timing::ForOtherWarps { slots };
    }
    let is_in_later_inner_loop = |op: OpId| {
        let position = kernel.positions[op];
        position.order > here.order && position.in_loop != Some(within) && kernel.is_within(op, within)
    };
    if fills.iter().any(|other| is_in_later_inner_loop(other.op)) {
        return Timing::Prologue;
    }
    let reads_in_loop: Vec<_> = reads.iter().filter(|read| kernel.is_within(read.op, within)).collect();
    let is_read_at_once = reads_in_loop.iter().any(|read| {
        let is_after = kernel.positions[read.op].order > here.order;
        is_after && (slots == 1 || is_same_slot(function, read.tile, tile))
    });
    if is_read_at_once {
        return Timing::SameTrip;
    }

    let start = kernel.positions[within];
    let earlier: Vec<_> = fills
        .iter()
        .map(|other| kernel.positions[other.op])
        .filter(|other| other.order < start.order)
        .collect();
    let is_countable = |other: &&Position| other.in_loop == start.in_loop;
    match earlier.iter().filter(is_countable).count() as u32 {
        _ if reads_in_loop.is_empty() => Timing::Unknown,
        0 => Timing::Unknown,
        trips => Timing::Ahead {
            trips: trips.min(slots),
            slots: Some(slots),
        },
    }
}

/// Whether two views of one buffer are known to be of the same slot.
fn is_same_slot(function: &Function, a: Value, b: Value) -> bool {
    let slot = |tile: Value| {
        let source = |op: &&Op| function.defining_op(op.kind.is_view().then(|| op.source())?);
        let mut views = std::iter::successors(function.defining_op(tile), source);
        views
            .find(|op| op.kind == OpKind::Shared(SharedOp::Index))
            .map(|op| op.index().slot)
    };
    a == b
        || slot(a)
            .zip(slot(b))
            .is_some_and(|(a, b)| is_same_number(function, a, b, MOST_DEPTH))
}

fn is_same_number(function: &Function, a: Value, b: Value, depth: usize) -> bool {
    if a == b {
        return true;
    }
    let (Def::Result(a, 0), Def::Result(b, 0)) = (function.values[a].def, function.values[b].def) else {
        return false;
    };
    let [a, b] = [&function[a], &function[b]];
    let mut pairs = a.operands.iter().zip(&b.operands);
    let is_arithmetic = matches!(a.kind, OpKind::Elementwise(_) | OpKind::Constant(_));
    depth > 0 && is_arithmetic && a.kind == b.kind && pairs.all(|(&a, &b)| is_same_number(function, a, b, depth - 1))
}
