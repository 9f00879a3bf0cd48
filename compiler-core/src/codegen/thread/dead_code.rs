//! Removes the instructions, and the values carried by loops and branches, that nothing needs.

use cranelift_entity::SecondaryMap;

use super::{Block, Node, Op, Program, Val};
use crate::ir::dense_map;

pub(crate) fn remove_dead_code(program: &mut Program) {
    let mut graph = Graph {
        needs: dense_map(program.vals.len()),
        pending: Vec::new(),
    };
    graph.add(&program.body);
    let mut live = dense_map::<Val, bool>(program.vals.len());
    while let Some(val) = graph.pending.pop() {
        if !std::mem::replace(&mut live[val], true) {
            graph.pending.extend(graph.needs[val].iter().copied().flatten());
        }
    }
    sweep(&mut program.body, &live);
}

struct Graph<'a> {
    /// What each value is made from.
    needs: SecondaryMap<Val, [&'a [Val]; 2]>,
    /// Values known to be needed.
    pending: Vec<Val>,
}

impl<'a> Graph<'a> {
    fn add(&mut self, block: &'a Block) {
        use std::slice::from_ref;
        for node in block {
            match node {
                // The first result stands for all, so that a wide instruction's arguments are visited once.
                Node::Inst(inst) if inst.op.effects().is_removable() => {
                    for (at, &result) in inst.results.iter().enumerate() {
                        self.needs[result] = [if at == 0 { &inst.args } else { &inst.results[..1] }, &[]];
                    }
                }
                Node::Inst(inst) => self.pending.extend(&inst.args),
                Node::If(branch) => {
                    self.pending.push(branch.condition);
                    for (at, &result) in branch.results.iter().enumerate() {
                        self.needs[result] = branch.arms.each_ref().map(|arm| from_ref(&arm.yields[at]));
                    }
                    branch.arms.iter().for_each(|arm| self.add(&arm.block));
                }
                Node::Loop(repeat) => {
                    self.pending.push(repeat.proceed);
                    for (at, &param) in repeat.params.iter().enumerate() {
                        self.needs[param] = [from_ref(&repeat.inits[at]), from_ref(&repeat.nexts[at])];
                    }
                    self.add(&repeat.head);
                    self.add(&repeat.body);
                }
            }
        }
    }
}

fn sweep(block: &mut Block, live: &SecondaryMap<Val, bool>) {
    let keep = |owners: &[Val], values: &mut Vec<Val>| {
        let mut owners = owners.iter();
        values.retain(|_| owners.next().is_some_and(|&owner| live[owner]));
    };
    block.retain_mut(|node| {
        node.blocks_mut().for_each(|inner| sweep(inner, live));
        match node {
            Node::Inst(inst) => {
                if matches!(inst.op, Op::Atomic(_)) && !inst.results.iter().any(|&result| live[result]) {
                    inst.results.clear();
                }
                !inst.op.effects().is_removable() || inst.results.first().is_some_and(|&first| live[first])
            }
            Node::If(branch) => {
                branch
                    .arms
                    .iter_mut()
                    .for_each(|arm| keep(&branch.results, &mut arm.yields));
                branch.results.retain(|&result| live[result]);
                !branch.results.is_empty() || branch.arms.iter().any(|arm| !arm.block.is_empty())
            }
            Node::Loop(repeat) => {
                keep(&repeat.params, &mut repeat.inits);
                keep(&repeat.params, &mut repeat.nexts);
                repeat.params.retain(|&param| live[param]);
                true
            }
        }
    });
}
