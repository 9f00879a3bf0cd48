//! The state of mbarriers.
//!
//! A phase ends when its arrivals have all come, and its copies have brought the bytes that were expected. Copies and
//! products are done at once, so phases end as early as they can. What keeps a kernel honest is that a warp is ordered
//! after such work only by waiting for that phase.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash};

use crate::machine::{Agent, Clock, Obstacle, Order, Queue};
use crate::ptx::kernel::Phase;
use crate::ptx::{illegal, unsupported};
use crate::{Fault, FaultKind};

/// Each has an entry in every clock, so memory grows as the square of this.
const MAX_MBARRIERS: usize = 1024;
/// The counts of arrivals and of bytes have 20 bits.
const MAX_COUNT: u64 = (1 << 20) - 1;

pub(in crate::ptx) struct Mbarrier {
    address: u32,
    /// It stands for the bulk copies that this mbarrier counts.
    pub(in crate::ptx) agent: Agent,
    arrivals: u64,
    /// The phase that has not yet ended, counted from 0.
    phase: u64,
    arrivals_left: u64,
    expected_bytes: u64,
    copied_bytes: u64,
    /// All that has been released to it.
    clock: Clock,
    /// The clock at the end of the last even phase, and of the last odd one.
    ended: [Clock; 2],
}

/// By shared address.
#[derive(Default)]
pub(in crate::ptx) struct Mbarriers(BTreeMap<u32, Mbarrier>);

impl Mbarriers {
    pub(in crate::ptx) fn init(&mut self, address: u32, arrivals: u64) -> Result<(), Fault> {
        if !(1..=MAX_COUNT).contains(&arrivals) {
            return Err(illegal(format!(
                "an mbarrier counts 1 to {MAX_COUNT} arrivals, not {arrivals}"
            )));
        }
        let agent = match self.0.get(&address) {
            Some(earlier) => earlier.agent,
            None if self.0.len() < MAX_MBARRIERS => Agent::mbarrier(self.0.len()),
            None => return Err(unsupported(format_args!("more than {MAX_MBARRIERS} mbarriers"))),
        };
        let mbarrier = Mbarrier {
            address,
            agent,
            arrivals,
            phase: 0,
            arrivals_left: arrivals,
            expected_bytes: 0,
            copied_bytes: 0,
            clock: Clock::default(),
            ended: Default::default(),
        };
        self.0.insert(address, mbarrier);
        Ok(())
    }

    pub(in crate::ptx) fn get(&mut self, address: u32) -> Result<&mut Mbarrier, Fault> {
        let missing = || illegal(format!("no mbarrier is initialised at shared byte {address}"));
        self.0.get_mut(&address).ok_or_else(missing)
    }

    pub(super) fn fingerprint(&self, hasher: &mut DefaultHasher) {
        for mbarrier in self.0.values() {
            let bytes_left = mbarrier.expected_bytes.wrapping_sub(mbarrier.copied_bytes);
            (mbarrier.phase % 2, mbarrier.arrivals_left, bytes_left).hash(hasher);
        }
    }
}

impl Mbarrier {
    pub(in crate::ptx) fn phase(&self) -> u64 {
        self.phase
    }

    pub(in crate::ptx) fn expect_bytes(&mut self, bytes: u64) -> Result<(), Fault> {
        self.expected_bytes += bytes;
        if self.expected_bytes.saturating_sub(self.copied_bytes) > MAX_COUNT {
            let message = format!("an mbarrier can expect {MAX_COUNT} bytes, not {}", self.expected_bytes);
            return Err(Fault::new(FaultKind::ByteCount, message));
        }
        Ok(())
    }

    /// A bulk copy that `warp` started has brought `bytes`.
    pub(in crate::ptx) fn complete_bytes(&mut self, bytes: u64, warp: u8, order: &mut Order) -> Result<(), Fault> {
        self.copied_bytes += bytes;
        self.release(warp, Queue::Warp, order);
        self.end_phase_if_done(order)
    }

    /// Those who wait for this phase will be ordered after `warp`, and after the work now in its `queue`.
    pub(in crate::ptx) fn release(&mut self, warp: u8, queue: Queue, order: &mut Order) {
        order.release(warp, &mut self.clock);
        self.clock.raise(Agent::of(queue, warp), order.tick());
    }

    pub(in crate::ptx) fn arrive(&mut self, count: u64, order: &mut Order) -> Result<(), Fault> {
        if count == 0 || count > self.arrivals_left {
            let message = format!(
                "this arrives {count} times at {}, which lacks {} of {} arrivals",
                self.name(),
                self.arrivals_left,
                self.arrivals
            );
            let lacks_only_bytes = self.arrivals_left == 0;
            return Err(match lacks_only_bytes {
                true => Fault::new(FaultKind::ByteCount, format!("{message}, and {}", self.byte_counts())),
                false => illegal(message),
            });
        }
        self.arrivals_left -= count;
        self.end_phase_if_done(order)
    }

    fn end_phase_if_done(&mut self, order: &mut Order) -> Result<(), Fault> {
        if self.arrivals_left > 0 || self.copied_bytes < self.expected_bytes {
            return Ok(());
        }
        if self.copied_bytes > self.expected_bytes {
            let message = format!("{} {}", self.name(), self.byte_counts());
            return Err(Fault::new(FaultKind::ByteCount, message));
        }
        // A warp that has seen every arrival knows that the phase is over, unless it also had copies to wait for.
        if self.copied_bytes > 0 {
            self.clock.raise(self.agent, order.tick());
        }
        self.ended[self.phase as usize % 2].clone_from(&self.clock);
        self.phase += 1;
        self.arrivals_left = self.arrivals;
        self.expected_bytes = 0;
        self.copied_bytes = 0;
        Ok(())
    }

    /// Whether the phase has ended. If so, `warp` is ordered after it.
    pub(in crate::ptx) fn try_wait(&self, phase: Phase<u64>, warp: u8, order: &mut Order) -> Result<bool, Fault> {
        let (Phase::Parity(number) | Phase::Token(number)) = phase;
        match phase {
            // Only the low bit counts. Triton gives -1 for odd.
            Phase::Parity(_) => self.check_parity_is_unambiguous(number % 2, warp, order)?,
            Phase::Token(_) if number == self.phase || number.checked_add(1) == Some(self.phase) => {}
            Phase::Token(_) => {
                let message = format!("this waits for phase {number}, when {} is under way", self.name());
                return Err(Fault::new(FaultKind::Phase, message));
            }
        }
        let has_ended = number % 2 != self.phase % 2;
        if has_ended {
            order.acquire(warp, &self.ended[number as usize % 2]);
        }
        Ok(has_ended)
    }

    /// A parity names every second phase. A wait that means phase 2 would pass at once while phase 1 is under way, so the
    /// warp must already know that phase 1, the last of the other parity, has ended.
    fn check_parity_is_unambiguous(&self, parity: u64, warp: u8, order: &Order) -> Result<(), Fault> {
        let other = &self.ended[1 - parity as usize];
        if order.has_seen_all(warp, other) {
            return Ok(());
        }
        let unseen = if parity == self.phase % 2 {
            self.phase - 1
        } else {
            self.phase - 2
        };
        let message = format!(
            "this waits for parity {parity} of the mbarrier at shared byte {}, but nothing orders it after the end of \
             phase {unseen}, which has the other parity. It passes too early or waits for a later phase, as timing has it",
            self.address
        );
        Err(Fault::new(FaultKind::Phase, message))
    }

    fn name(&self) -> String {
        format!("phase {} of the mbarrier at shared byte {}", self.phase, self.address)
    }

    fn byte_counts(&self) -> String {
        format!(
            "expects {} bytes, where its copies bring {}",
            self.expected_bytes, self.copied_bytes
        )
    }

    /// Why the phase has not ended.
    pub(in crate::ptx) fn obstacle(&self) -> Obstacle {
        if self.arrivals_left == 0 {
            return Obstacle {
                kind: FaultKind::ByteCount,
                what: format!("{}, which {}", self.name(), self.byte_counts()),
            };
        }
        Obstacle {
            kind: FaultKind::Deadlock,
            what: format!(
                "{}, which lacks {} of {} arrivals",
                self.name(),
                self.arrivals_left,
                self.arrivals
            ),
        }
    }
}
