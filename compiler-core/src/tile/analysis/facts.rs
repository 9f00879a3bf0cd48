//! The facts about one value, and how arithmetic changes them.
//!
//! An element is modelled as `rest + sum of steps[bit]` over the set bits of its row-major index, where `rest`
//! depends only on the opaque bits and is a multiple of a known power of two. Contiguity, divisibility and
//! constancy all follow from that, and it passes exactly through reshapes and transposes.

use smallvec::SmallVec;

use crate::{
    ir::Scalar,
    layout::{Bases, axis_mask, bits_of},
};

/// The number of factors of two credited to zero.
const MOST_TWOS: u32 = 62;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Facts {
    /// What setting each index bit adds; bytes, for a pointer. Zero for an opaque bit.
    pub(super) steps: SmallVec<[i64; 8]>,
    /// The index bits whose effect is unknown.
    pub(super) opaque: u32,
    /// The factors of two in `rest`.
    pub(super) twos: u32,
    /// `rest`, if it is one known number.
    pub(super) origin: Option<i64>,
    pub non_negative: bool,
    /// Opaque bits that counted up until a remainder was taken, which may wrap between any two elements.
    pub(super) wrapping: u32,
    /// The parameters whose unknown divisibility may be holding `twos` down.
    pub(super) suspects: u64,
    /// The parameters that a pointer may come from.
    pub roots: u64,
}

pub(super) fn twos_in(number: i64) -> u32 {
    number.trailing_zeros().min(MOST_TWOS)
}

impl Facts {
    pub(super) fn unknown(count: u32) -> Self {
        Self {
            steps: SmallVec::from_elem(0, count.ilog2() as usize),
            opaque: count - 1,
            ..Self::default()
        }
    }

    pub(super) fn constant(count: u32, value: i64) -> Self {
        Self {
            opaque: 0,
            twos: twos_in(value),
            origin: Some(value),
            non_negative: value >= 0,
            ..Self::unknown(count)
        }
    }

    pub(super) fn range(count: u32, start: i64) -> Self {
        Self {
            steps: (0..count.ilog2()).map(|bit| 1 << bit).collect(),
            ..Self::constant(count, start)
        }
    }

    fn indexed_steps(&self) -> impl Iterator<Item = (u32, i64)> {
        self.steps.iter().enumerate().map(|(bit, &step)| (1 << bit, step))
    }

    /// The index bits on which the value may depend.
    pub(crate) fn varying(&self) -> u32 {
        self.indexed_steps()
            .filter(|&(_, step)| step != 0)
            .fold(self.opaque, |mask, (bit, _)| mask | bit)
    }

    /// The value of every element, if it is one known number.
    pub(crate) fn value(&self) -> Option<i64> {
        self.origin.filter(|_| self.varying() == 0)
    }

    /// The factors of two in every element whose index has none of the bits in `mask`.
    pub(crate) fn twos_outside(&self, mask: u32) -> u32 {
        self.indexed_steps()
            .filter(|(bit, _)| bit & mask == 0)
            .fold(self.twos, |twos, (_, step)| twos.min(twos_in(step)))
    }

    /// The index bits that step by `unit`, twice that, and so on.
    pub(super) fn run(&self, unit: i64) -> Bases {
        (0..self.steps.len())
            .map_while(|at| Some(self.indexed_steps().find(|&(_, step)| step == unit << at)?.0))
            .collect()
    }

    /// The low bits of `axis` along which the value counts up by `unit`.
    pub(super) fn run_along(&self, shape: &[u32], axis: usize, unit: i64) -> u32 {
        let counting = |&(at, bit): &(usize, u32)| self.steps[bit.ilog2() as usize] == unit << at;
        bits_of(axis_mask(shape, axis))
            .enumerate()
            .take_while(counting)
            .fold(0, |mask, (_, bit)| mask | bit)
    }

    /// Contiguity, divisibility and constancy along `axis`, as Triton defines them.
    pub(crate) fn along(&self, shape: &[u32], axis: usize, unit: i64) -> [u32; 3] {
        let run = self.run_along(shape, axis, unit);
        let constant = bits_of(axis_mask(shape, axis))
            .take_while(|bit| self.varying() & bit == 0)
            .count();
        [
            1 << run.count_ones(),
            1 << self.twos_outside(run).min(30),
            1 << constant,
        ]
    }

    /// Forgets the steps of the bits in `mask`.
    pub(super) fn blur(mut self, mask: u32) -> Self {
        self.twos = self.twos_outside(!mask);
        for bit in bits_of(mask) {
            self.steps[bit.ilog2() as usize] = 0;
        }
        self.opaque |= mask;
        self.origin = self.origin.filter(|_| mask == 0);
        self
    }

    /// The facts of a tensor with `count` elements, whose element `i` is this one's element `source(i)`.
    pub(super) fn reindexed(&self, count: u32, source: impl Fn(u32) -> u32) -> Self {
        let pull = |mask: u32| bits_of(count - 1).filter(|&bit| source(bit) & mask != 0).sum();
        let step = |bit| source(bit).checked_ilog2().map_or(0, |from| self.steps[from as usize]);
        let steps = bits_of(count - 1).map(step).collect();
        Self {
            steps,
            opaque: pull(self.opaque),
            wrapping: pull(self.wrapping),
            ..*self
        }
    }

    /// The result of an op of which it is known only that equal operands give equal results.
    pub(super) fn any_function<'a>(count: u32, operands: impl Iterator<Item = &'a Self>) -> Self {
        operands.fold(
            Self {
                opaque: 0,
                ..Self::unknown(count)
            },
            |result, operand| Self {
                opaque: result.opaque | operand.varying(),
                suspects: result.suspects | operand.suspects,
                roots: result.roots | operand.roots,
                ..result
            },
        )
    }

    fn any_function_of(&self, other: &Self) -> Self {
        Self::any_function(1 << self.steps.len(), [self, other].into_iter())
    }

    pub(super) fn add(&self, other: &Self) -> Self {
        let opaque = self.opaque | other.opaque;
        let a = self.clone().blur(opaque);
        let b = other.clone().blur(opaque);
        let origin = a.origin.zip(b.origin).map(|(a, b)| a.wrapping_add(b));
        Self {
            steps: a.steps.iter().zip(&b.steps).map(|(a, b)| a.wrapping_add(*b)).collect(),
            opaque,
            twos: origin.map_or(a.twos.min(b.twos), twos_in),
            origin,
            non_negative: a.non_negative && b.non_negative,
            wrapping: a.wrapping | b.wrapping,
            suspects: a.suspects | b.suspects,
            roots: a.roots | b.roots,
        }
    }

    pub(super) fn scale(&self, factor: i64) -> Self {
        Self {
            steps: self.steps.iter().map(|step| step.wrapping_mul(factor)).collect(),
            twos: (self.twos + twos_in(factor)).min(MOST_TWOS),
            origin: self.origin.map(|origin| origin.wrapping_mul(factor)),
            // A factor this large belongs to a hash, which is meant to wrap.
            non_negative: self.non_negative && (0..=1 << 24).contains(&factor),
            ..*self
        }
    }

    pub(super) fn multiply(&self, other: &Self) -> Self {
        match (self.value(), other.value()) {
            (_, Some(factor)) => self.scale(factor),
            (Some(factor), _) => other.scale(factor),
            _ => Self {
                twos: (self.twos_outside(0) + other.twos_outside(0)).min(MOST_TWOS),
                non_negative: self.non_negative && other.non_negative,
                ..self.any_function_of(other)
            },
        }
    }

    /// Splits the value into a multiple of `2^twos` and a remainder that only known steps make, for the greatest
    /// `twos` up to `limit`. Returns it with the bits of those steps. Along them, no carry reaches the multiple.
    fn low_part(&self, limit: u32) -> (u32, u32) {
        let split = |twos: u32| {
            let low = self.indexed_steps().filter(|&(_, step)| twos_in(step) < twos);
            let (mask, sum) = low.fold((0, 0u64), |(mask, sum), (bit, step)| {
                (mask | bit, sum.saturating_add(step as u64))
            });
            (sum < 1 << twos).then_some((twos, mask))
        };
        (1..=limit.min(self.twos).min(30))
            .rev()
            .find_map(split)
            .unwrap_or((0, 0))
    }

    /// `self < bound`, or its negation.
    pub(super) fn less_than(&self, bound: &Self, scalar: Scalar) -> Self {
        let (_, low) = self.low_part(bound.twos_outside(0).min(scalar.bits() - 1));
        Self {
            opaque: self.varying() & !low | bound.varying(),
            ..self.any_function_of(bound)
        }
    }

    /// The quotient, rounded down.
    pub(super) fn floor_quotient(&self, divisor: &Self) -> Self {
        let (twos, low) = self.low_part(divisor.twos_outside(0));
        let mut result = Self {
            opaque: self.varying() & !low | divisor.varying(),
            ..self.any_function_of(divisor)
        };
        if divisor.value() == Some(1 << twos) {
            result.steps = self
                .indexed_steps()
                .map(|(bit, step)| if bit & low == 0 { step >> twos } else { 0 })
                .collect();
            (result.opaque, result.twos, result.origin) =
                (self.opaque, self.twos - twos, self.origin.map(|at| at >> twos));
        }
        Self {
            non_negative: self.non_negative,
            ..result
        }
    }

    /// What is left by [`Self::floor_quotient`].
    pub(super) fn floor_remainder(&self, divisor: &Self) -> Self {
        let (twos, low) = self.low_part(divisor.twos_outside(0));
        let mut result = self.wrapped_remainder(divisor);
        let kept = low & !divisor.varying();
        if kept == low {
            result.steps = self
                .indexed_steps()
                .map(|(bit, step)| if bit & kept != 0 { step } else { 0 })
                .collect();
            (result.opaque, result.wrapping, result.twos) = (result.opaque & !kept, result.wrapping & !kept, twos);
            if divisor.value() == Some(1 << twos) {
                (result.opaque, result.wrapping, result.twos, result.origin) = (0, 0, MOST_TWOS, Some(0));
            }
        }
        Self {
            non_negative: self.non_negative,
            ..result
        }
    }

    /// A remainder whose dividend may be negative: rounding toward zero then breaks runs.
    pub(super) fn wrapped_remainder(&self, divisor: &Self) -> Self {
        Self {
            twos: self.twos_outside(0).min(divisor.twos_outside(0)),
            wrapping: self.wrapping | crate::layout::union(&self.run(1)),
            ..self.any_function_of(divisor)
        }
    }

    /// The facts after reading the low bits as `scalar` and extending them, where any carry may wrap.
    pub(super) fn extended_with_wrap(&self, scalar: Scalar) -> Self {
        let (_, low) = self.low_part(scalar.bits() - 1);
        Self {
            origin: None,
            ..self.clone().blur(self.varying() & !low)
        }
    }

    /// What holds of both, where the choice between them may differ along the index bits in `mixed`.
    pub(super) fn either(&self, other: &Self, mixed: u32) -> Self {
        let differing = self
            .indexed_steps()
            .zip(&other.steps)
            .filter(|((_, a), b)| a != *b)
            .map(|((bit, _), _)| bit);
        let opaque = differing.fold(self.opaque | other.opaque | mixed, |mask, bit| mask | bit);
        let a = self.clone().blur(opaque);
        let b = other.clone().blur(opaque);
        Self {
            twos: a.twos.min(b.twos),
            origin: a.origin.filter(|_| a.origin == b.origin),
            non_negative: a.non_negative && b.non_negative,
            wrapping: a.wrapping | b.wrapping,
            suspects: a.suspects | b.suspects,
            roots: a.roots | b.roots,
            ..a
        }
    }

    /// Brings the numbers back into the range of `scalar`.
    pub(super) fn wrapped_to(mut self, scalar: Scalar) -> Self {
        self.steps
            .iter_mut()
            .for_each(|step| *step = scalar.signed(*step as u64));
        self.origin = self.origin.map(|origin| scalar.signed(origin as u64));
        // Index arithmetic is taken not to overflow 32 bits, but narrower integers wrap in earnest.
        self.non_negative &= scalar.bits() >= 32;
        if let Some(origin) = self.origin {
            let reach = |sign: i64| {
                self.steps
                    .iter()
                    .filter(|step| step.signum() == sign)
                    .map(|&step| i128::from(step))
                    .sum::<i128>()
            };
            let least = i128::from(origin) + reach(-1);
            let most = i128::from(origin) + reach(1);
            self.non_negative = least >= 0 && most <= i128::from(scalar.mask() >> 1);
        }
        self
    }
}
