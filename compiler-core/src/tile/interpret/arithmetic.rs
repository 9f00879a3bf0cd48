//! What each elementwise op gives, on the bits of one element.

use crate::ir::*;

/// `from` holds the operands' types, and `to` is the result's. Where the hardware's answer is unspecified, as for a
/// division by zero or a shift past the width, this gives NVIDIA's.
#[inline(always)]
pub(crate) fn evaluate(op: Elementwise, from: &[Scalar], to: Scalar, [a, b, c]: [u64; 3]) -> u64 {
    match op {
        Elementwise::Int(op) => integer(op, to, a, b) & to.mask(),
        Elementwise::Float(op) => float(op, to, a, b, c),
        Elementwise::CmpInt(predicate) => compare_integers(predicate, from[0], a, b).into(),
        Elementwise::CmpFloat(predicate) => compare_floats(predicate, from[0].decode(a), from[0].decode(b)).into(),
        Elementwise::Select => [c, b][a as usize & 1],
        Elementwise::Cast(kind) => cast(kind, from[0], to, a) & to.mask(),
        Elementwise::Math(function) => {
            let operands = [
                (from[0], a),
                (from[from.len().min(2) - 1], b),
                (from[from.len() - 1], c),
            ];
            function.reference(&operands[..from.len()], to)
        }
    }
}

#[inline(always)]
fn integer(op: IntOp, ty: Scalar, a: u64, b: u64) -> u64 {
    let x = ty.signed(a);
    let y = ty.signed(b);
    let inexact = || x.wrapping_rem(y) != 0;
    match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::MulHiU => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU if b == 0 => u64::MAX,
        IntOp::CeilDivS | IntOp::CeilDivU | IntOp::FloorDivS if b == 0 => u64::MAX,
        IntOp::DivS => x.wrapping_div(y) as u64,
        IntOp::DivU => a / b,
        IntOp::RemS => x.wrapping_rem(y) as u64,
        IntOp::RemU => a % b,
        IntOp::CeilDivS => (x.wrapping_div(y) + i64::from(inexact() && x ^ y >= 0)) as u64,
        IntOp::CeilDivU => a.div_ceil(b),
        IntOp::FloorDivS => (x.wrapping_div(y) - i64::from(inexact() && x ^ y < 0)) as u64,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Shl => a.unbounded_shl(b.min(64) as u32),
        IntOp::ShrS => (x >> b.min(63)) as u64,
        IntOp::ShrU => a.unbounded_shr(b.min(64) as u32),
        IntOp::MinS => x.min(y) as u64,
        IntOp::MinU => a.min(b),
        IntOp::MaxS => x.max(y) as u64,
        IntOp::MaxU => a.max(b),
        IntOp::Abs => x.unsigned_abs(),
    }
}

/// An f64 has more than twice the digits of any other type, so rounding its result again is still correct.
#[inline(always)]
fn float(op: FloatOp, ty: Scalar, a: u64, b: u64, c: u64) -> u64 {
    let x = ty.decode(a);
    let y = ty.decode(b);
    let sign = 1 << (ty.bits() - 1);
    let has_signed_zero = !matches!(ty, Scalar::F8E4M3Fnuz | Scalar::F8E5M2Fnuz);
    ty.encode(match op {
        FloatOp::Neg if has_signed_zero => return a ^ sign,
        FloatOp::Abs if has_signed_zero => return a & !sign,
        FloatOp::Neg => -x,
        FloatOp::Abs => x.abs(),
        FloatOp::Add => x + y,
        FloatOp::Sub => x - y,
        FloatOp::Mul => x * y,
        FloatOp::Div | FloatOp::PreciseDiv => x / y,
        FloatOp::Rem => libm::fmod(x, y),
        FloatOp::Fma if ty == Scalar::F64 => libm::fma(x, y, f64::from_bits(c)),
        FloatOp::Fma => sum_rounded_to_odd(x * y, ty.decode(c)),
        FloatOp::MinNum => least(x, y, false),
        FloatOp::MaxNum => -least(-x, -y, false),
        FloatOp::Minimum => least(x, y, true),
        FloatOp::Maximum => -least(-x, -y, true),
        FloatOp::Clamp { propagate_nan } => least(-least(-x, -y, propagate_nan), ty.decode(c), propagate_nan),
    })
}

/// Negative zero is less than positive zero.
fn least(x: f64, y: f64, propagate_nan: bool) -> f64 {
    match (x.is_nan(), y.is_nan()) {
        (false, false) => std::cmp::min_by(x, y, f64::total_cmp),
        (x_is_nan, _) if x_is_nan == propagate_nan => x,
        _ => y,
    }
}

/// An inexact sum is given an odd last bit, so that it is never a tie when it is rounded again.
fn sum_rounded_to_odd(x: f64, y: f64) -> f64 {
    let sum = x + y;
    let from_y = sum - x;
    let error = (x - (sum - from_y)) + (y - from_y);
    match sum.is_finite() && error != 0.0 && sum.to_bits() & 1 == 0 {
        true if error > 0.0 => sum.next_up(),
        true => sum.next_down(),
        false => sum,
    }
}

#[inline(always)]
fn compare_integers(predicate: IntPredicate, ty: Scalar, a: u64, b: u64) -> bool {
    let x = ty.signed(a);
    let y = ty.signed(b);
    match predicate {
        IntPredicate::Eq => a == b,
        IntPredicate::Ne => a != b,
        IntPredicate::Slt => x < y,
        IntPredicate::Sle => x <= y,
        IntPredicate::Sgt => x > y,
        IntPredicate::Sge => x >= y,
        IntPredicate::Ult => a < b,
        IntPredicate::Ule => a <= b,
        IntPredicate::Ugt => a > b,
        IntPredicate::Uge => a >= b,
    }
}

fn compare_floats(predicate: FloatPredicate, x: f64, y: f64) -> bool {
    use FloatPredicate::*;
    let Some(order) = x.partial_cmp(&y) else {
        return matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True);
    };
    match predicate {
        False | Uno => false,
        True | Ord => true,
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
    }
}

#[inline(always)]
fn cast(kind: Cast, from: Scalar, to: Scalar, bits: u64) -> u64 {
    match kind {
        Cast::ExtS => from.signed(bits) as u64,
        Cast::ExtU | Cast::Trunc | Cast::Bits => bits,
        Cast::Float(rounding) => to.encode_rounded(from.decode(bits), rounding),
        Cast::SignedToFloat => integer_to_float(from.signed(bits).into(), to),
        Cast::UnsignedToFloat => integer_to_float(bits.into(), to),
        Cast::FloatToSigned => {
            let largest = (to.mask() >> 1) as i64;
            (from.decode(bits) as i64).clamp(-largest - 1, largest) as u64
        }
        Cast::FloatToUnsigned => (from.decode(bits) as u64).min(to.mask()),
    }
}

fn integer_to_float(value: i128, to: Scalar) -> u64 {
    let high = (value >> 32 << 32) as f64;
    let low = f64::from(value as u32);
    to.encode(if to == Scalar::F64 {
        high + low
    } else {
        sum_rounded_to_odd(high, low)
    })
}
