//! Strides that make each tensor dense, and the length of its buffer.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Kernel,
    evaluate::{Point, UNBOUNDED, solve},
};
use crate::indices::{
    bounds::Footprint,
    expr::{Atom, Expr, Operation, Term},
    trace::Effect,
};

/// Gives every stride that is still open the length of what lies within it.
///
/// Strides are taken from the last parameter to the first, as hosts pass them outermost first. Gives those that what
/// must divide them keeps from being dense.
pub(super) fn choose_strides(
    kernel: &Kernel,
    footprints: &[Footprint],
    grid: [u32; 3],
    integers: &mut [Option<i64>],
) -> Vec<usize> {
    let mut padded = Vec::new();
    loop {
        let open = |term: Term| {
            term.parameters()
                .filter(|&at| integers[at].is_none())
                .collect::<Vec<_>>()
        };
        let terms = || footprints.iter().flat_map(|footprint| footprint.offset.terms());
        // In `b * h * w + y * w`, `h` waits for `w`.
        let Some((_, stride)) = terms()
            .map(open)
            .filter_map(|open| Some((open.len() == 1, *open.last()?)))
            .max()
        else {
            return padded;
        };
        let point = Point {
            grid,
            ..Point::new(integers, &kernel.contents)
        };
        let strided = footprints.iter().flat_map(|footprint| {
            let terms = footprint.offset.terms().filter(|&term| open(term) == [stride]);
            terms.map(|term| {
                (
                    footprint.access.parameter,
                    term.stride() * term.coefficient.signum().into(),
                )
            })
        });
        // Each buffer that it steps through, with each distance that it makes there.
        let distances: BTreeSet<(usize, Expr)> = strided.collect();
        let buffers: BTreeSet<usize> = distances.iter().map(|(buffer, _)| *buffer).collect();
        let lengths: BTreeMap<usize, Option<i64>> = buffers
            .into_iter()
            .map(|buffer| (buffer, inner_length(footprints, point, buffer)))
            .collect();
        let least_value = |granule| {
            let each = distances
                .iter()
                .filter_map(|(buffer, distance)| solve(point, distance, stride, granule, lengths[buffer]?));
            each.max().unwrap_or(granule)
        };
        let value = least_value(kernel.granule(stride));
        if value != least_value(1) {
            padded.push(stride);
        }
        integers[stride] = Some(value);
    }
}

/// How far into a buffer the terms whose strides are settled reach.
fn inner_length(footprints: &[Footprint], point: Point, buffer: usize) -> Option<i64> {
    let is_settled = |term: Term| term.parameters().all(|at| point.integers[at].is_some());
    let own = footprints
        .iter()
        .filter(|footprint| footprint.access.parameter == buffer);
    let settled: BTreeSet<Expr> = own.map(|footprint| footprint.offset.filter(is_settled)).collect();
    let ranges = settled.iter().filter_map(|offset| point.range_over_grid(offset));
    ranges
        .filter(|range| range.len().is_some())
        .map(|range| range.high + 1)
        .max()
}

/// The length of a parameter's buffer, unless an offset into it is unknown.
pub(super) fn length(footprints: &[Footprint], point: Point, parameter: usize) -> Option<i64> {
    let own = footprints
        .iter()
        .filter(|footprint| footprint.access.parameter == parameter);
    let reaches = own.flat_map(|footprint| point.programs().filter_map(|point| point.reach(footprint)));
    let last = reaches.map(|reach| reach.high).max().unwrap_or(0);
    let length = last.saturating_add(if skips_first_element(footprints, parameter) {
        0
    } else {
        1
    });
    (length < UNBOUNDED).then_some(length.max(1))
}

/// Whether a buffer is only ever accessed at `i + 1`, for `i < n`. A tensor starts at its pointer, so it is taken to
/// have `n` elements all the same.
pub(super) fn skips_first_element(footprints: &[Footprint], parameter: usize) -> bool {
    let is_shifted = |footprint: &Footprint| match (footprint.offset.clone() - 1.into()).atom() {
        Some(Atom::Binary(Operation::Below, _, limit)) => limit.atom().and_then(Atom::parameter).is_some(),
        _ => false,
    };
    let mut own = footprints
        .iter()
        .filter(|footprint| footprint.access.parameter == parameter)
        .peekable();
    own.peek().is_some() && own.all(is_shifted)
}

/// Whether two elements of a store, or two programs, may come to write one address.
pub(super) fn overlaps(footprint: &Footprint, point: Point) -> bool {
    if footprint.access.effect != Effect::Store || footprint.offset.contains(&Atom::is_loaded) {
        return false;
    }
    let dimension = |term: Term| {
        let stride = point.value(&term.stride())?.abs();
        Some((
            stride,
            point.range_over_grid(&term.index())?.len().filter(|&size| size > 1)?,
        ))
    };
    let mut dimensions: Vec<(i64, i64)> = footprint.offset.terms().filter_map(dimension).collect();
    tiny_sort::stable::sort(&mut dimensions);
    let mut within = 1i64;
    dimensions.into_iter().any(|(stride, size)| {
        let is_too_short = stride < within;
        within = within.saturating_add(stride.saturating_mul(size - 1));
        is_too_short
    })
}
