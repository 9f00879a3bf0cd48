//! The rules for the ops that are short for others.

use super::{Check, Checked, is_float, is_int, is_pointer, shared::contents};
use crate::ir::*;

impl Check<'_> {
    pub(super) fn compound(&self, kind: &Compound) -> Checked {
        match *kind {
            Compound::Buffer(op) => self.buffer_access(op),
            Compound::UpcastFp4 { axis } => {
                self.counts(1..=2, 1)?;
                let pairs = self.operand(0);
                self.operand_fits(
                    0,
                    pairs.is_tensor() && pairs.elem == Scalar::I8.into(),
                    "a tensor of i8",
                )?;
                self.axis_within(axis, pairs.shape.len())?;
                let mut shape = pairs.shape.clone();
                shape[axis as usize] *= 2;
                self.upcast(&shape)
            }
            Compound::UpcastFp8 => {
                self.counts(2..=2, 1)?;
                let values = self.operand(0);
                self.operand_fits(0, is_float(values) && values.elem.scalar().is_fp8(), "made of fp8")?;
                self.upcast(&values.shape)
            }
            Compound::LocalGather { axis } => {
                self.counts(2..=3, 1)?;
                self.tokens(2)?;
                let tile = self.tile(0)?;
                let indices = self.operand(1);
                self.axis_within(axis, tile.shape.len())?;
                let side_fits = |other: usize| other == axis as usize || indices.shape[other] == tile.shape[other];
                let fits =
                    is_int(indices) && indices.shape.len() == tile.shape.len() && (0..tile.shape.len()).all(side_fits);
                self.operand_fits(1, fits, "integers in the tile's shape, but for the axis")?;
                self.result_is(indices.with_elem(tile.elem.scalar()))
            }
        }
    }

    /// The result has this shape, and so have any scales.
    fn upcast(&self, shape: &[u32]) -> Checked {
        let scalar = self.result().elem.scalar();
        self.require(matches!(scalar, Scalar::F16 | Scalar::BF16 | Scalar::F32), || {
            "gives f16, bf16 or f32".into()
        })?;
        self.result_is(Type::tensor(scalar, shape))?;
        (1..self.op.operands.len()).try_for_each(|at| {
            let scales = self.operand(at);
            let fits = scales.shape[..] == *shape && matches!(scales.elem, Elem::Scalar(Scalar::BF16 | Scalar::I8));
            self.operand_fits(at, fits, "a scale of bf16 or i8 for each element of the result")
        })
    }

    fn buffer_access(&self, op: BufferOp) -> Checked {
        // Each letter is an operand after the offsets: a value, a mask or a tile.
        let (roles, required) = match op {
            BufferOp::Load(_) => ("mv", 0),
            BufferOp::Store(_) | BufferOp::AtomicRmw(..) => ("vm", 1),
            BufferOp::AtomicCas(_) => ("vv", 2),
            BufferOp::LoadToShared(_) => ("tmv", 1),
        };
        self.counts(2 + required..=2 + roles.len(), self.op.results.len())?;
        let base = self.operand(0);
        let offsets = self.operand(1);
        let scalar = base.elem.scalar();
        self.operand_fits(
            0,
            is_pointer(base) && !base.is_tensor() && scalar != Scalar::F4E2M1,
            "one pointer to whole bytes",
        )?;
        self.operand_fits(
            1,
            offsets.is_tensor() && offsets.elem == Scalar::I32.into(),
            "a tensor of i32",
        )?;
        let value = offsets.with_elem(scalar);
        for (at, role) in (2..self.op.operands.len()).zip(roles.chars()) {
            match role {
                'v' => self.operand_is(at, &value)?,
                'm' => self.operand_is(at, &offsets.with_elem(Scalar::I1))?,
                _ => self.operand_fits(
                    at,
                    super::agree(&contents(self.tile(at)?), &value),
                    "a tile for what is loaded",
                )?,
            }
        }
        match op {
            BufferOp::Load(_) => self.result_is(value),
            BufferOp::Store(_) => self.results_are(&[]),
            BufferOp::AtomicRmw(kind, _) => self.atomic(kind, scalar).and_then(|()| self.result_is(value)),
            BufferOp::AtomicCas(_) => self
                .atomic(AtomicOp::Exchange, scalar)
                .and_then(|()| self.result_is(value)),
            BufferOp::LoadToShared(_) => self.result_is(Type::scalar(Elem::Token)),
        }
    }
}
