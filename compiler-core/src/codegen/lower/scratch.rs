//! Global memory for a program's tensor maps.
//!
//! A launch passes only the function's arguments, so it comes from a pool in the module. Each program locks a slot as it
//! starts, and unlocks it as it ends.

use super::Lowerer;
use crate::{
    Diagnostic, Scalar,
    ir::{AtomicOp, AtomicOrder, IntPredicate, MemoryHints, OpKind, Scope, TmaOp},
    target::Feature,
    thread::{self, Access, Atomic, Int, Nvidia, Pure, ScratchPool, Space, Tma, Touch, Val, Width},
};

pub(super) const MAP_BYTES: u32 = 128;
/// For one program. The pool is `ScratchPool::SLOTS` times as large.
const MOST_SLOT_BYTES: u32 = 16 << 10;

pub(super) struct Scratch {
    slot: Val,
    start: Val,
    /// The bytes that have been handed out.
    used: u32,
}

impl Lowerer<'_> {
    /// Locks a slot, if the kernel needs one. Every thread of the program runs this.
    pub(super) fn claim_scratch(&mut self) -> Result<Option<ScratchPool>, Diagnostic> {
        let function = self.function;
        let mut slot_bytes = 0;
        for op in function.walk(function.entry()).into_iter().map(|op| &function[op]) {
            if let OpKind::Tma(TmaOp::Scratch { bytes }) = op.kind {
                self.require(op, Feature::Tma, "TMA")?;
                slot_bytes += bytes.next_multiple_of(MAP_BYTES);
            }
            if slot_bytes > MOST_SLOT_BYTES {
                let message = format!("a kernel may make at most {} tensor maps", MOST_SLOT_BYTES / MAP_BYTES);
                return Err(Diagnostic::error("limit-exceeded", op.span, message));
            }
        }
        if slot_bytes == 0 {
            return Ok(None);
        }

        let word = self.allocate("the number of the program's tensor maps' slot".into(), 4, 1);
        let zero = self.b.word(0);
        let (address, access) = self.shared_address(word, zero, 4);
        let warp = self.b.pure(Pure::WarpId, &[], Width::B32);
        let is_first = self.b.cmp_to(IntPredicate::Eq, warp, 0);
        self.touch(Touch::Write(word.buffer));
        self.when(is_first, |lowerer| {
            let is_first_lane = lowerer.thread_has(lowerer.settings.target.warp_size() - 1, 0);
            let slot = lowerer.lock_a_slot(is_first_lane);
            lowerer.store_words(access, address, is_first_lane, &[slot]);
        });
        self.touch(Touch::Read(word.buffer));
        let always = self.b.boolean(true);
        let loaded = self.load_words(access, &[address, always, zero])[0];
        // Through a shuffle, ptxas sees that it is the same in every lane, as TMA's operands must be.
        let slot = self.shuffle(&thread::Op::Shuffle, loaded, &[zero]);
        let start = self.pool_address(slot, slot_bytes);
        let start = self.b.int_by(Int::Add, start, ScratchPool::LOCK_BYTES.into());
        self.scratch = Some(Scratch { slot, start, used: 0 });
        Ok(Some(ScratchPool { slot_bytes }))
    }

    fn pool_address(&mut self, slot: Val, stride: u32) -> Val {
        let pool = self.b.pure(Pure::ScratchPool, &[], Width::B64);
        let stride = self.b.word(stride);
        self.b
            .pure(Pure::MadWide { signed: false }, &[slot, stride, pool], Width::B64)
    }

    /// Sets a slot's lock, and gives what it was.
    fn exchange_lock(&mut self, slot: Val, is_locked: bool, predicate: Val) -> Val {
        let exchange = Atomic {
            op: Some(AtomicOp::Exchange),
            scalar: Scalar::I32,
            // The maps have fences of their own.
            order: AtomicOrder {
                acquire: false,
                release: false,
                scope: Scope::Gpu,
                by_buffer: false,
            },
            access: Access {
                space: Space::Global(MemoryHints::default()),
                bytes: 4,
                offset: 0,
            },
        };
        let args = [self.pool_address(slot, 4), predicate, self.b.word(is_locked.into())];
        self.b.effect(thread::Op::Atomic(exchange), &args, &[Width::B32])[0]
    }

    /// Programs that run together have near numbers, so each tries first the slot of its own number.
    fn lock_a_slot(&mut self, is_first_lane: Val) -> Val {
        let mut number = self.b.word(0);
        for axis in (0..3).rev() {
            let [id, count] =
                [Pure::ProgramId(axis), Pure::NumPrograms(axis)].map(|op| self.b.pure(op, &[], Width::B32));
            let before = self.b.int(Int::Mul, number, count);
            number = self.b.int(Int::Add, before, id);
        }
        let mut search = self.b.begin_loop(vec![number]);
        let tried = search.params[0];
        let slot = self.b.int_by(Int::And, tried, (ScratchPool::SLOTS - 1).into());
        let was_locked = self.exchange_lock(slot, true, is_first_lane);
        let first_lane = self.b.word(0);
        let was_locked = self.shuffle(&thread::Op::Shuffle, was_locked, &[first_lane]);
        let is_taken = self.b.cmp_to(IntPredicate::Ne, was_locked, 0);
        self.b.proceed_if(&mut search, is_taken);
        let next = self.b.int_by(Int::Add, tried, 1);
        self.b.end_loop(search, vec![next], &[slot]);
        slot
    }

    pub(super) fn take_scratch(&mut self, bytes: u32) -> Val {
        let Some(scratch) = &mut self.scratch else {
            return self.b.constant(Width::B64, 0);
        };
        let offset = scratch.used;
        scratch.used += bytes.next_multiple_of(MAP_BYTES);
        self.b.int_by(Int::Add, scratch.start, offset.into())
    }

    /// Unlocks the slot, once no store can still need its maps. Every load has been waited for.
    pub(super) fn release_scratch(&mut self) {
        let Some(Scratch { slot, .. }) = self.scratch else {
            return;
        };
        let wait = Tma::Wait {
            pending: 0,
            reads_only: true,
        };
        self.nvidia(Nvidia::Tma(wait), &[]);
        self.b.effect(thread::Op::Barrier, &[], &[]);
        let is_first = self.thread_has(self.threads().count() - 1, 0);
        self.exchange_lock(slot, false, is_first);
    }
}
