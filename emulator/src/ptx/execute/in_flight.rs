//! Asynchronous work that a warp has started and not yet waited for.
//!
//! The work itself is done at once. What is kept is the right to complain if anything touches its registers or its
//! shared memory before the wait.

use std::collections::VecDeque;

use super::lanes;
use crate::machine::{Accessor, Queue, SharedMemory};
use crate::ptx::LANES;
use crate::ptx::fragment::CHUNK;
use crate::ptx::kernel::{Collective, Instruction, Operation, Register, Wgmma, WgmmaA};
use crate::{Fault, FaultKind};

struct Copy {
    who: Accessor,
    group: u64,
    address: u32,
    size: usize,
}

/// `cp.async` copies. Each thread has its own sequence of groups.
#[derive(Default)]
pub(super) struct Copies {
    pending: [VecDeque<Copy>; LANES],
    committed: [u64; LANES],
    /// The groups whose copies an mbarrier tracks, each with a time after the last of those.
    handed_over: [VecDeque<(u64, u32)>; LANES],
}

/// The hardware's queues are far shorter. The limit keeps a loop that never waits from taking all memory.
const MAX_IN_FLIGHT: usize = 1 << 16;

fn never_waited_for() -> Fault {
    Fault::new(
        FaultKind::MissingWait,
        "this is started over and over, and never waited for",
    )
}

impl Copies {
    pub(super) fn start(&mut self, who: Accessor, address: u32, size: usize) -> Result<(), Fault> {
        let lane = usize::from(who.lane);
        self.pending[lane].push_back(Copy {
            who,
            group: self.committed[lane],
            address,
            size,
        });
        if self.pending[lane].len() > MAX_IN_FLIGHT {
            Err(never_waited_for())
        } else {
            Ok(())
        }
    }

    pub(super) fn commit(&mut self, active: u32) {
        lanes(active).for_each(|lane| self.committed[lane] += 1);
    }

    /// Leaves `lane`'s copies to end with its warp's [`Queue::Copies`], which an mbarrier can then wait for.
    pub(super) fn hand_over(&mut self, shared: &mut SharedMemory, lane: usize) -> Result<(), Fault> {
        let groups = &mut self.handed_over[lane];
        while let Some(copy) = self.pending[lane].pop_front() {
            shared.hand_over_copy(copy.who, Queue::Copies, copy.address, copy.size)?;
            groups.pop_back_if(|(group, _)| *group == copy.group);
            groups.push_back((copy.group, shared.order.tick()));
        }
        // A later group's time covers the earlier ones.
        groups.drain(..groups.len().saturating_sub(MAX_IN_FLIGHT));
        Ok(())
    }

    pub(super) fn wait(
        &mut self,
        shared: &mut SharedMemory,
        warp: u8,
        active: u32,
        groups_left: u64,
    ) -> Result<(), Fault> {
        for lane in lanes(active) {
            let finished = self.committed[lane].saturating_sub(groups_left);
            while let Some((_, time)) = self.handed_over[lane].pop_front_if(|(group, _)| *group < finished) {
                shared.order.drain_until(warp, Queue::Copies, time);
            }
            while let Some(copy) = self.pending[lane].pop_front_if(|copy| copy.group < finished) {
                shared.finish_copy(copy.who, copy.address, copy.size)?;
            }
        }
        Ok(())
    }
}

/// The chunks of shared memory that bulk stores are reading. Each thread has its own sequence of groups.
#[derive(Default)]
pub(super) struct BulkStores {
    pending: [VecDeque<Copy>; LANES],
    committed: [u64; LANES],
}

impl BulkStores {
    pub(super) fn read<'s>(
        &mut self,
        shared: &'s mut SharedMemory,
        who: Accessor,
        address: u32,
    ) -> Result<&'s [u8], Fault> {
        let lane = usize::from(who.lane);
        if self.pending[lane].len() > MAX_IN_FLIGHT * 16 {
            return Err(never_waited_for());
        }
        self.pending[lane].push_back(Copy {
            who,
            group: self.committed[lane],
            address,
            size: CHUNK,
        });
        shared.start_read(who, address, CHUNK)
    }

    pub(super) fn commit(&mut self, lane: usize) {
        self.committed[lane] += 1;
    }

    pub(super) fn wait(&mut self, shared: &mut SharedMemory, lane: usize, groups_left: u64) -> Result<(), Fault> {
        let finished = self.committed[lane].saturating_sub(groups_left);
        while let Some(read) = self.pending[lane].pop_front_if(|read| read.group < finished) {
            shared.finish_read(read.who, read.address, read.size)?;
        }
        Ok(())
    }

    /// A program's shared memory goes to another when it ends.
    pub(super) fn check_none_left(&self) -> Result<(), Fault> {
        let Some(read) = self.pending.iter().find_map(VecDeque::front) else {
            return Ok(());
        };
        let message = "the thread exits while this store may still read shared memory, with no commit and wait since";
        Err(Fault::new(FaultKind::MissingWait, message).at_line(read.who.line))
    }
}

/// A wgmma's use of a register: it lasts until `groups` groups have finished.
#[derive(Clone, Copy, Default)]
struct Use {
    groups: u64,
    line: u32,
}

#[derive(Clone, Copy, Default)]
struct RegisterState {
    accumulator: Use,
    operand: Use,
    /// How many fences had been executed when an ordinary instruction last computed it.
    computed_after: u64,
}

#[derive(Default)]
pub(super) struct Wgmmas {
    registers: Vec<RegisterState>,
    /// The chunks of shared memory being read, each with its group.
    reads: VecDeque<(u64, Accessor, u32)>,
    committed: u64,
    finished: u64,
    fences: u64,
}

impl Wgmmas {
    pub(super) fn new(registers: usize) -> Self {
        Self {
            registers: vec![RegisterState::default(); registers],
            ..Self::default()
        }
    }

    fn check(&self, used: Use, action: &str) -> Result<(), Fault> {
        if used.groups <= self.finished {
            return Ok(());
        }
        let message = format!(
            "this {action} of the wgmma at assembly line {}, which was not waited for",
            used.line
        );
        Err(Fault::new(FaultKind::MissingWait, message).related_to(used.line))
    }

    /// Checks an instruction's registers against the wgmmas in flight.
    pub(super) fn check_registers(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        if let Operation::Collective {
            operation: Collective::Wgmma(_),
            ..
        } = instruction.operation
        {
            return Ok(());
        }
        // A `mov` only names a value anew, and the assembler removes it. Compilers emit them round every loop.
        if instruction.renames {
            let sources = instruction.reads.iter().map(|&register| self.registers[register]);
            let latest = sources.max_by_key(|state| (state.accumulator.groups, state.computed_after));
            let state = RegisterState {
                operand: Use::default(),
                ..latest.unwrap_or_default()
            };
            instruction
                .writes
                .iter()
                .for_each(|&register| self.registers[register] = state);
            return Ok(());
        }
        for &register in &instruction.reads {
            self.check(self.registers[register].accumulator, "reads the accumulator")?;
        }
        for &register in &instruction.writes {
            self.check(self.registers[register].accumulator, "writes the accumulator")?;
            self.check(self.registers[register].operand, "writes an operand")?;
            self.registers[register].computed_after = self.fences;
        }
        Ok(())
    }

    pub(super) fn start(&mut self, wgmma: &Wgmma, line: u32) -> Result<(), Fault> {
        let operands: &[Register] = match &wgmma.a {
            WgmmaA::Registers(fragment) => &fragment.registers,
            WgmmaA::Shared(_) => &[],
        };
        let unfenced = |&register: &Register| self.registers[register].computed_after == self.fences;
        if wgmma.d.registers.iter().chain(operands).any(unfenced) {
            return Err(Fault::new(
                FaultKind::Hazard,
                "this wgmma's registers were written with no wgmma.fence since",
            ));
        }
        let used = Use {
            groups: self.committed + 1,
            line,
        };
        for &register in operands {
            self.check(self.registers[register].accumulator, "reads the accumulator")?;
            self.registers[register].operand = used;
        }
        wgmma
            .d
            .registers
            .iter()
            .for_each(|&register| self.registers[register].accumulator = used);
        if self.reads.len() > MAX_IN_FLIGHT * 16 {
            Err(never_waited_for())
        } else {
            Ok(())
        }
    }

    pub(super) fn read<'s>(
        &mut self,
        shared: &'s mut SharedMemory,
        who: Accessor,
        address: u32,
    ) -> Result<&'s [u8], Fault> {
        self.reads.push_back((self.committed, who, address));
        shared.start_read(who, address, CHUNK)
    }

    pub(super) fn fence(&mut self) {
        self.fences += 1;
    }

    pub(super) fn commit(&mut self) {
        self.committed += 1;
    }

    pub(super) fn wait(&mut self, shared: &mut SharedMemory, groups_left: u64) -> Result<(), Fault> {
        self.finished = self.finished.max(self.committed.saturating_sub(groups_left));
        while let Some((_, who, address)) = self.reads.pop_front_if(|(group, ..)| *group < self.finished) {
            shared.finish_read(who, address, CHUNK)?;
        }
        Ok(())
    }
}
