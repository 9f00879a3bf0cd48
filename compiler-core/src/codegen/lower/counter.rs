//! The counter of an `scf.for`, and the test that ends the loop.
//!
//! `counter < upper` alone is not enough. From 2^31 - 10 to 2^31 - 1 in steps of 16, the second value of an i32 counter
//! wraps round to a negative number, and the loop would never end.

use super::{Lowerer, math};
use crate::{
    Scalar,
    ir::{Elementwise, ForOp, IntOp, IntPredicate},
    thread::Val,
};

pub(super) struct Counter {
    scalar: Scalar,
    step: Val,
    test: Test,
    /// What the loop carries for it at first: the counter itself, and then the distance if the test needs that.
    pub initial: Vec<Val>,
}

enum Test {
    /// The loop goes on while the counter compares so with this bound.
    Below(IntPredicate, Val),
    /// It goes on while some distance to the upper bound is left. The distance is unsigned, and stops at zero.
    Distance,
}

impl Lowerer<'_> {
    /// Picks the cheapest test that is right for the loop's bounds.
    pub(super) fn counter(&mut self, op: ForOp) -> Counter {
        let unsigned = op.unsigned;
        let scalar = self.scalar(op.lower);
        let [lower, upper, step] = [op.lower, op.upper, op.step].map(|value| self.get(value)[0]);
        let mut initial = vec![lower];
        let test = if !self.may_overflow(scalar, unsigned, upper, step) {
            Test::Below(if unsigned { IntPredicate::Ult } else { IntPredicate::Slt }, upper)
        } else if !unsigned && self.analysis.facts(op.lower).non_negative {
            // The counter overflows at most into its sign bit, where an unsigned comparison still reads it right.
            let zero = self.b.constant(self.b.width(upper), 0);
            Test::Below(IntPredicate::Ult, self.scalar_op(IntOp::MaxS, scalar, upper, zero))
        } else {
            let end = self.scalar_op(if unsigned { IntOp::MaxU } else { IntOp::MaxS }, scalar, upper, lower);
            initial.push(self.scalar_op(IntOp::Sub, scalar, end, lower));
            Test::Distance
        };
        Counter {
            scalar,
            step,
            test,
            initial,
        }
    }

    /// Whether a counter that is below `upper` could pass its type's largest value in one step.
    fn may_overflow(&self, scalar: Scalar, unsigned: bool, upper: Val, step: Val) -> bool {
        let largest = if unsigned { scalar.mask() } else { scalar.mask() >> 1 };
        // An unknown number is taken at its largest. A negative one has larger bits still, which errs on the safe side.
        let [upper, step] = [upper, step].map(|val| u128::from(self.b.as_constant(val).unwrap_or(largest)));
        upper + step > u128::from(largest) + 1
    }

    /// Whether the loop makes another trip, given what it carries for the counter.
    pub(super) fn has_trips_left(&mut self, counter: &Counter, state: &[Val]) -> Val {
        let (predicate, left, right) = match counter.test {
            Test::Below(predicate, bound) => (predicate, state[0], bound),
            Test::Distance => (IntPredicate::Ne, state[1], self.b.constant(self.b.width(state[1]), 0)),
        };
        let operands = [(counter.scalar, &[left][..]), (counter.scalar, &[right][..])];
        math::elementwise(&mut self.b, Elementwise::CmpInt(predicate), &operands, Scalar::I1)[0]
    }

    /// What the loop carries for the counter into its next trip.
    pub(super) fn advance_counter(&mut self, counter: &Counter, state: &[Val]) -> Vec<Val> {
        let mut next = vec![self.scalar_op(IntOp::Add, counter.scalar, state[0], counter.step)];
        if let Test::Distance = counter.test {
            let covered = self.scalar_op(IntOp::MinU, counter.scalar, state[1], counter.step);
            next.push(self.scalar_op(IntOp::Sub, counter.scalar, state[1], covered));
        }
        next
    }

    fn scalar_op(&mut self, op: IntOp, scalar: Scalar, left: Val, right: Val) -> Val {
        math::elementwise(
            &mut self.b,
            Elementwise::Int(op),
            &[(scalar, &[left]), (scalar, &[right])],
            scalar,
        )[0]
    }
}
