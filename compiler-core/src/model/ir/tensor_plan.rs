//! The part of a dot's plan that is about tensor memory.

use super::{OPERANDS, Operand, Plan};
use crate::{
    layout::{COLUMN_ALIGNMENT, Layout, TENSOR_COLUMNS, TensorMemoryLayout, Threads},
    target::Residence,
};

impl Plan {
    pub(crate) fn uses_tensor_memory(&self) -> bool {
        self.issue().accumulator == Residence::Tensor
    }

    pub(crate) fn accumulator_tile(&self) -> TensorMemoryLayout {
        TensorMemoryLayout::for_accumulator([self.shape[0], self.shape[1]], self.accumulator_bytes())
    }

    fn accumulator_bytes(&self) -> u32 {
        let instruction = self.instruction.expect("only an instruction sums into tensor memory");
        instruction.accumulator.bytes()
    }

    /// The layout in which the warps load and store the accumulator.
    pub(crate) fn accumulator_in_registers(&self, threads: Threads) -> Layout {
        let places = self
            .accumulator_tile()
            .places(&self.shape[..2], self.accumulator_bytes());
        places.register_layout(threads)
    }

    /// The layout from which they store A.
    pub(super) fn a_in_registers(&self) -> Layout {
        let places = self
            .a_tile()
            .places(&[self.shape[0], self.shape[2]], self.stored[0].bytes());
        places.register_layout(self.threads())
    }

    pub(super) fn scales_in_registers(&self, operand: Operand) -> Layout {
        let shape = self.scale_shape(operand);
        TensorMemoryLayout::for_scales(shape)
            .places(&shape, 1)
            .register_layout(self.threads())
    }

    fn threads(&self) -> Threads {
        Threads {
            lane_bits: self.accumulator.lanes.len(),
            warp_bits: self.accumulator.warps.len(),
        }
    }

    fn a_tile(&self) -> TensorMemoryLayout {
        TensorMemoryLayout::for_operand([self.shape[0], self.shape[2]])
    }

    fn a_columns(&self) -> u32 {
        self.a_tile().columns(self.stored[0].bytes())
    }

    /// Whether A may be there too: each of its rows must be in the one lane that has that row's sums.
    pub(super) fn has_room_for_a(&self) -> bool {
        let rows_keep_to_lanes = self.accumulator_tile().place(0, self.shape[1] - 1, 1).lane == 0;
        self.scaling().is_none()
            && rows_keep_to_lanes
            && self.accumulator_columns() + self.a_columns() <= TENSOR_COLUMNS
    }

    pub(crate) fn accumulator_columns(&self) -> u32 {
        self.accumulator_tile().columns(self.accumulator_bytes())
    }

    /// The most columns that the dot takes while it runs.
    pub(crate) fn tensor_columns(&self) -> u32 {
        let of_scales = |operand| {
            let columns = TensorMemoryLayout::for_scales(self.scale_shape(operand)).columns(1);
            columns.next_multiple_of(COLUMN_ALIGNMENT)
        };
        let others = match self.scaling() {
            Some(_) => OPERANDS.into_iter().map(of_scales).sum(),
            None if self.has_room_for_a() => self.a_columns(),
            None => 0,
        };
        self.accumulator_columns() + others
    }
}
