//! The graph that `cf` branches make of a region's blocks.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{BlockId, Function, Op, OpKind, Value};

/// Where a terminator may go, and the arguments that it passes there.
pub(crate) fn edges<'f>(function: &Function, op: &'f Op) -> SmallVec<[(BlockId, &'f [Value]); 2]> {
    match op.kind {
        OpKind::Branch(to) => smallvec![(to, &op.operands[..])],
        OpKind::CondBranch(first, second) => {
            let passed = op.operands.get(1..).unwrap_or_default();
            let (to_first, to_second) = passed.split_at(function[first].args.len().min(passed.len()));
            smallvec![(first, to_first), (second, to_second)]
        }
        _ => SmallVec::new(),
    }
}

/// The blocks that can be reached from an entry, numbered in reverse postorder.
pub(crate) struct Cfg {
    pub blocks: Vec<BlockId>,
    pub numbers: FxHashMap<BlockId, usize>,
    pub successors: Vec<SmallVec<[usize; 2]>>,
}

impl Cfg {
    pub(crate) fn new(function: &Function, entry: BlockId) -> Self {
        let targets = |block: BlockId| -> SmallVec<[BlockId; 2]> {
            let last = function[block].ops.last();
            last.into_iter()
                .flat_map(|&op| edges(function, &function[op]))
                .map(|(to, _)| to)
                .collect()
        };
        let mut numbers = FxHashMap::from_iter([(entry, 0)]);
        let mut blocks = Vec::new();
        let mut path = vec![(entry, targets(entry))];
        while let Some((block, left)) = path.last_mut() {
            match left.pop() {
                Some(next) if numbers.insert(next, 0).is_none() => path.push((next, targets(next))),
                Some(_) => {}
                None => {
                    blocks.push(*block);
                    path.pop();
                }
            }
        }
        blocks.reverse();
        numbers.extend(blocks.iter().copied().zip(0..));
        let successors = blocks
            .iter()
            .map(|&block| targets(block).iter().map(|to| numbers[to]).collect())
            .collect();
        Self {
            blocks,
            numbers,
            successors,
        }
    }

    pub(crate) fn is_cyclic(&self) -> bool {
        self.successors
            .iter()
            .enumerate()
            .any(|(from, all)| all.iter().any(|&to| to <= from))
    }

    /// Each block's immediate dominator. The entry's is itself.
    pub(crate) fn dominators(&self) -> Vec<usize> {
        const UNKNOWN: usize = usize::MAX;
        let mut parent = vec![UNKNOWN; self.blocks.len()];
        parent[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (from, to) in self
                .successors
                .iter()
                .enumerate()
                .flat_map(|(from, all)| all.iter().map(move |&to| (from, to)))
            {
                let mut a = from;
                let mut b = if parent[to] == UNKNOWN { from } else { parent[to] };
                while a != b {
                    if a > b { a = parent[a] } else { b = parent[b] }
                }
                changed |= std::mem::replace(&mut parent[to], a) != a;
            }
        }
        parent
    }

    /// For a graph without cycles, where the paths from each block first meet again. The exit is `blocks.len()`.
    pub(crate) fn post_dominators(&self) -> Vec<usize> {
        let exit = self.blocks.len();
        let mut meeting = vec![exit; exit];
        for from in (0..exit).rev() {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    if a < b { a = meeting[a] } else { b = meeting[b] }
                }
                a
            };
            meeting[from] = self.successors[from].iter().copied().reduce(meet).unwrap_or(exit);
        }
        meeting
    }
}
