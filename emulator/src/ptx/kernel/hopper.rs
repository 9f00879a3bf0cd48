//! The decoded forms of mbarriers, bulk copies and the instructions that make tensor maps.

use super::{Address, Combine, Register};
use crate::ptx::tensor_map::Field;
use crate::ptx::types::Type;

pub(in crate::ptx) struct Mbarrier {
    pub(in crate::ptx) address: Address,
    pub(in crate::ptx) action: MbarrierAction,
}

#[derive(Clone, Copy)]
pub(in crate::ptx) enum MbarrierAction {
    Init {
        arrivals: Register,
    },
    Invalidate,
    Expect {
        bytes: Register,
    },
    /// Expects `bytes` more, and then arrives `count` times. `token` names the phase, for a later wait.
    Arrive {
        token: Register,
        count: Register,
        bytes: Register,
    },
    /// Arrives once the thread's `cp.async` copies are done. Unless `counts`, that arrival is an extra one.
    ArriveAfterCopies {
        counts: bool,
    },
    /// `tcgen05.commit`: arrives once the tensor core has done what the thread gave it.
    ArriveAfterTensorCore,
    /// Sets `done` to whether the phase has ended.
    Wait {
        done: Register,
        phase: Phase<Register>,
    },
}

/// How a wait names its phase.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::ptx) enum Phase<T> {
    Parity(T),
    Token(T),
}

/// An operation of `cp.reduce.async.bulk`, for each type that it takes.
pub(in crate::ptx) type Reduction = Vec<(Type, Combine)>;

pub(in crate::ptx) enum Bulk {
    Load {
        to: Address,
        from: BulkSource,
        mbarrier: Address,
    },
    Store {
        to: BulkSource,
        from: Address,
        reduction: Option<Reduction>,
    },
    Commit,
    Wait {
        groups_left: u64,
    },
}

/// The global side of a bulk copy.
pub(in crate::ptx) enum BulkSource {
    Bytes {
        address: Address,
        size: Register,
    },
    /// The box at `coordinates`, innermost first.
    Box {
        map: Address,
        coordinates: Vec<Register>,
    },
    /// `gather4` and `scatter4`: a box of one row at each of four rows.
    Rows {
        map: Address,
        column: Register,
        rows: Vec<Register>,
    },
}

pub(in crate::ptx) enum TensorMapOperation {
    Replace {
        map: Address,
        field: Field,
        value: Register,
    },
    /// `tensormap.cp_fenceproxy`: copies a map from shared to global memory, and releases it.
    Publish {
        to: Address,
        from: Address,
    },
    Release,
    Acquire {
        map: Address,
    },
}
