//! The shared memory that TMA takes, for the loads and the stores through descriptors that the pipeliner has left.

use rustc_hash::FxHashMap;

use super::{
    Config,
    draft::{Draft, Place},
    infer::{is_descriptor_load, is_descriptor_store},
    pipeliner::{scope_of, stages_of},
    tiles::{self, ALLOC},
};
use crate::{
    ir::{MapFormat, OpId, OpKind, SharedOp, Tiled, TmaOp},
    layout::Swizzle,
};

pub(super) fn lower(draft: &mut Draft, config: &Config) {
    for op in draft.ops_where(|op| matches!(op.kind, OpKind::Tiled(Tiled::MakeDescriptor { .. }))) {
        // The format does not bear on the scratch in which the map is written.
        let format = MapFormat {
            element_type: 0,
            swizzle: Swizzle::NONE,
            pad_with_nan: false,
        };
        draft.insert(Place::Before(op), op, OpKind::Tma(TmaOp::CreateMap(format)), &[]);
    }
    for load in draft.ops_where(is_descriptor_load) {
        let user = draft.only_user(draft.result(load));
        if user.is_none_or(|user| draft[user].kind != OpKind::Shared(SharedOp::Store)) {
            load_and_wait(draft, load);
        }
    }
    stage_stores(draft, config);
}

fn load_and_wait(draft: &mut Draft, load: OpId) {
    let tile = tiles::boxed(draft.ty(draft.result(load)), false);
    let buffer = draft.emit(Place::Before(load), load, ALLOC, &[], tile);
    draft.load_through(load, buffer, true);
    draft.buffer_around(load, load, ALLOC, &tiles::mbarrier(), 1);
}

/// A store within a pipelined loop goes on into the next trip, so its tile is allocated for the whole loop. Stores of
/// one type share it.
fn stage_stores(draft: &mut Draft, config: &Config) {
    let mut buffers = FxHashMap::default();
    for store in draft.ops_where(is_descriptor_store) {
        let Some(at) = draft[store]
            .operands
            .iter()
            .rposition(|&operand| draft.ty(operand).is_tensor())
        else {
            continue;
        };
        let stored = draft[store].operands[at];
        let tile = tiles::boxed(draft.ty(stored), false);
        let tile = match draft
            .loop_around(store)
            .filter(|&repeat| stages_of(draft, repeat, config) > 1)
        {
            Some(repeat) => {
                let scope = scope_of(draft, repeat);
                let entry = buffers.entry((scope, tile.clone()));
                let buffer = *entry.or_insert_with(|| draft.buffer_around(scope, store, ALLOC, &tile, 1));
                draft.insert(
                    Place::Before(store),
                    store,
                    OpKind::Shared(SharedOp::Store),
                    &[stored, buffer],
                );
                buffer
            }
            None => draft.emit(Place::Before(store), store, ALLOC, &[stored], tile),
        };
        draft.set_operand(store, at, tile);
    }
}
