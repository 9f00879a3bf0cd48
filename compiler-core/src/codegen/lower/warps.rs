//! The warps that run what is being lowered, and the one thread that acts for them all.

use std::convert::Infallible;

use super::Lowerer;
use crate::{
    ir::IntPredicate,
    layout::Threads,
    target::Feature,
    thread::{Arm, Group, Int, Nvidia, Op, Pure, Val, Width},
};

/// A run of the program's warps. Layouts count threads from its first.
#[derive(Clone, Copy)]
pub(super) struct Warps {
    pub first: u32,
    pub count: u32,
}

impl Lowerer<'_> {
    pub(super) fn threads(&self) -> Threads {
        Threads::new(self.settings.target.warp_size(), self.warps.count)
    }

    pub(super) fn thread_id(&mut self) -> Val {
        self.number_in_group(Pure::ThreadId, self.settings.target.warp_size())
    }

    pub(super) fn warp_id(&mut self) -> Val {
        self.number_in_group(Pure::WarpId, 1)
    }

    /// Counts from the first of these warps. The mask only tells the builder how large the result can be.
    fn number_in_group(&mut self, in_program: Pure, per_warp: u32) -> Val {
        let Warps { first, count } = self.warps;
        let mut number = self.b.pure(in_program, &[], Width::B32);
        if !first.is_multiple_of(count) {
            number = self.b.int_by(Int::Sub, number, (first * per_warp).into());
        }
        self.b.int_by(Int::And, number, (count * per_warp - 1).into())
    }

    pub(super) fn nvidia(&mut self, op: Nvidia, args: &[Val]) {
        self.b.effect(Op::Nvidia(op), args, &[]);
    }

    /// Whether this is the one lane that acts for its warp.
    pub(super) fn elect(&mut self) -> Val {
        if self.settings.target.has(Feature::Tma) {
            self.b.effect(Op::Nvidia(Nvidia::Elect), &[], &[Width::Bool])[0]
        } else {
            self.thread_has(self.settings.target.warp_size() - 1, 0)
        }
    }

    /// Emits what `build` makes under a branch on `condition`, which is the same in all lanes of a warp.
    pub(super) fn when(&mut self, condition: Val, build: impl FnOnce(&mut Self)) {
        let Ok(()) = self.try_when::<Infallible>(condition, None, |lowerer| {
            build(lowerer);
            Ok(())
        });
    }

    /// The same where building may fail. With a `group`, its warps are those for which `condition` holds.
    pub(super) fn try_when<Error>(
        &mut self,
        condition: Val,
        group: Option<Group>,
        build: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let (Some(holds), None) = (self.b.as_constant(condition), group) {
            return if holds == 1 { build(self) } else { Ok(()) };
        }
        let span = self.b.span;
        self.b.begin_arm();
        build(self)?;
        let taken = Arm {
            group,
            ..self.b.end_arm(Vec::new())
        };
        self.b.begin_arm();
        let skipped = self.b.end_arm(Vec::new());
        self.b.span = span;
        self.b.branch(condition, [taken, skipped]);
        Ok(())
    }

    /// Has one warp run what `build` makes, if `predicate` holds. It is given whether this is that warp's elected lane.
    pub(super) fn in_warp(&mut self, warp: u32, predicate: Option<Val>, build: impl FnOnce(&mut Self, Val)) {
        let own = self.warp_id();
        let is_chosen = self.b.cmp_to(IntPredicate::Eq, own, warp.into());
        let condition = predicate.map_or(is_chosen, |predicate| self.b.int(Int::And, is_chosen, predicate));
        self.when(condition, |lowerer| {
            let is_elected = lowerer.elect();
            build(lowerer, is_elected);
        });
    }
}
