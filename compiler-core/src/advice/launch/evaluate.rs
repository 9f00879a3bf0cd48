//! The values that an expression takes in one program, by interval arithmetic.

use crate::{
    Contents,
    indices::{
        bounds::Footprint,
        expr::{Atom, Expr, Operation},
    },
};

/// No buffer is this long, so an interval that reaches it rests on something unknown.
pub(super) const UNBOUNDED: i64 = 1 << 40;

/// Both ends are included.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    const UNKNOWN: Self = Self { low: 0, high: i64::MAX };

    /// `None` if it would be empty.
    fn new(low: i64, high: i64) -> Option<Self> {
        (low <= high).then_some(Self { low, high })
    }

    fn point(value: i64) -> Self {
        Self {
            low: value,
            high: value,
        }
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    /// How many integers it holds, unless that is unknown.
    pub(super) fn len(self) -> Option<i64> {
        (self.low > -UNBOUNDED && self.high < UNBOUNDED).then(|| self.high - self.low + 1)
    }

    /// For an `operation` that is monotonic in each operand, and so has its extremes at their ends.
    fn combine(self, other: Self, operation: impl Fn(i64, i64) -> i64) -> Self {
        let with = |end| Self::point(operation(end, other.low)).hull(Self::point(operation(end, other.high)));
        with(self.low).hull(with(self.high))
    }

    fn remainder(self, divisor: Self) -> Self {
        let wraps = divisor.low != divisor.high || self.low / divisor.low != self.high / divisor.low;
        if wraps || self.low < 0 {
            Self {
                low: 0,
                high: self.high.clamp(0, divisor.high - 1),
            }
        } else {
            Self {
                low: self.low % divisor.low,
                high: self.high % divisor.low,
            }
        }
    }
}

/// How much of a program's work an expression ranges over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    /// The first trip of each loop.
    FirstTile,
    FirstElement,
}

/// One program of a launch, some of whose arguments may not be chosen yet.
#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
    /// By parameter: the value of each integer.
    pub integers: &'a [Option<i64>],
    /// By parameter: what each buffer holds.
    pub contents: &'a [Contents],
    pub grid: [u32; 3],
    pub program: [u32; 3],
    pub extent: Extent,
}

impl<'a> Point<'a> {
    pub(super) fn new(integers: &'a [Option<i64>], contents: &'a [Contents]) -> Self {
        Self {
            integers,
            contents,
            grid: [1; 3],
            program: [0; 3],
            extent: Extent::Whole,
        }
    }

    /// The one value of `expr`, if it has only one.
    pub(super) fn value(&self, expr: &Expr) -> Option<i64> {
        self.range(expr)
            .filter(|range| range.len() == Some(1))
            .map(|range| range.low)
    }

    /// `None` if it has no value here, as when a mask leaves no element or a loop makes no trip.
    pub(super) fn range(&self, expr: &Expr) -> Option<Interval> {
        let mut sum = Interval::point(0);
        for term in expr.terms() {
            let mut product = Interval::point(term.coefficient);
            for atom in term.atoms {
                product = product.combine(self.atom(atom)?, i64::saturating_mul);
            }
            sum = sum.combine(product, i64::saturating_add);
        }
        Some(sum)
    }

    /// The offsets that an access reaches, if it reaches any.
    pub(super) fn reach(&self, footprint: &Footprint) -> Option<Interval> {
        for bound in &footprint.bounds {
            if self.range(&bound.index)?.low >= self.range(&bound.limit)?.high {
                return None;
            }
        }
        self.range(&footprint.offset)
    }

    fn atom(&self, atom: &Atom) -> Option<Interval> {
        match atom {
            Atom::Parameter(at) => Some(self.integers[*at].map_or(Interval::UNKNOWN, Interval::point)),
            Atom::NumPrograms(axis) => Some(Interval::point(self.grid[*axis].into())),
            Atom::ProgramId(axis) => Some(Interval::point(self.program[*axis].into())),
            Atom::Lane { .. } if self.extent == Extent::FirstElement => Some(Interval::point(0)),
            Atom::Lane { size, .. } => Interval::new(0, i64::from(*size) - 1),
            Atom::Trip { .. } if self.extent != Extent::Whole => Some(Interval::point(0)),
            Atom::Trip { count, .. } => Interval::new(0, self.range(count)?.high.saturating_sub(1)),
            Atom::Loaded { parameter, offset } => self.loaded(self.contents[*parameter], offset),
            Atom::Binary(Operation::Either, left, right) => self
                .range(left)
                .into_iter()
                .chain(self.range(right))
                .reduce(Interval::hull),
            Atom::Binary(operation, left, right) => binary(*operation, self.range(left)?, self.range(right)?),
            Atom::Unknown(_) => Some(Interval::UNKNOWN),
        }
    }

    fn loaded(&self, contents: Contents, offset: &Expr) -> Option<Interval> {
        match contents {
            Contents::Zeros => Some(Interval::point(0)),
            Contents::Fill(value) => Some(Interval::point(value as i64)),
            Contents::Uniform { low, high } => Interval::new(low, high.saturating_sub(1)),
            Contents::Ramp { first, step } => {
                // A mask leaves out the elements before the buffer, and gives something harmless in their place.
                let at = self.range(offset).unwrap_or(Interval::point(0));
                Some(at.combine(Interval::point(step), |at, step| {
                    at.max(0).saturating_mul(step).saturating_add(first)
                }))
            }
            Contents::Normal => Some(Interval::UNKNOWN),
        }
    }

    /// The programs of the grid or, if they are many, those at its two ends.
    pub(super) fn programs(self) -> impl Iterator<Item = Self> {
        const AT_EACH_END: u128 = 512;
        let [x, y, z] = self.grid.map(u128::from);
        let total = x * y * z;
        let first = 0..total.min(AT_EACH_END);
        let last = total.saturating_sub(AT_EACH_END).max(first.end)..total;
        let id = move |flat: u128| [flat % x, flat / x % y, flat / x / y].map(|along| along as u32);
        first.chain(last).map(move |flat| Self {
            program: id(flat),
            ..self
        })
    }

    /// The values of `expr` in the whole launch.
    pub(super) fn range_over_grid(self, expr: &Expr) -> Option<Interval> {
        self.programs()
            .filter_map(|point| point.range(expr))
            .reduce(Interval::hull)
    }
}

fn binary(operation: Operation, left: Interval, right: Interval) -> Option<Interval> {
    let divisor = || Interval::new(right.low.max(1), right.high);
    match operation {
        Operation::Div if left.len().is_none() => Some(Interval::UNKNOWN),
        Operation::Div => Some(left.combine(divisor()?, |dividend, divisor| dividend / divisor)),
        Operation::Rem => Some(left.remainder(divisor()?)),
        Operation::Min => Some(left.combine(right, i64::min)),
        Operation::Max => Some(left.combine(right, i64::max)),
        Operation::Either => Some(left.hull(right)),
        Operation::Below => Interval::new(left.low, left.high.min(right.high.saturating_sub(1))),
    }
}

/// The least number from 1 to `most` that passes `test`, which all the larger ones must pass too.
pub(super) fn least(most: i64, test: impl Fn(i64) -> bool) -> Option<i64> {
    let powers_of_two = std::iter::successors(Some(1i64), |power| power.checked_mul(2));
    let mut passes = powers_of_two
        .take_while(|&power| power <= most)
        .find(|&power| test(power))?;
    let mut fails = passes / 2;
    while passes - fails > 1 {
        let middle = fails.midpoint(passes);
        if test(middle) { passes = middle } else { fails = middle }
    }
    Some(passes)
}

/// The least multiple of `granule` that, as the value of `parameter`, makes `expr` at least `target`.
pub(super) fn solve(point: Point, expr: &Expr, parameter: usize, granule: i64, target: i64) -> Option<i64> {
    let reaches = |count| value_with(point, expr, parameter, count * granule).is_some_and(|value| value >= target);
    least(i64::from(i32::MAX) / granule, reaches).map(|count| count * granule)
}

/// The value of `expr` if `parameter` were `value`.
pub(super) fn value_with(point: Point, expr: &Expr, parameter: usize, value: i64) -> Option<i64> {
    let mut integers = point.integers.to_vec();
    integers[parameter] = Some(value);
    Point {
        integers: &integers,
        ..point
    }
    .value(expr)
}
