//! Integer arithmetic of every width, in 32-bit and 64-bit words.

use super::{
    Cond, Context, Expr, Word,
    divide::{calls_subroutine, divide},
    expr::Operand,
    functions::if_any_lane,
};
use crate::{
    ir::{IntOp, IntPredicate, MathFn, Scalar},
    thread::{Int, Pure, Val, Width},
};

/// An element as a whole word.
pub(super) fn read(cx: Context<'_>, scalar: Scalar, element: Val, signed: bool) -> Word<'_> {
    match scalar.bits() {
        1 => Cond::new(cx, element).pick(cx.word(if signed { u32::MAX } else { 1 }), cx.word(0)),
        bits @ ..32 if signed => Word::new(cx, element).extract(0, bits, true),
        _ => Word::new(cx, element),
    }
}

/// A word as an element, truncated or extended.
pub(super) fn write(word: Word, scalar: Scalar, signed: bool) -> Val {
    match scalar.bits() {
        1 => word.low().has(1).val(),
        64 => word.extend(signed).val(),
        bits => word.low().extract(0, bits, false).val(),
    }
}

pub(super) fn compare(cx: Context, predicate: IntPredicate, scalar: Scalar, x: Val, y: Val) -> Val {
    use IntPredicate::*;
    let signed = matches!(predicate, Slt | Sle | Sgt | Sge);
    read(cx, scalar, x, signed)
        .is(predicate, read(cx, scalar, y, signed))
        .val()
}

pub(super) fn arithmetic(cx: Context, op: IntOp, scalar: Scalar, pairs: &[(Val, Val)]) -> Vec<Val> {
    use IntOp::*;
    let each = |operand: &dyn Fn(Val) -> Val| -> Vec<Val> {
        pairs
            .iter()
            .map(|&(x, y)| on_elements(cx, op, scalar, operand(x), operand(y)))
            .collect()
    };
    let words = || pairs.iter().map(|&(x, y)| (Word::new(cx, x), Word::new(cx, y)));
    let divides = matches!(op, DivS | DivU | RemS | RemU | CeilDivS | CeilDivU | FloorDivS);
    if !(divides && words().any(|(x, y)| calls_subroutine(x, y, is_signed(op)))) {
        return each(&|val| val);
    }
    // Sizes and indices that are typed i64 nearly always fit in 32 bits, where a division takes a fifth of the work.
    let upper_bits = words().fold(cx.word(0), |bits, (x, y)| bits | x.high() | y.high());
    let lower_half = |val| Word::new(cx, val).low().extend(false).val();
    if_any_lane(upper_bits.is(IntPredicate::Ne, 0), &|| each(&|val| val), &|| {
        each(&lower_half)
    })
}

fn is_signed(op: IntOp) -> bool {
    use IntOp::*;
    matches!(op, DivS | RemS | CeilDivS | FloorDivS | ShrS | MinS | MaxS | Abs)
}

fn on_elements(cx: Context, op: IntOp, scalar: Scalar, x: Val, y: Val) -> Val {
    use IntOp::*;
    // Bitwise ops suit every width as it is held.
    let bitwise = |op| cx.build(|b| b.int(op, x, y));
    let signed = is_signed(op);
    let operands = || (read(cx, scalar, x, signed), read(cx, scalar, y, signed));
    match op {
        And => bitwise(Int::And),
        Or => bitwise(Int::Or),
        Xor => bitwise(Int::Xor),
        _ => write(on_words(op, scalar, operands(), signed), scalar, signed),
    }
}

fn on_words<'a>(op: IntOp, scalar: Scalar, (x, y): (Word<'a>, Word<'a>), signed: bool) -> Word<'a> {
    use IntOp::*;
    match op {
        Add => x + y,
        Sub => x - y,
        Mul => multiply(x, y),
        MulHiU if scalar.bits() < 32 => (x * y) >> i64::from(scalar.bits()),
        MulHiU => high_product(x, y),
        DivS | DivU => divide(x, y, signed).quotient,
        RemS | RemU => divide(x, y, signed).remainder,
        CeilDivS | CeilDivU | FloorDivS => {
            let division = divide(x, y, signed);
            let inexact = division.remainder.is(IntPredicate::Ne, 0);
            let quotient = division.quotient;
            match op {
                FloorDivS => quotient.except(inexact & (x ^ y).is_negative(), quotient - 1),
                CeilDivS => quotient.except(inexact & !(x ^ y).is_negative(), quotient + 1),
                _ => quotient.except(inexact, quotient + 1),
            }
        }
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Shl => x << y,
        ShrS => x.shift(Int::ShrS, y),
        ShrU => x >> y,
        MinS => x.int(Int::MinS, y),
        MinU => x.int(Int::MinU, y),
        MaxS => x.int(Int::MaxS, y),
        MaxU => x.int(Int::MaxU, y),
        Abs => x.abs(),
    }
}

/// The 32-bit word that the 64-bit `x` is known to be the sign extension of.
pub(super) fn sign_extended_from(x: Word) -> Option<Word> {
    if x.maybe_ones() < 1 << 31 || x.as_constant().is_some_and(|bits| i32::try_from(bits as i64).is_ok()) {
        return Some(x.low());
    }
    x.cx().build(|b| match b.definition(x.val())? {
        (Pure::MadWide { signed: true }, [word, factor, addend]) => {
            (b.as_constant(factor) == Some(1) && b.as_constant(addend) == Some(0)).then(|| Word::new(x.cx(), word))
        }
        _ => None,
    })
}

/// A 64-bit product takes three multiplications, but one where the factors were widened from 32 bits.
fn multiply<'a>(x: Word<'a>, y: Word<'a>) -> Word<'a> {
    if !x.is_wide() {
        return x * y;
    }
    // A sum with a constant is left to the builder, which shares the variable part between elements.
    let has_constant_term = |x: Word| matches!(x.cx().build(|b| b.split_constant(x.val())), (Some(_), 1..));
    if has_constant_term(x) || has_constant_term(y) {
        return x * y;
    }
    let (x, y) = if x.as_constant().is_some() { (y, x) } else { (x, y) };
    match (sign_extended_from(x), sign_extended_from(y)) {
        (Some(a), Some(b)) => x.cx().pure(
            Pure::MadWide { signed: true },
            &[a.val(), b.val(), 0.like(x).val()],
            Width::B64,
        ),
        _ => x * y,
    }
}

/// The upper half of the unsigned product.
pub(super) fn high_product<'a>(x: Word<'a>, y: Word<'a>) -> Word<'a> {
    if !x.is_wide() {
        return x.int(Int::MulHiU, y);
    }
    let first = x.high().mad_wide(y.low(), x.low().int(Int::MulHiU, y.low()));
    let second = x.low().mad_wide(y.high(), first.low());
    x.high().mad_wide(y.high(), first.high()) + second.high().extend(false)
}

/// The functions that count or reorder the bits of `x`, which is zero-extended from `bits` bits.
pub(super) fn bit_function(function: MathFn, x: Word, bits: u32) -> Word {
    let unused = i64::from(x.width().bits() - bits);
    match function {
        MathFn::LeadingZeros => leading_zeros(x) - unused,
        MathFn::TrailingZeros => leading_zeros(reverse(x)).int(Int::MinU, i64::from(bits)),
        MathFn::FindFirstSet => (leading_zeros(reverse(x)) + 1).except(x.is(IntPredicate::Eq, 0), 0),
        MathFn::CountOnes if x.is_wide() => x.low().unary(Pure::CountOnes) + x.high().unary(Pure::CountOnes),
        MathFn::CountOnes => x.unary(Pure::CountOnes),
        _ => reverse(x) >> unused,
    }
}

fn leading_zeros(x: Word) -> Word {
    let count = x.high().unary(Pure::LeadingZeros);
    if x.is_wide() {
        count.except(x.high().is(IntPredicate::Eq, 0), leading_zeros(x.low()) + 32)
    } else {
        count
    }
}

fn reverse(x: Word) -> Word {
    if x.is_wide() {
        Word::join(reverse(x.high()), reverse(x.low()))
    } else {
        x.unary(Pure::ReverseBits)
    }
}
