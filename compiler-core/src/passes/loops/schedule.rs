//! Rewrites a loop into a prologue and a body that loads for later trips.
//!
//! With `S` stages, a trip reads one slot of each ring and copies trip `i + S - 1` into the slot that the trip
//! before it read.

use super::{
    ahead::{Ahead, Original},
    decide::{Load, Method, Pipeline, buffer_of},
};
use crate::{
    Scalar,
    ir::{BlockId, Def, Elementwise, Function, IntOp, IntPredicate, OpId, OpKind, Staging, Value},
    passes::{
        Context,
        rewrite::{Cursor, Replacements, carry, inherit, replace_in},
    },
};

const fn staging(op: Staging) -> OpKind {
    OpKind::Staging(op)
}

/// The copies of a loop, and the state that drives them.
struct Rings {
    /// For each copy.
    buffers: Vec<Value>,
    ahead: Ahead,
    read_slot: Value,
    write_slot: Value,
}

/// The loads that go through registers.
struct Prefetches {
    ahead: Ahead,
    /// For each, what this trip was left by the one before.
    current: Vec<Value>,
}

struct Scheduler<'a, 'source> {
    cursor: Cursor<'a>,
    cx: &'a mut Context<'source>,
    pipeline: &'a Pipeline,
    original: Original,
    /// Applied to the body once it is complete.
    inside: Replacements,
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
    let mut cursor = Cursor { function, block, span };
    let original = Original::new(&mut cursor, id);
    let mut scheduler = Scheduler { cursor, cx, pipeline, original, inside: Replacements::default() };
    let mut rings = pipeline.copies().next().map(|_| scheduler.fill_rings());
    let mut prefetches = scheduler.first_prefetches();
    scheduler.cursor.function.blocks[block].ops.push(id);
    if let Some(rings) = &rings {
        scheduler.drain(rings, after);
    }

    scheduler.cursor.function.blocks[body].ops.clear();
    scheduler.cursor.block = body;
    let fetched = scheduler.body(rings.as_ref(), &prefetches);
    let mut yields = rings.as_mut().map_or(Vec::new(), |rings| scheduler.turn_rings(rings));
    scheduler.original.advance(&mut scheduler.cursor, &mut prefetches.ahead);
    yields.extend(prefetches.ahead.state.into_iter().chain(fetched));
    let inside = scheduler.inside;
    function.ops[end].operands.extend(yields);
    function.blocks[body].ops.push(end);
    replace_in(function, body, &inside);
}

impl Scheduler<'_, '_> {
    fn carry(&mut self, initial: Value) -> Value {
        carry(self.cursor.function, self.original.id, initial).0
    }

    fn slot(&mut self, buffer: Value, index: Value) -> Value {
        self.cursor.emit(staging(Staging::Slot), &[buffer, index], self.cursor.function.ty(buffer).clone())
    }

    /// Emits a memory op that stands for `load`.
    fn emit_for(&mut self, load: &Load, kind: OpKind, operands: &[Value]) -> OpId {
        let span = self.cursor.function[load.op].span;
        let op = self.cursor.function.append(self.cursor.block, kind, operands, span);
        self.cx.accesses[op] = self.cx.accesses[load.op].clone();
        op
    }

    fn copy_into(&mut self, buffers: &[Value], ahead: &Ahead, index: Value) {
        for (load, &buffer) in self.pipeline.copies().zip(buffers) {
            let (operands, slot) = (self.original.operands(&mut self.cursor, ahead, load), self.slot(buffer, index));
            self.emit_for(load, staging(Staging::Copy), &[slot, operands[0], operands[1]]);
        }
        self.cursor.effect(staging(Staging::Commit), &[]);
    }

    fn fill_rings(&mut self) -> Rings {
        let stages = self.pipeline.stages;
        let ring = |load: &Load| {
            let Method::Copy { tile, store } = load.method else { unreachable!("these loads are copies") };
            let function = &mut *self.cursor.function;
            let ring = function.emit(
                self.cursor.block,
                staging(Staging::Alloc { slots: stages }),
                &[],
                function.ty(tile).clone(),
                function[store].span,
            );
            inherit(function, tile, ring);
            ring
        };
        let buffers: Vec<Value> = self.pipeline.copies().map(ring).collect();
        let mut ahead = self.original.start(self.cursor.function, self.pipeline.copies());
        self.cursor.effect(staging(Staging::Acquire), &buffers);
        for stage in 0..stages - 1 {
            let index = self.cursor.constant(Scalar::I32, stage.into());
            self.copy_into(&buffers, &ahead, index);
            self.original.advance(&mut self.cursor, &mut ahead);
        }
        let [read_slot, write_slot] = [0, stages - 1].map(|slot| {
            let slot = self.cursor.constant(Scalar::I32, slot.into());
            self.carry(slot)
        });
        self.original.carry(self.cursor.function, &mut ahead);
        Rings { buffers, ahead, read_slot, write_slot }
    }

    /// What the rings' state is at the next trip, in the order in which it is carried.
    fn turn_rings(&mut self, rings: &mut Rings) -> Vec<Value> {
        let [zero, one, stages] =
            [0, 1, self.pipeline.stages].map(|number| self.cursor.constant(Scalar::I32, number.into()));
        let next = self.cursor.map(Elementwise::Int(IntOp::Add), &[rings.read_slot, one]);
        let wraps = self.cursor.map_to(Elementwise::CmpInt(IntPredicate::Eq), &[next, stages], Scalar::I1);
        let next = self.cursor.map(Elementwise::Select, &[wraps, zero, next]);
        self.original.advance(&mut self.cursor, &mut rings.ahead);
        [next, rings.read_slot].into_iter().chain(rings.ahead.state.iter().copied()).collect()
    }

    fn fetch(&mut self, ahead: &Ahead, load: &Load) -> Value {
        let operands = self.original.operands(&mut self.cursor, ahead, load);
        let (kind, old) = (self.cursor.function[load.op].kind.clone(), self.cursor.function[load.op].results[0]);
        let op = self.emit_for(load, kind, &operands);
        let new = self.cursor.function.add_result(op, self.cursor.function.ty(old).clone());
        inherit(self.cursor.function, old, new);
        new
    }

    fn first_prefetches(&mut self) -> Prefetches {
        let mut ahead = self.original.start(self.cursor.function, self.pipeline.prefetches());
        let first: Vec<Value> = self.pipeline.prefetches().map(|load| self.fetch(&ahead, load)).collect();
        self.original.advance(&mut self.cursor, &mut ahead);
        self.original.carry(self.cursor.function, &mut ahead);
        Prefetches { ahead, current: first.into_iter().map(|value| self.carry(value)).collect() }
    }

    fn dots(&self) -> Vec<OpId> {
        self.original.ops.iter().copied().filter(|&op| self.cx.plan(&self.cursor.function[op]).is_some()).collect()
    }

    /// Waits for dots, and returns their accumulators. `tiles` are what they read.
    fn wait_for_dots(&mut self, pending: usize, accumulators: &[Value], tiles: &[Value]) -> Vec<Value> {
        let wait =
            self.cursor.effect(staging(Staging::DotWait { pending: pending as u32 }), &[accumulators, tiles].concat());
        let function = &mut *self.cursor.function;
        accumulators.iter().map(|&value| function.add_result(wait, function.ty(value).clone())).collect()
    }

    /// After the loop: lets the last dots and the copies that ran past its end finish.
    fn drain(&mut self, rings: &Rings, after: &mut Replacements) {
        if self.pipeline.dots_overlap {
            let (function, mut tiles, mut results) = (&*self.cursor.function, rings.buffers.clone(), Vec::new());
            for dot in self.dots().into_iter().map(|dot| &function[dot]) {
                let is_outside = |buffer: &Value| matches!(function.values[*buffer].def, Def::Result(op, _) if !self.original.ops.contains(&op));
                tiles.extend(dot.operands[..2].iter().map(|&tile| buffer_of(function, tile)).filter(is_outside));
                let Def::Argument(_, at) = function.values[dot.operands[2]].def else {
                    unreachable!("these dots only accumulate")
                };
                results.push(function[self.original.id].results[at - 1]);
            }
            after.extend(results.iter().copied().zip(self.wait_for_dots(0, &results, &tiles)));
        }
        self.cursor.effect(staging(Staging::CopyWait { pending: 0 }), &rings.buffers);
    }

    /// Refills the body. Returns what the prefetches fetch for the next trip.
    fn body(&mut self, rings: Option<&Rings>, prefetches: &Prefetches) -> Vec<Value> {
        let (pipeline, dots) = (self.pipeline, self.dots());
        let mut dropped: Vec<OpId> = Vec::new();
        for (load, &current) in pipeline.prefetches().zip(&prefetches.current) {
            self.inside.insert(self.cursor.function[load.op].results[0], current);
            dropped.push(load.op);
        }
        // Copies are issued behind a wgmma, which keeps the matrix unit busy meanwhile.
        let is_wgmma = |dot: &&OpId| self.cx.plan(&self.cursor.function[**dot]).is_some_and(|plan| plan.is_wgmma());
        let copy_after = if pipeline.dots_overlap { dots.last() } else { dots.first().filter(is_wgmma) }.copied();
        if let Some(rings) = rings {
            self.open_slots(rings, &mut dropped);
            if copy_after.is_none() {
                self.copy_into(&rings.buffers, &rings.ahead, rings.write_slot);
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
            self.cursor.function.blocks[self.cursor.block].ops.push(op);
            if let Some(rings) = rings.filter(|_| copy_after == Some(op)) {
                self.copy_behind(if pipeline.dots_overlap { &dots } else { &dots[..1] }, rings);
            }
        }
        fetched
    }

    /// Waits for this trip's copies, and makes its slots stand for the tiles and the loads that they replace.
    fn open_slots(&mut self, rings: &Rings, dropped: &mut Vec<OpId>) {
        self.cursor.effect(staging(Staging::CopyWait { pending: self.pipeline.stages - 2 }), &rings.buffers);
        if !self.pipeline.dots_overlap {
            self.cursor.effect(staging(Staging::Acquire), &rings.buffers);
        }
        for (load, &buffer) in self.pipeline.copies().zip(&rings.buffers) {
            let Method::Copy { tile, store } = load.method else { unreachable!("these loads are copies") };
            let slot = self.slot(buffer, rings.read_slot);
            self.inside.insert(tile, slot);
            let function = &mut *self.cursor.function;
            let Def::Result(alloc, _) = function.values[tile].def else { unreachable!("a tile is allocated by an op") };
            dropped.extend([alloc, store]);
            if load.has_other_users {
                let op = function[load.op].clone();
                let read = function.emit(
                    self.cursor.block,
                    staging(Staging::Load),
                    &[slot],
                    function.ty(op.results[0]).clone(),
                    op.span,
                );
                self.inside.insert(op.results[0], read);
            }
            dropped.push(load.op);
        }
    }

    /// Where in the body to start a prefetch: once the last one is used up, but ahead of the last dot.
    fn prefetch_place(&self, load: &Load, last_dot: Option<OpId>) -> usize {
        let function = &*self.cursor.function;
        let loaded = function[load.op].results[0];
        let last_use = self.original.ops.iter().rposition(|&op| function[op].operands.contains(&loaded));
        let last_dot = self.original.ops.iter().position(|&op| Some(op) == last_dot);
        last_use.map_or(0, |at| at + 1).min(last_dot.unwrap_or(usize::MAX))
    }

    /// Leaves `dots` running while the next copies are issued.
    fn copy_behind(&mut self, dots: &[OpId], rings: &Rings) {
        // Each dot's old result now comes from the wait, so that everything that used it waits too.
        let (mut awaited, mut running, mut tiles) = (Vec::new(), Vec::new(), Vec::new());
        for &id in dots {
            let function = &mut *self.cursor.function;
            if let OpKind::Dot(dot) = &mut function.ops[id].kind {
                dot.in_flight = true;
            }
            let result = function.ops[id].results.remove(0);
            running.push(function.add_result(id, function.ty(result).clone()));
            awaited.push(result);
            tiles.extend(
                function[id].operands[..2].iter().filter(|&&operand| function.ty(operand).shared_layout().is_some()),
            );
        }
        let finished = if self.pipeline.dots_overlap {
            let finished = self.wait_for_dots(dots.len(), &running, &tiles);
            self.cursor.effect(staging(Staging::Acquire), &rings.buffers);
            self.copy_into(&rings.buffers, &rings.ahead, rings.write_slot);
            finished
        } else {
            self.copy_into(&rings.buffers, &rings.ahead, rings.write_slot);
            self.wait_for_dots(0, &running, &tiles)
        };
        self.inside.extend(awaited.into_iter().zip(finished));
    }
}
