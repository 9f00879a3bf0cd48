//! Numbers of nearly twice the precision, each held as the sum of two floats.

use std::ops;

use crate::lower::math::{
    Real,
    expr::{Operand, Table},
};

/// `low` is within a few units in the last place of `high`. It is NaN where `high` is not finite.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub high: Real<'a>,
    pub low: Real<'a>,
}

impl<'a> Pair<'a> {
    pub(super) fn constant(parts: &Table, like: Real<'a>) -> Self {
        Self {
            high: like.entry(parts, 0).like(like),
            low: like.entry(parts, 1).like(like),
        }
    }

    /// Exact.
    pub(super) fn sum(a: Real<'a>, b: Real<'a>) -> Self {
        let high = a + b;
        let share = high - a;
        Self {
            high,
            low: (a - (high - share)) + (b - share),
        }
    }

    /// Exact, barring underflow.
    pub(super) fn product(a: Real<'a>, b: Real<'a>) -> Self {
        let high = a * b;
        Self {
            high,
            low: a.fma(b, -high),
        }
    }

    /// The sum with a number that is no larger in magnitude, unless this one is zero.
    pub(super) fn plus_smaller(self, other: Self) -> Self {
        let high = self.high + other.high;
        Self {
            high,
            low: (other.high - (high - self.high)) + (self.low + other.low),
        }
    }

    pub(super) fn rounded(self) -> Real<'a> {
        self.high + self.low
    }

    /// Multiplied by a power of two.
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self {
            high: self.high * factor,
            low: self.low * factor,
        }
    }
}

impl<'a> ops::Add<Real<'a>> for Pair<'a> {
    type Output = Self;

    fn add(self, other: Real<'a>) -> Self {
        let Self { high, low } = Self::sum(self.high, other);
        Self {
            high,
            low: low + self.low,
        }
    }
}

impl<'a> ops::Mul<Real<'a>> for Pair<'a> {
    type Output = Self;

    fn mul(self, other: Real<'a>) -> Self {
        let Self { high, low } = Self::product(self.high, other);
        Self {
            high,
            low: self.low.fma(other, low),
        }
    }
}

impl ops::Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = self * other.high;
        Self {
            high,
            low: self.high.fma(other.low, low),
        }
    }
}

impl<'a> From<Real<'a>> for Pair<'a> {
    fn from(high: Real<'a>) -> Self {
        Self {
            high,
            low: 0.0.like(high),
        }
    }
}
