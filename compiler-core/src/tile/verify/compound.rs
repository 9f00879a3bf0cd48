//! The rules for the ops that are short for others.

use super::{Check, Checked, is_float, is_int, is_pointer, shared::contents};
use crate::ir::*;

/// A slice that is not aligned to its size is put together from at most so many that are, along each axis.
const MOST_SLICE_PIECES: u32 = 64;

/// Whether `scales` is `shape`, or that with fewer along `axis`.
fn covers_in_blocks(scales: &[u32], shape: &[u32], axis: Option<u32>) -> bool {
    let side_fits = |at: usize| scales[at] == shape[at] || (axis == Some(at as u32) && scales[at] < shape[at]);
    scales.len() == shape.len() && (0..shape.len()).all(side_fits)
}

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
                self.upcast(&shape, Some(axis))
            }
            Compound::UpcastFp8 => {
                self.counts(2..=2, 1)?;
                let values = self.operand(0);
                self.operand_fits(0, is_float(values) && values.elem.scalar().is_fp8(), "made of fp8")?;
                self.upcast(&values.shape, None)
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
            Compound::Downcast { axis, to_fp4 } => self.downcast(axis, to_fp4),
            Compound::LoadRepacked => self.repacked_load(),
            Compound::Slice { ref offsets } => self.register_slice(offsets),
            Compound::Concat => self.concatenation(),
            Compound::WaitForCopies => self
                .tokens(0)
                .and_then(|()| self.results_are(&[Type::scalar(Elem::Token)])),
        }
    }

    fn downcast(&self, axis: u32, to_fp4: bool) -> Checked {
        self.counts(2..=2, 1)?;
        let values = self.operand(0);
        let is_wide = matches!(values.elem, Elem::Scalar(Scalar::F16 | Scalar::BF16 | Scalar::F32));
        self.operand_fits(0, values.is_tensor() && is_wide, "a tensor of f16, bf16 or f32")?;
        self.axis_within(axis, values.shape.len())?;
        let scales = self.operand(1);
        let fits = scales.elem == Scalar::I8.into() && covers_in_blocks(&scales.shape, &values.shape, Some(axis));
        self.operand_fits(1, fits, "a scale of i8 for each block along the axis")?;
        if !to_fp4 {
            let format = self.result().elem.scalar();
            self.require(format.is_fp8(), || "gives fp8".into())?;
            return self.result_is(Type::tensor(format, &values.shape));
        }
        let mut pairs = values.shape.clone();
        self.operand_fits(0, pairs[axis as usize] > 1, "made of pairs along the axis")?;
        pairs[axis as usize] /= 2;
        self.result_is(Type::tensor(Scalar::I8, &pairs))
    }

    fn repacked_load(&self) -> Checked {
        self.counts(1..=2, 1)?;
        self.tokens(1)?;
        let tile = self.tile(0)?;
        let result = self.result();
        self.operand_fits(0, tile.elem.scalar() == Scalar::I8, "a tile of i8")?;
        self.require(repacked_axes(&tile.shape, &result.shape).is_some(), || {
            "doubles one of the tile's last two dimensions, and halves the other".into()
        })?;
        self.result_is(Type::tensor(Scalar::I8, &result.shape))
    }

    fn register_slice(&self, offsets: &[u32]) -> Checked {
        self.counts(1..=1, 1)?;
        let whole = self.operand(0);
        let part = self.result();
        self.operand_fits(0, whole.is_tensor(), "a tensor")?;
        let rank = whole.shape.len();
        let is_inside = |axis: usize| offsets[axis].saturating_add(part.shape[axis]) <= whole.shape[axis];
        let fits = offsets.len() == rank && part.shape.len() == rank && (0..rank).all(is_inside);
        self.require(fits, || "takes a part that lies within its operand".into())?;
        let is_coarse = |axis: usize| offsets[axis].is_multiple_of(part.shape[axis].div_ceil(MOST_SLICE_PIECES));
        self.require((0..rank).all(is_coarse), || {
            format!("needs each offset to be a multiple of 1/{MOST_SLICE_PIECES} of the part's side")
        })?;
        self.result_is(Type::tensor(whole.elem, &part.shape))
    }

    fn concatenation(&self) -> Checked {
        let count = self.op.operands.len();
        self.counts(1..=count.max(1), 1)?;
        let part = self.operand(0);
        let whole = self.result();
        self.operand_fits(0, part.is_tensor(), "a tensor")?;
        (1..count).try_for_each(|at| self.operand_is(at, part))?;
        let fits = whole.shape.len() == part.shape.len()
            && whole.shape.iter().zip(&part.shape).all(|(whole, part)| whole >= part)
            && (whole.count() / part.count()) as usize == count;
        self.require(fits, || "gives a tensor that its operands tile exactly".into())?;
        self.result_is(Type::tensor(part.elem, &whole.shape))
    }

    /// The result has this shape, and so have any scales, unless each serves for a block along `axis`.
    fn upcast(&self, shape: &[u32], axis: Option<u32>) -> Checked {
        let scalar = self.result().elem.scalar();
        self.require(matches!(scalar, Scalar::F16 | Scalar::BF16 | Scalar::F32), || {
            "gives f16, bf16 or f32".into()
        })?;
        self.result_is(Type::tensor(scalar, shape))?;
        (1..self.op.operands.len()).try_for_each(|at| {
            let scales = self.operand(at);
            let fits = covers_in_blocks(&scales.shape, shape, axis)
                && matches!(scales.elem, Elem::Scalar(Scalar::BF16 | Scalar::I8));
            self.operand_fits(
                at,
                fits,
                "a scale of bf16 or i8 for each element or block of the result",
            )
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
