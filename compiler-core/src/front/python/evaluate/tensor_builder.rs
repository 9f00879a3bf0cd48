//! Appends the ops for run-time values: promotion, broadcasting and conversion, as Triton defines them.
//!
//! It knows nothing of names, calls or the syntax tree.

use std::rc::Rc;

use ruff_python_ast::{CmpOp, Operator, UnaryOp};

use super::{
    dtype::Dtype,
    object::{Object, Tensor},
    site::Site,
};
use crate::{ir::*, python::Evaluated};

pub(crate) struct TensorBuilder<'f> {
    pub builder: Builder<'f>,
    pub is_gluon: bool,
}

impl TensorBuilder<'_> {
    fn site(&self) -> Site<'_> {
        Site {
            function: self.builder.function,
            span: self.builder.span,
            is_gluon: self.is_gluon,
        }
    }

    fn ty(&self, tensor: Tensor) -> &Type {
        self.builder.function.ty(tensor.value)
    }

    /// A number as a constant of any type. An integer wraps.
    pub(crate) fn constant(&mut self, number: &Object, dtype: Dtype, shape: &[u32]) -> Evaluated<Tensor> {
        let bits = match (number.integer(), number.number()) {
            (_, Some(value)) if dtype == Dtype::BOOL => (value != 0.0).into(),
            (Some(value), _) if !dtype.is_float() => value as u64,
            // Triton rounds a constant to f32 on its way to a narrower float.
            (_, Some(value)) if dtype.is_float() && dtype.bits() < 32 => dtype.scalar.encode((value as f32).into()),
            (_, Some(value)) => dtype.elem().storage().encode(value),
            _ => return self.site().mismatch("a number", number),
        };
        Ok(Tensor {
            value: self.builder.constant(bits, Type::tensor(dtype.elem(), shape)),
            dtype,
        })
    }

    /// A scalar or a block, which a number becomes.
    pub(crate) fn tensor(&mut self, object: &Object) -> Evaluated<Tensor> {
        match (object, self.operand_type(object)?) {
            (Object::Tensor(tensor), _) => Ok(*tensor),
            (number, dtype) => self.constant(number, dtype, &[]),
        }
    }

    fn operand_type(&self, object: &Object) -> Evaluated<Dtype> {
        match (object, object.dtype()) {
            (Object::Tensor(tensor), _) if self.ty(*tensor).is_tiled() => self.site().fail(
                "type-mismatch",
                "a block pointer can only be loaded, stored through or advanced",
            ),
            (_, Some(dtype)) => Ok(dtype),
            _ => self.site().mismatch("a tensor, or a number of at most 64 bits", object),
        }
    }

    pub(crate) fn cast(&mut self, from: Tensor, to: Dtype, rounding: Rounding) -> Evaluated<Tensor> {
        let source = from.dtype;
        if to == Dtype::BOOL && source != to {
            let from = if source.pointer {
                self.cast(from, Dtype::I64, rounding)?
            } else {
                from
            };
            return self.compare(CmpOp::NotEq, &Object::Tensor(from), &Object::Int(0));
        }
        let mut value = from.value;
        let kind = match (source.is_float(), to.is_float()) {
            (false, false) if source.is_int() && to.pointer => {
                value = self
                    .cast(
                        from,
                        Dtype {
                            unsigned: source.unsigned,
                            ..Dtype::I64
                        },
                        rounding,
                    )?
                    .value;
                Cast::Bits
            }
            (false, false) if source.bits() == to.bits() => Cast::Bits,
            _ if source.pointer
                || to.pointer
                || (source.is_fp8() && to.is_int())
                || (source.is_int() && to.is_fp8()) =>
            {
                return self
                    .site()
                    .fail("type-mismatch", format!("there is no conversion from {source} to {to}"));
            }
            (false, false) if to.bits() < source.bits() => Cast::Trunc,
            (false, false) => {
                if source.unsigned {
                    Cast::ExtU
                } else {
                    Cast::ExtS
                }
            }
            (false, true) => {
                if source.unsigned {
                    Cast::UnsignedToFloat
                } else {
                    Cast::SignedToFloat
                }
            }
            (true, true) => Cast::Float(rounding),
            (true, false) => {
                if to.unsigned {
                    Cast::FloatToUnsigned
                } else {
                    Cast::FloatToSigned
                }
            }
        };
        // Triton takes 16-bit floats to integers and to f64 by way of f32.
        if source.is_float() && source.bits() == 16 && (to.is_int() || to.bits() == 64) {
            value = self.builder.convert_float(value, Scalar::F32);
        }
        Ok(Tensor {
            value: self.builder.cast(kind, value, to.elem()),
            dtype: to,
        })
    }

    fn common_shape(&self, operands: &[Object]) -> Evaluated<Shape> {
        let mut shape = Shape::new();
        for operand in operands {
            let Object::Tensor(tensor) = operand else { continue };
            let own = &self.ty(*tensor).shape;
            let so_far = shape.clone();
            if self.is_gluon && own.len() != so_far.len() && !own.is_empty() && !so_far.is_empty() {
                let message =
                    format!("Gluon does not broadcast {so_far:?} with {own:?}; add the dimensions with `None`");
                return self.site().fail("type-mismatch", message);
            }
            shape.insert_many(0, std::iter::repeat_n(1, own.len().saturating_sub(so_far.len())));
            for (size, &own_size) in shape.iter_mut().rev().zip(own.iter().rev()) {
                if *size != own_size && *size != 1 && own_size != 1 {
                    return self.site().fail(
                        "type-mismatch",
                        format!("the shapes {so_far:?} and {own:?} cannot be broadcast together"),
                    );
                }
                *size = own_size.max(*size);
            }
        }
        shape_fault(&shape).map_or(Ok(shape), |why| self.site().fail("invalid-shape", why))
    }

    fn fitted(&mut self, operand: &Object, dtype: Dtype, shape: &[u32]) -> Evaluated<Tensor> {
        let Object::Tensor(tensor) = *operand else {
            if let Some(value) = operand
                .integer()
                .filter(|value| dtype.is_int() && !dtype.range().contains(value))
            {
                return self.site().fail(
                    "type-mismatch",
                    format!("{value} does not fit the other operand's type, {dtype}; convert one of them"),
                );
            }
            return self.constant(operand, dtype, shape);
        };
        let mut value = self.cast(tensor, dtype, Rounding::NearestEven)?.value;
        let builder = &mut self.builder;
        while (1..shape.len()).contains(&builder.shape(value).len()) {
            value = builder.expand_dims(value, 0);
        }
        Ok(Tensor {
            value: builder.broadcast(value, shape),
            dtype,
        })
    }

    /// The operands in one shape, each in its own type.
    pub(crate) fn broadcast(&mut self, operands: &[Object]) -> Evaluated<Vec<Tensor>> {
        let shape = self.common_shape(operands)?;
        operands
            .iter()
            .map(|operand| self.fitted(operand, self.operand_type(operand)?, &shape))
            .collect()
    }

    /// The operands in one shape and one type. Pointers are left as they are.
    pub(crate) fn promote(&mut self, symbol: &str, operands: &[Object], divides: bool) -> Evaluated<Vec<Tensor>> {
        let types: Vec<Dtype> = operands
            .iter()
            .map(|operand| self.operand_type(operand))
            .collect::<Evaluated<_>>()?;
        if types.iter().any(|dtype| dtype.pointer) {
            return self.broadcast(operands);
        }
        let strongest = operands
            .iter()
            .zip(&types)
            .filter(|(operand, _)| operand.is_tensor())
            .map(|(_, dtype)| dtype.kind())
            .max();
        let mut deciding = operands
            .iter()
            .zip(types)
            .filter(|(operand, dtype)| operand.is_tensor() || Some(dtype.kind()) > strongest)
            .map(|(_, dtype)| dtype);
        let first = deciding.clone().next();
        let Some(dtype) =
            first.and_then(|first| deciding.try_fold(first, |common, dtype| common.common(dtype, divides)))
        else {
            let advice = "convert one of them with `.to(..)`";
            return self
                .site()
                .no_operator(symbol, &operands[0], &operands[operands.len() - 1])
                .map_err(|error| Box::new(error.note(advice)));
        };
        let shape = self.common_shape(operands)?;
        operands
            .iter()
            .map(|operand| self.fitted(operand, dtype, &shape))
            .collect()
    }

    /// `first` is whichever operand is the first tensor.
    pub(crate) fn binary<'a>(
        &mut self,
        op: Operator,
        a: &Object<'a>,
        b: &Object<'a>,
        first: Tensor,
    ) -> Evaluated<Tensor> {
        if a.dtype().is_none() || b.dtype().is_none() {
            return self.site().no_operator(op.as_str(), a, b);
        }
        let operands = self.promote(
            op.as_str(),
            &[a.clone(), b.clone()],
            matches!(op, Operator::Div | Operator::FloorDiv | Operator::Mod),
        )?;
        let mut x = operands[0];
        let mut y = operands[1];
        if op == Operator::Div && x.dtype.is_int() && y.dtype.is_int() {
            (x, y) = (
                self.cast(x, Dtype::F32, Rounding::NearestEven)?,
                self.cast(y, Dtype::F32, Rounding::NearestEven)?,
            );
        }
        let int = Elementwise::Int;
        let float = Elementwise::Float;
        let unsigned = x.dtype.unsigned;
        let kind = match (op, x.dtype.is_float()) {
            (Operator::Add, _) if x.dtype.is_int() && y.dtype.pointer => return self.offset(y, x),
            (Operator::Add, _) if x.dtype.pointer && y.dtype.is_int() => return self.offset(x, y),
            (Operator::Sub, _) if x.dtype.pointer && y.dtype.is_int() => {
                let y = if y.dtype.unsigned {
                    self.cast(y, Dtype::I64, Rounding::NearestEven)?
                } else {
                    y
                };
                let back = self.negate(y);
                return self.offset(x, back);
            }
            _ if x.dtype.pointer || y.dtype.pointer => return self.site().no_operator(op.as_str(), a, b),
            (Operator::Add, true) => float(FloatOp::Add),
            (Operator::Sub, true) => float(FloatOp::Sub),
            (Operator::Mult, true) => float(FloatOp::Mul),
            (Operator::Div, true) => float(FloatOp::Div),
            (Operator::Mod, true) => float(FloatOp::Rem),
            (Operator::Add, false) => int(IntOp::Add),
            (Operator::Sub, false) => int(IntOp::Sub),
            (Operator::Mult, false) => int(IntOp::Mul),
            (Operator::FloorDiv, false) => int(if unsigned { IntOp::DivU } else { IntOp::DivS }),
            (Operator::Mod, false) => int(if unsigned { IntOp::RemU } else { IntOp::RemS }),
            (Operator::BitAnd, false) => int(IntOp::And),
            (Operator::BitOr, false) => int(IntOp::Or),
            (Operator::BitXor, false) => int(IntOp::Xor),
            (Operator::LShift, false) => int(IntOp::Shl),
            // The sign is that of the first tensor as it was written, before promotion.
            (Operator::RShift, false) => int(if first.dtype.unsigned { IntOp::ShrU } else { IntOp::ShrS }),
            _ => return self.site().no_operator(op.as_str(), a, b),
        };
        Ok(Tensor {
            value: self.builder.elementwise(kind, &[x.value, y.value]),
            ..x
        })
    }

    fn offset(&mut self, pointer: Tensor, offset: Tensor) -> Evaluated<Tensor> {
        // The IR's offsets are signed.
        let offset = if offset.dtype.unsigned {
            self.cast(offset, Dtype::I64, Rounding::NearestEven)?
        } else {
            offset
        };
        Ok(Tensor {
            value: self.builder.add_ptr(pointer.value, offset.value),
            ..pointer
        })
    }

    fn negate(&mut self, tensor: Tensor) -> Tensor {
        let builder = &mut self.builder;
        if tensor.dtype.is_float() {
            return Tensor {
                value: builder.elementwise(Elementwise::Float(FloatOp::Neg), &[tensor.value]),
                ..tensor
            };
        }
        let zero = builder.constant_like(0, tensor.value);
        Tensor {
            value: builder.int(IntOp::Sub, zero, tensor.value),
            ..tensor
        }
    }

    pub(crate) fn compare<'a>(&mut self, op: CmpOp, a: &Object<'a>, b: &Object<'a>) -> Evaluated<Tensor> {
        use {FloatPredicate as F, IntPredicate as I};
        let operands = self.promote(op.as_str(), &[a.clone(), b.clone()], false)?;
        let (float, signed, unsigned) = match op {
            _ if operands.iter().any(|operand| operand.dtype.pointer) => {
                return self.site().no_operator(op.as_str(), a, b);
            }
            CmpOp::Eq => (F::Oeq, I::Eq, I::Eq),
            CmpOp::Lt => (F::Olt, I::Slt, I::Ult),
            CmpOp::LtE => (F::Ole, I::Sle, I::Ule),
            CmpOp::Gt => (F::Ogt, I::Sgt, I::Ugt),
            CmpOp::GtE => (F::Oge, I::Sge, I::Uge),
            _ => (F::Une, I::Ne, I::Ne),
        };
        let dtype = operands[0].dtype;
        let kind = if dtype.is_float() {
            Elementwise::CmpFloat(float)
        } else {
            Elementwise::CmpInt(if dtype.unsigned { unsigned } else { signed })
        };
        Ok(Tensor {
            value: self.builder.elementwise(kind, &[operands[0].value, operands[1].value]),
            dtype: Dtype::BOOL,
        })
    }

    pub(crate) fn boolean(&mut self, object: &Object) -> Evaluated<Tensor> {
        let tensor = self.tensor(object)?;
        self.cast(tensor, Dtype::BOOL, Rounding::NearestEven)
    }

    /// `None` if the operator is not defined on such a tensor.
    pub(crate) fn unary(&mut self, op: UnaryOp, operand: Tensor) -> Evaluated<Option<Tensor>> {
        Ok(match op {
            UnaryOp::Not => {
                let truth = self.boolean(&Object::Tensor(operand))?;
                let value = self.builder.not(truth.value);
                Some(Tensor { value, ..truth })
            }
            UnaryOp::UAdd => Some(operand),
            UnaryOp::USub => (!operand.dtype.pointer).then(|| self.negate(operand)),
            UnaryOp::Invert => operand.dtype.is_int().then(|| Tensor {
                value: self.builder.int_with(IntOp::Xor, operand.value, u64::MAX),
                ..operand
            }),
        })
    }

    pub(crate) fn scalar(&mut self, object: &Object, what: &str) -> Evaluated<Tensor> {
        let tensor = self.tensor(object)?;
        if self.ty(tensor).count() != 1 {
            return self.site().mismatch(what, object);
        }
        Ok(Tensor {
            value: self.builder.reshape(tensor.value, &[]),
            ..tensor
        })
    }

    pub(crate) fn condition(&mut self, object: &Object) -> Evaluated<Value> {
        let scalar = self.scalar(object, "a scalar condition (`tl.where` chooses for each element)")?;
        Ok(self.boolean(&Object::Tensor(scalar))?.value)
    }

    /// As in Triton, a hint belongs to the op that made the value, so one on a parameter is lost.
    pub(crate) fn add_hints(&mut self, value: Value, added: &Hints) {
        if matches!(self.builder.function.values[value].def, Def::Argument(block, _) if block == self.builder.function.entry())
        {
            return;
        }
        let hints = Rc::make_mut(self.builder.function.values[value].hints.get_or_insert_default());
        hints.stated_at = added.stated_at;
        for (old, new) in [
            (&mut hints.divisibility, &added.divisibility),
            (&mut hints.contiguity, &added.contiguity),
            (&mut hints.constancy, &added.constancy),
        ] {
            if !new.is_empty() {
                old.clone_from(new);
            }
        }
    }

    /// `tensor[:, None]`
    pub(crate) fn index(&mut self, tensor: Tensor, index: &Object) -> Evaluated<Tensor> {
        let mut value = tensor.value;
        let indices = if let Object::Tuple(items) = index {
            &items[..]
        } else {
            std::slice::from_ref(index)
        };
        let is_scalar = self.ty(tensor).shape.is_empty();
        for (axis, index) in indices.iter().enumerate() {
            let rank = self.builder.function.ty(value).shape.len();
            match index {
                // Triton 3.6 lets a scalar be indexed as if it were a vector.
                Object::None if (axis <= rank || is_scalar) && rank < MAX_RANK => {
                    value = self.builder.expand_dims(value, axis.min(rank));
                }
                Object::Slice([None, None, None]) if axis <= rank || is_scalar => {}
                Object::None | Object::Slice([None, None, None]) => {
                    return self
                        .site()
                        .fail("type-mismatch", "there are too many indices for this tensor");
                }
                _ => {
                    return self.site().fail(
                        "unsupported",
                        "a tensor can be indexed only by `:` and `None`; use `tl.gather` or a mask to pick elements",
                    );
                }
            }
        }
        Ok(Tensor { value, ..tensor })
    }
}
