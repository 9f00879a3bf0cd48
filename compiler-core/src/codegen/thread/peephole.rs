//! Integer identities for AMD alone, whose code no assembler optimises afterwards.

use super::{Builder, Int, Pure, Val};
use crate::{Vendor, ir::IntPredicate};

impl Builder {
    pub(super) fn peephole(&mut self, op: Int, a: Val, b: Val) -> Option<Val> {
        if self.target.vendor() != Vendor::Amd {
            return None;
        }
        match op {
            Int::Add => self.sum_of_alternatives(a, b),
            Int::Sub => self.less_whole_scalar(a, b),
            Int::Mul => self.product_with_flag(a, b).or_else(|| self.product_with_flag(b, a)),
            Int::ShrS => self.shift_of_whole_group(a, b),
            _ => None,
        }
    }

    /// The condition and `x`, if `val` is `where(condition, x, 0)`.
    fn zero_unless(&self, val: Val) -> Option<(Val, Val)> {
        let (Pure::Select, [condition, yes, no]) = self.definition(val)? else {
            return None;
        };
        (self.as_constant(no) == Some(0)).then_some((condition, yes))
    }

    /// `x * (a < b)` is `where(a < b, x, 0)`.
    fn product_with_flag(&mut self, x: Val, flag: Val) -> Option<Val> {
        let (condition, one) = self.zero_unless(flag)?;
        (self.as_constant(one) == Some(1)).then(|| {
            let zero = self.constant(self.width(x), 0);
            self.select(condition, x, zero)
        })
    }

    /// `where(a <= b, x, 0) + where(b < a, y, 0)` is `where(a <= b, x, y)`. Inductor writes a minimum so.
    fn sum_of_alternatives(&mut self, left: Val, right: Val) -> Option<Val> {
        let (first, x) = self.zero_unless(left)?;
        let (second, y) = self.zero_unless(right)?;
        let (first_holds, first_sides) = self.as_less_than(first)?;
        let (second_holds, second_sides) = self.as_less_than(second)?;
        (first_sides == second_sides && first_holds != second_holds).then(|| self.select(first, x, y))
    }

    /// A signed comparison as whether `a < b` holds, with `a` and `b`.
    fn as_less_than(&self, condition: Val) -> Option<(bool, [Val; 2])> {
        let (Pure::CmpInt(predicate), [a, b, _]) = self.definition(condition)? else {
            return None;
        };
        match predicate {
            IntPredicate::Slt => Some((true, [a, b])),
            IntPredicate::Sgt => Some((true, [b, a])),
            IntPredicate::Sge => Some((false, [a, b])),
            IntPredicate::Sle => Some((false, [b, a])),
            _ => None,
        }
    }

    /// Leaves `x - (k + 64)` as it is where `k` is a scalar, for that 64 would become no access's offset.
    fn less_whole_scalar(&mut self, x: Val, scalar: Val) -> Option<Val> {
        let is_plain = self.split_constant(x) == (Some(x), 0);
        let is_sum = matches!(self.split_constant(scalar), (Some(_), 1..));
        (is_plain && is_sum && self.seems_uniform(scalar))
            .then(|| self.intern(Pure::Int(Int::Sub), &[x, scalar], self.width(x)))
    }

    /// If 4 divides `x`, then `(x + 3) >> 31` is `x >> 31`. So a vector's elements share one sign.
    fn shift_of_whole_group(&mut self, index: Val, amount: Val) -> Option<Val> {
        let bits = self
            .as_constant(amount)
            .filter(|&bits| bits < self.width(index).bits().into())?;
        let (Some(start), offset @ 1..) = self.split_constant(index) else {
            return None;
        };
        let has_no_carry = self.maybe_ones(start) & offset == 0;
        (has_no_carry && offset >> bits == 0).then(|| self.int(Int::ShrS, start, amount))
    }
}
