//! The mbarriers at which a loop waits for its dots.
//!
//! The loop counts its commits. With two mbarriers, commit `n` goes to mbarrier `n % 2` and ends its phase `n / 2`.
//! Commit -1 then stands for the phase before the second mbarrier's first, which counts as ended from the start.

use crate::{
    Scalar,
    ir::{BarrierOp, Builder, IntOp, OpKind, Value},
};

#[derive(Clone, Copy)]
pub(super) struct Commits {
    barriers: Value,
    /// One, or two if a commit is made before the last is waited for.
    slots: u32,
    /// How many have been made so far.
    pub count: Value,
}

impl Commits {
    pub(super) fn start(builder: &mut Builder, slots: u32) -> Self {
        Self {
            barriers: builder.mbarriers("multiplied", slots, 1),
            slots,
            count: builder.scalar(Scalar::I32, 0),
        }
    }

    pub(super) fn end(self, builder: &mut Builder) {
        builder.free_mbarriers(self.barriers);
    }

    /// Counts one more commit, and gives its mbarrier.
    pub(super) fn next(&mut self, builder: &mut Builder) -> Value {
        let barrier = self.barrier_of(builder, self.count);
        self.count = builder.int_with(IntOp::Add, self.count, 1);
        barrier
    }

    /// Waits until at most `pending` commits are unfinished. `tiles` are what their dots read.
    pub(super) fn wait(self, builder: &mut Builder, pending: u32, tiles: &[Value]) {
        let number = builder.int_with(IntOp::Sub, self.count, u64::from(pending) + 1);
        let barrier = self.barrier_of(builder, number);
        let phase = builder.int_with(IntOp::ShrU, number, self.slots.ilog2().into());
        let parity = builder.int_with(IntOp::And, phase, 1);
        builder.append(OpKind::Mbarrier(BarrierOp::Wait), &[&[barrier, parity], tiles].concat());
    }

    fn barrier_of(self, builder: &mut Builder, number: Value) -> Value {
        let slot = match self.slots {
            1 => builder.scalar(Scalar::I32, 0),
            slots => builder.int_with(IntOp::And, number, (slots - 1).into()),
        };
        builder.slot(self.barriers, slot)
    }
}
