//! How many programs lie along each axis of the grid.

use std::collections::BTreeSet;

use super::{
    Kernel,
    evaluate::{Extent, Point, least},
};
use crate::indices::{
    bounds::Footprint,
    expr::{Atom, Expr, Operation},
};

/// Along an axis to which nothing sets an end.
const SEVERAL: i64 = 3;
const MOST_PROGRAMS: i64 = 1 << 30;
/// How far to look for the program at which a split id starts over.
const LONGEST_PERIOD: i64 = 1 << 12;

/// `lengths` has, by parameter, those of the buffers that are settled already.
pub(super) fn choose(kernel: &Kernel, footprints: &[Footprint], point: Point, lengths: &[Option<i64>]) -> [u32; 3] {
    [0, 1, 2].map(|axis| {
        Axis {
            kernel,
            footprints,
            point,
            lengths,
            axis,
        }
        .programs() as u32
    })
}

struct Axis<'a> {
    kernel: &'a Kernel,
    footprints: &'a [Footprint<'a>],
    point: Point<'a>,
    lengths: &'a [Option<i64>],
    axis: usize,
}

impl Axis<'_> {
    fn programs(&self) -> i64 {
        let end = self.end_by_masks().into_iter().chain(self.end_of_groups()).min();
        let end = end.or_else(|| self.end_by_overlap()).or_else(|| self.end_of_buffers());
        let count = end.unwrap_or_else(|| self.free_count());
        // Programs that share out a loop's trips are given more than one each.
        let is_grid_size = |atom: &Atom| *atom == Atom::NumPrograms(self.axis);
        let is_persistent = self
            .kernel
            .trace
            .loops
            .iter()
            .any(|each| each.step.contains(&is_grid_size));
        if is_persistent && count > 2 {
            (count + 1) / 2
        } else {
            self.end_of_split().map_or(count, |end| end.min(count))
        }
    }

    /// The program with this id along the axis and 0 along the others, as the last of its grid.
    fn program(&self, id: i64, extent: Extent) -> Point<'_> {
        let mut point = Point { extent, ..self.point };
        point.program[self.axis] = id as u32;
        point.grid[self.axis] = id as u32 + 1;
        point
    }

    fn is_id(&self, atom: &Atom) -> bool {
        *atom == Atom::ProgramId(self.axis)
    }

    fn moves(&self, expr: &Expr) -> bool {
        expr.contains(&|atom| self.is_id(atom))
    }

    /// The accesses that differ along the axis.
    fn moving(&self) -> impl Iterator<Item = &Footprint<'_>> {
        let has_moving_bound = |footprint: &Footprint| footprint.bounds.iter().any(|bound| self.moves(&bound.index));
        self.footprints
            .iter()
            .filter(move |footprint| self.moves(&footprint.offset) || has_moving_bound(footprint))
    }

    /// The first program for which masks leave nothing to store or, failing that, nothing to load.
    fn end_by_masks(&self) -> Option<i64> {
        let end = |footprint| {
            let is_idle = |id| self.program(id, Extent::Whole).reach(footprint).is_none();
            if is_idle(0) {
                None
            } else {
                least(MOST_PROGRAMS, is_idle)
            }
        };
        let ends_of_stores: Option<Vec<i64>> = self.moving().filter(|one| one.writes()).map(end).collect();
        ends_of_stores
            .and_then(|ends| ends.into_iter().max())
            .or_else(|| self.moving().filter_map(end).max())
    }

    /// The atoms that split the id into several.
    fn splits(&self) -> BTreeSet<&Atom> {
        let offsets = self.footprints.iter().map(|footprint| &footprint.access.offset);
        let is_split = |atom: &&Atom| atom.contains(&|atom| self.is_id(atom)) && !atom.contains(&Atom::is_loaded);
        offsets
            .flat_map(Expr::atoms)
            .filter(|atom| matches!(atom, Atom::Binary(..)))
            .filter(is_split)
            .collect()
    }

    /// Where ids are grouped, with a last group that may be short, there is a program for each tile: the product of the
    /// two counts of tiles that the grouping is worked out from.
    fn end_of_groups(&self) -> Option<i64> {
        let splits = self.splits();
        splits
            .iter()
            .find(|atom| matches!(atom, Atom::Binary(Operation::Min, ..)))?;
        let is_count = |atom: &&Atom| atom.is_fixed() && !matches!(atom, Atom::NumPrograms(_));
        let operands = splits.iter().flat_map(|atom| atom.operands()).flat_map(Expr::terms);
        let counts: BTreeSet<&Atom> = operands.flat_map(|term| term.atoms).filter(is_count).collect();
        let counts: Vec<i64> = counts
            .into_iter()
            .filter_map(|count| self.point.value(&count.clone().into()))
            .collect();
        let [rows, columns] = counts[..] else { return None };
        rows.checked_mul(columns)
            .filter(|tiles| (1..MOST_PROGRAMS).contains(tiles))
    }

    /// The first program whose index would run into the next row: in `row * 256 + pid * 64 + lane`, the fifth.
    fn end_by_overlap(&self) -> Option<i64> {
        let offsets = self.footprints.iter().map(|footprint| &footprint.access.offset);
        offsets
            .filter_map(|offset| self.overlap(offset, |outer, room| room > 1 && !self.moves_alone(outer)))
            .min()
    }

    /// Where programs share out a loop's trips, the first that would start where the first one's second trip does.
    fn end_of_split(&self) -> Option<i64> {
        let has_own_part = |offset: &Expr| self.moves(offset) && !offset.contains(&Atom::is_trip);
        if self
            .moving()
            .any(|footprint| footprint.writes() && has_own_part(&footprint.access.offset))
        {
            return None;
        }
        let indices = self.kernel.bounds.all.iter().map(|(_, bound)| &bound.index);
        indices
            .filter_map(|index| self.overlap(index, |outer, _| outer.atom().is_some_and(Atom::is_trip)))
            .min()
    }

    /// Whether `index` depends on this axis's id and on nothing else that varies.
    fn moves_alone(&self, index: &Expr) -> bool {
        let is_other = |atom: &Atom| !self.is_id(atom) && !atom.is_fixed() && !matches!(atom, Atom::Binary(..));
        self.moves(index) && !index.contains(&is_other)
    }

    /// The first program at which a term of `sum` reaches the stride of another. `is_outer` is given that other's
    /// index, and how many of the first one's strides there is room for.
    fn overlap(&self, sum: &Expr, is_outer: impl Fn(&Expr, i64) -> bool) -> Option<i64> {
        let varying = sum
            .terms()
            .filter(|term| !term.is_fixed() && !term.contains(&Atom::is_loaded));
        let strides: Vec<(Expr, i64)> = varying
            .filter(|term| !term.contains(&|atom| matches!(atom, Atom::NumPrograms(_))))
            .filter_map(|term| {
                Some((
                    term.index(),
                    self.point.value(&term.stride()).filter(|&stride| stride > 0)?,
                ))
            })
            .collect();
        let end = |(index, stride): &(Expr, i64)| {
            let outer = strides
                .iter()
                .filter(|(other, outer)| outer % stride == 0 && is_outer(other, outer / stride));
            let room = outer.map(|(_, outer)| outer / stride).min()?;
            least(MOST_PROGRAMS, |id| {
                self.program(id, Extent::Whole)
                    .value(index)
                    .is_none_or(|index| index >= room)
            })
        };
        strides
            .iter()
            .filter(|(index, _)| self.moves_alone(index))
            .filter_map(end)
            .min()
    }

    /// The first program that would start past the end of an output.
    fn end_of_buffers(&self) -> Option<i64> {
        let end = |footprint: &Footprint| {
            let length = self.lengths[footprint.access.parameter]?;
            let start = |id| self.program(id, Extent::FirstElement).value(&footprint.access.offset);
            least(MOST_PROGRAMS, |id| start(id).is_some_and(|start| start >= length))
        };
        self.moving()
            .filter(|footprint| footprint.writes())
            .filter_map(end)
            .min()
    }

    /// A count at which every part of a split id, such as a batch and a head, has run its course.
    fn free_count(&self) -> i64 {
        if self.moving().next().is_none() {
            return 1;
        }
        let divisions: Vec<_> = self
            .splits()
            .into_iter()
            .filter(|atom| atom.division().is_some())
            .collect();
        let starts_over = |&id: &i64| {
            let point = self.program(id, Extent::FirstElement);
            let start = self.program(0, Extent::FirstElement);
            divisions
                .iter()
                .filter_map(|atom| atom.division())
                .all(|(dividend, divisor)| {
                    let remainder = Expr::binary(Operation::Rem, dividend.clone(), divisor.clone());
                    point.value(&remainder) == start.value(&remainder)
                })
        };
        let has_quotient = divisions
            .iter()
            .any(|atom| matches!(atom, Atom::Binary(Operation::Div, ..)));
        match (1..=LONGEST_PERIOD).find(starts_over) {
            None | Some(1) => SEVERAL,
            Some(period) if has_quotient => 2 * period,
            Some(period) => period,
        }
    }
}
