//! Turns each dot that was planned for tcgen05 into ops on tensor memory.
//!
//! The passes before this one treat such a dot as a wgmma: its accumulator is a tensor, and a `DotWait` ends it. Here
//! the tensor becomes a tile, and the wait one at an mbarrier. A wait may come sooner than was asked, and never later, so
//! a slot of a ring is still refilled only after the dot that reads it is done.

mod commits;
mod residents;

use std::rc::Rc;

use commits::Commits;
use residents::{Accumulator, Users};
use rustc_hash::FxHashMap;

use super::{
    Context,
    rewrite::{Replacements, carry, inherit, replace_in, replace_operands},
};
use crate::{
    Diagnostic, Scalar, Span,
    ir::{BlockId, Builder, DotForm, Function, OPERANDS, Op, OpId, OpKind, SharedOp, TensorMma, TensorOp, Type, Value},
    layout::{TENSOR_COLUMNS, TensorMemoryLayout},
};

fn is_tensor_dot(op: &Op) -> bool {
    op.plan.as_ref().is_some_and(|plan| plan.uses_tensor_memory())
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    let partitions = function
        .walk(function.entry())
        .into_iter()
        .flat_map(|op| function[op].partitions());
    let groups: Vec<BlockId> = partitions.map(|(_, region)| region).chain([function.entry()]).collect();
    let has_dots = |group: &&BlockId| {
        function
            .walk_group(**group)
            .into_iter()
            .any(|id| is_tensor_dot(&function[id]))
    };
    let groups_with_dots = groups.iter().filter(has_dots).count() as u32;
    if groups_with_dots == 0 {
        return;
    }
    let mut rewriter = Rewriter {
        users: function.users(),
        function,
        replacements: Replacements::default(),
        homes: FxHashMap::default(),
        columns_per_group: TENSOR_COLUMNS / groups_with_dots,
        remarks: &mut cx.reports.diagnostics,
    };
    let entry = rewriter.function.entry();
    let spare_columns = rewriter.columns_per_group;
    rewriter.block(entry, &mut Scope::outside_loops(spare_columns));
    super::simplify::run(function);
}

/// The state of one block as it is rewritten.
struct Scope {
    /// What the accumulators of the loops round it leave.
    spare_columns: u32,
    /// Of the body of a counted loop that has dots.
    commits: Option<Commits>,
    /// The last dot, if dots run on into the next trip. It alone commits.
    runs_on: Option<OpId>,
    /// A dot that has been started and not waited for.
    running: Option<Running>,
}

impl Scope {
    fn outside_loops(spare_columns: u32) -> Self {
        Self {
            spare_columns,
            commits: None,
            runs_on: None,
            running: None,
        }
    }
}

struct Running {
    dot: OpId,
    accumulator: Value,
    /// What it reads.
    tiles: Vec<Value>,
}

struct Rewriter<'a> {
    function: &'a mut Function,
    users: Users,
    replacements: Replacements,
    /// The tile of each dot whose accumulator stays in tensor memory.
    homes: FxHashMap<OpId, Value>,
    columns_per_group: u32,
    remarks: &'a mut Vec<Diagnostic>,
}

impl Rewriter<'_> {
    fn builder(&mut self, block: BlockId, id: OpId) -> Builder<'_> {
        let span = self.function[id].span;
        Builder::new(self.function, block, span)
    }

    fn block(&mut self, block: BlockId, scope: &mut Scope) {
        let ops = std::mem::take(&mut self.function.blocks[block].ops);
        let has_dots = ops.iter().any(|&id| is_tensor_dot(&self.function[id]));
        for id in ops {
            if self.must_follow_running_dot(id, scope) {
                self.finish_dot(block, scope);
            }
            replace_operands(self.function, id, &self.replacements);
            match self.function[id].kind {
                _ if is_tensor_dot(&self.function[id]) => self.dot(block, id, scope),
                OpKind::Shared(SharedOp::DotWait { .. }) => self.dot_wait(block, id, scope),
                OpKind::Shared(SharedOp::AsyncWait { .. }) if has_dots => {
                    self.function.blocks[block].ops.push(id);
                    // The tensor core reads the copies through another proxy.
                    self.builder(block, id)
                        .append(OpKind::Shared(SharedOp::ProxyFence), &[]);
                }
                OpKind::For(_) => self.counted_loop(block, id, scope.spare_columns),
                _ => {
                    self.regions(id, scope.spare_columns);
                    self.function.blocks[block].ops.push(id);
                }
            }
        }
    }

    fn regions(&mut self, id: OpId, spare_columns: u32) {
        let op = self.function[id].clone();
        for &region in &op.regions {
            if !op.kind.is_control_flow() {
                replace_in(self.function, region, &self.replacements);
            } else if op.own_regions().contains(&region) {
                self.block(region, &mut Scope::outside_loops(spare_columns));
            } else {
                self.block(region, &mut Scope::outside_loops(self.columns_per_group));
            }
        }
    }

    fn must_follow_running_dot(&self, id: OpId, scope: &Scope) -> bool {
        let op = &self.function[id];
        scope.running.as_ref().is_some_and(|running| {
            let uses_it = op.operands.contains(&self.function[running.dot].dot().result);
            let is_wait = matches!(op.kind, OpKind::Shared(SharedOp::DotWait { .. }));
            uses_it || is_wait || is_tensor_dot(op) || op.kind.is_terminator() || !op.regions.is_empty()
        })
    }

    fn counted_loop(&mut self, block: BlockId, id: OpId, spare_columns: u32) {
        let body = self.function[id].for_loop().body;
        let Some(&last_dot) = self.function[body]
            .ops
            .iter()
            .rfind(|&&op| is_tensor_dot(&self.function[op]))
        else {
            self.regions(id, spare_columns);
            return self.function.blocks[block].ops.push(id);
        };
        let mut spare_columns = spare_columns;
        let accumulators = residents::accumulators(self.function, &self.users, body, &mut spare_columns);
        let runs_on = residents::dots_run_on(self.function, body, &accumulators);
        let explain = |accumulator| residents::explain(self.function, accumulator, runs_on);
        self.remarks.extend(accumulators.iter().map(explain));

        let tiles: Vec<Option<Value>> = accumulators
            .iter()
            .map(|accumulator| self.move_in(block, id, accumulator))
            .collect();
        let before = Commits::start(&mut self.builder(block, last_dot), if runs_on { 2 } else { 1 });
        let (count_within, count_after) = carry(self.function, id, before.count);
        let mut commits = before;
        commits.count = count_within;
        let mut scope = Scope {
            spare_columns,
            commits: Some(commits),
            runs_on: runs_on.then_some(last_dot),
            running: None,
        };
        self.block(body, &mut scope);
        let end = self.function.terminator(body);
        self.function.ops[end]
            .operands
            .extend(scope.commits.map(|commits| commits.count));
        self.function.blocks[block].ops.push(id);

        commits.count = count_after;
        if runs_on {
            commits.wait(&mut self.builder(block, last_dot), 0, &[]);
        }
        commits.end(&mut self.builder(block, last_dot));
        for (accumulator, tile) in accumulators.iter().zip(tiles) {
            if let Some(tile) = tile {
                let result = self.function[id].results[accumulator.position];
                self.load(block, accumulator.last_dot, tile, result);
            }
        }
    }

    /// Before the loop `id`, puts an accumulator in tensor memory if it stays there. The loop's own copy of it is then dead.
    fn move_in(&mut self, block: BlockId, id: OpId, accumulator: &Accumulator) -> Option<Value> {
        let dots = accumulator.dots.as_ref().ok()?;
        let initial = self.function[id].for_loop().initial[accumulator.position];
        let tile = self.allocate_accumulator(block, accumulator.last_dot, &[initial]);
        self.homes.extend(dots.iter().map(|&dot| (dot, tile)));
        Some(tile)
    }

    fn allocate_accumulator(&mut self, block: BlockId, dot: OpId, contents: &[Value]) -> Value {
        let result = self.function[dot].dot().result;
        let ty = self
            .function
            .ty(result)
            .in_tensor_memory(self.function[dot].plan().accumulator_tile());
        let tile = self
            .builder(block, dot)
            .emit(OpKind::Tensor(TensorOp::Alloc), contents, ty);
        self.function.values[tile].name = self.name_of_result(dot);
        tile
    }

    /// The pipeliner gives a dot that it leaves running a new result, whose name is then that of the wait's.
    fn name_of_result(&self, dot: OpId) -> Option<(Rc<str>, Span)> {
        let dot = self.function[dot].dot();
        let name = |value: Value| self.function.values[value].name.clone();
        name(dot.result).or_else(|| name(dot.accumulator))
    }

    /// Makes what is loaded from `tile` stand for `value`.
    fn load(&mut self, block: BlockId, dot: OpId, tile: Value, value: Value) {
        let ty = self.function.ty(value).clone();
        let loaded = self
            .builder(block, dot)
            .emit(OpKind::Tensor(TensorOp::Load(None)), &[tile], ty);
        inherit(self.function, value, loaded);
        self.replacements.insert(value, loaded);
    }

    fn dot(&mut self, block: BlockId, id: OpId, scope: &mut Scope) {
        let op = self.function[id].clone();
        let dot = op.dot();
        let home = self.homes.get(&id).copied();
        let starts_at_zero = home.is_none() && self.function.constant(dot.accumulator) == Some(0);
        let contents = if starts_at_zero { &[][..] } else { &[dot.accumulator] };
        let accumulator = home.unwrap_or_else(|| self.allocate_accumulator(block, id, contents));

        let mut builder = self.builder(block, id);
        let factors = [tile_of_a(&mut builder, dot.a), dot.b];
        let scales = scale_tiles(&mut builder, &op);
        let always = builder.scalar(Scalar::I1, 1);
        let use_accumulator = match dot.use_accumulator {
            _ if starts_at_zero => builder.scalar(Scalar::I1, 0),
            condition => condition.unwrap_or(always),
        };
        let mut operands = [&factors[..], &[accumulator], &scales, &[use_accumulator, always]].concat();
        if let Some(commits) = scope
            .commits
            .as_mut()
            .filter(|_| scope.runs_on.is_none_or(|last| last == id))
        {
            operands.extend([commits.next(&mut builder), always]);
        }
        let settings = TensorMma {
            scaled: if let OpKind::DotScaled(scaled) = op.kind {
                Some(scaled.formats)
            } else {
                None
            },
            is_async: scope.commits.is_some(),
            unsigned: false,
        };
        builder.append(OpKind::Tensor(TensorOp::Mma(settings)), &operands);

        if home.is_some() {
            self.replacements.insert(dot.result, dot.accumulator);
        }
        if scope.runs_on.is_none() {
            scope.running = Some(Running {
                dot: id,
                accumulator,
                tiles: [&factors[..], &scales].concat(),
            });
        }
        if !matches!(op.kind, OpKind::Dot(dot) if dot.form == DotForm::WarpGroupAsync) {
            self.finish_dot(block, scope);
        }
    }

    fn finish_dot(&mut self, block: BlockId, scope: &mut Scope) {
        let Some(running) = scope.running.take() else { return };
        if let Some(commits) = scope.commits {
            commits.wait(&mut self.builder(block, running.dot), 0, &running.tiles);
        }
        if !self.homes.contains_key(&running.dot) {
            let result = self.function[running.dot].dot().result;
            self.load(block, running.dot, running.accumulator, result);
        }
    }

    /// Only where dots run on is there anything left to wait for.
    fn dot_wait(&mut self, block: BlockId, id: OpId, scope: &Scope) {
        let op = self.function[id].clone();
        if let (Some(commits), Some(_)) = (scope.commits, scope.runs_on) {
            let is_tile = |value: &Value| self.function.ty(*value).is_memdesc();
            let tiles: Vec<Value> = op.operands.iter().copied().filter(is_tile).collect();
            commits.wait(&mut self.builder(block, id), 1, &tiles);
        }
        self.replacements.extend(op.results.iter().copied().zip(op.operands));
    }
}

fn in_tensor_memory(builder: &mut Builder, value: Value, layout: fn([u32; 2]) -> TensorMemoryLayout) -> Value {
    let ty = builder.ty(value);
    let ty = ty.in_tensor_memory(layout([ty.shape[0], ty.shape[1]]));
    let tile = builder.emit(OpKind::Tensor(TensorOp::Alloc), &[value], ty);
    builder.function.values[tile].name = builder.function.values[value].name.clone();
    tile
}

/// An A that was left in registers is already in the threads that reach its rows of tensor memory.
fn tile_of_a(builder: &mut Builder, a: Value) -> Value {
    if builder.ty(a).is_memdesc() {
        a
    } else {
        in_tensor_memory(builder, a, TensorMemoryLayout::for_operand)
    }
}

/// None for a plain dot. An operand with no scales gets ones.
fn scale_tiles(builder: &mut Builder, op: &Op) -> Vec<Value> {
    let plan = op.plan();
    let Some(scaling) = plan.scaling() else {
        return Vec::new();
    };
    let tile = |operand| {
        let scales = op.dot().scales[operand as usize].unwrap_or_else(|| {
            let ty = Type::tensor(scaling.format, &plan.scale_shape(operand)).with_layout(plan.scale_layout(operand));
            builder.constant(scaling.one().into(), ty)
        });
        in_tensor_memory(builder, scales, TensorMemoryLayout::for_scales)
    };
    OPERANDS.map(tile).into()
}
