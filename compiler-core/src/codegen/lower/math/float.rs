//! Float arithmetic and comparisons, in f32 and f64.

use super::{
    Expr, Real,
    expr::Operand,
    functions::{decompose, until_settled},
};
use crate::{
    ir::{FloatOp, FloatPredicate},
    thread::{Approx, Float, Pure, Val, Width},
};

pub(super) fn compare<'a>(predicate: FloatPredicate, x: Real<'a>, y: Real<'a>) -> Val {
    match predicate {
        FloatPredicate::True | FloatPredicate::False => x.cx().build(|b| b.boolean(predicate == FloatPredicate::True)),
        _ => x.is(predicate, y).val(),
    }
}

pub(super) fn arithmetic<'a>(op: FloatOp, columns: &[Vec<Real<'a>>]) -> Vec<Real<'a>> {
    let element = |index: usize| {
        let [x, y, z] = [0, 1, 2].map(|operand| columns[operand.min(columns.len() - 1)][index]);
        match op {
            FloatOp::Add => x + y,
            FloatOp::Sub => x - y,
            FloatOp::Mul => x * y,
            FloatOp::Div | FloatOp::PreciseDiv => divide(x, y, op == FloatOp::PreciseDiv),
            FloatOp::Rem => remainder(x, y),
            FloatOp::Neg => -x,
            FloatOp::Abs => x.abs(),
            FloatOp::Fma => x.fma(y, z),
            FloatOp::MinNum => x.min(y),
            FloatOp::MaxNum => x.max(y),
            FloatOp::Minimum => keep_nan(x.min(y), x, y),
            FloatOp::Maximum => keep_nan(x.max(y), x, y),
            FloatOp::Clamp { propagate_nan: false } => x.max(y).min(z),
            FloatOp::Clamp { propagate_nan: true } => {
                let raised = keep_nan(x.max(y), x, y);
                keep_nan(raised.min(z), raised, z)
            }
        }
    };
    (0..columns[0].len()).map(element).collect()
}

fn keep_nan<'a>(result: Real<'a>, x: Real<'a>, y: Real<'a>) -> Real<'a> {
    result.except(x.is(FloatPredicate::Uno, y), f64::NAN)
}

fn divide<'a>(x: Real<'a>, y: Real<'a>, precise: bool) -> Real<'a> {
    let is_modest_power_of_two = |c: &f64| c.to_bits() << 12 == 0 && (1e-30..1e30).contains(&c.abs());
    if let Some(divisor) = y.as_constant().filter(is_modest_power_of_two) {
        return x * divisor.recip();
    }
    let folds = x.as_constant().is_some() && y.as_constant().is_some();
    if precise || folds || x.is_wide() || !x.cx().is_nvidia() {
        return x / y;
    }
    x.cx().pure(Pure::Approx(Approx::Div), &[x.val(), y.val()], Width::B32)
}

/// C's `fmod`, exactly. Each round takes off a multiple of the divisor whose quotient a float can hold.
fn remainder<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    let divisor = y.abs();
    let step = decompose(divisor).0 * libm::exp2(2.0 - f64::from(x.mantissa_bits()));
    let exponent_mask = x.scalar().encode(f64::INFINITY) as i64;
    let start = f64::NAN.like(x).except(x.is_finite() & divisor.gt(0.0), x.abs());
    let round = |rest: Real<'a>| {
        let multiple = ((rest.bits() & exponent_mask).as_real() * step).max(divisor);
        let left = (-(rest / multiple).unary(Float::Trunc)).fma(multiple, rest);
        // The quotient may have been rounded up to a whole number.
        left.except(left.lt(0.0), left + multiple)
    };
    until_settled(start, |rest| rest.ge(divisor), round).copysign(x)
}
