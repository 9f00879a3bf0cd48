//! What tcgen05's dots keep in tensor memory, and the layouts in which threads read and write it.

use super::{
    Config, cleanup,
    dots::comes_from_memory,
    draft::{Draft, Place},
    encoding::Encoding,
    infer::is_elementwise,
    pipeliner::{Pipelines, scope_of},
    tiles::{self, ALLOC},
};
use crate::{
    ir::{OpId, OpKind, TensorOp, Type, Value},
    layout::{Bases, Layout, TensorMemoryFormat, TensorMemoryLayout, axis_mask, bits_of},
    triton::instruction::Family,
};

const TENSOR_ALLOC: OpKind = OpKind::Tensor(TensorOp::Alloc);
/// Of one instruction's result.
const MOST_ROWS: u32 = 128;
const MOST_COLUMNS: u32 = 256;

fn dots(draft: &Draft, config: &Config) -> Vec<OpId> {
    let mut ops = draft.ops();
    ops.retain(|&op| config.family(draft, op) == Some(Family::Tcgen05));
    ops
}

/// Each of the first four warps has a quarter of the rows, one for each lane. A second four take the later half of the
/// columns. With only 64 rows, a warp has 16, and half of its lanes take the later half of its columns.
fn layout(shape: &[u32], warps: u32) -> Layout {
    let mut rows = bits_of(axis_mask(shape, 0));
    let is_short = shape[0] < MOST_ROWS;
    let mut lanes: Bases = rows.by_ref().take(if is_short { 4 } else { 5 }).collect();
    let mut warp_bases: Bases = rows.by_ref().take(2).collect();
    let mut columns: Bases = bits_of(axis_mask(shape, 1)).chain(rows).collect();
    if warps > 4 {
        warp_bases.push(columns.pop().unwrap_or(0));
    }
    if is_short {
        lanes.push(columns.pop().unwrap_or(0));
    }
    Layout {
        registers: columns,
        lanes,
        warps: warp_bases,
    }
}

/// For eight warps and 128 rows, a layout in which each row is within one warp.
fn layout_by_rows(shape: &[u32], warps: u32) -> Option<Layout> {
    (warps == 8 && shape[0] == MOST_ROWS && shape[1] >= 16).then(|| {
        let mut layout = layout(shape, warps);
        std::mem::swap(&mut layout.lanes[4], &mut layout.warps[2]);
        layout
    })
}

pub(super) fn encoding(draft: &mut Draft, tensor: Value, config: &Config) -> Encoding {
    let shape = draft.ty(tensor).shape.clone();
    draft.encodings.linear(layout(&shape, config.num_warps), &shape)
}

/// Whether threads can write `tensor` to tensor memory from the layout that it has.
fn can_be_stored(draft: &Draft, tensor: Value, config: &Config) -> bool {
    let shape = &draft.ty(tensor).shape;
    let mut layouts = [layout(shape, config.num_warps)]
        .into_iter()
        .chain(layout_by_rows(shape, config.num_warps));
    layouts.any(|layout| layout.same_threads(&draft.layout(tensor)))
}

fn tile(ty: &Type, column_stride: u32) -> Type {
    ty.in_tensor_memory(TensorMemoryLayout {
        format: TensorMemoryFormat::Blocks {
            rows: ty.shape[0].min(MOST_ROWS),
            columns: ty.shape[1].min(MOST_COLUMNS),
            column_stride,
        },
        whole: ty.shape.clone(),
    })
}

/// An A that was computed, and not loaded, goes to tensor memory and not to shared memory.
pub(super) fn promote_left_operands(draft: &mut Draft, config: &Config) {
    for dot in dots(draft, config) {
        let Some(allocation) = draft.defined_by(draft[dot].dot().a, &ALLOC) else {
            continue;
        };
        let source = draft[allocation].input();
        let is_suitable = can_be_stored(draft, source, config) || !comes_from_memory(draft, source);
        if draft.block(allocation) != draft.block(dot) || draft.ty(source).elem.scalar().bits() < 16 || !is_suitable {
            continue;
        }
        let wanted = match can_be_stored(draft, source, config) {
            true => draft.tensor_encoding(source),
            false => encoding(draft, source, config),
        };
        let stored = draft.converted(source, wanted, Place::Before(allocation), allocation);
        let tile = tile(draft.ty(source), 1);
        let tile = draft.emit(Place::Before(allocation), allocation, TENSOR_ALLOC, &[stored], tile);
        draft.set_operand(dot, 0, tile);
    }
    cleanup::remove_dead(draft);
}

/// Also gives an mbarrier to each dot that is waited for at once, and room to the scales of a scaled one.
pub(super) fn allocate_accumulators(draft: &mut Draft, config: &Config, pipelines: &Pipelines) {
    for dot in dots(draft, config) {
        let result = draft[dot].dot().result;
        let is_async = pipelines.async_dots.contains(&dot);
        let is_carried = draft
            .users(result)
            .iter()
            .any(|&user| draft[user].kind == OpKind::Yield);
        let repeat = draft
            .parent(dot)
            .filter(|&parent| draft[parent].as_for().is_some() && (is_async || is_carried));
        let scope = repeat.map_or(dot, |repeat| scope_of(draft, repeat));
        // In a nest that is pipelined as one loop, the next tile is begun while the last is read.
        let slots = if is_async && Some(scope) != repeat { 2 } else { 1 };
        let ty = draft.ty(result);
        let accumulator = tile(ty, 4 / ty.elem.scalar().bytes());
        draft.buffer_around(scope, dot, TENSOR_ALLOC, &accumulator, slots);

        for scales in draft[dot].dot().scales.into_iter().flatten() {
            let ty = draft.ty(scales);
            let tile = ty.in_tensor_memory(TensorMemoryLayout {
                format: TensorMemoryFormat::Scales,
                whole: ty.shape.clone(),
            });
            draft.buffer_around(dot, dot, TENSOR_ALLOC, &tile, 1);
        }
        if !is_async {
            draft.buffer_around(dot, dot, ALLOC, &tiles::mbarrier(), 1);
        }
    }
}

/// A result whose rows are reduced is read so that the reduction needs no shared memory.
pub(super) fn keep_rows_in_warps(draft: &mut Draft, config: &Config) {
    for dot in dots(draft, config) {
        let result = draft[dot].dot().result;
        let passes = |op: OpId| is_elementwise(&draft[op]) || draft[op].kind == OpKind::ConvertLayout;
        let mut users = draft
            .downstream(result, passes)
            .into_iter()
            .chain([dot])
            .flat_map(|op| draft.consumers(op));
        let is_reduced = users.any(|user| draft[user].kind == OpKind::Reduce { axis: 1 });
        drop(users);
        let shape = draft.ty(result).shape.clone();
        if let Some(layout) = layout_by_rows(&shape, config.num_warps).filter(|_| is_reduced) {
            let encoding = draft.encodings.linear(layout, &shape);
            draft.convert_results(dot, encoding);
        }
    }
}

pub(super) fn store_without_converting(draft: &mut Draft, config: &Config) {
    let accumulators = dots(draft, config).into_iter().map(|dot| (dot, 2));
    let operands = draft.ops_where(|op| {
        matches!(op.kind, OpKind::Tensor(TensorOp::Alloc | TensorOp::Store)) && !op.operands.is_empty()
    });
    for (op, at) in accumulators.chain(operands.into_iter().map(|op| (op, 0))) {
        let source = draft.unconverted(draft.used((op, at)));
        if can_be_stored(draft, source, config) {
            draft.set_operand(op, at, source);
        }
    }
    cleanup::remove_dead(draft);
}
