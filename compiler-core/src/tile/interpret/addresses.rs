//! Which bytes of its buffer each element of a tile takes.
//!
//! Only a reinterpreted view can tell, and for that they are where Triton puts them. Tensor memory is numbered column by
//! column, so that a buffer's slots follow one another: byte `b` of lane `l` in column `c` is at `(128 * c + l) * 4 + b`.

use crate::{
    ir::{Encoding, Type},
    layout::CELL_BYTES,
};

const LANES: u32 = 128;

/// The byte offset of each element, in row-major order. `origin` is what a slice in shared memory XORs into its offsets.
pub(super) fn element_offsets(tile: &Type, origin: u32) -> Vec<u32> {
    let bytes = tile.elem.scalar().bytes();
    let Some(layout) = tile.shared_layout() else {
        let columns = tile.shape[1];
        return (0..tile.count())
            .map(|index| tensor_memory_offset(tile, index / columns, index % columns))
            .collect();
    };
    let mut offsets = vec![origin];
    for &basis in &layout.offsets {
        let half = offsets.len();
        offsets.extend_from_within(..);
        offsets[half..].iter_mut().for_each(|offset| *offset ^= basis);
    }
    for offset in &mut offsets {
        *offset = layout.padded(*offset) * bytes;
    }
    offsets
}

/// The bytes from one tile of a buffer to the next.
pub(super) fn slot_bytes(tile: &Type) -> u32 {
    let Some(Encoding::TensorMemory(layout)) = tile.encoding.as_deref() else {
        return tile.slot_bytes();
    };
    let last = tensor_memory_offset(tile, layout.whole[0] - 1, layout.whole[1] - 1);
    (last + 1).next_multiple_of(LANES * CELL_BYTES)
}

pub(super) fn tensor_memory_offset(tile: &Type, row: u32, column: u32) -> u32 {
    let layout = tile.tensor_memory_layout().expect("the tile is in tensor memory");
    let (lane, position) = layout.lane_and_position(row, column);
    let byte = position * tile.elem.scalar().bytes();
    (byte / CELL_BYTES * LANES + lane) * CELL_BYTES + byte % CELL_BYTES
}
