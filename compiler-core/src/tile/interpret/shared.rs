//! Shared memory, as tiles with no layout. A copy happens at once, but its tile may not be read until it is waited for.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Data, Machine, Ran, Values, fault, memory::Access, tensors::pick};
use crate::{
    ir::*,
    layout::{Bases, apply, bits_of, invert_permutation, transposition},
};

/// A buffer, which is known by the address of the op that allocates it, and one of its slots.
type Slot = [u64; 2];

#[derive(Default)]
pub(super) struct SharedMemory {
    tiles: FxHashMap<Slot, Data>,
    /// The slots of the copies that have not been committed yet.
    open_group: Vec<Slot>,
    /// Those of the groups that have not been waited for, oldest first.
    groups: VecDeque<Vec<Slot>>,
}

/// The value of a memdesc.
struct View {
    slot: Slot,
    /// For each bit of an index into the view, that bit of the index into the stored tile.
    index_bits: Bases,
}

impl View {
    fn of(data: &Data) -> Self {
        let (&slot, index_bits) = data.split_first_chunk().expect("a memdesc starts with its slot");
        Self {
            slot,
            index_bits: index_bits.iter().map(|&bit| bit as u32).collect(),
        }
    }

    fn data(&self) -> Data {
        self.slot
            .into_iter()
            .chain(self.index_bits.iter().map(|&bit| bit.into()))
            .collect::<Vec<_>>()
            .into()
    }
}

impl Machine<'_> {
    pub(super) fn shared_op(
        &mut self,
        function: &Function,
        op: &Op,
        kind: &SharedOp,
        operands: &[Data],
    ) -> Ran<Values> {
        let token = Data::default;
        Ok(match kind {
            SharedOp::Alloc => {
                let slot = [std::ptr::from_ref(op).addr() as u64, 0];
                let view = View {
                    slot,
                    index_bits: bits_of(function.ty(op.results[0]).count() - 1).collect(),
                };
                self.release(&view);
                if let [contents] = operands {
                    self.write_tile(&view, contents);
                }
                smallvec![view.data()]
            }
            SharedOp::Dealloc => {
                self.release(&View::of(&operands[0]));
                Values::new()
            }
            SharedOp::Index => {
                let Elem::Slots(_, slots) = function.ty(op.operands[0]).elem else {
                    unreachable!("the op is verified")
                };
                let mut view = View::of(&operands[0]);
                view.slot[1] = operands[1][0];
                if view.slot[1] >= slots.into() {
                    return fault(
                        "out-of-bounds",
                        op,
                        format!("this takes slot {} of {slots}", view.slot[1] as i32),
                    );
                }
                smallvec![view.data()]
            }
            SharedOp::Trans { order } => {
                let View { slot, index_bits } = View::of(&operands[0]);
                let sources = invert_permutation(&transposition(&function.ty(op.input()).shape, order));
                smallvec![
                    View {
                        slot,
                        index_bits: sources.iter().map(|&bit| apply(&index_bits, bit)).collect()
                    }
                    .data()
                ]
            }
            SharedOp::Store => {
                self.write_tile(&View::of(&operands[1]), &operands[0]);
                Values::new()
            }
            SharedOp::Load => smallvec![self.read_tile(op, &operands[0])?],
            SharedOp::AsyncCopy { .. } => {
                let scalar = function.ty(op.memory().pointers).elem.scalar();
                let optional = |at: usize| operands.get(at).map(|data| &**data);
                let access = Access {
                    scalar,
                    pointers: &operands[0],
                    mask: optional(2),
                    other: optional(3),
                };
                let loaded = self.visit(op, &access, |_, _| None)?;
                let view = View::of(&operands[1]);
                self.write_tile(&view, &loaded[0]);
                self.shared.open_group.push(view.slot);
                smallvec![token()]
            }
            SharedOp::CommitGroup => {
                self.shared
                    .groups
                    .push_back(std::mem::take(&mut self.shared.open_group));
                smallvec![token()]
            }
            SharedOp::AsyncWait { pending } => {
                self.shared
                    .groups
                    .drain(..self.shared.groups.len().saturating_sub(*pending as usize));
                smallvec![token()]
            }
            SharedOp::DotWait { .. } => operands.into(),
            SharedOp::ProxyFence => Values::new(),
            SharedOp::Subslice { .. } | SharedOp::Reshape | SharedOp::Reinterpret => {
                return fault("unsupported", op, "the interpreter cannot take this view");
            }
        })
    }

    /// A dot's operands, with the elements of each tile in its place.
    pub(super) fn with_tiles_read(&self, function: &Function, op: &Op, operands: &[Data]) -> Ran<Values> {
        let read = |(&value, data): (&Value, &Data)| match function.ty(value).is_memdesc() {
            true => self.read_tile(op, data),
            false => Ok(data.clone()),
        };
        op.operands.iter().zip(operands).map(read).collect()
    }

    fn release(&mut self, buffer: &View) {
        let released = self.shared.tiles.extract_if(|slot, _| slot[0] == buffer.slot[0]);
        self.held = self.held.saturating_sub(released.map(|(_, tile)| tile.len()).sum());
    }

    fn write_tile(&mut self, view: &View, elements: &Data) {
        let stored = pick(elements, invert_permutation(&view.index_bits).into_iter());
        self.held += stored.len();
        let old = self.shared.tiles.insert(view.slot, stored);
        self.held = self.held.saturating_sub(old.map_or(0, |old| old.len()));
        self.memory.changes += 1;
    }

    fn read_tile(&self, op: &Op, memdesc: &Data) -> Ran<Data> {
        let view = View::of(memdesc);
        let mut in_flight = self.shared.groups.iter().flatten().chain(&self.shared.open_group);
        if in_flight.any(|slot| *slot == view.slot) {
            return fault(
                "missing-wait",
                op,
                "this reads a tile before a `ttg.async_wait` for the copy into it",
            );
        }
        match self.shared.tiles.get(&view.slot) {
            Some(tile) => Ok(pick(tile, view.index_bits.into_iter())),
            None => fault("missing-wait", op, "this reads a tile that nothing has written"),
        }
    }
}
