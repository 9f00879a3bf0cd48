//! The rules for ops on tensor memory.

use super::{Check, Checked, shared::contents};
use crate::ir::*;

impl Check<'_> {
    pub(super) fn tensor_op(&self, kind: TensorOp) -> Checked {
        match kind {
            TensorOp::Alloc => {
                self.counts(0..=1, 1 + self.tokens_given(1))?;
                let buffer = self.result();
                self.require(buffer.is_memdesc() && buffer.tensor_memory_layout().is_some(), || {
                    format!("gives a `!ttg.memdesc` in tensor memory, and not `{buffer}`")
                })?;
                if self.op.operands.is_empty() {
                    return Ok(());
                }
                self.require(matches!(buffer.elem, Elem::Shared(_)), || {
                    "can fill only a buffer of one tile".into()
                })?;
                self.operand_is(0, &contents(buffer))
            }
            TensorOp::Load(extreme) => {
                self.counts(1..=1, self.op.results.len())?;
                let tile = self.tensor_tile(0)?;
                let mut results = vec![contents(tile)];
                results.resize(1 + self.tokens_given(1), Type::scalar(Elem::Token));
                results.extend(extreme.map(|_| Type::tensor(Scalar::F32, &tile.shape[..1])));
                self.operand_fits(0, extreme.is_none() || tile.elem.scalar() == Scalar::F32, "made of f32")?;
                self.results_are(&results)
            }
            TensorOp::Store => {
                self.counts(3..=3, self.tokens_given(0))?;
                self.operand_is(0, &contents(self.tensor_tile(1)?))?;
                self.predicates(2)
            }
            TensorOp::Subslice { axis, offset } => self.tensor_subslice(axis as usize, offset),
            TensorOp::Copy => {
                self.counts(2..=3, 0)?;
                let source = self.tile(0)?;
                let destination = self.tensor_tile(1)?;
                let fits = source.elem == destination.elem && source.count() == destination.count();
                self.operand_fits(0, fits, format_args!("as large as a `{}`", contents(destination)))?;
                (2..self.op.operands.len()).try_for_each(|at| self.barrier_at(at))
            }
            TensorOp::Mma(mma) => self.tensor_mma(mma),
            TensorOp::Commit => {
                self.counts(1..=2, 0)?;
                self.barrier_at(0)?;
                self.predicates(1)
            }
        }
    }

    /// One if the result at `at` is a token, or else zero.
    fn tokens_given(&self, at: usize) -> usize {
        let result = self.op.results.get(at);
        usize::from(result.is_some_and(|&result| self.function.ty(result).elem == Elem::Token))
    }

    fn tensor_tile(&self, at: usize) -> Checked<&Type> {
        let ty = self.operand(at);
        let fits = matches!(ty.elem, Elem::Shared(_)) && ty.tensor_memory_layout().is_some();
        self.operand_fits(at, fits, "one tile in tensor memory")?;
        Ok(ty)
    }

    fn tensor_subslice(&self, axis: usize, offset: u32) -> Checked {
        self.counts(1..=1, 1)?;
        let tile = self.tensor_tile(0)?;
        let part = self.result();
        self.require(
            part.elem == tile.elem && part.tensor_memory_layout().is_some() && axis < 2,
            || "gives a tile of the same elements in tensor memory".into(),
        )?;
        let is_within = offset.saturating_add(part.shape[axis]) <= tile.shape[axis];
        self.require(is_within && part.shape[1 - axis] == tile.shape[1 - axis], || {
            "must stay within its operand, and slice only one dimension".into()
        })
    }

    fn tensor_mma(&self, mma: TensorMma) -> Checked {
        let first_predicate = if mma.scaled.is_some() { 5 } else { 3 };
        let first_barrier = first_predicate + 2;
        self.counts(first_barrier..=usize::MAX, self.tokens_given(0))?;
        let barriers = (self.op.operands.len() - first_barrier) / 2;
        self.counts(
            first_barrier + 2 * barriers..=first_barrier + 2 * barriers,
            self.tokens_given(0),
        )?;
        self.scalars(first_predicate, 2, Scalar::I1)?;
        (first_barrier..first_barrier + barriers).try_for_each(|at| self.barrier_at(at))?;
        self.predicates(first_barrier + barriers)?;

        let a = self.operand(0);
        self.operand_fits(
            0,
            matches!(a.elem, Elem::Shared(_)),
            "one tile in shared or in tensor memory",
        )?;
        let b = self.tile(1)?;
        let accumulator = self.tensor_tile(2)?;
        let (&[a_rows, a_columns], &[b_rows, b_columns]) = (&a.shape[..], &b.shape[..]) else {
            return self.fail("type-mismatch", "multiplies tiles of two dimensions");
        };
        let [m, n] = [accumulator.shape[0], accumulator.shape[1]];
        // A byte of fp4 holds two elements, along either dimension.
        let formats = mma.scaled.unwrap_or([a, b].map(|ty| ty.elem.scalar()));
        let [a_packing, b_packing] = formats.map(|format| if format == Scalar::F4E2M1 { 2 } else { 1 });
        let sides_fit = [a_rows, a_rows * a_packing].contains(&m) && [b_columns, b_columns * b_packing].contains(&n);
        let depths_agree = a_rows * a_columns * a_packing / m == b_rows * b_columns * b_packing / n;
        self.require(sides_fit && depths_agree, || {
            format!("cannot multiply {a_rows}x{a_columns} by {b_rows}x{b_columns} into {m}x{n}")
        })?;
        self.require(
            mma.scaled.is_some() || formats[0] == formats[1] || formats.iter().all(|format| format.is_fp8()),
            || {
                format!(
                    "needs operands of one element type, and not {} and {}",
                    formats[0], formats[1]
                )
            },
        )?;
        (3..first_predicate).try_for_each(|at| self.tensor_tile(at).map(drop))
    }
}
