//! Runs one wave.

use std::hash::{DefaultHasher, Hash};

use super::hazard::ScalarReads;
use super::instruction::{Instruction, Operation};
use super::state::arch::Arch;
use super::state::faults::unsupported;
use super::state::mode;
use super::state::registers::{A0, M0, Registers, V0, VCC};
use super::state::waits::Counter;
use super::state::wave::WaveState;
use super::text::abi::{Dispatch, Kernel};
use super::units::control::{self, Condition, Control};
use super::units::{matrix, vector};
use crate::machine::{Machine, POISON, Stop, Warp};
use crate::{Fault, FaultKind};

/// The doorbell of the one queue. Only its low ten bits are the queue's id.
const DOORBELL: u64 = 0x5a00_8123;
/// The interrupt that has the driver abort that queue: bit 10, and the id.
const ABORT_QUEUE: u64 = 1 << 10 | DOORBELL & 0x3ff;

pub(super) struct Wave<'a> {
    state: WaveState,
    /// The line of an `s_trap` that did nothing.
    ignored_trap: Option<u32>,
    scalar_reads: ScalarReads,
    next: usize,
    entry: usize,
    code: &'a [Instruction<'a>],
    dispatch: &'a Dispatch,
    vector_buffers: Box<vector::Buffers>,
    matrix_buffers: matrix::Buffers,
}

impl<'a> Wave<'a> {
    pub(super) fn new(kernel: &Kernel, dispatch: &'a Dispatch, code: &'a [Instruction<'a>], index: u32) -> Self {
        let vectors = match kernel.accumulation_registers {
            0 => kernel.vector_registers.max(1),
            count => A0 - V0 + count,
        };
        Self {
            state: WaveState::new(kernel.arch, index, vectors.into(), kernel.scratch_bytes as usize),
            ignored_trap: None,
            scalar_reads: ScalarReads::default(),
            next: 0,
            entry: kernel.entry,
            code,
            dispatch,
            vector_buffers: Box::default(),
            matrix_buffers: matrix::Buffers::default(),
        }
    }

    fn execute(&mut self, instruction: &Instruction, machine: &mut Machine) -> Result<Option<Stop>, Fault> {
        let counter = match &instruction.operation {
            Operation::Memory(access) => Some(access.counter),
            _ => None,
        };
        self.state
            .waits
            .check(&instruction.reads, &instruction.writes, counter)?;
        if self.state.arch == Arch::Gfx1201 {
            self.scalar_reads.step(instruction)?;
        }
        match &instruction.operation {
            Operation::Control(control) => return self.control(control, instruction, machine),
            Operation::Scalar(scalar) => scalar.execute(&mut self.state.file),
            Operation::Vector(vector) => {
                vector.execute(self.state.arch, &mut self.state.file, &mut self.vector_buffers)
            }
            Operation::Matrix(matrix) => {
                matrix.execute(self.state.arch, &mut self.state.file, &mut self.matrix_buffers)?
            }
            Operation::Memory(access) => {
                if access.is_system_scope_store {
                    self.state.waits.check_before_system_scope_store()?;
                }
                let ticket = self
                    .state
                    .waits
                    .issue(access.counter, instruction.line, &instruction.writes);
                access.execute(&mut self.state, machine, ticket)?;
            }
        }
        Ok(None)
    }

    fn control(
        &mut self,
        control: &Control,
        instruction: &Instruction,
        machine: &mut Machine,
    ) -> Result<Option<Stop>, Fault> {
        let line = instruction.line;
        match *control {
            Control::Nop(_) | Control::Cache | Control::WaitAlu(_) | Control::FreeRegisters => {}
            Control::Wait(wait) => {
                self.state.waits.wait(wait);
                while let Some(copy) = self
                    .state
                    .copies
                    .pop_front_if(|copy| !self.state.waits.is_outstanding(copy.ticket))
                {
                    machine.shared.finish_copy(copy.who, copy.address, copy.size)?;
                }
            }
            Control::Branch { condition, target } => {
                if self.holds(condition) {
                    self.next = target;
                }
            }
            Control::GetAddress(destination) => self.state.file.set_scalar(destination, control::address_of(self.next)),
            Control::Jump { target, link } => {
                let address = target.value(&self.state.file, 0);
                link.into_iter()
                    .for_each(|link| self.state.file.set_scalar(link, control::address_of(self.next)));
                self.next = control::index_at(address)
                    .filter(|&index| index < self.code.len())
                    .ok_or_else(|| {
                        Fault::new(
                            FaultKind::OutOfBounds,
                            format!("there is no instruction at address {address:#x}"),
                        )
                    })?;
            }
            Control::Barrier => return self.state.arrive().map(|()| Some(Stop::Barrier { line })),
            Control::BarrierSignal => {
                self.state.arrive()?;
                self.state.signalled = Some(line);
            }
            Control::BarrierWait if self.state.signalled.take().is_some() => return Ok(Some(Stop::Barrier { line })),
            Control::BarrierWait => {
                return Err(Fault::new(
                    FaultKind::Barrier,
                    "the wave waits at a barrier that it has not signalled",
                ));
            }
            Control::SetMode { mask, value } => {
                let bits = (value.value(&self.state.file, 0) as u32) << mask.trailing_zeros();
                self.state.file.mode = self.state.file.mode & !mask | bits & mask;
                if self.state.file.mode & mode::ROUNDING != 0 {
                    return Err(unsupported("rounding modes other than to nearest"));
                }
            }
            Control::GetMode { mask, destination } => {
                self.state.file.set_scalar(
                    destination,
                    ((self.state.file.mode & mask) >> mask.trailing_zeros()).into(),
                );
            }
            Control::GetDoorbell(destination) => {
                self.state.waits.issue(Counter::Scalar, line, &instruction.writes);
                self.state.file.set_scalar(destination, DOORBELL);
            }
            Control::Interrupt if self.state.file.scalar(Registers::new(M0, 1)) != ABORT_QUEUE => {
                return Err(unsupported(
                    "interrupts other than the one that aborts the wave's own queue",
                ));
            }
            // The driver may run gfx11's waves with the privilege of a trap handler, under which a trap does nothing.
            Control::Trap if self.state.arch == Arch::Gfx1100 => self.ignored_trap = Some(line),
            Control::Trap | Control::Interrupt => return Err(Fault::new(FaultKind::Trap, "the kernel trapped")),
            Control::Halt => {
                self.check_no_trap_was_ignored()?;
                return Err(Fault::new(FaultKind::Trap, "the wave halted"));
            }
            Control::End => return self.check_no_trap_was_ignored().map(|()| Some(Stop::Exited)),
        }
        Ok(None)
    }

    fn check_no_trap_was_ignored(&self) -> Result<(), Fault> {
        let Some(line) = self.ignored_trap else { return Ok(()) };
        let message = "`s_trap` may do nothing on gfx1100, so nothing would report this trap; the wave must go on to \
                       abort its queue with `s_sendmsg sendmsg(MSG_INTERRUPT)`";
        Err(Fault::new(FaultKind::Hazard, message).at_line(line))
    }

    fn holds(&self, condition: Condition) -> bool {
        match condition {
            Condition::Always => true,
            Condition::Scc(set) => self.state.file.scc == set,
            Condition::Vcc(any) => {
                (self
                    .state
                    .file
                    .scalar(Registers::new(VCC, self.state.arch.mask_words()))
                    != 0)
                    == any
            }
            Condition::Exec(any) => (self.state.file.exec() != 0) == any,
        }
    }
}

impl Warp for Wave<'_> {
    fn start(&mut self, program: [u32; 3]) {
        self.dispatch
            .initialise(&mut self.state.file, self.state.index, program);
        self.state.scratch.fill(POISON);
        self.state.waits.finish_all();
        self.state.copies.clear();
        self.state.signalled = None;
        self.ignored_trap = None;
        self.scalar_reads = ScalarReads::default();
        self.next = self.entry;
    }

    fn fingerprint(&self, hasher: &mut DefaultHasher) {
        (&self.state.file, &self.state.scratch, self.next).hash(hasher);
    }

    fn resume(&mut self, machine: &mut Machine, steps: &mut u32) -> Result<Stop, Fault> {
        let code = self.code;
        loop {
            let Some(instruction) = code.get(self.next) else {
                let fault = Fault::new(FaultKind::OutOfBounds, "the wave ran past the last instruction");
                return Err(fault.at_line(code.last().map_or(1, |last| last.line)));
            };
            if *steps == 0 {
                return Ok(Stop::Paused { line: instruction.line });
            }
            *steps -= 1;
            self.next += 1;
            if let Some(stop) = self
                .execute(instruction, machine)
                .map_err(|fault| fault.at_line(instruction.line))?
            {
                return Ok(stop);
            }
        }
    }
}
