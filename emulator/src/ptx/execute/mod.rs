//! Steps a warp through a kernel.

mod bulk;
mod collective;
mod in_flight;
mod matrix;
mod memory;
mod paths;
mod print;
mod synchronise;
mod tensor_memory;
mod tensor_mma;

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash};

use super::kernel::{Initial, Instruction, Kernel, Operation, Register, Row, TensorMapOperation};
use super::resources::Resources;
use super::{LANES, illegal};
use crate::machine::{self, Accessor, Machine, Obstacle, POISON, Stop};
use crate::{Fault, FaultKind, Launch};
use in_flight::{BulkStores, Copies, Wgmmas};
use paths::Paths;
use synchronise::Awaited;

pub(super) struct Warp<'k> {
    kernel: &'k Kernel,
    resources: &'k RefCell<Resources>,
    index: u32,
    /// The lanes that have a thread.
    launched: u32,
    rows: Vec<Row>,
    /// Each lane's local memory, one after another.
    local: Vec<u8>,
    paths: Paths,
    copies: Copies,
    wgmmas: Wgmmas,
    bulk_stores: BulkStores,
    /// What it last gave up its turn to wait for.
    awaited: Option<Awaited>,
    /// The line being executed.
    line: u32,
}

/// The lanes in `mask`, in order.
fn lanes(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.wrapping_sub(1);
        (lane < LANES).then_some(lane)
    })
}

fn needs_all_lanes() -> Fault {
    Fault::new(FaultKind::Barrier, "this instruction needs all 32 lanes")
}

impl<'k> Warp<'k> {
    pub(super) fn new(
        kernel: &'k Kernel,
        resources: &'k RefCell<Resources>,
        launch: &Launch,
        index: u32,
    ) -> Result<Self, Fault> {
        let threads = (launch.threads - index * LANES as u32).min(LANES as u32);
        Ok(Self {
            kernel,
            resources,
            index,
            launched: u32::MAX >> (LANES as u32 - threads),
            rows: machine::reserve(kernel.registers.len())?,
            local: machine::reserve(kernel.local_image.len() * LANES)?,
            paths: Paths::new(0),
            copies: Copies::default(),
            wgmmas: Wgmmas::default(),
            bulk_stores: BulkStores::default(),
            awaited: None,
            line: 0,
        })
    }

    fn thread(&self, lane: usize) -> u32 {
        self.index * LANES as u32 + lane as u32
    }

    fn accessor(&self, lane: u8) -> Accessor {
        Accessor {
            warp: self.index as u8,
            lane,
            line: self.line,
        }
    }

    /// The lanes in which `predicate` holds.
    fn ballot(&self, predicate: Register) -> u32 {
        self.rows[predicate]
            .iter()
            .rev()
            .fold(0, |mask, &value| mask << 1 | value as u32 & 1)
    }

    fn set(&mut self, to: Register, active: u32, values: &Row) {
        let row = &mut self.rows[to];
        if active == u32::MAX {
            *row = *values;
        } else {
            lanes(active).for_each(|lane| row[lane] = values[lane]);
        }
    }

    /// The lanes that the `active` ones name in their member `masks`.
    fn members(&self, masks: Register, active: u32) -> Result<u32, Fault> {
        let named = lanes(active).fold(0, |all, lane| all | self.rows[masks][lane] as u32);
        if active & !named != 0 {
            return Err(Fault::new(
                FaultKind::Barrier,
                "a lane executes this without being in its member mask",
            ));
        }
        Ok(named)
    }

    /// Whether all 32 lanes have come to an instruction that needs them. If not, the others run on.
    fn gather_warp(&mut self, active: u32) -> Result<bool, Fault> {
        let has_gathered = self.paths.gather(u32::MAX, active)?;
        if has_gathered && active != u32::MAX {
            return Err(needs_all_lanes());
        }
        Ok(has_gathered)
    }

    /// The value that all the `active` lanes have in `register`. `what` names it in the plural.
    fn uniform(&self, register: Register, active: u32, what: &str) -> Result<u64, Fault> {
        let row = &self.rows[register];
        let first = row[active.trailing_zeros() as usize];
        if lanes(active).all(|lane| row[lane] == first) {
            return Ok(first);
        }
        let message = format!("the lanes of a warp give this instruction different {what}");
        Err(Fault::new(FaultKind::Barrier, message))
    }

    /// Does `work` for each `active` lane in turn, and blames a fault on that lane's thread.
    fn for_each_lane(
        &mut self,
        active: u32,
        mut work: impl FnMut(&mut Self, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        lanes(active).try_for_each(|lane| work(self, lane).map_err(|fault| fault.in_thread(self.thread(lane))))
    }

    fn exit(&mut self, active: u32) -> Result<Option<Stop>, Fault> {
        if !self.paths.exit(active) {
            return Ok(None);
        }
        self.bulk_stores.check_none_left()?;
        self.resources.borrow_mut().end_warp()?;
        Ok(Some(Stop::Exited))
    }

    fn step(&mut self, machine: &mut Machine, instruction: &Instruction) -> Result<Option<Stop>, Fault> {
        let active = match instruction.guard {
            None => self.paths.lanes(),
            Some((predicate, true)) => self.paths.lanes() & self.ballot(predicate),
            Some((predicate, false)) => self.paths.lanes() & !self.ballot(predicate),
        };
        if active == 0 {
            self.paths.advance();
            return Ok(None);
        }
        if self.kernel.has_wgmma {
            self.wgmmas.check_registers(instruction)?;
        }
        match &instruction.operation {
            &Operation::Move { to, from } => self.set(to, active, &{ self.rows[from] }),
            Operation::Compute { to, from, function } => {
                let mut result = [0; LANES];
                function(from.map(|register| &self.rows[register]), &mut result);
                self.set(*to, active, &result);
            }
            Operation::Memory(operation) => self.access_memory(machine, operation, active)?,
            Operation::Collective { members, operation } => {
                if !self.paths.gather(self.members(*members, active)?, active)? {
                    return Ok(None);
                }
                self.collective(machine, operation, *members, active)?;
            }
            &Operation::Barrier { number, threads, waits } => {
                return self.barrier(machine, active, number, threads, waits);
            }
            Operation::Mbarrier(operation) => {
                // A wait that fails goes on to the next instruction too, which is for the kernel to branch back from.
                if let Some(awaited) = self.mbarrier(machine, operation, active)? {
                    self.paths.advance();
                    return Ok(Some(self.wait_for(awaited)));
                }
            }
            &Operation::SetRegisters { count, increases } => {
                if !self.gather_warp(active)? {
                    return Ok(None);
                }
                if let Some(awaited) = self.set_registers(count, increases)? {
                    return Ok(Some(self.wait_for(awaited)));
                }
            }
            Operation::Bulk(operation) => self.bulk(machine, operation, active)?,
            Operation::TensorMap(operation) => {
                if matches!(operation, TensorMapOperation::Publish { .. }) && !self.gather_warp(active)? {
                    return Ok(None);
                }
                self.change_tensor_map(machine, operation, active)?;
            }
            Operation::Tcgen05(operation) => {
                if operation.is_collective() && !self.gather_warp(active)? {
                    return Ok(None);
                }
                if let Some(awaited) = self.tcgen05(machine, operation, active)? {
                    return Ok(Some(self.wait_for(awaited)));
                }
            }
            Operation::NoBranchTarget => return Err(illegal("the index is past the end of the branch's targets")),
            &Operation::Branch { label, uniform } => {
                if uniform && active != self.paths.lanes() {
                    return Err(Fault::new(
                        FaultKind::Barrier,
                        "the lanes of a warp disagree at a branch marked `.uni`",
                    ));
                }
                self.paths.branch(active, self.kernel.labels[label]);
                return Ok(None);
            }
            Operation::Exit => return self.exit(active),
            &Operation::ActiveMask { to } => self.set(to, active, &[self.paths.lanes().into(); LANES]),
            Operation::ProxyFence => machine.shared.order.proxy_fence(self.index as u8),
            Operation::Trap => {
                let thread = self.thread(active.trailing_zeros() as usize);
                return Err(Fault::new(FaultKind::Trap, "the kernel trapped").in_thread(thread));
            }
            &Operation::Print { format, values } => {
                self.for_each_lane(active, |warp, lane| warp.print(machine, lane, format, values))?;
            }
            &Operation::AssertFail { message } => {
                let lane = active.trailing_zeros() as usize;
                return Err(self
                    .failed_assertion(machine, lane, message)
                    .in_thread(self.thread(lane)));
            }
            Operation::Nothing => {}
        }
        self.paths.advance();
        Ok(None)
    }
}

impl machine::Warp for Warp<'_> {
    fn start(&mut self, program: [u32; 3]) {
        let warp = u64::from(self.index);
        let first_thread = u64::from(self.thread(0));
        self.rows.clear();
        self.rows
            .extend(self.kernel.registers.iter().map(|register| match register.initial {
                Initial::Poison => [u64::from_le_bytes([POISON; 8]) & register.mask; LANES],
                Initial::Constant(value) => [value; LANES],
                Initial::Thread => std::array::from_fn(|lane| first_thread + lane as u64),
                Initial::Lane => std::array::from_fn(|lane| lane as u64),
                Initial::Warp => [warp; LANES],
                Initial::Program(axis) => [program[axis].into(); LANES],
                Initial::LaneMask { below, at, above } => std::array::from_fn(|lane| {
                    let bit = 1u32 << lane;
                    ((u32::from(below) * (bit - 1)) | (u32::from(at) * bit) | (u32::from(above) * (!1 << lane))).into()
                }),
            }));
        self.local.clear();
        (0..LANES).for_each(|_| self.local.extend_from_slice(&self.kernel.local_image));
        self.paths = Paths::new(self.launched);
        self.copies = Copies::default();
        self.wgmmas = Wgmmas::new(if self.kernel.has_wgmma { self.rows.len() } else { 0 });
        self.bulk_stores = BulkStores::default();
        if self.index == 0 {
            self.resources.borrow_mut().start_program(self.kernel);
        }
    }

    fn fingerprint(&self, hasher: &mut DefaultHasher) {
        (&self.rows, &self.local, &self.paths).hash(hasher);
        if self.index == 0 {
            self.resources.borrow().fingerprint(hasher);
        }
    }

    fn obstacle(&self) -> Option<Obstacle> {
        self.describe(self.awaited?)
    }

    fn resume(&mut self, machine: &mut Machine, steps: &mut u32) -> Result<Stop, Fault> {
        loop {
            let instruction = &self.kernel.instructions[self.paths.position()];
            self.line = instruction.line;
            if *steps == 0 {
                self.paths.take_turns();
                return Ok(Stop::Paused { line: self.line });
            }
            *steps -= 1;
            if let Some(stop) = self
                .step(machine, instruction)
                .map_err(|fault| fault.at_line(self.line))?
            {
                return Ok(stop);
            }
        }
    }
}
