//! Buffers in shared and in tensor memory, the views of them, and reading and writing their tiles.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    Data, Machine, Ran,
    addresses::{element_offsets, slot_bytes},
    control::{Frame, Task},
    fault,
    hazards::{Footprint, Hazard, History, Touch},
    order::{Agent, Queue, Stamp},
};
use crate::{Span, ir::*};

/// A byte of one of a program's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    pub buffer: usize,
    pub byte: u32,
}

/// The value of a memdesc. Its type has the layout.
#[derive(Clone, Copy)]
pub(super) struct View {
    /// Of the first tile. For a slice in shared memory, of the tile that it is a part of.
    pub start: Address,
    /// The offset of such a slice's first element, which the layout's offsets are XORed with.
    pub origin: u32,
}

impl View {
    /// `None` for a poison value, and for a slot that does not exist, whose data are its number and the count of slots.
    fn of(data: &Data) -> Option<Self> {
        let &[buffer, byte, origin] = &**data else { return None };
        let start = Address {
            buffer: buffer as usize,
            byte: byte as u32,
        };
        Some(Self {
            start,
            origin: origin as u32,
        })
    }

    pub(super) fn data(self) -> Data {
        vec![self.start.buffer as u64, self.start.byte.into(), self.origin.into()].into()
    }

    pub(super) fn moved_by(mut self, bytes: u32) -> Self {
        self.start.byte = self.start.byte.saturating_add(bytes);
        self
    }
}

pub(super) struct Buffer {
    pub name: Rc<str>,
    pub span: Span,
    pub ty: Type,
    bytes: Vec<u8>,
    history: History,
}

impl Buffer {
    pub(super) fn slot_of(&self, byte: u32) -> u32 {
        byte / slot_bytes(&self.ty)
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    pub all: Vec<Buffer>,
    /// An op that runs again gets the same memory, as it does when compiled.
    by_site: FxHashMap<Site, usize>,
}

/// An op and the calls that led to it, each by its address.
pub(super) type Site = Vec<*const Op>;

pub(super) fn site_of(task: &Task, op: &Op) -> Site {
    task.calls().chain([op]).map(std::ptr::from_ref).collect()
}

impl Buffers {
    /// As in `` `tiles[2]` ``, or `` `tile` `` for a buffer of one.
    pub(super) fn name_of(&self, address: Address) -> String {
        let buffer = &self.all[address.buffer];
        match buffer.ty.elem {
            Elem::Slots(..) => format!("`{}[{}]`", buffer.name, buffer.slot_of(address.byte)),
            _ => format!("`{}`", buffer.name),
        }
    }
}

/// A tile that is about to be read or written.
struct Tile {
    start: Address,
    element_bytes: usize,
    offsets: Vec<u32>,
    footprint: Footprint,
}

/// The IR's names may be bare numbers.
fn buffer_name(value: &ValueData, number: usize) -> Rc<str> {
    match &value.name {
        Some((name, _)) if name.starts_with(|first: char| first.is_ascii_digit()) => format!("%{name}").into(),
        Some((name, _)) => name.clone(),
        None => format!("buffer{number}").into(),
    }
}

impl<'m> Machine<'m> {
    /// Runs a `ttg.local_alloc` or a `ttng.tmem_alloc`.
    pub(super) fn allocate(&mut self, task: &Task<'m>, op: &Op) -> Ran<Data> {
        let frame = task.frame();
        let result = &frame.function.values[op.results[0]];
        let next = self.buffers.all.len();
        let number = *self.buffers.by_site.entry(site_of(task, op)).or_insert(next);
        if number == next {
            let length = result.ty.slots() as usize * slot_bytes(&result.ty) as usize;
            let bytes = self.zeroed_bytes(length, op)?;
            self.buffers.all.push(Buffer {
                name: buffer_name(result, number),
                span: op.span,
                ty: result.ty.clone(),
                bytes,
                history: History::default(),
            });
        }
        self.buffers.all[number].history.forget_values();
        let start = Address {
            buffer: number,
            byte: 0,
        };
        let view = View { start, origin: 0 };
        if let [contents] = op.operands[..] {
            let tile = self.locate(op, view, &result.ty)?;
            let stamp = self.act();
            self.write_located(op, tile, frame.data(contents), stamp)?;
        }
        Ok(view.data())
    }

    pub(super) fn deallocate(&mut self, frame: &Frame, op: &Op) -> Ran<()> {
        let view = self.view(frame, op, op.source())?;
        self.buffers.all[view.start.buffer].history.forget_values();
        Ok(())
    }

    pub(super) fn view(&self, frame: &Frame, op: &Op, memdesc: Value) -> Ran<View> {
        let data = frame.data(memdesc);
        match (View::of(data), &**data) {
            (Some(view), _) => Ok(view),
            (None, &[slot, slots]) => fault(
                "out-of-bounds",
                op,
                format!("this uses slot {} of {slots}", slot as i64),
            ),
            (None, _) => fault("out-of-bounds", op, "this uses a memdesc that is poison"),
        }
    }

    fn locate(&self, op: &Op, view: View, ty: &Type) -> Ran<Tile> {
        let base = view.start.byte;
        let element_bytes = ty.elem.scalar().bytes();
        let offsets = element_offsets(ty, view.origin);
        let extent = offsets.iter().max().expect("a tile has elements") + element_bytes;
        let buffer = &self.buffers.all[view.start.buffer];
        if base.saturating_add(extent) as usize > buffer.bytes.len() {
            let message = format!("this view reaches past the end of `{}`", buffer.name);
            return fault("out-of-bounds", op, message);
        }
        let is_whole = ty.shared_layout().is_some_and(|layout| layout.whole.is_none());
        let footprint = match is_whole {
            true => Footprint::of_run(base..base + extent),
            false => Footprint::of_elements(base, &offsets, element_bytes),
        };
        Ok(Tile {
            start: view.start,
            element_bytes: element_bytes as usize,
            offsets,
            footprint,
        })
    }

    fn tile(&self, frame: &Frame, op: &Op, memdesc: Value) -> Ran<Tile> {
        self.locate(op, self.view(frame, op, memdesc)?, frame.ty(memdesc))
    }

    /// Checks that the work of `stamp` comes after every access that it conflicts with, and notes it for later ones.
    fn touch(&mut self, op: &Op, tile: &Tile, writes: bool, stamp: Stamp) -> Ran<()> {
        self.record_access(tile.start, writes, stamp);
        let touch = Touch {
            footprint: tile.footprint.clone(),
            writes,
            stamp,
            span: op.span,
            partition: self.current,
        };
        let strand = &self.strands[self.current];
        let known = match stamp.agent {
            // The tensor core takes one partition's work in order.
            Agent::Queue(_, Queue::TensorCore) => &strand.known_after(Queue::TensorCore),
            _ => &strand.known,
        };
        let buffer = &self.buffers.all[tile.start.buffer];
        if let Some(earlier) = buffer.history.conflict(&touch, known) {
            let hazard = Hazard {
                earlier,
                later: &touch,
                tile: self.buffers.name_of(tile.start),
                other_partition: (earlier.partition != self.current).then(|| self.partition_name(earlier.partition)),
                in_tensor_memory: buffer.ty.tensor_memory_layout().is_some(),
            };
            return Err(Box::new(hazard.diagnostic()));
        }
        self.buffers.all[tile.start.buffer].history.add(touch);
        Ok(())
    }

    pub(super) fn read_tile(&mut self, frame: &Frame, op: &Op, memdesc: Value, stamp: Stamp) -> Ran<Data> {
        let tile = self.tile(frame, op, memdesc)?;
        self.touch(op, &tile, false, stamp)?;
        let buffer = &self.buffers.all[tile.start.buffer];
        if !buffer.history.is_defined(&tile.footprint) {
            let name = self.buffers.name_of(tile.start);
            return fault(
                "missing-wait",
                op,
                format!("this reads {name} when nothing has written it"),
            );
        }
        let bytes = &buffer.bytes[tile.start.byte as usize..];
        Ok(Data::from_fn(tile.offsets.len(), |at| {
            let element = &bytes[tile.offsets[at] as usize..][..tile.element_bytes];
            element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        }))
    }

    pub(super) fn write_tile(&mut self, frame: &Frame, op: &Op, memdesc: Value, bits: &[u64], stamp: Stamp) -> Ran<()> {
        let tile = self.tile(frame, op, memdesc)?;
        self.write_located(op, tile, bits, stamp)
    }

    fn write_located(&mut self, op: &Op, tile: Tile, elements: &[u64], stamp: Stamp) -> Ran<()> {
        self.touch(op, &tile, true, stamp)?;
        let bytes = &mut self.buffers.all[tile.start.buffer].bytes[tile.start.byte as usize..];
        for (&offset, bits) in tile.offsets.iter().zip(elements) {
            bytes[offset as usize..][..tile.element_bytes].copy_from_slice(&bits.to_le_bytes()[..tile.element_bytes]);
        }
        self.memory.changes += 1;
        Ok(())
    }

    /// For a write whose predicate is false. A pipeline that runs short still reads such a tile, and drops what it read.
    pub(super) fn skip_write(&mut self, frame: &Frame, op: &Op, memdesc: Value) {
        if let Ok(tile) = self.tile(frame, op, memdesc) {
            self.buffers.all[tile.start.buffer].history.define(&tile.footprint);
        }
    }
}
