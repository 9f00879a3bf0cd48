//! The rules for TritonGPU's ops on shared memory and on work in flight.

use super::{Check, Checked, is_pointer};
use crate::ir::*;

impl Check<'_> {
    /// Tiles and tokens are only for the ops that know them, and so is the result of a dot that is still running.
    pub(super) fn staged_values(&self) -> Checked {
        let kind = &self.op.kind;
        let passes_on = kind.effects().contains(Effects::CONTROL);
        let is_warp_group_dot = matches!(kind, OpKind::Dot(dot) if dot.form != DotForm::Plain);
        if !(passes_on || is_warp_group_dot || matches!(kind, OpKind::Shared(_))) {
            let values = self.op.operands.iter().chain(&self.op.results);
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
                let source = self.function.defining_op(self.op.operands[0]);
                let is_buffer = source.is_some_and(|op| op.kind == OpKind::Shared(SharedOp::Alloc));
                self.operand_fits(0, is_buffer, "the result of a `ttg.local_alloc`")
            }
            SharedOp::Index => {
                self.counts(2..=2, 1)?;
                let buffer = self.operand(0);
                self.operand_fits(0, matches!(buffer.elem, Elem::Slots(..)), "a buffer of several tiles")?;
                self.operand_is(1, &Type::scalar(Scalar::I32))?;
                self.result_is(buffer.with_elem(Elem::Shared(buffer.elem.scalar())))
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
        self.require(buffer.is_memdesc(), || {
            format!("gives a `!ttg.memdesc`, and not `{buffer}`")
        })?;
        if self.op.operands.is_empty() {
            return Ok(());
        }
        self.require(matches!(buffer.elem, Elem::Shared(_)), || {
            "can fill only a buffer of one tile".into()
        })?;
        self.operand_is(0, &contents(buffer))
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

    fn tile(&self, at: usize) -> Checked<&Type> {
        self.operand_fits(
            at,
            matches!(self.operand(at).elem, Elem::Shared(_)),
            "one tile in shared memory",
        )?;
        Ok(self.operand(at))
    }

    /// The operands from `first` on are tokens.
    fn tokens(&self, first: usize) -> Checked {
        (first..self.op.operands.len()).try_for_each(|at| self.operand_is(at, &Type::scalar(Elem::Token)))
    }
}

/// The type of a tensor that fills `tile`, in any layout.
fn contents(tile: &Type) -> Type {
    Type::tensor(tile.elem.scalar(), &tile.shape)
}
