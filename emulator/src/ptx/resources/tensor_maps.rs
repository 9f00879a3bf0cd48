//! The fences that stand between writing a tensor map in global memory and using it.
//!
//! TMA reads maps through a cache of its own. A new map must be released to it, and then acquired by each program that
//! uses it.

use std::collections::HashMap;

use crate::machine::{Accessor, Agent, Order, Queue, Stamp};
use crate::ptx::tensor_map::MapBytes;
use crate::{Fault, FaultKind};

/// The last change that an instruction for tensor maps made to one.
enum Change {
    /// By `tensormap.replace` at this line, with no release since.
    Replaced { line: u32 },
    /// By `tensormap.cp_fenceproxy`.
    Published { bytes: MapBytes, copy: Stamp },
}

struct Acquired {
    bytes: MapBytes,
    /// Each warp's first fence since the map changed.
    fences: Vec<Stamp>,
}

/// Maps are known by their global addresses.
#[derive(Default)]
pub(in crate::ptx) struct TensorMapFences {
    changes: HashMap<u64, Change>,
    /// Whether any release fence has run. A map made by ordinary stores needs one.
    has_released: bool,
    acquired: HashMap<u64, Acquired>,
}

fn is_ordered(earlier: Stamp, warp: u8, order: &Order) -> bool {
    earlier.agent.warp() == warp || order.has_seen(warp, earlier)
}

fn stamp(who: Accessor, order: &Order) -> Stamp {
    order.stamp(who, Agent::of(Queue::Warp, who.warp))
}

fn hazard(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Hazard, message)
}

impl TensorMapFences {
    pub(super) fn start_program(&mut self) {
        self.acquired.clear();
        // What earlier programs released needs no more than this program's acquire.
        self.has_released |= !self.changes.is_empty();
        self.changes
            .retain(|_, change| matches!(change, Change::Replaced { .. }));
    }

    pub(in crate::ptx) fn replace(&mut self, address: u64, line: u32) {
        self.changes.insert(address, Change::Replaced { line });
    }

    pub(in crate::ptx) fn publish(&mut self, address: u64, bytes: MapBytes, who: Accessor, order: &Order) {
        let copy = stamp(who, order);
        self.changes.insert(address, Change::Published { bytes, copy });
        self.acquired.remove(&address);
    }

    pub(in crate::ptx) fn release(&mut self) {
        self.has_released = true;
        self.changes
            .retain(|_, change| matches!(change, Change::Published { .. }));
    }

    /// A fence acquires the map only if it comes after the map's release.
    pub(in crate::ptx) fn acquire(&mut self, address: u64, bytes: MapBytes, who: Accessor, order: &Order) {
        if self.check_released(address, &bytes, who.warp, order).is_err() {
            return;
        }
        let fences = Vec::new();
        let acquired = self.acquired.entry(address).or_insert(Acquired { bytes, fences });
        if acquired.bytes != bytes {
            acquired.bytes = bytes;
            acquired.fences.clear();
        }
        if acquired.fences.iter().all(|fence| fence.agent.warp() != who.warp) {
            acquired.fences.push(stamp(who, order));
        }
    }

    fn check_released(&self, address: u64, bytes: &MapBytes, warp: u8, order: &Order) -> Result<(), Fault> {
        let release = "tensormap.cp_fenceproxy or fence.proxy.tensormap::generic.release";
        match self.changes.get(&address) {
            Some(&Change::Replaced { line }) => {
                let message = format!("the tensor map was changed at assembly line {line}, with no {release} since");
                Err(hazard(message).related_to(line))
            }
            Some(Change::Published { bytes: published, copy }) if published == bytes => {
                if is_ordered(*copy, warp, order) {
                    return Ok(());
                }
                let line = copy.line;
                let message =
                    format!("another warp wrote the tensor map at assembly line {line}, with no barrier since");
                Err(hazard(message).related_to(line))
            }
            _ if self.has_released => Ok(()),
            _ => Err(hazard(format!("no {release} has made a tensor map of these bytes"))),
        }
    }

    /// Checks that TMA sees the `bytes` that are at `address`, when `warp` starts a copy.
    pub(in crate::ptx) fn check_use(
        &self,
        address: u64,
        bytes: &MapBytes,
        warp: u8,
        order: &Order,
    ) -> Result<(), Fault> {
        self.check_released(address, bytes, warp, order)?;
        let Some(acquired) = self.acquired.get(&address).filter(|acquired| acquired.bytes == *bytes) else {
            return Err(hazard(
                "the tensor map is used with no fence.proxy.tensormap::generic.acquire in this program since it was written",
            ));
        };
        if acquired.fences.iter().any(|&fence| is_ordered(fence, warp, order)) {
            return Ok(());
        }
        let line = acquired.fences[0].line;
        let message = format!("another warp acquired the tensor map at assembly line {line}, with no barrier since");
        Err(hazard(message).related_to(line))
    }
}
