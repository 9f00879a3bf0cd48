//! The ends of a kernel's indices.
//!
//! A mask `i < n` says that tensors indexed by `i` end at `n`. That holds for an access with no such mask too, which is
//! how a forgotten mask comes to fault.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    expr::{Atom, Expr, Operation, Term},
    symbol::Comparison,
    trace::{Access, Effect, Loop, Trace},
};

/// `index < limit`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bound {
    /// It counts from zero or more.
    pub index: Expr,
    /// The same for all the elements of a tile.
    pub limit: Expr,
}

/// How the kernel shows a bound. The earlier say more about a size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// A mask, or something else by which the kernel allows for a last block that is not full.
    Mask,
    /// Any other comparison, such as that of a `where`.
    Comparison,
    /// A loop that steps through the index by blocks.
    BlockedLoop,
    Loop,
}

/// An access, cut down to the elements that lie within the kernel's tensors.
pub(crate) struct Footprint<'t> {
    pub access: &'t Access,
    pub offset: Expr,
    /// Its own.
    pub bounds: Vec<Bound>,
}

pub(crate) struct Bounds {
    pub all: BTreeSet<(Evidence, Bound)>,
    /// The limits that hold for every access, by [`Bound::pattern`].
    shared: BTreeMap<Expr, Expr>,
}

impl Bound {
    /// The bounds that a comparison sets: none for `row >= column`, and two for `i < min(m, n)`.
    pub(crate) fn read(comparison: &Comparison) -> Vec<Self> {
        let difference = &comparison.difference;
        let minima = difference.terms().filter_map(|term| match term {
            Term {
                coefficient: -1,
                atoms: [atom @ Atom::Binary(Operation::Min, left, right)],
            } => Some((atom, [left, right])),
            _ => None,
        });
        if let [(minimum, sides)] = minima.collect::<Vec<_>>()[..] {
            let rest = difference.clone() + minimum.clone().into();
            let against = |side: &Expr| Comparison {
                difference: rest.clone() - side.clone(),
                ..*comparison
            };
            return sides.into_iter().flat_map(|side| Self::read(&against(side))).collect();
        }

        let rising = difference.filter(|term| !term.is_fixed() && term.coefficient > 0);
        let falling = difference.terms().filter(|_| has_lane(&rising)).filter_map(trips_to_go);
        let index = falling.fold(rising.clone(), |index, to_go| index + to_go);
        let mut limit = index.clone() - difference.clone();
        let is_per_tile =
            |term: Term| term.is_fixed() || !term.contains(&Atom::is_lane) && term.contains(&Atom::is_loaded);
        if index.constant().is_some() || !limit.terms().all(is_per_tile) {
            return Vec::new();
        }
        // In `i <= n`, the size is still `n`, and the comparison is a slip.
        let size = limit.clone() - 1.into();
        let is_product = |term: Term| term.coefficient == 1 && term.parameters().count() == term.atoms.len().max(1);
        if comparison.inclusive && has_lane(&index) && size.terms().count() == 1 && size.terms().all(is_product) {
            limit = size;
        }
        vec![Self { index, limit }]
    }

    /// The index, whichever axis of a tile it lies along.
    pub(crate) fn pattern(&self) -> Expr {
        self.index.with_axes(&|_| 0)
    }

    /// Whether the index differs between programs or trips, so that one tile does not cover it.
    pub(crate) fn spans_tiles(&self) -> bool {
        let is_counter = |atom: &Atom| matches!(atom, Atom::ProgramId(_) | Atom::Trip { .. });
        // The column of a flat index, `i % width`, starts over within each tile.
        let starts_over =
            |atom: &Atom| matches!(atom, Atom::Binary(Operation::Rem, ..)) && atom.contains(&Atom::is_lane);
        let mut atoms = self.index.terms().flat_map(|term| term.atoms);
        atoms.any(|atom| atom.contains(&is_counter) && !starts_over(atom))
    }
}

/// For a loop that runs backwards: `-64 * trip` as `64 * (count - 1 - trip)`, which is not negative.
fn trips_to_go(term: Term) -> Option<Expr> {
    let [trip @ Atom::Trip { count, .. }] = term.atoms else {
        return None;
    };
    let to_go = count.clone() - 1.into() - trip.clone().into();
    (term.coefficient < 0).then(|| to_go * term.coefficient.wrapping_neg().into())
}

fn has_lane(index: &Expr) -> bool {
    index.terms().any(|term| term.lane_size().is_some())
}

fn lanes(expr: &Expr) -> BTreeSet<&Atom> {
    expr.atoms().into_iter().filter(|atom| atom.is_lane()).collect()
}

/// Cuts each index within `offset` off at its limit.
pub(crate) fn clamp(offset: &Expr, bounds: &[Bound]) -> Expr {
    let mut ordered: Vec<&Bound> = bounds.iter().collect();
    // A bound on a whole index must come before one on a part of it, which would hide the whole.
    tiny_sort::stable::sort_by_key(&mut ordered, |bound| Reverse(bound.index.atoms().len()));
    ordered
        .into_iter()
        .fold(offset.clone(), |offset, bound| clamp_one(&offset, bound, Whose::Own))
}

#[derive(Clone, Copy, PartialEq)]
enum Whose {
    Own,
    /// Another access's bound. It yields to those that are already there.
    Shared,
}

fn clamp_one(offset: &Expr, bound: &Bound, whose: Whose) -> Expr {
    let clamp_within = |atom: &Atom| match atom {
        Atom::Binary(Operation::Below, ..) if whose == Whose::Shared || !bound.index.contains(&Atom::is_lane) => {
            atom.clone()
        }
        Atom::Binary(operation, left, right) => Atom::Binary(*operation, clamp_one(left, bound, whose), right.clone()),
        Atom::Loaded { parameter, offset } => Atom::Loaded {
            parameter: *parameter,
            offset: clamp_one(offset, bound, whose),
        },
        _ => atom.clone(),
    };
    let mut rest = offset.clone();
    let mut clamped = Expr::default();
    for stride in offset.strides_of(&bound.index) {
        if whose == Whose::Own || !is_whole_row(offset, &bound.index, &stride) {
            let below = Atom::Binary(Operation::Below, bound.index.clone(), bound.limit.clone());
            rest = rest - stride.clone() * bound.index.clone();
            clamped = clamped + stride * below.into();
        }
    }
    rest.substitute(&clamp_within) + clamped
}

/// Whether `index` is a lone lane that `offset` shows to be used in full, as in `row * 64 + arange(0, 64)`.
fn is_whole_row(offset: &Expr, index: &Expr, stride: &Expr) -> bool {
    let Some(&Atom::Lane { size, .. }) = index.atom() else {
        return false;
    };
    let row = stride.clone() * i64::from(size).into();
    offset.terms().any(|term| !term.is_fixed() && term.stride() == row)
}

impl Bounds {
    pub(crate) fn new(trace: &Trace) -> Self {
        let mut bounds = Self {
            all: BTreeSet::new(),
            shared: BTreeMap::new(),
        };
        for access in &trace.accesses {
            let own: Vec<Bound> = access.guards.iter().flat_map(Bound::read).collect();
            for guard in &access.guards {
                // A kernel that handles both sides of a comparison is joining two tensors, and does not end there.
                let other_side = guard.negated().difference;
                let is_seam = trace.comparisons.iter().any(|other| other.difference == other_side);
                for bound in Bound::read(guard) {
                    if !is_seam && !is_ambiguous(&bound, access, &own) {
                        bounds.share(&bound);
                    }
                    bounds.all.insert((Evidence::Mask, bound));
                }
            }
        }
        trace
            .unused_comparisons
            .iter()
            .flat_map(Bound::read)
            .for_each(|bound| bounds.add_mask(bound));
        for bound in wraps(trace) {
            if !bounds.shared.contains_key(&bound.pattern()) {
                bounds.add_mask(bound);
            }
        }
        bounds.all.extend(
            trace
                .comparisons
                .iter()
                .flat_map(Bound::read)
                .map(|bound| (Evidence::Comparison, bound)),
        );
        trace.loops.iter().for_each(|each| bounds.add_loop(each));
        bounds
    }

    /// Adds a bound that holds for every access, as a mask's does.
    pub(crate) fn add_mask(&mut self, bound: Bound) {
        self.share(&bound);
        self.all.insert((Evidence::Mask, bound));
    }

    fn add_loop(&mut self, each: &Loop) {
        let counter = each.lower.clone() + each.step.clone() * each.trip.clone();
        let plain = Bound::read(&Comparison::less(counter.clone(), each.upper.clone()));
        self.all.extend(plain.into_iter().map(|bound| (Evidence::Loop, bound)));

        // `range(0, k, 64)` and `range(cdiv(k, 64))` both cover `k` in blocks of 64.
        let (start, block, end) = match (each.step.constant(), each.upper.atom()) {
            (Some(1), Some(Atom::Binary(Operation::Div, dividend, divisor))) => {
                let block = divisor
                    .constant()
                    .filter(|block| dividend.constant_term().wrapping_add(1) == *block);
                (
                    counter * divisor.clone(),
                    block,
                    dividend.filter(|term| !term.atoms.is_empty()),
                )
            }
            (step, _) => (counter, step, each.upper.clone()),
        };
        let Some(size) = block
            .and_then(|block| u32::try_from(block).ok())
            .filter(|&size| size > 1)
        else {
            return;
        };
        for bound in Bound::read(&Comparison::less(start + Atom::Lane { axis: 0, size }.into(), end)) {
            if bound.limit.constant().is_none() {
                self.share(&bound);
                self.all.insert((Evidence::BlockedLoop, bound));
            }
        }
    }

    /// Of two limits on one index, tensors that have neither mask are given the larger.
    fn share(&mut self, bound: &Bound) {
        if !has_lane(&bound.index) || lanes(&bound.index).len() != 1 {
            return;
        }
        let limit = self
            .shared
            .entry(bound.pattern())
            .or_insert_with(|| bound.limit.clone());
        if *limit != bound.limit {
            *limit = Expr::binary(Operation::Max, limit.clone(), bound.limit.clone());
        }
    }

    pub(crate) fn footprint<'t>(&self, access: &'t Access) -> Footprint<'t> {
        let bounds: Vec<Bound> = access.guards.iter().flat_map(Bound::read).collect();
        // A bound on a tile's start, as in `while start < n`, would hide the whole index from the shared ones.
        let (on_elements, on_tiles): (Vec<Bound>, _) = bounds
            .iter()
            .cloned()
            .partition(|bound| bound.index.contains(&Atom::is_lane));
        let mut offset = clamp(&access.offset, &on_elements);
        let mut shared: Vec<_> = self.shared.iter().collect();
        tiny_sort::stable::sort_by_key(&mut shared, |(pattern, _)| Reverse(pattern.atoms().len()));
        for lane in lanes(&access.offset) {
            let &Atom::Lane { axis, .. } = lane else { continue };
            // A lone lane could be any index of its size. One that this access has a guard for is not the same.
            let is_guarded = access
                .guards
                .iter()
                .any(|guard| guard.difference.contains(&|atom| atom == lane));
            for &(pattern, limit) in shared
                .iter()
                .filter(|(pattern, _)| !is_guarded || pattern.atom().is_none())
            {
                let bound = Bound {
                    index: pattern.with_axes(&|_| axis),
                    limit: limit.clone(),
                };
                offset = clamp_one(&offset, &bound, Whose::Shared);
            }
        }
        Footprint {
            access,
            offset: clamp(&offset, &on_tiles),
            bounds,
        }
    }
}

impl Footprint<'_> {
    pub(crate) fn writes(&self) -> bool {
        self.access.effect != Effect::Load
    }
}

/// Whether `bound` is on a lone lane, and `access` leaves another of the same size unmasked. Elsewhere the two could not
/// be told apart.
fn is_ambiguous(bound: &Bound, access: &Access, own: &[Bound]) -> bool {
    let is_twin = |lane: &Atom| Expr::from(lane.clone()).with_axes(&|_| 0) == bound.pattern();
    let is_masked = |lane: &Atom| own.iter().any(|bound| bound.index.contains(&|atom| atom == lane));
    lanes(&access.offset)
        .into_iter()
        .any(|lane| is_twin(lane) && !is_masked(lane))
}

/// The bounds that a kernel keeps to with no mask, by `i % m` or `min(i, m - 1)`.
fn wraps(trace: &Trace) -> BTreeSet<Bound> {
    let atoms: BTreeSet<&Atom> = trace.accesses.iter().flat_map(|access| access.offset.atoms()).collect();
    // With its quotient, a remainder splits an index into two.
    let is_split = |index: &Expr| {
        atoms
            .iter()
            .any(|atom| matches!(atom, Atom::Binary(Operation::Div, dividend, _) if dividend == index))
    };
    let comparisons = atoms.iter().filter_map(|atom| match atom {
        Atom::Binary(Operation::Rem, index, size) if size.constant().is_none() && !is_split(index) => {
            Some(Comparison::less(index.clone(), size.clone()))
        }
        Atom::Binary(Operation::Min, index, last) if last.constant().is_none() => {
            Some(Comparison::less(index.clone(), last.clone() + 1.into()))
        }
        _ => None,
    });
    comparisons
        .flat_map(|comparison| Bound::read(&comparison))
        .filter(|bound| has_lane(&bound.index))
        .collect()
}
