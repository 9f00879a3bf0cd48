//! Tracks which memory instructions a wave has not yet waited for.
//!
//! A load takes effect at once, but its registers count as busy until a wait proves that hardware would have
//! finished it.

use super::arch::Arch;
use super::registers::{Halves, REGISTER_COUNT, Registers};
use crate::{Fault, FaultKind};

/// A queue of memory instructions. All but scalar loads finish in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Counter {
    /// Vector memory: on CDNA everything, on RDNA what returns a value.
    #[default]
    Load,
    Store,
    Shared,
    Scalar,
}

/// How many instructions of each counter may still be outstanding afterwards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait([u32; 4]);

impl Wait {
    pub(crate) const NONE: Self = Self([u32::MAX; 4]);

    pub(crate) fn with(mut self, counter: Counter, count: u32) -> Self {
        self.0[counter as usize] = count;
        self
    }
}

/// One execution of a memory instruction. The default stands for one long finished.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ticket {
    counter: Counter,
    number: u64,
    pub(crate) line: u32,
}

pub(crate) struct Waits {
    arch: Arch,
    issued: [u64; 4],
    finished: [u64; 4],
    /// The last instruction of each queue.
    latest: [Ticket; 4],
    /// The last load into each half of each register.
    loads: Vec<[Ticket; 2]>,
}

impl Waits {
    pub(crate) fn new(arch: Arch) -> Self {
        let loads = vec![Default::default(); REGISTER_COUNT];
        Self {
            arch,
            issued: [0; 4],
            finished: [0; 4],
            latest: Default::default(),
            loads,
        }
    }

    pub(crate) fn finish_all(&mut self) {
        self.finished = self.issued;
    }

    pub(crate) fn issue(&mut self, counter: Counter, line: u32, writes: &[Registers]) -> Ticket {
        self.issued[counter as usize] += 1;
        let ticket = Ticket {
            counter,
            number: self.issued[counter as usize],
            line,
        };
        self.latest[counter as usize] = ticket;
        for registers in writes {
            let halves = halves(registers.halves);
            self.loads[registers.numbers()]
                .iter_mut()
                .for_each(|load| load[halves.clone()].fill(ticket));
        }
        ticket
    }

    pub(crate) fn wait(&mut self, Wait(mut counts): Wait) {
        // Scalar loads finish in any order, so only a count of zero says anything about one of them.
        if counts[Counter::Scalar as usize] != 0 {
            counts[Counter::Scalar as usize] = u32::MAX;
        }
        for ((finished, issued), count) in self.finished.iter_mut().zip(self.issued).zip(counts) {
            *finished = issued.saturating_sub(count.into()).max(*finished);
        }
    }

    #[inline]
    pub(crate) fn is_outstanding(&self, ticket: Ticket) -> bool {
        ticket.number > self.finished[ticket.counter as usize]
    }

    /// Fails if an instruction, which joins the queue `counter` if any, touches a register that a load may yet write.
    #[inline]
    pub(crate) fn check(
        &self,
        reads: &[Registers],
        writes: &[Registers],
        counter: Option<Counter>,
    ) -> Result<(), Fault> {
        if self.issued == self.finished {
            return Ok(());
        }
        // A later load of the same queue lands later, except that gfx12 only counts its vector loads in order.
        let lands_after = counter.filter(|&counter| match counter {
            Counter::Load => self.arch != Arch::Gfx1201,
            _ => counter == Counter::Shared,
        });
        // While half of a register loads, gfx12 may use the other half, and gfx11 may store it.
        let writes_halves = self.arch == Arch::Gfx1201;
        let reads_halves = writes_halves || self.arch == Arch::Gfx1100 && counter.is_some();
        for (operands, verb, harmless, by_halves) in [
            (reads, "read", None, reads_halves),
            (writes, "overwritten", lands_after, writes_halves),
        ] {
            for registers in operands {
                for number in registers.numbers() {
                    for &load in &self.loads[number][halves(if by_halves { registers.halves } else { Halves::Both })] {
                        if self.is_outstanding(load) && Some(load.counter) != harmless {
                            let register = Registers::new(number as u16, 1);
                            return Err(self.missing(load, &format!("{register} is {verb} before its load")));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// On gfx1201, a store at system scope needs every earlier access finished, except those to shared memory.
    pub(crate) fn check_before_system_scope_store(&self) -> Result<(), Fault> {
        let latest = [Counter::Load, Counter::Store, Counter::Scalar].map(|counter| self.latest[counter as usize]);
        match latest.into_iter().find(|&ticket| self.is_outstanding(ticket)) {
            Some(ticket) => Err(self.missing(ticket, "this store at system scope is issued before the access")),
            None => Ok(()),
        }
    }

    /// `what` ends with the instruction of `ticket`, as in "v0 is read before its load".
    #[cold]
    pub(crate) fn missing(&self, ticket: Ticket, what: &str) -> Fault {
        let later = self.issued[ticket.counter as usize] - ticket.number;
        let remedy = match (ticket.counter, self.arch == Arch::Gfx1201) {
            (Counter::Scalar, true) => "s_wait_kmcnt 0".to_owned(),
            (Counter::Scalar, false) => "s_waitcnt lgkmcnt(0)".to_owned(),
            (Counter::Shared, true) => format!("s_wait_dscnt {}", later.min(62)),
            (Counter::Shared, false) => format!("s_waitcnt lgkmcnt({})", later.min(14)),
            (Counter::Store, true) => format!("s_wait_storecnt {}", later.min(62)),
            (_, true) => format!("s_wait_loadcnt {}", later.min(62)),
            (_, false) => format!("s_waitcnt vmcnt({})", later.min(62)),
        };
        let message = format!(
            "{what} at assembly line {} was waited for; `{remedy}` would do",
            ticket.line
        );
        Fault::new(FaultKind::MissingWait, message).related_to(ticket.line)
    }
}

#[inline]
fn halves(halves: Halves) -> std::ops::Range<usize> {
    match halves {
        Halves::Low => 0..1,
        Halves::High => 1..2,
        Halves::Both => 0..2,
    }
}
