//! TritonGPU's ops on shared memory: buffers, their views, and the copies that fill them.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Lowerer, Tile, memory::groups};
use crate::{
    ir::{BarrierOp, DotForm, Effects, Function, MemoryHints, Op, OpId, OpKind, SharedOp, TmaOp, Value},
    layout::{Bases, Transfer, stride},
    prose,
    target::Feature,
    thread::{self, AsyncCopy, Buffer, GlobalKind, Int, Nvidia, TileMove, Touch, Val},
};

/// The narrowest asynchronous copy.
const LEAST_COPY_BYTES: u32 = 4;

/// The loads from shared memory that can wait until a dot needs their elements, which keeps few registers live. Each is
/// used by that dot alone, and nothing between the two can change its tile.
pub(super) fn deferred_loads(
    function: &Function,
    users: &SecondaryMap<Value, SmallVec<[OpId; 2]>>,
    as_written: bool,
) -> FxHashMap<Value, Value> {
    let may_change_tiles = Effects::WRITES_SHARED | Effects::ALLOCATES | Effects::SYNCHRONISES | Effects::CONTROL;
    let mut deferred = FxHashMap::default();
    let mut candidates = FxHashMap::default();
    for op in function.walk(function.entry()).into_iter().map(|op| &function[op]) {
        if let Some(dot) = op.as_dot().filter(|_| !op.plan().reads_shared()) {
            deferred.extend(
                dot.factors()
                    .iter()
                    .filter_map(|factor| candidates.remove_entry(factor)),
            );
        } else if op.kind == OpKind::Shared(SharedOp::Load) && users[op.results[0]].len() == 1 {
            candidates.insert(op.results[0], op.operands[0]);
        } else if op.kind.effects().intersects(may_change_tiles)
            || matches!(op.kind, OpKind::Hint(_))
            || (as_written && may_take_scratch(op))
        {
            candidates.clear();
        }
    }
    deferred
}

/// Triton gives a tile's place to others as soon as its last load is over.
fn may_take_scratch(op: &Op) -> bool {
    use OpKind::*;
    matches!(
        op.kind,
        ConvertLayout | Reduce { .. } | Scan { .. } | Gather { .. } | Histogram | AtomicRmw(..) | AtomicCas(_)
    )
}

impl Lowerer<'_> {
    pub(super) fn shared_op(&mut self, op: &Op, kind: &SharedOp) {
        let has_copies = [Feature::AsyncCopy, Feature::DirectLoad]
            .into_iter()
            .any(|feature| self.settings.target.has(feature));
        match *kind {
            SharedOp::Alloc => {
                // One that a loop carries has been allocated before that loop.
                if self.tiles[op.results[0]].is_none() {
                    self.alloc(op.results[0]);
                }
                if let [contents] = op.operands[..] {
                    self.store_tile(op.results[0], contents, &self.get(contents));
                }
            }
            SharedOp::Dealloc => {
                let buffer = self.tile(op.input()).0.buffer;
                self.in_flight.retain(|&other| other != buffer);
                self.touch(Touch::Keep(buffer));
            }
            SharedOp::Index => {
                self.view(op, self.get(op.index().slot)[0], 0);
            }
            SharedOp::Subslice { ref offsets } => self.subslice(op, offsets),
            SharedOp::Reinterpret => {
                let tile = self.tile(op.source()).0;
                self.tiles[op.results[0]] = Some(Tile {
                    slot: self.b.int(Int::Add, tile.slot, tile.origin),
                    origin: self.b.word(0),
                    ..tile
                });
            }
            SharedOp::Trans { .. } | SharedOp::Reshape => self.forward(op.source(), op.results[0]),
            SharedOp::ProxyFence if self.settings.target.has(Feature::Tma) => self.nvidia(Nvidia::ProxyFence, &[]),
            SharedOp::ProxyFence => {}
            SharedOp::Store => {
                let store = op.local_store();
                self.store_tile(store.tile, store.value, &self.get(store.value));
            }
            SharedOp::Load if self.deferred.contains_key(&op.results[0]) => {}
            SharedOp::Load => self.load_tile(op.operands[0], op.results[0]),
            SharedOp::AsyncCopy { slot_is_free, hints } => self.copy(op, slot_is_free, hints),
            SharedOp::CommitGroup if has_copies => self.group_copies(TileMove::CopyCommit),
            SharedOp::AsyncWait { pending } if has_copies => {
                self.group_copies(TileMove::CopyWait(pending));
                // The hardware counts groups, whichever buffers they go into and whatever the tokens say.
                for buffer in self.in_flight.copy_targets.clone() {
                    self.touch(Touch::Arrived(buffer));
                }
            }
            SharedOp::CommitGroup | SharedOp::AsyncWait { .. } => {}
            SharedOp::DotWait { pending } => {
                self.wait_for_dots(op, pending);
                self.touch_all(&op.operands, Touch::StillRead);
                for buffer in self.in_flight.dot_operands.clone() {
                    self.touch(Touch::StillRead(buffer));
                }
            }
        }
    }

    /// Announces an access to each of `values` that is a tile.
    pub(super) fn touch_all(&mut self, values: &[Value], touch: fn(Buffer) -> Touch) {
        for tile in values.iter().filter_map(|&value| self.tiles[value]).collect::<Vec<_>>() {
            self.touch(touch(tile.buffer));
        }
    }

    fn group_copies(&mut self, op: TileMove) {
        self.b.effect(thread::Op::Tile(op), &[], &[]);
    }

    /// Makes the op's result the view of its source that starts `slots` tiles on, at the element whose index is `corner`.
    fn view(&mut self, op: &Op, slots: Val, corner: u32) {
        let source = self.function.ty(op.source());
        let (tile, layout) = self.tile(op.source());
        let skipped = self.b.int_by(Int::Mul, slots, source.slot_bytes().into());
        let corner_offset = layout.offset(corner) * source.elem.scalar().bytes();
        self.tiles[op.results[0]] = Some(Tile {
            slot: self.b.int(Int::Add, tile.slot, skipped),
            origin: self.b.int_by(Int::Xor, tile.origin, corner_offset.into()),
            ..tile
        });
    }

    fn subslice(&mut self, op: &Op, offsets: &[u32]) {
        let shape = &self.function.ty(op.source()).shape;
        let (first_slot, coordinates) = offsets.split_at(offsets.len() - shape.len());
        let corner = (0..shape.len())
            .map(|axis| coordinates[axis] * stride(shape, axis))
            .sum();
        let slots = self.b.word(first_slot.first().copied().unwrap_or(0));
        self.view(op, slots, corner);
    }

    /// A choice between two views of one buffer, or between tokens.
    pub(super) fn select_tile(&mut self, op: &Op) {
        let condition = self.get(op.condition())[0];
        let [Some(first), Some(second)] = [1, 2].map(|at| self.tiles[op.operands[at]]) else {
            return;
        };
        self.tiles[op.results[0]] = Some(Tile {
            slot: self.b.select(condition, first.slot, second.slot),
            origin: self.b.select(condition, first.origin, second.origin),
            ..first
        });
    }

    pub(super) fn alloc(&mut self, buffer: Value) {
        let function = self.function;
        let ty = function.ty(buffer);
        let users = self.allocations.users_of(buffer).iter().map(|&op| &function[op]);
        let loads_for_dot = |op: &Op| op.results.iter().any(|result| self.deferred.contains_key(result));
        let feeds_matrix_unit = users
            .clone()
            .any(|op| op.as_dot().is_some() || op.as_tensor_mma().is_some());
        let is_stored = users
            .clone()
            .any(|op| matches!(op.kind, OpKind::Tma(TmaOp::Store { .. })));
        let is_copied_into = users.clone().any(|op| op.as_memory().is_some());
        // A wait that names the tile and leaves no dot running ends the read, so later waits need not keep the tile.
        let is_awaited = |dot: &Op| {
            let ends_it = |wait: &Op| {
                wait.kind == OpKind::Shared(SharedOp::DotWait { pending: 0 }) && wait.operands.contains(&dot.results[0])
            };
            users.clone().any(ends_it)
        };
        let is_async_dot = |op: &Op| matches!(op.kind, OpKind::Dot(dot) if dot.form == DotForm::WarpGroupAsync);
        let is_read_late = self.settings.as_written && users.clone().any(|op| is_async_dot(op) && !is_awaited(op));
        let role = if users
            .clone()
            .any(|op| matches!(op.kind, OpKind::Mbarrier(BarrierOp::Init { .. })))
        {
            "mbarrier"
        } else if feeds_matrix_unit || users.clone().any(loads_for_dot) {
            "dot operand"
        } else if is_stored {
            "TMA store"
        } else {
            "load"
        };

        let name = function.values[buffer]
            .name
            .as_ref()
            .map_or(String::new(), |(name, _)| format!(" `%{name}`"));
        let purpose = format!("the {}x{} {role}{name}", prose::shape(&ty.shape), ty.elem.scalar());
        let tile = self.allocate(purpose, 0, ty.slots());
        let data = &mut self.buffers[tile.buffer];
        data.bytes = ty.buffer_bytes();
        data.alignment = ty.shared_layout().map_or(1, |layout| layout.alignment);
        data.is_read_async = feeds_matrix_unit;
        self.in_flight
            .copy_targets
            .extend(is_copied_into.then_some(tile.buffer));
        self.in_flight.store_sources.extend(is_stored.then_some(tile.buffer));
        self.in_flight.dot_operands.extend(is_read_late.then_some(tile.buffer));
        self.tiles[buffer] = Some(tile);
        if is_stored {
            // A store may read it from one trip of a loop into the next, ahead of that trip's first touch.
            self.touch(Touch::Keep(tile.buffer));
        }
    }

    /// Stores `elements`, which lie in the threads as those of `like` do.
    fn store_tile(&mut self, tile: Value, like: Value, elements: &[Val]) {
        let layout = self.layout(like);
        let buffer = self.tile(tile).0.buffer;
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        let port = self.port(self.tile(tile), self.side(&layout, true), self.scalar(tile), true);
        self.touch(Touch::Write(buffer));
        self.write(&port, elements, is_owner);
        if !self.settings.as_written {
            self.fence_for_matrix_unit(buffer);
        }
    }

    /// Triton's IR has these fences as ops. Ours leaves them to lowering.
    fn fence_for_matrix_unit(&mut self, buffer: Buffer) {
        if self.buffers[buffer].is_read_async {
            self.nvidia(Nvidia::ProxyFence, &[]);
        }
    }

    fn load_tile(&mut self, tile: Value, result: Value) {
        let layout = self.layout(result);
        let port = self.port(self.tile(tile), self.side(&layout, false), self.scalar(tile), false);
        self.touch_all(&[tile], Touch::Read);
        let elements = self.read(port);
        self.set(result, elements);
    }

    fn announce_copy(&mut self, op: &Op, destination: Buffer, slot_is_free: bool) {
        if !slot_is_free {
            self.touch(Touch::Overwrite(destination));
        }
        self.touch_global(op, GlobalKind::Load);
    }

    /// A copy that the target's instruction cannot make goes through registers, and so is over at once.
    fn copy(&mut self, op: &Op, slot_is_free: bool, hints: MemoryHints) {
        let memory = op.memory();
        let memdesc = memory.tile.expect("a copy has a destination");
        let (tile, shared) = self.tile(memdesc);
        let layout = self.layout(memory.pointers);
        let scalar = self.scalar(memdesc);
        let mut vector: Bases = op.access().vector(layout.register_mask()).into();
        while !shared.is_contiguous(&vector) {
            vector.pop();
        }
        let fills_with_zeros = memory
            .other
            .is_none_or(|other| self.function.constant(other) == Some(0));
        if fills_with_zeros && let Some(load) = self.as_direct_load(op, &vector) {
            self.announce_copy(op, tile.buffer, slot_is_free);
            return self.load_directly(op, &load, hints);
        }
        let is_wide_enough = scalar.bytes() << vector.len() >= LEAST_COPY_BYTES;
        if !(self.settings.target.has(Feature::AsyncCopy) && fills_with_zeros && is_wide_enough) {
            let elements = self.load(op, hints);
            self.store_tile(memdesc, memory.pointers, &elements);
            return self.fence_for_matrix_unit(tile.buffer);
        }

        let transfer = Transfer::vector(self.side(&layout, true), vector, scalar.bytes());
        let port = self.port_for(tile, shared, &layout, scalar, transfer, true);
        let pointers = self.get(memory.pointers);
        let mask = self.mask(memory.mask, memory.pointers);
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        self.announce_copy(op, tile.buffer, slot_is_free);
        for group in groups(&layout, &port.transfer.elements) {
            let (address, access) = self.address(&port, group[0]);
            let (source, source_offset) = self.split_address(pointers[group[0]]);
            let copy = thread::Op::Tile(TileMove::Copy(AsyncCopy {
                access,
                source_offset,
                hints,
            }));
            self.b.effect(copy, &[address, source, is_owner, mask[group[0]]], &[]);
        }
    }
}
