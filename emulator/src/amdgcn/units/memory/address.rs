//! Works out the address of each lane.

use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::unsupported;
use crate::amdgcn::state::operand::Operand;
use crate::amdgcn::state::registers::{File, MAX_LANES, Registers, WORD, lanes_in};
use crate::amdgcn::state::scratch;
use crate::amdgcn::state::wave::WaveState;
use crate::{Fault, FaultKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Shared,
    Scratch,
}

#[derive(Clone, Copy)]
pub(crate) enum Address {
    Global {
        lane: Registers,
        base: Option<Registers>,
        constant: i64,
    },
    Buffer {
        lane: Option<Registers>,
        resource: Registers,
        offset: Operand,
        constant: i64,
    },
    Scratch {
        lane: Option<Registers>,
        base: Option<Registers>,
        constant: i64,
    },
    Shared {
        lane: Registers,
        constant: i64,
    },
}

pub(super) struct Targets {
    pub(super) space: Space,
    pub(super) addresses: [u64; MAX_LANES],
    /// How many of each lane's bytes are within its buffer resource's range.
    pub(super) sizes: [u8; MAX_LANES],
}

impl Targets {
    pub(super) fn is_one_global_address(&self, active: u64) -> bool {
        let first = self.addresses[active.trailing_zeros() as usize % MAX_LANES];
        self.space == Space::Global && lanes_in(active).all(|lane| self.addresses[lane] == first)
    }
}

impl Address {
    pub(super) fn constant(self) -> i64 {
        let (Self::Global { constant, .. }
        | Self::Buffer { constant, .. }
        | Self::Scratch { constant, .. }
        | Self::Shared { constant, .. }) = self;
        constant
    }

    pub(super) fn locate(self, wave: &WaveState, size: usize) -> Result<Targets, Fault> {
        let file = &wave.file;
        let scalar = |base: Option<Registers>| base.map_or(0, |base| file.scalar(base));
        let (space, lane, base) = match self {
            Self::Global { lane, base, .. } => (Space::Global, Some(lane), scalar(base)),
            Self::Shared { lane, .. } => (Space::Shared, Some(lane), 0),
            Self::Scratch { lane, base, .. } => {
                scratch::check_flat_base(wave)?;
                (Space::Scratch, lane, scalar(base))
            }
            Self::Buffer { lane, .. } => (Space::Global, lane, 0),
        };
        let mut targets = Targets {
            space,
            addresses: [0; MAX_LANES],
            sizes: [size as u8; MAX_LANES],
        };
        let start = base.wrapping_add_signed(self.constant());
        for (index, address) in targets.addresses[..wave.arch.lanes()].iter_mut().enumerate() {
            *address = start.wrapping_add(lane.map_or(0, |lane| file.lane(lane, index)));
        }
        if let Self::Buffer { resource, offset, .. } = self {
            apply_resource(
                wave,
                Resource::read(file, resource),
                offset.value(file, 0),
                &mut targets,
            )?;
        }
        Ok(targets)
    }
}

/// A buffer resource: a 48-bit base, a stride, a size, and the format and addressing flags.
struct Resource(u128);

impl Resource {
    fn read(file: &File, registers: Registers) -> Self {
        let [low, high] = [0, 2].map(|word| file.scalar(Registers::new(registers.first + word, 2)));
        Self(u128::from(high) << 64 | u128::from(low))
    }

    fn field(&self, first: u32, bits: u32) -> u64 {
        (self.0 >> first) as u64 & ((1 << bits) - 1)
    }

    /// Whether it is a plain range of bytes, checked against its size.
    fn check_raw(&self, arch: Arch) -> Result<(), Fault> {
        let (format, is_raw) = match arch.is_cdna() {
            true => (self.field(111, 4), self.field(119, 1) == 0),
            false => (self.field(108, 6), self.field(124, 2) == 3),
        };
        if format == 0 {
            return Err(Fault::new(
                FaultKind::OutOfBounds,
                "the buffer resource has no format, so it is unbound",
            ));
        }
        if !is_raw || self.field(48, 16) != 0 {
            return Err(unsupported(
                "buffer resources with a stride, a swizzle or a structured range check",
            ));
        }
        Ok(())
    }
}

/// Turns the offsets in `targets` into addresses. The scalar offset takes no part in the range check.
fn apply_resource(
    wave: &WaveState,
    resource: Resource,
    scalar_offset: u64,
    targets: &mut Targets,
) -> Result<(), Fault> {
    let base = resource.field(0, 48) + scalar_offset;
    let start = if wave.arch == Arch::Gfx90a && resource.0 >> 48 == scratch::DESCRIPTOR >> 48 {
        targets.space = Space::Scratch;
        scratch::lane_offset(wave, base)?
    } else {
        resource.check_raw(wave.arch)?;
        base
    };
    let limit = resource.field(64, 32);
    for (address, size) in targets.addresses.iter_mut().zip(&mut targets.sizes) {
        let offset = *address & u64::from(u32::MAX);
        // Each word is checked on its own.
        let unit = u64::from(*size).min(WORD as u64);
        *size = (limit.saturating_sub(offset) / unit * unit).min(u64::from(*size)) as u8;
        *address = start + offset;
    }
    Ok(())
}
