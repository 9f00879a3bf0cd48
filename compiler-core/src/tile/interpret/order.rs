//! What is known to happen before what, as vector clocks.
//!
//! The interpreter runs one order of the partitions, and does asynchronous work at once. Faults are judged by these
//! clocks, so they are found whichever order a GPU would take.

use std::collections::{BTreeMap, VecDeque};

use super::{Data, tiles::Address};

/// Something that does work in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Agent {
    /// A partition's own threads. They are taken to act as one, as the compiler places barriers among them.
    Threads(usize),
    /// Work that a partition has started.
    Queue(usize, Queue),
    /// The TMA loads whose bytes this mbarrier counts.
    Loads(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Queue {
    Copies,
    WarpGroupDots,
    /// tcgen05's dots, copies and commits.
    TensorCore,
    TmaStores,
}

/// One piece of work. Times come from one counter, so no two are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub agent: Agent,
    pub time: u64,
}

/// For each agent, the time of its latest work that is known to have ended.
#[derive(Clone, Default)]
pub(super) struct Clock(BTreeMap<Agent, u64>);

impl Clock {
    pub(super) fn covers(&self, stamp: Stamp) -> bool {
        self.0.get(&stamp.agent).is_some_and(|&time| time >= stamp.time)
    }

    pub(super) fn covers_all(&self, other: &Self) -> bool {
        other.stamps().all(|stamp| self.covers(stamp))
    }

    pub(super) fn add(&mut self, stamp: Stamp) {
        let time = self.0.entry(stamp.agent).or_default();
        *time = stamp.time.max(*time);
    }

    pub(super) fn join(&mut self, other: &Self) {
        other.stamps().for_each(|stamp| self.add(stamp));
    }

    fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().map(|(&agent, &time)| Stamp { agent, time })
    }
}

/// The groups of one queue that have not been waited for, oldest first.
#[derive(Default)]
pub(super) struct Groups(VecDeque<Option<Stamp>>);

impl Groups {
    /// No wait leaves more than this many pending, so of older groups it is enough to keep the newest.
    const MOST: usize = 1 << 16;

    /// `last` is the queue's latest work, if it has had any.
    pub(super) fn close(&mut self, last: Option<Stamp>) {
        if self.0.len() == Self::MOST {
            self.0.pop_front();
        }
        self.0.push_back(last);
    }

    /// Ends all but the newest `pending` groups, and gives the latest work in those that it ended.
    pub(super) fn wait(&mut self, pending: u32) -> Option<Stamp> {
        let ended = self.0.len().saturating_sub(pending as usize);
        self.0.drain(..ended).next_back().flatten()
    }
}

/// What one partition knows, and what it has in flight. A program with no `ttg.warp_specialize` is one partition.
#[derive(Default)]
pub(super) struct Strand {
    pub warps: u32,
    pub known: Clock,
    /// The latest work of each queue.
    pub started: BTreeMap<Queue, Stamp>,
    pub copy_groups: Groups,
    pub dot_groups: Groups,
    pub store_groups: Groups,
    /// The results of the warp-group dots that have not been waited for.
    pub running_dots: Vec<(Data, Stamp)>,
}

impl Strand {
    pub(super) fn new(warps: u32, known: Clock) -> Self {
        Self {
            warps,
            known,
            ..Self::default()
        }
    }

    pub(super) fn latest(&self, queue: Queue) -> Option<Stamp> {
        self.started.get(&queue).copied()
    }

    /// What is known once all that `queue` has been given so far has ended.
    pub(super) fn known_after(&self, queue: Queue) -> Clock {
        let mut known = self.known.clone();
        self.latest(queue).into_iter().for_each(|stamp| known.add(stamp));
        known
    }
}

impl super::Machine<'_> {
    pub(super) fn strand(&mut self) -> &mut Strand {
        &mut self.strands[self.current]
    }

    pub(super) fn stamp(&mut self, agent: Agent) -> Stamp {
        self.time += 1;
        Stamp { agent, time: self.time }
    }

    /// Stamps what the current partition's threads do now.
    pub(super) fn act(&mut self) -> Stamp {
        let stamp = self.stamp(Agent::Threads(self.current));
        self.strand().known.add(stamp);
        stamp
    }

    /// Stamps work that the current partition starts now.
    pub(super) fn start(&mut self, queue: Queue) -> Stamp {
        let stamp = self.stamp(Agent::Queue(self.current, queue));
        self.strand().started.insert(queue, stamp);
        stamp
    }

    /// The current partition has waited for `ended`, and for what its queue had before it.
    pub(super) fn waited(&mut self, ended: Option<Stamp>) {
        let mut learnt = Clock::default();
        ended.into_iter().for_each(|stamp| learnt.add(stamp));
        self.learn(&learnt, None);
    }

    /// The current partition has waited, at `barrier` if at one, for all that `ended` covers.
    pub(super) fn learn(&mut self, ended: &Clock, barrier: Option<Address>) {
        self.record_wait(ended, barrier);
        let strand = self.strand();
        strand.known.join(ended);
        let known = &strand.known;
        strand.running_dots.retain(|&(_, stamp)| !known.covers(stamp));
    }
}
