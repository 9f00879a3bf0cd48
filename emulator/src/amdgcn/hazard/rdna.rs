//! RDNA's hazards in wave32. The hardware resolves most dependences; these are the ones that it misses.

use std::ops::ControlFlow::{Break, Continue};

use super::search::{Flow, check_no_overlap, hazard, is_transcendental};
use crate::Fault;
use crate::amdgcn::instruction::{Instruction, Operation};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::registers::{M0, Registers, VCC};
use crate::amdgcn::state::waits::Counter;
use crate::amdgcn::units::control::{AluWait, Control};

pub(super) fn check(arch: Arch, flow: &Flow) -> Result<(), Fault> {
    let frees_registers =
        |instruction: &Instruction| matches!(instruction.operation, Operation::Control(Control::FreeRegisters));
    if let Some(pair) = flow
        .code
        .windows(2)
        .find(|pair| frees_registers(&pair[1]) && pair[0].mnemonic != "s_nop")
    {
        return Err(hazard(
            &pair[1],
            "giving back the vector registers needs an `s_nop 0` before it".to_owned(),
        ));
    }
    for (index, instruction) in flow
        .code
        .iter()
        .enumerate()
        .filter(|(_, instruction)| instruction.is_valu())
    {
        if let Operation::Matrix(wmma) = &instruction.operation {
            check_no_overlap(instruction)?;
            let feeds = |first: &Instruction| {
                first.mnemonic.starts_with("v_wmma") && wmma.factors().iter().any(|&factor| first.writes_any(factor))
            };
            check_adjacent(
                flow,
                index,
                |_| true,
                feeds,
                "this WMMA multiplies the result of the one",
            )?;
        }
        if instruction.mnemonic.starts_with("v_permlane") {
            let separates = |between: &Instruction| !between.mnemonic.starts_with("v_nop");
            let masks = |first: &Instruction| first.mnemonic.starts_with("v_cmpx");
            check_adjacent(flow, index, separates, masks, "this permute follows the write to exec")?;
        }
        if arch == Arch::Gfx1100 {
            check_transcendental_use(flow, index)?;
            if instruction.mnemonic.starts_with("v_mad_u64") || instruction.mnemonic.starts_with("v_mad_i64") {
                check_no_overlap(instruction)?;
            }
        }
    }
    Ok(())
}

/// Fails if the last vector instruction before `index`, of those that `counts`, is `offending`.
fn check_adjacent(
    flow: &Flow,
    index: usize,
    counts: impl Fn(&Instruction) -> bool,
    offending: impl Fn(&Instruction) -> bool,
    reason: &str,
) -> Result<(), Fault> {
    flow.search_back(index, (), |earlier, ()| match &flow.code[earlier] {
        first if offending(first) => {
            let message = format!(
                "{reason} at assembly line {}, with no vector instruction between",
                first.line
            );
            Break(Err(hazard(&flow.code[index], message).related_to(first.line)))
        }
        between if between.is_valu() && counts(between) => Break(Ok(())),
        _ => Continue(()),
    })
}

/// gfx1100 may read a transcendental result too early, within five vector instructions or one other transcendental.
fn check_transcendental_use(flow: &Flow, index: usize) -> Result<(), Fault> {
    let second = &flow.code[index];
    flow.search_back(index, (0, 0), |earlier, (vector, transcendental)| {
        let first = &flow.code[earlier];
        let is_transcendental = is_transcendental(first);
        match &first.operation {
            _ if vector > 5 || transcendental > 1 => Break(Ok(())),
            Operation::Memory(access) if access.counter != Counter::Scalar => Break(Ok(())),
            Operation::Control(Control::Cache) => Break(Ok(())),
            Operation::Control(Control::WaitAlu(wait)) if wait.drains(AluWait::VECTOR_RESULTS) => Break(Ok(())),
            _ if is_transcendental && first.writes.iter().any(|&write| second.reads_any(write)) => {
                let message = format!(
                    "this reads the result of the transcendental instruction at assembly line {} too soon; \
                     it needs `s_waitcnt_depctr depctr_va_vdst(0)`",
                    first.line
                );
                Break(Err(hazard(second, message).related_to(first.line)))
            }
            _ => Continue((
                vector + u8::from(first.is_valu()),
                transcendental + u8::from(is_transcendental),
            )),
        }
    })
}

/// gfx12 caches each pair of SGPRs that the vector ALU reads, and a later write reaches that copy only after a wait.
///
/// This reaches over any distance, so it is followed as the wave runs. Each mask has a bit for each register.
#[derive(Default)]
pub(crate) struct ScalarReads {
    cached: u128,
    written_by_salu: u128,
    written_by_valu: u128,
}

const VCC_BITS: u128 = 3 << VCC;

impl ScalarReads {
    pub(crate) fn step(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        match &instruction.operation {
            Operation::Memory(access) if access.counter == Counter::Shared => {}
            Operation::Memory(_)
                if instruction.mnemonic.starts_with("s_") || instruction.mnemonic.starts_with("buffer_") =>
            {
                (self.written_by_salu, self.written_by_valu) = (0, 0);
            }
            Operation::Memory(_) => {}
            Operation::Control(Control::WaitAlu(wait)) => {
                let unless = |field, bits: u128| if wait.drains(field) { !bits } else { u128::MAX };
                self.written_by_salu &= unless(AluWait::SALU_RESULTS, u128::MAX);
                self.written_by_valu &=
                    unless(AluWait::VALU_SCALAR_RESULTS, !VCC_BITS) & unless(AluWait::VALU_VCC_RESULTS, VCC_BITS);
            }
            _ => return self.alu(instruction),
        }
        Ok(())
    }

    fn alu(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let reads = bits(&instruction.reads);
        let writes = bits(&instruction.writes);
        if reads | writes == 0 {
            return Ok(());
        }
        if instruction.is_valu() {
            const EVEN: u128 = u128::MAX / 3;
            self.cached |= ((reads | reads >> 1) & EVEN) * 3;
        } else {
            // The scalar ALU waits by itself for the vector ALU's writes.
            for class in [VCC_BITS, !VCC_BITS] {
                self.written_by_valu &= if reads & class != 0 { !class } else { u128::MAX };
            }
        }
        let by_salu = reads & self.written_by_salu;
        let by_valu = reads & self.written_by_valu;
        if by_salu | by_valu != 0 {
            let (stale, counter) = match (by_salu, by_valu & VCC_BITS) {
                (0, 0) => (by_valu, "va_sdst"),
                (0, vcc) => (vcc, "va_vcc"),
                _ => (by_salu, "sa_sdst"),
            };
            let register = Registers::new(stale.trailing_zeros() as u16, 1);
            let message = format!(
                "{register} was written after the vector ALU had read its pair, so reading it again needs \
                 `s_wait_alu depctr_{counter}(0)`"
            );
            return Err(hazard(instruction, message));
        }
        let (own, other) = match instruction.is_valu() {
            true => (&mut self.written_by_valu, &mut self.written_by_salu),
            false => (&mut self.written_by_salu, &mut self.written_by_valu),
        };
        *own |= writes & self.cached;
        *other &= if writes & VCC_BITS != 0 { !VCC_BITS } else { u128::MAX };
        Ok(())
    }
}

fn bits(operands: &[Registers]) -> u128 {
    let scalars = operands.iter().filter(|registers| registers.first < M0);
    scalars.fold(0, |bits, registers| {
        bits | ((1 << registers.count) - 1) << registers.first
    })
}
