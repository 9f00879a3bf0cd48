//! When the last of a loop's wgmmas can go on running into the next trip.
//!
//! In attention, the wait for the next trip's scores then also ends this trip's product with V, and the matrix unit goes
//! from one to the other with no gap.

use crate::ir::{BlockId, Elementwise, FloatOp, Function, Op, OpId, OpKind, Users, Value};

/// The first and the last dot of a loop's `body`, if only the next trip needs the last's result, and not before its
/// own first dot. The caller must keep the last's B in shared memory until then.
pub(super) fn that_can_run_on(function: &Function, users: &Users, body: BlockId) -> Option<[OpId; 2]> {
    let ops = &function[body].ops;
    let mut dots = function.walk(body);
    dots.retain(|&id| function[id].plan.is_some());
    let [first, .., last] = dots[..] else { return None };
    let is_top_wgmma = |id: &OpId| ops.contains(id) && function[*id].plan().issue().is_async;
    if !dots.iter().all(is_top_wgmma) || function[last].plan().uses_tensor_memory() {
        return None;
    }

    let dot = function[last].dot();
    let yields = &function[function.terminator(body)].operands;
    let position = yields.iter().position(|&value| value == dot.result)?;
    let carried = function[body].args[position + 1];
    let first_at = ops.iter().position(|&id| id == first)?;
    // Its A is in registers that it goes on reading, so the next A too must come after the first dot.
    let a_at = ops.iter().position(|&id| function[id].results.contains(&dot.a))?;
    // ptxas serialises every wgmma if registers that the first reads are written while the last runs.
    let can_run_on = function.ty(dot.a).layout().is_some()
        && function.ty(function[first].dot().a).is_memdesc()
        && first_use(function, ops, carried)?.min(a_at) > first_at
        && users[dot.result].len() == 1
        && updates_in_place(function, users, dot.accumulator, carried);
    can_run_on.then_some([first, last])
}

/// The position of the first of `ops` that uses `value`, itself or within a region.
fn first_use(function: &Function, ops: &[OpId], value: Value) -> Option<usize> {
    let uses = |op: OpId| function[op].operands.contains(&value);
    let region_uses = |&region: &BlockId| function.walk(region).into_iter().any(uses);
    ops.iter()
        .position(|&op| uses(op) || function[op].regions.iter().any(region_uses))
}

/// Whether `value` comes from `carried` by steps that can each overwrite the registers of the last.
fn updates_in_place(function: &Function, users: &Users, value: Value, carried: Value) -> bool {
    let is_step = |op: &Op| {
        matches!(op.kind, OpKind::Elementwise(Elementwise::Float(FloatOp::Mul))) && op.operands.contains(&carried)
    };
    let is_whole = function.ty(value).elem.scalar().bits() == 32;
    is_whole
        && (value == carried || function.defining_op(value).is_some_and(is_step))
        && [value, carried].iter().all(|&value| users[value].len() == 1)
}
