//! The blocked layout that `CoalescedLayout` stands for.

use std::cmp::Reverse;

use crate::{
    analysis::Analysis,
    ir::{Function, Shape, Value},
    layout::Blocked,
};

/// The widest access of one thread.
const VECTOR_BYTES: u32 = 16;

/// Each thread takes the widest aligned run of `pointers`, and neighbouring threads take neighbouring runs.
pub(super) fn coalesced(function: &Function, analysis: &Analysis, pointers: Value, lanes: u32, warps: u32) -> Blocked {
    let ty = function.ty(pointers);
    let rank = ty.shape.len();
    let facts = analysis.per_axis(function, pointers).unwrap_or(vec![[1; 3]; rank]);
    let mut order: Shape = (0..rank as u32).rev().collect();
    tiny_sort::stable::sort_by_key(&mut order, |&axis| {
        let [contiguity, ..] = facts[axis as usize];
        Reverse(contiguity)
    });

    let fastest = order[0] as usize;
    let [contiguity, aligned_bytes, _] = facts[fastest];
    let vector = aligned_bytes.min(VECTOR_BYTES) / ty.elem.scalar().bytes();
    let share = ty.count() / (lanes * warps);
    let ones = Shape::from_elem(1, rank);
    let mut layout = Blocked {
        per_thread: ones.clone(),
        lanes: ones.clone(),
        warps: ones,
        order: order.clone(),
    };
    layout.per_thread[fastest] = vector.min(contiguity).min(share).max(1);

    // Each dimension takes as many threads as it has runs for, and the slowest takes all that are left.
    let mut lanes_left = lanes;
    let mut warps_left = warps;
    for (place, &axis) in order.iter().enumerate() {
        let axis = axis as usize;
        let runs = if place + 1 < rank {
            ty.shape[axis] / layout.per_thread[axis]
        } else {
            u32::MAX
        };
        layout.lanes[axis] = runs.min(lanes_left);
        layout.warps[axis] = (runs / layout.lanes[axis]).min(warps_left);
        lanes_left /= layout.lanes[axis];
        warps_left /= layout.warps[axis];
    }
    layout
}
