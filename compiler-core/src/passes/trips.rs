//! What follows from a loop's bounds being constants: its number of trips, and what indices can be on them.

use std::ops::RangeInclusive;

use crate::ir::{BlockId, Cast, Elementwise, ForOp, Function, IntOp, IntPredicate, Op, OpKind, Value};

/// How far an index is followed back to its constants.
const DEEPEST: u32 = 12;

/// The values of a loop's counter, of which there is at least one.
#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub first: i64,
    pub step: i64,
    pub count: i64,
}

impl Trips {
    pub(super) fn of(function: &Function, repeat: ForOp) -> Option<Self> {
        let small = |value: Value| {
            let number = function.ty(value).elem.scalar().signed(function.constant(value)?);
            (0..=i32::MAX.into()).contains(&number).then_some(number)
        };
        let first = small(repeat.lower)?;
        let end = small(repeat.upper)?;
        let step = small(repeat.step)?;
        let is_wide = function.ty(repeat.lower).elem.scalar().bits() >= 32;
        let ends_safely = step > 0 && first < end && end + step <= i32::MAX.into();
        (is_wide && ends_safely).then(|| Self {
            first,
            step,
            count: (end - first + step - 1) / step,
        })
    }

    pub(super) fn counter_on(self, trip: i64) -> i64 {
        self.first + trip * self.step
    }
}

/// Makes a constant of each comparison in the loop that comes out the same on every trip.
pub(super) fn fold_comparisons(function: &mut Function, body: BlockId, trips: Trips) {
    for id in function.walk(body) {
        if let Some(holds) = Ranges::new(function, body, trips).outcome(&function[id]) {
            function.ops[id].kind = OpKind::Constant(holds.into());
            function.ops[id].operands.clear();
        }
    }
}

pub(super) struct Ranges<'a> {
    function: &'a Function,
    counter: Value,
    trips: Trips,
}

impl<'a> Ranges<'a> {
    pub(super) fn new(function: &'a Function, body: BlockId, trips: Trips) -> Self {
        Self {
            function,
            counter: function[body].args[0],
            trips,
        }
    }

    /// The least and the greatest element, if they are known, and nothing on the way to them leaves the range of i32.
    pub(super) fn of(&self, value: Value) -> Option<RangeInclusive<i64>> {
        self.within(value, DEEPEST)
    }

    fn outcome(&self, op: &Op) -> Option<bool> {
        let OpKind::Elementwise(Elementwise::CmpInt(predicate @ (IntPredicate::Slt | IntPredicate::Eq))) = op.kind
        else {
            return None;
        };
        let left = self.of(op.binary().lhs)?;
        let right = self.of(op.binary().rhs)?;
        if left.end() < right.start() {
            Some(predicate == IntPredicate::Slt)
        } else {
            (left.start() > right.end()).then_some(false)
        }
    }

    fn within(&self, value: Value, depth: u32) -> Option<RangeInclusive<i64>> {
        if value == self.counter {
            return Some(self.trips.first..=self.trips.counter_on(self.trips.count - 1));
        }
        let ty = self.function.ty(value);
        let scalar = Some(ty.elem.storage()).filter(|scalar| scalar.bits() >= 32)?;
        let op = self.function.defining_op(value)?;
        let depth = depth.checked_sub(1)?;
        let sides = || {
            Some((
                self.within(op.binary().lhs, depth)?,
                self.within(op.binary().rhs, depth)?,
            ))
        };
        let range = match op.kind {
            OpKind::Constant(bits) => scalar.signed(bits)..=scalar.signed(bits),
            OpKind::MakeRange { start } => i64::from(start)..=i64::from(start) + i64::from(ty.count()) - 1,
            OpKind::Splat
            | OpKind::Broadcast
            | OpKind::ExpandDims { .. }
            | OpKind::ConvertLayout
            | OpKind::Elementwise(Elementwise::Cast(Cast::ExtS)) => self.within(op.input(), depth)?,
            OpKind::Elementwise(Elementwise::Int(IntOp::Add)) => {
                let (left, right) = sides()?;
                left.start() + right.start()..=left.end() + right.end()
            }
            OpKind::Elementwise(Elementwise::Int(IntOp::Mul)) => {
                let (left, right) = sides()?;
                let factor = Some(*right.start()).filter(|factor| factor == right.end() && *factor >= 0)?;
                left.start() * factor..=left.end() * factor
            }
            OpKind::Elementwise(Elementwise::Int(IntOp::RemS)) => {
                let divisor = self
                    .within(op.binary().rhs, depth)
                    .filter(|divisor| *divisor.start() > 0)?;
                1 - divisor.end()..=divisor.end() - 1
            }
            _ => return None,
        };
        (*range.start() >= i32::MIN.into() && *range.end() <= i32::MAX.into()).then_some(range)
    }
}
