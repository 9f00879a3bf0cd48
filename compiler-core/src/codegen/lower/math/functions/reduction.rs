//! Takes whole quarter turns off an angle.

use std::f64::consts::FRAC_2_PI;

use super::{encoding::rounder, pair::Pair, tables};
use crate::lower::math::{Cond, Expr, Real, Word, expr::Operand};

/// `quadrant * pi/2 + rest`, with `rest` within about pi/4. Only the two low bits of `quadrant` count.
#[derive(Clone, Copy)]
pub(super) struct Angle<'a> {
    pub quadrant: Word<'a>,
    pub rest: Real<'a>,
}

/// No angle between these is huge in either type.
pub(super) const MODEST: [f64; 2] = [-65535.0, 65535.0];

/// Whether three floats' worth of pi/2 are too few for `x`.
pub(super) fn is_huge(x: Real) -> Cond {
    x.abs().ge(f64::from(x.per_type(1 << 16, 1 << 30)))
}

impl<'a> Angle<'a> {
    /// For an `x` that is not huge.
    pub(super) fn of_modest(x: Real<'a>) -> Self {
        let rounded = x.fma(FRAC_2_PI, rounder(x));
        let turns = rounded - rounder(x);
        let rest = (0..3).fold(x, |rest, part| turns.fma(-x.entry(&tables::HALF_PI, part), rest));
        Self {
            quadrant: rounded.bits().low(),
            rest,
        }
    }

    pub(super) fn of_any(x: Real<'a>) -> Self {
        let modest = Self::of_modest(x);
        let huge = Self::of_huge(x);
        let pick = is_huge(x) & x.is_finite();
        Self {
            quadrant: pick.pick(huge.quadrant, modest.quadrant),
            rest: pick.pick(huge.rest, modest.rest),
        }
    }

    /// Payne and Hanek's method: multiplies the mantissa by just those digits of 2/pi that matter at its exponent.
    fn of_huge(x: Real<'a>) -> Self {
        let shift = x.exponent_shift();
        let high = x.abs().bits().high();
        let leading = (high & ((1 << shift) - 1)) | 1 << shift;
        let mantissa = if x.is_wide() {
            vec![x.bits().low(), leading]
        } else {
            vec![leading]
        };
        // The first digit that adds less than four quarter turns for each unit of the mantissa.
        let first_bit = (high >> shift) + i64::from(30 - x.bias() - x.mantissa_bits());
        let product = low_product(&digits(first_bit, x.per_type(3, 6), x.per_type(3, 5)), &mantissa);

        // Two whole bits, then a fraction that is read as signed, which rounds the quadrant to nearest.
        let top = product[product.len() - 1];
        let quadrant = (top + (1 << 29)) >> 30;
        let piece_bits = x.per_type(16, 32);
        let mut fraction = Pair::from(0.0.like(x));
        for piece in 0..4 {
            let word = piece * piece_bits / 32;
            let offset = 32 - piece_bits - piece * piece_bits % 32;
            let bits = if piece == 0 { piece_bits - 2 } else { piece_bits };
            let digit = product[product.len() - 1 - word as usize].extract(offset, bits, piece == 0);
            let weight = libm::exp2(2.0 - f64::from((piece + 1) * piece_bits));
            fraction = fraction + digit.to_real(piece == 0, x.width()) * weight;
        }
        let rest = (fraction * Pair::constant(&tables::HALF_PI, x)).rounded();
        Self {
            quadrant: quadrant.except(x.lt(0.0), -quadrant),
            rest: rest.flip_sign(x.bits().high()),
        }
    }
}

/// `count` words of 2/pi from bit `first_bit` on, least significant first. That bit lies in the first
/// `2^index_bits` words. Selects stand in for a table, which would need memory.
fn digits(first_bit: Word, count: usize, index_bits: u32) -> Vec<Word> {
    let table = &tables::TWO_OVER_PI[..(1 << index_bits) + count];
    let mut words: Vec<Word> = table.iter().map(|&word| first_bit.cx().word(word)).collect();
    for stride in (0..index_bits).rev().map(|bit| 1 << bit) {
        let skip = first_bit.has(32 * stride as i64);
        words = (0..stride + count)
            .map(|index| skip.pick(words[index + stride], words[index]))
            .collect();
    }
    words
        .windows(2)
        .rev()
        .map(|pair| (Word::join(pair[1], pair[0]) << (first_bit & 31)).high())
        .collect()
}

/// As many words of the product as `long` has. All are least significant first.
fn low_product<'a>(long: &[Word<'a>], short: &[Word<'a>]) -> Vec<Word<'a>> {
    let zero = long[0].cx().word(0);
    let mut product = vec![zero; long.len()];
    for (offset, &factor) in short.iter().enumerate() {
        let mut carry = zero;
        for (place, &digit) in product[offset..].iter_mut().zip(long) {
            let sum = digit.mad_wide(factor, place.extend(false) + carry.extend(false));
            (*place, carry) = (sum.low(), sum.high());
        }
    }
    product
}
