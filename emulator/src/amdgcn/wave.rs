//! Runs one wave.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash};

use super::abi::{Dispatch, Kernel, mode};
use super::arch::Arch;
use super::control::{self, Condition, Control};
use super::hazard::ScalarReads;
use super::instruction::{Instruction, Operation};
use super::registers::{A0, File, M0, Registers, V0, VCC};
use super::waits::{Counter, Ticket, Waits};
use super::{matrix, unsupported, vector};
use crate::machine::{Accessor, Machine, POISON, Stop, Warp};
use crate::{Fault, FaultKind};

/// The doorbell of the one queue. Only its low ten bits are the queue's id.
const DOORBELL: u64 = 0x5a00_8123;
/// The interrupt that has the driver abort that queue: bit 10, and the id.
const ABORT_QUEUE: u64 = 1 << 10 | DOORBELL & 0x3ff;

/// One lane's part of a load from global straight into shared memory.
pub(super) struct DirectCopy {
    pub(super) ticket: Ticket,
    pub(super) who: Accessor,
    pub(super) address: u32,
    pub(super) size: usize,
}

pub(super) struct Wave<'a> {
    pub(super) arch: Arch,
    /// The wave's place in its program.
    pub(super) index: u32,
    pub(super) file: File,
    /// Each lane's scratch memory in turn.
    pub(super) scratch: Vec<u8>,
    pub(super) waits: Waits,
    pub(super) last_shared_access: Ticket,
    pub(super) copies: VecDeque<DirectCopy>,
    /// The line of a barrier that the wave has signalled and not yet waited at.
    pub(super) signalled: Option<u32>,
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
        let arch = kernel.arch;
        let vectors = match kernel.accumulation_registers {
            0 => kernel.vector_registers.max(1),
            count => A0 - V0 + count,
        };
        Self {
            arch,
            index,
            file: File::new(vectors.into(), arch.mask_words()),
            scratch: vec![0; kernel.scratch_bytes as usize * arch.lanes()],
            waits: Waits::new(arch),
            last_shared_access: Ticket::default(),
            copies: VecDeque::new(),
            signalled: None,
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

    pub(super) fn thread(&self, lane: usize) -> u32 {
        self.index * self.arch.lanes() as u32 + lane as u32
    }

    fn execute(&mut self, instruction: &Instruction, machine: &mut Machine) -> Result<Option<Stop>, Fault> {
        let counter = match &instruction.operation {
            Operation::Memory(access) => Some(access.counter),
            _ => None,
        };
        self.waits.check(instruction, counter)?;
        if self.arch == Arch::Gfx1201 {
            self.scalar_reads.step(instruction)?;
        }
        match &instruction.operation {
            Operation::Control(control) => return self.control(control, instruction, machine),
            Operation::Scalar(scalar) => scalar.execute(&mut self.file),
            Operation::Vector(vector) => vector.execute(self.arch, &mut self.file, &mut self.vector_buffers),
            Operation::Matrix(matrix) => matrix.execute(self.arch, &mut self.file, &mut self.matrix_buffers)?,
            Operation::Memory(access) => {
                if access.is_system_scope_store {
                    self.waits.check_before_system_scope_store()?;
                }
                let ticket = self.waits.issue(access.counter, instruction);
                access.execute(self, machine, ticket)?;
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
                self.waits.wait(wait);
                while let Some(copy) = self.copies.pop_front_if(|copy| !self.waits.is_outstanding(copy.ticket)) {
                    machine.shared.finish_copy(copy.who, copy.address, copy.size)?;
                }
            }
            Control::Branch { condition, target } => {
                if self.holds(condition) {
                    self.next = target;
                }
            }
            Control::GetAddress(destination) => self.file.set_scalar(destination, control::address_of(self.next)),
            Control::Jump { target, link } => {
                let address = target.value(&self.file, 0);
                link.into_iter()
                    .for_each(|link| self.file.set_scalar(link, control::address_of(self.next)));
                self.next = control::index_at(address)
                    .filter(|&index| index < self.code.len())
                    .ok_or_else(|| {
                        Fault::new(
                            FaultKind::OutOfBounds,
                            format!("there is no instruction at address {address:#x}"),
                        )
                    })?;
            }
            Control::Barrier => return self.arrive().map(|()| Some(Stop::Barrier { line })),
            Control::BarrierSignal => {
                self.arrive()?;
                self.signalled = Some(line);
            }
            Control::BarrierWait if self.signalled.take().is_some() => return Ok(Some(Stop::Barrier { line })),
            Control::BarrierWait => {
                return Err(Fault::new(
                    FaultKind::Barrier,
                    "the wave waits at a barrier that it has not signalled",
                ));
            }
            Control::SetMode { mask, value } => {
                let bits = (value.value(&self.file, 0) as u32) << mask.trailing_zeros();
                self.file.mode = self.file.mode & !mask | bits & mask;
                if self.file.mode & mode::ROUNDING != 0 {
                    return Err(unsupported("rounding modes other than to nearest"));
                }
            }
            Control::GetMode { mask, destination } => {
                self.file
                    .set_scalar(destination, ((self.file.mode & mask) >> mask.trailing_zeros()).into());
            }
            Control::GetDoorbell(destination) => {
                self.waits.issue(Counter::Scalar, instruction);
                self.file.set_scalar(destination, DOORBELL);
            }
            Control::Interrupt if self.file.scalar(Registers::new(M0, 1)) != ABORT_QUEUE => {
                return Err(unsupported(
                    "interrupts other than the one that aborts the wave's own queue",
                ));
            }
            // The driver may run gfx11's waves with the privilege of a trap handler, under which a trap does nothing.
            Control::Trap if self.arch == Arch::Gfx1100 => self.ignored_trap = Some(line),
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
            Condition::Scc(set) => self.file.scc == set,
            Condition::Vcc(any) => (self.file.scalar(Registers::new(VCC, self.arch.mask_words())) != 0) == any,
            Condition::Exec(any) => (self.file.exec() != 0) == any,
        }
    }

    /// A barrier orders only those shared memory accesses that have finished.
    fn arrive(&self) -> Result<(), Fault> {
        if self.waits.is_outstanding(self.last_shared_access) {
            let what = "this barrier is reached before the shared memory access";
            return Err(self.waits.missing(self.last_shared_access, what));
        }
        self.check_outside_barrier()
    }

    pub(super) fn check_outside_barrier(&self) -> Result<(), Fault> {
        let Some(line) = self.signalled else { return Ok(()) };
        let message = format!("the wave has not yet waited at the barrier that it signalled at assembly line {line}");
        Err(Fault::new(FaultKind::Barrier, message).related_to(line))
    }
}

impl Warp for Wave<'_> {
    fn start(&mut self, program: [u32; 3]) {
        self.dispatch.initialise(&mut self.file, self.index, program);
        self.scratch.fill(POISON);
        self.waits.finish_all();
        self.copies.clear();
        self.signalled = None;
        self.ignored_trap = None;
        self.scalar_reads = ScalarReads::default();
        self.next = self.entry;
    }

    fn fingerprint(&self, hasher: &mut DefaultHasher) {
        (&self.file, &self.scratch, self.next).hash(hasher);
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
