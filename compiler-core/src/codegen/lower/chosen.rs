//! Tiles that control flow chooses from several buffers. In shared memory, only a wait names one, to keep it allocated.

use super::Lowerer;
use crate::{
    ir::{Op, Value},
    thread::Touch,
};

impl Lowerer<'_> {
    /// A dot may go on reading what one trip has allocated into the next, so such a buffer lives from the loop's start.
    pub(super) fn keep_chosen_buffers(&mut self, op: &Op) {
        let arguments = op.regions.iter().flat_map(|&region| &self.function[region].args);
        let mut carried: Vec<Value> = arguments.chain(&op.results).copied().collect();
        carried.retain(|&value| self.allocations.is_chosen(value));
        self.keep_buffers(&carried);
    }

    /// Makes every buffer of shared memory that may be behind any of `tiles` keep its place up to here.
    pub(super) fn keep_buffers(&mut self, tiles: &[Value]) {
        let mut buffers = Vec::from_iter(tiles.iter().flat_map(|&tile| self.allocations.allocations_of(tile)));
        buffers.retain(|&buffer| !self.is_in_tensor_memory(buffer));
        for &buffer in &buffers {
            if self.tiles[buffer].is_none() {
                self.alloc(buffer);
            }
        }
        self.touch_all(&buffers, Touch::Keep);
    }
}
