//! Runs memory instructions, a lane at a time.

use super::access::{Access, Action, Kind, MAX_BYTES, Transfer};
use super::address::{Space, Targets};
use super::permute;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::registers::{File, Halves, M0, MAX_LANES, Registers, WORD, lanes_in};
use crate::amdgcn::state::scratch;
use crate::amdgcn::state::waits::Ticket;
use crate::amdgcn::state::wave::{DirectCopy, WaveState};
use crate::machine::{Accessor, Machine};
use crate::{Fault, FaultKind};

impl Access {
    pub(crate) fn execute(&self, wave: &mut WaveState, machine: &mut Machine, ticket: Ticket) -> Result<(), Fault> {
        match &self.kind {
            &Kind::ScalarLoad {
                destination,
                base,
                offset,
                constant,
                size,
                signed,
            } => {
                let offset = offset.map_or(0, |offset| wave.file.scalar(offset));
                let address = wave
                    .file
                    .scalar(base)
                    .wrapping_add(offset)
                    .wrapping_add_signed(constant);
                let bytes = match machine.global.read(address, size, size.min(WORD)) {
                    Ok(bytes) => bytes,
                    Err(fault) => machine
                        .excuse_scalar_load(fault, ticket.line, address, size)
                        .map(|()| &[0; 64][..size])?,
                };
                for (bytes, number) in bytes.chunks(WORD).zip(destination.first..) {
                    let mut word = [0; WORD];
                    word[..bytes.len()].copy_from_slice(bytes);
                    wave.file
                        .set_scalar(Registers::new(number, 1), extend(word, size, signed).into());
                }
                Ok(())
            }
            Kind::Permute(permute) => {
                permute.execute(wave.arch, &mut wave.file);
                Ok(())
            }
            Kind::Transfers(transfers) => {
                // The first transfer may overwrite the address of the second.
                let locate = |transfer: &Transfer| transfer.address.locate(wave, transfer.size).map(Some);
                let targets = [
                    transfers.first().map_or(Ok(None), locate)?,
                    transfers.get(1).map_or(Ok(None), locate)?,
                ];
                let mut pairs = transfers.iter().zip(targets.iter().flatten());
                pairs.try_for_each(|(transfer, targets)| transfer.execute(targets, wave, machine, ticket))
            }
        }
    }
}

impl Transfer {
    fn execute(
        &self,
        targets: &Targets,
        wave: &mut WaveState,
        machine: &mut Machine,
        ticket: Ticket,
    ) -> Result<(), Fault> {
        let exec = wave.file.exec();
        if targets.space == Space::Shared {
            wave.check_outside_barrier()?;
            wave.last_shared_access = ticket;
        }
        if matches!(self.action, Action::LoadTransposed { .. }) && exec != wave.arch.all_lanes() {
            return Err(Fault::new(
                FaultKind::Barrier,
                "a transposing load needs every lane of its wave to be active",
            ));
        }
        for lane in lanes_in(exec) {
            self.execute_lane(targets, lane, wave, machine, ticket)
                .map_err(|fault| fault.in_thread(wave.thread(lane)))?;
        }
        if let Action::LoadTransposed { destination, bits } = self.action {
            permute::transpose(&mut wave.file, destination, bits);
        }
        self.count(targets, wave.arch, exec, machine, ticket.line);
        Ok(())
    }

    #[inline]
    fn execute_lane(
        &self,
        targets: &Targets,
        lane: usize,
        wave: &mut WaveState,
        machine: &mut Machine,
        ticket: Ticket,
    ) -> Result<(), Fault> {
        let who = Accessor {
            warp: wave.index as u8,
            lane: lane as u8,
            line: ticket.line,
        };
        let place = Place {
            space: targets.space,
            address: targets.addresses[lane],
            who,
        };
        // The part of an access that lies beyond the end of a buffer resource reads zero and writes nothing.
        let size = usize::from(targets.sizes[lane]);
        let mut bytes = [0; MAX_BYTES];
        match self.action {
            Action::Load { destination, signed } => {
                match place.read(wave, machine, &mut bytes[..size]) {
                    Err(_) if let Some(word) = place.partial_word(machine, size) => {
                        bytes[..WORD].copy_from_slice(&word)
                    }
                    Err(fault) if targets.is_one_global_address(wave.file.exec()) => {
                        machine.excuse_scalar_load(fault, ticket.line, place.address, size)?;
                    }
                    outcome => outcome?,
                }
                deposit(wave, destination, lane, &bytes, self.size, signed);
            }
            Action::LoadTransposed { destination, .. } => {
                place.read(wave, machine, &mut bytes[..size])?;
                deposit(wave, destination, lane, &bytes, self.size, false);
            }
            Action::LoadToShared => {
                place.read(wave, machine, &mut bytes[..size])?;
                let size = self.size.max(WORD);
                let stride = self.size.next_power_of_two().max(WORD);
                let start = wave.file.scalar(Registers::new(M0, 1)) as u32;
                let address = start
                    .wrapping_add(self.address.constant() as u32)
                    .wrapping_add((lane * stride) as u32);
                machine.shared.start_copy(who, address, &bytes[..size], WORD)?;
                wave.copies.push_back(DirectCopy {
                    ticket,
                    who,
                    address,
                    size,
                });
            }
            Action::Store { data } => place.write(wave, machine, &collect(&wave.file, data, lane)[..size])?,
            Action::Atomic {
                atomic,
                data,
                compare,
                old,
            } => {
                if size == self.size {
                    let [data, compare] = [data, compare.unwrap_or(data)].map(|value| wave.file.lane(value, lane));
                    let mut change = |memory: &mut [u8]| {
                        bytes[..size].copy_from_slice(memory);
                        let new = atomic.apply(u128::from_le_bytes(bytes) as u64, data, compare);
                        memory.copy_from_slice(&new.to_le_bytes()[..size]);
                    };
                    match place.space {
                        Space::Shared => change(machine.shared.atomic(who, place.address as u32, size)?),
                        _ => machine.global.update(place.address, size, change)?,
                    }
                }
                old.into_iter()
                    .for_each(|old| deposit(wave, old, lane, &bytes, self.size, false));
            }
        }
        Ok(())
    }

    fn count(&self, targets: &Targets, arch: Arch, exec: u64, machine: &mut Machine, line: u32) {
        let addresses = |lanes: u64| {
            lanes_in(lanes & exec)
                .filter(|&lane| targets.sizes[lane] > 0)
                .map(|lane| targets.addresses[lane])
        };
        match targets.space {
            Space::Global => machine.counters.global(line, addresses(exec), self.size),
            Space::Shared => {
                let is_load = matches!(self.action, Action::Load { .. } | Action::LoadTransposed { .. });
                for lanes in bank_passes(arch, self.size, is_load) {
                    let addresses = addresses(lanes).map(|address| address as u32);
                    machine
                        .counters
                        .shared(line, addresses, self.size, arch.shared_banks(is_load));
                }
            }
            Space::Scratch => {}
        }
    }
}

/// The sets of lanes that shared memory serves together. They are consecutive, except in a 16-byte load before RDNA 4.
fn bank_passes(arch: Arch, size: usize, is_load: bool) -> impl Iterator<Item = u64> {
    let together = (arch.shared_banks(is_load) * WORD / size.next_power_of_two().max(WORD)).min(MAX_LANES);
    let scattered: &[u64] = match together {
        _ if arch == Arch::Gfx1201 => &[],
        8 if is_load => &[0x00f0_000f, 0x000f_00f0, 0xf000_0f00, 0x0f00_f000],
        16 if is_load && size > 8 => &[0x0ff0_f00f, 0xf00f_0ff0],
        _ => &[],
    };
    (0..arch.lanes() / together).map(move |pass| match scattered.len() {
        0 => u64::MAX >> (64 - together) << (pass * together),
        sets => scattered[pass % sets] << (pass / sets * 32),
    })
}

/// Where one lane's bytes are.
struct Place {
    space: Space,
    address: u64,
    who: Accessor,
}

impl Place {
    /// ROCm runs the hardware in a mode that allows any alignment, at a price, and LLVM relies on it only for
    /// wide accesses to whole words. More than that is taken for a mistake.
    fn alignment(size: usize) -> usize {
        size.min(WORD)
    }

    fn partial_word(&self, machine: &Machine, size: usize) -> Option<[u8; WORD]> {
        machine
            .global
            .partial_word(self.address, size)
            .filter(|_| self.space == Space::Global)
            .map(|(word, _)| word)
    }

    #[inline]
    fn read(&self, wave: &mut WaveState, machine: &mut Machine, bytes: &mut [u8]) -> Result<(), Fault> {
        let size = bytes.len();
        let align = Self::alignment(bytes.len());
        bytes.copy_from_slice(match self.space {
            _ if size == 0 => &[],
            Space::Global => machine.global.read(self.address, size, align)?,
            Space::Shared => machine
                .shared
                .read(self.who, self.address as u32, size, size.next_power_of_two())?,
            Space::Scratch => scratch::bytes(wave, self.who.lane.into(), self.address, size, align)?,
        });
        Ok(())
    }

    #[inline]
    fn write(&self, wave: &mut WaveState, machine: &mut Machine, bytes: &[u8]) -> Result<(), Fault> {
        let size = bytes.len();
        let align = Self::alignment(bytes.len());
        match self.space {
            _ if size == 0 => {}
            Space::Global => machine.global.write(self.address, bytes, align)?,
            Space::Shared => machine
                .shared
                .write(self.who, self.address as u32, bytes, size.next_power_of_two())?,
            Space::Scratch => {
                scratch::bytes(wave, self.who.lane.into(), self.address, size, align)?.copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}

#[inline]
fn collect(file: &File, data: Registers, lane: usize) -> [u8; MAX_BYTES] {
    let shift = if data.halves == Halves::High { 16 } else { 0 };
    let mut bytes = [0; MAX_BYTES];
    for (word, number) in bytes.as_chunks_mut().0.iter_mut().zip(data.numbers()) {
        *word = (file.vector(number as u16)[lane] >> shift).to_le_bytes();
    }
    bytes
}

/// Writes `size` loaded bytes, which `bytes` holds with zeros after them.
#[inline]
fn deposit(
    wave: &mut WaveState,
    destination: Registers,
    lane: usize,
    bytes: &[u8; MAX_BYTES],
    size: usize,
    signed: bool,
) {
    // CDNA's error-correcting registers are only ever written whole.
    let keeps_other_half = !wave.arch.is_cdna();
    for (&word, number) in bytes.as_chunks().0.iter().zip(destination.numbers()) {
        let value = extend(word, size, signed);
        let register = &mut wave.file.vector_mut(number as u16)[lane];
        let old = if keeps_other_half { *register } else { 0 };
        *register = match destination.halves {
            Halves::Both => value,
            Halves::Low => old & 0xffff_0000 | value & 0xffff,
            Halves::High => old & 0xffff | value << 16,
        };
    }
}

#[inline]
fn extend(word: [u8; WORD], size: usize, signed: bool) -> u32 {
    let spare = if signed { 32 - 8 * size.min(WORD) } else { 0 };
    (i32::from_le_bytes(word) << spare >> spare) as u32
}
