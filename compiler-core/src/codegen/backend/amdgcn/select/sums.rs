//! Sums of each lane's own numbers that take fewer instructions than their terms would one by one.

use super::{Selector, Value, halves, single};
use crate::{
    backend::amdgcn::{machine::Operand, opcodes::*},
    thread::{Int, Pure, Val},
};

/// The most that `v_lshl_add_u64` can shift by.
const LONGEST_WIDE_SHIFT: u64 = 4;

impl Selector<'_> {
    /// `x - (quotient << n)`, as a remainder is computed. A quotient of 24 bits makes it one multiply-add, by `-(1 << n)`.
    pub(super) fn less_multiple(&mut self, x: Val, multiple: Val) -> Option<Operand> {
        let (Pure::Int(Int::Shl), &[quotient, left]) = self.definition(multiple)? else {
            return None;
        };
        let (Pure::Int(Int::ShrS), &[_, right]) = self.definition(quotient)? else {
            return None;
        };
        let left = self.program.constant(left).filter(|&bits| bits < 24)?;
        let has_24_bits = self.program.constant(right).is_some_and(|bits| (8..32).contains(&bits));
        (has_24_bits && self.is_absorbable(multiple) && self.is_vector(self.word(quotient))).then(|| {
            let factor = Operand::Constant((1u32 << left).wrapping_neg());
            self.vector(V_MAD_I32_I24, 1, &[self.word(quotient), factor, self.word(x)])
        })
    }

    /// `varying + shifted` in 64 bits, where the addition can do the shift.
    pub(super) fn add_shifted(&mut self, varying: Value, shifted: Val) -> Option<Value> {
        let (Pure::Int(Int::Shl), &[term, amount]) = self.definition(shifted)? else {
            return None;
        };
        let amount = self
            .program
            .constant(amount)
            .filter(|&bits| bits <= LONGEST_WIDE_SHIFT)?;
        let is_scalar = !self.any_vector(&self.value(term));
        (self.chip.cdna3 && is_scalar && self.any_vector(&varying)).then(|| {
            let term = self.whole(self.value(term));
            let sources = [term, Operand::Constant(amount as u32), self.whole(varying)];
            halves(self.vector(V_LSHL_ADD_U64, 2, &sources))
        })
    }

    /// `sum + constant`, where `sum` is a scalar that the loop moves plus a vector that it does not. The constant joins
    /// the vector outside the loop, unless other constants share the sum and would each take a register.
    pub(super) fn with_hoisted_term(&mut self, sum: Val, constant: i32) -> Option<Value> {
        if constant == 0 || !self.is_absorbable(sum) {
            return None;
        }
        let (Pure::Int(Int::Add), &[a, b]) = self.definition(sum)? else {
            return None;
        };
        let is_split = |&(moving, fixed): &(Val, Val)| {
            let fixed = self.value(fixed);
            !self.any_vector(&self.value(moving)) && self.any_vector(&fixed) && self.is_loop_invariant(&fixed)
        };
        let (moving, fixed) = [(a, b), (b, a)].into_iter().find(is_split)?;
        let fixed = self.value(fixed);
        let term = [constant as u32, (constant >> 31) as u32].map(Operand::Constant);
        if !self.is_wide(sum) {
            let fixed = self.hoist(&fixed, |this| this.word_op(Int::Add, fixed[0], term[0]));
            let result = self.word_op(Int::Add, self.word(moving), fixed);
            self.absorbing.insert(result);
            return Some(single(result));
        }
        let fixed = self.hoist(&fixed, |this| this.wide_sum(Int::Add, fixed, term));
        let shifted = self.add_shifted(fixed, moving);
        Some(shifted.unwrap_or_else(|| self.wide_sum(Int::Add, fixed, self.value(moving))))
    }
}
