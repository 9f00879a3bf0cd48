//! Where the lanes of a warp are, when branches have parted them.
//!
//! The lanes that are furthest behind run first, which brings them together again after most branches. Where it
//! does not, the lanes wait for each other at the next instruction that needs them all.

use crate::{Fault, FaultKind};

#[derive(Clone, Copy, Hash)]
struct Path {
    position: usize,
    lanes: u32,
    /// Whether it stands at an instruction that needs lanes which are elsewhere.
    waiting: bool,
}

#[derive(Hash)]
pub(super) struct Paths {
    current: Path,
    /// In the order in which they were left.
    others: Vec<Path>,
    /// Set when the warp was still parted at the end of a turn. A lane may then be spinning on a lock that a lane
    /// further on holds, so the current path keeps the warp until it meets another, waits or exits.
    insist: bool,
}

impl Paths {
    pub(super) fn new(lanes: u32) -> Self {
        Self {
            current: Path {
                position: 0,
                lanes,
                waiting: false,
            },
            others: Vec::new(),
            insist: false,
        }
    }

    pub(super) fn position(&self) -> usize {
        self.current.position
    }

    pub(super) fn lanes(&self) -> u32 {
        self.current.lanes
    }

    #[inline]
    pub(super) fn advance(&mut self) {
        self.branch(0, 0);
    }

    /// Sends the `taken` lanes to `target`, and the rest to the next instruction.
    #[inline]
    pub(super) fn branch(&mut self, taken: u32, target: usize) {
        if taken == self.current.lanes {
            self.current.position = target;
        } else {
            self.current.position += 1;
            self.current.lanes &= !taken;
            if taken != 0 {
                self.others.push(Path {
                    position: target,
                    lanes: taken,
                    waiting: false,
                });
            }
        }
        if !self.others.is_empty() {
            self.choose();
        }
    }

    /// Ends the `exited` lanes, and says whether they were the last.
    pub(super) fn exit(&mut self, exited: u32) -> bool {
        // Lanes that have exited are no longer waited for.
        self.others.iter_mut().for_each(|path| path.waiting = false);
        self.current.lanes &= !exited;
        if self.current.lanes != 0 {
            self.advance();
            return false;
        }
        let Some(next) = self.others.pop() else { return true };
        (self.current, self.insist) = (next, false);
        self.choose();
        false
    }

    /// Whether every live lane in `members` is `active`. If some are elsewhere, another path becomes current.
    #[inline]
    pub(super) fn gather(&mut self, members: u32, active: u32) -> Result<bool, Fault> {
        let elsewhere = self.others.iter().fold(0, |lanes, path| lanes | path.lanes);
        let missing = members & (elsewhere | self.current.lanes & !active);
        if missing == 0 {
            return Ok(true);
        }
        if missing & !elsewhere != 0 || self.others.iter().all(|path| path.waiting) {
            let message = format!("lanes {missing:#010x} of the warp do not reach this instruction, which needs them");
            return Err(Fault::new(FaultKind::Barrier, message));
        }
        (self.current.waiting, self.insist) = (true, false);
        self.choose();
        Ok(false)
    }

    /// Gives the next turn to the path that has been left longest.
    pub(super) fn take_turns(&mut self) {
        if let Some(index) = self.others.iter().position(|path| !path.waiting) {
            let next = self.others.remove(index);
            self.others.push(std::mem::replace(&mut self.current, next));
            self.insist = true;
            self.merge();
        }
    }

    fn choose(&mut self) {
        self.merge();
        let rank = |path: &Path| (path.waiting, path.position);
        let best = self.others.iter().enumerate().min_by_key(|(_, path)| rank(path));
        if let Some((index, _)) = best.filter(|(_, path)| !self.insist && rank(path) < rank(&self.current)) {
            let next = self.others.remove(index);
            self.others.push(std::mem::replace(&mut self.current, next));
            self.merge();
        }
    }

    fn merge(&mut self) {
        let position = self.current.position;
        for path in self.others.extract_if(.., |path| path.position == position) {
            self.current = Path {
                position,
                lanes: self.current.lanes | path.lanes,
                waiting: false,
            };
            self.insist = false;
        }
    }
}
