//! The last read, or the last write, that each agent made of each cell of a memory.

use super::order::{Accessor, Agent, Order, Stamp};

/// Most cells have one agent in their history, so the latest access is kept apart, where it is quick to reach.
#[derive(Default)]
pub(crate) struct Histories {
    latest: Vec<Stamp>,
    /// For each cell, a bit for each other agent that has an access in `earlier`.
    others: Vec<u128>,
    /// By agent and then by cell. It grows as it is needed.
    earlier: Vec<Vec<Stamp>>,
}

/// The agents that share cells have the low numbers. A bulk copy, for one, is always a cell's only writer.
fn bit(agent: Agent) -> u128 {
    1u128.unbounded_shl(agent.0.into())
}

impl Histories {
    /// Leaves `cells` empty histories.
    pub(crate) fn reset(&mut self, cells: usize) {
        self.latest.clear();
        self.latest.resize(cells, Stamp::default());
        self.others.clear();
        self.others.resize(cells, 0);
    }

    #[inline]
    pub(crate) fn latest(&self, cell: usize) -> Stamp {
        self.latest[cell]
    }

    /// An access of `cell` that is `wanted`, the latest if it will do.
    #[inline(always)]
    pub(crate) fn find(&self, cell: usize, wanted: impl Fn(Stamp) -> bool) -> Option<Stamp> {
        let latest = self.latest[cell];
        if latest.time == 0 {
            return None;
        }
        if wanted(latest) {
            return Some(latest);
        }
        let mut others = self.others[cell];
        while others != 0 {
            let access = self.earlier[others.trailing_zeros() as usize][cell];
            if wanted(access) {
                return Some(access);
            }
            others &= others - 1;
        }
        None
    }

    #[inline]
    pub(crate) fn clear(&mut self, cell: usize) {
        if self.latest[cell].time != 0 {
            self.latest[cell] = Stamp::default();
            self.others[cell] = 0;
        }
    }

    /// Puts `access` in place of its agent's last. If that was another lane's and may be unfinished, it stands for both.
    #[inline(always)]
    pub(crate) fn record(&mut self, cell: usize, mut access: Stamp, order: &Order) {
        let mut previous = self.latest[cell];
        if previous.time == 0 {
            self.latest[cell] = access;
            return;
        }
        if previous.agent != access.agent {
            self.set_aside(cell, previous);
            previous = self.take_earlier(cell, access.agent);
        }
        if previous.lane != access.lane && !order.has_seen(access.agent.warp(), previous) {
            access.lane = Accessor::MANY_LANES;
        }
        self.latest[cell] = access;
    }

    fn set_aside(&mut self, cell: usize, access: Stamp) {
        let agent = usize::from(access.agent.0);
        if self.earlier.len() <= agent {
            self.earlier.resize(agent + 1, Vec::new());
        }
        if self.earlier[agent].len() <= cell {
            self.earlier[agent].resize(cell + 1, Stamp::default());
        }
        self.earlier[agent][cell] = access;
        self.others[cell] |= bit(access.agent);
    }

    #[inline]
    fn take_earlier(&mut self, cell: usize, agent: Agent) -> Stamp {
        if self.others[cell] & bit(agent) == 0 {
            return Stamp::default();
        }
        self.others[cell] &= !bit(agent);
        self.earlier[usize::from(agent.0)][cell]
    }

    /// Adds `N` cells that have the same history as `cell`.
    #[inline]
    pub(super) fn duplicate<const N: usize>(&mut self, cell: usize) {
        let first = self.latest.len();
        self.latest.extend([self.latest[cell]; N]);
        self.others.extend([0; N]);
        let mut others = self.others[cell];
        while others != 0 {
            let access = self.earlier[others.trailing_zeros() as usize][cell];
            (first..first + N).for_each(|copy| self.set_aside(copy, access));
            others &= others - 1;
        }
    }
}
