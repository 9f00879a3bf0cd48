//! Rewrites a loop into a prologue and a body that loads for later trips.
//!
//! Each trip reads one slot of every ring, and copies a later trip's tile into the slot that has been free longest.

use super::{
    ahead::{Ahead, Original},
    decide::{Load, Method, Overlap, Pipeline},
    delay::Delayed,
};
use crate::{
    Scalar, Target, Vendor,
    ir::{BlockId, Builder, Elem, Function, IntOp, IntPredicate, MemoryHints, OpId, OpKind, SharedOp, Type, Value},
    layout::{SharedLayout, Side},
    passes::{
        rewrite::{Replacements, carry, inherit, replace_in},
        tma::copies::{self, Position, is_load, tile_of},
    },
    target::Feature,
};

/// The copies of a loop, and the state that drives them.
pub(super) struct Rings {
    pub buffers: Buffers,
    ahead: Ahead,
    /// The slot of this trip, then those of the trips before it; the last is the one to copy into.
    slots: Vec<Value>,
    /// For each group of copies that is in flight when a trip starts, oldest first. TMA's have none.
    pub tokens: Vec<Value>,
    /// That of the phase in which this trip's TMA loads arrive.
    parity: Option<Value>,
}

impl Rings {
    /// The slot of the trip before this one.
    pub(super) fn previous_slot(&self) -> Value {
        self.slots[1]
    }
}

pub(super) struct Buffers {
    /// A ring for each copy.
    pub tiles: Vec<Value>,
    /// If any is TMA's, a ring of the mbarriers that count their bytes.
    pub barriers: Option<Value>,
}

/// The loads that go through registers.
struct Prefetches {
    ahead: Ahead,
    /// For each, what this trip was left by the one before.
    current: Vec<Value>,
}

pub(super) struct Scheduler<'a> {
    pub builder: Builder<'a>,
    target: Target,
    pub pipeline: &'a Pipeline,
    pub original: Original,
    /// Applied to the body once it is complete.
    pub inside: Replacements,
    pub delayed: Option<Delayed>,
    /// The token of the group of copies that the body starts.
    committed: Option<Value>,
}

pub(super) fn apply(
    function: &mut Function,
    target: Target,
    block: BlockId,
    id: OpId,
    pipeline: &Pipeline,
    after: &mut Replacements,
) {
    let body = function[id].regions[0];
    let span = function[id].span;
    let end = function.terminator(body);
    let stores = take_last_stores(function, target, block);
    let mut builder = Builder::new(function, block, span);
    let original = Original::new(builder.function, id);
    let first_trip = original.first_trip(&mut builder);
    let mut scheduler = Scheduler {
        builder,
        target,
        pipeline,
        original,
        inside: Replacements::default(),
        delayed: None,
        committed: None,
    };
    let mut rings = pipeline.copies().next().map(|_| scheduler.fill_rings(first_trip));
    let mut prefetches = scheduler.first_prefetches(first_trip);
    if let (Overlap::Delayed(dot), Some(rings)) = (pipeline.overlap, &rings) {
        scheduler.delayed = Some(scheduler.delay(dot, rings));
    }

    scheduler.builder.function.blocks[block].ops.extend(stores);
    scheduler.builder.function.blocks[block].ops.push(id);
    if let Some(rings) = &rings {
        scheduler.drain(rings, after);
    }

    scheduler.builder.function.blocks[body].ops.clear();
    scheduler.builder.block = body;
    let fetched = scheduler.body(rings.as_ref(), &prefetches);
    let mut yields = rings.as_mut().map_or(Vec::new(), |rings| scheduler.turn_rings(rings));
    scheduler
        .original
        .advance(&mut scheduler.builder, &mut prefetches.ahead);
    yields.extend(prefetches.ahead.state.into_iter().chain(fetched));
    let Scheduler { inside, delayed, .. } = scheduler;
    function.ops[end].operands.extend(yields);
    if let Some(delayed) = delayed {
        delayed.yield_operands(function, end);
    }

    function.blocks[body].ops.push(end);
    replace_in(function, body, &inside);
    if let Some(delayed) = delayed {
        delayed.restore_accumulator(function);
    }
}

/// Takes from the end of `block` the ops that put a loop's fixed tiles, such as attention's Q, in shared memory. They wait
/// for their loads, which the first copies need not.
fn take_last_stores(function: &mut Function, target: Target, block: BlockId) -> Vec<OpId> {
    let is_store = |op: &&OpId| function[**op].kind == OpKind::Shared(SharedOp::Alloc);
    let ops = &function[block].ops;
    let count = match target.vendor() {
        Vendor::Nvidia => ops.iter().rev().take_while(is_store).count(),
        Vendor::Amd => 0,
    };
    let first = ops.len() - count;
    function.blocks[block].ops.split_off(first)
}

impl Scheduler<'_> {
    /// Emits an op whose result is a token.
    pub(super) fn token(&mut self, op: SharedOp, tokens: &[Value]) -> Value {
        self.builder.emit(OpKind::Shared(op), tokens, Type::scalar(Elem::Token))
    }

    /// Emits a memory op that stands for `load`.
    fn emit_for(&mut self, load: &Load, kind: OpKind, operands: &[Value]) -> OpId {
        self.builder
            .function
            .append_for(load.op, self.builder.block, kind, operands)
    }

    /// Starts the copies into slot `index` of each ring. Gives the token of those that are not TMA's, if there are any.
    fn copy_all(&mut self, buffers: &Buffers, ahead: &Ahead, index: Value, slot_is_free: bool) -> Option<Value> {
        let mut tokens = Vec::new();
        let mut by_tma = Vec::new();
        for (load, &ring) in self.pipeline.copies().zip(&buffers.tiles) {
            let operands = self.original.operands(&mut self.builder, ahead, load);
            let tile = self.builder.slot(ring, index);
            if is_load(&self.builder.function[load.op]) {
                by_tma.push(copies::Load {
                    original: load.op,
                    source: operands,
                    tile,
                });
                continue;
            }
            let [pointers, mask] = [operands[0], operands[1]];
            let hints = MemoryHints {
                fill_is_unread: self.target.has(Feature::DirectLoad)
                    && self.builder.function[load.op].memory().mask.is_none(),
                ..MemoryHints::default()
            };
            let kind = OpKind::Shared(SharedOp::AsyncCopy { slot_is_free, hints });
            let copy = self.emit_for(load, kind, &[pointers, tile, mask]);
            tokens.push(self.builder.function.add_result(copy, Type::scalar(Elem::Token)));
        }
        if let Some(barriers) = buffers.barriers {
            let barrier = self.builder.slot(barriers, index);
            let in_range = ahead.is_in_range(&mut self.builder);
            self.builder.start_loads(&by_tma, barrier, in_range, slot_is_free);
        }
        (!tokens.is_empty()).then(|| self.token(SharedOp::CommitGroup, &tokens))
    }

    /// Starts the copies that each trip makes.
    pub(super) fn copy_ahead(&mut self, rings: &Rings) {
        let free_slot = rings.slots[rings.slots.len() - 1];
        self.committed = self.copy_all(&rings.buffers, &rings.ahead, free_slot, true);
    }

    fn ring(&mut self, load: &Load) -> Value {
        let function = &mut *self.builder.function;
        let loaded = function[load.op].results[0];
        let (tile, span) = match load.method {
            Method::Copy(Some(alloc)) => (function.ty(function[alloc].results[0]).clone(), function[alloc].span),
            _ if is_load(&function[load.op]) => (tile_of(function, &function[load.op]), function[load.op].span),
            _ => {
                let ty = function.ty(loaded);
                let target = self.target;
                let layout = ty.layout().expect("only tensors are copied");
                let sides = [Side::writer(layout, target), Side::reader(layout, target)];
                let vector = function[load.op].access().vector(layout.register_mask());
                let shared = SharedLayout::between(ty.count(), ty.elem.storage().bytes(), sides, vector);
                (ty.in_shared_memory(shared), function[load.op].span)
            }
        };
        let ty = tile.with_elem(Elem::Slots(tile.elem.scalar(), self.pipeline.stages));
        let ring = function.emit(self.builder.block, OpKind::Shared(SharedOp::Alloc), &[], ty, span);
        inherit(function, loaded, ring);
        ring
    }

    fn fill_rings(&mut self, first_trip: [Value; 2]) -> Rings {
        let stages = self.pipeline.stages;
        let distance = self.pipeline.distance();
        let uses_tma = self.pipeline.uses_tma(self.builder.function);
        let buffers = Buffers {
            tiles: self.pipeline.copies().map(|load| self.ring(load)).collect(),
            barriers: uses_tma.then(|| self.builder.mbarriers("full", stages, 1)),
        };
        let mut ahead = self
            .original
            .start(self.builder.function, first_trip, self.pipeline.copies());
        let indices: Vec<Value> = (0..stages)
            .map(|slot| self.builder.scalar(Scalar::I32, slot.into()))
            .collect();
        let mut tokens = Vec::new();
        for &index in &indices[..distance as usize] {
            tokens.extend(self.copy_all(&buffers, &ahead, index, false));
            self.original.advance(&mut self.builder, &mut ahead);
        }
        let first_slots = indices[..1].iter().chain(indices[distance as usize..].iter().rev());
        let slots = first_slots
            .map(|&slot| carry(self.builder.function, self.original.id, slot).0)
            .collect();
        self.original.carry(self.builder.function, &mut ahead);
        let tokens = tokens
            .into_iter()
            .map(|token| carry(self.builder.function, self.original.id, token).0)
            .collect();
        let parity = uses_tma.then(|| carry(self.builder.function, self.original.id, indices[0]).0);
        Rings {
            buffers,
            ahead,
            slots,
            tokens,
            parity,
        }
    }

    /// What the rings' state is at the next trip, in the order in which it is carried.
    fn turn_rings(&mut self, rings: &mut Rings) -> Vec<Value> {
        let [zero, one, stages] =
            [0, 1, self.pipeline.stages].map(|number| self.builder.scalar(Scalar::I32, number.into()));
        let next = self.builder.int(IntOp::Add, rings.slots[0], one);
        let wraps = self.builder.compare(IntPredicate::Eq, next, stages);
        let next = self.builder.select(wraps, zero, next);
        self.original.advance(&mut self.builder, &mut rings.ahead);
        let older = rings.slots[..rings.slots.len() - 1].iter().copied();
        let tokens = rings.tokens.iter().skip(1).copied().chain(self.committed);
        let parity = rings.parity.map(|parity| {
            let flipped = self.builder.int(IntOp::Xor, parity, one);
            self.builder.select(wraps, flipped, parity)
        });
        [next]
            .into_iter()
            .chain(older)
            .chain(rings.ahead.state.iter().copied())
            .chain(tokens)
            .chain(parity)
            .collect()
    }

    fn fetch(&mut self, ahead: &Ahead, load: &Load) -> Value {
        let operands = self.original.operands(&mut self.builder, ahead, load);
        let kind = self.builder.function[load.op].kind.clone();
        let old = self.builder.function[load.op].results[0];
        let op = self.emit_for(load, kind, &operands);
        let new = self.builder.function.add_result(op, self.builder.ty(old));
        inherit(self.builder.function, old, new);
        new
    }

    fn first_prefetches(&mut self, first_trip: [Value; 2]) -> Prefetches {
        let mut ahead = self
            .original
            .start(self.builder.function, first_trip, self.pipeline.prefetches());
        let first: Vec<Value> = self
            .pipeline
            .prefetches()
            .map(|load| self.fetch(&ahead, load))
            .collect();
        self.original.advance(&mut self.builder, &mut ahead);
        self.original.carry(self.builder.function, &mut ahead);
        Prefetches {
            ahead,
            current: first
                .into_iter()
                .map(|value| carry(self.builder.function, self.original.id, value).0)
                .collect(),
        }
    }

    pub(super) fn dots(&self) -> Vec<OpId> {
        self.original
            .ops
            .iter()
            .copied()
            .filter(|&op| self.builder.function[op].plan.is_some())
            .collect()
    }

    /// Refills the body. Returns what the prefetches fetch for the next trip.
    fn body(&mut self, rings: Option<&Rings>, prefetches: &Prefetches) -> Vec<Value> {
        let pipeline = self.pipeline;
        let dots = self.dots();
        let mut dropped = Vec::from_iter(self.delayed.map(|delayed| delayed.dot));
        for (load, &current) in pipeline.prefetches().zip(&prefetches.current) {
            self.inside.insert(self.builder.function[load.op].results[0], current);
            dropped.push(load.op);
        }
        // Copies are issued behind a wgmma, which keeps the matrix unit busy meanwhile.
        let is_async = |dot: &&OpId| {
            self.builder.function[**dot]
                .plan
                .as_ref()
                .is_some_and(|plan| plan.issue().is_async)
        };
        let copies_last = pipeline.copies_last(self.builder.function, self.target);
        let copy_after = if pipeline.overlap == Overlap::All {
            dots.last()
        } else {
            dots.first().filter(is_async).filter(|_| !copies_last)
        }
        .copied();
        if let Some(rings) = rings {
            self.open_slots(rings, &mut dropped);
            if copy_after.is_none() && !copies_last {
                self.copy_ahead(rings);
            }
        }
        let places: Vec<usize> = pipeline
            .prefetches()
            .map(|load| self.prefetch_place(load, dots.last().copied()))
            .collect();
        let mut fetched = prefetches.current.clone();
        for at in 0..=self.original.ops.len() {
            for (index, load) in pipeline
                .prefetches()
                .enumerate()
                .filter(|(index, _)| places[*index] == at)
            {
                fetched[index] = self.fetch(&prefetches.ahead, load);
            }

            let Some(&op) = self.original.ops.get(at) else { break };
            self.end_previous_dot_before(op);
            if dropped.contains(&op) {
                continue;
            }
            self.builder.function.blocks[self.builder.block].ops.push(op);
            if let Some(rings) = rings.filter(|_| copy_after == Some(op)) {
                self.copy_behind(&dots, rings);
            }
        }
        if let Some(rings) = rings.filter(|_| copies_last) {
            self.copy_ahead(rings);
        }
        fetched
    }

    /// Waits for this trip's copies, and makes its slots stand for the tiles and the loads that they replace.
    fn open_slots(&mut self, rings: &Rings, dropped: &mut Vec<OpId>) {
        let pending = self.pipeline.distance() - 1;
        let arrived = rings
            .tokens
            .first()
            .map(|&oldest| self.token(SharedOp::AsyncWait { pending }, &[oldest]));
        if let (Some(barriers), Some(parity)) = (rings.buffers.barriers, rings.parity) {
            let slot = rings.slots[0];
            self.builder.wait_at(barriers, Position { slot, parity });
        }
        if !self.pipeline.refills_running_slot() {
            // After this, every thread has done with the slot that this trip refills.
            self.builder.append(OpKind::Barrier, &[]);
        }
        for (load, &buffer) in self.pipeline.copies().zip(&rings.buffers.tiles) {
            let slot = self.builder.slot(buffer, rings.slots[0]);
            let function = &mut *self.builder.function;
            dropped.push(load.op);
            if let Method::Copy(Some(alloc)) = load.method {
                self.inside.insert(function[alloc].results[0], slot);
                dropped.push(alloc);
            }
            if load.is_read_back {
                let op = function[load.op].clone();
                let read = function.emit(
                    self.builder.block,
                    OpKind::Shared(SharedOp::Load),
                    &Vec::from_iter([slot].into_iter().chain(arrived)),
                    function.ty(op.results[0]).clone(),
                    op.span,
                );
                self.inside.insert(op.results[0], read);
            }
        }
    }

    /// Where in the body to start a prefetch: once the last one is used up, but ahead of the last dot.
    fn prefetch_place(&self, load: &Load, last_dot: Option<OpId>) -> usize {
        let function = &*self.builder.function;
        // While any of these is live, a new load needs other registers, and the move back waits for it.
        let mut in_its_registers = vec![function[load.op].results[0]];
        let mut last_use = None;
        for (at, op) in self.original.ops.iter().map(|&op| &function[op]).enumerate() {
            if op.operands.iter().any(|operand| in_its_registers.contains(operand)) {
                last_use = Some(at);
                let is_view = matches!(op.kind, OpKind::Splat | OpKind::Broadcast | OpKind::ExpandDims { .. });
                in_its_registers.extend(op.results.iter().filter(|_| is_view));
            }
        }
        let last_dot = self.original.ops.iter().position(|&op| Some(op) == last_dot);
        last_use.map_or(0, |at| at + 1).min(last_dot.unwrap_or(usize::MAX))
    }
}
