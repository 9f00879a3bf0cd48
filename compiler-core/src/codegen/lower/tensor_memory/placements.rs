//! Records where tiles lie in tensor memory, and the layouts in which they come and go.

use crate::{
    Placement, Role, Storage,
    ir::{Op, OpKind, TensorOp, Value},
    lower::Lowerer,
};

impl Lowerer<'_> {
    pub(in crate::codegen::lower) fn record_tensor_op(&mut self, op: &Op) {
        if let Some(store) = op.as_tensor_store() {
            self.record_in_threads(store.value, op.span, Role::Stored);
            self.record_tensor_tile(op, store.tile, Role::TensorMemory);
        } else if let Some(mma) = op.as_tensor_mma() {
            self.record_tensor_tile(op, mma.accumulator, Role::DotResult);
        } else if op.kind == OpKind::Tensor(TensorOp::Copy) {
            self.record_tensor_tile(op, op.tensor_copy().destination, Role::TensorMemory);
        } else if let OpKind::Tensor(TensorOp::Load(_)) = op.kind {
            self.record_in_threads(op.results[0], op.span, Role::ReadBack);
        }
    }

    fn record_tensor_tile(&mut self, op: &Op, tile: Value, role: Role) {
        let places = self.places(tile);
        let storage = Storage::TensorMemory {
            lanes: places.of_bits.iter().map(|place| place.lane).collect(),
            bytes: places.of_bits.iter().map(|place| place.byte).collect(),
        };
        let note = if places.is_repeated {
            "Each 32 lanes of tensor memory have a copy of it."
        } else if role == Role::DotResult {
            "The tensor core sums into tensor memory, so the result is in no register until it is loaded."
        } else {
            "A warp reaches 32 lanes of tensor memory, by its place in its warpgroup."
        };
        let buffer = self.allocations.allocation_of(tile).unwrap_or(tile);
        self.placements.add(Placement {
            value: self.name_of(buffer),
            note: Some(note.into()),
            ..self.placement(tile, op.span, role, storage)
        });
    }
}
