//! The rules for ops that compute values or rearrange them.

use super::{Check, Checked, is_data, is_float, is_int, is_pointer};
use crate::ir::*;

impl Check<'_> {
    pub(super) fn elementwise(&self, kind: Elementwise) -> Checked {
        let arity = match kind {
            Elementwise::Int(IntOp::Abs) | Elementwise::Float(FloatOp::Neg | FloatOp::Abs) | Elementwise::Cast(_) => 1,
            Elementwise::Float(FloatOp::Fma | FloatOp::Clamp { .. }) | Elementwise::Select => 3,
            Elementwise::Math(function) => function.arity(),
            _ => 2,
        };
        self.counts(arity..=arity, 1)?;
        let first = self.operand(0);
        match kind {
            Elementwise::Select => {
                let chosen = self.operand(1);
                self.operand_is(
                    0,
                    &if first.is_tensor() && chosen.is_tensor() {
                        chosen.with_elem(Scalar::I1)
                    } else {
                        Type::scalar(Scalar::I1)
                    },
                )?;
                self.operand_is(2, chosen)?;
                return self.result_is(chosen.clone());
            }
            Elementwise::Cast(cast) => return self.cast(cast),
            Elementwise::Math(function) => return self.math(function),
            Elementwise::Int(_) | Elementwise::CmpInt(_) => self.operand_fits(0, is_int(first), "made of integers")?,
            Elementwise::Float(_) | Elementwise::CmpFloat(_) => {
                self.operand_fits(0, is_float(first), "made of floats")?
            }
        }
        (1..arity).try_for_each(|at| self.operand_is(at, first))?;
        let compares = matches!(kind, Elementwise::CmpInt(_) | Elementwise::CmpFloat(_));
        self.result_is(if compares {
            first.with_elem(Scalar::I1)
        } else {
            first.clone()
        })
    }

    fn math(&self, function: MathFn) -> Checked {
        let first = self.operand(function.main_operand());
        for at in 0..function.arity() {
            let ty = self.operand(at);
            let integer = function.takes_integer(at);
            self.operand_fits(
                at,
                if integer { is_int(ty) } else { is_float(ty) },
                if integer { "made of integers" } else { "made of floats" },
            )?;
            self.operand_is(at, &first.with_elem(if integer { ty.elem } else { first.elem }))?;
        }
        let rounds_to_integer = matches!(function, MathFn::Round | MathFn::RoundEven) && is_int(self.result());
        if !function.gives_integer() && !rounds_to_integer {
            return self.result_is(first.clone());
        }
        self.require(is_int(self.result()), || {
            format!("gives integers, and not `{}`", self.result())
        })?;
        self.result_is(first.with_elem(self.result().elem))
    }

    fn cast(&self, cast: Cast) -> Checked {
        let from = self.operand(0);
        let to = self.result();
        let [from_bits, to_bits] = [from, to].map(|ty| ty.elem.storage().bits());
        let (fits, what) = match cast {
            Cast::ExtS | Cast::ExtU => (
                is_int(from) && is_int(to) && from_bits < to_bits,
                "an integer to a wider one",
            ),
            Cast::Trunc => (
                is_int(from) && is_int(to) && from_bits > to_bits,
                "an integer to a narrower one",
            ),
            Cast::Float(_) => (is_float(from) && is_float(to), "a float to another"),
            Cast::SignedToFloat | Cast::UnsignedToFloat => (is_int(from) && is_float(to), "an integer to a float"),
            Cast::FloatToSigned | Cast::FloatToUnsigned => (is_float(from) && is_int(to), "a float to an integer"),
            // Four bits have no integer type, so they come out of a byte's low half.
            Cast::Bits if to.elem == Scalar::F4E2M1.into() => (from.elem == Scalar::I8.into(), "a byte to fp4"),
            Cast::Bits => (
                is_data(from) && is_data(to) && from_bits == to_bits,
                "between types of one width",
            ),
        };
        self.require(fits, || format!("converts {what}, and not `{from}` to `{to}`"))?;
        self.result_is(from.with_elem(to.elem))
    }

    fn tensor_operand(&self, at: usize) -> Checked<&Type> {
        self.operand_fits(at, self.operand(at).is_tensor(), "a tensor")
            .map(|()| self.operand(at))
    }

    pub(super) fn axis_within(&self, axis: u32, rank: usize) -> Checked {
        self.require((axis as usize) < rank, || {
            format!("has axis {axis}, but the axes here are 0 to {}", rank.saturating_sub(1))
        })
    }

    pub(super) fn value_op(&self) -> Checked {
        let given = self.op.operands.len();
        match &self.op.kind {
            OpKind::Constant(bits) => {
                self.counts(0..=0, 1)?;
                self.require(
                    is_data(self.result()) && bits & !self.result().elem.storage().mask() == 0,
                    || format!("does not fit `{}`", self.result()),
                )
            }
            OpKind::DenseConstant(elements) => {
                self.counts(0..=0, 1)?;
                self.require(
                    self.result().is_tensor() && elements.len() == self.result().count() as usize,
                    || format!("does not fill `{}`", self.result()),
                )
            }
            OpKind::Poison => self.counts(0..=0, 1),
            OpKind::ProgramId(_) | OpKind::NumPrograms(_) => self
                .counts(0..=0, 1)
                .and_then(|()| self.result_is(Type::scalar(Scalar::I32))),
            OpKind::MakeRange { .. } => self
                .counts(0..=0, 1)
                .and_then(|()| self.result_is(Type::tensor(Scalar::I32, &[self.result().count()]))),
            OpKind::AddPtr => {
                self.counts(2..=2, 1)?;
                self.operand_fits(0, is_pointer(self.operand(0)), "made of pointers")?;
                self.operand_fits(1, is_int(self.operand(1)), "made of integers")?;
                self.operand_is(1, &self.operand(0).with_elem(self.operand(1).elem))?;
                self.result_is(self.operand(0).clone())
            }
            OpKind::InlineAsm(asm) => {
                self.counts(0..=given, self.op.results.len().max(1))?;
                self.require(asm.pack.is_power_of_two() && asm.pack <= 64, || {
                    "needs `packed_element` to be a power of two up to 64".into()
                })?;
                self.alike()
            }
            OpKind::Barrier => self.counts(0..=0, 0),
            OpKind::Assert(_) | OpKind::Assume => {
                self.counts(1..=1, 0)?;
                self.operand_fits(0, self.operand(0).elem == Scalar::I1.into(), "made of i1")
            }
            OpKind::Print(print) => {
                self.counts(print.signed.len()..=print.signed.len(), 0)?;
                (0..given).try_for_each(|at| self.operand_fits(at, is_data(self.operand(at)), "a scalar or a tensor"))
            }
            OpKind::Gather { axis } => {
                self.counts(2..=2, 1)?;
                let source = self.tensor_operand(0)?;
                let indices = self.tensor_operand(1)?;
                self.axis_within(*axis, source.shape.len())?;
                let mut shape = source.shape.clone();
                shape[*axis as usize] = indices.shape.get(*axis as usize).copied().unwrap_or(1);
                self.operand_fits(
                    1,
                    is_int(indices) && indices.shape == shape,
                    "integers, shaped as the source is on the other axes",
                )?;
                self.result_is(Type::tensor(source.elem, &shape))
            }
            OpKind::Histogram => {
                self.counts(1..=2, 1)?;
                let values = self.tensor_operand(0)?;
                self.operand_fits(0, is_int(values) && values.shape.len() == 1, "a vector of integers")?;
                (1..given).try_for_each(|at| self.operand_is(at, &values.with_elem(Scalar::I1)))?;
                self.result_is(Type::tensor(Scalar::I32, &[self.result().count()]))
            }
            _ => self.rearrangement(),
        }
    }

    /// All operands and results are data of one shape.
    pub(super) fn alike(&self) -> Checked {
        let types = self.types(&[&self.op.operands[..], &self.op.results[..]].concat());
        self.require(types.iter().all(|ty| is_data(ty) && ty.shape == types[0].shape), || {
            "needs its operands and results to have one shape".into()
        })
    }

    pub(super) fn permuted(&self, shape: &[u32], order: &[u32]) -> Checked<Shape> {
        let permutes = order.len() == shape.len() && (0..shape.len() as u32).all(|axis| order.contains(&axis));
        self.require(permutes, || {
            format!("needs `order` to list each of {} dimensions once", shape.len())
        })?;
        Ok(order.iter().map(|&axis| shape[axis as usize]).collect())
    }

    fn rearrangement(&self) -> Checked {
        let kind = &self.op.kind;
        let operands = 1 + usize::from(matches!(kind, OpKind::Join | OpKind::Cat));
        self.counts(operands..=operands, 1 + usize::from(*kind == OpKind::Split))?;
        let from = self.operand(0);
        let to = self.result();
        match kind {
            OpKind::Splat => self.operand_fits(0, is_data(from) && !from.is_tensor(), "a scalar")?,
            _ => self.operand_fits(0, from.is_tensor(), "a tensor")?,
        }
        (1..operands).try_for_each(|at| self.operand_is(at, from))?;
        let mut shape = from.shape.clone();
        let possible = match kind {
            OpKind::Splat => to.is_tensor(),
            OpKind::Unsplat => from.count() == 1 && to.shape.is_empty(),
            OpKind::Broadcast => {
                shape.len() == to.shape.len() && shape.iter().zip(&to.shape).all(|(from, to)| from == to || *from == 1)
            }
            OpKind::Reshape { .. } => from.count() == to.count() && !to.shape.is_empty(),
            OpKind::Cat => shape.len() == to.shape.len() && 2 * from.count() == to.count(),
            _ => true,
        };
        self.require(possible, || format!("cannot make `{to}` of `{from}`"))?;
        match kind {
            OpKind::ExpandDims { axis } => {
                self.axis_within(*axis, shape.len() + 1)?;
                shape.insert(*axis as usize, 1);
            }
            OpKind::Trans { order } => {
                shape = self.permuted(&from.shape, order)?;
            }
            OpKind::Join => shape.push(2),
            OpKind::Split => self.operand_fits(0, shape.pop() == Some(2), "a tensor whose last dimension is 2")?,
            OpKind::ConvertLayout => {}
            _ => shape = to.shape.clone(),
        }
        self.results_are(&vec![Type::tensor(from.elem, &shape); self.op.results.len()])
    }
}
