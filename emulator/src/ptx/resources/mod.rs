//! What the warps of a program share, besides its shared memory and its numbered barriers.

mod mbarriers;
mod registers;
mod tensor_maps;
mod tensor_memory;

pub(super) use tensor_memory::{Region, TensorAddress};

use std::hash::{DefaultHasher, Hash};

use super::kernel::Kernel;
use crate::Fault;

#[derive(Default)]
pub(super) struct Resources {
    pub(super) mbarriers: mbarriers::Mbarriers,
    pub(super) registers: registers::RegisterPool,
    pub(super) tensor_maps: tensor_maps::TensorMapFences,
    pub(super) tensor_memory: tensor_memory::TensorMemory,
    live_warps: u32,
}

impl Resources {
    pub(super) fn start_program(&mut self, kernel: &Kernel) {
        self.mbarriers = mbarriers::Mbarriers::default();
        self.registers = registers::RegisterPool::new(kernel.warps as usize, kernel.max_registers);
        self.tensor_maps.start_program();
        self.tensor_memory = tensor_memory::TensorMemory::default();
        self.live_warps = kernel.warps;
    }

    /// After the last warp, checks that the program leaves nothing half done.
    pub(super) fn end_warp(&mut self) -> Result<(), Fault> {
        self.live_warps -= 1;
        if self.live_warps > 0 {
            return Ok(());
        }
        self.registers.check_none_left_out()?;
        self.tensor_memory.check_all_freed()
    }

    pub(super) fn fingerprint(&self, hasher: &mut DefaultHasher) {
        self.mbarriers.fingerprint(hasher);
        self.registers.hash(hasher);
        self.tensor_memory.fingerprint(hasher);
    }
}
