//! The ops on shared memory: views, loads and stores, and copies in groups.

use smallvec::smallvec;

use super::{
    Data, Machine, Ran, Values,
    addresses::slot_bytes,
    control::{Frame, Task},
    memory::Access,
    order::Queue,
    tiles::View,
};
use crate::{ir::*, layout::stride};

impl<'m> Machine<'m> {
    pub(super) fn shared_op(&mut self, task: &Task<'m>, op: &Op, kind: &SharedOp, operands: &[Data]) -> Ran<Values> {
        let frame = task.frame();
        let token = Data::default;
        Ok(match kind {
            SharedOp::Alloc => smallvec![self.allocate(task, op)?],
            SharedOp::Dealloc => self.deallocate(frame, op).map(|()| Values::new())?,
            SharedOp::Index => smallvec![self.index(frame, op)?],
            // The result's type says all that changes.
            SharedOp::Trans { .. } | SharedOp::Reshape => operands.into(),
            SharedOp::Subslice { offsets } => smallvec![self.subslice(frame, op, offsets)?.data()],
            SharedOp::Reinterpret => smallvec![self.reinterpret(frame, op)?.data()],
            SharedOp::Store => {
                let store = op.local_store();
                let stamp = self.act();
                self.write_tile(frame, op, store.tile, frame.data(store.value), stamp)?;
                Values::new()
            }
            SharedOp::Load => {
                let stamp = self.act();
                smallvec![self.read_tile(frame, op, op.source(), stamp)?]
            }
            SharedOp::AsyncCopy { .. } => self.async_copy(frame, op).map(|()| smallvec![token()])?,
            SharedOp::CommitGroup => {
                let strand = self.strand();
                strand.copy_groups.close(strand.latest(Queue::Copies));
                smallvec![token()]
            }
            SharedOp::AsyncWait { pending } => {
                let ended = self.strand().copy_groups.wait(*pending);
                self.waited(ended);
                smallvec![token()]
            }
            SharedOp::DotWait { pending } => {
                let ended = self.strand().dot_groups.wait(*pending);
                self.waited(ended);
                operands.into()
            }
            SharedOp::ProxyFence => Values::new(),
        })
    }

    /// A slot that does not exist is a fault only when it is used, since an op's predicate may be false just then.
    fn index(&self, frame: &Frame, op: &Op) -> Ran<Data> {
        let index = op.index();
        let buffer = frame.ty(index.buffer);
        let slot = frame.integer(index.slot);
        if !(0..buffer.slots().into()).contains(&slot) {
            return Ok(vec![slot as u64, buffer.slots().into()].into());
        }
        let view = self.view(frame, op, index.buffer)?;
        Ok(view.moved_by(slot_bytes(buffer).saturating_mul(slot as u32)).data())
    }

    fn subslice(&self, frame: &Frame, op: &Op, offsets: &[u32]) -> Ran<View> {
        let source = frame.ty(op.source());
        let layout = source.shared_layout().expect("the op is verified");
        let (first_slot, corner) = offsets.split_at(offsets.len() - source.shape.len());
        let steps = (0..).map(|axis| stride(&source.shape, axis));
        let corner_index = corner.iter().zip(steps).map(|(at, step)| at * step).sum();

        let mut view = self.view(frame, op, op.source())?;
        view.origin ^= layout.offset(corner_index);
        Ok(view.moved_by(
            first_slot
                .first()
                .map_or(0, |&slot| slot.saturating_mul(source.slot_bytes())),
        ))
    }

    /// The new view starts at the old one's first element.
    fn reinterpret(&self, frame: &Frame, op: &Op) -> Ran<View> {
        let source = frame.ty(op.source());
        let view = self.view(frame, op, op.source())?;
        let first_element = source.shared_layout().map_or(0, |layout| layout.padded(view.origin));
        Ok(View { origin: 0, ..view }.moved_by(first_element * source.elem.scalar().bytes()))
    }

    fn async_copy(&mut self, frame: &Frame, op: &Op) -> Ran<()> {
        let copy = op.memory();
        let elements = |value| &**frame.data(value);
        let access = Access {
            scalar: frame.ty(copy.pointers).elem.scalar(),
            pointers: elements(copy.pointers),
            mask: copy.mask.map(elements),
            other: copy.other.map(elements),
        };
        let loaded = self.visit(op, &access, |_, _| None)?;
        let stamp = self.start(Queue::Copies);
        self.write_tile(frame, op, copy.tile.expect("a copy has a tile"), &loaded[0], stamp)
    }
}
