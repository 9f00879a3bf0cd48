//! Integer and boolean instructions. Each runs on the scalar unit unless an operand is in a vector register.

use super::{Selector, Value, halves, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Form, Inst, Operand, physical},
        opcodes::*,
    },
    diagnostic::Diagnostic,
    ir::IntPredicate,
    thread::{Int, Pure, Val, Width},
};

/// The scalar and the vector forms of a shift.
fn shifts(op: Int) -> Option<[&'static [Opcode]; 2]> {
    match op {
        Int::Shl => Some([S_LSHL, V_LSHLREV]),
        Int::ShrU => Some([S_LSHR, V_LSHRREV]),
        Int::ShrS => Some([S_ASHR, V_ASHRREV]),
        _ => None,
    }
}

/// The scalar and the vector instruction for a 32-bit operation other than a division.
fn word_opcodes(op: Int) -> [Op; 2] {
    match op {
        Int::Add => [S_ADD_I32, V_ADD_U32],
        Int::Sub => [S_SUB_I32, V_SUB_U32],
        Int::Mul => [S_MUL_I32, V_MUL_LO_U32],
        Int::MulHiU => [S_MUL_HI_U32, V_MUL_HI_U32],
        Int::MulHiS => [S_MUL_HI_I32, V_MUL_HI_I32],
        Int::And => [&S_AND[0], V_AND_B32],
        Int::Or => [&S_OR[0], V_OR_B32],
        Int::Xor => [&S_XOR[0], V_XOR_B32],
        Int::MinS => [S_MIN_I32, V_MIN_I32],
        Int::MinU => [S_MIN_U32, V_MIN_U32],
        Int::MaxS => [S_MAX_I32, V_MAX_I32],
        Int::MaxU => [S_MAX_U32, V_MAX_U32],
        _ => shifts(op)
            .expect("divisions are refused earlier")
            .map(|forms| &forms[0]),
    }
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, op: Int, a: Val, b: Val) -> Result<Value, Diagnostic> {
        Ok(match (op, self.program.width(a)) {
            (Int::DivS | Int::DivU | Int::RemS | Int::RemU, _) | (Int::MulHiS | Int::MulHiU, Width::B64) => {
                return Err(self.unsupported(op));
            }
            (Int::And, Width::Bool) => single(self.mask_op(S_AND, a, b)),
            (Int::Or, Width::Bool) => single(self.mask_op(S_OR, a, b)),
            (Int::Xor, Width::Bool) => single(self.mask_op(S_XOR, a, b)),
            (_, Width::Bool) => return Err(self.unsupported(op)),
            (_, Width::B32) => single(
                self.combined(op, a, b)
                    .unwrap_or_else(|| self.word_op(op, self.word(a), self.word(b))),
            ),
            (_, Width::B64) => self.wide_op(op, a, b),
        })
    }

    fn mask_op(&mut self, forms: &'static [Opcode], a: Val, b: Val) -> Operand {
        let len = self.chip.mask_words();
        self.scalar(&forms[usize::from(len - 1)], len, self.word(a), self.word(b))
    }

    pub(super) fn word_op(&mut self, op: Int, a: Operand, b: Operand) -> Operand {
        // Halves of 64-bit values are often constants that the per-thread IR could not see.
        match (op, a, b) {
            (Int::Add | Int::Sub | Int::Or | Int::Xor | Int::Shl | Int::ShrS | Int::ShrU, kept, Operand::ZERO)
            | (Int::Add | Int::Or | Int::Xor, Operand::ZERO, kept)
            | (Int::And, kept, Operand::ONES)
            | (Int::Mul, kept, Operand::Constant(1)) => return kept,
            (Int::And | Int::Mul, Operand::ZERO, _) | (Int::And | Int::Mul, _, Operand::ZERO) => return Operand::ZERO,
            (Int::Mul, _, Operand::Constant(factor)) if factor.is_power_of_two() => {
                return self.word_op(Int::Shl, a, Operand::Constant(factor.ilog2()));
            }
            _ => {}
        }
        let [scalar, vector] = word_opcodes(op);
        if !self.any_vector(&[a, b]) {
            return self.scalar(scalar, 1, a, b);
        }
        self.vector(vector, 1, &if shifts(op).is_some() { [b, a] } else { [a, b] })
    }

    /// One instruction for `op` and the instruction that feeds it, or a cheaper one that the operands allow.
    fn combined(&mut self, op: Int, a: Val, b: Val) -> Option<Operand> {
        if op == Int::Shl
            && let Some((Pure::Extract { offset, bits, .. }, &[word])) = self.definition(a)
            && self.program.constant(b) == Some((32 - bits).into())
        {
            // Widening bf16 comes to this.
            match offset {
                0 => return Some(self.word_op(Int::Shl, self.word(word), self.word(b))),
                _ if offset + bits == 32 => {
                    return Some(self.word_op(Int::And, self.word(word), Operand::Constant(u32::MAX << offset)));
                }
                _ => {}
            }
        }
        if !self.any_vector(&[self.word(a), self.word(b)]) {
            return None;
        }
        if op == Int::Mul && (self.maybe_ones(a) | self.maybe_ones(b)) >> 24 == 0 {
            return Some(self.vector(V_MUL_U32_U24, 1, &[self.word(a), self.word(b)]));
        }
        if let (Int::Add, Operand::Constant(term)) = (op, self.word(b))
            && let Some([sum, _]) = self.with_hoisted_term(a, term as i32)
        {
            return Some(sum);
        }
        if op == Int::Sub
            && let Some(result) = self.less_multiple(a, b)
        {
            return Some(result);
        }
        if let Some(result) = self.across_lanes(word_opcodes(op)[1], a, b) {
            return Some(result);
        }
        [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
            let (Pure::Int(first), &[x, y]) = self.definition(inner)? else {
                return None;
            };
            let fused = match (first, op) {
                (Int::Shl, Int::Add) => V_LSHL_ADD_U32,
                (Int::Add, Int::Add) => V_ADD3_U32,
                (Int::Shl, Int::Or) => V_LSHL_OR_B32,
                (Int::And, Int::Or) => V_AND_OR_B32,
                _ => return None,
            };
            let sources = [x, y, other].map(|val| self.word(val));
            let on_bus = sources
                .iter()
                .filter(|&&s| s.is_literal() || self.function.file(s) == Some(File::Scalar));
            (self.is_absorbable(inner) && self.is_vector(self.word(inner)) && on_bus.count() <= 1).then(|| {
                let result = self.vector(fused, 1, &sources);
                self.absorbing.insert(result);
                result
            })
        })
    }

    fn wide_op(&mut self, op: Int, a: Val, b: Val) -> Value {
        let x = self.value(a);
        let y = self.value(b);
        match op {
            Int::Add if (self.maybe_ones(a) & self.maybe_ones(b)) as u32 == 0 => {
                [0, 1].map(|half| self.word_op(op, x[half], y[half]))
            }
            Int::Add if let Some(sum) = self.add_shifted(x, b).or_else(|| self.add_shifted(y, a)) => sum,
            Int::Add | Int::Sub => self.wide_sum(op, x, y),
            Int::Mul => {
                let [x, y] = [(a, x), (b, y)].map(|(val, [low, high])| {
                    [
                        low,
                        if self.maybe_ones(val) >> 32 == 0 {
                            Operand::ZERO
                        } else {
                            high
                        },
                    ]
                });
                let [low, high] = self.multiply_add_wide(false, x[0], y[0], [Operand::ZERO; 2]);
                let crossed = [self.word_op(Int::Mul, x[0], y[1]), self.word_op(Int::Mul, x[1], y[0])];
                [
                    low,
                    crossed
                        .into_iter()
                        .fold(high, |sum, term| self.word_op(Int::Add, sum, term)),
                ]
            }
            Int::Shl | Int::ShrS | Int::ShrU => self.wide_shift(op, x, y[0]),
            Int::MinS | Int::MinU | Int::MaxS | Int::MaxU => {
                let predicate = match op {
                    Int::MinS => IntPredicate::Slt,
                    Int::MinU => IntPredicate::Ult,
                    Int::MaxS => IntPredicate::Sgt,
                    _ => IntPredicate::Ugt,
                };
                let mask = self.compare(predicate, x, y);
                if self.any_vector(&x) || self.any_vector(&y) {
                    return self.blend(mask, x, y);
                }
                let test = (
                    &S_CMP_LG[usize::from(self.chip.mask_words() - 1)],
                    [mask, Operand::ZERO],
                );
                let choices = [self.whole(x), self.whole(y)];
                halves(self.scalar_select(test, 2, choices))
            }
            _ => [0, 1].map(|half| self.word_op(op, x[half], y[half])),
        }
    }

    /// A 64-bit sum or difference.
    pub(super) fn wide_sum(&mut self, op: Int, a: Value, b: Value) -> Value {
        let adds = op == Int::Add;
        if b == [Operand::ZERO; 2] {
            return a;
        }
        if !self.any_vector(&a) && !self.any_vector(&b) {
            let a = self.pair_in(a, File::Scalar);
            let result = self.function.fresh(File::Scalar, 2);
            let inst = Inst::new(
                if adds { S_ADD_U32 } else { S_SUB_U32 },
                &[result],
                &[a, b[0], b[1]],
                self.span,
            );
            self.push(Inst {
                form: Form::Carry,
                late: 1 << 3,
                ..inst
            });
            return halves(result);
        }
        if adds && self.chip.cdna3 {
            let sources = [self.whole(a), Operand::ZERO, self.whole(b)];
            return halves(self.vector(V_LSHL_ADD_U64, 2, &sources));
        }
        let [first, second] = if adds {
            [V_ADD_CO_U32, V_ADDC_CO_U32]
        } else {
            [V_SUB_CO_U32, V_SUBB_CO_U32]
        };
        let result = halves(self.function.fresh(File::Vector, 2));
        let carry = self.fresh_mask();
        self.vector_into(first, &[result[0], carry], &[a[0], b[0]], Operand::None);
        self.vector_into(second, &[result[1], self.discarded_mask()], &[a[1], b[1]], carry);
        result
    }

    /// Where an instruction may put a mask that nothing reads.
    pub(super) fn discarded_mask(&self) -> Operand {
        if self.chip.is_cdna() {
            Operand::Physical {
                first: physical::VCC,
                len: 2,
            }
        } else {
            Operand::Null
        }
    }

    fn wide_shift(&mut self, op: Int, [low, high]: Value, mut amount: Operand) -> Value {
        if let Operand::Constant(bits @ 32..) = amount {
            let rest = Operand::Constant(bits % 32);
            return match op {
                Int::Shl => [Operand::ZERO, self.word_op(op, low, rest)],
                Int::ShrU => [self.word_op(op, high, rest), Operand::ZERO],
                _ => [
                    self.word_op(op, high, rest),
                    self.word_op(op, high, Operand::Constant(31)),
                ],
            };
        }
        let [scalar, vector] = shifts(op).expect("the operation is a shift");
        let value = self.whole([low, high]);
        if !self.any_vector(&[value, amount]) {
            return halves(self.scalar(&scalar[1], 2, value, amount));
        }
        if self.chip.shift_erratum && self.is_vector(amount) {
            self.function.lists.push(amount.words().start as u32);
            amount = Operand::List {
                at: self.function.lists.len() as u32 - 1,
                len: 1,
            };
        }
        halves(self.vector(&vector[1], 2, &[amount, value]))
    }

    pub(super) fn multiply_add_wide(&mut self, signed: bool, a: Operand, b: Operand, addend: Value) -> Value {
        let nothing_added = addend == [Operand::ZERO; 2];
        if !self.any_vector(&[a, b]) || (b == Operand::Constant(1) && nothing_added) {
            let product = self.hoist(&[a, b], |this| {
                let high = match (b, signed) {
                    (Operand::Constant(1), false) => Operand::ZERO,
                    (Operand::Constant(1), true) => this.word_op(Int::ShrS, a, Operand::Constant(31)),
                    _ => this.word_op(if signed { Int::MulHiS } else { Int::MulHiU }, a, b),
                };
                [this.word_op(Int::Mul, a, b), high]
            });
            return if nothing_added {
                product
            } else {
                self.wide_sum(Int::Add, addend, product)
            };
        }
        let addend = self.whole(addend);
        let result = self.function.fresh(File::Vector, 2);
        let op = if signed { V_MAD_I64_I32 } else { V_MAD_U64_U32 };
        let late = if self.chip.mad_erratum { 0b11100 } else { 0 };
        self.vector_into(op, &[result, self.discarded_mask()], &[a, b, addend], Operand::None)
            .late = late;
        halves(result)
    }

    pub(super) fn bit_scan(&mut self, op: Pure, word: Operand) -> Operand {
        let (scalar, vector, sources) = match op {
            Pure::LeadingZeros => (S_CLZ, V_CLZ, &[word][..]),
            Pure::CountOnes => (S_BCNT, V_BCNT, &[word, Operand::ZERO][..]),
            _ => (S_BREV, V_BREV, &[word][..]),
        };
        let result = if self.is_vector(word) {
            self.vector(vector, 1, sources)
        } else {
            self.scalar(scalar, 1, word, Operand::None)
        };
        // The hardware answers -1 for zero.
        if op == Pure::LeadingZeros {
            self.word_op(Int::MinU, result, Operand::Constant(32))
        } else {
            result
        }
    }

    pub(super) fn extract(&mut self, word: Operand, offset: u32, bits: u32, signed: bool) -> Operand {
        if offset + bits == 32 {
            self.word_op(
                if signed { Int::ShrS } else { Int::ShrU },
                word,
                Operand::Constant(offset),
            )
        } else if offset == 0 && !signed {
            self.word_op(Int::And, word, Operand::Constant((1 << bits) - 1))
        } else if self.is_vector(word) {
            let sources = [word, Operand::Constant(offset), Operand::Constant(bits)];
            self.vector(if signed { V_BFE_I32 } else { V_BFE_U32 }, 1, &sources)
        } else {
            self.scalar(
                if signed { S_BFE_I32 } else { S_BFE_U32 },
                1,
                word,
                Operand::Constant(bits << 16 | offset),
            )
        }
    }

    pub(super) fn compare(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Operand {
        let forms = compare_int(predicate);
        let wide = a[1] != Operand::None;
        let sources = [self.whole(a), self.whole(b)];
        if wide || self.any_vector(&sources) {
            return self.vector_test(&forms[usize::from(wide)], &sources);
        }
        let test = (&forms[2], self.one_literal(sources));
        self.scalar_select(test, self.chip.mask_words(), [Operand::ONES, Operand::ZERO])
    }

    pub(super) fn choose(&mut self, condition: Val, yes: Val, no: Val) -> Value {
        if let Some((Pure::Int(Int::Xor), &[inverse, one])) = self.definition(condition)
            && self.program.constant(one) == Some(1)
        {
            return self.choose(inverse, no, yes);
        }
        let width = self.program.width(yes);
        let mask = self.word(condition);
        let yes = self.value(yes);
        let no = self.value(no);
        if width == Width::Bool {
            let len = self.chip.mask_words();
            let [xor, and] = [S_XOR, S_AND].map(|forms| &forms[usize::from(len - 1)]);
            let differences = self.scalar(xor, len, yes[0], no[0]);
            let taken = self.scalar(and, len, differences, mask);
            return single(self.scalar(xor, len, no[0], taken));
        }
        if !self.uniformity.is_uniform(condition) || self.any_vector(&yes) || self.any_vector(&no) {
            return self.blend(mask, yes, no);
        }
        let test = self.test(condition);
        let choices = [self.whole(yes), self.whole(no)];
        match width {
            Width::B64 => halves(self.scalar_select(test, 2, choices)),
            _ => single(self.scalar_select(test, 1, choices)),
        }
    }
}
