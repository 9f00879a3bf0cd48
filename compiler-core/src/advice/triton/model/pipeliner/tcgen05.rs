//! Which of a loop's tcgen05 dots run on while the loop goes on, and what that takes.

use super::{
    super::{
        draft::{Draft, Place},
        tiles::{self, ALLOC},
    },
    Loop,
};
use crate::{
    ir::{OpId, OpKind, SharedOp, TensorOp, Value},
    triton::instruction::Family,
};

/// One for the dot that is waited for, and one for the next.
const BARRIERS: u32 = 2;

/// The op that fills a dot's operand on each trip, unless a pipelined load does or the operand never changes.
fn filled_by(draft: &Draft, repeat: &Loop, operand: Value, loads: &[OpId]) -> Option<OpId> {
    let allocation = draft
        .definer(draft.viewed(operand))
        .filter(|&op| draft.block(op) == repeat.body)?;
    let source = draft.definer(*draft[allocation].operands.first()?);
    let is_loaded = draft[allocation].kind == ALLOC && source.is_some_and(|source| loads.contains(&source));
    (!is_loaded).then_some(allocation)
}

/// A dot is waited for at once if its operands are filled on the same trip and its result is read on that trip too, or if
/// the loop has a dot of another kind.
pub(super) fn async_dots(draft: &Draft, repeat: &Loop, loads: &[OpId]) -> Vec<OpId> {
    let mut dots = repeat.ops(draft);
    dots.retain(|&op| draft[op].as_dot().is_some());
    if dots
        .iter()
        .any(|&dot| repeat.config.family(draft, dot) != Some(Family::Tcgen05))
    {
        return Vec::new();
    }
    dots.retain(|&op| {
        let dot = draft[op].dot();
        let is_filled = dot
            .factors()
            .iter()
            .any(|&factor| filled_by(draft, repeat, factor, loads).is_some());
        // A flattened nest reads the result in the same loop, after the last step of each tile.
        let is_read =
            repeat.scope != repeat.op || repeat.users(draft, op).any(|user| draft[user].kind != OpKind::Yield);
        let has_own_scales = dot
            .scales
            .iter()
            .flatten()
            .any(|&scales| draft.is_defined_within(scales, repeat.op));
        !(has_own_scales || is_filled && is_read)
    });
    dots
}

/// A tile that such a dot reads lasts into the next trip, and so is allocated for the whole loop.
pub(super) fn allocate_for(draft: &mut Draft, repeat: &Loop, dots: &[OpId], loads: &[OpId]) {
    for &dot in dots {
        for factor in draft[dot].dot().factors() {
            let Some(allocation) = filled_by(draft, repeat, factor, loads) else {
                continue;
            };
            let tile = draft.ty(draft.result(allocation)).clone();
            let kind = draft[allocation].kind.clone();
            let store = if kind == ALLOC {
                OpKind::Shared(SharedOp::Store)
            } else {
                OpKind::Tensor(TensorOp::Store)
            };
            let buffer = draft.emit(Place::Before(repeat.scope), allocation, kind, &[], tile);
            draft.insert(
                Place::Before(allocation),
                allocation,
                store,
                &[draft[allocation].input(), buffer],
            );
            draft.insert(
                Place::After(repeat.scope),
                allocation,
                OpKind::Shared(SharedOp::Dealloc),
                &[buffer],
            );
            draft.replace(allocation, buffer);
        }
        draft.buffer_around(repeat.scope, dot, ALLOC, &tiles::mbarrier(), BARRIERS);
    }
}
