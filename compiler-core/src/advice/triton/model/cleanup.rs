//! The general clean-ups that Triton runs between its passes.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    draft::{Draft, Place},
    encoding::{Encoding, MatrixUnit},
    infer::{gives_any_encoding, takes_any_encoding},
};
use crate::ir::{Available, BlockId, Effects, Op, OpId, OpKind, SharedOp, Type, Value};

/// Whether the op only computes its results. A tile that is filled as it is allocated is never written again.
fn is_pure(op: &Op) -> bool {
    op.kind.is_pure() || (op.kind == OpKind::Shared(SharedOp::Alloc) && !op.operands.is_empty())
}

/// Whether the op itself must stay though nothing uses it. Control flow stays for the sake of what is within.
fn has_effect(op: &Op) -> bool {
    !op.kind.effects().is_removable() && !op.kind.is_control_flow() && !op.kind.is_terminator()
}

pub(super) fn remove_dead(draft: &mut Draft) {
    for op in draft.ops().into_iter().rev() {
        let is_unused = draft[op].results.iter().all(|&result| draft.users(result).is_empty());
        if is_unused && draft[op].kind.effects().is_removable() {
            draft.erase(op);
        }
    }
}

/// Also removes what an `scf.for` carries, or an `scf.if` gives, for no one but itself.
pub(super) fn remove_dead_carried(draft: &mut Draft) {
    let live = live_values(draft);
    for op in draft.ops_where(|op| matches!(op.kind, OpKind::For(_) | OpKind::If)) {
        for at in (0..draft[op].results.len()).rev() {
            let result = draft[op].results[at];
            let sources = draft.sources(result).expect("the op is a loop or a branch");
            let argument = draft[op]
                .as_for()
                .map(|repeat| draft.function()[repeat.body].args[at + 1]);
            let [first, second] = sources.map(|source| draft.used(source));
            let is_dead = !live.contains(result) && argument.is_none_or(|argument| !live.contains(argument));
            let is_unchanging = first == second || Some(second) == argument;
            if !is_dead && !is_unchanging {
                continue;
            }
            // A dead value's users are dead too, and go with the next sweep.
            if let Some(argument) = argument {
                draft.replace_uses(argument, first);
                draft.remove_argument(draft[op].regions[0], at + 1);
            }
            draft.replace_uses(result, first);
            sources
                .into_iter()
                .for_each(|(user, at)| draft.remove_operand(user, at));
            draft.remove_result(op, at);
        }
    }
    remove_dead(draft);
}

fn live_values(draft: &Draft) -> EntitySet<Value> {
    let mut pending: Vec<Value> = Vec::new();
    for op in draft.ops() {
        let in_while = draft
            .parent(op)
            .is_some_and(|parent| draft[parent].kind == OpKind::While);
        match draft[op].kind {
            OpKind::For(_) => pending.extend(&draft[op].operands[..3]),
            OpKind::Yield if !in_while => {}
            OpKind::If | OpKind::While | OpKind::Condition | OpKind::Yield | OpKind::Return => {
                pending.extend(&draft[op].operands);
            }
            _ if has_effect(&draft[op]) => pending.extend(&draft[op].operands),
            _ => {}
        }
    }
    let mut live = EntitySet::new();
    while let Some(value) = pending.pop() {
        if !live.insert(value) {
            continue;
        }
        match (draft.sources(value), draft.definer(value)) {
            (Some(sources), _) => pending.extend(sources.map(|source| draft.used(source))),
            (None, Some(op)) => pending.extend(&draft[op].operands),
            (None, None) => {}
        }
    }
    live
}

/// Folds each conversion into the op before or after it, where that op can take any layout.
pub(super) fn fold_conversions(draft: &mut Draft) {
    for op in draft.ops() {
        if draft[op].kind == OpKind::ConvertLayout {
            fold_conversion(draft, op);
        } else if let Some(&first) = draft[op].operands.first().filter(|_| takes_any_encoding(&draft[op], 0)) {
            draft.set_operand(op, 0, draft.unconverted(first));
        }
    }
    remove_dead(draft);
}

fn fold_conversion(draft: &mut Draft, op: OpId) {
    let to = draft.tensor_encoding(draft.result(op));
    loop {
        let source = draft[op].input();
        let from = draft.tensor_encoding(source);
        if from == to {
            return draft.replace(op, source);
        }
        let Some(definer) = draft.definer(source) else { return };
        let from_unit = draft.encodings.matrix(from).map(|matrix| matrix.unit);
        // NVIDIA's results become operands without leaving their registers, so that step is kept.
        if draft.encodings.is_operand(to) && matches!(from_unit, Some(MatrixUnit::MmaSync | MatrixUnit::Wgmma)) {
            return;
        }
        if draft[definer].kind == OpKind::ConvertLayout {
            draft.set_operand(op, 0, draft[definer].input());
            continue;
        }
        if gives_any_encoding(&draft[definer]) {
            let copy = draft.copy(definer);
            draft.set_encoding(draft.result(copy), to);
            draft.replace(op, draft.result(copy));
        }
        return;
    }
}

type Signature = (OpKind, SmallVec<[Value; 4]>, Type, Option<Encoding>);

/// Common subexpression elimination.
pub(super) fn merge_equal_ops(draft: &mut Draft) {
    let mut known = Available::with_capacity(draft.function().ops.len());
    merge_in(draft, draft.function().entry(), &mut known);
}

fn merge_in(draft: &mut Draft, block: BlockId, known: &mut Available<Signature>) {
    known.enter(block);
    // Two equal loads are merged too, if they are in one block with no write between.
    let mut loaded = FxHashMap::default();
    for op in draft.function()[block].ops.clone() {
        draft
            .regions(op)
            .into_iter()
            .for_each(|region| merge_in(draft, region, known));
        let effects = draft[op].kind.effects();
        if !effects.is_removable() {
            loaded.clear();
        }
        let &[result] = &draft[op].results[..] else { continue };
        let has_hints = draft.function().values[result].hints.is_some();
        let is_load = effects == Effects::READS_GLOBAL || effects == Effects::READS_SHARED;
        let only_computes = is_pure(&draft[op]);
        if has_hints || !draft[op].regions.is_empty() || !(only_computes || is_load) {
            continue;
        }
        let Op { kind, operands, .. } = &draft[op];
        let signature = (
            kind.clone(),
            SmallVec::from_slice(operands),
            draft.ty(result).clone(),
            draft.encoding(result),
        );
        let earlier = if only_computes {
            known.earlier(signature, result)
        } else {
            let first = *loaded.entry(signature).or_insert(result);
            (first != result).then_some(first)
        };
        if let Some(earlier) = earlier {
            draft.replace(op, earlier);
        }
    }
    known.leave();
}

/// Moves out of each loop what is the same on every trip: pure ops, and loads if the loop writes nothing.
pub(super) fn hoist_invariants(draft: &mut Draft) {
    for repeat in draft
        .ops_where(|op| matches!(op.kind, OpKind::For(_) | OpKind::While))
        .into_iter()
        .rev()
    {
        let only_reads = !draft.nested(repeat).into_iter().any(|op| has_effect(&draft[op]));
        let regions = draft.regions(repeat);
        let body: Vec<OpId> = regions
            .iter()
            .flat_map(|&region| &draft.function()[region].ops)
            .copied()
            .collect();
        for op in body {
            let can_move = is_pure(&draft[op]) || (only_reads && matches!(draft[op].kind, OpKind::Load(_)));
            if can_move
                && !draft[op]
                    .operands
                    .iter()
                    .any(|&operand| draft.is_defined_within(operand, repeat))
            {
                draft.move_to(op, Place::Before(repeat));
            }
        }
    }
}
