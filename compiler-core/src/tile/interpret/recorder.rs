//! Writes down a program's work on its buffers and mbarriers, for a [`Timeline`].

use super::{
    Machine,
    control::Task,
    order::{Agent, Clock, Stamp},
    tiles::{Address, Buffers},
};
use crate::{
    Span, Timeline, TimelineAction, TimelineBuffer, TimelineEvent, TimelineMemory, TimelineSlot, TimelineTrip,
    ir::{Op, Scalar},
};

/// Each partition's later events are left out, but for a wait at which it is stuck.
const MOST_EVENTS: usize = 512;

#[derive(Default)]
pub(super) struct Recorder {
    timeline: Timeline,
    /// For each event, its work if a wait can be for that.
    stamps: Vec<Option<Stamp>>,
    /// For each partition.
    counts: Vec<usize>,
    /// Of the op that is running.
    span: Span,
    trips: Vec<TimelineTrip>,
}

impl Recorder {
    pub(super) fn reach(&mut self, task: &Task, op: &Op) {
        self.span = op.span;
        self.trips.clear();
        self.trips
            .extend(task.trips().map(|(span, number)| TimelineTrip { span, number }));
    }

    pub(super) fn finish(mut self, buffers: &Buffers) -> Timeline {
        let describe = |buffer: &super::tiles::Buffer| {
            let holds_barriers = buffer.ty.elem.scalar() == Scalar::I64 && buffer.ty.count() == 1;
            TimelineBuffer {
                name: buffer.name.to_string(),
                span: buffer.span,
                slots: buffer.ty.slots(),
                memory: match buffer.ty.tensor_memory_layout() {
                    Some(_) => TimelineMemory::Tensor,
                    None if holds_barriers => TimelineMemory::Mbarriers,
                    None => TimelineMemory::Shared,
                },
            }
        };
        self.timeline.buffers = buffers.all.iter().map(describe).collect();
        self.timeline
    }
}

impl Machine<'_> {
    /// Gives the event, unless it is left out.
    fn record(
        &mut self,
        action: TimelineAction,
        at: Option<Address>,
        stamp: Option<Stamp>,
    ) -> Option<&mut TimelineEvent> {
        let recorder = self.recorder.as_mut()?;
        let count = &mut recorder.counts[self.current];
        *count += 1;
        if *count > MOST_EVENTS && !matches!(action, TimelineAction::Stuck { .. }) {
            recorder.timeline.is_cut_short = true;
            return None;
        }
        let slot = at.map(|Address { buffer, byte }| TimelineSlot {
            buffer,
            slot: self.buffers.all[buffer].slot_of(byte),
        });
        recorder.stamps.push(stamp);
        recorder.timeline.events.push(TimelineEvent {
            partition: self.current,
            span: recorder.span,
            trips: recorder.trips.clone(),
            action,
            slot,
            waits_for: Vec::new(),
        });
        recorder.timeline.events.last_mut()
    }

    /// To be called when there are new partitions.
    pub(super) fn record_partitions(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            let warps = &mut recorder.timeline.partition_warps;
            let known = warps.len();
            warps.extend(self.strands.iter().skip(known).map(|strand| strand.warps));
            recorder.counts.resize(warps.len(), 0);
        }
    }

    pub(super) fn record_access(&mut self, tile: Address, writes: bool, stamp: Stamp) {
        let is_async = !matches!(stamp.agent, Agent::Threads(_));
        let action = match (is_async, writes) {
            (false, false) => TimelineAction::Read,
            (false, true) => TimelineAction::Write,
            (true, false) => TimelineAction::StartRead,
            (true, true) => TimelineAction::StartWrite,
        };
        self.record(action, Some(tile), is_async.then_some(stamp));
    }

    pub(super) fn record_arrival(&mut self, barrier: Address, action: TimelineAction, stamp: Stamp) {
        self.record(action, Some(barrier), Some(stamp));
    }

    /// To be called before the current partition learns of `ended`.
    pub(super) fn record_wait(&mut self, ended: &Clock, barrier: Option<Address>) {
        let Some(wait) = self.record(TimelineAction::Wait, barrier, None) else {
            return;
        };
        let slot = wait.slot;
        let known = &self.strands[self.current].known;
        let recorder = self.recorder.as_mut().expect("the wait was recorded");
        let events = &mut recorder.timeline.events;
        let last = events.len() - 1;
        let is_news =
            |&at: &usize| recorder.stamps[at].is_some_and(|stamp| ended.covers(stamp) && !known.covers(stamp));
        let news: Vec<usize> = (0..last).filter(is_news).collect();
        let has_arrived = |partition| {
            news.iter()
                .any(|&at| events[at].slot == slot && events[at].partition == partition)
        };
        // What the arrivals merely knew of is left out.
        let is_awaited = |&at: &usize| match recorder.stamps[at].map(|stamp| stamp.agent) {
            _ if barrier.is_none() || events[at].slot == slot => true,
            Some(Agent::Loads(counted_by)) => barrier == Some(counted_by),
            Some(Agent::Queue(partition, _)) => events[at].action != TimelineAction::Arrive && has_arrived(partition),
            _ => false,
        };
        events[last].waits_for = news.iter().copied().filter(is_awaited).collect();
    }

    pub(super) fn record_stuck(&mut self, task: &Task, barrier: Address, wanted: &str) {
        if let Some(recorder) = &mut self.recorder {
            recorder.reach(task, task.next_op());
        }
        let wanted = wanted.to_owned();
        self.record(TimelineAction::Stuck { wanted }, Some(barrier), None);
    }
}
