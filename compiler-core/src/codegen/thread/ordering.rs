//! Which accesses to global memory need a barrier between them.
//!
//! In the tile IR, each op is over before the next begins. A thread keeps that order for its own accesses, so a barrier
//! is needed only where two different threads may touch one address.

use crate::ir::{AtomicOp, Value};

/// One load, store or atomic of the tile IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GlobalTouch {
    pub kind: GlobalKind,
    pub pointers: Value,
    /// A bit for each parameter that the pointers may come from.
    pub roots: u64,
    pub element_bytes: u32,
    /// A hash of the layout, which says which thread touches each element. `None` if several do, as in a load of a tile
    /// that is smaller than the program.
    pub owners: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum GlobalKind {
    Load,
    Store,
    /// An atomic whose result is not used, and which gives the same in any order with others of its kind.
    Accumulate(AtomicOp),
    /// Any other atomic.
    Atomic,
    /// A scalar atomic that acquires or releases. The first thread makes it for the whole program.
    Lock,
}

impl GlobalTouch {
    /// Whether this access must wait for other threads to finish `earlier`, which may be of an earlier trip of a loop.
    pub(super) fn must_follow(self, earlier: Self, is_earlier_trip: bool) -> bool {
        use GlobalKind::*;
        let same_owners = self.owners.is_some() && self.owners == earlier.owners;
        let same_size = self.element_bytes == earlier.element_bytes;
        match (earlier.kind, self.kind) {
            (Load, Load) | (Lock, Lock) => false,
            (Lock, _) | (_, Lock) => true,
            (Accumulate(first), Accumulate(second)) if first == second && same_size => false,
            // Two arguments may share a buffer, as in a launch that works in place, but only element for element.
            _ if self.roots & earlier.roots == 0 => same_size && !same_owners,
            // Where two stores in one layout meet, it is taken to be at the same element of each.
            (Store, Store) => !same_owners,
            // From one trip to the next the pointers may have moved onto another thread's elements.
            _ => !same_owners || self.pointers != earlier.pointers || is_earlier_trip,
        }
    }
}
