//! Loads, stores, atomics and copies, lane by lane.

use super::{Warp, lanes};
use crate::machine::Machine;
use crate::ptx::LANES;
use crate::ptx::kernel::{Address, LOCAL_WINDOW, Memory, Register, SHARED_WINDOW, Space};
use crate::{Fault, FaultKind};

const BANKS: usize = 32;
/// The widest access, a vector of 256 bits.
const MAX_ACCESS: usize = 32;

/// An address whose space is known. Shared addresses count from the kernel's first byte.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Global(u64),
    Shared(u32),
    Local(u64),
}

#[inline]
pub(super) fn from_bytes(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline]
pub(super) fn chunk_from_bytes(bytes: &[u8]) -> u128 {
    bytes.first_chunk().copied().map_or(0, u128::from_le_bytes)
}

impl Warp<'_> {
    #[inline]
    pub(super) fn place(&self, space: Space, address: u64) -> Place {
        match (space, address & !u64::from(u32::MAX)) {
            (Space::Shared, _) | (Space::Generic, SHARED_WINDOW) => {
                Place::Shared((address as u32).wrapping_sub(self.kernel.shared_base))
            }
            (Space::Generic, LOCAL_WINDOW) => Place::Local(address - LOCAL_WINDOW),
            (Space::Local, _) => Place::Local(address),
            (Space::Global | Space::Generic, _) => Place::Global(address),
        }
    }

    #[inline]
    pub(super) fn address_bits(&self, address: Address, lane: usize) -> u64 {
        self.rows[address.base][lane].wrapping_add(address.offset)
    }

    #[inline]
    pub(super) fn locate(&self, address: Address, lane: usize) -> Place {
        self.place(address.space, self.address_bits(address, lane))
    }

    fn local_bytes(&mut self, lane: usize, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        let length = self.kernel.local_image.len();
        if address.saturating_add(size as u64) > length as u64 {
            let message = format!("{size}-byte access at byte {address} of {length} bytes of local memory");
            Err(Fault::new(FaultKind::OutOfBounds, message))
        } else if !address.is_multiple_of(size as u64) {
            Err(Fault::new(
                FaultKind::Misaligned,
                format!("local address {address} is not aligned to {size} bytes"),
            ))
        } else {
            Ok(&mut self.local[lane * length + address as usize..][..size])
        }
    }

    /// Reads `size` bytes, which must be aligned to their size.
    #[inline]
    pub(super) fn read(
        &mut self,
        machine: &mut Machine,
        lane: usize,
        place: Place,
        into: &mut [u8],
    ) -> Result<(), Fault> {
        let size = into.len();
        into.copy_from_slice(match place {
            Place::Global(address) => machine.global.read(address, size, size)?,
            Place::Shared(address) => machine.shared.read(self.accessor(lane as u8), address, size, size)?,
            Place::Local(address) => self.local_bytes(lane, address, size)?,
        });
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        machine: &mut Machine,
        lane: usize,
        place: Place,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let size = bytes.len();
        match place {
            Place::Global(address) => machine.global.write(address, bytes, size)?,
            Place::Shared(address) => machine.shared.write(self.accessor(lane as u8), address, bytes, size)?,
            Place::Local(address) => self.local_bytes(lane, address, size)?.copy_from_slice(bytes),
        }
        Ok(())
    }

    /// Lets an atomic `change` the `size` bytes at `place`.
    fn update(
        &mut self,
        machine: &mut Machine,
        lane: usize,
        place: Place,
        size: usize,
        change: impl FnOnce(&mut [u8]),
    ) -> Result<(), Fault> {
        match place {
            Place::Global(address) => machine.global.update(address, size, change),
            Place::Shared(address) => machine
                .shared
                .atomic(self.accessor(lane as u8), address, size)
                .map(change),
            Place::Local(address) => self.local_bytes(lane, address, size).map(change),
        }
    }

    /// Counts the sectors or bank conflicts of an access. The banks serve 128 bytes' worth of lanes at a time.
    pub(super) fn count(&self, machine: &mut Machine, address: Address, active: u32, size: usize) {
        let places = |mask| lanes(mask).map(|lane| self.locate(address, lane));
        if matches!(address.space, Space::Global | Space::Generic) {
            let global = places(active).filter_map(|place| if let Place::Global(at) = place { Some(at) } else { None });
            machine.counters.global(self.line, global, size);
        }
        if matches!(address.space, Space::Shared | Space::Generic) {
            let together = LANES * 4 / size.max(4);
            for first in (0..LANES).step_by(together) {
                let served = places(active & u32::MAX >> (LANES - together) << first);
                let shared = served.filter_map(|place| if let Place::Shared(at) = place { Some(at) } else { None });
                machine.counters.shared(self.line, shared, size, BANKS);
            }
        }
    }

    pub(super) fn access_memory(
        &mut self,
        machine: &mut Machine,
        operation: &Memory,
        active: u32,
    ) -> Result<(), Fault> {
        match *operation {
            Memory::Load {
                to: ref registers,
                address,
                ty,
                ..
            }
            | Memory::Store {
                from: ref registers,
                address,
                ty,
            }
            | Memory::Atomic {
                from: ref registers,
                address,
                ty,
                ..
            } => {
                self.count(machine, address, active, registers.len() * ty.bytes());
            }
            Memory::Copy {
                to,
                from,
                size,
                source_size,
            } => {
                let reading = lanes(active).filter(|&lane| self.rows[source_size][lane] != 0);
                self.count(machine, from, reading.fold(0, |mask, lane| mask | 1 << lane), size);
                self.count(machine, to, active, size);
            }
            Memory::CommitCopies => self.copies.commit(active),
            Memory::WaitForCopies { groups_left } => {
                self.copies
                    .wait(&mut machine.shared, self.index as u8, active, groups_left)?
            }
        }
        for lane in lanes(active) {
            match (self.access_in_lane(machine, operation, active, lane), operation) {
                (Err(fault), &Memory::Store { address, .. }) if self.lost_store(&fault, address, active, lane) => {}
                (outcome, _) => outcome.map_err(|fault| fault.in_thread(self.thread(lane)))?,
            }
        }
        Ok(())
    }

    /// Whether `fault` comes of an earlier lane storing to the same address in this same instruction. That is no race:
    /// PTX lets one of them win. Copies of one sum may differ in their last bit, and compilers store them all.
    pub(super) fn lost_store(&self, fault: &Fault, address: Address, active: u32, lane: usize) -> bool {
        let bases = &self.rows[address.base];
        fault.kind == FaultKind::Race && lanes(active).any(|earlier| earlier < lane && bases[earlier] == bases[lane])
    }

    #[inline]
    fn access_in_lane(
        &mut self,
        machine: &mut Machine,
        operation: &Memory,
        active: u32,
        lane: usize,
    ) -> Result<(), Fault> {
        // With room to write any element as eight bytes.
        let mut buffer = [0; MAX_ACCESS + 8];
        match *operation {
            Memory::Load {
                ref to,
                address,
                ty,
                volatile,
            } => {
                let place = self.locate(address, lane);
                let bytes = &mut buffer[..to.len() * ty.bytes()];
                if let (true, Place::Global(at)) = (volatile, place)
                    && let Some((word, _)) = machine.global.partial_word(at, bytes.len())
                {
                    bytes.copy_from_slice(&word);
                } else if let Err(fault) = self.read(machine, lane, place, bytes) {
                    self.excuse_load(machine, fault, address, active, bytes.len())?;
                }
                for (&register, element) in to.iter().zip(bytes.chunks(ty.bytes())) {
                    self.set_lane(register, lane, ty.extend(from_bytes(element)));
                }
            }
            Memory::Store { ref from, address, ty } => {
                for (index, &register) in from.iter().enumerate() {
                    buffer[index * ty.bytes()..][..8].copy_from_slice(&self.rows[register][lane].to_le_bytes());
                }
                self.write(
                    machine,
                    lane,
                    self.locate(address, lane),
                    &buffer[..from.len() * ty.bytes()],
                )?;
            }
            Memory::Atomic {
                ref to,
                ref from,
                expected,
                address,
                ty,
                ref combine,
            } => {
                let place = self.locate(address, lane);
                let size = from.len() * ty.bytes();
                for (index, &register) in from.iter().enumerate() {
                    let operand = self.rows[register][lane];
                    let expected = expected.map(|row| self.rows[row][lane]);
                    self.update(machine, lane, place, size, |memory| {
                        let element = &mut memory[index * ty.bytes()..][..ty.bytes()];
                        let old = from_bytes(element);
                        buffer[index * ty.bytes()..][..ty.bytes()].copy_from_slice(element);
                        if expected.is_none_or(|expected| expected == old) {
                            element.copy_from_slice(&combine(old, operand).to_le_bytes()[..ty.bytes()]);
                        }
                    })?;
                }
                for (&register, old) in to.iter().zip(buffer.chunks(ty.bytes())) {
                    self.set_lane(register, lane, from_bytes(old));
                }
            }
            Memory::Copy {
                to,
                from,
                size,
                source_size,
            } => {
                let wanted = self.rows[source_size][lane] as usize;
                if wanted > size {
                    return Err(Fault::new(
                        FaultKind::OutOfBounds,
                        format!("a copy of {size} bytes has a source of {wanted}"),
                    ));
                } else if wanted > 0 {
                    match machine.global.read(self.address_bits(from, lane), wanted, size) {
                        Ok(bytes) => buffer[..wanted].copy_from_slice(bytes),
                        Err(fault) => self.excuse_load(machine, fault, from, active, size)?,
                    }
                }
                let who = self.accessor(lane as u8);
                let address = self.shared_address(to, lane)?;
                machine.shared.start_copy(who, address, &buffer[..size], size)?;
                self.copies.start(who, address, size)?;
            }
            Memory::CommitCopies | Memory::WaitForCopies { .. } => {}
        }
        Ok(())
    }

    #[inline]
    pub(super) fn set_lane(&mut self, register: Register, lane: usize, value: u64) {
        self.rows[register][lane] = value & self.kernel.registers[register].mask;
    }

    pub(super) fn shared_address(&self, address: Address, lane: usize) -> Result<u32, Fault> {
        match self.locate(address, lane) {
            Place::Shared(address) => Ok(address),
            _ => Err(Fault::new(
                FaultKind::OutOfBounds,
                "this address is not in shared memory",
            )),
        }
    }

    /// Passes on the `fault` of a load, unless it is a scalar one that the machine lets by.
    fn excuse_load(
        &self,
        machine: &mut Machine,
        fault: Fault,
        address: Address,
        active: u32,
        size: usize,
    ) -> Result<(), Fault> {
        let first = active.trailing_zeros() as usize;
        let bases = &self.rows[address.base];
        match self.locate(address, first) {
            Place::Global(at) if lanes(active).all(|lane| bases[lane] == bases[first]) => {
                machine.excuse_scalar_load(fault, self.line, at, size)
            }
            _ => Err(fault),
        }
    }
}
