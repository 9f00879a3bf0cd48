//! What follows from a loop's bounds being constants: its number of trips, and masks that are true on all of them.

use std::ops::RangeInclusive;

use crate::ir::{Cast, Elementwise, ForOp, Function, IntOp, IntPredicate, OpKind, Value};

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

/// Makes a constant of each `index < bound` in the loop that holds on every trip.
pub(super) fn fold_true_masks(function: &mut Function, repeat: ForOp, trips: Trips) {
    let counter = function[repeat.body].args[0];
    for id in function.walk(repeat.body) {
        if function[id].kind != OpKind::Elementwise(Elementwise::CmpInt(IntPredicate::Slt)) {
            continue;
        }
        let ranges = Ranges {
            function,
            counter,
            trips,
        };
        let comparison = function[id].binary();
        if let Some(index) = ranges.of(comparison.lhs, DEEPEST)
            && let Some(bound) = ranges.of(comparison.rhs, DEEPEST)
            && index.end() < bound.start()
        {
            function.ops[id].kind = OpKind::Constant(1);
            function.ops[id].operands.clear();
        }
    }
}

struct Ranges<'a> {
    function: &'a Function,
    counter: Value,
    trips: Trips,
}

impl Ranges<'_> {
    /// The least and the greatest element, if they are known to lie from 0 to the largest i32.
    fn of(&self, value: Value, depth: u32) -> Option<RangeInclusive<i64>> {
        if value == self.counter {
            return Some(self.trips.first..=self.trips.counter_on(self.trips.count - 1));
        }
        let ty = self.function.ty(value);
        let scalar = Some(ty.elem.storage()).filter(|scalar| scalar.bits() >= 32)?;
        let op = self.function.defining_op(value)?;
        let depth = depth.checked_sub(1)?;
        let range = match op.kind {
            OpKind::Constant(bits) => scalar.signed(bits)..=scalar.signed(bits),
            OpKind::MakeRange { start } => i64::from(start)..=i64::from(start) + i64::from(ty.count()) - 1,
            OpKind::Splat
            | OpKind::Broadcast
            | OpKind::ExpandDims { .. }
            | OpKind::ConvertLayout
            | OpKind::Elementwise(Elementwise::Cast(Cast::ExtS)) => self.of(op.input(), depth)?,
            OpKind::Elementwise(Elementwise::Int(IntOp::Add)) => {
                let left = self.of(op.binary().lhs, depth)?;
                let right = self.of(op.binary().rhs, depth)?;
                left.start() + right.start()..=left.end() + right.end()
            }
            _ => return None,
        };
        (*range.start() >= 0 && *range.end() <= i32::MAX.into()).then_some(range)
    }
}
