//! Integer division: by multiplication where the divisor is a constant, and through a float reciprocal on AMD.

use super::{
    Expr, Word, convert,
    expr::Operand,
    integer::{high_product, sign_extended_from},
};
use crate::{
    ir::IntPredicate,
    thread::{Approx, Int, Width},
};

/// Both results of a division that rounds toward zero. The one that is not used is removed as dead code.
#[derive(Clone, Copy)]
pub(super) struct Division<'a> {
    pub quotient: Word<'a>,
    pub remainder: Word<'a>,
}

impl<'a> Division<'a> {
    fn from_quotient(x: Word<'a>, y: Word<'a>, quotient: Word<'a>) -> Self {
        Self {
            quotient,
            remainder: x - quotient * y,
        }
    }

    /// Mends a quotient that may be one too small.
    fn corrected(self, y: Word<'a>) -> Self {
        let Self { quotient, remainder } = self;
        let short = remainder.is(IntPredicate::Uge, y);
        Self {
            quotient: quotient.except(short, quotient + 1),
            remainder: remainder.except(short, remainder - y),
        }
    }
}

pub(super) fn divide<'a>(x: Word<'a>, y: Word<'a>, signed: bool) -> Division<'a> {
    let signed = needs_signs(x, y, signed);
    if let Some((x, y)) = narrowed(x, y, signed) {
        let Division { quotient, remainder } = divide(x, y, signed);
        return Division {
            quotient: quotient.extend(signed),
            remainder: remainder.extend(signed),
        };
    }
    match y.as_constant() {
        Some(0) => Division {
            quotient: y,
            remainder: x,
        },
        Some(divisor) if signed => Division::from_quotient(x, y, signed_by_constant(x, divisor)),
        Some(divisor) => unsigned_by_constant(x, divisor),
        None if x.cx().is_nvidia() => {
            let [quotient, remainder] = if signed {
                [Int::DivS, Int::RemS]
            } else {
                [Int::DivU, Int::RemU]
            };
            Division {
                quotient: x.int(quotient, y),
                remainder: x.int(remainder, y),
            }
        }
        None if signed => {
            let Division { quotient, remainder } = by_reciprocal(x.abs(), y.abs());
            Division {
                quotient: with_sign_of(quotient, x ^ y),
                remainder: with_sign_of(remainder, x),
            }
        }
        None => by_reciprocal(x, y),
    }
}

/// Whether this is a full 64-bit division, for which ptxas calls a routine of some seventy instructions.
pub(super) fn calls_subroutine<'a>(x: Word<'a>, y: Word<'a>, signed: bool) -> bool {
    x.is_wide()
        && x.cx().is_nvidia()
        && y.as_constant().is_none()
        && narrowed(x, y, needs_signs(x, y, signed)).is_none()
}

fn needs_signs(x: Word, y: Word, signed: bool) -> bool {
    signed && (x.maybe_ones() | y.maybe_ones()) > x.width().mask() >> 1
}

/// The operands of a 64-bit division that 32 bits can do.
fn narrowed<'a>(x: Word<'a>, y: Word<'a>, signed: bool) -> Option<(Word<'a>, Word<'a>)> {
    match (x.is_wide(), signed) {
        (false, _) => None,
        (true, false) => ((x.maybe_ones() | y.maybe_ones()) >> 32 == 0).then(|| (x.low(), y.low())),
        // Only a negative number over -1 can make a quotient that needs the 33rd bit.
        (true, true) if x.maybe_ones() >> 31 == 0 => Some((x.low(), sign_extended_from(y)?)),
        (true, true) if y.maybe_ones() >> 31 == 0 => Some((sign_extended_from(x)?, y.low())),
        (true, true) => None,
    }
}

/// All ones if `x` is negative, else zero.
fn sign_mask(x: Word) -> Word {
    x.shift(Int::ShrS, i64::from(x.width().bits() - 1))
}

/// What makes a shift round toward zero, as a division by the power of two `divisor` does: -5 / 4 is (-5 + 3) >> 2.
fn rounding_bias(x: Word, divisor: u64) -> Word {
    let log = divisor.ilog2();
    if !x.cx().is_nvidia() && log > 0 && x.cx().build(|b| b.sign_bits(x.val())) >= log {
        // The highest `log` bits are all copies of the sign, so one shift makes the bias of them.
        return x >> i64::from(x.width().bits() - log);
    }
    sign_mask(x) & (divisor - 1) as i64
}

fn with_sign_of<'a>(magnitude: Word<'a>, sign: Word<'a>) -> Word<'a> {
    (magnitude ^ sign_mask(sign)) - sign_mask(sign)
}

/// The smallest `shift`, and its `factor`, with which `x * factor >> (bits + shift)` is `x / divisor` for every `x`
/// up to `largest`. There is none if the factor would need more than `bits` bits.
fn magic(divisor: u64, largest: u64, bits: u32) -> Option<(i64, i64)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1u128 << (bits + shift);
        let factor = scale.div_ceil(divisor.into());
        let excess = factor * u128::from(divisor) - scale;
        (excess * u128::from(largest) < scale).then_some((shift.into(), factor as i64))
    })
}

fn unsigned_by_constant(x: Word, divisor: u64) -> Division {
    let bits = x.width().bits();
    let log = divisor.ilog2();
    if divisor.is_power_of_two() {
        return Division {
            quotient: x >> i64::from(log),
            remainder: x & (divisor - 1) as i64,
        };
    }
    let quotient = match magic(divisor, x.maybe_ones(), bits) {
        Some((shift, factor)) => high_product(x, factor.like(x)) >> shift,
        None => {
            // The factor has one more bit, whose share is `x` itself. Halving first keeps the sum from overflowing.
            let factor = (((2u128 << log) - u128::from(divisor)) << bits) / u128::from(divisor) + 1;
            let product = high_product(x, (factor as i64).like(x));
            (((x - product) >> 1) + product) >> i64::from(log)
        }
    };
    let division = Division::from_quotient(x, (divisor as i64).like(x), quotient);
    x.cx()
        .build(|b| b.assume_bits(division.remainder.val(), u64::MAX >> divisor.leading_zeros()));
    division
}

fn signed_by_constant(x: Word, divisor: u64) -> Word {
    let bits = x.width().bits();
    let divisor = (divisor << (64 - bits)) as i64 >> (64 - bits);
    let magnitude = divisor.unsigned_abs();
    let quotient = if magnitude.is_power_of_two() {
        (x + rounding_bias(x, magnitude)).shift(Int::ShrS, i64::from(magnitude.ilog2()))
    } else {
        let (shift, factor) =
            magic(magnitude, 1 << (bits - 1), bits).expect("the sign leaves the factor a bit to spare");
        let product = match (x.is_wide(), factor >> 31) {
            (true, _) => high_product(x, factor.like(x)) - (sign_mask(x) & factor),
            (false, 0) => x.int(Int::MulHiS, factor),
            (false, _) => x.int(Int::MulHiS, factor) + x,
        };
        product.shift(Int::ShrS, shift) - sign_mask(x)
    };
    if divisor < 0 { -quotient } else { quotient }
}

/// Unsigned. Each estimate errs low, so that no remainder goes negative.
fn by_reciprocal<'a>(x: Word<'a>, y: Word<'a>) -> Division<'a> {
    if x.is_wide() {
        let real = |word| convert::wide_to_real(word, false, Width::B64);
        let reciprocal = (1.0 - 4.0 * f64::EPSILON) / real(y);
        let first = Division::from_quotient(x, y, convert::real_to_wide(real(x) * reciprocal, false));
        let rest = (real(first.remainder) * reciprocal)
            .to_int(false, Width::B32)
            .extend(false);
        return Division {
            quotient: first.quotient + rest,
            remainder: first.remainder - rest * y,
        }
        .corrected(y);
    }
    let estimate = y.to_real(false, Width::B32).approx(Approx::Reciprocal) * f64::from(u32::MAX - 511);
    let estimate = estimate.to_int(false, Width::B32);
    let reciprocal = estimate + high_product(estimate, -y * estimate);
    Division::from_quotient(x, y, high_product(x, reciprocal))
        .corrected(y)
        .corrected(y)
}
