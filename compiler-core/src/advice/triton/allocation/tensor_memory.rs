//! The columns of Blackwell's tensor memory that Triton allocates: each buffer in turn, at the first place that is free.

use super::{Lifetime, Liveness};
use crate::{
    ir::{Def, Function, OpId, OpKind, TensorOp, Type, Value},
    layout::TensorMemoryFormat,
};

const COLUMN_ALIGNMENT: u32 = 4;
/// The hardware gives out a power of two of columns, between these.
const FEWEST_COLUMNS: u32 = 32;
pub(crate) const MOST_COLUMNS: u32 = 512;
/// A tile of 64 rows takes one half of the lanes, and any other both.
const HALVES: [u8; 2] = [0b01, 0b10];
const BOTH_HALVES: u8 = 0b11;

struct Placed {
    op: OpId,
    columns: std::ops::Range<u32>,
    halves: u8,
    lifetime: Lifetime,
}

/// The columns that a buffer takes, and whether it takes only half of the lanes.
fn size(ty: &Type) -> Option<(u32, bool)> {
    let &[height, width] = &ty.shape[..] else { return None };
    let (tile_columns, is_half) = match ty.tensor_memory_layout()?.format {
        // A column has four scales of each of 32 rows.
        TensorMemoryFormat::Scales => (height.max(64) / 32 * width.div_ceil(4), false),
        TensorMemoryFormat::Blocks {
            rows,
            columns,
            column_stride,
        } => {
            let is_half = rows == 64 && height == 64 && width <= columns;
            let lanes = if is_half { 64 } else { 128 };
            let lane_bytes = height * width / lanes * column_stride * ty.elem.scalar().bytes();
            (lane_bytes.div_ceil(4), is_half)
        }
    };
    Some((tile_columns * ty.slots(), is_half))
}

/// The buffer that `tile` is a view of.
fn buffer_of(function: &Function, mut tile: Value) -> Option<OpId> {
    loop {
        let Def::Result(op, _) = function.values[tile].def else {
            return None;
        };
        if !function[op].kind.is_view() {
            return Some(op);
        }
        tile = function[op].source();
    }
}

pub(super) fn columns(function: &Function, liveness: &Liveness) -> u32 {
    let ops = function.walk(function.entry());
    // A dot's left operand must be in the same lanes as its accumulator.
    let dots = ops.iter().filter_map(|&op| function[op].as_tensor_mma());
    let partners: Vec<[OpId; 2]> = dots
        .filter_map(|dot| Some([buffer_of(function, dot.a)?, buffer_of(function, dot.accumulator)?]))
        .collect();

    let mut placed: Vec<Placed> = Vec::new();
    for &op in ops
        .iter()
        .filter(|&&op| function[op].kind == OpKind::Tensor(TensorOp::Alloc))
    {
        let Some((width, is_half)) = size(function.ty(function[op].results[0])) else {
            continue;
        };
        let lifetime = liveness.of_allocation(op);
        let runs_beside = |other: OpId| match (liveness.partition(op), liveness.partition(other)) {
            (Some((own_op, own_region)), Some((other_op, region))) => own_op == other_op && own_region != region,
            _ => false,
        };
        let live: Vec<&Placed> = placed
            .iter()
            .filter(|other| other.lifetime.end > lifetime.start || runs_beside(other.op))
            .collect();

        let is_partner = |other: &&Placed| partners.contains(&[op, other.op]) || partners.contains(&[other.op, op]);
        let choices = match placed
            .iter()
            .filter(|other| other.halves != BOTH_HALVES)
            .find(is_partner)
        {
            _ if !is_half => vec![BOTH_HALVES],
            Some(partner) => vec![partner.halves],
            None => HALVES.to_vec(),
        };
        let starts = live
            .iter()
            .map(|other| other.columns.end.next_multiple_of(COLUMN_ALIGNMENT));
        let places = starts
            .chain([0])
            .flat_map(|start| choices.iter().map(move |&halves| (start, halves)));
        let is_free = |&(start, halves): &(u32, u8)| {
            let meets = |other: &&Placed| other.columns.start < start + width && start < other.columns.end;
            !live.iter().any(|other| other.halves & halves != 0 && meets(other))
        };
        let (start, halves) = places
            .filter(is_free)
            .min()
            .expect("the columns past every buffer are free");
        placed.push(Placed {
            op,
            columns: start..start + width,
            halves,
            lifetime,
        });
    }
    match placed.iter().map(|buffer| buffer.columns.end).max() {
        None => 0,
        Some(used @ ..=MOST_COLUMNS) => used.next_power_of_two().max(FEWEST_COLUMNS),
        Some(used) => used,
    }
}
