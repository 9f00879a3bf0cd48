//! Blackwell's tensor memory. A program takes all its columns as it starts, and a tile is lowered to its address.

mod columns;
mod dots;
mod placements;
mod transfers;

use columns::Columns;

use super::Lowerer;
use crate::{
    Diagnostic, TensorBuffer,
    ir::{Elementwise, IntPredicate, Op, OpKind, SharedOp, TensorOp, Value},
    layout::{CELL_BYTES, Place, Places, TensorMemoryLayout},
    target::Feature,
    thread::{self, Int, Nvidia, Pure, Tcgen05, TensorTouch, TensorUse, Touch, Val, Width},
};

/// The warps of a warpgroup, each of which reaches one quarter of the lanes.
const QUARTERS: u32 = 4;

#[derive(Default)]
pub(super) struct TensorMemory {
    columns: Columns,
    /// The address of the program's first column, if it has any.
    base: Option<Val>,
}

impl TensorMemory {
    pub(super) fn into_buffers(self) -> Vec<TensorBuffer> {
        self.columns.buffers
    }
}

impl Lowerer<'_> {
    /// Takes the program's columns, if it needs any. Every thread of the program runs this.
    pub(super) fn claim_tensor_memory(&mut self) -> Result<(), Diagnostic> {
        let function = self.function;
        let mut ops = function.walk(function.entry()).into_iter().map(|op| &function[op]);
        let Some(first) = ops.find(|op| matches!(op.kind, OpKind::Tensor(_))) else {
            return Ok(());
        };
        self.require(first, Feature::TensorMemory, "tensor memory")?;
        self.tensor_memory.columns = Columns::of(function, &self.allocations)?;
        let taken = self.tensor_memory.columns.taken();
        if taken == 0 {
            return Ok(());
        }
        if !self.settings.as_written {
            self.diagnostics.push(self.tensor_memory.columns.remark(function));
        }

        let word = self.allocate("the address of the program's tensor memory".into(), 4, 1);
        let warp = self.b.pure(Pure::WarpId, &[], Width::B32);
        let is_first = self.b.cmp_to(IntPredicate::Eq, warp, 0);
        self.touch(Touch::Write(word.buffer));
        self.when(is_first, |lowerer| {
            let address = lowerer.start_of(word);
            lowerer.tcgen05(Tcgen05::Allocate(taken), &[address]);
            lowerer.tcgen05(Tcgen05::FenceBeforeSync, &[]);
        });
        self.touch(Touch::Read(word.buffer));
        let zero = self.b.word(0);
        let always = self.b.boolean(true);
        let (address, access) = self.shared_address(word, zero, 4);
        let loaded = self.load_words(access, &[address, always, zero])[0];
        // Through a shuffle, ptxas sees that it is the same in every lane.
        self.tensor_memory.base = Some(self.shuffle(&thread::Op::Shuffle, loaded, &[zero]));
        // Other groups of warps may reuse the word, and would not wait for this one's loads.
        self.touch(Touch::Release);
        Ok(())
    }

    /// Gives the columns back, once every warp has done with them.
    pub(super) fn release_tensor_memory(&mut self) {
        let Some(base) = self.tensor_memory.base else { return };
        let taken = self.tensor_memory.columns.taken();
        self.b.span = self.function.span;
        self.b.effect(thread::Op::Barrier, &[], &[]);
        self.in_warp(0, None, |lowerer, _| {
            lowerer.tcgen05(Tcgen05::FenceAfterSync, &[]);
            lowerer.tcgen05(Tcgen05::Free(taken), &[base]);
        });
    }

    pub(super) fn is_in_tensor_memory(&self, value: Value) -> bool {
        self.function.ty(value).tensor_memory_layout().is_some()
    }

    /// Whether `op` is one of tensor memory's own, or gives a view of it.
    pub(super) fn is_tensor_op(&self, op: &Op) -> bool {
        match op.kind {
            OpKind::Tensor(_) => true,
            OpKind::Shared(_) | OpKind::Elementwise(Elementwise::Select) => {
                op.operands.iter().any(|&operand| self.is_in_tensor_memory(operand))
            }
            _ => false,
        }
    }

    pub(super) fn tensor_op(&mut self, op: &Op) -> Result<(), Diagnostic> {
        match op.kind {
            OpKind::Tensor(TensorOp::Alloc) => return self.tensor_alloc(op),
            OpKind::Tensor(TensorOp::Load(extreme)) => return self.tensor_load(op, extreme),
            OpKind::Tensor(TensorOp::Store) => return self.tensor_store(op, op.tensor_store()),
            OpKind::Tensor(TensorOp::Subslice { axis, offset }) => {
                return self.tensor_subslice(op, axis as usize, offset);
            }
            OpKind::Tensor(TensorOp::Copy) => return self.tensor_copy(op),
            OpKind::Tensor(TensorOp::Mma(settings)) => return self.tensor_mma(op, settings),
            OpKind::Tensor(TensorOp::Commit) => self.tensor_commit(op),
            OpKind::Shared(SharedOp::Index) => {
                let index = op.index();
                let skipped = self.b.int_by(
                    Int::Mul,
                    self.get(index.slot)[0],
                    self.slot_columns(index.buffer).into(),
                );
                let address = self.b.int(Int::Add, self.get(index.buffer)[0], skipped);
                self.set(op.results[0], [address]);
            }
            OpKind::Shared(SharedOp::Subslice { ref offsets }) if let [first_slot, 0, 0] = offsets[..] => {
                let skipped = first_slot * self.slot_columns(op.source());
                let address = self.b.int_by(Int::Add, self.get(op.source())[0], skipped.into());
                self.set(op.results[0], [address]);
            }
            OpKind::Shared(SharedOp::Reinterpret) => self.forward(op.source(), op.results[0]),
            OpKind::Shared(SharedOp::Dealloc) => {}
            OpKind::Elementwise(Elementwise::Select) => {
                let [condition, if_true, if_false] = [0, 1, 2].map(|at| self.get(op.operands[at])[0]);
                let address = self.b.select(condition, if_true, if_false);
                self.set(op.results[0], [address]);
            }
            _ => return Err(self.refuse(op, "cannot take a tile in tensor memory")),
        }
        Ok(())
    }

    fn tensor_alloc(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let tile = op.results[0];
        let buffer = self.tensor_memory.columns.buffer(tile);
        let start = Place {
            lane: buffer.first_lane,
            byte: buffer.first_column * CELL_BYTES,
        };
        let base = self.tensor_memory.base.expect("the program has columns");
        let address = self.b.int_by(Int::Add, base, start.address().into());
        self.set(tile, [address]);
        match op.as_tensor_store() {
            Some(store) => self.tensor_store(op, store),
            None => Ok(()),
        }
    }

    /// A slice is its first element's address, so it must be whole cells that lie as those of its own type would.
    fn tensor_subslice(&mut self, op: &Op, axis: usize, offset: u32) -> Result<(), Diagnostic> {
        let part = op.results[0];
        let element_bytes = self.scalar(part).bytes();
        let source = self.tensor_layout(op.source());
        let own = self.tensor_layout(part);
        let along = |layout: &TensorMemoryLayout, axis: usize, at: u32| match axis {
            0 => layout.place(at, 0, element_bytes),
            _ => layout.place(0, at, element_bytes),
        };
        let shape = &self.function.ty(part).shape;
        let corner = along(source, axis, offset);
        let other = 1 - axis;
        let lies_alike = (0..shape[axis]).all(|at| along(source, axis, offset + at) == corner + along(own, axis, at))
            && (0..shape[other]).all(|at| along(source, other, at) == along(own, other, at));
        let has_whole_cells = corner.byte.is_multiple_of(CELL_BYTES)
            && self.places(part).within_cell().len() == self.places(op.source()).within_cell().len();
        if !(lies_alike && has_whole_cells) {
            return Err(self.refuse(
                op,
                "must take whole cells of four bytes, which lie as its result's layout says",
            ));
        }
        let address = self.address_at(op.source(), corner);
        self.set(part, [address]);
        Ok(())
    }

    fn tcgen05(&mut self, op: Tcgen05, args: &[Val]) {
        self.nvidia(Nvidia::Tcgen05(op), args);
    }

    /// `why` ends a sentence that starts with the op's name.
    fn refuse(&self, op: &Op, why: &str) -> Diagnostic {
        let name = crate::syntax::op_name(self.function, op);
        Diagnostic::error("unsupported", op.span, format!("`{name}` {why}"))
    }

    fn tensor_layout(&self, tile: Value) -> &TensorMemoryLayout {
        let layout = self.function.ty(tile).tensor_memory_layout();
        layout.expect("the tile is in tensor memory")
    }

    fn places(&self, tile: Value) -> Places {
        let shape = &self.function.ty(tile).shape;
        self.tensor_layout(tile).places(shape, self.scalar(tile).bytes())
    }

    fn slot_columns(&self, buffer: Value) -> u32 {
        self.tensor_layout(buffer).columns(self.scalar(buffer).bytes())
    }

    fn address_at(&mut self, tile: Value, place: Place) -> Val {
        self.b.int_by(Int::Add, self.get(tile)[0], place.address().into())
    }

    /// Announces an access to each buffer of which `tile` may be a view.
    fn touch_columns(&mut self, tile: Value, kind: TensorUse) {
        for allocation in self.allocations.allocations_of(tile) {
            let buffer = self.tensor_memory.columns.buffer(allocation);
            self.touch(Touch::Tensor(TensorTouch {
                kind,
                first_column: buffer.first_column,
                end_column: buffer.first_column + buffer.columns,
                has_one_warpgroup: self.warps.count == QUARTERS,
            }));
        }
    }
}
