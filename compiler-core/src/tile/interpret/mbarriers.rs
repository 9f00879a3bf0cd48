//! mbarriers: their phases, arrivals and bytes.
//!
//! A wait tells phases apart only by parity. So it is sound only if the barrier is sure to be in one of two phases all
//! the while: the one that it waits for, or the next. Likewise an arrival must be sure which phase it counts for.

use super::{
    Machine, Ran,
    control::Frame,
    fault,
    order::{Clock, Queue, Stamp},
    tiles::Address,
};
use crate::{Diagnostic, Span, TimelineAction, diagnostic::prose, ir::*};

/// TMA and mbarriers are NVIDIA's.
const WARP_SIZE: u32 = 32;

pub(super) struct Mbarrier {
    /// The arrivals that each phase takes.
    count: u32,
    /// The number of the current phase, which is how many have ended.
    phase: u64,
    /// The current phase's arrivals and bytes so far.
    arrived: u32,
    expected_bytes: u64,
    copied_bytes: u64,
    /// The current phase's last `ttng.barrier_expect`.
    expect: Span,
    /// What the end of the current phase will show to have happened.
    release: Clock,
    /// The same for the last phase, and for the one before it. The initialisation stands in for those that never were.
    last_release: Clock,
    earlier_release: Clock,
    /// The last wait of each partition that has returned during the current phase.
    waits: Vec<(Stamp, Span)>,
}

/// What a partition that can never go on is waiting for.
pub(super) struct Stuck {
    pub barrier: Address,
    pub wanted: String,
    /// The fault, if only bytes are missing.
    pub short_of_bytes: Option<Diagnostic>,
}

impl Mbarrier {
    fn new(count: u32, span: Span, known: Clock) -> Self {
        Self {
            count,
            phase: 0,
            arrived: 0,
            expected_bytes: 0,
            copied_bytes: 0,
            expect: span,
            release: Clock::default(),
            last_release: known.clone(),
            earlier_release: known,
            waits: Vec::new(),
        }
    }

    fn wrong_byte_count(&self, name: &str) -> Diagnostic {
        let message = format!(
            "phase {} of {name} expects {} bytes, and its TMA loads bring {}",
            self.phase, self.expected_bytes, self.copied_bytes
        );
        Diagnostic::error("wrong-byte-count", self.expect, message)
    }

    /// Ends the current phase if all its arrivals and bytes are in.
    fn settle(&mut self, name: &str, op: &Op) -> Ran<()> {
        if self.arrived < self.count || self.copied_bytes < self.expected_bytes {
            return Ok(());
        }
        if self.copied_bytes > self.expected_bytes {
            let mut error = self.wrong_byte_count(name);
            if self.expected_bytes == 0 {
                error.span = op.span;
            }
            return Err(Box::new(error));
        }
        if let Some(&(_, wait)) = self.waits.iter().find(|(wait, _)| !self.release.covers(*wait)) {
            let message = format!(
                "this wait may come too late: nothing keeps phase {} of {name} from ending first, which turns its parity back",
                self.phase
            );
            let error = Diagnostic::error("wrong-phase", wait, message);
            return Err(Box::new(error.label(op.span, "this ends that phase")));
        }
        self.phase += 1;
        self.arrived = 0;
        self.expected_bytes = 0;
        self.copied_bytes = 0;
        self.waits.clear();
        self.earlier_release = std::mem::replace(&mut self.last_release, std::mem::take(&mut self.release));
        Ok(())
    }
}

impl Machine<'_> {
    pub(super) fn mbarrier_op(&mut self, frame: &Frame, op: &Op, kind: BarrierOp) -> Ran<()> {
        let operands = op.mbarrier(frame.function);
        if !frame.holds(operands.predicate) {
            return Ok(());
        }
        let address = self.barrier_address(frame, op, operands.barrier)?;
        let stamp = self.act();
        let known = self.strand().known.clone();
        self.memory.changes += 1;
        match kind {
            BarrierOp::Init { count } => {
                self.mbarriers.insert(address, Mbarrier::new(count, op.span, known));
            }
            BarrierOp::Invalidate => {
                self.mbarriers.remove(&address);
            }
            BarrierOp::Expect { bytes } => {
                self.record_arrival(address, TimelineAction::Expect { bytes }, stamp);
                let barrier = self.barrier_in_sure_phase(op, address, &known)?;
                barrier.expected_bytes += u64::from(bytes);
                barrier.expect = op.span;
                self.count_arrivals(op, address, 1, &known)?;
            }
            BarrierOp::Arrive { count } => self.arrive(op, address, count, stamp, &known)?,
            BarrierOp::ArriveAfterCopies { increments } => {
                let threads = self.strand().warps * WARP_SIZE;
                let stamp = self.start(Queue::Copies);
                let known = self.strand().known_after(Queue::Copies);
                self.arrive(op, address, if increments { 0 } else { threads }, stamp, &known)?;
            }
            BarrierOp::Wait => {
                let barrier = self.barrier(op, address)?;
                barrier.waits.retain(|(wait, _)| wait.agent != stamp.agent);
                barrier.waits.push((stamp, op.span));
                let release = barrier.last_release.clone();
                self.learn(&release, Some(address));
            }
        }
        Ok(())
    }

    /// Arrives at `barrier` once the tensor core has done the current partition's work so far.
    pub(super) fn commit(&mut self, frame: &Frame, op: &Op, barrier: Value) -> Ran<()> {
        let address = self.barrier_address(frame, op, barrier)?;
        let stamp = self.start(Queue::TensorCore);
        let known = self.strand().known_after(Queue::TensorCore);
        self.arrive(op, address, 1, stamp, &known)
    }

    /// Counts the bytes of the TMA load of `stamp`.
    pub(super) fn count_bytes(&mut self, op: &Op, address: Address, bytes: u32, stamp: Stamp) -> Ran<()> {
        let name = self.buffers.name_of(address);
        let mut known = self.strand().known.clone();
        let barrier = self.barrier(op, address)?;
        let is_untouched = barrier.arrived == 0 && barrier.copied_bytes == 0;
        if barrier.phase > 0 && is_untouched && !known.covers_all(&barrier.last_release) {
            let message = format!(
                "this brings {bytes} bytes to {name}, beyond those that its phase {} expects",
                barrier.phase - 1
            );
            let error = Diagnostic::error("wrong-byte-count", op.span, message);
            return Err(Box::new(error.label(barrier.expect, "they are expected here")));
        }
        let barrier = self.barrier_in_sure_phase(op, address, &known)?;
        known.add(stamp);
        barrier.release.join(&known);
        barrier.copied_bytes += u64::from(bytes);
        barrier.settle(&name, op)
    }

    fn arrive(&mut self, op: &Op, address: Address, count: u32, stamp: Stamp, known: &Clock) -> Ran<()> {
        self.record_arrival(address, TimelineAction::Arrive, stamp);
        self.barrier_in_sure_phase(op, address, known)?;
        self.count_arrivals(op, address, count, known)
    }

    fn count_arrivals(&mut self, op: &Op, address: Address, count: u32, known: &Clock) -> Ran<()> {
        let name = self.buffers.name_of(address);
        let barrier = self.barrier(op, address)?;
        let left = barrier.count - barrier.arrived;
        if count > left {
            let message = format!(
                "this makes {} at {name}, whose phase {} takes only {left} more of its {}",
                prose::count(count, "arrival"),
                barrier.phase,
                barrier.count
            );
            return fault("wrong-phase", op, message);
        }
        barrier.arrived += count;
        barrier.release.join(known);
        barrier.settle(&name, op)
    }

    /// Whether a `ttng.wait_barrier` cannot return yet.
    pub(super) fn must_wait(&mut self, frame: &Frame, op: &Op) -> Ran<bool> {
        let wait = op.mbarrier(frame.function);
        if !frame.holds(wait.predicate) {
            return Ok(false);
        }
        let address = self.barrier_address(frame, op, wait.barrier)?;
        let parity = u64::from(frame.holds(wait.parity));
        let known = self.strand().known.clone();
        let barrier = self.barrier(op, address)?;
        let phase = barrier.phase;
        let is_open = phase % 2 == parity;
        // The phase before the one that it waits for must have ended. Until then the parity is the one that it returns on.
        let knows_earlier = known.covers_all(&barrier.earlier_release);
        let knows_last = known.covers_all(&barrier.last_release);
        if knows_last || (knows_earlier && !is_open) {
            return Ok(is_open);
        }
        let name = self.buffers.name_of(address);
        let message = match phase.checked_sub(if is_open { 1 } else { 2 }) {
            Some(last @ 1..) if is_open && !knows_earlier => format!(
                "this wait for phase {} of {name} may come too late: nothing keeps phase {last} from ending first, which \
                 turns the parity back",
                last - 1
            ),
            Some(unseen) => format!(
                "this wait for parity {parity} may return too early: it does so until phase {unseen} of {name} ends, \
                 and nothing shows that it has"
            ),
            None => format!("this may wait at {name} before it is initialised"),
        };
        fault("wrong-phase", op, message)
    }

    /// For a wait that `must_wait` holds back.
    pub(super) fn stuck_at(&self, frame: &Frame, op: &Op) -> Stuck {
        let address = self.barrier_address(frame, op, op.mbarrier(frame.function).barrier);
        let address = address.expect("the wait has been looked at");
        let barrier = &self.mbarriers[&address];
        let name = self.buffers.name_of(address);
        let has_all_arrivals = barrier.arrived == barrier.count;
        let progress = match has_all_arrivals {
            true => format!("{} of {} bytes", barrier.copied_bytes, barrier.expected_bytes),
            false => format!("{} of {}", barrier.arrived, prose::count(barrier.count, "arrival")),
        };
        Stuck {
            barrier: address,
            wanted: format!("phase {} of {name}, which has {progress}", barrier.phase),
            short_of_bytes: has_all_arrivals.then(|| barrier.wrong_byte_count(&name)),
        }
    }

    pub(super) fn barrier_address(&self, frame: &Frame, op: &Op, barrier: Value) -> Ran<Address> {
        let view = self.view(frame, op, barrier)?;
        Ok(view.moved_by(view.origin * Scalar::I64.bytes()).start)
    }

    fn barrier(&mut self, op: &Op, address: Address) -> Ran<&mut Mbarrier> {
        self.mbarriers.get_mut(&address).ok_or_else(|| {
            let name = self.buffers.name_of(address);
            let message = format!("this uses {name} as an mbarrier, but it is not initialised");
            Box::new(Diagnostic::error("wrong-phase", op.span, message))
        })
    }

    /// The barrier, if work that comes after `known` cannot count for an earlier phase than the current one.
    fn barrier_in_sure_phase(&mut self, op: &Op, address: Address, known: &Clock) -> Ran<&mut Mbarrier> {
        let name = self.buffers.name_of(address);
        let barrier = self.barrier(op, address)?;
        if known.covers_all(&barrier.last_release) {
            return Ok(barrier);
        }
        let message = match barrier.phase.checked_sub(1) {
            Some(last) => format!(
                "this may count for phase {last} of {name} or for the next, as nothing shows that phase {last} has ended"
            ),
            None => format!("this may reach {name} before it is initialised"),
        };
        fault("wrong-phase", op, message)
    }
}
