//! NVIDIA's pipeliner copies each load into a ring, with a slot for each trip that it runs ahead. wgmma and tcgen05 still
//! read a slot while the next trip begins, and so need one more.

use rustc_hash::FxHashMap;

use super::{
    super::{
        draft::{Draft, Place},
        infer::is_descriptor_load,
        tiles::{self, ALLOC},
    },
    Loop, Pipelines,
    partitions::{self, Partitions},
    tcgen05,
};
use crate::{
    ir::{OpId, OpKind, SharedOp, Type},
    triton::instruction::Family,
};

/// The least that `cp.async` copies.
const LEAST_COPY_BYTES: u32 = 4;

pub(super) fn pipeline(draft: &mut Draft, repeat: &Loop, pipelines: &mut Pipelines) {
    let partitions = partitions::of(draft, repeat);
    if partitions == Partitions::Abandoned {
        return;
    }
    if partitions == Partitions::WholeKernel && partitions::loads_operand_by_pointers(draft, repeat) {
        pipelines.aborted.insert(repeat.op);
    }
    let candidates = repeat.candidates(draft, |load| gains(draft, repeat, load));
    // A chain of loads shares the stages out equally.
    let links = candidates.iter().map(|found| found.indirections + 1).max().unwrap_or(1);
    let latency = (repeat.stages - 1) / links;
    let loads: Vec<OpId> = repeat
        .ops(draft)
        .into_iter()
        .filter(|&op| candidates.iter().any(|found| found.load == op))
        .collect();
    let async_dots = tcgen05::async_dots(draft, repeat, &loads);
    let ahead = repeat.schedule(draft, |op, of_users| match op {
        _ if loads.contains(&op) => of_users + latency,
        _ if async_dots.contains(&op) => of_users + 1,
        _ => of_users,
    });
    repeat.record(draft, &ahead, pipelines);
    tcgen05::allocate_for(draft, repeat, &async_dots, &loads);
    pipelines.async_dots.extend(&async_dots);

    let is_specialised = partitions != Partitions::None;
    let slots = |load: OpId| match is_specialised {
        true => repeat.stages,
        false => latency + extra_slots(draft, repeat, load, &ahead, &async_dots),
    };
    let rings: Vec<(OpId, u32)> = loads.iter().map(|&load| (load, slots(load))).collect();
    let barriers = barrier_groups(draft, repeat, &rings, &ahead);
    let scope = match partitions {
        Partitions::Around(outer) => outer,
        _ => repeat.scope,
    };
    for &(load, slots) in &rings {
        let tile = tile_for(draft, load);
        let bytes = copy_bytes(draft, repeat, load, &tile).min(coalesced_bytes(draft, repeat, load));
        pipelines.direct.insert(draft.origin(load), bytes);
        let buffer = draft.buffer_around(scope, load, ALLOC, &tile, slots);
        draft.load_through(load, buffer, fills_with_zeros(draft, load));
        if partitions == Partitions::WholeKernel {
            let end = draft.function().terminator(draft.function().entry());
            draft.insert(Place::Before(end), load, OpKind::Shared(SharedOp::Dealloc), &[buffer]);
        }
    }
    for (load, slots) in barriers {
        // Partitions also tell one another when a slot is free again.
        for _ in 0..if is_specialised { 2 } else { 1 } {
            draft.buffer_around(scope, load, ALLOC, &tiles::mbarrier(), slots);
        }
    }
    pipelines.specialised.extend(is_specialised.then_some(repeat.op));
}

/// The tiles that the load's users put it in.
fn wanted_tiles(draft: &Draft, load: OpId) -> impl Iterator<Item = &Type> {
    let allocations = draft
        .users(draft.result(load))
        .iter()
        .rev()
        .filter(|&&user| draft[user].kind == ALLOC);
    allocations.map(|&allocation| draft.ty(draft.result(allocation)))
}

fn tile_for(draft: &Draft, load: OpId) -> Type {
    let loaded = draft.result(load);
    if is_descriptor_load(&draft[load]) {
        return tiles::boxed(draft.ty(loaded), false);
    }
    wanted_tiles(draft, load)
        .next()
        .cloned()
        .unwrap_or_else(|| draft.plain_tile(loaded))
}

/// What one thread copies at a time: neighbours both in global memory and in `tile`. Zero for TMA.
fn copy_bytes(draft: &Draft, repeat: &Loop, load: OpId, tile: &Type) -> u32 {
    let loaded = draft.result(load);
    match (draft.encoding(loaded), tile.shared_layout()) {
        _ if is_descriptor_load(&draft[load]) => 0,
        (Some(_), Some(shared)) => {
            let layout = draft.layout(loaded);
            let in_order = layout
                .registers
                .iter()
                .zip(0..)
                .take_while(|&(&bit, at)| shared.offset(bit) == 1 << at);
            repeat
                .accesses
                .bytes(draft, load)
                .min(tile.elem.scalar().bytes() << in_order.count())
        }
        _ => repeat.accesses.bytes(draft, load),
    }
}

/// The most that a copy keeps once Triton has laid it out again, which it does after it has chosen what to pipeline.
///
/// A tile with fewer elements than there are threads gives each thread one. And no copy goes past a chunk of the swizzle
/// that a dot wants, which is only 8 bytes for 8-bit elements that are contiguous across K.
fn coalesced_bytes(draft: &Draft, repeat: &Loop, load: OpId) -> u32 {
    let loaded = draft.result(load);
    let ty = draft.ty(loaded);
    let element_bytes = ty.elem.storage().bytes();
    if ty.count() < draft.encodings.threads.count() && element_bytes >= LEAST_COPY_BYTES {
        return element_bytes;
    }
    let conversions = draft
        .consumers(load)
        .filter(|&user| draft[user].kind == OpKind::ConvertLayout);
    let swizzles =
        conversions.filter_map(|user| draft.phases(loaded, draft.encoding(draft.result(user))?, repeat.config.target));
    let chunks = swizzles.filter(|phases| phases.count > 1).map(|phases| phases.chunk);
    chunks.min().map_or(u32::MAX, |chunk| chunk * element_bytes)
}

fn gains(draft: &Draft, repeat: &Loop, load: OpId) -> bool {
    if is_descriptor_load(&draft[load]) {
        return true;
    }
    let tile = tile_for(draft, load);
    copy_bytes(draft, repeat, load, &tile) >= LEAST_COPY_BYTES
        && wanted_tiles(draft, load).all(|wanted| *wanted == tile)
}

/// A copy fills what is masked with zeros. Any other value is put in when the tile is read.
fn fills_with_zeros(draft: &Draft, load: OpId) -> bool {
    let other = draft[load].as_memory().and_then(|access| access.other);
    other.is_none_or(|other| draft.function().constant(other) == Some(0))
}

/// The slots that a load needs beyond one for each trip that it runs ahead of its first use.
fn extra_slots(draft: &Draft, repeat: &Loop, load: OpId, ahead: &FxHashMap<OpId, u32>, async_dots: &[OpId]) -> u32 {
    let allocations = draft.consumers(load).filter(|&user| draft[user].kind == ALLOC);
    let readers: Vec<OpId> = allocations
        .flat_map(|allocation| draft.readers(draft.result(allocation)))
        .collect();
    let is_only_tile =
        draft.only_user(draft.result(load)).is_some() && wanted_tiles(draft, load).eq([&tile_for(draft, load)]);
    if !is_only_tile || !fills_with_zeros(draft, load) {
        return 0;
    }
    let is_wgmma = |&reader: &OpId| matches!(repeat.config.family(draft, reader), Some(Family::Wgmma { .. }));
    let first_use = repeat.users(draft, load).map(|user| ahead[&user]).max().unwrap_or(0);
    // An asynchronous dot is waited for a trip after it starts.
    let waits = readers
        .iter()
        .filter(|reader| async_dots.contains(reader))
        .map(|dot| ahead[dot] - 1);
    waits
        .min()
        .map_or(u32::from(readers.iter().any(is_wgmma)), |last_wait| {
            first_use - last_wait
        })
}

/// The first load of each group of TMA loads that share their mbarriers, with how many they have. A group ends at the
/// first op that uses one of its tiles.
fn barrier_groups(
    draft: &Draft,
    repeat: &Loop,
    rings: &[(OpId, u32)],
    ahead: &FxHashMap<OpId, u32>,
) -> Vec<(OpId, u32)> {
    let mut groups: Vec<(OpId, u32)> = Vec::new();
    let mut users: Option<Vec<OpId>> = None;
    for op in repeat.ops(draft) {
        users = users.filter(|users| !users.contains(&op));
        let Some(&(load, slots)) = rings
            .iter()
            .find(|(load, _)| *load == op && is_descriptor_load(&draft[op]))
        else {
            continue;
        };
        let joins = groups
            .last()
            .is_some_and(|(first, own)| *own == slots && ahead[first] == ahead[&load]);
        if users.is_none() || !joins {
            groups.push((load, slots));
            users = None;
        }
        let past_tile = |user: OpId| match draft[user].kind == ALLOC {
            true => repeat.users(draft, user).collect(),
            false => vec![user],
        };
        users
            .get_or_insert_default()
            .extend(repeat.users(draft, load).flat_map(past_tile));
    }
    groups
}
