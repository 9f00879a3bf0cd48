//! Reorders a thread's arithmetic where the order of the source would spill.
//!
//! Lowering finishes each op on a tile before it starts the next, so every intermediate tile is whole at some time. In a
//! block far larger than the registers, ptxas keeps too much of that order. Here each instruction with an effect keeps its
//! place, and arithmetic is done one element at a time: when an effect needs it, or as soon as it frees a register.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Block, Inst, Node, Op, Program, Val, ValData};
use crate::ir::dense_map;

type Vals = cranelift_entity::PrimaryMap<Val, ValData>;

/// `limit` is the most registers that a thread can have.
pub(crate) fn order_for_registers(program: &mut Program, limit: u32) {
    let mut uses = dense_map(program.vals.len());
    count_uses(&program.body, &mut uses);
    order_block(&mut program.body, &program.vals, &uses, limit);
}

fn count_uses(block: &Block, uses: &mut SecondaryMap<Val, u32>) {
    fn add(vals: &[Val], uses: &mut SecondaryMap<Val, u32>) {
        vals.iter().for_each(|&val| uses[val] += 1);
    }
    for node in block {
        match node {
            Node::Inst(inst) => add(&inst.args, uses),
            Node::If(branch) => {
                add(&[branch.condition], uses);
                for arm in &branch.arms {
                    count_uses(&arm.block, uses);
                    add(&arm.yields, uses);
                }
            }
            Node::Loop(repeat) => {
                add(&repeat.inits, uses);
                count_uses(&repeat.head, uses);
                add(&[repeat.proceed], uses);
                count_uses(&repeat.body, uses);
                add(&repeat.nexts, uses);
            }
        }
    }
}

fn order_block(block: &mut Block, vals: &Vals, uses: &SecondaryMap<Val, u32>, limit: u32) {
    for inner in block.iter_mut().flat_map(Node::blocks_mut) {
        order_block(inner, vals, uses, limit);
    }
    for nodes in block.split_mut(|node| !matches!(node, Node::Inst(_))) {
        let insts: Vec<&Inst> = nodes.iter().filter_map(Node::as_inst).collect();
        // A dot's operands are fetched in an order that lowering has chosen with care.
        let has_dot = insts.iter().any(|inst| matches!(inst.op, Op::Mma(_) | Op::Nvidia(_)));
        if insts.len() <= limit as usize || has_dot {
            continue;
        }
        let stretch = Stretch::new(&insts, vals, uses);
        let before = stretch.most_live(0..insts.len());
        if before <= limit {
            continue;
        }
        let order = stretch.order_by_need();
        if stretch.most_live(order.iter().copied()) < before {
            let reordered: Vec<Node> = order.into_iter().map(|at| Node::Inst(insts[at].clone())).collect();
            nodes.clone_from_slice(&reordered);
        }
    }
}

/// Instructions with no branch among them, each known by its position.
struct Stretch<'a> {
    insts: &'a [&'a Inst],
    vals: &'a Vals,
    /// In the whole program.
    uses: &'a SecondaryMap<Val, u32>,
    makers: SecondaryMap<Val, Option<usize>>,
    users: SecondaryMap<Val, SmallVec<[usize; 2]>>,
}

impl<'a> Stretch<'a> {
    fn new(insts: &'a [&'a Inst], vals: &'a Vals, uses: &'a SecondaryMap<Val, u32>) -> Self {
        let mut stretch = Self {
            insts,
            vals,
            uses,
            makers: dense_map(vals.len()),
            users: dense_map(vals.len()),
        };
        for (at, inst) in insts.iter().enumerate() {
            inst.args.iter().for_each(|&arg| stretch.users[arg].push(at));
            inst.results.iter().for_each(|&val| stretch.makers[val] = Some(at));
        }
        stretch
    }

    /// The registers that `val` takes, if it is made here. A truth value has a register of another kind.
    fn registers(&self, val: Val) -> u32 {
        self.makers[val].map_or(0, |_| self.vals[val].width.bits() / 32)
    }

    fn most_live(&self, order: impl Iterator<Item = usize>) -> u32 {
        let mut uses_left = self.uses.clone();
        let mut live = 0;
        let mut most = 0;
        for inst in order.map(|at| self.insts[at]) {
            for &arg in &inst.args {
                uses_left[arg] -= 1;
                if uses_left[arg] == 0 {
                    live -= self.registers(arg);
                }
            }
            let used = inst.results.iter().filter(|&&val| uses_left[val] > 0);
            live += used.map(|&val| self.registers(val)).sum::<u32>();
            most = most.max(live);
        }
        most
    }

    fn order_by_need(&self) -> Vec<usize> {
        let mut schedule = Schedule {
            stretch: self,
            order: Vec::new(),
            is_placed: vec![false; self.insts.len()],
            uses_left: self.uses.clone(),
        };
        let all = 0..self.insts.len();
        let fixed = all.clone().filter(|&at| !self.may_move(at));
        // What is left after those is needed only by later blocks. The last of a chain pulls in the others.
        let is_final = |&at: &usize| self.insts[at].results.iter().all(|&val| self.users[val].is_empty());
        for at in fixed.chain(all.filter(is_final)) {
            schedule.place_with_needs(at);
        }
        schedule.order
    }

    fn may_move(&self, at: usize) -> bool {
        matches!(self.insts[at].op, Op::Pure(_))
    }
}

struct Schedule<'a> {
    stretch: &'a Stretch<'a>,
    order: Vec<usize>,
    is_placed: Vec<bool>,
    uses_left: SecondaryMap<Val, u32>,
}

impl Schedule<'_> {
    /// An instruction that must come before the one `at`, and is not yet placed.
    fn unmet_need(&self, at: usize) -> Option<usize> {
        let makers = self.stretch.insts[at]
            .args
            .iter()
            .filter_map(|&arg| self.stretch.makers[arg]);
        makers.filter(|&maker| !self.is_placed[maker]).min()
    }

    fn place_with_needs(&mut self, wanted: usize) {
        let mut pending = vec![wanted];
        while let Some(&at) = pending.last() {
            match self.unmet_need(at) {
                Some(need) => pending.push(need),
                None => {
                    pending.pop();
                    self.place_with_followers(at);
                }
            }
        }
    }

    /// Places an instruction, and then any that it lets free as many registers as they take.
    fn place_with_followers(&mut self, first: usize) {
        let stretch = self.stretch;
        let mut candidates = vec![first];
        while let Some(at) = candidates.pop() {
            if self.is_placed[at] || (at != first && !self.is_free(at)) {
                continue;
            }
            self.is_placed[at] = true;
            self.order.push(at);
            let inst = stretch.insts[at];
            inst.args.iter().for_each(|&arg| self.uses_left[arg] -= 1);
            let on_last_use = inst.args.iter().filter(|&&arg| self.uses_left[arg] == 1);
            for &val in on_last_use.chain(&inst.results) {
                candidates.extend(&stretch.users[val]);
            }
        }
    }

    fn is_free(&self, at: usize) -> bool {
        let stretch = self.stretch;
        let inst = stretch.insts[at];
        let dying = inst.args.iter().filter(|&&arg| self.uses_left[arg] == 1);
        let freed: u32 = dying.map(|&arg| stretch.registers(arg)).sum();
        let taken: u32 = inst.results.iter().map(|&val| stretch.registers(val)).sum();
        stretch.may_move(at) && freed >= taken.max(1) && self.unmet_need(at).is_none()
    }
}
