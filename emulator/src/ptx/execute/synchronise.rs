//! Instructions at which a warp may have to wait for others: barriers, mbarriers and `setmaxnreg`.

use super::{Warp, lanes};
use crate::machine::{Accessor, Arrival, Machine, Obstacle, Queue, Stop};
use crate::ptx::kernel::{Mbarrier, MbarrierAction, Phase, Register};
use crate::ptx::{LANES, illegal};
use crate::{Fault, FaultKind};

#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Mbarrier { address: u32 },
    Registers { count: u32 },
    TensorMemory { columns: usize },
}

impl Warp<'_> {
    /// Gives up the turn. If the warp is parted, its other lanes come first in the next, since they may be what it awaits.
    pub(super) fn wait_for(&mut self, awaited: Awaited) -> Stop {
        self.awaited = Some(awaited);
        self.paths.take_turns();
        Stop::Waiting { line: self.line }
    }

    pub(super) fn describe(&self, awaited: Awaited) -> Option<Obstacle> {
        let mut resources = self.resources.borrow_mut();
        Some(match awaited {
            Awaited::Mbarrier { address } => resources.mbarriers.get(address).ok()?.obstacle(),
            Awaited::Registers { count } => resources.registers.obstacle(self.index as usize, count),
            Awaited::TensorMemory { columns } => resources.tensor_memory.obstacle(columns),
        })
    }

    /// Arrives once all the warp's lanes have come.
    pub(super) fn barrier(
        &mut self,
        machine: &mut Machine,
        active: u32,
        number: Register,
        threads: Option<Register>,
        waits: bool,
    ) -> Result<Option<Stop>, Fault> {
        if !self.paths.gather(u32::MAX, active)? {
            return Ok(None);
        }
        if active != self.launched {
            let thread = self.thread((self.launched & !active).trailing_zeros() as usize);
            let message = format!("thread {thread} exited without reaching this barrier");
            return Err(Fault::new(FaultKind::Barrier, message).in_thread(thread));
        }
        let arrival = Arrival {
            barrier: self.uniform(number, active, "barriers")?,
            warps: threads
                .map(|threads| self.warps_at_barrier(threads, active))
                .transpose()?,
            warp: self.index as u8,
            waits,
            line: self.line,
        };
        machine.barriers.arrive(arrival, &mut machine.shared.order)?;
        self.paths.advance();
        Ok(waits.then_some(Stop::Arrived { line: self.line }))
    }

    fn warps_at_barrier(&self, threads: Register, active: u32) -> Result<u32, Fault> {
        let threads = self.uniform(threads, active, "counts of threads")?;
        let warps = threads / LANES as u64;
        if !threads.is_multiple_of(LANES as u64) || !(1..=self.kernel.warps.into()).contains(&warps) {
            return Err(illegal(format!(
                "a barrier is for 1 to {} whole warps in this program, not for {threads} threads",
                self.kernel.warps
            )));
        }
        Ok(warps as u32)
    }

    pub(super) fn set_registers(&mut self, count: u32, increases: bool) -> Result<Option<Awaited>, Fault> {
        let pool = &mut self.resources.borrow_mut().registers;
        let is_set = pool.try_set(self.index as usize, count, increases, self.line)?;
        Ok((!is_set).then_some(Awaited::Registers { count }))
    }

    /// Returns the mbarrier that some lane waited for in vain.
    pub(super) fn mbarrier(
        &mut self,
        machine: &mut Machine,
        operation: &Mbarrier,
        active: u32,
    ) -> Result<Option<Awaited>, Fault> {
        let MbarrierAction::Wait { done, phase } = operation.action else {
            self.for_each_lane(active, |warp, lane| warp.change_mbarrier(machine, operation, lane))?;
            return Ok(None);
        };
        let mut awaited = None;
        let mut left = active;
        // Lanes that ask the same thing, which is usually all of them, are answered together.
        while let Some(first) = lanes(left).next() {
            let question = |lane: usize| match phase {
                Phase::Parity(parity) => Phase::Parity(self.rows[parity][lane]),
                Phase::Token(token) => Phase::Token(self.rows[token][lane]),
            };
            let bases = &self.rows[operation.address.base];
            let asks_the_same = |&lane: &usize| bases[lane] == bases[first] && question(lane) == question(first);
            let askers: u32 = lanes(left).filter(asks_the_same).map(|lane| 1 << lane).sum();
            let who = self.accessor(if askers.is_power_of_two() {
                first as u8
            } else {
                Accessor::MANY_LANES
            });
            let address = self.shared_address(operation.address, first)?;
            machine.shared.use_mbarrier(who, address)?;
            let mbarriers = &mut self.resources.borrow_mut().mbarriers;
            let has_ended = mbarriers
                .get(address)?
                .try_wait(question(first), who.warp, &mut machine.shared.order)?;
            if !has_ended {
                awaited = Some(Awaited::Mbarrier { address });
            }
            self.set(done, askers, &[has_ended.into(); LANES]);
            left &= !askers;
        }
        Ok(awaited)
    }

    fn change_mbarrier(&mut self, machine: &mut Machine, operation: &Mbarrier, lane: usize) -> Result<(), Fault> {
        let who = self.accessor(lane as u8);
        let address = self.shared_address(operation.address, lane)?;
        let shared = &mut machine.shared;
        let mbarriers = &mut self.resources.borrow_mut().mbarriers;
        match operation.action {
            MbarrierAction::Init { arrivals } => {
                let arrivals = self.rows[arrivals][lane];
                shared.init_mbarrier(who, address, arrivals as u32)?;
                return mbarriers.init(address, arrivals);
            }
            MbarrierAction::Invalidate => return shared.invalidate_mbarrier(who, address),
            _ => shared.use_mbarrier(who, address)?,
        }
        let mbarrier = mbarriers.get(address)?;
        let (queue, count) = match operation.action {
            MbarrierAction::Expect { bytes } => return mbarrier.expect_bytes(self.rows[bytes][lane]),
            MbarrierAction::Arrive { token, count, bytes } => {
                let count = self.rows[count][lane];
                mbarrier.expect_bytes(self.rows[bytes][lane])?;
                self.set_lane(token, lane, mbarrier.phase());
                (Queue::Warp, Some(count))
            }
            MbarrierAction::ArriveAfterCopies { counts } => {
                self.copies.hand_over(shared, lane)?;
                (Queue::Copies, counts.then_some(1))
            }
            MbarrierAction::ArriveAfterTensorCore => (Queue::TensorCore, Some(1)),
            MbarrierAction::Init { .. } | MbarrierAction::Invalidate | MbarrierAction::Wait { .. } => return Ok(()),
        };
        mbarrier.release(who.warp, queue, &mut shared.order);
        count.map_or(Ok(()), |count| mbarrier.arrive(count, &mut shared.order))
    }
}
