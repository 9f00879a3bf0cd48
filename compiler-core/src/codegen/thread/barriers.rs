//! Puts a barrier wherever an access could otherwise race with another thread's earlier one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Buffer, Inst, Loop, Node, Op, Program, Touch, Val};
use crate::SharedBuffer;

/// With more touches than this pending, a barrier is put in, which keeps the search linear in the kernel's size.
const MOST_PENDING: usize = 512;

/// A touch since the last barrier, and whether it was made in an earlier trip of a loop.
type Pending = FxHashSet<(Touch, bool)>;

/// Replaces every touch by a barrier, or by nothing.
pub(crate) fn insert_barriers(program: &mut Program, buffers: &[SharedBuffer]) {
    let mut finder = Finder {
        buffers,
        back_edges: FxHashMap::default(),
        needed: Vec::new(),
    };
    finder.block(&program.body, &mut Pending::default());
    replace_touches(&mut program.body, &mut finder.needed.into_iter());
}

fn replace_touches(block: &mut Block, needed: &mut impl Iterator<Item = bool>) {
    block.retain_mut(|node| {
        node.blocks_mut().for_each(|inner| replace_touches(inner, needed));
        let Node::Inst(inst @ Inst { op: Op::Touch(_), .. }) = node else {
            return true;
        };
        inst.op = Op::Barrier;
        needed.next() == Some(true)
    });
}

fn as_touch(node: &Node) -> Option<Touch> {
    if let Node::Inst(Inst {
        op: Op::Touch(touch), ..
    }) = node
    {
        Some(*touch)
    } else {
        None
    }
}

/// Returns whether `into` grew.
fn merge(into: &mut Pending, from: impl IntoIterator<Item = (Touch, bool)>) -> bool {
    let before = into.len();
    into.extend(from);
    into.len() > before
}

struct Finder<'a> {
    buffers: &'a [SharedBuffer],
    /// What has been seen to reach the top of each loop from its end, by the loop's condition.
    back_edges: FxHashMap<Val, Pending>,
    /// For each touch so far, in program order, whether it needs a barrier.
    needed: Vec<bool>,
}

impl Finder<'_> {
    fn overlap(&self, a: Buffer, b: Buffer) -> bool {
        let [a, b] = [a, b].map(|buffer| &self.buffers[buffer.as_u32() as usize]);
        a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes
    }

    fn races(&self, (earlier, is_stale): (Touch, bool), later: Touch) -> bool {
        use Touch::*;
        match (earlier, later) {
            (Global(earlier), Global(later)) => later.must_follow(earlier, is_stale),
            (Write(a) | Arrived(a), Read(b) | Write(b)) | (Read(a) | StillRead(a), Write(b) | Overwrite(b)) => {
                self.overlap(a, b)
            }
            (Write(a) | Arrived(a), Overwrite(b)) => a != b && self.overlap(a, b),
            _ => false,
        }
    }

    fn block(&mut self, block: &Block, pending: &mut Pending) {
        // Like touches that stand together announce one group of accesses, and share a barrier in front of them all.
        let kind = |node: &Node| {
            as_touch(node)
                .filter(|touch| touch.buffer().is_some())
                .map(|touch| std::mem::discriminant(&touch))
        };
        for group in block.chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b)) {
            match &group[0] {
                Node::Inst(Inst { op: Op::Barrier, .. }) => pending.clear(),
                Node::Inst(Inst { op: Op::Touch(_), .. }) => {
                    let touches = group.iter().filter_map(as_touch);
                    let races = pending.len() > MOST_PENDING
                        || touches
                            .clone()
                            .any(|touch| pending.iter().any(|&earlier| self.races(earlier, touch)));
                    self.needed.extend((0..group.len()).map(|at| races && at == 0));
                    if races {
                        pending.clear();
                    }
                    merge(pending, touches.map(|touch| (touch, false)));
                }
                Node::Inst(_) => {}
                Node::If(branch) => {
                    let mut other = pending.clone();
                    self.block(&branch.arms[0].block, pending);
                    self.block(&branch.arms[1].block, &mut other);
                    merge(pending, other);
                }
                Node::Loop(repeat) => self.repeat(repeat, pending),
            }
        }
    }

    /// Goes through a loop afresh until nothing new comes round from its end.
    fn repeat(&mut self, repeat: &Loop, pending: &mut Pending) {
        let decided = self.needed.len();
        loop {
            let mut state = pending.clone();
            merge(
                &mut state,
                self.back_edges.entry(repeat.proceed).or_default().iter().copied(),
            );
            self.block(&repeat.head, &mut state);
            let on_exit = state.clone();
            self.block(&repeat.body, &mut state);
            if !merge(
                self.back_edges.entry(repeat.proceed).or_default(),
                state.into_iter().map(|(touch, _)| (touch, true)),
            ) {
                return *pending = on_exit;
            }
            self.needed.truncate(decided);
        }
    }
}
