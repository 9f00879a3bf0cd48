//! CDNA's hazards: a second instruction must come some wait states after a first. An instruction between them is
//! one wait state, and `s_nop N` is N + 1.

use std::ops::ControlFlow::{Break, Continue};

use super::search::{Flow, check_no_overlap, hazard, is_transcendental};
use crate::Fault;
use crate::amdgcn::instruction::{Instruction, Operation};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::registers::{EXEC, M0, Registers, V0, VCC};
use crate::amdgcn::state::waits::Counter;
use crate::amdgcn::text::abi::Kernel;
use crate::amdgcn::text::source::Source;
use crate::amdgcn::units::control::Control;
use crate::amdgcn::units::matrix::{Matrix, Pipe};
use crate::amdgcn::units::memory::{Action, Address, Kind};
use crate::amdgcn::units::vector::{CrossLane, Vector};

/// The most wait states that a rule asks for after an MFMA, and after anything else.
const MFMA_REACH: u32 = 20;
const REACH: u32 = 5;

pub(super) fn check(source: &Source, kernel: &Kernel, flow: &Flow) -> Result<(), Fault> {
    let facts: Vec<_> = flow.code.iter().map(Facts::of).collect();
    let reach = if facts.iter().any(|facts| facts.mfma.is_some()) {
        MFMA_REACH
    } else {
        REACH
    };
    for (index, second) in facts.iter().enumerate() {
        if second.mfma.is_some() {
            check_no_overlap(second.instruction)?;
        }
        if source.arch == Arch::Gfx90a {
            check_shift_amount(kernel, second)?;
            check_issue_after_double(&facts[index.saturating_sub(2)..=index])?;
        }
        if !(second.is_valu || second.is_lane_memory() || second.uses_mode) {
            continue;
        }
        flow.search_back(index, 0, |earlier, elapsed| {
            let first = &facts[earlier];
            if elapsed < REACH || first.mfma.is_some() {
                let Need { states, reason } = need(source.arch, first, second);
                if elapsed < states {
                    let line = first.instruction.line;
                    let missing = states - elapsed;
                    let message = format!(
                        "{reason} at assembly line {line}; that needs {states} wait states between, not \
                         {elapsed}, so {missing} more of `s_nop`"
                    );
                    return Break(Err(hazard(second.instruction, message).related_to(line)));
                }
            }
            if elapsed + first.states < reach {
                Continue(elapsed + first.states)
            } else {
                Break(Ok(()))
            }
        })?;
    }
    if source.may_replay {
        check_clauses(&facts)
    } else {
        Ok(())
    }
}

/// What the rules ask about an instruction.
struct Facts<'a> {
    instruction: &'a Instruction<'a>,
    states: u32,
    is_valu: bool,
    is_transcendental: bool,
    is_dot: bool,
    uses_mode: bool,
    vector: Option<&'a Vector>,
    mfma: Option<&'a Matrix>,
    counter: Option<Counter>,
}

impl<'a> Facts<'a> {
    fn of(instruction: &'a Instruction<'a>) -> Self {
        let operation = &instruction.operation;
        Self {
            instruction,
            states: if let Operation::Control(Control::Nop(states)) = operation {
                *states
            } else {
                1
            },
            is_valu: instruction.is_valu(),
            is_transcendental: is_transcendental(instruction),
            is_dot: instruction.mnemonic.starts_with("v_dot"),
            uses_mode: matches!(
                operation,
                Operation::Control(Control::SetMode { .. } | Control::GetMode { .. })
            ),
            vector: if let Operation::Vector(vector) = operation {
                Some(vector)
            } else {
                None
            },
            mfma: if let Operation::Matrix(matrix) = operation {
                Some(matrix)
            } else {
                None
            },
            counter: if let Operation::Memory(access) = operation {
                Some(access.counter)
            } else {
                None
            },
        }
    }

    fn is_lane_memory(&self) -> bool {
        matches!(self.counter, Some(Counter::Load | Counter::Shared))
    }

    fn is_named(&self, prefix: &str) -> bool {
        self.instruction.mnemonic.starts_with(prefix)
    }

    fn touches(&self, registers: Registers) -> bool {
        self.instruction.reads_any(registers) || self.instruction.writes_any(registers)
    }

    fn transfer(&self) -> Option<(&Address, &Action)> {
        let Operation::Memory(access) = &self.instruction.operation else {
            return None;
        };
        let Kind::Transfers(transfers) = &access.kind else {
            return None;
        };
        transfers.first().map(|transfer| (&transfer.address, &transfer.action))
    }
}

#[derive(Default)]
struct Need {
    states: u32,
    reason: &'static str,
}

impl Need {
    fn at_least(&mut self, states: u32, applies: bool, reason: &'static str) {
        if applies && states > self.states {
            *self = Self { states, reason };
        }
    }
}

fn need(arch: Arch, first: &Facts, second: &Facts) -> Need {
    let mut need = Need::default();
    for &written in &first.instruction.writes {
        if written.is_vector() && second.touches(written) {
            after_vector_write(arch, first, written, second, &mut need);
        } else if !written.is_vector() {
            after_scalar_write(arch, first, written, second, &mut need);
        }
    }
    if let Some(mfma) = first.mfma {
        match second.mfma {
            Some(next) => between_mfmas(arch, mfma, next, &mut need),
            None => after_mfma(arch, mfma, second, &mut need),
        }
    }
    if first.counter == Some(Counter::Load) && second.is_valu {
        after_wide_store(arch, first, second, &mut need);
    }
    need.at_least(
        2,
        second.uses_mode && first.is_named("s_setreg"),
        "this uses the mode that is set",
    );
    need
}

fn after_vector_write(arch: Arch, first: &Facts, written: Registers, second: &Facts, need: &mut Need) {
    need.at_least(
        2,
        second.vector.is_some_and(Vector::is_dpp),
        "this DPP instruction uses a register written",
    );
    if !first.is_valu {
        return;
    }
    let reads = second.instruction.reads_any(written);
    if second.mfma.is_some() {
        let is_plain = first.mfma.is_none() && !first.is_dot;
        need.at_least(2, reads && is_plain, "this MFMA reads a register written");
    } else if first.is_dot && first.instruction.mnemonic == second.instruction.mnemonic {
        let mut factors = second
            .vector
            .into_iter()
            .flat_map(|dot| [dot.source(0), dot.source(1)])
            .flatten();
        need.at_least(
            3,
            factors.any(|factor| factor.overlaps(written)),
            "this multiplies the result of the dot product",
        );
    } else {
        need.at_least(3, first.is_dot, "this uses the result of the dot product");
    }
    if arch.is_cdna3_or_later() && second.is_valu {
        let forwarded = first.is_transcendental && !second.is_transcendental;
        need.at_least(
            1,
            reads && forwarded,
            "this reads the result of the transcendental instruction",
        );
        let displaced = first.vector.and_then(Vector::displaced_result).is_some();
        need.at_least(1, displaced, "this uses a register that is written in part");
        match second.vector {
            Some(Vector::CrossLane(CrossLane::Read { .. })) => need.at_least(1, reads, "this reads a lane written"),
            Some(Vector::CrossLane(CrossLane::Swap { .. })) => need.at_least(2, reads, "this swaps lanes written"),
            _ => {}
        }
    }
}

fn after_scalar_write(arch: Arch, first: &Facts, written: Registers, second: &Facts, need: &mut Need) {
    let reads = second.instruction.reads_any(written);
    if !first.is_valu {
        let copies = written.first == M0 && matches!(second.transfer(), Some((_, Action::LoadToShared)));
        return need.at_least(1, copies, "this load into shared memory reads m0, which is written");
    }
    let cross_lane = if let Some(Vector::CrossLane(instruction)) = second.vector {
        Some(instruction)
    } else {
        None
    };
    if written.overlaps(Registers::new(EXEC, 2)) {
        need.at_least(
            5,
            second.vector.is_some_and(Vector::is_dpp),
            "this DPP instruction follows a write to exec",
        );
        need.at_least(4, second.mfma.is_some(), "this MFMA follows a write to exec");
        let moves_lanes = arch.is_cdna3_or_later() && !matches!(cross_lane, None | Some(CrossLane::Nop));
        need.at_least(4, moves_lanes, "this move between lanes follows a write to exec");
        need.at_least(
            5,
            second.counter == Some(Counter::Load),
            "this memory access follows a write to exec",
        );
    }
    if !reads {
        return;
    }
    need.at_least(
        5,
        second.counter == Some(Counter::Load),
        "this access reads an SGPR that the vector ALU writes",
    );
    need.at_least(
        2,
        arch.is_cdna3_or_later() && second.is_valu,
        "this reads an SGPR that the vector ALU writes",
    );
    let scales = second.is_named("v_div_fmas") && written.overlaps(Registers::new(VCC, 2));
    need.at_least(4, scales, "this reads vcc, which the vector ALU writes");
    if let Some(CrossLane::Read { lane: Some(lane), .. } | CrossLane::Write { lane, .. }) = cross_lane {
        let selects = lane.registers().is_some_and(|lane| lane.overlaps(written));
        need.at_least(
            4,
            selects,
            "this selects its lane with an SGPR that the vector ALU writes",
        );
    }
}

/// The wait states until the result of `mfma` is in its registers.
fn latency(arch: Arch, mfma: &Matrix) -> u32 {
    match (arch, mfma.pipe) {
        (Arch::Gfx942 | Arch::Gfx950, Pipe::Single) => mfma.passes + 2,
        (Arch::Gfx950, Pipe::Narrow) => mfma.passes + 4,
        _ => mfma.passes + 3,
    }
}

fn between_mfmas(arch: Arch, first: &Matrix, second: &Matrix, need: &mut Need) {
    let result = first.destination;
    let multiplies = second.factors().iter().any(|factor| factor.overlaps(result));
    need.at_least(
        latency(arch, first),
        multiplies,
        "this MFMA multiplies the result of the one",
    );
    let Some(addend) = second.addend.registers().filter(|addend| addend.overlaps(result)) else {
        return;
    };
    if addend == result && forwards_accumulator(arch, first, second) {
        return;
    }
    let states = match (arch, first.pipe, second.pipe) {
        (_, Pipe::Double, Pipe::Double) | (Arch::Gfx942 | Arch::Gfx950, Pipe::Double, Pipe::Single) => first.passes + 1,
        (_, Pipe::Double, _) => 0,
        (Arch::Gfx90a, _, next) => first.passes + u32::from(next == Pipe::Double),
        (_, Pipe::Single, _) => first.passes,
        (_, Pipe::Narrow, _) => first.passes + if arch == Arch::Gfx950 { 2 } else { 1 },
    };
    need.at_least(
        states,
        addend != result,
        "this MFMA accumulates onto part of the result of the one",
    );
    need.at_least(
        states,
        addend == result,
        "this MFMA accumulates onto the result of a different kind of MFMA",
    );
}

/// Whether an accumulator that is passed on whole needs no wait. This follows CDNA 3's table of the no-ops that matrix
/// instructions require, where llc 22 takes every such accumulator for forwarded.
fn forwards_accumulator(arch: Arch, first: &Matrix, second: &Matrix) -> bool {
    let leaves_narrow_pipe = arch.is_cdna3_or_later() && first.pipe == Pipe::Narrow && second.pipe != Pipe::Narrow;
    first.passes == second.passes && !leaves_narrow_pipe
}

fn after_mfma(arch: Arch, mfma: &Matrix, second: &Facts, need: &mut Need) {
    let instruction = second.instruction;
    let latency = latency(arch, mfma);
    let is_double = mfma.pipe == Pipe::Double;
    let read = if is_double && second.is_lane_memory() {
        18
    } else {
        latency
    };
    need.at_least(
        read,
        instruction.reads_any(mfma.destination),
        "this reads the result of the MFMA",
    );
    let write = if is_double { 11 } else { latency };
    need.at_least(
        write,
        instruction.writes_any(mfma.destination),
        "this overwrites the result of the MFMA",
    );
    let reads_late = mfma.pipe == Pipe::Narrow || mfma.pipe == Pipe::Single && arch == Arch::Gfx90a;
    let clobbers = reads_late
        && mfma
            .addend
            .registers()
            .is_some_and(|addend| instruction.writes_any(addend));
    need.at_least(
        mfma.passes - 1,
        clobbers,
        "this overwrites the accumulator still being read by the MFMA",
    );
    let shares_unit = is_double && (second.is_named("v_fma_f64") || second.is_named("v_fmac_f64"));
    need.at_least(2, shares_unit, "this f64 multiply-add follows the f64 MFMA");
}

/// A store of more than eight bytes reads its data late.
fn after_wide_store(arch: Arch, first: &Facts, second: &Facts, need: &mut Need) {
    let (address, data) = match first.transfer() {
        Some((address, &Action::Store { data })) => (address, data),
        Some((
            address,
            &Action::Atomic {
                data, compare: Some(_), ..
            },
        )) => (address, Registers::new(data.first, 2 * data.count)),
        _ => return,
    };
    let is_slowed = matches!(address, Address::Buffer { offset, .. } if offset.registers().is_some());
    let states = 1 + u32::from(arch.is_cdna3_or_later()) - u32::from(is_slowed);
    need.at_least(
        states,
        data.count > 2 && second.instruction.writes_any(data),
        "this overwrites the data of the store",
    );
}

/// gfx90a's 64-bit shifts read the register after their amount as well, which fails at the end of an allocation.
fn check_shift_amount(kernel: &Kernel, shift: &Facts) -> Result<(), Fault> {
    let is_wide_shift = ["v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"]
        .iter()
        .any(|name| shift.is_named(name));
    let amount = shift
        .vector
        .and_then(|vector| vector.source(0))
        .filter(|amount| is_wide_shift && amount.is_vector());
    match amount {
        Some(amount) if amount.first % 8 == 7 && amount.first - V0 + 1 == kernel.vector_registers => Err(hazard(
            shift.instruction,
            format!("gfx90a cannot shift 64 bits by {amount}, the last register allocated"),
        )),
        _ => Ok(()),
    }
}

/// On gfx90a, an f64 MFMA between a vector write and a memory instruction hides their dependence.
fn check_issue_after_double(run: &[Facts]) -> Result<(), Fault> {
    match run {
        [first, between, second]
            if first.is_valu
                && between.mfma.is_some_and(|mfma| mfma.pipe == Pipe::Double)
                && second.is_lane_memory()
                && first
                    .instruction
                    .writes
                    .iter()
                    .any(|&write| write.is_vector() && second.instruction.reads_any(write)) =>
        {
            let line = first.instruction.line;
            let message = format!("this reads a register written at assembly line {line}, just before an f64 MFMA");
            Err(hazard(second.instruction, message).related_to(line))
        }
        _ => Ok(()),
    }
}

/// After a page fault, a run of memory instructions of one kind is issued again from its start. It must not have
/// changed its own inputs by then.
fn check_clauses(facts: &[Facts]) -> Result<(), Fault> {
    let clauses =
        facts.chunk_by(|a, b| a.counter == b.counter && matches!(a.counter, Some(Counter::Load | Counter::Scalar)));
    for clause in clauses.filter(|clause| clause.len() > 1) {
        // LLVM looks no further back than its other rules reach, and its code must pass.
        for (index, last) in clause.iter().enumerate().skip(1) {
            let earlier = &clause[index.saturating_sub(REACH as usize)..index];
            let Some(load) = earlier.iter().rfind(|facts| !facts.instruction.writes.is_empty()) else {
                continue;
            };
            let all = || earlier.iter().chain([last]).map(|facts| facts.instruction);
            let stores = matches!(
                last.transfer(),
                Some((_, Action::Store { .. } | Action::Atomic { .. } | Action::LoadToShared))
            );
            if stores
                || all()
                    .flat_map(|one| &one.writes)
                    .any(|&write| all().any(|other| other.reads_any(write)))
            {
                let what = if stores {
                    "stores after a load"
                } else {
                    "overwrites one of its own inputs"
                };
                let message = format!(
                    "this run of memory instructions {what}, so it cannot be replayed after a page fault; \
                     break it with `s_nop 0`, or target `:xnack-`"
                );
                return Err(hazard(last.instruction, message).related_to(load.instruction.line));
            }
        }
    }
    Ok(())
}
