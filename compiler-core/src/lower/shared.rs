//! Moves tiles between registers, global memory and shared memory.

use smallvec::SmallVec;

use super::{Lowerer, Tile, memory::groups};
use crate::{
    Scalar, SharedAccess,
    ir::{Op, OpId, Staging, Value},
    layout::{Bases, Layout, SharedLayout, Side, Transfer, apply, union},
    passes::dots::Plan,
    thread::{self, Access, BufferData, Int, Nvidia, Pure, Space, Touch, Val, Width},
};

/// A tile in shared memory, as one layout's threads write or read it.
#[derive(Clone)]
pub(super) struct Port {
    tile: Tile,
    shared: SharedLayout,
    pub layout: Layout,
    scalar: Scalar,
    transfer: Transfer,
    /// The thread's part of each address, in bytes, and the bits that it may have.
    thread_part: (Val, u32),
}

/// A tile whose elements are loaded when they are first asked for.
pub(super) struct Reader {
    pub port: Port,
    elements: Vec<Option<Val>>,
}

impl Lowerer<'_> {
    pub(super) fn allocate(&mut self, purpose: String, bytes: u32, slots: u32) -> Tile {
        let buffer =
            self.buffers.push(BufferData { span: self.b.span, purpose, bytes: bytes * slots, slots, for_wgmma: false });
        Tile { buffer, slot: self.b.word(0) }
    }

    pub(super) fn tile(&self, handle: Value) -> (Tile, SharedLayout) {
        let layout = self.function.ty(handle).shared_layout().expect("a tile has a shared layout");
        (self.tiles[handle].expect("a tile is allocated before its uses"), layout.clone())
    }

    /// How `layout` may write or read shared memory. Matrix instructions cannot be predicated by thread.
    pub(super) fn side<'l>(&self, layout: &'l Layout, write: bool) -> Side<'l> {
        if !write {
            return Side::reader(layout, self.cx.target);
        }
        let side = Side::writer(layout, self.cx.target);
        Side { matrices: side.matrices && layout.copy_mask() == 0, ..side }
    }

    pub(super) fn port(
        &mut self,
        (tile, shared): (Tile, SharedLayout),
        side: Side,
        scalar: Scalar,
        write: bool,
    ) -> Port {
        let transfer = Transfer::new(&shared, side, scalar.bytes());
        self.port_for(tile, shared, side.layout, scalar, transfer, write)
    }

    fn port_for(
        &mut self,
        tile: Tile,
        shared: SharedLayout,
        layout: &Layout,
        scalar: Scalar,
        transfer: Transfer,
        write: bool,
    ) -> Port {
        let bases: Bases =
            transfer.lanes.iter().chain(&layout.warps).map(|&index| shared.offset(index) * scalar.bytes()).collect();
        if self.cx.inspect {
            let plain = shared.unswizzled();
            let offsets = |shared: &SharedLayout| {
                (0..1 << transfer.lanes.len())
                    .map(|lane| shared.offset(apply(&transfer.lanes, lane)) * scalar.bytes())
                    .collect()
            };
            self.shared_accesses.push(SharedAccess {
                span: self.b.span,
                buffer: tile.buffer.as_u32() as usize,
                write,
                bytes_per_lane: transfer.bytes,
                offsets: offsets(&shared),
                unswizzled_offsets: offsets(&plain),
                banks: transfer.banks.count,
                phases: transfer.phases(),
                conflict_ways: transfer.conflict_ways(&shared),
                unswizzled_conflict_ways: transfer.conflict_ways(&plain),
            });
        }
        Port {
            tile,
            shared,
            layout: layout.clone(),
            scalar,
            transfer,
            thread_part: (self.of_thread(&bases), union(&bases)),
        }
    }

    /// The address `within` bytes into `tile`, as a register and an access.
    pub(super) fn shared_address(&mut self, tile: Tile, within: Val, bytes: u32) -> (Val, Access) {
        let base = self.b.pure(Pure::SharedBase, &[], Width::B32);
        let address = self.b.int(Int::Add, within, base);
        let address = self.b.int(Int::Add, address, tile.slot);
        let (variable, offset) = self.b.split_constant(address);
        (
            variable.unwrap_or_else(|| self.b.word(0)),
            Access { space: Space::Shared(tile.buffer), bytes, offset: offset as i32 },
        )
    }

    /// The address for the instruction whose first element is in `register`.
    fn address(&mut self, port: &Port, register: usize) -> (Val, Access) {
        let (constant, (thread_part, overlap)) =
            (port.shared.offset(port.layout.index_of(register)) * port.scalar.bytes(), port.thread_part);
        // Only the bits that the swizzle shares with the thread's part need an XOR; the rest is a plain offset.
        let swizzled = self.b.int_by(Int::Xor, thread_part, (constant & overlap).into());
        let within = self.b.int_by(Int::Add, swizzled, (constant & !overlap).into());
        self.shared_address(port.tile, within, port.transfer.bytes)
    }

    /// Stores the thread's elements where `predicate` holds.
    pub(super) fn write(&mut self, port: &Port, elements: &[Val], predicate: Val) {
        for group in groups(&port.layout, &port.transfer.elements) {
            let words = self.b.pack(&group.iter().map(|&at| elements[at]).collect::<Vec<_>>(), port.scalar);
            let (address, access) = self.address(port, group[0]);
            match port.transfer.matrix {
                Some(transposed) => drop(self.b.effect(
                    thread::Op::Nvidia(Nvidia::StoreMatrix { access, transposed }),
                    &[&[address], &words[..]].concat(),
                    &[],
                )),
                None => self.store_words(access, address, predicate, &words),
            }
        }
    }

    /// Loads the instruction's worth of elements that starts at register `first`.
    fn read_group(&mut self, port: &Port, first: usize) -> SmallVec<[Val; 8]> {
        let count = 1 << port.transfer.elements.len();
        let words = (count * port.scalar.bytes() as usize).div_ceil(4);
        let (address, access) = self.address(port, first);
        let words = match port.transfer.matrix {
            Some(transposed) => self.b.effect(
                thread::Op::Nvidia(Nvidia::LoadMatrix { access, transposed }),
                &[address],
                &[Width::B32; 4][..words],
            ),
            None => {
                let (always, zero) = (self.b.boolean(true), self.b.word(0));
                self.load_words(access, &[address, always, zero, zero, zero, zero][..words + 2])
            }
        };
        self.b.unpack(&words, port.scalar, count)
    }

    pub(super) fn reader(port: Port) -> Reader {
        Reader { elements: vec![None; port.layout.register_count()], port }
    }

    pub(super) fn read_one(&mut self, reader: &mut Reader, register: usize) -> Val {
        if reader.elements[register].is_none() {
            let (layout, bits) = (&reader.port.layout, &reader.port.transfer.elements);
            let first = register & !layout.register_of(union(bits));
            for (at, element) in (0..).zip(self.read_group(&reader.port, first)) {
                reader.elements[first | layout.register_of(apply(bits, at))] = Some(element);
            }
        }
        reader.elements[register].expect("its group was just loaded")
    }

    pub(super) fn read(&mut self, port: Port) -> Vec<Val> {
        let mut reader = Self::reader(port);
        (0..reader.elements.len()).map(|register| self.read_one(&mut reader, register)).collect()
    }

    pub(super) fn touch_all(&mut self, handles: &[Value], touch: fn(thread::Buffer) -> Touch) {
        for tile in handles.iter().filter_map(|&handle| self.tiles[handle]).collect::<Vec<_>>() {
            self.touch(touch(tile.buffer));
        }
    }

    pub(super) fn nvidia(&mut self, op: Nvidia) {
        self.b.effect(thread::Op::Nvidia(op), &[], &[]);
    }

    pub(super) fn staging(&mut self, id: OpId, op: &Op, staging: Staging) {
        let handle = op.results.first().or(op.operands.first()).copied();
        let tile_bytes = handle.map_or(0, |handle| self.function.ty(handle).count() * self.scalar(handle).bytes());
        match staging {
            Staging::Alloc { slots } => {
                let ty = self.function.ty(op.results[0]);
                let name = self.function.values[op.results[0]]
                    .name
                    .as_ref()
                    .map_or(String::new(), |(name, _)| format!(" `%{name}`"));
                let role = if self.feeds(op.results[0], &|_| true) { "dot operand" } else { "load" };
                let purpose = format!("the {}x{} {role}{name}", crate::prose::shape(&ty.shape), ty.elem.scalar());
                let tile = self.allocate(purpose, tile_bytes, slots);
                self.buffers[tile.buffer].for_wgmma = self.feeds(op.results[0], &Plan::is_wgmma);
                self.tiles[op.results[0]] = Some(tile);
            }
            Staging::Slot => {
                let slot = self.b.int_by(Int::Mul, self.get(op.operands[1])[0], tile_bytes.into());
                self.tiles[op.results[0]] = Some(Tile { slot, ..self.tile(op.operands[0]).0 });
            }
            Staging::Store => {
                let layout = self.layout(op.operands[1]);
                let is_owner = self.thread_has(layout.copy_mask(), 0);
                let port =
                    self.port(self.tile(op.operands[0]), self.side(&layout, true), self.scalar(op.operands[1]), true);
                self.touch(Touch::Write(port.tile.buffer));
                self.write(&port, &self.get(op.operands[1]), is_owner);
                if self.buffers[port.tile.buffer].for_wgmma {
                    self.nvidia(Nvidia::ProxyFence);
                }
            }
            Staging::Load => {
                let layout = self.layout(op.results[0]);
                let port =
                    self.port(self.tile(op.operands[0]), self.side(&layout, false), self.scalar(op.results[0]), false);
                self.touch(Touch::Read(port.tile.buffer));
                let elements = self.read(port);
                self.set(op.results[0], elements);
            }
            Staging::Acquire => self.touch_all(&op.operands, Touch::Overwrite),
            Staging::Copy => self.copy(id, op),
            Staging::Commit => self.nvidia(Nvidia::CopyCommit),
            Staging::CopyWait { pending } => {
                self.nvidia(Nvidia::CopyWait(pending));
                self.touch_all(&op.operands, Touch::Arrived);
            }
            Staging::DotWait { pending } => {
                self.wait_for_dots(op, pending);
                self.touch_all(&op.operands, Touch::StillRead);
            }
        }
    }

    /// Whether a dot whose plan is `wanted` reads the tile.
    fn feeds(&self, handle: Value, wanted: &dyn Fn(&Plan) -> bool) -> bool {
        self.users[handle].iter().map(|&user| &self.function[user]).any(|user| match self.cx.plan(user) {
            Some(plan) => wanted(&plan),
            None => user
                .results
                .iter()
                .any(|&view| self.function.ty(view).shared_layout().is_some() && self.feeds(view, wanted)),
        })
    }

    fn copy(&mut self, id: OpId, op: &Op) {
        let (layout, scalar, (tile, shared)) =
            (self.layout(op.operands[1]), self.scalar(op.operands[0]), self.tile(op.operands[0]));
        let vector = self.cx.access(id).vector(layout.register_mask()).into();
        let transfer = Transfer::vector(self.side(&layout, true), vector, scalar.bytes());
        let port = self.port_for(tile, shared, &layout, scalar, transfer, true);
        let (pointers, mask) = (self.get(op.operands[1]), self.mask(op, 2, layout.register_count()));
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        self.touch_global(id, op.operands[1], thread::GlobalKind::Load);
        for group in groups(&layout, &port.transfer.elements) {
            let ((address, access), (source, source_offset)) =
                (self.address(&port, group[0]), self.split_address(pointers[group[0]]));
            self.b.effect(
                thread::Op::Nvidia(Nvidia::Copy { access, source_offset }),
                &[address, source, is_owner, mask[group[0]]],
                &[],
            );
        }
    }
}
