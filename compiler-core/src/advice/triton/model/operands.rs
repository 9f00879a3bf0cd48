//! How dots' operands reach their instructions, and their results global memory.

use super::{
    Config, cleanup,
    draft::{Draft, Place},
    encoding::{Encoding, Kind},
    tiles::{self, ALLOC, LOCAL_LOAD},
};
use crate::{
    Target,
    ir::{OpId, OpKind, SharedOp, Type, Value},
    layout::{BoxedTile, bits_of},
    triton::allocation::needs_shared_memory,
};

/// An operand that goes through shared memory anyway is transposed or reshaped by a view there, and not in registers.
pub(super) fn transpose_in_shared_memory(draft: &mut Draft) {
    for op in draft.ops() {
        match draft[op].kind {
            OpKind::ConvertLayout => load_transposed(draft, op),
            OpKind::Shared(SharedOp::Alloc) => allocate_untransposed(draft, op),
            _ => None,
        };
    }
    cleanup::fold_conversions(draft);
}

/// The op that transposes a matrix to give `tensor`.
fn transposer(draft: &Draft, tensor: Value) -> Option<OpId> {
    draft
        .definer(tensor)
        .filter(|&op| matches!(&draft[op].kind, OpKind::Trans { order } if order[..] == [1, 0]))
}

/// Puts `source` in a tile of the type `tile`, and gives a view of that of the type `view`.
fn viewed_tile(draft: &mut Draft, before: OpId, source: Value, tile: Type, view: Type) -> Value {
    let origin = draft.definer(source).unwrap_or(before);
    let tile = draft.emit(Place::Before(before), origin, ALLOC, &[source], tile);
    draft.emit(
        Place::Before(before),
        origin,
        OpKind::Shared(SharedOp::Reinterpret),
        &[tile],
        view,
    )
}

fn load_transposed(draft: &mut Draft, conversion: OpId) -> Option<()> {
    let converted = draft.result(conversion);
    draft[draft.only_user(converted)?].as_dot()?;
    let encoding = draft
        .encoding(converted)
        .filter(|&encoding| draft.encodings.is_operand(encoding))?;
    let transposed = draft[conversion].input();
    let transpose = transposer(draft, transposed)?;
    let source = draft.unconverted(draft[transpose].input());
    let view = viewed_tile(
        draft,
        transpose,
        source,
        draft.plain_tile(source),
        draft.plain_tile(transposed),
    );
    let load = draft.insert(Place::Before(transpose), conversion, LOCAL_LOAD, &[view]);
    let loaded = draft.add_result(load, draft.ty(converted).clone(), Some(encoding));
    draft.replace(conversion, loaded);
    Some(())
}

fn allocate_untransposed(draft: &mut Draft, allocation: OpId) -> Option<()> {
    let contents = *draft[allocation].operands.first()?;
    let view = draft.ty(draft.result(allocation)).clone();
    draft[draft.only_user(draft.result(allocation))?].as_dot()?;
    let boxed = BoxedTile::recognise(view.shared_layout()?, &view.shape, view.elem.scalar().bytes())?;
    let source = draft[transposer(draft, contents)?].input();
    let tile = tiles::boxed(draft.ty(source), !boxed.transposed);
    let view = viewed_tile(draft, allocation, source, tile, view);
    draft.replace(allocation, view);
    Some(())
}

/// A conversion to an operand's layout that needs shared memory gets a whole tile there, in place of scratch.
pub(super) fn convert_through_tiles(draft: &mut Draft, config: &Config) {
    for op in draft.conversions() {
        let source = draft[op].input();
        let result = draft.result(op);
        let Some(phases) = draft.phases(source, draft.tensor_encoding(result), config.target) else {
            continue;
        };
        if needs_shared_memory(&draft.layout(source), &draft.layout(result)) {
            let origin = draft.definer(source).unwrap_or(op);
            let tile = draft.emit(
                Place::Before(op),
                origin,
                ALLOC,
                &[source],
                draft.swizzled_tile(source, phases),
            );
            draft.rewrite(op, LOCAL_LOAD, &[tile]);
        }
    }
}

/// On NVIDIA, Triton spares registers at the cost of shared memory: a tile is filled as soon as it can be, and read
/// as late.
pub(super) fn reorder(draft: &mut Draft) {
    draft
        .conversions()
        .into_iter()
        .for_each(|op| sink_below_deallocations(draft, op));
    for op in draft.ops_where(|op| op.kind == LOCAL_LOAD) {
        let user = draft.only_user(draft.result(op));
        if let Some(user) = user.filter(|&user| draft.loop_around(user) != draft.loop_around(op)) {
            draft.move_to(op, Place::Before(user));
        }
    }
    for op in draft.ops_where(|op| op.kind == ALLOC && !op.operands.is_empty()) {
        let source = draft.definer(draft[op].input());
        if let Some(source) = source.filter(|&op| !matches!(draft[op].kind, OpKind::Constant(_) | OpKind::Splat)) {
            draft.move_to(op, Place::After(source));
        }
    }
    for op in draft.ops_where(|op| op.as_dot().is_some()) {
        load_b_after_a(draft, op);
    }
}

fn sink_below_deallocations(draft: &mut Draft, conversion: OpId) {
    let block = draft.block(conversion);
    let users: Vec<OpId> = draft
        .consumers(conversion)
        .filter_map(|user| draft.ancestor_in(block, user))
        .collect();
    let later = draft.function()[block].ops[draft.position(conversion)..]
        .iter()
        .take_while(|op| !users.contains(op));
    if let Some(&last) = later
        .filter(|&&op| draft[op].kind == OpKind::Shared(SharedOp::Dealloc))
        .last()
    {
        draft.move_to(conversion, Place::After(last));
    }
}

fn load_b_after_a(draft: &mut Draft, dot: OpId) -> Option<()> {
    let [a, b] = draft[dot].dot().factors();
    let a_load = draft.defined_by(a, &LOCAL_LOAD)?;
    let b_load = draft
        .defined_by(b, &LOCAL_LOAD)
        .filter(|&op| draft.block(op) == draft.block(a_load))?;
    draft.only_user(b)?;
    let between = draft.function()[draft.block(a_load)]
        .ops
        .get(draft.position(b_load)..draft.position(a_load))?;
    let writes = |&op: &OpId| {
        let is_harmless = |op: OpId| {
            let kind = &draft[op].kind;
            kind.effects().is_removable() || kind.is_control_flow() || kind.is_terminator()
        };
        !draft.nested(op).into_iter().all(is_harmless)
    };
    (!between.iter().any(writes)).then(|| draft.move_to(b_load, Place::After(a_load)))
}

/// On AMD, an operand that a loop does not change is converted as soon as it is known.
pub(super) fn convert_invariants_early(draft: &mut Draft) {
    for op in draft.conversions() {
        let source = draft[op].input();
        let is_operand = draft.encodings.is_operand(draft.tensor_encoding(draft.result(op)));
        let is_invariant = draft
            .loop_around(op)
            .is_some_and(|repeat| !draft.is_defined_within(source, repeat));
        if is_operand && is_invariant && draft.definer(source).is_some() {
            draft.move_to(op, Place::AfterValue(source));
        }
    }
}

/// On AMD, a dot's result is stored from the layout that it has, with narrower stores and no conversion.
pub(super) fn store_results_unconverted(draft: &mut Draft, config: &Config) {
    for store in draft.ops_where(|op| matches!(op.kind, OpKind::Store(_))) {
        store_unconverted(draft, store, config);
    }
}

fn store_unconverted(draft: &mut Draft, store: OpId, config: &Config) -> Option<()> {
    let stored = draft[store].memory().value?;
    draft
        .encoding(stored)
        .filter(|&encoding| draft.encodings.is_blocked(encoding))?;
    // Ops of one operand, such as casts, may stand between the conversion and the store.
    let mut between = Vec::new();
    let mut value = stored;
    let conversion = loop {
        draft.only_user(value)?;
        let op = draft.definer(value)?;
        match (&draft[op].kind, &draft[op].operands[..]) {
            (OpKind::ConvertLayout, _) => break op,
            (OpKind::Elementwise(_), &[input]) => between.push(std::mem::replace(&mut value, input)),
            _ => return None,
        }
    };
    let result = draft[conversion].input();
    let own = draft.tensor_encoding(result);
    draft.encodings.matrix(own)?;
    draft.replace(conversion, result);
    between.into_iter().for_each(|value| draft.set_encoding(value, own));

    let encoding = with_longer_runs(draft, draft[store].memory().value?, config).unwrap_or(own);
    (0..draft[store].operands.len()).for_each(|at| draft.convert_operand(store, at, encoding));
    Some(())
}

/// gfx950 can swap 16-bit elements between lanes, so that each has eight neighbours of a row and not four.
fn with_longer_runs(draft: &mut Draft, stored: Value, config: &Config) -> Option<Encoding> {
    let ty = draft.ty(stored).clone();
    let Kind::Matrix(matrix) = draft.encodings.kind(draft.encoding(stored)?) else {
        return None;
    };
    let &[_, width] = &ty.shape[..] else { return None };
    let is_16_bit = ty.elem.scalar().is_float() && ty.elem.scalar().bits() == 16;
    let (lane_bit, register_bit) = match matrix.tile[0] {
        _ if config.target != Target::Gfx950 || !is_16_bit || !matrix.transposed => return None,
        32 if width >= 16 => (4, 8),
        16 if width >= 32 && matrix.warps[1] == 1 => (4, 16),
        _ => return None,
    };
    let swapped = |bit| match bit {
        _ if bit == lane_bit => register_bit,
        _ if bit == register_bit => lane_bit,
        _ => bit,
    };
    let layout = draft.layout(stored).mapped(|index| bits_of(index).map(swapped).sum());
    Some(draft.encodings.linear(layout, &ty.shape))
}
