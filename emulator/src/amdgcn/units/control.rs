//! Decodes branches, barriers, waits and the other instructions that compute nothing.

use crate::Fault;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::{malformed, unsupported};
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{M0, Registers, VCC};
use crate::amdgcn::state::waits::{Counter, Wait};
use crate::amdgcn::text::decoder::{Decoder, call, number};
use crate::amdgcn::text::source::integer;

/// Instructions have no encoding here, so an address is this plus an index. Its low word is about to carry.
const CODE_BASE: u64 = 0x7eff_ffff_fff0;

pub(crate) enum Control {
    /// Stands for this many wait states.
    Nop(u32),
    /// Writes back or invalidates a vector cache. Caches are not modelled.
    Cache,
    Wait(Wait),
    WaitAlu(AluWait),
    Branch {
        condition: Condition,
        target: usize,
    },
    GetAddress(Registers),
    Jump {
        target: Operand,
        link: Option<Registers>,
    },
    Barrier,
    BarrierSignal,
    BarrierWait,
    SetMode {
        mask: u32,
        value: Operand,
    },
    GetMode {
        mask: u32,
        destination: Registers,
    },
    /// Gives the vector registers back before the wave ends.
    FreeRegisters,
    /// Loads the doorbell of the wave's queue.
    GetDoorbell(Registers),
    /// Interrupts the host, with the message in `m0`.
    Interrupt,
    Trap,
    Halt,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Always,
    Scc(bool),
    /// Whether any bit is set.
    Vcc(bool),
    Exec(bool),
}

/// RDNA's wait for ALU results, as encoded: a field of zero waits for all results of its kind.
#[derive(Clone, Copy)]
pub(crate) struct AluWait(u16);

impl AluWait {
    pub(crate) const VECTOR_RESULTS: u16 = 0xf000;
    pub(crate) const VALU_SCALAR_RESULTS: u16 = 0x0e00;
    pub(crate) const VALU_VCC_RESULTS: u16 = 0x0002;
    pub(crate) const SALU_RESULTS: u16 = 0x0001;

    pub(crate) fn drains(self, field: u16) -> bool {
        self.0 & field == 0
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        if let Some(encoded) = integer(text) {
            return Ok(Self(encoded as u16));
        }
        let mut encoded = u16::MAX;
        for (name, count) in named_counts(text)? {
            let field = match name.trim_start_matches("depctr_") {
                "va_vdst" => Self::VECTOR_RESULTS,
                "va_sdst" => Self::VALU_SCALAR_RESULTS,
                "va_vcc" => Self::VALU_VCC_RESULTS,
                "sa_sdst" => Self::SALU_RESULTS,
                "va_ssrc" | "vm_vsrc" | "hold_cnt" => 0,
                _ => return Err(malformed(format!("`{name}` is not an ALU counter"))),
            };
            encoded &= if count == 0 { !field } else { u16::MAX };
        }
        Ok(Self(encoded))
    }
}

/// The instructions whose text after the mnemonic is not a list of operands.
pub(crate) fn decode_without_operands(arch: Arch, mnemonic: &str, rest: &str) -> Result<Option<Control>, Fault> {
    let wait = |limits: &[(Counter, i64)]| {
        Control::Wait(
            limits
                .iter()
                .fold(Wait::NONE, |wait, &(counter, count)| wait.with(counter, count as u32)),
        )
    };
    let gfx11 = arch == Arch::Gfx1100;
    let gfx12 = arch == Arch::Gfx1201;
    let after_null = || number(rest.trim_start_matches("null").trim_start_matches([',', ' ']));
    Ok(Some(match mnemonic {
        "s_waitcnt" if !gfx12 => Control::Wait(combined_wait(arch, rest)?),
        "s_waitcnt_vscnt" if gfx11 => wait(&[(Counter::Store, after_null()?)]),
        "s_wait_loadcnt" if gfx12 => wait(&[(Counter::Load, number(rest)?)]),
        "s_wait_storecnt" if gfx12 => wait(&[(Counter::Store, number(rest)?)]),
        "s_wait_dscnt" if gfx12 => wait(&[(Counter::Shared, number(rest)?)]),
        "s_wait_kmcnt" if gfx12 => wait(&[(Counter::Scalar, number(rest)?)]),
        "s_wait_loadcnt_dscnt" | "s_wait_storecnt_dscnt" if gfx12 => {
            let first = if mnemonic == "s_wait_loadcnt_dscnt" {
                Counter::Load
            } else {
                Counter::Store
            };
            let counts = number(rest)?;
            wait(&[(first, counts >> 8 & 63), (Counter::Shared, counts & 63)])
        }
        "s_wait_expcnt" | "s_wait_samplecnt" | "s_wait_bvhcnt" if gfx12 => wait(&[]),
        "s_wait_alu" | "s_waitcnt_depctr" if gfx11 || gfx12 => Control::WaitAlu(AluWait::parse(rest)?),
        "s_dcache_inv" => Control::Nop(1),
        "s_sendmsg" if rest == "sendmsg(MSG_DEALLOC_VGPRS)" => Control::FreeRegisters,
        "s_delay_alu" | "s_clause" | "s_setprio" | "s_sleep" | "s_set_inst_prefetch_distance" => Control::Nop(1),
        "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_invl2" | "buffer_inv" | "buffer_wbl2" => Control::Cache,
        "buffer_gl0_inv" | "buffer_gl1_inv" | "global_inv" | "global_wb" | "global_wbinv" => Control::Cache,
        _ => return Ok(None),
    }))
}

/// Before gfx12, one counter serves both shared memory and scalar loads.
fn combined_wait(arch: Arch, text: &str) -> Result<Wait, Fault> {
    let max_shared = if arch.is_cdna() { 15 } else { 63 };
    let mut loads = 63;
    let mut shared = max_shared;
    match integer(text) {
        Some(bits) if arch.is_cdna() => (loads, shared) = (bits & 15 | bits >> 10 & 48, bits >> 8 & 15),
        Some(bits) => (loads, shared) = (bits >> 10 & 63, bits >> 4 & 63),
        None => {
            for (name, count) in named_counts(text)? {
                match name {
                    "vmcnt" if (0..=63).contains(&count) => loads = count,
                    "lgkmcnt" if (0..=max_shared).contains(&count) => shared = count,
                    "expcnt" => {}
                    _ => return Err(malformed(format!("this target cannot wait for `{name}({count})`"))),
                }
            }
        }
    }
    // A counter's largest value means no wait.
    let limit = |count: i64, max: i64| if count == max { u32::MAX } else { count as u32 };
    let shared = limit(shared, max_shared);
    Ok(Wait::NONE
        .with(Counter::Load, limit(loads, 63))
        .with(Counter::Shared, shared)
        .with(Counter::Scalar, shared))
}

fn named_counts(text: &str) -> Result<Vec<(&str, i64)>, Fault> {
    let words = text.split([' ', '\t', '&', ',']).filter(|word| !word.is_empty());
    let counts = words.map(
        |word| match word.strip_suffix(')').and_then(|word| word.split_once('(')) {
            Some((name, count)) => Ok((name, number(count)?)),
            None => Err(malformed(format!("expected a counter and its count, found `{word}`"))),
        },
    );
    counts.collect()
}

pub(crate) fn decode(decoder: &mut Decoder, name: &str) -> Result<Option<Control>, Fault> {
    let split_barriers = decoder.arch == Arch::Gfx1201;
    Ok(Some(match name {
        "nop" => Control::Nop((decoder.immediate()? & 15) as u32 + 1),
        "endpgm" => Control::End,
        "trap" => decoder.immediate().map(|_| Control::Trap)?,
        "sethalt" => decoder.immediate().map(|_| Control::Halt)?,
        "sendmsg" if decoder.skip("sendmsg(MSG_INTERRUPT)") => {
            decoder.read(Registers::new(M0, 1));
            Control::Interrupt
        }
        "sendmsg_rtn_b32" if !decoder.arch.is_cdna() => {
            let destination = decoder.write_scalar(1)?;
            return Ok(decoder
                .skip("sendmsg(MSG_RTN_GET_DOORBELL)")
                .then_some(Control::GetDoorbell(destination)));
        }
        "barrier" if !split_barriers => Control::Barrier,
        "barrier_signal" if split_barriers && decoder.skip("-1") => Control::BarrierSignal,
        "barrier_wait" if split_barriers && (decoder.skip("-1") || decoder.skip("0xffff")) => Control::BarrierWait,
        "getpc_b64" => Control::GetAddress(decoder.write_scalar(2)?),
        "setpc_b64" | "swappc_b64" => {
            let link = (name == "swappc_b64").then(|| decoder.write_scalar(2)).transpose()?;
            Control::Jump {
                target: decoder.uniform_operand(Type::B64)?,
                link,
            }
        }
        "setreg_b32" | "setreg_imm32_b32" => Control::SetMode {
            mask: mode_field(decoder)?,
            value: decoder.uniform_operand(Type::B32)?,
        },
        "getreg_b32" => Control::GetMode {
            destination: decoder.write_scalar(1)?,
            mask: mode_field(decoder)?,
        },
        "round_mode" => Control::SetMode {
            mask: 0x0f,
            value: Operand::Constant(decoder.immediate()? as u64),
        },
        "denorm_mode" => Control::SetMode {
            mask: 0xf0,
            value: Operand::Constant(decoder.immediate()? as u64),
        },
        _ => return branch(decoder, name),
    }))
}

fn branch(decoder: &mut Decoder, name: &str) -> Result<Option<Control>, Fault> {
    let condition = match name {
        "branch" => Condition::Always,
        "cbranch_scc0" | "cbranch_scc1" => Condition::Scc(name.ends_with('1')),
        "cbranch_execz" | "cbranch_execnz" => Condition::Exec(name.ends_with("nz")),
        "cbranch_vccz" | "cbranch_vccnz" => {
            decoder.read(Registers::new(VCC, decoder.arch.mask_words()));
            Condition::Vcc(name.ends_with("nz"))
        }
        _ => return Ok(None),
    };
    Ok(Some(Control::Branch {
        condition,
        target: decoder.source.label(decoder.operand()?)?,
    }))
}

/// The bits of the MODE register that `hwreg(HW_REG_MODE, offset, size)` selects.
fn mode_field(decoder: &mut Decoder) -> Result<u32, Fault> {
    let text = decoder.operand()?;
    let parts: Vec<_> = call(text, "hwreg")
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .collect();
    let (offset, size) = match parts[..] {
        ["HW_REG_MODE" | "HW_REG_WAVE_MODE" | "1"] => (0, 32),
        ["HW_REG_MODE" | "HW_REG_WAVE_MODE" | "1", offset, size] => (number(offset)?, number(size)?),
        _ => return Err(unsupported(format!("`{text}`"))),
    };
    if !(0..32).contains(&offset) || !(1..=32).contains(&size) {
        return Err(malformed(format!("`{text}` is outside the register")));
    }
    Ok(u32::MAX >> (32 - size) << offset)
}

pub(crate) fn address_of(index: usize) -> u64 {
    CODE_BASE + index as u64
}

pub(crate) fn index_at(address: u64) -> Option<usize> {
    usize::try_from(address.checked_sub(CODE_BASE)?).ok()
}
