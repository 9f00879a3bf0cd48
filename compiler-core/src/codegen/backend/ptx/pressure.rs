//! Estimates the registers that ptxas will use.
//!
//! It is the most that are live at once when every pure instruction and shared load is put off until it is needed:
//! roughly what ptxas's scheduler does under pressure.

use cranelift_entity::SecondaryMap;

use crate::{
    Resources,
    ir::dense_map,
    thread::{Access, Block, Float, Inst, Node, Nvidia, Op, Program, Pure, Space, TileMove, Val},
};

/// What ptxas uses beyond the live values: its reserved registers, and room to overlap instructions.
const OVERHEAD: u32 = 10;

pub(super) fn estimate(program: &Program) -> Resources {
    let mut reallocated = None;
    crate::thread::for_each_inst(&program.body, &mut |inst| {
        if let Op::Nvidia(Nvidia::SetRegisters { count, .. }) = inst.op {
            reallocated = reallocated.max(Some(count));
        }
    });
    let at_launch = program
        .max_registers
        .unwrap_or(program.target.register_limit(program.num_warps));
    let limit = reallocated.unwrap_or(at_launch);
    let mut live = most_live(program, false);
    if live > limit / 2 {
        live = live.min(most_live(program, true));
    }
    // Just past the limit, ptxas recomputes values and reorders loads instead.
    let spilled = if live > limit + limit / 8 { live - limit } else { 0 };
    Resources {
        // Warpgroups that trade registers start with all that they will share.
        registers: if reallocated.is_some() {
            at_launch
        } else {
            (live + OVERHEAD).min(limit)
        },
        spill_bytes: 4 * spilled,
        estimated: true,
        ..Resources::default()
    }
}

fn most_live(program: &Program, fma_in_place: bool) -> u32 {
    let count = program.vals.len();
    let mut timeline = Timeline {
        fma_in_place,
        now: 0,
        lives: dense_map(count),
        deferred: dense_map(count),
        uniform: dense_map(count),
        loops: Vec::new(),
        finished: Vec::new(),
        unread: Vec::new(),
    };
    timeline.block(&program.body);
    let mut changes = vec![0i64; timeline.now as usize + 2];
    let lives = timeline
        .lives
        .iter()
        .filter_map(|(val, life)| Some((val, (*life)?)))
        .chain(timeline.finished);
    for (val, [born, last]) in lives.filter(|(val, _)| !timeline.uniform[*val]) {
        let words = i64::from(program.width(val).bits() / 32);
        changes[born as usize] += words;
        changes[last as usize] -= words;
    }
    changes
        .iter()
        .scan(0, |live, change| Some(std::mem::replace(live, *live + change)))
        .max()
        .unwrap_or(0) as u32
}

struct Timeline<'a> {
    /// Whether multiply-adds stay where they are, as those of a dot must for its operands to die young.
    fma_in_place: bool,
    now: u32,
    /// When each value is made, and when it is last read.
    lives: SecondaryMap<Val, Option<[u32; 2]>>,
    deferred: SecondaryMap<Val, Option<&'a Inst>>,
    /// Values that are the same in all threads, which ptxas keeps elsewhere.
    uniform: SecondaryMap<Val, bool>,
    /// For each open loop: when it began, and the values from before then that it reads.
    loops: Vec<(u32, Vec<Val>)>,
    /// What has been loaded from shared memory since the last barrier, past which it cannot be put off.
    unread: Vec<Val>,
    /// The lives of loops' parameters within their loops.
    finished: Vec<(Val, [u32; 2])>,
}

impl<'a> Timeline<'a> {
    fn define(&mut self, vals: &[Val]) {
        vals.iter().for_each(|&val| self.lives[val] = Some([self.now; 2]));
    }

    /// Runs whatever was put off that `vals` need.
    fn compute(&mut self, vals: &[Val]) {
        let mut pending: Vec<Val> = vals
            .iter()
            .rev()
            .copied()
            .filter(|&val| self.deferred[val].is_some())
            .collect();
        while let Some(&val) = pending.last() {
            let waiting =
                self.deferred[val].and_then(|inst| inst.args.iter().find(|&&arg| self.deferred[arg].is_some()));
            if let Some(&arg) = waiting {
                pending.push(arg);
            } else if let Some(inst) = pending.pop().and_then(|val| self.deferred[val].take()) {
                self.read(&inst.args);
                self.define(&inst.results);
                inst.results.iter().for_each(|&result| self.deferred[result] = None);
            }
        }
    }

    fn read(&mut self, vals: &[Val]) {
        self.now += 1;
        for &val in vals {
            let Some([born, last]) = &mut self.lives[val] else {
                continue;
            };
            *last = self.now;
            if let Some((_, invariants)) = self.loops.iter_mut().find(|(start, _)| *born < *start) {
                invariants.push(val);
            }
        }
    }

    fn need(&mut self, vals: &[Val]) {
        self.compute(vals);
        self.read(vals);
    }

    fn block(&mut self, block: &'a Block) {
        for node in block {
            match node {
                Node::Inst(inst @ Inst { op: Op::Pure(op), .. })
                    if !(self.fma_in_place && *op == Pure::Float(Float::Fma)) =>
                {
                    let is_uniform =
                        |arg: &Val| self.uniform[*arg] || (self.lives[*arg].is_none() && self.deferred[*arg].is_none());
                    self.uniform[inst.results[0]] = *op != Pure::ThreadId && inst.args.iter().all(is_uniform);
                    self.deferred[inst.results[0]] = Some(inst);
                }
                Node::Inst(
                    inst @ Inst {
                        op:
                            Op::Load(Access {
                                space: Space::Shared(_),
                                ..
                            })
                            | Op::Tile(TileMove::LoadMatrix { .. }),
                        ..
                    },
                ) => {
                    inst.results
                        .iter()
                        .for_each(|&result| self.deferred[result] = Some(inst));
                    self.unread.extend(&inst.results);
                }
                Node::Inst(inst) => {
                    if let Op::Barrier = inst.op {
                        let unread = std::mem::take(&mut self.unread);
                        self.compute(&unread);
                    }
                    self.need(&inst.args);
                    self.define(&inst.results);
                }
                Node::If(branch) => {
                    for arm in &branch.arms {
                        self.block(&arm.block);
                        self.need(&arm.yields);
                    }
                    self.define(&branch.results);
                }
                Node::Loop(repeat) => {
                    let mut outside = repeat.inits.clone();
                    [&repeat.head, &repeat.body]
                        .into_iter()
                        .for_each(|block| crate::thread::for_each_inst(block, &mut |inst| outside.extend(&inst.args)));
                    self.compute(&outside);
                    self.read(&repeat.inits);
                    self.loops.push((self.now, Vec::new()));
                    self.define(&repeat.params);
                    self.block(&repeat.head);
                    self.need(&[repeat.proceed]);
                    self.block(&repeat.body);
                    self.need(&repeat.nexts);
                    let (_, invariants) = self.loops.pop().expect("this loop is open");
                    self.read(&invariants);
                    // After the loop, a parameter is what the last trip left, and not what it had all through that trip.
                    let spent: Vec<_> = repeat
                        .params
                        .iter()
                        .filter_map(|&param| Some((param, self.lives[param]?)))
                        .collect();
                    self.finished.extend(spent);
                    self.define(&repeat.params);
                }
            }
        }
    }
}
