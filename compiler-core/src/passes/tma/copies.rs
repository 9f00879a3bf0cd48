//! The steps of a TMA load, which the specialiser, the pipeliner and `expand` all take.

use crate::{
    ir::*,
    layout::{Bases, SharedLayout},
    passes::rewrite::{Replacements, inherit},
};

/// What must divide the address of every tile that TMA writes, and so the size of a slot.
const TILE_ALIGNMENT: u32 = 128;

pub(in crate::passes) fn is_load(op: &Op) -> bool {
    matches!(op.kind, OpKind::Tiled(Tiled::DescriptorLoad(_)))
}

/// The tile into which TMA copies `value`, or out of which.
pub(in crate::passes) fn tile_type(function: &Function, descriptor: Value, value: Value) -> Type {
    let layout = function
        .ty(descriptor)
        .shared_layout()
        .expect("only tensor maps are left");
    function.ty(value).in_shared_memory(layout.clone())
}

pub(in crate::passes) fn tile_of(function: &Function, load: &Op) -> Type {
    tile_type(function, load.source(), load.results[0])
}

/// Whether a load's tiles can lie one after another in a ring.
pub(in crate::passes) fn fits_ring(function: &Function, load: &Op) -> bool {
    tile_of(function, load).slot_bytes().is_multiple_of(TILE_ALIGNMENT)
}

/// Whether `op` only puts what `load` gave back into shared memory as TMA had it there.
pub(in crate::passes) fn restores(function: &Function, load: &Op, op: &Op) -> bool {
    let is_alloc = op.kind == OpKind::Shared(SharedOp::Alloc) && op.operands[..] == load.results[..];
    let layouts = || {
        function
            .ty(op.results[0])
            .shared_layout()
            .zip(function.ty(load.source()).shared_layout())
    };
    is_alloc && layouts().is_some_and(|(own, loaded)| own.same_places(loaded))
}

/// A place in a ring: the slot, and how many times the ring has gone round, modulo 2.
#[derive(Clone, Copy)]
pub(in crate::passes) struct Position {
    pub slot: Value,
    pub parity: Value,
}

impl Builder<'_> {
    pub(in crate::passes) fn slot(&mut self, buffer: Value, index: Value) -> Value {
        let tile = self.function.ty(buffer).tile();
        self.emit(OpKind::Shared(SharedOp::Index), &[buffer, index], tile)
    }

    pub(in crate::passes) fn ring(&mut self, tile: &Type, slots: u32) -> Value {
        let ring = tile.with_elem(Elem::Slots(tile.elem.scalar(), slots));
        self.emit(OpKind::Shared(SharedOp::Alloc), &[], ring)
    }

    /// A ring of mbarriers, each of whose phases takes `count` arrivals.
    pub(in crate::passes) fn mbarriers(&mut self, name: &str, slots: u32, count: u32) -> Value {
        let barrier = Type::tensor(Scalar::I64, &[1]).in_shared_memory(SharedLayout::new(Bases::new()));
        let ring = self.ring(&barrier, slots);
        self.function.values[ring].name = Some((name.into(), self.span));
        self.on_each_slot(ring, BarrierOp::Init { count });
        ring
    }

    pub(in crate::passes) fn free_mbarriers(&mut self, ring: Value) {
        self.on_each_slot(ring, BarrierOp::Invalidate);
        self.append(OpKind::Shared(SharedOp::Dealloc), &[ring]);
    }

    fn on_each_slot(&mut self, ring: Value, op: BarrierOp) {
        for index in 0..self.function.ty(ring).slots() {
            let index = self.scalar(Scalar::I32, index.into());
            let barrier = self.slot(ring, index);
            self.append(OpKind::Mbarrier(op), &[barrier]);
        }
    }

    pub(in crate::passes) fn first_position(&mut self) -> Position {
        let zero = self.scalar(Scalar::I32, 0);
        Position {
            slot: zero,
            parity: zero,
        }
    }

    pub(in crate::passes) fn next_position(&mut self, at: Position, slots: u32) -> Position {
        let next = self.int_with(IntOp::Add, at.slot, 1);
        let wraps = self.compare_with(IntPredicate::Eq, next, slots.into());
        let zero = self.scalar(Scalar::I32, 0);
        let flipped = self.int_with(IntOp::Xor, at.parity, 1);
        Position {
            slot: self.select(wraps, zero, next),
            parity: self.select(wraps, flipped, at.parity),
        }
    }

    pub(in crate::passes) fn wait_at(&mut self, barriers: Value, at: Position) {
        let barrier = self.slot(barriers, at.slot);
        self.append(OpKind::Mbarrier(BarrierOp::Wait), &[barrier, at.parity]);
    }

    /// Starts some loads, and makes `barrier` wait for them all.
    pub(in crate::passes) fn start_loads(
        &mut self,
        loads: &[Load],
        barrier: Value,
        predicate: Value,
        slot_is_free: bool,
    ) {
        let bytes = loads.iter().map(|load| self.function.ty(load.tile).slot_bytes()).sum();
        self.append(OpKind::Mbarrier(BarrierOp::Expect { bytes }), &[barrier, predicate]);
        let kind = OpKind::Tma(TmaOp::Load {
            by_rows: false,
            slot_is_free,
        });
        for load in loads {
            let operands = [&load.source[..], &[barrier, load.tile, predicate]].concat();
            self.function
                .append_for(load.original, self.block, kind.clone(), &operands);
        }
    }

    /// Makes `tile` stand for what the load `id` gave. `users` are the ops that took that.
    pub(in crate::passes) fn read_loaded(
        &mut self,
        id: OpId,
        users: &[OpId],
        tile: Value,
        replacements: &mut Replacements,
    ) {
        let load = self.function[id].clone();
        let (allocs, others): (Vec<OpId>, Vec<OpId>) = users
            .iter()
            .partition(|&&user| restores(self.function, &load, &self.function[user]));
        replacements.extend(allocs.iter().map(|&alloc| (self.function[alloc].results[0], tile)));
        if others.is_empty() {
            return;
        }
        let ty = self.ty(load.results[0]);
        let elements = self
            .function
            .emit(self.block, OpKind::Shared(SharedOp::Load), &[tile], ty, load.span);
        inherit(self.function, load.results[0], elements);
        replacements.insert(load.results[0], elements);
    }
}

/// One load to start.
pub(in crate::passes) struct Load {
    pub original: OpId,
    /// The descriptor, and then the coordinates.
    pub source: Vec<Value>,
    pub tile: Value,
}
