//! AMD's pipeliner loads into registers, and stores to a ring in LDS a trip or more before the dot. gfx950 loads straight
//! into the ring, which takes one more slot.

use std::rc::Rc;

use super::{
    super::{
        draft::Draft,
        encoding::{Encoding, Kind, Matrix},
        tiles::ALLOC,
    },
    Candidate, Loop, Pipelines,
};
use crate::{
    Target,
    ir::{self, OpId, OpKind, Type, Value},
    layout::Padding,
};

const LEAST_COPY_BYTES: u32 = 4;
const WIDEST_BYTES: u32 = 16;
const WAVE_SIZE: u32 = 64;

pub(super) fn pipeline(draft: &mut Draft, repeat: &Loop, pipelines: &mut Pipelines) {
    let target = repeat.config.target;
    let copies = target == Target::Gfx950;
    let can_copy = |draft: &Draft, load: OpId| repeat.accesses.bytes(draft, load) >= LEAST_COPY_BYTES;
    let candidates = repeat.candidates(draft, |load| copies || target.is_rdna() || can_copy(draft, load));
    let Some(deepest) = candidates.iter().map(|found| found.indirections).max() else {
        return;
    };

    let last = repeat.stages - 1;
    let is_chained = is_chained(draft, repeat, &candidates);
    let step = (repeat.stages - 2).div_ceil(deepest + 1);
    let ahead = repeat.schedule(draft, |op, of_users| {
        // The deepest loads start first.
        let found = candidates.iter().find(|found| found.load == op);
        found.map_or(of_users, |found| {
            last.saturating_sub((deepest - found.indirections) * step)
        })
    });
    repeat.record(draft, &ahead, pipelines);

    let slots = if is_chained { 1 } else { (last - deepest).max(1) } + u32::from(copies);
    for Candidate { load, .. } in candidates {
        if let Some(encoding) = operand_layout_that_coalesces(draft, load) {
            (0..draft[load].operands.len()).for_each(|at| draft.convert_operand(load, at, encoding));
            draft.convert_results(load, encoding);
            continue;
        }
        let is_direct = copies && can_copy(draft, load);
        let Some(tile) = tile_for(draft, load, target, is_direct) else {
            continue;
        };
        if is_direct {
            let bytes = repeat.accesses.bytes(draft, load);
            pipelines.direct.insert(
                draft.origin(load),
                if bytes == WIDEST_BYTES { bytes } else { LEAST_COPY_BYTES },
            );
        }
        let buffer = draft.buffer_around(repeat.scope, load, ALLOC, &tile, slots);
        draft.load_through(load, buffer, true);
    }
}

/// With four stages, two dots of which one feeds the other have a schedule of their own, in which they take turns.
fn is_chained(draft: &Draft, repeat: &Loop, candidates: &[Candidate]) -> bool {
    let mut dots = repeat.ops(draft);
    dots.retain(|&op| draft[op].as_dot().is_some());
    let &[first, second] = &dots[..] else { return false };
    let are_direct = candidates.iter().all(|found| found.indirections == 0);
    repeat.stages == 4 && are_direct && draft.downstream(draft.result(first), |_| true).contains(&second)
}

/// A tile that is transposed or reshaped for a dot is loaded in the layout that the dot takes, with no LDS, if its loads
/// are then as wide as before and no two waves load the same.
fn operand_layout_that_coalesces(draft: &Draft, load: OpId) -> Option<Encoding> {
    let loaded = draft.result(load);
    let converted = draft
        .only_user(loaded)
        .filter(|&user| draft[user].kind == OpKind::ConvertLayout)?;
    let converted = draft.result(converted);
    let view = draft.only_user(converted)?;
    reading(draft, converted).filter(|_| matches!(draft[view].kind, OpKind::Trans { .. } | OpKind::Reshape { .. }))?;

    let Kind::Blocked(own) = draft.encodings.kind(draft.encoding(loaded)?) else {
        return None;
    };
    let axis = own.order[0];
    let encoding = draft.tensor_encoding(converted);
    let is_as_wide = draft.encodings.run(encoding, &draft.ty(loaded).shape, axis) >= own.per_thread[axis as usize];
    (is_as_wide && !draft.layout(converted).warps.contains(&0)).then_some(encoding)
}

/// How a dot reads a tile.
#[derive(Clone, Copy)]
struct Reading<'a> {
    operand: Encoding,
    /// Absent for multiply-adds.
    matrix: Option<&'a Matrix>,
    side: usize,
    k_width: u32,
    /// Whether the tile is converted to the operand's own layout, with no view between.
    is_immediate: bool,
}

/// The operand that `converted` is, or that it becomes through ops that each have one user.
fn reading(draft: &Draft, converted: Value) -> Option<Reading<'_>> {
    let mut value = converted;
    loop {
        let operand = draft.encoding(value)?;
        match *draft.encodings.kind(operand) {
            Kind::Operand { side, parent, k_width } => {
                return Some(Reading {
                    operand,
                    matrix: draft.encodings.matrix(parent),
                    side,
                    k_width,
                    is_immediate: value == converted,
                });
            }
            Kind::Linear { .. } => value = *draft[draft.only_user(value)?].results.first()?,
            _ => return None,
        }
    }
}

/// Nothing if the load stays in registers: unless it is only converted, to operands that can share a swizzle.
fn tile_for(draft: &Draft, load: OpId, target: Target, is_direct: bool) -> Option<Type> {
    let loaded = draft.result(load);
    let ty = draft.ty(loaded);
    let contiguous = draft.encodings.memory_order(draft.encoding(loaded)?, &ty.shape)[0] as usize;
    if draft
        .consumers(load)
        .any(|user| draft[user].kind != OpKind::ConvertLayout)
    {
        return None;
    }
    let readings: Vec<Reading> = draft
        .consumers(load)
        .filter_map(|user| reading(draft, draft.result(user)))
        .collect();
    let padding = |reading: &Reading| padding(ty, contiguous, reading).filter(|_| is_direct && reading.is_immediate);
    // Chunks may differ, and the largest then serves.
    let phases = |reading: &Reading| {
        let phases = draft.phases(loaded, reading.operand, target)?;
        Some([phases.rows_in_phase, phases.count])
    };
    let (first, others) = readings.split_first()?;
    let agrees = |other: &Reading| match padding(first).or(padding(other)) {
        Some(_) => padding(first) == padding(other) && other.operand == first.operand,
        None => phases(other) == phases(first),
    };
    let mut tile = others.iter().all(agrees).then(|| draft.plain_tile(loaded))?;
    if let Some(ir::Encoding::Shared(layout)) = tile.encoding.as_mut().map(Rc::make_mut) {
        layout.padding.extend(padding(first));
    }
    Some(tile)
}

/// A wave's load into LDS writes one unbroken stretch, which cannot be swizzled. Padding after each stretch spreads the
/// rows over the banks instead, if the tile has rows enough.
fn padding(ty: &Type, contiguous: usize, reading: &Reading) -> Option<Padding> {
    let bytes = ty.elem.storage().bytes();
    let tile_side = reading.matrix?.tile[0];
    if ty.shape.len() != 2 || bytes > 2 || !matches!(reading.k_width, 4 | 8 | 16) {
        return None;
    }
    let is_along_k = contiguous == 1 - reading.side;
    let read_bytes = reading.k_width * bytes;
    let reads_widest = is_along_k && read_bytes == WIDEST_BYTES;
    let reads_transposing = !is_along_k && read_bytes >= 8;
    let (amount, bank_row_bytes) = match tile_side {
        16 if reads_widest => (2 * reading.k_width, 256),
        _ if reads_widest => (reading.k_width, 256),
        _ if reads_transposing => (tile_side, 256),
        _ => (8 / bytes, 128),
    };

    let row_length = ty.shape[contiguous];
    let interval = WAVE_SIZE * WIDEST_BYTES / bytes;
    let paddings_in_row = row_length.min(bank_row_bytes / bytes) / amount;
    let rows_needed = interval / row_length * paddings_in_row;
    let rows = ty.shape[1 - contiguous];
    // Narrower reads may conflict two ways.
    let has_rows = rows >= rows_needed || (!reads_widest && 2 * rows == rows_needed && paddings_in_row > 1);
    (paddings_in_row > 0 && has_rows).then_some(Padding { interval, amount })
}
