//! Values for the integer parameters, other than strides.
//!
//! A size that a mask compares with ends partway through a block, so that the mask matters. Any other is a whole number
//! of blocks, as the kernel takes for granted.

use std::collections::BTreeSet;

use super::{
    Kernel,
    evaluate::{Extent, Point, solve, value_with},
    roles::Roles,
};
use crate::{
    Scalar,
    indices::{
        bounds::{Bound, Evidence},
        expr::{Atom, Expr, Operation, Term},
    },
};

/// For a parameter that counts something of which nothing more is known, such as heads.
const SMALL_COUNT: i64 = 3;
/// For one that has no part in any address, such as a seed.
const PLAIN_VALUE: i64 = 7;
/// How many eighths of its last block a size fills. Sizes take these in turn, so that they differ.
const EIGHTHS_OF_LAST_BLOCK: [i64; 3] = [3, 5, 1];
/// Likewise where there is one block, which a host would have chosen to be over half full.
const EIGHTHS_OF_ONLY_BLOCK: [i64; 3] = [7, 5, 6];
/// Factors that would make a size a multiple of more than this are passed over.
const LARGEST_GRANULE: i64 = 1 << 16;

/// How a size lies against the blocks that cover it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    /// It ends within a block.
    Ragged,
    /// A mask compares with it, but what must divide it makes it fill its last block.
    ForcedWhole,
    /// No mask compares with it.
    Whole,
}

pub(super) struct Sizes {
    /// By parameter. Strides are still `None`.
    pub integers: Vec<Option<i64>>,
    pub fits: Vec<(usize, Fit)>,
}

/// Completes `given`. `blocks` is how many blocks each size should reach into.
pub(super) fn choose(kernel: &Kernel, given: &[Option<i64>], blocks: i64) -> Sizes {
    let mut chooser = Chooser::new(kernel, given, blocks);
    let roles = Roles::new(kernel, &chooser.atoms);
    for &parameter in &roles.offsets {
        chooser.sizes.integers[parameter].get_or_insert(0);
    }
    while chooser.choose_one() {}
    for (at, parameter) in kernel.parameters.iter().enumerate() {
        let is_open = !parameter.pointer && !parameter.scalar.is_float() && chooser.sizes.integers[at].is_none();
        if is_open && !roles.strides.contains(&at) {
            let value = match parameter.scalar {
                Scalar::I1 => (parameter.divisibility <= 1).into(),
                _ if roles.sizes.contains(&at) => chooser.default(at),
                _ if kernel.trace.unused_parameters.contains(&at) => kernel.granule(at),
                _ => round_up(PLAIN_VALUE, kernel.granule(at)),
            };
            chooser.sizes.integers[at] = Some(value);
        }
    }
    chooser.sizes
}

struct Chooser<'k> {
    kernel: &'k Kernel,
    /// Every atom of every offset and bound.
    atoms: BTreeSet<&'k Atom>,
    /// The most telling first.
    bounds: Vec<&'k (Evidence, Bound)>,
    blocks: i64,
    sizes: Sizes,
}

impl<'k> Chooser<'k> {
    fn new(kernel: &'k Kernel, given: &[Option<i64>], blocks: i64) -> Self {
        let offsets = kernel.trace.accesses.iter().map(|access| &access.offset);
        let sides = kernel
            .bounds
            .all
            .iter()
            .flat_map(|(_, bound)| [&bound.index, &bound.limit]);
        let atoms = offsets.chain(sides).flat_map(Expr::atoms).collect();
        let mut bounds: Vec<_> = kernel.bounds.all.iter().collect();
        // A size must fit the smallest tile that has to hold all of it, and else reach past the largest.
        tiny_sort::stable::sort_by_key(&mut bounds, |(evidence, bound)| {
            let tile = bound.index.terms().filter_map(Term::lane_size).max();
            let size_order = tile.map(|size| if bound.spans_tiles() { -size } else { size });
            (tile.is_none(), *evidence, bound.spans_tiles(), size_order)
        });
        Self {
            kernel,
            atoms,
            bounds,
            blocks,
            sizes: Sizes {
                integers: given.to_vec(),
                fits: Vec::new(),
            },
        }
    }

    fn point(&self) -> Point<'_> {
        Point {
            extent: Extent::FirstTile,
            ..Point::new(&self.sizes.integers, &self.kernel.contents)
        }
    }

    fn open(&self, parameters: impl IntoIterator<Item = usize>) -> Vec<usize> {
        parameters
            .into_iter()
            .filter(|&at| self.sizes.integers[at].is_none())
            .collect()
    }

    /// Gives one more parameter of a limit its value. False if there is none left.
    fn choose_one(&mut self) -> bool {
        let mut blocker = None;
        for &(evidence, bound) in &self.bounds {
            let in_limit = self.open(bound.limit.parameters());
            let Some((&parameter, others)) = in_limit.split_last() else {
                continue;
            };
            let strides = bound.index.terms().flat_map(Term::parameters);
            let strides = strides.chain(bound.index.filter(|term| term.contains(&Atom::is_lane)).parameters());
            let divisors = self
                .divisors_of(bound)
                .into_iter()
                .flat_map(|divisor| divisor.parameters());
            let needed = self.open(others.iter().copied().chain(strides).chain(divisors));
            if let Some(needed) = needed.into_iter().find(|&needed| needed != parameter) {
                blocker = blocker.or(Some(needed));
                continue;
            }
            let (value, fit) = self
                .fit(*evidence, bound, parameter)
                .unwrap_or_else(|| (self.default(parameter), None));
            self.sizes.integers[parameter] = Some(value);
            self.sizes.fits.extend(fit.map(|fit| (parameter, fit)));
            return true;
        }
        let Some(blocker) = blocker else { return false };
        self.sizes.integers[blocker] = Some(self.default(blocker));
        true
    }

    /// A value for the one open parameter of a bound's limit.
    fn fit(&self, evidence: Evidence, bound: &Bound, parameter: usize) -> Option<(i64, Option<Fit>)> {
        let point = self.point();
        let block = self.block(bound)?;
        let granule = self.granule(bound, parameter);
        if let Some(size) = self.twins_size(bound).filter(|&size| size > block) {
            return Some((solve(point, &bound.limit, parameter, granule, size)?, None));
        }
        let step = self.step(bound).max(block);
        if block == 1 || evidence > Evidence::Comparison {
            let granule = lcm(granule, self.whole_granule(parameter));
            let steps = if is_shared_loop(bound) {
                2 * self.blocks + 1
            } else {
                self.blocks
            };
            let value = solve(point, &bound.limit, parameter, granule, step.saturating_mul(steps))?;
            return Some((value, (self.whole_granule(parameter) > 1).then_some(Fit::Whole)));
        }

        let turn = self.sizes.fits.len() % EIGHTHS_OF_LAST_BLOCK.len();
        let (full, eighths, most) = match bound.spans_tiles() {
            true => (step * (self.blocks - 1), EIGHTHS_OF_LAST_BLOCK[turn], i64::MAX),
            false => (0, EIGHTHS_OF_ONLY_BLOCK[turn], block),
        };
        let nearest = solve(
            point,
            &bound.limit,
            parameter,
            granule,
            full + (step * eighths / 8 + 1).min(step - 1),
        )?;
        let same_limit = self.bounds.iter().filter(|(_, other)| other.limit == bound.limit);
        let blocks = same_limit
            .filter_map(|(_, other)| self.block(other))
            .filter(|&block| granule % block != 0);
        let smallest_block = blocks.min().unwrap_or(block);
        let is_ragged = |&value: &i64| {
            let size = value_with(point, &bound.limit, parameter, value);
            size.is_some_and(|size| size > full.min(step) && size < most && size % smallest_block != 0)
        };
        // Equal sizes would hide one that is used in place of another.
        let is_taken = |value: &i64| {
            self.sizes
                .fits
                .iter()
                .any(|&(at, _)| self.sizes.integers[at] == Some(*value))
        };
        let far = round_up(step, granule);
        let candidates = [0, -granule, granule, far, -far].map(|distance| nearest + distance);
        Some(match candidates.into_iter().filter(is_ragged).min_by_key(is_taken) {
            Some(value) => (value, Some(Fit::Ragged)),
            None => (nearest, Some(Fit::ForcedWhole)),
        })
    }

    /// How much of an index one tile covers.
    fn block(&self, bound: &Bound) -> Option<i64> {
        let per_element = |term: Term| term.contains(&Atom::is_lane) || term.atoms.iter().any(Atom::is_loaded);
        self.point().range(&bound.index.filter(per_element))?.len()
    }

    /// How far an index moves from one program or trip to the next, whichever is further.
    fn step(&self, bound: &Bound) -> i64 {
        let stride = |term: Term| self.point().value(&term.stride());
        let is_counter = |term: &Term| match term.index().atom() {
            Some(Atom::Trip { .. }) => !is_shared_loop(bound),
            atom => matches!(atom, Some(Atom::ProgramId(_))),
        };
        let longest = bound.index.terms().filter(is_counter).filter_map(stride).max();
        longest
            .or_else(|| bound.index.terms().filter_map(stride).min())
            .unwrap_or(1)
    }

    /// The bounds on the same index of more than one tile, this one among them.
    fn twins(&self, bound: &Bound) -> impl Iterator<Item = &'k Bound> {
        let pattern = (bound.spans_tiles() && bound.index.contains(&Atom::is_lane)).then(|| bound.pattern());
        let all = self.bounds.iter().map(|&(_, other)| other);
        all.filter(move |other| pattern.as_ref().is_some_and(|pattern| other.pattern() == *pattern))
    }

    /// Tensors that one index runs through have one size. A limit that masks another index too is not copied, as it may
    /// stand here by mistake, which equal sizes would hide.
    fn twins_size(&self, bound: &Bound) -> Option<i64> {
        let masks = || {
            self.bounds
                .iter()
                .filter(|(evidence, _)| *evidence == Evidence::Mask)
                .map(|(_, mask)| mask)
        };
        let has_one_index =
            |twin: &&Bound| masks().all(|mask| mask.limit != twin.limit || mask.pattern() == twin.pattern());
        self.twins(bound)
            .filter(has_one_index)
            .find_map(|twin| self.point().value(&twin.limit))
    }

    /// The sizes of the inner dimensions, where the kernel splits a flat index: `w` and `w * h`, for `i // w % h`.
    fn divisors_of(&self, bound: &Bound) -> Vec<Expr> {
        fn period(dividend: &Expr, index: &Expr) -> Option<Expr> {
            match dividend.atom() {
                _ if dividend.with_axes(&|_| 0) == *index => Some(1.into()),
                Some(Atom::Binary(Operation::Div, inner, divisor)) => Some(period(inner, index)? * divisor.clone()),
                _ => None,
            }
        }
        let index = bound.pattern();
        let divisions = self.atoms.iter().filter_map(|atom| atom.division());
        divisions
            .filter_map(|(dividend, divisor)| Some(period(dividend, &index)? * divisor.clone()))
            .collect()
    }

    /// What must divide a size for every tensor that it measures to be dense.
    fn granule(&self, bound: &Bound, parameter: usize) -> i64 {
        let twins: Vec<&Bound> = self.twins(bound).chain([bound]).collect();
        let same_sizes = twins.iter().filter_map(|twin| twin.limit.atom()?.parameter());
        let periods = self
            .divisors_of(bound)
            .into_iter()
            .filter_map(|divisor| self.point().value(&divisor));
        let granule = same_sizes
            .map(|at| self.kernel.granule(at))
            .chain(periods)
            .fold(self.kernel.granule(parameter), lcm);

        // Rows that must start at a multiple of 16 have no gaps if 16 divides their length. Testing the mask comes first.
        let has_rows = |offset: &&Expr| {
            twins
                .iter()
                .any(|twin| offset.strides_of(&twin.index).contains(&1.into()))
        };
        let offsets = self
            .kernel
            .trace
            .accesses
            .iter()
            .map(|access| &access.offset)
            .filter(has_rows);
        let strides = offsets.flat_map(Expr::terms).flat_map(Term::parameters);
        let padded = strides.map(|stride| self.kernel.granule(stride)).fold(granule, lcm);
        if self.block(bound).is_some_and(|block| padded < block) {
            padded
        } else {
            granule
        }
    }

    /// What the kernel takes to divide a parameter, if it has no mask for it.
    fn whole_granule(&self, parameter: usize) -> i64 {
        let is_of_parameter = |term: &Term| term.parameters().eq([parameter]);
        let divisions = self.atoms.iter().filter_map(|atom| atom.division());
        let divisions =
            divisions.filter(|(dividend, _)| dividend.terms().any(|term| term.is_fixed() && is_of_parameter(&term)));
        let mut granule = divisions.filter_map(|(_, divisor)| divisor.constant()).fold(1, lcm);

        // In `head * seq * 64 + rows * 64`, `seq` holds whole tiles of rows.
        for offset in self.kernel.trace.accesses.iter().map(|access| &access.offset) {
            let Some(outer) = offset
                .terms()
                .filter(is_of_parameter)
                .map(|term| term.coefficient)
                .min()
            else {
                continue;
            };
            let inner = offset
                .terms()
                .filter(|term| term.coefficient == outer && term.atoms.len() == 1);
            granule = inner.filter_map(Term::lane_size).fold(granule, lcm);
        }
        granule
    }

    /// For a size that no bound settles.
    fn default(&self, parameter: usize) -> i64 {
        // In `pid * chunk + arange(0, 256) < n`, a chunk is one tile.
        let is_chunk = |term: Term| term.lane_size().is_none() && term.parameters().eq([parameter]);
        let chunked = self
            .bounds
            .iter()
            .filter(|(_, bound)| bound.index.terms().any(is_chunk));
        let chunk = chunked
            .filter_map(|(_, bound)| self.block(bound))
            .max()
            .filter(|&block| block > 1);
        let whole = self.whole_granule(parameter);
        let wanted = chunk.unwrap_or(if whole > 1 { whole * self.blocks } else { SMALL_COUNT });
        round_up(wanted, lcm(self.kernel.granule(parameter), whole))
    }
}

/// Whether the index is the counter of a loop whose trips are dealt out among the programs.
fn is_shared_loop(bound: &Bound) -> bool {
    let has = |test: fn(&Atom) -> bool| bound.index.terms().any(|term| term.atoms.iter().any(test));
    has(|atom| matches!(atom, Atom::ProgramId(_))) && has(Atom::is_trip) && !has(Atom::is_lane)
}

pub(super) fn round_up(value: i64, granule: i64) -> i64 {
    (value + granule - 1) / granule * granule
}

/// The least common multiple, or `granule` if that is too large or `factor` is not positive.
pub(super) fn lcm(granule: i64, factor: i64) -> i64 {
    fn gcd(a: i64, b: i64) -> i64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let multiple = (factor > 0).then(|| (granule / gcd(granule, factor)).saturating_mul(factor));
    multiple
        .filter(|&multiple| multiple <= LARGEST_GRANULE)
        .unwrap_or(granule)
}
