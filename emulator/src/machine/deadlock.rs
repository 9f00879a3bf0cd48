//! Says who waits for what, in a program none of whose warps can go on.

use super::{Machine, Stop, Warp};
use crate::{Fault, FaultKind};

/// What a warp waits for, when that is not one of the numbered barriers.
pub(crate) struct Obstacle {
    /// [`FaultKind::Deadlock`], unless more is known of the cause.
    pub(crate) kind: FaultKind,
    /// Words to follow "waits for".
    pub(crate) what: String,
}

pub(super) fn explain(machine: &Machine, warps: &[impl Warp], stops: &[Stop], lanes: u32) -> Fault {
    let barrier_of = |warp| machine.barriers.holding(warp);
    let exited = stops.iter().position(|&stop| stop == Stop::Exited);
    let is_held_for_all = |warp| barrier_of(warp).is_some_and(|number| machine.barriers.is_for_all(number));
    if let Some(exited) = exited
        && (0..stops.len()).all(|warp| stops[warp] == Stop::Exited || is_held_for_all(warp))
    {
        let message = format!("warp {exited} exited without reaching this barrier");
        return Fault {
            line: stops.iter().find_map(|stop| stop.line()),
            ..Fault::new(FaultKind::Barrier, message).in_thread(exited as u32 * lanes)
        };
    }

    let obstacle_of = |warp: usize| match (stops[warp], barrier_of(warp)) {
        (_, Some(number)) => Some(Obstacle {
            kind: FaultKind::Deadlock,
            what: machine.barriers.describe(number),
        }),
        (Stop::Waiting { .. }, None) => warps[warp].obstacle(),
        _ => None,
    };
    let obstacles: Vec<_> = (0..warps.len()).map(obstacle_of).collect();
    let kind_of = |warp: usize| obstacles[warp].as_ref().map_or(FaultKind::Deadlock, |found| found.kind);
    // The fault is placed at the wait that tells most: a known cause, then any but a barrier, where warps wait for warps.
    let rank = |&warp: &usize| {
        let is_waiting = matches!(stops[warp], Stop::Waiting { .. });
        (
            kind_of(warp) == FaultKind::Deadlock,
            !is_waiting,
            stops[warp] == Stop::Exited,
        )
    };
    let culprit = (0..warps.len()).min_by_key(rank).unwrap_or_default();
    let line = stops[culprit].line();
    let message = format!("no warp can go on: {}", list_waits(stops, &obstacles));
    Fault {
        line,
        related_line: stops
            .iter()
            .filter_map(|stop| stop.line())
            .find(|&other| Some(other) != line),
        ..Fault::new(kind_of(culprit), message).in_thread(culprit as u32 * lanes)
    }
}

/// One clause for each run of warps that wait for the same thing at the same line.
fn list_waits(stops: &[Stop], obstacles: &[Option<Obstacle>]) -> String {
    let state = |warp: usize| (stops[warp].line(), obstacles[warp].as_ref().map(|found| &found.what));
    let warps: Vec<usize> = (0..stops.len()).collect();
    let clause = |run: &[usize]| {
        let (who, wait, go) = match *run {
            [first, .., last] => (format!("warps {first} to {last}"), "wait", "go"),
            _ => (format!("warp {}", run[0]), "waits", "goes"),
        };
        match state(run[0]) {
            (Some(line), Some(what)) => format!("{who} {wait} at assembly line {line} for {what}"),
            (Some(line), None) => format!("{who} {go} round a loop at assembly line {line}"),
            (None, _) => format!("{who} exited"),
        }
    };
    let clauses: Vec<_> = warps.chunk_by(|&a, &b| state(a) == state(b)).map(clause).collect();
    clauses.join("; ")
}
