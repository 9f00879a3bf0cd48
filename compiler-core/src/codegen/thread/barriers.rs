//! Puts a barrier wherever an access could otherwise race with another thread's earlier one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Buffer, Inst, Loop, Node, Nvidia, Op, Program, Space, TileMove, Touch, Val, for_each_inst};
use crate::SharedBuffer;

/// With more touches than this pending, a barrier is put in, which keeps the search linear in the kernel's size.
const MOST_PENDING: usize = 512;

/// What has happened that a later access may have to wait for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Earlier {
    /// Since the last barrier.
    Touch { touch: Touch, in_earlier_trip: bool },
    /// The threads' own write, since the last proxy fence.
    Unfenced(Buffer),
    /// A load from a buffer that TMA fills, since the last barrier or proxy fence. Either waits for it. An arrival at an
    /// mbarrier does not, and on a Hopper GPU the next copy then overtakes the load.
    LoadInFlight,
}

impl Earlier {
    fn a_trip_later(self) -> Self {
        match self {
            Self::Touch { touch, .. } => Self::Touch {
                touch,
                in_earlier_trip: true,
            },
            other => other,
        }
    }
}

type Pending = FxHashSet<Earlier>;

/// What stands in place of a touch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needed {
    Nothing,
    Fence,
    Barrier,
    FenceAndBarrier,
}

/// Replaces every touch by a barrier, or by nothing.
pub(crate) fn insert_barriers(program: &mut Program, buffers: &[SharedBuffer]) {
    let mut filled_by_tma = FxHashSet::default();
    for_each_inst(&program.body, &mut |inst| {
        if let Op::Touch(Touch::AsyncWrite(buffer)) = inst.op {
            filled_by_tma.insert(buffer);
        }
    });
    let mut finder = Finder {
        buffers,
        filled_by_tma,
        back_edges: FxHashMap::default(),
        needed: Vec::new(),
    };
    finder.block(&program.body, &mut Pending::default());
    replace_touches(&mut program.body, &mut finder.needed.into_iter());
    drop_early_fences(&mut program.body);
}

fn replace_touches(block: &mut Block, needed: &mut impl Iterator<Item = Needed>) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().for_each(|inner| replace_touches(inner, needed));
        let Node::Inst(inst @ Inst { op: Op::Touch(_), .. }) = node else {
            block.push(node);
            continue;
        };
        let ops: &[Op] = match needed.next().expect("every touch was judged") {
            Needed::Nothing => &[],
            Needed::Fence => &[Op::Nvidia(Nvidia::ProxyFence)],
            Needed::Barrier => &[Op::Barrier],
            Needed::FenceAndBarrier => &[Op::Nvidia(Nvidia::ProxyFence), Op::Barrier],
        };
        block.extend(ops.iter().cloned().map(|op| Node::Inst(Inst { op, ..inst.clone() })));
    }
}

/// Of several proxy fences with nothing between them that synchronises, the last serves for all.
fn drop_early_fences(block: &mut Block) {
    let mut fence_follows = false;
    let mut keep = vec![true; block.len()];
    for (node, keep) in block.iter_mut().zip(&mut keep).rev() {
        node.blocks_mut().for_each(drop_early_fences);
        match node {
            Node::Inst(inst) if matches!(inst.op, Op::Nvidia(Nvidia::ProxyFence)) => {
                *keep = !std::mem::replace(&mut fence_follows, true);
            }
            Node::Inst(inst) if !matches!(inst.op, Op::Barrier | Op::Nvidia(_)) => {}
            _ => fence_follows = false,
        }
    }
    let mut keep = keep.into_iter();
    block.retain(|_| keep.next() == Some(true));
}

fn pass_barrier(pending: &mut Pending) {
    pending.retain(|earlier| matches!(earlier, Earlier::Unfenced(_)));
}

fn pass_fence(pending: &mut Pending) {
    pending.retain(|earlier| matches!(earlier, Earlier::Touch { .. }));
}

fn loaded_buffer(op: &Op) -> Option<Buffer> {
    let (Op::Load(access) | Op::Tile(TileMove::LoadMatrix { access, .. })) = op else {
        return None;
    };
    match access.space {
        Space::Shared(buffer) => Some(buffer),
        _ => None,
    }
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
fn merge(into: &mut Pending, from: impl IntoIterator<Item = Earlier>) -> bool {
    let before = into.len();
    into.extend(from);
    into.len() > before
}

struct Finder<'a> {
    buffers: &'a [SharedBuffer],
    /// If there are none, no access needs a proxy fence on that account.
    filled_by_tma: FxHashSet<Buffer>,
    /// What has been seen to reach the top of each loop from its end, by the loop's condition.
    back_edges: FxHashMap<Val, Pending>,
    /// For each touch so far, in program order, what it needs.
    needed: Vec<Needed>,
}

impl Finder<'_> {
    fn overlap(&self, a: Buffer, b: Buffer) -> bool {
        let [a, b] = [a, b].map(|buffer| &self.buffers[buffer.as_u32() as usize]);
        a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes
    }

    fn races(&self, earlier: Earlier, later: Touch) -> bool {
        use Touch::*;
        let Earlier::Touch { touch, in_earlier_trip } = earlier else {
            return false;
        };
        match (touch, later) {
            (_, Release) => true,
            (Global(earlier), Global(later)) => later.must_follow(earlier, in_earlier_trip),
            (Tensor(earlier), Tensor(later)) => later.must_follow(earlier),
            (Write(a) | Arrived(a), Read(b) | Write(b)) | (Read(a) | StillRead(a), Write(b) | Overwrite(b)) => {
                self.overlap(a, b)
            }
            (Write(a) | Arrived(a), Overwrite(b)) => a != b && self.overlap(a, b),
            _ => false,
        }
    }

    fn needs(&self, touch: Touch, pending: &Pending) -> Needed {
        let lacks_fence = |&earlier: &Earlier| match (earlier, touch) {
            (Earlier::Unfenced(accessed), Touch::AsyncWrite(written)) => self.overlap(accessed, written),
            _ => false,
        };
        if pending.iter().any(lacks_fence) {
            Needed::FenceAndBarrier
        } else if pending.iter().any(|&earlier| self.races(earlier, touch)) {
            Needed::Barrier
        } else if touch == Touch::WarpRelease && pending.contains(&Earlier::LoadInFlight) {
            Needed::Fence
        } else {
            Needed::Nothing
        }
    }

    /// Judges touches that stand together.
    fn touches(&mut self, touches: &[Touch], pending: &mut Pending) {
        let is_crowded = pending.len() > MOST_PENDING;
        let needs = touches.iter().map(|&touch| self.needs(touch, pending));
        let needed = needs
            .chain(is_crowded.then_some(Needed::Barrier))
            .max()
            .unwrap_or(Needed::Nothing);
        match needed {
            Needed::Nothing => {}
            Needed::Fence => pass_fence(pending),
            Needed::Barrier => pass_barrier(pending),
            Needed::FenceAndBarrier => pending.clear(),
        }
        self.needed.push(needed);
        self.needed.extend(touches[1..].iter().map(|_| Needed::Nothing));
        for &touch in touches {
            match touch {
                Touch::Write(buffer) if !self.filled_by_tma.is_empty() => {
                    pending.insert(Earlier::Unfenced(buffer));
                }
                Touch::Release
                | Touch::WarpRelease
                | Touch::Keep(_)
                | Touch::AsyncWrite(_)
                | Touch::Fork(_)
                | Touch::Join(_) => continue,
                _ => {}
            }
            pending.insert(Earlier::Touch {
                touch,
                in_earlier_trip: false,
            });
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
                Node::Inst(inst) => match inst.op {
                    Op::Barrier | Op::Nvidia(Nvidia::ProgramBarrier) => pass_barrier(pending),
                    Op::Nvidia(Nvidia::ProxyFence) => pass_fence(pending),
                    Op::Touch(_) => self.touches(&Vec::from_iter(group.iter().filter_map(as_touch)), pending),
                    _ if loaded_buffer(&inst.op).is_some_and(|buffer| self.filled_by_tma.contains(&buffer)) => {
                        pending.insert(Earlier::LoadInFlight);
                    }
                    _ => {}
                },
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
                state.into_iter().map(Earlier::a_trip_later),
            ) {
                return *pending = on_exit;
            }
            self.needed.truncate(decided);
        }
    }
}
