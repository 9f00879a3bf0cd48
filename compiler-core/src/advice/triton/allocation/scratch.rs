//! The shared memory that one op needs while it runs.

use super::exchange::{Exchange, needs_shared_memory};
use crate::{
    Target,
    ir::{Elem, Function, Op, OpKind, TmaOp, Type},
    layout::{Bases, Layout, axis_mask, bits_of, compress, union},
    triton::Release,
};

const TENSOR_MAP_BYTES: u32 = 128;
const POINTER_BYTES: u32 = 8;

/// Nothing for an op that needs none. `is_used` says whether anything uses its results.
pub(super) fn bytes(function: &Function, op: &Op, is_used: bool, target: Target, release: Release) -> Option<u32> {
    let result = || function.ty(op.results[0]);
    let inputs = || op.operands.iter().map(|&operand| function.ty(operand));
    match op.kind {
        OpKind::ConvertLayout => {
            let from = function.ty(op.input()).layout()?;
            let to = result().layout()?;
            needs_shared_memory(from, to)
                .then(|| Exchange::new(from, to, element_bytes(result()), target, release).bytes_by_any_instruction())
        }
        OpKind::Reduce { axis } => {
            let first = inputs().next()?;
            let partial = partial_results(first.layout()?, axis_mask(&first.shape, axis as usize))?;
            let bytes_for = |ty: &Type| match release {
                Release::V3_6 => partial.count * element_bytes(ty),
                Release::V3_9 => Exchange::new(&partial.spread, &partial.gathered, element_bytes(ty), target, release)
                    .bytes_by_vectors(),
            };
            Some(inputs().map(bytes_for).sum())
        }
        OpKind::Scan { axis, .. } => {
            let first = inputs().next()?;
            let totals = scan_totals(first.layout()?, &first.shape, axis as usize)?;
            Some(totals * inputs().map(element_bytes).sum::<u32>())
        }
        OpKind::Gather { axis } => {
            let source = function.ty(op.gather().source);
            let is_local = gathers_within_warps(source, function.ty(op.gather().indices), axis as usize)?;
            (!is_local).then(|| source.count() * element_bytes(source))
        }
        OpKind::Histogram => Some(result().count().max(target.warp_size()) * element_bytes(result())),
        // One thread makes the update, and tells those that hold a copy of the element what it found.
        OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) if is_used => {
            let has_copies = result().layout().is_none_or(|layout| layout.copy_mask() != 0);
            has_copies.then(|| result().count() * element_bytes(result()))
        }
        OpKind::Tma(TmaOp::CreateMap(_)) => Some(TENSOR_MAP_BYTES),
        OpKind::WarpSpecialize(_) => Some(inputs().map(capture_bytes).sum()),
        _ => None,
    }
}

fn element_bytes(ty: &Type) -> u32 {
    ty.elem.storage().bytes()
}

/// A tile of shared memory is passed to a partition as a pointer, and an offset for each dimension.
fn capture_bytes(ty: &Type) -> u32 {
    let rank = ty.shape.len() as u32 + u32::from(matches!(ty.elem, Elem::Slots(..)));
    match ty.is_memdesc() {
        true if ty.shared_layout().is_some() => POINTER_BYTES + 4 * rank,
        true => POINTER_BYTES,
        false => element_bytes(ty),
    }
}

/// What is left of a reduction once each warp has reduced its own elements.
struct PartialResults {
    count: u32,
    /// As the warps then hold them.
    spread: Layout,
    /// With each row's in the lanes of one warp, which finishes the reduction.
    gathered: Layout,
}

/// Nothing if one warp holds each row. `axis` has the index bits that are reduced away.
fn partial_results(layout: &Layout, axis: u32) -> Option<PartialResults> {
    let between_warps = union(&layout.warps) & axis;
    if between_warps == 0 {
        return None;
    }
    let spread = layout.without(axis & !between_warps);
    let row_warps: Vec<usize> = (0..layout.warps.len())
        .filter(|&at| layout.warps[at] & axis != 0)
        .collect();

    // The warps trade places with lanes that hold copies or, if those are too few, with the first lanes.
    let mut lanes: Vec<usize> = (0..spread.lanes.len()).filter(|&at| spread.lanes[at] == 0).collect();
    if lanes.len() < row_warps.len() {
        lanes = (0..spread.lanes.len()).collect();
    }
    let mut gathered = spread.clone();
    for (lane, warp) in lanes.into_iter().zip(row_warps) {
        std::mem::swap(&mut gathered.lanes[lane], &mut gathered.warps[warp]);
    }
    Some(PartialResults {
        count: (spread.register_mask() | union(&spread.thread_bases())) + 1,
        spread,
        gathered,
    })
}

/// How many totals the warps of a scan tell one another: one for each stretch of a row that one warp holds, with room
/// for the warps and the lanes that hold copies. Nothing if one warp holds each row.
fn scan_totals(layout: &Layout, shape: &[u32], axis: usize) -> Option<u32> {
    let along = axis_mask(shape, axis);
    if union(&layout.warps) & along == 0 {
        return None;
    }
    let own_run = bits_of(along)
        .take_while(|bit| layout.register_mask() & bit != 0)
        .count();
    let lanes_along = (union(&layout.lanes) & along).count_ones();
    Some(shape.iter().product::<u32>() >> own_run >> lanes_along)
}

/// Whether the warp that holds an index also holds the whole row that it picks from, in the same lanes.
fn gathers_within_warps(source: &Type, indices: &Type, axis: usize) -> Option<bool> {
    let rows_held = |ty: &Type| {
        let layout = ty.layout()?;
        let along = axis_mask(&ty.shape, axis);
        let rows: Bases = layout
            .thread_bases()
            .iter()
            .map(|&index| compress(index, !along))
            .collect();
        Some((union(&layout.warps) & along == 0).then_some(rows))
    };
    let of_source = rows_held(source)?;
    Some(of_source.is_some() && of_source == rows_held(indices)?)
}
