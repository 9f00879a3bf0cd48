//! Elementwise ops and atomics, in the instructions that the target has.

mod atomic;
mod convert;
mod divide;
mod expr;
mod float;
mod functions;
mod halves;
mod integer;
mod masks;
#[cfg(test)]
mod tests;

pub(super) use atomic::atomic;
use expr::{Cond, Context, Expr, Real, Word, with_context};

use crate::{
    ir::{Cast, Elementwise, FloatOp, IntOp, Rounding, Scalar},
    thread::{Builder, Val, Width},
};

/// One operand's type, and a thread's elements of it.
type Column<'v> = (Scalar, &'v [Val]);

/// Applies `op` to all of a thread's elements, which lets neighbours share packed instructions and slow paths.
pub(super) fn elementwise(b: &mut Builder, op: Elementwise, operands: &[Column], result: Scalar) -> Vec<Val> {
    let (scalar, first) = operands[0];
    let second = operands.get(1).map_or(first, |column| column.1);
    if (op, scalar) == (Elementwise::Int(IntOp::And), Scalar::I1)
        && let Some(masks) = masks::conjoin(b, first, second)
    {
        return masks;
    }
    let pairs = first.iter().copied().zip(second.iter().copied());
    with_context(b, |cx| match op {
        Elementwise::Select => pairs
            .zip(operands[2].1)
            .map(|((condition, yes), &no)| cx.build(|b| b.select(condition, yes, no)))
            .collect(),
        Elementwise::Int(op) => integer::arithmetic(cx, op, scalar, &pairs.collect::<Vec<_>>()),
        Elementwise::CmpInt(predicate) => pairs
            .map(|(x, y)| integer::compare(cx, predicate, scalar, x, y))
            .collect(),
        Elementwise::Float(op) if let Some(results) = halves::arithmetic(cx, op, operands) => results,
        Elementwise::Float(op @ (FloatOp::Neg | FloatOp::Abs)) if scalar.bits() == 16 => {
            let sign = |x: Word<'_>| {
                if op == FloatOp::Neg {
                    (x ^ 0x8000).val()
                } else {
                    (x & 0x7fff).val()
                }
            };
            first.iter().map(|&x| sign(Word::new(cx, x))).collect()
        }
        Elementwise::Float(op) => {
            let columns: Vec<_> = operands.iter().map(|&column| convert::widen_all(cx, column)).collect();
            convert::narrow_all(&float::arithmetic(op, &columns), result, Rounding::NearestEven)
        }
        Elementwise::CmpFloat(predicate) => pairs
            .map(|(x, y)| float::compare(predicate, convert::widen(cx, scalar, x), convert::widen(cx, scalar, y)))
            .collect(),
        Elementwise::Cast(op) => cast(cx, op, operands[0], result),
        Elementwise::Math(function) => functions::expand(cx, function, operands, result),
    })
}

fn cast(cx: Context, op: Cast, (from, values): Column, to: Scalar) -> Vec<Val> {
    let signed = matches!(op, Cast::ExtS | Cast::SignedToFloat | Cast::FloatToSigned);
    let integers = values.iter().map(|&x| integer::read(cx, from, x, signed));
    match op {
        Cast::Bits if Width::of(from) == Width::of(to) => values.into(),
        Cast::ExtS | Cast::ExtU | Cast::Trunc | Cast::Bits => integers.map(|x| integer::write(x, to, signed)).collect(),
        Cast::Float(rounding) => convert::between_floats(cx, (from, values), to, rounding),
        Cast::SignedToFloat | Cast::UnsignedToFloat
            if let Some(floats) = halves::from_bytes(cx, (from, values), signed, to) =>
        {
            floats
        }
        Cast::SignedToFloat | Cast::UnsignedToFloat => {
            let reals: Vec<Real> = integers.map(|x| convert::from_integer(x, from, signed, to)).collect();
            convert::narrow_all(&reals, to, Rounding::NearestEven)
        }
        Cast::FloatToSigned | Cast::FloatToUnsigned => values
            .iter()
            .map(|&x| convert::to_integer(convert::widen(cx, from, x), signed, to))
            .collect(),
    }
}
