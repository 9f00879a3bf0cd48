//! Moves tiles between registers and shared memory.

use smallvec::SmallVec;

use super::{Lowerer, Tile, memory::groups};
use crate::{
    Scalar, SharedAccess,
    ir::Value,
    layout::{Bases, Layout, SharedLayout, Side, Transfer, apply, union},
    thread::{self, Access, BufferData, Int, Pure, Space, TileMove, Val, Width},
};

/// A tile in shared memory, as one layout's threads write or read it.
#[derive(Clone)]
pub(super) struct Port {
    tile: Tile,
    shared: SharedLayout,
    pub layout: Layout,
    scalar: Scalar,
    pub transfer: Transfer,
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
        let buffer = self.buffers.push(BufferData {
            span: self.b.span,
            purpose,
            bytes: bytes * slots,
            slots,
            alignment: 1,
            is_read_async: false,
            wanted_offset: self.window.map(|window| window.offset),
        });
        // The op's next buffer follows this one.
        self.window = self.window.and_then(|window| window.after(bytes * slots));
        Tile {
            buffer,
            slot: self.b.word(0),
            origin: self.b.word(0),
        }
    }

    pub(super) fn tile(&self, memdesc: Value) -> (Tile, SharedLayout) {
        let layout = self
            .function
            .ty(memdesc)
            .shared_layout()
            .expect("a tile has a shared layout");
        (
            self.tiles[memdesc].expect("a tile is allocated before its uses"),
            layout.clone(),
        )
    }

    /// How `layout` may write or read shared memory. Matrix instructions cannot be predicated by thread.
    pub(super) fn side<'l>(&self, layout: &'l Layout, write: bool) -> Side<'l> {
        if !write {
            return Side::reader(layout, self.settings.target);
        }
        let side = Side::writer(layout, self.settings.target);
        Side {
            matrices: side.matrices && layout.copy_mask() == 0,
            ..side
        }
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

    pub(super) fn port_for(
        &mut self,
        tile: Tile,
        shared: SharedLayout,
        layout: &Layout,
        scalar: Scalar,
        transfer: Transfer,
        write: bool,
    ) -> Port {
        let bases: Bases = transfer
            .lanes
            .iter()
            .chain(&layout.warps)
            .map(|&index| shared.offset(index) * scalar.bytes())
            .collect();
        if self.settings.inspect {
            let plain = shared.unswizzled();
            let offsets = |shared: &SharedLayout| {
                (0..1 << transfer.lanes.len())
                    .map(|lane| shared.padded(shared.offset(apply(&transfer.lanes, lane))) * scalar.bytes())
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
        let of_thread = self.of_thread(&bases);
        let thread_part = self.b.int(Int::Xor, of_thread, tile.origin);
        let its_bits = union(&bases) | self.b.maybe_ones(tile.origin) as u32;
        Port {
            tile,
            shared,
            layout: layout.clone(),
            scalar,
            transfer,
            thread_part: (thread_part, its_bits),
        }
    }

    /// A port whose addresses are those at which each warp's aligned windows of `window` elements start.
    pub(super) fn port_by_windows(&mut self, mut port: Port, window: u32) -> Port {
        port.shared
            .offsets
            .iter_mut()
            .for_each(|offset| *offset &= !(window - 1));
        let place = |&index: &u32| port.shared.offset(index) * port.scalar.bytes();
        let bases: Bases = port.layout.warps.iter().map(place).collect();
        let warp = self.b.pure(Pure::WarpId, &[], Width::B32);
        let of_warp = self.b.linear_map(warp, &bases);
        let origin = port.tile.origin;
        Port {
            thread_part: (
                self.b.int(Int::Xor, of_warp, origin),
                union(&bases) | self.b.maybe_ones(origin) as u32,
            ),
            ..port
        }
    }

    /// The address at which a tile starts, or at which the whole of it does if it is a slice.
    pub(super) fn start_of(&mut self, tile: Tile) -> Val {
        let parts = [Pure::SharedBase, Pure::BufferOffset(tile.buffer)].map(|part| self.b.pure(part, &[], Width::B32));
        let buffer = self.b.int(Int::Add, parts[0], parts[1]);
        self.b.int(Int::Add, buffer, tile.slot)
    }

    /// The address of a tile's first element, which no swizzle moves.
    pub(super) fn tile_address(&mut self, memdesc: Value) -> Val {
        let (tile, _) = self.tile(memdesc);
        let start = self.start_of(tile);
        self.b.int(Int::Add, start, tile.origin)
    }

    /// A byte offset, moved on by the padding that comes before it.
    fn pad(&mut self, offset: Val, port: &Port) -> Val {
        let element_bytes = port.scalar.bytes();
        port.shared.padding.iter().fold(offset, |sum, padding| {
            let gaps = self
                .b
                .int_by(Int::ShrU, offset, (padding.interval * element_bytes).ilog2().into());
            let skipped = self.b.int_by(Int::Mul, gaps, (padding.amount * element_bytes).into());
            self.b.int(Int::Add, sum, skipped)
        })
    }

    /// The address `within` bytes into `tile`, as a register and an access.
    pub(super) fn shared_address(&mut self, tile: Tile, within: Val, bytes: u32) -> (Val, Access) {
        let base = self.b.pure(Pure::SharedBase, &[], Width::B32);
        let address = self.b.int(Int::Add, within, base);
        let address = self.b.int(Int::Add, address, tile.slot);
        let (variable, offset) = self.b.split_constant(address);
        (
            variable.unwrap_or_else(|| self.b.word(0)),
            Access {
                space: Space::Shared(tile.buffer),
                bytes,
                offset: offset as i32,
            },
        )
    }

    /// The address for the instruction whose first element is in `register`.
    pub(super) fn address(&mut self, port: &Port, register: usize) -> (Val, Access) {
        let (constant, (thread_part, overlap)) = (
            port.shared.offset(port.layout.index_of(register)) * port.scalar.bytes(),
            port.thread_part,
        );
        // Only the bits that the swizzle shares with the thread's part need an XOR; the rest is a plain offset.
        let swizzled = self.b.int_by(Int::Xor, thread_part, (constant & overlap).into());
        // Those two share no bit, so each can be padded by itself.
        let padded = self.pad(swizzled, port);
        let rest = port.shared.padded((constant & !overlap) / port.scalar.bytes()) * port.scalar.bytes();
        let within = self.b.int_by(Int::Add, padded, rest.into());
        self.shared_address(port.tile, within, port.transfer.bytes)
    }

    /// Stores the thread's elements where `predicate` holds.
    pub(super) fn write(&mut self, port: &Port, elements: &[Val], predicate: Val) {
        for group in groups(&port.layout, &port.transfer.elements) {
            let words = self
                .b
                .pack(&group.iter().map(|&at| elements[at]).collect::<Vec<_>>(), port.scalar);
            let (address, access) = self.address(port, group[0]);
            match port.transfer.matrix {
                Some(transposed) => drop(self.b.effect(
                    thread::Op::Tile(TileMove::StoreMatrix { access, transposed }),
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
                thread::Op::Tile(TileMove::LoadMatrix { access, transposed }),
                &[address],
                &[Width::B32; 4][..words],
            ),
            None if port.transfer.transposes => {
                let element_bytes = port.scalar.bytes();
                let load = thread::Op::Tile(TileMove::LoadTransposed { access, element_bytes });
                self.b.effect(load, &[address], &[Width::B32; 2])
            }
            None => {
                let always = self.b.boolean(true);
                let zero = self.b.word(0);
                self.load_words(access, &[address, always, zero, zero, zero, zero][..words + 2])
            }
        };
        self.b.unpack(&words, port.scalar, count)
    }

    pub(super) fn reader(port: Port) -> Reader {
        Reader {
            elements: vec![None; port.layout.register_count()],
            port,
        }
    }

    pub(super) fn read_one(&mut self, reader: &mut Reader, register: usize) -> Val {
        if reader.elements[register].is_none() {
            let layout = &reader.port.layout;
            let bits = &reader.port.transfer.elements;
            let first = register & !layout.register_of(union(bits));
            for (at, element) in (0..).zip(self.read_group(&reader.port, first)) {
                reader.elements[first | layout.register_of(apply(bits, at))] = Some(element);
            }
        }
        reader.elements[register].expect("its group was just loaded")
    }

    pub(super) fn read(&mut self, port: Port) -> Vec<Val> {
        let mut reader = Self::reader(port);
        (0..reader.elements.len())
            .map(|register| self.read_one(&mut reader, register))
            .collect()
    }
}
