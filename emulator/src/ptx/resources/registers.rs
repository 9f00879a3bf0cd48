//! The registers that warps hand to each other with `setmaxnreg`. Counts are of the registers of one thread.

use std::collections::VecDeque;

use crate::machine::Obstacle;
use crate::ptx::illegal;
use crate::{Fault, FaultKind};

const WARPGROUP: usize = 4;
/// How many `setmaxnreg` one warp may be ahead of another in its warpgroup.
const MAX_LEAD: usize = 1024;

#[derive(Clone, Copy, Hash)]
struct Request {
    count: u32,
    line: u32,
}

#[derive(Default, Hash)]
pub(in crate::ptx) struct RegisterPool {
    /// What each warp has. It is empty if the kernel has no `.maxnreg`, since the assembler then chooses.
    held: Vec<u32>,
    free: u32,
    /// What each warp has asked for, and the rest of its warpgroup not yet.
    unmatched: Vec<VecDeque<Request>>,
}

impl RegisterPool {
    pub(super) fn new(warps: usize, at_start: Option<u32>) -> Self {
        Self {
            held: at_start.map_or(Vec::new(), |count| vec![count; warps]),
            free: 0,
            unmatched: vec![VecDeque::new(); warps.next_multiple_of(WARPGROUP)],
        }
    }

    /// Gives `warp` `count` registers, unless it has to wait for others to give some up.
    pub(in crate::ptx) fn try_set(
        &mut self,
        warp: usize,
        count: u32,
        increases: bool,
        line: u32,
    ) -> Result<bool, Fault> {
        if let Some(held) = self.held.get_mut(warp) {
            if count != *held && increases != (count > *held) {
                let change = if increases { "raise" } else { "lower" };
                return Err(illegal(format!(
                    "this would {change} the warp's {held} registers to {count}"
                )));
            }
            let Some(free) = (self.free + *held).checked_sub(count) else {
                return Ok(false);
            };
            self.free = free;
            *held = count;
        }
        self.unmatched[warp].push_back(Request { count, line });
        self.match_warpgroup(warp).map(|()| true)
    }

    /// The warps of a warpgroup must ask for the same counts in the same order. Triton has them do so at different lines.
    fn match_warpgroup(&mut self, warp: usize) -> Result<(), Fault> {
        if self.unmatched[warp].len() > MAX_LEAD {
            return self.check_none_left_out();
        }
        let first = warp / WARPGROUP * WARPGROUP;
        let group = &mut self.unmatched[first..first + WARPGROUP];
        if group.iter().any(VecDeque::is_empty) {
            return Ok(());
        }
        let requests: Vec<_> = group.iter_mut().filter_map(VecDeque::pop_front).collect();
        let own = requests[warp - first];
        let Some(other) = requests.iter().find(|other| other.count != own.count) else {
            return Ok(());
        };
        let message = format!(
            "this sets {} registers, where another warp of the warpgroup set {} at assembly line {}",
            own.count, other.count, other.line
        );
        Err(Fault::new(FaultKind::Barrier, message).related_to(other.line))
    }

    pub(super) fn check_none_left_out(&self) -> Result<(), Fault> {
        let Some(warp) = self.unmatched.iter().position(|requests| !requests.is_empty()) else {
            return Ok(());
        };
        let message = format!("warp {warp} executes this setmaxnreg, and not all four warps of its warpgroup do");
        Err(Fault::new(FaultKind::Barrier, message).at_line(self.unmatched[warp][0].line))
    }

    pub(in crate::ptx) fn obstacle(&self, warp: usize, count: u32) -> Obstacle {
        let wanted = count - self.held[warp];
        Obstacle {
            kind: FaultKind::Deadlock,
            what: format!(
                "{wanted} more registers a thread, where other warps have given up {}",
                self.free
            ),
        }
    }
}
