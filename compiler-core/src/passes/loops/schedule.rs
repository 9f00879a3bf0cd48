//! Rewrites a loop into a prologue and a body that loads for later trips.
//!
//! Each trip reads one slot of every ring, and copies a later trip's tile into the slot that has been free longest.

use super::{
    ahead::{Ahead, Original},
    decide::{Load, Method, Overlap, Pipeline},
};
use crate::{
    Scalar,
    ir::{BlockId, Builder, Def, Function, IntOp, IntPredicate, OpId, OpKind, Staging, Value},
    layout::{SharedLayout, Side},
    passes::{
        Context,
        rewrite::{Replacements, carry, inherit, replace_in},
        stage_operands::tile_type,
    },
};

pub(super) const fn staging(op: Staging) -> OpKind {
    OpKind::Staging(op)
}

/// The copies of a loop, and the state that drives them.
pub(super) struct Rings {
    /// For each copy.
    pub buffers: Vec<Value>,
    ahead: Ahead,
    /// The slot of this trip, then those of the trips before it; the last is the one to copy into.
    slots: Vec<Value>,
}

/// The loads that go through registers.
struct Prefetches {
    ahead: Ahead,
    /// For each, what this trip was left by the one before.
    current: Vec<Value>,
}

pub(super) struct Scheduler<'a, 'source> {
    pub builder: Builder<'a>,
    cx: &'a mut Context<'source>,
    pub pipeline: &'a Pipeline,
    pub original: Original,
    /// Applied to the body once it is complete.
    pub inside: Replacements,
    /// The wait in the body, with the accumulators that it takes. It alone must not see them replaced by its results.
    pub wait: Option<(OpId, Vec<Value>)>,
}

pub(super) fn apply(
    function: &mut Function,
    cx: &mut Context,
    block: BlockId,
    id: OpId,
    pipeline: &Pipeline,
    after: &mut Replacements,
) {
    let (body, span) = (function[id].regions[0], function[id].span);
    let end = function.terminator(body);
    let mut builder = Builder::new(function, block, span);
    let original = Original::new(builder.function, id);
    let first_trip = original.first_trip(&mut builder);
    let mut scheduler = Scheduler { builder, cx, pipeline, original, inside: Replacements::default(), wait: None };
    let mut rings = pipeline.copies().next().map(|_| scheduler.fill_rings(first_trip));
    let mut prefetches = scheduler.first_prefetches(first_trip);

    scheduler.builder.function.blocks[block].ops.push(id);
    if let Some(rings) = &rings {
        scheduler.drain(rings, after);
    }

    scheduler.builder.function.blocks[body].ops.clear();
    scheduler.builder.block = body;
    let fetched = scheduler.body(rings.as_ref(), &prefetches);
    let mut yields = rings.as_mut().map_or(Vec::new(), |rings| scheduler.turn_rings(rings));
    scheduler.original.advance(&mut scheduler.builder, &mut prefetches.ahead);
    yields.extend(prefetches.ahead.state.into_iter().chain(fetched));
    let Scheduler { inside, wait, original, .. } = scheduler;
    original.lookups.into_iter().for_each(|(copy, load)| cx.accesses[copy] = cx.accesses[load].clone());
    function.ops[end].operands.extend(yields);

    function.blocks[body].ops.push(end);
    replace_in(function, body, &inside);
    if let Some((wait, accumulators)) = wait {
        function.ops[wait].operands[..accumulators.len()].copy_from_slice(&accumulators);
    }
}

impl Scheduler<'_, '_> {
    fn slot(&mut self, buffer: Value, index: Value) -> Value {
        self.builder.emit(staging(Staging::Slot), &[buffer, index], self.builder.ty(buffer))
    }

    /// Emits a memory op that stands for `load`.
    fn emit_for(&mut self, load: &Load, kind: OpKind, operands: &[Value]) -> OpId {
        let span = self.builder.function[load.op].span;
        let op = self.builder.function.append(self.builder.block, kind, operands, span);
        self.cx.accesses[op] = self.cx.accesses[load.op].clone();
        op
    }

    fn copy_all(&mut self, buffers: &[Value], ahead: &Ahead, index: Value) {
        for (load, &buffer) in self.pipeline.copies().zip(buffers) {
            let (operands, slot) = (self.original.operands(&mut self.builder, ahead, load), self.slot(buffer, index));
            self.emit_for(load, staging(Staging::Copy), &[slot, operands[0], operands[1]]);
        }
        self.builder.append(staging(Staging::Commit), &[]);
    }

    /// Starts the copies that each trip makes.
    pub(super) fn copy_ahead(&mut self, rings: &Rings) {
        self.copy_all(&rings.buffers, &rings.ahead, rings.slots[rings.slots.len() - 1]);
    }

    fn ring(&mut self, load: &Load) -> Value {
        let function = &mut *self.builder.function;
        let loaded = function[load.op].results[0];
        let (ty, span) = match load.method {
            Method::Copy(Some(store)) => (function.ty(function[store].operands[0]).clone(), function[store].span),
            _ => {
                let (ty, target) = (function.ty(loaded), self.cx.target);
                let layout = ty.layout().expect("only tensors are copied");
                let sides = [Side::writer(layout, target), Side::reader(layout, target)];
                let vector = self.cx.access(load.op).vector(layout.register_mask());
                let shared = SharedLayout::between(ty.count(), ty.elem.storage().bytes(), sides, vector);
                (tile_type(ty, shared), function[load.op].span)
            }
        };
        let ring =
            function.emit(self.builder.block, staging(Staging::Alloc { slots: self.pipeline.stages }), &[], ty, span);
        inherit(function, loaded, ring);
        ring
    }

    fn fill_rings(&mut self, first_trip: [Value; 2]) -> Rings {
        let (stages, distance) = (self.pipeline.stages, self.pipeline.distance());
        let buffers: Vec<Value> = self.pipeline.copies().map(|load| self.ring(load)).collect();
        let mut ahead = self.original.start(self.builder.function, first_trip, self.pipeline.copies());
        let indices: Vec<Value> = (0..stages).map(|slot| self.builder.scalar(Scalar::I32, slot.into())).collect();
        self.builder.append(staging(Staging::Acquire), &buffers);

        for &index in &indices[..distance as usize] {
            self.copy_all(&buffers, &ahead, index);
            self.original.advance(&mut self.builder, &mut ahead);
        }
        let first_slots = indices[..1].iter().chain(indices[distance as usize..].iter().rev());
        let slots = first_slots.map(|&slot| carry(self.builder.function, self.original.id, slot).0).collect();
        self.original.carry(self.builder.function, &mut ahead);
        Rings { buffers, ahead, slots }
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
        [next].into_iter().chain(older).chain(rings.ahead.state.iter().copied()).collect()
    }

    fn fetch(&mut self, ahead: &Ahead, load: &Load) -> Value {
        let operands = self.original.operands(&mut self.builder, ahead, load);
        let (kind, old) = (self.builder.function[load.op].kind.clone(), self.builder.function[load.op].results[0]);
        let op = self.emit_for(load, kind, &operands);
        let new = self.builder.function.add_result(op, self.builder.ty(old));
        inherit(self.builder.function, old, new);
        new
    }

    fn first_prefetches(&mut self, first_trip: [Value; 2]) -> Prefetches {
        let mut ahead = self.original.start(self.builder.function, first_trip, self.pipeline.prefetches());
        let first: Vec<Value> = self.pipeline.prefetches().map(|load| self.fetch(&ahead, load)).collect();
        self.original.advance(&mut self.builder, &mut ahead);
        self.original.carry(self.builder.function, &mut ahead);
        Prefetches {
            ahead,
            current: first.into_iter().map(|value| carry(self.builder.function, self.original.id, value).0).collect(),
        }
    }

    pub(super) fn dots(&self) -> Vec<OpId> {
        self.original.ops.iter().copied().filter(|&op| self.cx.plan(&self.builder.function[op]).is_some()).collect()
    }

    /// Refills the body. Returns what the prefetches fetch for the next trip.
    fn body(&mut self, rings: Option<&Rings>, prefetches: &Prefetches) -> Vec<Value> {
        let (pipeline, dots) = (self.pipeline, self.dots());
        let mut dropped: Vec<OpId> = Vec::new();
        for (load, &current) in pipeline.prefetches().zip(&prefetches.current) {
            self.inside.insert(self.builder.function[load.op].results[0], current);
            dropped.push(load.op);
        }
        // Copies are issued behind a wgmma, which keeps the matrix unit busy meanwhile.
        let is_wgmma = |dot: &&OpId| self.cx.plan(&self.builder.function[**dot]).is_some_and(|plan| plan.is_wgmma());
        let copy_after =
            if pipeline.overlap == Overlap::All { dots.last() } else { dots.first().filter(is_wgmma) }.copied();
        if let Some(rings) = rings {
            self.open_slots(rings, &mut dropped);
            if copy_after.is_none() {
                self.copy_ahead(rings);
            }
        }
        let places: Vec<usize> =
            pipeline.prefetches().map(|load| self.prefetch_place(load, dots.last().copied())).collect();
        let mut fetched = prefetches.current.clone();
        for at in 0..=self.original.ops.len() {
            for (index, load) in pipeline.prefetches().enumerate().filter(|(index, _)| places[*index] == at) {
                fetched[index] = self.fetch(&prefetches.ahead, load);
            }

            let Some(&op) = self.original.ops.get(at).filter(|op| !dropped.contains(op)) else { continue };
            self.builder.function.blocks[self.builder.block].ops.push(op);
            if let Some(rings) = rings.filter(|_| copy_after == Some(op)) {
                self.copy_behind(&dots, rings);
            }
        }
        fetched
    }

    /// Waits for this trip's copies, and makes its slots stand for the tiles and the loads that they replace.
    fn open_slots(&mut self, rings: &Rings, dropped: &mut Vec<OpId>) {
        self.builder.append(staging(Staging::CopyWait { pending: self.pipeline.distance() - 1 }), &rings.buffers);
        if !self.pipeline.refills_running_slot() {
            self.builder.append(staging(Staging::Acquire), &rings.buffers);
        }
        for (load, &buffer) in self.pipeline.copies().zip(&rings.buffers) {
            let slot = self.slot(buffer, rings.slots[0]);
            let function = &mut *self.builder.function;
            dropped.push(load.op);
            if let Method::Copy(Some(store)) = load.method {
                let tile = function[store].operands[0];
                let Def::Result(alloc, _) = function.values[tile].def else { unreachable!("an op allocates a tile") };
                self.inside.insert(tile, slot);
                dropped.extend([alloc, store]);
            }
            if load.is_read_back {
                let op = function[load.op].clone();
                let read = function.emit(
                    self.builder.block,
                    staging(Staging::Load),
                    &[slot],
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
        let loaded = function[load.op].results[0];
        let last_use = self.original.ops.iter().rposition(|&op| function[op].operands.contains(&loaded));
        let last_dot = self.original.ops.iter().position(|&op| Some(op) == last_dot);
        last_use.map_or(0, |at| at + 1).min(last_dot.unwrap_or(usize::MAX))
    }
}
