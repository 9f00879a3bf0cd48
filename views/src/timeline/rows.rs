//! Which row each event belongs in. Partitions have loops of their own, which are lined up by order and by trip.

use tilescope_core::{Timeline, TimelineAction, TimelineTrip};

/// The trips to show of a loop with no loop within it, and of one with.
const MOST_INNER_TRIPS: u64 = 8;
const MOST_OUTER_TRIPS: u64 = 2;

/// A stretch of a partition's run in which no trip begins or ends. Positions sort in the order of the run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(Vec<Level>);

/// A place within one trip of the loop around it, or within the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Level {
    /// The loops that have ended here.
    loops_ended: u32,
    /// The trip of the next loop, if that is running. Only the last level has none.
    trip: Option<u64>,
}

impl Position {
    pub(super) fn is_early(&self) -> bool {
        let trips: Vec<u64> = self.0.iter().filter_map(|level| level.trip).collect();
        let Some((&innermost, outer)) = trips.split_last() else {
            return true;
        };
        innermost < MOST_INNER_TRIPS && outer.iter().all(|&trip| trip < MOST_OUTER_TRIPS)
    }

    /// As in `start`, `trip 3`, `trip 0 › trip 3` and `after the loop`.
    pub(super) fn label(&self) -> String {
        let parts = self.0.iter().filter_map(|level| match (level.loops_ended, level.trip) {
            (0, None) => None,
            (1, None) => Some("after the loop".to_owned()),
            (ended, None) => Some(format!("after loop {ended}")),
            (0, Some(trip)) => Some(format!("trip {trip}")),
            (ended, Some(trip)) => Some(format!("trip {trip} of loop {}", ended + 1)),
        });
        let label = parts.collect::<Vec<_>>().join(" › ");
        if label.is_empty() { "start".to_owned() } else { label }
    }

    /// The position of an event in the trips `now`, if this is that of the one before it, which was in `before`.
    fn next(&self, before: &[TimelineTrip], now: &[TimelineTrip]) -> Self {
        let depth = before.iter().zip(now).take_while(|(old, new)| old == new).count();
        let mut levels = self.0[..=depth].to_vec();
        let has_ended = match (before.get(depth), now.get(depth)) {
            (Some(old), Some(new)) => old.span != new.span || new.number < old.number,
            (old, _) => old.is_some(),
        };
        levels[depth].loops_ended += u32::from(has_ended);
        levels.resize(now.len() + 1, Level::default());
        for (at, level) in levels.iter_mut().enumerate() {
            level.trip = now.get(at).map(|trip| trip.number);
        }
        Self(levels)
    }
}

/// One for each event.
pub(super) fn positions(timeline: &Timeline) -> Vec<Position> {
    let start = Position(vec![Level::default()]);
    let mut latest: Vec<(Position, &[TimelineTrip])> = vec![(start, &[]); timeline.partition_warps.len()];
    let positions = timeline.events.iter().map(|event| {
        let (position, trips) = &mut latest[event.partition];
        *position = position.next(trips, &event.trips);
        *trips = &event.trips;
        position.clone()
    });
    positions.collect()
}

/// The first position at which events may be missing, if any are.
pub(super) fn recorded_until<'a>(timeline: &Timeline, positions: &'a [Position]) -> Option<&'a Position> {
    let mut partitions = vec![(0, None); timeline.partition_warps.len()];
    for (event, position) in timeline.events.iter().zip(positions) {
        if !matches!(event.action, TimelineAction::Stuck { .. }) {
            let (count, last) = &mut partitions[event.partition];
            *count += 1;
            *last = Some(position);
        }
    }
    // Those that were cut short have the most events.
    let most = partitions.iter().map(|&(count, _)| count).max()?;
    let fullest = partitions.into_iter().filter(|&(count, _)| count == most);
    fullest
        .filter_map(|(_, last)| last)
        .min()
        .filter(|_| timeline.is_cut_short)
}
