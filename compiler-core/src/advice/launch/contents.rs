//! What each buffer holds before the launch, going by what the kernel does with it.

use crate::{
    Contents, Parameter, Scalar,
    indices::{
        bounds::Bounds,
        expr::{Atom, Expr, Term},
        trace::{Effect, Trace},
    },
};

/// The length of each sequence, where lengths are read from memory. It fills no block of 32 or more.
const SEQUENCE: i64 = 48;
/// The rows of a table that the kernel gathers from.
const TABLE_ROWS: i64 = 16;
/// Block scales are powers of two, in which this stands for 1.
const SCALE_OF_ONE: i64 = 127;
const SMALL_INTEGERS: Contents = Contents::Uniform { low: 0, high: 8 };

/// The part that a buffer of integers plays in the kernel's addresses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Indexing {
    /// Where each sequence starts.
    Starts,
    Lengths,
    /// Where to store.
    Scatter,
    /// Where to load, or to add atomically.
    Gather,
}

pub(super) fn indexing(trace: &Trace, bounds: &Bounds, buffer: usize) -> Option<Indexing> {
    let is_element = |atom: &Atom| matches!(atom, Atom::Loaded { parameter, .. } if *parameter == buffer);
    let is_one_element = |term: &Term| term.index().atom().is_some_and(is_element) && !term.contains(&Atom::is_lane);
    // In `(start + i) * stride`, the element and the counter have one stride.
    let starts_a_run = |offset: &Expr| {
        let counters = || {
            offset
                .terms()
                .filter(|term| term.atoms.iter().any(|atom| atom.is_lane() || atom.is_trip()))
        };
        offset
            .terms()
            .filter(is_one_element)
            .any(|start| counters().any(|counter| counter.stride() == start.stride()))
    };
    let bounds = || bounds.all.iter().map(|(_, bound)| bound);
    // In `i < end - start`, the start is moved to the index's side.
    let is_difference = bounds()
        .any(|bound| bound.limit.contains(&is_element) && bound.index.terms().any(|term| is_one_element(&term)));
    // An element that only counts a loop's trips is no index.
    let is_index = |term: Term| {
        term.atoms
            .iter()
            .any(|atom| !atom.is_trip() && atom.contains(&is_element))
    };
    let indexed = || {
        trace
            .accesses
            .iter()
            .filter(|access| access.offset.terms().any(is_index))
    };

    if is_difference || trace.accesses.iter().any(|access| starts_a_run(&access.offset)) {
        Some(Indexing::Starts)
    } else if bounds().any(|bound| bound.limit.contains(&is_element)) {
        Some(Indexing::Lengths)
    } else if indexed().any(|access| access.effect == Effect::Store) {
        Some(Indexing::Scatter)
    } else {
        indexed().next().map(|_| Indexing::Gather)
    }
}

pub(super) fn choose(trace: &Trace, bounds: &Bounds, buffer: usize, parameter: &Parameter) -> Contents {
    let has = |effect| {
        trace
            .accesses
            .iter()
            .any(|access| access.parameter == buffer && access.effect == effect)
    };
    if has(Effect::Atomic) || (has(Effect::Store) && !has(Effect::Load)) {
        return Contents::Zeros;
    }
    let holds_any_index = parameter.scalar.bits() >= 32;
    let is_read_singly = trace
        .accesses
        .iter()
        .all(|access| access.parameter != buffer || !access.offset.contains(&Atom::is_lane));
    match (parameter.scalar, indexing(trace, bounds, buffer)) {
        (scalar, _) if scalar.is_float() => Contents::Normal,
        (Scalar::I1, _) => Contents::Uniform { low: 0, high: 2 },
        _ if trace.scales.contains(&buffer) => Contents::Uniform {
            low: SCALE_OF_ONE - 3,
            high: SCALE_OF_ONE + 1,
        },
        (_, Some(Indexing::Starts)) if holds_any_index => Contents::Ramp {
            first: 0,
            step: sequence(trace, bounds),
        },
        (_, Some(Indexing::Scatter)) if holds_any_index => Contents::Ramp { first: 0, step: 1 },
        // A few random picks might miss the table's last row, where alone a missing mask shows.
        (_, Some(Indexing::Gather)) if holds_any_index && is_read_singly => Contents::Ramp { first: 0, step: 1 },
        (_, Some(Indexing::Lengths)) => Contents::Fill(SEQUENCE as f64),
        (_, Some(_)) => Contents::Uniform {
            low: 0,
            high: TABLE_ROWS,
        },
        (Scalar::I8, None) if trace.unsigned.contains(&buffer) => Contents::Uniform { low: 0, high: 256 },
        (_, None) => SMALL_INTEGERS,
    }
}

/// How far apart sequences start. Unless their lengths are in memory too, each has room for the largest tile.
fn sequence(trace: &Trace, bounds: &Bounds) -> i64 {
    if bounds
        .all
        .iter()
        .any(|(_, bound)| bound.limit.contains(&Atom::is_loaded))
    {
        return SEQUENCE;
    }
    let terms = trace.accesses.iter().flat_map(|access| access.offset.terms());
    terms.filter_map(Term::lane_size).fold(SEQUENCE, i64::max)
}
