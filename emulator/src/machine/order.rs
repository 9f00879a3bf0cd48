//! Which accesses happen before which, by vector clocks.
//!
//! One counter ticks whenever anything synchronises, and every access is stamped with it. A warp's clock holds, for each
//! agent, the time before which that agent's accesses are known to be complete. Say that warp 0 stores at time 5 and
//! then arrives at an mbarrier, which sets the mbarrier's entry for warp 0 to 6. Warp 4 waits there and takes the 6
//! into its own clock. Its load is then ordered after the store, since 5 is less than 6.

const MAX_WARPS: usize = 32;

/// The time at which a program starts. Time zero stands for no access at all, which is thus before everything.
const START: u32 = 1;

/// Who makes an access, and at which assembly line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accessor {
    pub(crate) warp: u8,
    pub(crate) lane: u8,
    pub(crate) line: u32,
}

impl Accessor {
    /// The lane of an access that a warp makes as a whole, or that several of its lanes made.
    pub(crate) const MANY_LANES: u8 = u8::MAX;
}

/// A warp itself, or one of the queues of work that it starts and that finishes in its own time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Queue {
    Warp,
    /// `tcgen05.mma` and `tcgen05.cp`.
    TensorCore,
    /// `cp.async` copies that an mbarrier tracks.
    Copies,
    TensorLoads,
    TensorStores,
    /// The warp's ordinary loads from shared memory. A barrier or a proxy fence waits for them, and an mbarrier does not.
    Loads,
    /// The warp's stores as the asynchronous proxy sees them, which is only after a fence.
    Proxy,
}

const QUEUES: usize = Queue::Proxy as usize + 1;

/// What has an entry in a clock: each queue of each warp, and after those each mbarrier, for the bulk copies that it counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Agent(pub(super) u16);

impl Agent {
    pub(crate) fn of(queue: Queue, warp: u8) -> Self {
        Self(queue as u16 * MAX_WARPS as u16 + u16::from(warp))
    }

    pub(crate) fn mbarrier(number: usize) -> Self {
        Self((QUEUES * MAX_WARPS + number) as u16)
    }

    /// The warp whose queue this is. It means nothing for an mbarrier.
    pub(crate) fn warp(self) -> u8 {
        (self.0 % MAX_WARPS as u16) as u8
    }

    pub(crate) fn is(self, queue: Queue) -> bool {
        self == Self::of(queue, self.warp())
    }
}

/// One access. The default is none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub(crate) time: u32,
    pub(crate) line: u32,
    pub(crate) agent: Agent,
    pub(crate) lane: u8,
}

#[derive(Clone, Default)]
pub(crate) struct Clock(Vec<u32>);

impl Clock {
    #[inline]
    fn get(&self, agent: Agent) -> u32 {
        self.0.get(usize::from(agent.0)).copied().unwrap_or(START)
    }

    fn grow_to(&mut self, length: usize) {
        self.0.resize(self.0.len().max(length), START);
    }

    pub(crate) fn raise(&mut self, agent: Agent, time: u32) {
        let index = usize::from(agent.0);
        self.grow_to(index + 1);
        self.0[index] = self.0[index].max(time);
    }

    fn join(&mut self, other: &Self) {
        self.grow_to(other.0.len());
        for (mine, &theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = theirs.max(*mine);
        }
    }
}

/// The clocks of one program's warps. A warp's entry for itself is the time at which its lanes last met.
pub(crate) struct Order {
    now: u32,
    clocks: [Clock; MAX_WARPS],
    /// When each warp last passed a barrier or an mbarrier.
    acquired: [u32; MAX_WARPS],
    /// Whether the lanes of a warp see each other's accesses in program order, with no barrier.
    pub(super) lockstep: bool,
}

impl Order {
    pub(super) fn new(lockstep: bool) -> Self {
        Self {
            now: START,
            clocks: Default::default(),
            acquired: [START; MAX_WARPS],
            lockstep,
        }
    }

    pub(super) fn now(&self) -> u32 {
        self.now
    }

    /// A time after every access so far.
    pub(crate) fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    #[inline]
    fn clock(&self, warp: u8) -> &Clock {
        &self.clocks[usize::from(warp)]
    }

    /// An access that `who` makes now, or has `agent` make.
    #[inline]
    pub(crate) fn stamp(&self, who: Accessor, agent: Agent) -> Stamp {
        Stamp {
            time: self.now,
            line: who.line,
            agent,
            lane: who.lane,
        }
    }

    /// Passes on to `object` all that `warp` has done or seen. One lane speaks for the whole warp in this.
    pub(crate) fn release(&mut self, warp: u8, object: &mut Clock) {
        object.join(self.clock(warp));
        object.raise(Agent::of(Queue::Warp, warp), self.tick());
    }

    /// Orders what `warp` does next after all that was released to `object`.
    pub(crate) fn acquire(&mut self, warp: u8, object: &Clock) {
        self.clocks[usize::from(warp)].join(object);
        self.acquired[usize::from(warp)] = self.tick();
    }

    /// `warp` has waited for all the work in its `queue`. For [`Queue::Warp`], its lanes have waited for each other.
    pub(crate) fn drain(&mut self, warp: u8, queue: Queue) {
        let time = self.tick();
        self.drain_until(warp, queue, time);
    }

    /// As [`Self::drain`], for the work started before `time`.
    pub(crate) fn drain_until(&mut self, warp: u8, queue: Queue, time: u32) {
        self.clocks[usize::from(warp)].raise(Agent::of(queue, warp), time);
    }

    /// Shows the asynchronous proxy every load and store that `warp` has made or seen.
    pub(crate) fn proxy_fence(&mut self, warp: u8) {
        self.drain(warp, Queue::Loads);
        self.drain(warp, Queue::Proxy);
        let clock = &mut self.clocks[usize::from(warp)];
        for writer in 0..MAX_WARPS as u8 {
            let seen = clock.get(Agent::of(Queue::Warp, writer));
            clock.raise(Agent::of(Queue::Loads, writer), seen);
            clock.raise(Agent::of(Queue::Proxy, writer), seen);
        }
    }

    /// Whether `access` is complete for every lane of `warp`.
    #[inline]
    pub(crate) fn has_seen(&self, warp: u8, access: Stamp) -> bool {
        access.time < self.clock(warp).get(access.agent)
    }

    /// Whether `warp` is already ordered after all that others released to `object`.
    pub(crate) fn has_seen_all(&self, warp: u8, object: &Clock) -> bool {
        let mut entries = (0..).map(Agent).zip(&object.0);
        entries.all(|(agent, &time)| agent == Agent::of(Queue::Warp, warp) || time <= self.clock(warp).get(agent))
    }

    /// Whether `access` happens before what `who` does now.
    #[inline]
    pub(super) fn precedes(&self, access: Stamp, who: Accessor) -> bool {
        let same_lane = access.lane == who.lane && who.lane != Accessor::MANY_LANES;
        let in_program_order = access.agent == Agent::of(Queue::Warp, who.warp) && (self.lockstep || same_lane);
        in_program_order || self.has_seen(who.warp, access)
    }

    /// Whether no barrier among warps stands between `access` and what `warp` does now.
    #[inline]
    pub(super) fn is_recent(&self, access: Stamp, warp: u8) -> bool {
        if access.agent == Agent::of(Queue::Warp, warp) {
            access.time >= self.acquired[usize::from(warp)]
        } else {
            !self.has_seen(warp, access)
        }
    }
}
