//! Shared memory, in which every access is checked against the earlier ones.

use std::ops::Range;

use super::POISON;
use super::order::{Accessor, Agent, Order, Queue, Stamp};
use super::races::{Races, Writer};
use crate::{Fault, FaultKind};

const MBARRIER_BYTES: usize = 8;

/// One program's shared memory. Every `align` is a power of two that the address must be a multiple of.
pub(crate) struct SharedMemory {
    data: Vec<u8>,
    races: Races,
    pub(crate) order: Order,
}

impl SharedMemory {
    /// `lockstep` says that the `lanes` lanes of a warp see each other's accesses in program order, with no barrier.
    pub(crate) fn new(size: u32, lanes: u32, lockstep: bool) -> Self {
        Self {
            data: vec![POISON; size as usize],
            races: Races::new(lanes),
            order: Order::new(lockstep),
        }
    }

    /// Readies it for a program.
    pub(super) fn reset(&mut self) {
        self.data.fill(POISON);
        self.races.reset(self.data.len());
        self.order = Order::new(self.order.lockstep);
    }

    pub(super) fn contents(&self) -> &[u8] {
        &self.data
    }

    #[inline]
    fn locate(&self, address: u32, size: usize, align: usize) -> Result<Range<usize>, Fault> {
        let start = address as usize;
        let length = self.data.len();
        if start > length || size > length - start {
            let message = format!(
                "{size}-byte access at byte {} of {length} bytes of shared memory",
                address as i32
            );
            Err(Fault::new(FaultKind::OutOfBounds, message))
        } else if start & (align - 1) != 0 {
            Err(Fault::new(
                FaultKind::Misaligned,
                format!("shared address {address} is not aligned to {align} bytes"),
            ))
        } else {
            Ok(start..start + size)
        }
    }

    #[inline]
    fn stamp(&self, who: Accessor, queue: Queue) -> Stamp {
        self.order.stamp(who, Agent::of(queue, who.warp))
    }

    pub(crate) fn read(&mut self, who: Accessor, address: u32, size: usize, align: usize) -> Result<&[u8], Fault> {
        let range = self.locate(address, size, align)?;
        let read = self.stamp(who, Queue::Warp);
        self.races.visit(range.clone(), |races, cell| {
            races.check_read(cell, who, &self.order)?;
            races.record_load(cell, read, &self.order);
            Ok(())
        })?;
        Ok(&self.data[range])
    }

    pub(crate) fn write(&mut self, who: Accessor, address: u32, data: &[u8], align: usize) -> Result<(), Fault> {
        self.store(who, address, data, align, Writer::Store)
    }

    fn store(&mut self, who: Accessor, address: u32, data: &[u8], align: usize, writer: Writer) -> Result<(), Fault> {
        let range = self.locate(address, data.len(), align)?;
        let unchanged = self.data[range.clone()] == *data;
        let write = self.stamp(who, Queue::Warp);
        self.races.visit(range.clone(), |races, cell| {
            if !(unchanged && races.repeats(cell, who, writer, &self.order)) {
                races.overwrite(cell, who, writer, &self.order)?;
            }
            races.record_write(cell, write, writer, &self.order);
            Ok(())
        })?;
        self.data[range].copy_from_slice(data);
        Ok(())
    }

    /// The bytes of `range`, for `agent` to write on behalf of `who`.
    fn claim(&mut self, who: Accessor, agent: Agent, range: Range<usize>, writer: Writer) -> Result<&mut [u8], Fault> {
        let write = self.order.stamp(who, agent);
        self.races.visit(range.clone(), |races, cell| {
            races.overwrite(cell, who, writer, &self.order)?;
            races.record_write(cell, write, writer, &self.order);
            Ok(())
        })?;
        Ok(&mut self.data[range])
    }

    /// The bytes for an atomic to update. Atomics do not race with each other.
    pub(crate) fn atomic(&mut self, who: Accessor, address: u32, size: usize) -> Result<&mut [u8], Fault> {
        let range = self.locate(address, size, size)?;
        self.claim(who, Agent::of(Queue::Warp, who.warp), range, Writer::Atomic)
    }

    /// The bytes for a bulk copy to fill. Only a warp that has seen the `mbarrier`'s phase end may touch them next.
    pub(crate) fn bulk_write(
        &mut self,
        who: Accessor,
        mbarrier: Agent,
        address: u32,
        size: usize,
    ) -> Result<&mut [u8], Fault> {
        self.claim(who, mbarrier, self.locate(address, size, size)?, Writer::BulkCopy)
    }

    /// Starts an asynchronous copy of `data`. Nothing may touch its bytes until [`Self::finish_copy`].
    pub(crate) fn start_copy(&mut self, who: Accessor, address: u32, data: &[u8], align: usize) -> Result<(), Fault> {
        self.store(who, address, data, align, Writer::CopyInFlight)
    }

    /// `who` has waited for its copy, which now counts as a store that it has just made.
    pub(crate) fn finish_copy(&mut self, who: Accessor, address: u32, size: usize) -> Result<(), Fault> {
        self.hand_over_copy(who, Queue::Warp, address, size)
    }

    /// Makes a copy in flight part of the work in `queue`, with which it ends.
    pub(crate) fn hand_over_copy(
        &mut self,
        who: Accessor,
        queue: Queue,
        address: u32,
        size: usize,
    ) -> Result<(), Fault> {
        let write = self.stamp(who, queue);
        self.races.visit(self.locate(address, size, 1)?, |races, cell| {
            races.finish_copy(cell, write, &self.order);
            Ok(())
        })
    }

    /// Starts a read through the asynchronous proxy. Nothing may write its bytes until [`Self::finish_read`].
    pub(crate) fn start_read(&mut self, who: Accessor, address: u32, size: usize) -> Result<&[u8], Fault> {
        let range = self.locate(address, size, 1)?;
        self.races.visit(range.clone(), |races, cell| {
            races.check_read(cell, who, &self.order)?;
            races.check_proxy(cell, who, &self.order)?;
            races.start_read(cell, who.line);
            Ok(())
        })?;
        Ok(&self.data[range])
    }

    /// `who` has waited for its read, which now counts as one that it has just made.
    pub(crate) fn finish_read(&mut self, who: Accessor, address: u32, size: usize) -> Result<(), Fault> {
        let read = self.stamp(who, Queue::Warp);
        self.races.visit(self.locate(address, size, 1)?, |races, cell| {
            races.finish_read(cell, read, &self.order);
            Ok(())
        })
    }

    /// A read through the asynchronous proxy that ends with the rest of `who`'s work for the tensor core.
    pub(crate) fn tensor_core_read(&mut self, who: Accessor, address: u32, size: usize) -> Result<&[u8], Fault> {
        let range = self.locate(address, size, 1)?;
        let read = self.stamp(who, Queue::TensorCore);
        self.races.visit(range.clone(), |races, cell| {
            races.check_read(cell, who, &self.order)?;
            races.check_proxy(cell, who, &self.order)?;
            races.record_read(cell, read, &self.order);
            Ok(())
        })?;
        Ok(&self.data[range])
    }

    /// Makes the bytes at `address` an mbarrier, until they are next written. Its state is kept elsewhere.
    pub(crate) fn init_mbarrier(&mut self, who: Accessor, address: u32, arrivals: u32) -> Result<(), Fault> {
        let bytes = u64::from(arrivals).to_le_bytes();
        self.store(who, address, &bytes, MBARRIER_BYTES, Writer::MbarrierInit)
    }

    /// Checks that `who` sees an mbarrier at `address`. The use counts as a read, which must end before the next write.
    pub(crate) fn use_mbarrier(&mut self, who: Accessor, address: u32) -> Result<(), Fault> {
        let range = self.locate(address, MBARRIER_BYTES, MBARRIER_BYTES)?;
        self.races.visit(range, |races, cell| races.check_mbarrier(cell))?;
        self.read(who, address, MBARRIER_BYTES, MBARRIER_BYTES).map(drop)
    }

    pub(crate) fn invalidate_mbarrier(&mut self, who: Accessor, address: u32) -> Result<(), Fault> {
        self.write(who, address, &[POISON; MBARRIER_BYTES], MBARRIER_BYTES)
    }
}
