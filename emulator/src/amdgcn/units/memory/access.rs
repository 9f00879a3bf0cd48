//! A decoded memory instruction.

use super::address::Address;
use super::atomic::Atomic;
use super::permute::Permute;
use crate::amdgcn::state::registers::Registers;
use crate::amdgcn::state::waits::Counter;

/// The most that one lane moves.
pub(super) const MAX_BYTES: usize = 16;

pub(crate) struct Access {
    pub(crate) counter: Counter,
    pub(crate) kind: Kind,
    /// Whether it is a plain store with gfx12's `scope:SCOPE_SYS`.
    pub(crate) is_system_scope_store: bool,
}

pub(crate) enum Kind {
    ScalarLoad {
        destination: Registers,
        base: Registers,
        offset: Option<Registers>,
        constant: i64,
        size: usize,
        signed: bool,
    },
    /// Shared memory has forms with two addresses, which are two transfers.
    Transfers(Vec<Transfer>),
    Permute(Permute),
}

pub(crate) struct Transfer {
    pub(crate) address: Address,
    /// Bytes for each lane.
    pub(super) size: usize,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Load {
        destination: Registers,
        signed: bool,
    },
    /// gfx950's load of 8 bytes a lane, whose elements of `bits` bits are then transposed within each 16 lanes.
    LoadTransposed {
        destination: Registers,
        bits: usize,
    },
    /// From global memory to the shared memory at `m0`, one lane after another.
    LoadToShared,
    Store {
        data: Registers,
    },
    Atomic {
        atomic: Atomic,
        data: Registers,
        compare: Option<Registers>,
        old: Option<Registers>,
    },
}

impl Access {
    pub(super) fn new(counter: Counter, kind: Kind) -> Self {
        Self {
            counter,
            kind,
            is_system_scope_store: false,
        }
    }
}
