//! Folding and algebraic identities for pure instructions.
//!
//! Constant terms are moved to the outside of sums. Elements of a tile mostly differ by constants, so this is what
//! lets them share one computed address and differ in the instruction's offset.

use super::{Builder, Float, Int, Pure, Val, Width, builder::Expr};
use crate::ir::IntPredicate;

fn signed(bits: u64, width: Width) -> i64 {
    (bits << (64 - width.bits())) as i64 >> (64 - width.bits())
}

fn fold_int(op: Int, a: u64, b: u64, width: Width) -> u64 {
    let sa = signed(a, width);
    let sb = signed(b, width);
    let amount = b as u32 % width.bits();
    match op {
        Int::Add => a.wrapping_add(b),
        Int::Sub => a.wrapping_sub(b),
        Int::Mul => a.wrapping_mul(b),
        Int::MulHiU => a.wrapping_mul(b) >> 32,
        Int::MulHiS => (sa.wrapping_mul(sb) >> 32) as u64,
        Int::DivS | Int::DivU | Int::RemS | Int::RemU if b == 0 => 0,
        Int::DivS => sa.wrapping_div(sb) as u64,
        Int::DivU => a / b,
        Int::RemS => sa.wrapping_rem(sb) as u64,
        Int::RemU => a % b,
        Int::And => a & b,
        Int::Or => a | b,
        Int::Xor => a ^ b,
        Int::Shl => a << amount,
        Int::ShrS => (sa >> amount) as u64,
        Int::ShrU => a >> amount,
        Int::MinS => sa.min(sb) as u64,
        Int::MinU => a.min(b),
        Int::MaxS => sa.max(sb) as u64,
        Int::MaxU => a.max(b),
    }
}

/// Compares two ranges, if every pair from them gives the same answer.
fn fold_comparison(predicate: IntPredicate, a: [i128; 2], b: [i128; 2]) -> Option<bool> {
    use IntPredicate::*;
    let less = |a: [i128; 2], b: [i128; 2]| {
        if a[1] < b[0] {
            Some(true)
        } else {
            (a[0] >= b[1]).then_some(false)
        }
    };
    match predicate {
        Slt | Ult => less(a, b),
        Sgt | Ugt => less(b, a),
        Sge | Uge => less(a, b).map(|less| !less),
        Sle | Ule => less(b, a).map(|less| !less),
        Eq | Ne if a[1] < b[0] || b[1] < a[0] => Some(predicate == Ne),
        Eq | Ne => (a == b && a[0] == a[1]).then_some(predicate == Eq),
    }
}

impl Builder {
    /// `val` as a variable part, if it has one, plus a constant.
    pub(crate) fn split_constant(&self, val: Val) -> (Option<Val>, u64) {
        if let Some(bits) = self.as_constant(val) {
            return (None, bits);
        }
        match self.definition(val) {
            Some((Pure::Int(Int::Add), [a, b, _])) if let Some(bits) = self.as_constant(b) => (Some(a), bits),
            _ => (Some(val), 0),
        }
    }

    fn non_negative(&self, val: Val) -> bool {
        self.maybe_ones(val) <= self.width(val).mask() >> 1
    }

    pub(super) fn simplify(&mut self, op: Pure, args: &[Val], width: Width) -> Option<Val> {
        match op {
            Pure::Int(op) => Some(self.simplify_int(op, args[0], args[1], width)),
            Pure::MadWide { signed } => Some(self.simplify_mad_wide(signed, args[0], args[1], args[2])),
            Pure::CmpInt(predicate) => self.simplify_comparison(predicate, args[0], args[1]),
            Pure::Select => self.simplify_select(args[0], args[1], args[2]),
            Pure::Float(op) => self.simplify_float(op, args, width),
            Pure::Extract { offset, bits, signed } => self.simplify_extract(args[0], offset, bits, signed),
            Pure::IntToFloat { signed } => self.simplify_int_to_float(signed, args[0], width),
            Pure::Join => self.simplify_join(args[0], args[1]),
            Pure::Low | Pure::High => self.simplify_half(args[0], op == Pure::High),
            Pure::SharedBase if self.target.vendor() == crate::Vendor::Amd => Some(self.word(0)),
            _ => None,
        }
    }

    fn simplify_int(&mut self, op: Int, mut a: Val, mut b: Val, width: Width) -> Val {
        use Int::*;
        let commutes = matches!(
            op,
            Add | Mul | MulHiU | MulHiS | And | Or | Xor | MinS | MinU | MaxS | MaxU
        );
        let rank = |val| (self.as_constant(val).is_some(), val);
        if commutes && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        if let Some(simpler) = self.regroup(op, a, b).or_else(|| self.peephole(op, a, b)) {
            return simpler;
        }
        let disjoint = self.maybe_ones(a) & self.maybe_ones(b) == 0;
        match (op, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => self.constant(width, fold_int(op, a, b, width)),
            (Add | Sub | Or | Xor | Shl | ShrS | ShrU, _, Some(0)) | (Mul | DivS | DivU, _, Some(1)) => a,
            (And | Or | MinS | MinU | MaxS | MaxU, ..) if a == b => a,
            (Sub | Xor, ..) if a == b => self.constant(width, 0),
            (Xor, ..) if let Some(other) = self.other_term(a, b).or_else(|| self.other_term(b, a)) => other,
            (Or | Xor, ..) if disjoint && width != Width::Bool => self.int(Add, a, b),
            (Sub, _, Some(bits)) => self.int_by(Add, a, bits.wrapping_neg()),
            (MulHiU, ..) if self.target.vendor() == crate::Vendor::Nvidia => {
                let zero = self.constant(Width::B64, 0);
                let product = self.intern(Pure::MadWide { signed: false }, &[a, b, zero], Width::B64);
                self.intern(Pure::High, &[product], width)
            }
            (Mul, ..)
                if self.target.vendor() == crate::Vendor::Nvidia
                    && let Some(product) = self.whole_product(a, b) =>
            {
                self.intern(Pure::Low, &[product], width)
            }
            (Add | Sub, ..) => self.simplify_sum(op, a, b, width),
            (Mul, _, Some(bits)) if bits.is_power_of_two() => self.int_by(Shl, a, bits.ilog2().into()),
            (ShrS, ..) if self.non_negative(a) => self.int(ShrU, a, b),
            (_, _, Some(bits)) if let Some(simpler) = self.simplify_with_constant(op, a, bits, width) => simpler,
            _ => self.intern(Pure::Int(op), &[a, b], width),
        }
    }

    /// The 64-bit product that `MulHiU` has made of two words, if it has. Philox needs both halves of each.
    fn whole_product(&mut self, a: Val, b: Val) -> Option<Val> {
        let zero = self.constant(Width::B64, 0);
        self.find(Expr::new(Pure::MadWide { signed: false }, &[a, b, zero], Width::B64))
    }

    /// Converts constants, also where one of two is selected, as in `where(x < 0, -1, 1)`.
    fn simplify_int_to_float(&mut self, is_signed: bool, word: Val, width: Width) -> Option<Val> {
        let from = self.width(word);
        let converted = |builder: &mut Self, val| {
            let bits = builder.as_constant(val).filter(|_| from == Width::B32)?;
            let value = if is_signed {
                signed(bits, from) as f64
            } else {
                bits as f64
            };
            Some(builder.float_constant(width, value))
        };
        let Some((Pure::Select, [condition, yes, no])) = self.definition(word) else {
            return converted(self, word);
        };
        let yes = converted(self, yes)?;
        let no = converted(self, no)?;
        Some(self.select(condition, yes, no))
    }

    fn float_constant(&mut self, width: Width, value: f64) -> Val {
        self.constant(
            width,
            if width == Width::B64 {
                value.to_bits()
            } else {
                (value as f32).to_bits().into()
            },
        )
    }

    fn simplify_sum(&mut self, op: Int, a: Val, b: Val, width: Width) -> Val {
        let ((x, first), (y, second)) = (self.split_constant(a), self.split_constant(b));
        let (variable, constant) = match (x, y) {
            (Some(x), None) => (x, fold_int(op, first, second, width)),
            (Some(x), Some(y)) if first != 0 || second != 0 => (self.int(op, x, y), fold_int(op, first, second, width)),
            (None, Some(y)) if second != 0 => {
                let difference = self.constant(width, first.wrapping_sub(second));
                return self.int(op, difference, y);
            }
            _ => return self.intern(Pure::Int(op), &[a, b], width),
        };
        let constant = self.constant(width, constant);
        match (self.as_constant(variable), self.as_constant(constant)) {
            (_, Some(0)) => variable,
            (Some(_), _) => self.int(Int::Add, variable, constant),
            _ => self.intern(Pure::Int(Int::Add), &[variable, constant], width),
        }
    }

    fn simplify_with_constant(&mut self, op: Int, a: Val, bits: u64, width: Width) -> Option<Val> {
        use Int::*;
        let shifts = matches!(op, Shl | ShrU) && bits < width.bits().into();
        if op == And && self.maybe_ones(a) & !bits == 0 {
            return Some(a);
        }
        if op == Or && self.maybe_ones(a) & !bits == 0 {
            return Some(self.constant(width, bits));
        }
        let (Pure::Int(inner), [x, y, _]) = self.definition(a)? else {
            return None;
        };
        let earlier = self.as_constant(y)?;
        let no_carry = self.maybe_ones(x) & earlier == 0;
        match (inner, op) {
            (And, And) | (Or, Or) | (Xor, Xor) | (Mul, Mul) => {
                Some(self.int_by(op, x, fold_int(op, earlier, bits, width)))
            }
            (Shl, Shl) | (ShrU, ShrU) if earlier + bits < width.bits().into() => {
                Some(self.int_by(op, x, earlier + bits))
            }
            (Add, _) if op == Mul || (op == Shl && shifts) || (no_carry && (op == And || shifts)) => {
                let variable = self.int_by(op, x, bits);
                Some(self.int_by(Add, variable, fold_int(op, earlier, bits, width)))
            }
            _ => None,
        }
    }

    fn simplify_mad_wide(&mut self, is_signed: bool, a: Val, b: Val, c: Val) -> Val {
        let op = Pure::MadWide { signed: is_signed };
        let widen = |bits: u64| if is_signed { bits as i32 as u64 } else { bits };
        let (base, displacement) = self.split_constant(c);
        let Some(factor) = self.as_constant(b) else {
            return self.intern(op, &[a, b, c], Width::B64);
        };
        let (variable, term) = match self.split_constant(a) {
            (None, term) => return self.int_by(Int::Add, c, widen(term).wrapping_mul(widen(factor))),
            // The term may leave the 32-bit sum only if that cannot wrap: even the largest variable part does not.
            (Some(x), term) if term < 1 << 31 && (self.maybe_ones(x) & i32::MAX as u64) + term < 1 << 31 => (x, term),
            _ => (a, 0),
        };
        let base = base.unwrap_or_else(|| self.constant(Width::B64, 0));
        let sum = self.regroup_address(op, [variable, b, base]);
        self.int_by(
            Int::Add,
            sum,
            displacement.wrapping_add(term.wrapping_mul(widen(factor))),
        )
    }

    fn simplify_comparison(&mut self, predicate: IntPredicate, a: Val, b: Val) -> Option<Val> {
        use IntPredicate::*;
        let width = self.width(a);
        let is_signed = matches!(predicate, Slt | Sle | Sgt | Sge);
        let read = |bits: u64| {
            if is_signed {
                signed(bits, width).into()
            } else {
                i128::from(bits)
            }
        };
        let range = |val| match self.as_constant(val) {
            Some(bits) => [read(bits); 2],
            None if is_signed && !self.non_negative(val) => [read(1 << (width.bits() - 1)), read(width.mask() >> 1)],
            None => [0, self.maybe_ones(val).into()],
        };
        if let Some(answer) = fold_comparison(predicate, range(a), range(b)) {
            return Some(self.boolean(answer));
        }
        if let Some(shared) = self.compare_whole_group(predicate, a, b) {
            return Some(shared);
        }
        let fits_a_word = |val| self.maybe_ones(val) <= i32::MAX as u64;
        if width == Width::B64 && fits_a_word(a) && fits_a_word(b) {
            let [a, b] = [a, b].map(|wide| self.pure(Pure::Low, &[wide], Width::B32));
            return Some(self.cmp(predicate, a, b));
        }
        self.compare_booleans(predicate, a, b)
    }

    /// If `x` and `n` are multiples of 8, then `x + 5 < n` is `x < n`. So a vector's elements share one mask.
    fn compare_whole_group(&mut self, predicate: IntPredicate, index: Val, bound: Val) -> Option<Val> {
        use IntPredicate::*;
        let (Some(start), offset) = self.split_constant(index) else {
            return None;
        };
        let aligned_bits = (self.maybe_ones(start) | self.maybe_ones(bound)).trailing_zeros();
        let group_offset = offset & u64::MAX.checked_shl(aligned_bits)?;
        if group_offset == offset || !matches!(predicate, Slt | Ult | Sge | Uge) {
            return None;
        }
        let first_of_group = self.int_by(Int::Add, start, group_offset);
        Some(self.cmp(predicate, first_of_group, bound))
    }

    /// For booleans that were widened only to be compared.
    fn compare_booleans(&mut self, predicate: IntPredicate, a: Val, b: Val) -> Option<Val> {
        use IntPredicate::*;
        let a = self.as_boolean(a)?;
        let b = self.as_boolean(b).or_else(|| {
            let is_one_bit = matches!(predicate, Eq | Ne) && self.maybe_ones(b) == 1;
            is_one_bit.then(|| self.cmp_to(Ne, b, 0))
        })?;
        let strictly = match predicate {
            Eq | Ne => self.int(Int::Xor, a, b),
            Sgt | Ugt | Sle | Ule => {
                let not_b = self.not(b);
                self.int(Int::And, a, not_b)
            }
            Slt | Ult | Sge | Uge => {
                let not_a = self.not(a);
                self.int(Int::And, not_a, b)
            }
        };
        let holds_if_equal = matches!(predicate, Eq | Sle | Ule | Sge | Uge);
        Some(if holds_if_equal { self.not(strictly) } else { strictly })
    }

    /// The boolean that `word` is the 0 or 1 of.
    fn as_boolean(&mut self, word: Val) -> Option<Val> {
        match (self.as_constant(word), self.definition(word)) {
            (Some(bit @ (0 | 1)), _) => Some(self.boolean(bit == 1)),
            (_, Some((Pure::Select, [condition, yes, no]))) => {
                (self.as_constant(yes)? == 1 && self.as_constant(no)? == 0).then_some(condition)
            }
            _ => None,
        }
    }

    /// `y`, if `both` is `one ^ y`. A sort gets each element's partner so.
    fn other_term(&self, both: Val, one: Val) -> Option<Val> {
        let (Pure::Int(Int::Xor), [x, y, _]) = self.definition(both)? else {
            return None;
        };
        if x == one { Some(y) } else { (y == one).then_some(x) }
    }

    fn simplify_select(&mut self, condition: Val, yes: Val, no: Val) -> Option<Val> {
        if let Some(bit) = self.as_constant(condition) {
            return Some(if bit == 1 { yes } else { no });
        }
        if yes == no {
            return Some(yes);
        }
        if let Some(folded) = self.fold_sign(condition, yes, no) {
            return Some(folded);
        }
        (self.width(yes) == Width::Bool).then(|| {
            let otherwise = self.not(condition);
            let yes = self.int(Int::And, condition, yes);
            let no = self.int(Int::And, otherwise, no);
            self.int(Int::Or, yes, no)
        })
    }

    /// `where(x < 0, -x - 1, x)`, with which `tl.rand` drops a sign, is `x ^ (x >> 31)`.
    fn fold_sign(&mut self, condition: Val, yes: Val, x: Val) -> Option<Val> {
        let is_against_zero = |val: Val, wanted: Pure, x_at: usize| {
            let found = self.definition(val).filter(|&(op, _)| op == wanted);
            found.is_some_and(|(_, args)| args[x_at] == x && self.as_constant(args[1 - x_at]) == Some(0))
        };
        let (Some(negated), 0xffff_ffff) = self.split_constant(yes) else {
            return None;
        };
        let folds = self.width(x) == Width::B32
            && is_against_zero(condition, Pure::CmpInt(IntPredicate::Slt), 0)
            && is_against_zero(negated, Pure::Int(Int::Sub), 1);
        folds.then(|| {
            let sign = self.int_by(Int::ShrS, x, 31);
            let folded = self.int(Int::Xor, x, sign);
            self.assume_bits(folded, i32::MAX as u64);
            folded
        })
    }

    fn simplify_float(&mut self, op: Float, args: &[Val], width: Width) -> Option<Val> {
        if op == Float::Add
            && let Some(sum) = self.sum_under_one_mask(args[0], args[1])
        {
            return Some(sum);
        }
        // Rounding twice, through f64, is harmless for these.
        let value = match (op, self.as_float(args[0]), args.get(1).and_then(|&b| self.as_float(b))) {
            (Float::Mul, None, Some(1.0)) => return Some(args[0]),
            (Float::Add, Some(a), Some(b)) => a + b,
            (Float::Sub, Some(a), Some(b)) => a - b,
            (Float::Mul, Some(a), Some(b)) => a * b,
            (Float::Div, Some(a), Some(b)) => a / b,
            (Float::Neg, Some(a), _) => -a,
            (Float::Abs, Some(a), _) => a.abs(),
            _ => return None,
        };
        // A NaN's bits would depend on the machine that runs the compiler.
        (!value.is_nan()).then(|| self.float_constant(width, value))
    }

    /// `where(m, x, 0) + where(m, y, 0)` is `where(m, x + y, 0)`, so a masked sum selects once for each vector.
    fn sum_under_one_mask(&mut self, a: Val, b: Val) -> Option<Val> {
        let (Pure::Select, [mask, x, fill]) = self.definition(a)? else {
            return None;
        };
        let (Pure::Select, [other_mask, y, other_fill]) = self.definition(b)? else {
            return None;
        };
        let are_zeros = [fill, other_fill].iter().all(|&val| self.as_constant(val) == Some(0));
        (mask == other_mask && are_zeros).then(|| {
            let sum = self.float(Float::Add, &[x, y]);
            self.select(mask, sum, fill)
        })
    }

    fn simplify_join(&mut self, low: Val, high: Val) -> Option<Val> {
        if let (Some(low), Some(high)) = (self.as_constant(low), self.as_constant(high)) {
            return Some(self.constant(Width::B64, low | high << 32));
        }
        match (self.definition(low)?, self.definition(high)?) {
            ((Pure::Low, [a, ..]), (Pure::High, [b, ..])) if a == b => Some(a),
            _ => None,
        }
    }

    fn simplify_half(&mut self, wide: Val, high: bool) -> Option<Val> {
        if let Some(bits) = self.as_constant(wide) {
            return Some(self.constant(Width::B32, if high { bits >> 32 } else { bits }));
        }
        match self.definition(wide)? {
            (Pure::Join, halves) => Some(halves[usize::from(high)]),
            (Pure::MadWide { .. }, [a, b, c]) if !high && self.as_constant(c) == Some(0) => {
                Some(self.int(Int::Mul, a, b))
            }
            _ => None,
        }
    }
}
