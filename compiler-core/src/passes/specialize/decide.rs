//! Which of a loop nest's loads the producer makes, and when the consumers take and give back each.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Span,
    ir::*,
    passes::{
        Context, last_dot,
        rewrite::{Parents, incoming, parents},
        tma::copies::{fits_ring, is_load, restores},
    },
    target::Feature,
};

/// With fewer slots, a dot that kept one for another trip would leave the producer none to fill.
const FEWEST_SLOTS_TO_RUN_ON: u32 = 3;

#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    Target,
    NoLoads,
    OneStage,
    Synchronises(Span),
    /// A load's coordinates, or whether it runs, need the result of this op.
    Indirect(Span),
}

/// Loads that are made together, and share their barriers.
pub(super) struct Channel {
    pub loads: Vec<OpId>,
    pub block: BlockId,
    /// The loop or the branch that has that block.
    pub parent: OpId,
    pub slots: u32,
    /// The ops in front of which the consumers wait for the tiles, and give them back.
    pub wait_before: OpId,
    pub release_before: OpId,
    pub runs_on: Option<RunningDot>,
}

/// A dot that runs on into the next trip, and keeps its slot until then.
#[derive(Clone, Copy)]
pub(super) struct RunningDot {
    pub dot: OpId,
    /// It is waited for once the next trip has started this dot: itself, or the first of several.
    pub until: OpId,
    /// The position of its accumulator among what the loop carries.
    pub carried: usize,
}

pub(super) struct Plan {
    pub root: OpId,
    pub channels: Vec<Channel>,
    /// What the producer needs of the nest.
    pub slice: FxHashSet<OpId>,
}

pub(super) fn decide(function: &Function, cx: &Context, root: OpId) -> Result<Plan, Obstacle> {
    if !cx.settings.target.has(Feature::Tma) {
        return Err(Obstacle::Target);
    }
    let ops = [vec![root], function.walk(function[root].regions[0])].concat();
    let parents = parents(function, &ops);
    let owners = parents
        .keys()
        .flat_map(|&block| function[block].ops.iter().map(move |&op| (op, block)))
        .collect();
    let nest = Nest {
        function,
        cx,
        root,
        ops,
        parents,
        owners,
    };
    let synchronises = |op: &&Op| matches!(op.kind, OpKind::Barrier | OpKind::AtomicCas(_));
    if let Some(op) = nest.all().find(synchronises) {
        return Err(Obstacle::Synchronises(op.span));
    }

    let mut slice = FxHashSet::default();
    let mut channels: Vec<Channel> = Vec::new();
    let mut obstacle = Obstacle::NoLoads;
    for &load in nest
        .ops
        .iter()
        .filter(|&&op| is_load(&function[op]) && fits_ring(function, &function[op]))
    {
        match nest.slice_of(load) {
            Ok(needed) => {
                slice.extend(needed);
                nest.add_to_channel(&mut channels, load);
            }
            Err(found) => obstacle = found,
        }
    }
    if channels.is_empty() {
        return Err(obstacle);
    }
    if channels.iter().all(|channel| channel.slots < 2) {
        return Err(Obstacle::OneStage);
    }
    for channel in &mut channels {
        let only_dot = nest.dot_that_runs_on(channel);
        channel.runs_on = only_dot.or_else(|| nest.last_dot_that_runs_on(channel));
    }
    Ok(Plan { root, channels, slice })
}

struct Nest<'a> {
    function: &'a Function,
    cx: &'a Context<'a>,
    root: OpId,
    ops: Vec<OpId>,
    parents: Parents,
    /// The block of each op within the root.
    owners: FxHashMap<OpId, BlockId>,
}

impl Nest<'_> {
    fn all(&self) -> impl Iterator<Item = &Op> {
        self.ops.iter().map(|&op| &self.function[op])
    }

    /// The ops that the producer must run to make `load`.
    fn slice_of(&self, load: OpId) -> Result<FxHashSet<OpId>, Obstacle> {
        let function = self.function;
        let mut slice = FxHashSet::default();
        let mut seen = FxHashSet::default();
        let mut ops = vec![load];
        let mut values: Vec<Value> = Vec::new();
        loop {
            if let Some(value) = values.pop() {
                let source = match function.values[value].def {
                    Def::Result(op, _) => Some(op).filter(|op| self.owners.contains_key(op)),
                    Def::Argument(block, _) => self.parents.get(&block).copied(),
                };
                if let Some(source) = source.filter(|_| seen.insert(value)) {
                    ops.push(source);
                    values.extend(incoming(function, &self.parents, value).unwrap_or_default());
                }
            } else if let Some(id) = ops.pop() {
                if slice.insert(id) {
                    values.extend(self.inputs(&function[id], id == load)?);
                    ops.extend(self.owners.get(&id).map(|block| self.parents[block]));
                }
            } else {
                return Ok(slice);
            }
        }
    }

    /// What one warp needs in order to run `op` for itself, if it can.
    fn inputs(&self, op: &Op, is_the_load: bool) -> Result<Vec<Value>, Obstacle> {
        let mut values = op.operands.iter().chain(&op.results);
        let is_scalar = values.all(|&value| !self.function.ty(value).is_tensor());
        let is_overwritten = || {
            let writes = self
                .all()
                .filter(|other| other.kind.effects().contains(Effects::WRITES_GLOBAL));
            writes
                .filter_map(|write| write.access.as_ref())
                .any(|write| write.roots & op.access().roots != 0)
        };
        match op.kind {
            OpKind::For(_) => {
                let bounds = op.for_loop();
                Ok(vec![bounds.lower, bounds.upper, bounds.step])
            }
            OpKind::If => Ok(vec![op.condition()]),
            OpKind::Load(hints) if is_scalar && !hints.volatile && !is_overwritten() => Ok(op.operands.to_vec()),
            _ if is_the_load || (is_scalar && op.kind.is_pure()) => Ok(op.operands.to_vec()),
            _ => Err(Obstacle::Indirect(op.span)),
        }
    }

    /// The op itself, and those within it.
    fn within(&self, id: OpId) -> impl Iterator<Item = &Op> {
        let inner = self.function[id]
            .regions
            .iter()
            .flat_map(|&region| self.function.walk(region));
        std::iter::once(id).chain(inner).map(|op| &self.function[op])
    }

    /// The positions in the load's block of its first user, and of the op after the last that reads its tile.
    fn span_of_uses(&self, load: &Op, block: BlockId) -> [usize; 2] {
        let mut first = None;
        let mut end = 0;
        let mut tiles = FxHashSet::default();
        for (at, &id) in self.function[block].ops.iter().enumerate() {
            for op in self.within(id) {
                if op.operands.contains(&load.results[0]) {
                    first.get_or_insert(at);
                }
                if restores(self.function, load, op) {
                    tiles.insert(op.results[0]);
                } else if op.operands.iter().any(|operand| tiles.contains(operand)) {
                    end = at + 1;
                    // A load from shared memory is put off until its dot.
                    let passes_on = op.kind.is_view() || op.kind == OpKind::Shared(SharedOp::Load);
                    tiles.extend(op.results.iter().filter(|_| passes_on));
                }
            }
        }
        let first = first.unwrap_or(self.function[block].ops.len() - 1);
        [first, end.max(first)]
    }

    fn add_to_channel(&self, channels: &mut Vec<Channel>, load: OpId) {
        let function = self.function;
        let block = self.owners[&load];
        let ops = &function[block].ops;
        let position = |wanted: OpId| ops.iter().position(|&op| op == wanted).expect("the op is in the block");
        let [first, end] = self.span_of_uses(&function[load], block);
        // The producer makes a channel's loads at the last of them, which must come before any wait for that channel.
        let can_join = |channel: &&mut Channel| {
            let between = || &ops[position(channel.loads[0])..position(load)];
            channel.block == block
                && channel.release_before == ops[end]
                && position(channel.wait_before) > position(load)
                && between().iter().all(|&op| !function[op].kind.is_control_flow())
        };
        if let Some(channel) = channels.iter_mut().find(can_join) {
            channel.loads.push(load);
            channel.wait_before = ops[first.min(position(channel.wait_before))];
            return;
        }
        channels.push(Channel {
            loads: vec![load],
            block,
            parent: self.parents[&block],
            slots: self.slots_in(block),
            wait_before: ops[first],
            release_before: ops[end],
            runs_on: None,
        });
    }

    /// A tile that lasts through an inner loop has one slot. Any other has one for each of its loop's stages.
    fn slots_in(&self, block: BlockId) -> u32 {
        let function = self.function;
        let mut around = std::iter::successors(Some(self.parents[&block]), |op| {
            Some(self.parents[self.owners.get(op)?])
        });
        let nearest_loop = around.find(|&op| function[op].as_for().is_some()).unwrap_or(self.root);
        if self.within(nearest_loop).skip(1).any(|op| op.as_for().is_some()) {
            return 1;
        }
        let asked = |id: OpId| match function[id].kind {
            OpKind::For(settings) => settings.num_stages,
            _ => None,
        };
        let stages = asked(nearest_loop)
            .or(asked(self.root))
            .unwrap_or(self.cx.settings.num_stages);
        stages.clamp(1, self.cx.budget.most_stages)
    }

    /// The channel's loop's one dot, if it only accumulates, from the channel's tiles or from tiles that do not change.
    fn dot_that_runs_on(&self, channel: &Channel) -> Option<RunningDot> {
        let function = self.function;
        let body = &function[channel.block];
        let repeat = channel.parent;
        function[repeat]
            .as_for()
            .filter(|_| channel.slots >= FEWEST_SLOTS_TO_RUN_ON)?;
        let &id = body.ops.iter().find(|&&op| function[op].plan.is_some())?;
        let dot = function[id].dot();
        let position = body.args[1..].iter().position(|&carried| carried == dot.accumulator)?;
        let uses = |value: Value| {
            self.within(repeat)
                .flat_map(|op| &op.operands)
                .filter(|&&used| used == value)
                .count()
        };
        let only_accumulates = function[function.terminator(channel.block)].operands[position] == dot.result
            && uses(dot.accumulator) == 1
            && uses(dot.result) == 1;

        let is_steady = |factor: Value| {
            self.allocation_of(factor).is_some_and(|alloc| {
                let is_from_outside = !self.within(repeat).any(|op| std::ptr::eq(op, alloc));
                self.is_from(channel, alloc) || is_from_outside
            })
        };
        let is_only_dot = self.within(repeat).filter(|op| op.plan.is_some()).count() == 1;
        let is_last_use = self.is_last_use(channel, id);
        let is_async = function[id].plan().issue().is_async;
        (is_async && is_only_dot && is_last_use && only_accumulates && dot.factors().into_iter().all(is_steady))
            .then_some(RunningDot {
                dot: id,
                until: id,
                carried: position,
            })
    }

    /// The last of the channel's loop's dots, if it can run on and takes its B from the channel.
    fn last_dot_that_runs_on(&self, channel: &Channel) -> Option<RunningDot> {
        let function = self.function;
        function[channel.parent].as_for().filter(|_| channel.slots >= 2)?;
        let [first, last] = last_dot::that_can_run_on(function, &function.users(), channel.block)?;
        let tile = self.allocation_of(function[last].dot().b)?;
        let yields = &function[function.terminator(channel.block)].operands;
        let carried = yields.iter().position(|&value| value == function[last].results[0])?;
        let are_plain = [first, last]
            .iter()
            .all(|&id| matches!(function[id].kind, OpKind::Dot(_)));
        let running = RunningDot {
            dot: last,
            until: first,
            carried,
        };
        (are_plain && self.is_from(channel, tile) && self.is_last_use(channel, last)).then_some(running)
    }

    /// The op that makes the buffer in shared memory of which `tile` is a view, if it is one.
    fn allocation_of(&self, tile: Value) -> Option<&Op> {
        let function = self.function;
        let mut sources = std::iter::successors(function.defining_op(tile), |view| {
            view.kind.is_view().then(|| function.defining_op(view.source()))?
        });
        let source = sources.find(|op| !op.kind.is_view());
        source.filter(|_| function.ty(tile).is_memdesc())
    }

    fn is_from(&self, channel: &Channel, alloc: &Op) -> bool {
        let mut loads = channel.loads.iter().map(|&load| &self.function[load]);
        loads.any(|load| restores(self.function, load, alloc))
    }

    fn is_last_use(&self, channel: &Channel, dot: OpId) -> bool {
        let mut pairs = self.function[channel.block].ops.windows(2);
        pairs.any(|pair| pair == [dot, channel.release_before])
    }
}
