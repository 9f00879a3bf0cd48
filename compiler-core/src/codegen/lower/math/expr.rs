//! Per-thread values with operators, so that an expansion reads as its formula.

use std::{cell::RefCell, ops};

use crate::{
    ir::{FloatPredicate, IntPredicate, Scalar},
    target::{Target, Vendor},
    thread::{Approx, Builder, Float, Int, Op, Pure, Val, Width},
};

/// The builder, shared by all the values of an expansion.
#[derive(Clone, Copy)]
pub(super) struct Context<'a>(&'a RefCell<&'a mut Builder>);

pub(super) fn with_context<T>(b: &mut Builder, build: impl FnOnce(Context) -> T) -> T {
    build(Context(&RefCell::new(b)))
}

impl<'a> Context<'a> {
    pub(super) fn build<T>(self, build: impl FnOnce(&mut Builder) -> T) -> T {
        build(&mut self.0.borrow_mut())
    }

    pub(super) fn target(self) -> Target {
        self.build(|b| b.target)
    }

    pub(super) fn is_nvidia(self) -> bool {
        self.target().vendor() == Vendor::Nvidia
    }

    pub(super) fn pure<T: Expr<'a>>(self, op: Pure, args: &[Val], width: Width) -> T {
        T::new(self, self.build(|b| b.pure(op, args, width)))
    }

    pub(super) fn word(self, bits: u32) -> Word<'a> {
        Word::new(self, self.build(|b| b.word(bits)))
    }
}

/// What all three kinds of value can do.
pub(super) trait Expr<'a>: Copy {
    fn new(cx: Context<'a>, val: Val) -> Self;
    fn cx(self) -> Context<'a>;
    fn val(self) -> Val;

    fn width(self) -> Width {
        self.cx().build(|b| b.width(self.val()))
    }

    fn is_wide(self) -> bool {
        self.width() == Width::B64
    }

    /// This value, but `replacement` where `condition` holds.
    fn except(self, condition: Cond<'a>, replacement: impl Operand<Self>) -> Self {
        let args = [condition.val, replacement.like(self).val(), self.val()];
        self.cx().pure(Pure::Select, &args, self.width())
    }
}

/// A value, or a literal that takes its width from a neighbour.
pub(super) trait Operand<T>: Copy {
    fn like(self, neighbour: T) -> T;
}

macro_rules! value {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(super) struct $name<'a> {
            cx: Context<'a>,
            val: Val,
        }

        impl<'a> Expr<'a> for $name<'a> {
            fn new(cx: Context<'a>, val: Val) -> Self {
                Self { cx, val }
            }

            fn cx(self) -> Context<'a> {
                self.cx
            }

            fn val(self) -> Val {
                self.val
            }
        }

        impl<'a> Operand<Self> for $name<'a> {
            fn like(self, _: Self) -> Self {
                self
            }
        }
    };
}

value! {
    /// An f32 or an f64. Operators round to nearest, and are never fused.
    Real
}
value! {
    /// An integer of 32 or 64 bits. `>>` brings in zeros.
    Word
}
value! {
    /// A truth value.
    Cond
}

impl<'a> Operand<Real<'a>> for f64 {
    fn like(self, neighbour: Real<'a>) -> Real<'a> {
        let width = neighbour.width();
        let bits = neighbour.scalar().encode(self);
        Real::new(neighbour.cx, neighbour.cx.build(|b| b.constant(width, bits)))
    }
}

impl<'a> Operand<Word<'a>> for i64 {
    fn like(self, neighbour: Word<'a>) -> Word<'a> {
        Word::new(
            neighbour.cx,
            neighbour.cx.build(|b| b.constant(b.width(neighbour.val), self as u64)),
        )
    }
}

macro_rules! operators {
    ($name:ident: $($trait:ident $method:ident => $op:expr),*) => {$(
        impl<'a, T: Operand<Self>> ops::$trait<T> for $name<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.cx.pure($op, &[self.val, other.like(self).val], self.width())
            }
        }
    )*};
}

operators!(Real: Add add => Pure::Float(Float::Add), Sub sub => Pure::Float(Float::Sub));
operators!(Real: Mul mul => Pure::Float(Float::Mul), Div div => Pure::Float(Float::Div));
operators!(Word: Add add => Pure::Int(Int::Add), Sub sub => Pure::Int(Int::Sub), Mul mul => Pure::Int(Int::Mul));
operators!(Word: BitAnd bitand => Pure::Int(Int::And), BitOr bitor => Pure::Int(Int::Or));
operators!(Word: BitXor bitxor => Pure::Int(Int::Xor));
operators!(Cond: BitAnd bitand => Pure::Int(Int::And), BitOr bitor => Pure::Int(Int::Or));
operators!(Cond: BitXor bitxor => Pure::Int(Int::Xor));

impl<'a> ops::Sub<Real<'a>> for f64 {
    type Output = Real<'a>;

    fn sub(self, other: Real<'a>) -> Real<'a> {
        self.like(other) - other
    }
}

impl<'a> ops::Div<Real<'a>> for f64 {
    type Output = Real<'a>;

    fn div(self, other: Real<'a>) -> Real<'a> {
        self.like(other) / other
    }
}

impl ops::Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Float::Neg)
    }
}

impl ops::Neg for Word<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        0.like(self) - self
    }
}

impl<T: Operand<Self>> ops::Shl<T> for Word<'_> {
    type Output = Self;

    fn shl(self, amount: T) -> Self {
        self.shift(Int::Shl, amount)
    }
}

impl<T: Operand<Self>> ops::Shr<T> for Word<'_> {
    type Output = Self;

    fn shr(self, amount: T) -> Self {
        self.shift(Int::ShrU, amount)
    }
}

impl ops::Not for Cond<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(self.cx, self.cx.build(|b| b.not(self.val)))
    }
}

impl<'a> Cond<'a> {
    pub(super) fn pick<T: Expr<'a>>(self, if_true: T, if_false: T) -> T {
        self.cx.pure(
            Pure::Select,
            &[self.val, if_true.val(), if_false.val()],
            if_true.width(),
        )
    }

    /// One or zero.
    pub(super) fn word(self) -> Word<'a> {
        self.pick(self.cx.word(1), self.cx.word(0))
    }

    /// Whether this holds in any lane, which a branch or a loop may then test.
    pub(super) fn in_any_lane(self) -> Val {
        self.cx.build(|b| b.effect(Op::Any, &[self.val], &[Width::Bool])[0])
    }
}

impl<'a> Word<'a> {
    pub(super) fn int(self, op: Int, other: impl Operand<Self>) -> Self {
        self.cx
            .pure(Pure::Int(op), &[self.val, other.like(self).val], self.width())
    }

    pub(super) fn shift(self, op: Int, amount: impl Operand<Self>) -> Self {
        self.cx.pure(
            Pure::Int(op),
            &[self.val, amount.like(self.cx.word(0)).low().val],
            self.width(),
        )
    }

    pub(super) fn is(self, predicate: IntPredicate, other: impl Operand<Self>) -> Cond<'a> {
        self.cx
            .pure(Pure::CmpInt(predicate), &[self.val, other.like(self).val], Width::Bool)
    }

    /// Whether any bit of `mask` is set.
    pub(super) fn has(self, mask: i64) -> Cond<'a> {
        (self & mask).is(IntPredicate::Ne, 0)
    }

    pub(super) fn is_negative(self) -> Cond<'a> {
        self.is(IntPredicate::Slt, 0)
    }

    pub(super) fn abs(self) -> Self {
        if self.is_wide() {
            self.except(self.is_negative(), -self)
        } else {
            self.int(Int::MaxS, -self)
        }
    }

    pub(super) fn clamp(self, low: i64, high: i64) -> Self {
        self.int(Int::MaxS, low).int(Int::MinS, high)
    }

    pub(super) fn as_constant(self) -> Option<u64> {
        self.cx.build(|b| b.as_constant(self.val))
    }

    pub(super) fn maybe_ones(self) -> u64 {
        self.cx.build(|b| b.maybe_ones(self.val))
    }

    /// The low 32 bits.
    pub(super) fn low(self) -> Self {
        if self.is_wide() {
            self.cx.pure(Pure::Low, &[self.val], Width::B32)
        } else {
            self
        }
    }

    /// The 32 bits that hold the sign.
    pub(super) fn high(self) -> Self {
        if self.is_wide() {
            self.cx.pure(Pure::High, &[self.val], Width::B32)
        } else {
            self
        }
    }

    pub(super) fn join(low: Self, high: Self) -> Self {
        low.cx.pure(Pure::Join, &[low.val, high.val], Width::B64)
    }

    /// As 64 bits.
    pub(super) fn extend(self, signed: bool) -> Self {
        if self.is_wide() {
            self
        } else {
            Self::new(self.cx, self.cx.build(|b| b.extend(self.val, signed)))
        }
    }

    /// The 64-bit product of two unsigned 32-bit words, plus `addend`.
    pub(super) fn mad_wide(self, factor: Self, addend: Self) -> Self {
        let args = [self.val, factor.val, addend.extend(false).val];
        self.cx.pure(Pure::MadWide { signed: false }, &args, Width::B64)
    }

    pub(super) fn extract(self, offset: u32, bits: u32, signed: bool) -> Self {
        self.unary(Pure::Extract {
            offset: offset as u8,
            bits: bits as u8,
            signed,
        })
    }

    /// An instruction with a 32-bit result.
    pub(super) fn unary(self, op: Pure) -> Self {
        self.cx.pure(op, &[self.val], Width::B32)
    }

    /// The float with these bits.
    pub(super) fn as_real(self) -> Real<'a> {
        Real::new(self.cx, self.val)
    }

    /// The nearest float of that width.
    pub(super) fn to_real(self, signed: bool, width: Width) -> Real<'a> {
        self.cx.pure(Pure::IntToFloat { signed }, &[self.val], width)
    }
}

/// Numbers that differ between f32 and f64.
pub(super) struct Table {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

macro_rules! comparisons {
    ($($method:ident => $predicate:ident),*) => {$(
        pub(super) fn $method(self, other: impl Operand<Self>) -> Cond<'a> {
            self.is(FloatPredicate::$predicate, other)
        }
    )*};
}

impl<'a> Real<'a> {
    comparisons!(equals => Oeq, lt => Olt, le => Ole, gt => Ogt, ge => Oge);

    pub(super) fn is(self, predicate: FloatPredicate, other: impl Operand<Self>) -> Cond<'a> {
        self.cx.pure(
            Pure::CmpFloat(predicate),
            &[self.val, other.like(self).val],
            Width::Bool,
        )
    }

    pub(super) fn is_nan(self) -> Cond<'a> {
        self.is(FloatPredicate::Uno, self)
    }

    pub(super) fn is_infinite(self) -> Cond<'a> {
        self.abs().equals(f64::INFINITY)
    }

    pub(super) fn is_finite(self) -> Cond<'a> {
        self.abs().lt(f64::INFINITY)
    }

    pub(super) fn sign_bit(self) -> Cond<'a> {
        self.bits().high().is_negative()
    }

    pub(super) fn scalar(self) -> Scalar {
        self.per_type(Scalar::F32, Scalar::F64)
    }

    pub(super) fn mantissa_bits(self) -> i32 {
        self.per_type(23, 52)
    }

    pub(super) fn bias(self) -> i32 {
        self.per_type(127, 1023)
    }

    pub(super) fn per_type<T>(self, single: T, double: T) -> T {
        if self.is_wide() { double } else { single }
    }

    pub(super) fn as_constant(self) -> Option<f64> {
        self.bits().as_constant().map(|bits| self.scalar().decode(bits))
    }

    pub(super) fn bits(self) -> Word<'a> {
        Word::new(self.cx, self.val)
    }

    /// With other bits in the word that holds the sign and the exponent.
    pub(super) fn with_high(self, high: Word<'a>) -> Self {
        if self.is_wide() {
            Word::join(self.bits().low(), high).as_real()
        } else {
            high.as_real()
        }
    }

    /// Where the exponent starts in that word.
    pub(super) fn exponent_shift(self) -> i64 {
        self.per_type(23, 20)
    }

    /// Two to the power `exponent`, which must be a normal number of this type.
    pub(super) fn power_of_two(self, exponent: Word<'a>) -> Self {
        0.0.like(self)
            .with_high((exponent + i64::from(self.bias())) << self.exponent_shift())
    }

    pub(super) fn unary(self, op: Float) -> Self {
        self.cx.pure(Pure::Float(op), &[self.val], self.width())
    }

    pub(super) fn approx(self, op: Approx) -> Self {
        self.cx.pure(Pure::Approx(op), &[self.val], Width::B32)
    }

    pub(super) fn abs(self) -> Self {
        self.unary(Float::Abs)
    }

    pub(super) fn sqrt(self) -> Self {
        self.unary(Float::Sqrt)
    }

    /// Ignores a NaN, as does `max`.
    pub(super) fn min(self, other: impl Operand<Self>) -> Self {
        self.cx
            .pure(Pure::Float(Float::Min), &[self.val, other.like(self).val], self.width())
    }

    pub(super) fn max(self, other: impl Operand<Self>) -> Self {
        self.cx
            .pure(Pure::Float(Float::Max), &[self.val, other.like(self).val], self.width())
    }

    /// Like `min`, but a NaN stays.
    pub(super) fn at_most(self, limit: f64) -> Self {
        self.except(self.gt(limit), limit)
    }

    /// With a magnitude of at most `limit`. A NaN stays.
    pub(super) fn within(self, limit: f64) -> Self {
        self.except(self.abs().gt(limit), limit.like(self).copysign(self))
    }

    pub(super) fn fma(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        self.cx.pure(
            Pure::Float(Float::Fma),
            &[self.val, factor.like(self).val, addend.like(self).val],
            self.width(),
        )
    }

    pub(super) fn copysign(self, sign: Self) -> Self {
        self.with_high((self.bits().high() & 0x7fff_ffff) | (sign.bits().high() & 0x8000_0000))
    }

    /// Negated where bit 31 of `sign` is set.
    pub(super) fn flip_sign(self, sign: Word<'a>) -> Self {
        self.with_high(self.bits().high() ^ (sign & 0x8000_0000))
    }

    /// As a float of that width, rounded to nearest.
    pub(super) fn resize(self, width: Width) -> Self {
        let op = self.per_type(Pure::F32ToF64, Pure::F64ToF32);
        if width == self.width() {
            self
        } else {
            self.cx.pure(op, &[self.val], width)
        }
    }

    /// Toward zero and saturating.
    pub(super) fn to_int(self, signed: bool, width: Width) -> Word<'a> {
        self.cx.pure(Pure::FloatToInt { signed }, &[self.val], width)
    }

    /// Entry `index` of the table's row for this type.
    pub(super) fn entry(self, table: &Table, index: usize) -> f64 {
        if self.is_wide() {
            table.double[index]
        } else {
            table.single[index].into()
        }
    }

    pub(super) fn polynomial(self, table: &Table) -> Self {
        let degree = self.per_type(table.single.len(), table.double.len()) - 1;
        let leading = self.entry(table, degree).like(self);
        (0..degree)
            .rev()
            .fold(leading, |sum, power| self.fma(sum, self.entry(table, power)))
    }
}
