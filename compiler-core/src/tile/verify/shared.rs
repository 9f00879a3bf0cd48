//! The rules for TritonGPU's ops on shared memory and on work in flight.

use super::{Check, Checked, is_pointer};
use crate::ir::*;

impl Check<'_> {
    /// Tiles and tokens are only for the ops that know them, and so is the result of a dot that is still running.
    pub(super) fn staged_values(&self) -> Checked {
        let kind = &self.op.kind;
        let passes_on = kind.effects().contains(Effects::CONTROL);
        let is_warp_group_dot = matches!(kind, OpKind::Dot(dot) if dot.form != DotForm::Plain);
        let knows_tiles = matches!(
            kind,
            OpKind::Shared(_) | OpKind::Mbarrier(_) | OpKind::Tma(_) | OpKind::Tensor(_) | OpKind::Compound(_)
        );
        let only_chooses = *kind == OpKind::Elementwise(Elementwise::Select);
        if !(passes_on || is_warp_group_dot || knows_tiles || only_chooses) {
            // Until they are given to tcgen05, our own stages have a scaled dot read its factors from shared memory.
            let factors = if matches!(kind, OpKind::DotScaled(_)) { 2 } else { 0 };
            let is_factor = |at: usize| at < factors && self.operand(at).shared_layout().is_some();
            let operands = self.op.operands.iter().enumerate().filter(|&(at, _)| !is_factor(at));
            let values = operands.map(|(_, operand)| operand).chain(&self.op.results);
            if let Some(ty) = values.map(|&value| self.function.ty(value)).find(|ty| ty.is_staged()) {
                return self.fail("type-mismatch", format!("cannot take or give a `{ty}`"));
            }
        }
        for (at, &operand) in self.op.operands.iter().enumerate() {
            let source = self.function.defining_op(operand).map(|op| &op.kind);
            let is_running = matches!(source, Some(OpKind::Dot(dot)) if dot.form == DotForm::WarpGroupAsync);
            let is_accumulator = is_warp_group_dot && at == 2;
            if is_running && !(passes_on || is_accumulator || matches!(kind, OpKind::Shared(SharedOp::DotWait { .. })))
            {
                let message = format!("reads {} before a `ttng.warp_group_dot_wait` for it", self.describe(at));
                return self.fail("missing-wait", message);
            }
        }
        Ok(())
    }

    pub(super) fn shared(&self, kind: &SharedOp) -> Checked {
        match kind {
            SharedOp::Alloc => self.alloc(),
            SharedOp::Dealloc => {
                self.counts(1..=1, 0)?;
                // What comes through a call is checked again once that is inlined.
                let is_buffer = match self.function.values[self.op.source()].def {
                    Def::Result(op, _) => matches!(
                        self.function[op].kind,
                        OpKind::Shared(SharedOp::Alloc) | OpKind::Call(_)
                    ),
                    Def::Argument(block, _) => block == self.function.entry(),
                };
                self.operand_fits(0, is_buffer, "the result of a `ttg.local_alloc`")
            }
            SharedOp::Index => {
                self.counts(2..=2, 1)?;
                let buffer = self.operand(0);
                self.operand_fits(0, matches!(buffer.elem, Elem::Slots(..)), "a buffer of several tiles")?;
                self.operand_is(1, &Type::scalar(Scalar::I32))?;
                self.result_is(buffer.tile())
            }
            SharedOp::Trans { order } => {
                self.counts(1..=1, 1)?;
                let tile = self.tile(0)?;
                let shape = self.permuted(&tile.shape, order)?;
                let layout = tile
                    .shared_layout()
                    .expect("a tile has a shared layout")
                    .transposed(&tile.shape, order);
                self.result_is(Type::tensor(tile.elem, &shape).in_shared_memory(layout))
            }
            SharedOp::Subslice { offsets } => self.subslice(offsets),
            SharedOp::Reshape => {
                self.counts(1..=1, 1)?;
                let tile = self.tile(0)?;
                self.require(tile.count() == self.result().count(), || {
                    "must keep the number of elements".into()
                })?;
                self.result_is(Type {
                    shape: self.result().shape.clone(),
                    ..tile.clone()
                })
            }
            SharedOp::Reinterpret => self.reinterpret(),
            SharedOp::ProxyFence => self.counts(0..=0, 0),
            SharedOp::Store => {
                self.counts(2..=2, 0)?;
                self.operand_is(0, &contents(self.tile(1)?))
            }
            SharedOp::Load => {
                self.counts(1..=2, 1)?;
                self.tokens(1)?;
                self.result_is(contents(self.tile(0)?))
            }
            SharedOp::AsyncCopy { .. } => self.async_copy(),
            SharedOp::CommitGroup | SharedOp::AsyncWait { .. } => {
                self.tokens(0)?;
                self.result_is(Type::scalar(Elem::Token))
            }
            SharedOp::DotWait { .. } => {
                for (at, ty) in self.types(&self.op.operands).iter().enumerate() {
                    let is_narrow_tensor = ty.is_tensor() && (8..=32).contains(&ty.elem.storage().bits());
                    self.operand_fits(at, is_narrow_tensor || ty.is_memdesc(), "a dot's operand or result")?;
                }
                self.results_are(&self.types(&self.op.operands))
            }
        }
    }

    fn alloc(&self) -> Checked {
        self.counts(0..=1, 1)?;
        let buffer = self.result();
        let is_whole = buffer.shared_layout().is_some_and(|layout| layout.whole.is_none());
        self.require(buffer.is_memdesc() && is_whole, || {
            format!("gives a whole `!ttg.memdesc` in shared memory, and not `{buffer}`")
        })?;
        if self.op.operands.is_empty() {
            return Ok(());
        }
        self.require(matches!(buffer.elem, Elem::Shared(_)), || {
            "can fill only a buffer of one tile".into()
        })?;
        self.operand_is(0, &contents(buffer))
    }

    fn subslice(&self, offsets: &[u32]) -> Checked {
        self.counts(1..=1, 1)?;
        let source = self.operand(0);
        let part = self.result();
        let Some(layout) = source.shared_layout().filter(|_| source.is_memdesc()) else {
            return self.operand_fits(0, false, "in shared memory");
        };
        let has_slots = matches!(source.elem, Elem::Slots(..));
        let rank = source.shape.len();
        self.require(
            offsets.len() == rank + usize::from(has_slots) && part.shape.len() == rank,
            || "needs an offset for each dimension, and keeps them all".into(),
        )?;
        let (first_slot, corner) = offsets.split_at(usize::from(has_slots));
        let slots_fit = first_slot
            .iter()
            .all(|&first| first.saturating_add(part.slots()) <= source.slots());
        let side_fits = |axis: usize| {
            let side = part.shape[axis];
            corner[axis] < source.shape[axis] && side <= source.shape[axis] && corner[axis].is_multiple_of(side)
        };
        self.require(slots_fit && (0..rank).all(side_fits), || {
            "must stay within its operand, and start at a multiple of its own size".into()
        })?;
        let tile =
            Type::tensor(source.elem.scalar(), &part.shape).in_shared_memory(layout.sliced(&source.shape, &part.shape));
        self.result_is(match has_slots {
            true => tile.with_elem(Elem::Slots(source.elem.scalar(), part.slots())),
            false => tile,
        })
    }

    fn reinterpret(&self) -> Checked {
        self.counts(1..=1, 1)?;
        let source = self.operand(0);
        let view = self.result();
        self.operand_fits(0, source.is_memdesc(), "a `!ttg.memdesc`")?;
        let is_shared = source.shared_layout().is_some();
        self.require(view.is_memdesc() && view.shared_layout().is_some() == is_shared, || {
            "gives a `!ttg.memdesc` in the same memory as its operand".into()
        })?;
        self.require(!is_shared || view.buffer_bytes() <= source.buffer_bytes(), || {
            format!("views {} bytes of {}", view.buffer_bytes(), source.buffer_bytes())
        })
    }

    fn async_copy(&self) -> Checked {
        self.counts(2..=4, 1)?;
        let tile = self.tile(1)?;
        let pointers = self.operand(0);
        let fits = is_pointer(pointers) && pointers.shape == tile.shape && pointers.elem.scalar() == tile.elem.scalar();
        self.operand_fits(
            0,
            fits,
            format_args!("pointers to the elements of a `{}`", contents(tile)),
        )?;
        let optional = [pointers.with_elem(Scalar::I1), pointers.with_elem(tile.elem.scalar())];
        for (at, wanted) in (2..self.op.operands.len()).zip(&optional) {
            self.operand_is(at, wanted)?;
        }
        self.result_is(Type::scalar(Elem::Token))
    }

    pub(super) fn tile(&self, at: usize) -> Checked<&Type> {
        self.operand_fits(
            at,
            matches!(self.operand(at).elem, Elem::Shared(_)) && self.operand(at).shared_layout().is_some(),
            "one tile in shared memory",
        )?;
        Ok(self.operand(at))
    }

    /// The operands from `first` on are tokens.
    pub(super) fn tokens(&self, first: usize) -> Checked {
        (first..self.op.operands.len()).try_for_each(|at| self.operand_is(at, &Type::scalar(Elem::Token)))
    }
}

/// The type of a tensor that fills `tile`, in any layout.
pub(super) fn contents(tile: &Type) -> Type {
    Type::tensor(tile.elem.scalar(), &tile.shape)
}
