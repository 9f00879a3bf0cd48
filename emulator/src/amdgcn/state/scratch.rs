//! Each lane's private memory.
//!
//! Later targets address it directly. On gfx90a the kernel must itself add its wave's offset to a base that the
//! runtime gives it; the values here are chosen so that forgetting to is noticed.

use super::arch::Arch;
use super::registers::{FLAT_SCRATCH, Registers};
use super::wave::WaveState;
use crate::{Fault, FaultKind};

pub(crate) const BASE: u64 = 0x7e00_ffff_ff00;
/// The buffer resource over all waves' scratch: swizzled by words, with the lane as its index.
pub(crate) const DESCRIPTOR: u128 = 0x00ea_4fac_ffff_ffff_8000 << 48 | BASE as u128;

pub(crate) fn wave_offset(wave: u32) -> u32 {
    (wave + 1) << 24
}

fn wave_base(wave: &WaveState) -> u64 {
    BASE + u64::from(wave_offset(wave.index))
}

pub(crate) fn check_flat_base(wave: &WaveState) -> Result<(), Fault> {
    if wave.arch == Arch::Gfx90a && wave.file.scalar(Registers::new(FLAT_SCRATCH, 2)) != wave_base(wave) {
        let message = "flat_scratch does not hold the scratch base plus this wave's offset";
        return Err(Fault::new(FaultKind::OutOfBounds, message));
    }
    Ok(())
}

/// How far into each lane's memory the swizzled address `base` points.
pub(crate) fn lane_offset(wave: &WaveState, base: u64) -> Result<u64, Fault> {
    let offset = base
        .checked_sub(wave_base(wave))
        .map(|offset| offset / wave.arch.lanes() as u64);
    offset.ok_or_else(|| Fault::new(FaultKind::OutOfBounds, "the scratch address lacks this wave's offset"))
}

pub(crate) fn bytes(
    wave: &mut WaveState,
    lane: usize,
    address: u64,
    size: usize,
    align: usize,
) -> Result<&mut [u8], Fault> {
    let length = wave.scratch.len() / wave.arch.lanes();
    let start = address as u32 as usize;
    if start.saturating_add(size) > length {
        let message = format!(
            "{size}-byte access at byte {} of {length} bytes of scratch memory",
            address as i32
        );
        Err(Fault::new(FaultKind::OutOfBounds, message))
    } else if !start.is_multiple_of(align) {
        Err(Fault::new(
            FaultKind::Misaligned,
            format!("scratch address {start} is not aligned to {align} bytes"),
        ))
    } else {
        Ok(&mut wave.scratch[lane * length + start..][..size])
    }
}
