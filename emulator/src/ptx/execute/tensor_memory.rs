//! Allocating tensor memory, and moving data between it, registers and shared memory.

use super::Warp;
use super::memory::chunk_from_bytes;
use super::synchronise::Awaited;
use crate::machine::{Accessor, Machine, Queue};
use crate::ptx::LANES;
use crate::ptx::fragment::{CHUNK, Descriptor};
use crate::ptx::kernel::{Address, Tcgen05, TensorTransfer};
use crate::ptx::resources::{Region, TensorAddress};
use crate::ptx::tensor_core::{CopyShape, TransferShape};
use crate::{Fault, FaultKind};

/// A warp reaches only one quarter of the lanes, by its place in its warpgroup.
pub(super) const QUARTER: usize = 32;
const CELLS_IN_CHUNK: usize = 4;

impl TensorTransfer {
    /// How many columns a register takes.
    fn width(&self) -> usize {
        if self.packed { 2 } else { 1 }
    }

    fn regions(&self, start: TensorAddress) -> Vec<Region> {
        let lanes = self.shape.lanes();
        let columns = self.registers.len() * self.width();
        match self.shape {
            TransferShape::Halves { offset } => {
                vec![
                    start.region(lanes, columns),
                    start.moved(0, offset).region(lanes, columns),
                ]
            }
            _ => vec![start.region(lanes, columns * LANES / lanes)],
        }
    }

    #[inline]
    fn cell(&self, start: TensorAddress, thread: usize, register: usize) -> TensorAddress {
        let (lane, column) = self.shape.position(thread, register, self.width());
        start.moved(lane, column)
    }
}

impl Warp<'_> {
    pub(super) fn tcgen05(
        &mut self,
        machine: &mut Machine,
        operation: &Tcgen05,
        active: u32,
    ) -> Result<Option<Awaited>, Fault> {
        let who = self.accessor(Accessor::MANY_LANES);
        match *operation {
            Tcgen05::Allocate { result, columns } => {
                let columns = self.uniform(columns, active, "counts of columns")? as usize;
                let Some(first) = self
                    .resources
                    .borrow_mut()
                    .tensor_memory
                    .try_allocate(columns, self.line)?
                else {
                    return Ok(Some(Awaited::TensorMemory { columns }));
                };
                let address = self.shared_address(result, 0)?;
                machine.shared.write(who, address, &(first as u32).to_le_bytes(), 4)?;
            }
            Tcgen05::Free { address, columns } => {
                let start = TensorAddress::new(self.uniform(address, active, "addresses")?);
                let columns = self.uniform(columns, active, "counts of columns")? as usize;
                let memory = &mut self.resources.borrow_mut().tensor_memory;
                memory.free(start, columns, who, &machine.shared.order)?;
            }
            Tcgen05::Relinquish => self.resources.borrow_mut().tensor_memory.relinquish(self.line),
            Tcgen05::Load {
                ref transfer,
                ref reduction,
            } => {
                self.load_tensor_memory(machine, transfer)?;
                if let Some((to, combine)) = reduction {
                    let values = |lane: usize| transfer.registers.iter().map(move |&register| (register, lane));
                    let reduce = |lane| {
                        values(lane)
                            .map(|(register, lane)| self.rows[register][lane])
                            .reduce(combine)
                    };
                    self.rows[*to] = std::array::from_fn(|lane| reduce(lane).unwrap_or_default());
                }
            }
            Tcgen05::Store(ref transfer) => self.store_tensor_memory(machine, transfer)?,
            Tcgen05::WaitForLoads => machine.shared.order.drain(who.warp, Queue::TensorLoads),
            Tcgen05::WaitForStores => machine.shared.order.drain(who.warp, Queue::TensorStores),
            Tcgen05::Copy { to, descriptor, shape } => self.for_each_lane(active, |warp, lane| {
                let descriptor = Descriptor::for_tcgen05(warp.rows[descriptor][lane])?;
                warp.copy_to_tensor_memory(machine, warp.tensor_address(to, lane), descriptor, shape, lane)
            })?,
            Tcgen05::Mma(ref mma) => self.for_each_lane(active, |warp, lane| warp.tensor_mma(machine, mma, lane))?,
        }
        Ok(None)
    }

    pub(super) fn tensor_address(&self, address: Address, lane: usize) -> TensorAddress {
        TensorAddress::new(self.address_bits(address, lane))
    }

    /// Where a load or store starts, which must be in the warp's own quarter.
    fn transfer_start(&self, transfer: &TensorTransfer) -> Result<TensorAddress, Fault> {
        self.uniform(transfer.address.base, u32::MAX, "addresses")?;
        let start = self.tensor_address(transfer.address, 0);
        let first = self.index as usize % 4 * QUARTER;
        if start.lane >= first && start.lane + transfer.shape.lanes() <= first + QUARTER {
            return Ok(start);
        }
        let message = format!(
            "warp {} reaches only lanes {first} to {} of tensor memory, and this takes {} from lane {}",
            self.index,
            first + QUARTER - 1,
            transfer.shape.lanes(),
            start.lane
        );
        Err(Fault::new(FaultKind::OutOfBounds, message))
    }

    fn load_tensor_memory(&mut self, machine: &Machine, transfer: &TensorTransfer) -> Result<(), Fault> {
        let start = self.transfer_start(transfer)?;
        let who = self.accessor(Accessor::MANY_LANES);
        let memory = &mut self.resources.borrow_mut().tensor_memory;
        for region in transfer.regions(start) {
            memory.read(&region, who, Queue::TensorLoads, &machine.shared.order)?;
        }
        for (index, &register) in transfer.registers.iter().enumerate() {
            self.rows[register] = std::array::from_fn(|thread| {
                let cell = transfer.cell(start, thread, index);
                u64::from(match transfer.packed {
                    true => memory.get(cell) & 0xffff | memory.get(cell.moved(0, 1)) << 16,
                    false => memory.get(cell),
                })
            });
        }
        Ok(())
    }

    fn store_tensor_memory(&self, machine: &Machine, transfer: &TensorTransfer) -> Result<(), Fault> {
        let start = self.transfer_start(transfer)?;
        let who = self.accessor(Accessor::MANY_LANES);
        let memory = &mut self.resources.borrow_mut().tensor_memory;
        for region in transfer.regions(start) {
            memory.write(&region, who, Queue::TensorStores, &machine.shared.order)?;
        }
        for (index, &register) in transfer.registers.iter().enumerate() {
            for (thread, &value) in self.rows[register].iter().enumerate() {
                let cell = transfer.cell(start, thread, index);
                if transfer.packed {
                    memory.set(cell, value as u32 & 0xffff);
                    memory.set(cell.moved(0, 1), value as u32 >> 16);
                } else {
                    memory.set(cell, value as u32);
                }
            }
        }
        Ok(())
    }

    /// The chunk at the hardware's shared `address`, which the tensor core reads for `lane`.
    pub(super) fn read_for_tensor_core(&self, machine: &mut Machine, lane: usize, address: u32) -> Result<u128, Fault> {
        let address = address.wrapping_sub(self.kernel.shared_base);
        let bytes = machine
            .shared
            .tensor_core_read(self.accessor(lane as u8), address, CHUNK)?;
        Ok(chunk_from_bytes(bytes))
    }

    fn copy_to_tensor_memory(
        &self,
        machine: &mut Machine,
        start: TensorAddress,
        source: Descriptor,
        shape: CopyShape,
        lane: usize,
    ) -> Result<(), Fault> {
        let memory = &mut self.resources.borrow_mut().tensor_memory;
        let region = start.region(4 * QUARTER, shape.chunks * CELLS_IN_CHUNK);
        memory.write(
            &region,
            self.accessor(lane as u8),
            Queue::TensorCore,
            &machine.shared.order,
        )?;
        for row in 0..4 * QUARTER {
            let source_row = shape.sources[row / QUARTER] * QUARTER + row % QUARTER;
            for chunk in 0..shape.chunks {
                let bits = self.read_for_tensor_core(machine, lane, source.k_major(source_row, chunk))?;
                for cell in 0..CELLS_IN_CHUNK {
                    memory.set(
                        start.moved(row, chunk * CELLS_IN_CHUNK + cell),
                        (bits >> (32 * cell)) as u32,
                    );
                }
            }
        }
        Ok(())
    }
}
