//! Appending ops whose result types follow from their operands.

use super::{BlockId, Cast, Elem, Elementwise, FloatOp, Function, IntOp, IntPredicate, OpId, OpKind, Rounding};
use super::{Scalar, Shape, Type, Value};
use crate::Span;

/// Appends to `block`. Ops that change a shape give results without a layout.
pub(crate) struct Builder<'f> {
    pub function: &'f mut Function,
    pub block: BlockId,
    pub span: Span,
}

impl<'f> Builder<'f> {
    pub(crate) fn new(function: &'f mut Function, block: BlockId, span: Span) -> Self {
        Self { function, block, span }
    }

    /// A builder for another block of the same function.
    pub(crate) fn at(&mut self, block: BlockId) -> Builder<'_> {
        Builder::new(self.function, block, self.span)
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.function.ty(value).clone()
    }

    pub(crate) fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub(crate) fn shape(&self, value: Value) -> Shape {
        self.function.ty(value).shape.clone()
    }

    pub(crate) fn append(&mut self, kind: OpKind, operands: &[Value]) -> OpId {
        self.function.append(self.block, kind, operands, self.span)
    }

    pub(crate) fn emit(&mut self, kind: OpKind, operands: &[Value], ty: Type) -> Value {
        self.function.emit(self.block, kind, operands, ty, self.span)
    }

    /// Adds an op with any number of regions and results.
    pub(crate) fn emit_all(
        &mut self,
        kind: OpKind,
        operands: &[Value],
        regions: &[BlockId],
        types: &[Type],
    ) -> Vec<Value> {
        let op = self.append(kind, operands);
        self.function.ops[op].regions = regions.into();
        types
            .iter()
            .map(|ty| self.function.add_result(op, ty.clone()))
            .collect()
    }

    /// A new block, and its arguments.
    pub(crate) fn region(&mut self, types: &[Type]) -> (BlockId, Vec<Value>) {
        let block = self.function.add_block();
        (
            block,
            types
                .iter()
                .map(|ty| self.function.add_argument(block, ty.clone()))
                .collect(),
        )
    }

    pub(crate) fn constant(&mut self, bits: u64, ty: Type) -> Value {
        match ty.elem {
            Elem::Pointer(_) => {
                let address = self.constant(bits, ty.with_elem(Scalar::I64));
                self.cast(Cast::Bits, address, ty.elem)
            }
            elem => self.emit(OpKind::Constant(bits & elem.scalar().mask()), &[], ty),
        }
    }

    /// A scalar constant.
    pub(crate) fn scalar(&mut self, scalar: Scalar, bits: u64) -> Value {
        self.constant(bits, Type::scalar(scalar))
    }

    /// A constant of the type of `model`.
    pub(crate) fn constant_like(&mut self, bits: u64, model: Value) -> Value {
        self.constant(bits, self.ty(model))
    }

    /// `0..count`, in i32.
    pub(crate) fn range(&mut self, count: u32) -> Value {
        self.emit(OpKind::MakeRange { start: 0 }, &[], Type::tensor(Scalar::I32, &[count]))
    }

    pub(crate) fn elementwise(&mut self, op: Elementwise, operands: &[Value]) -> Value {
        let last = self.ty(operands[operands.len() - 1]);
        let compares = matches!(op, Elementwise::CmpInt(_) | Elementwise::CmpFloat(_));
        self.emit(
            OpKind::Elementwise(op),
            operands,
            if compares { last.with_elem(Scalar::I1) } else { last },
        )
    }

    pub(crate) fn int(&mut self, op: IntOp, left: Value, right: Value) -> Value {
        self.elementwise(Elementwise::Int(op), &[left, right])
    }

    pub(crate) fn int_with(&mut self, op: IntOp, left: Value, right: u64) -> Value {
        let right = self.constant_like(right, left);
        self.int(op, left, right)
    }

    pub(crate) fn float(&mut self, op: FloatOp, left: Value, right: Value) -> Value {
        self.elementwise(Elementwise::Float(op), &[left, right])
    }

    pub(crate) fn compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.elementwise(Elementwise::CmpInt(predicate), &[left, right])
    }

    pub(crate) fn compare_with(&mut self, predicate: IntPredicate, left: Value, right: u64) -> Value {
        let right = self.constant_like(right, left);
        self.compare(predicate, left, right)
    }

    pub(crate) fn not(&mut self, condition: Value) -> Value {
        self.int_with(IntOp::Xor, condition, 1)
    }

    /// Narrows an optional mask by `condition`.
    pub(crate) fn and_mask(&mut self, mask: Option<Value>, condition: Value) -> Value {
        mask.map_or(condition, |mask| self.int(IntOp::And, mask, condition))
    }

    pub(crate) fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.elementwise(Elementwise::Select, &[condition, if_true, if_false])
    }

    /// Gives `value` itself where it has that element type already.
    pub(crate) fn cast(&mut self, cast: Cast, value: Value, to: impl Into<Elem>) -> Value {
        let ty = self.ty(value).with_elem(to);
        if ty == self.ty(value) {
            value
        } else {
            self.emit(OpKind::Elementwise(Elementwise::Cast(cast)), &[value], ty)
        }
    }

    pub(crate) fn convert_float(&mut self, value: Value, to: Scalar) -> Value {
        self.cast(Cast::Float(Rounding::NearestEven), value, to)
    }

    pub(crate) fn add_ptr(&mut self, pointer: Value, offset: Value) -> Value {
        self.emit(OpKind::AddPtr, &[pointer, offset], self.ty(pointer))
    }

    /// Splats a scalar, or broadcasts a tensor of the same rank.
    pub(crate) fn broadcast(&mut self, value: Value, shape: &[u32]) -> Value {
        let from = self.ty(value);
        if from.shape[..] == *shape {
            return value;
        }
        let kind = if from.is_tensor() {
            OpKind::Broadcast
        } else {
            OpKind::Splat
        };
        self.emit(kind, &[value], Type::tensor(from.elem, shape))
    }

    /// The scalar `value`, in the shape and layout of `model`.
    pub(crate) fn splat_like(&mut self, value: Value, model: Value) -> Value {
        let ty = self.function.ty(model).with_elem(self.function.ty(value).elem);
        if ty.shape.is_empty() {
            value
        } else {
            self.emit(OpKind::Splat, &[value], ty)
        }
    }

    pub(crate) fn expand_dims(&mut self, value: Value, axis: usize) -> Value {
        let Type { elem, mut shape, .. } = self.ty(value);
        let kind = if shape.is_empty() {
            OpKind::Splat
        } else {
            OpKind::ExpandDims { axis: axis as u32 }
        };
        shape.insert(axis, 1);
        self.emit(kind, &[value], Type::tensor(elem, &shape))
    }

    /// Turns a vector into a tensor of `rank` dimensions that lies along `axis`.
    pub(crate) fn along(&mut self, vector: Value, axis: usize, rank: usize) -> Value {
        (0..rank)
            .filter(|&other| other != axis)
            .fold(vector, |value, other| self.expand_dims(value, other))
    }

    /// Keeps the elements' order. A scalar counts as one element.
    pub(crate) fn reshape(&mut self, value: Value, shape: &[u32]) -> Value {
        let from = self.ty(value);
        let kind = match (&from.shape[..], shape) {
            (from, to) if from == to => return value,
            ([], _) => OpKind::Splat,
            (_, []) => OpKind::Unsplat,
            _ => OpKind::Reshape { allow_reorder: false },
        };
        self.emit(kind, &[value], Type::tensor(from.elem, shape))
    }

    pub(crate) fn trans(&mut self, value: Value, order: &[u32]) -> Value {
        let from = self.ty(value);
        if order.is_sorted() {
            return value;
        }
        let shape: Shape = order.iter().map(|&axis| from.shape[axis as usize]).collect();
        self.emit(
            OpKind::Trans { order: order.into() },
            &[value],
            Type::tensor(from.elem, &shape),
        )
    }

    pub(crate) fn join(&mut self, left: Value, right: Value) -> Value {
        let Type { elem, mut shape, .. } = self.ty(left);
        shape.push(2);
        self.emit(OpKind::Join, &[left, right], Type::tensor(elem, &shape))
    }

    /// Doubles `axis`, taking elements from each operand in turn if `interleave`, or else all of `left` first.
    pub(crate) fn merge(&mut self, left: Value, right: Value, axis: usize, interleave: bool) -> Value {
        let mut shape = self.shape(left);
        let mut order: Shape = (0..shape.len() as u32).collect();
        order.insert(axis + usize::from(interleave), shape.len() as u32);
        let joined = self.join(left, right);
        let moved = self.trans(joined, &order);
        shape[axis] *= 2;
        self.reshape(moved, &shape)
    }

    /// Whether any element of a mask is true, as a scalar.
    pub(crate) fn any(&mut self, mask: Value) -> Value {
        let ty = self.ty(mask);
        if !ty.is_tensor() {
            return mask;
        }
        let flat = self.reshape(mask, &[ty.count()]);
        self.reduce(Elementwise::Int(IntOp::Or), flat, 0)
    }

    pub(crate) fn reduce(&mut self, combiner: Elementwise, value: Value, axis: u32) -> Value {
        let Type { elem, mut shape, .. } = self.ty(value);
        shape.remove(axis as usize);
        let (region, pair) = self.region(&[Type::scalar(elem), Type::scalar(elem)]);
        let combined = self.at(region).elementwise(combiner, &pair);
        self.at(region).append(OpKind::Yield, &[combined]);
        self.emit_all(
            OpKind::Reduce { axis },
            &[value],
            &[region],
            &[Type::tensor(elem, &shape)],
        )[0]
    }

    /// Gives `value` the layout of `ty`, where that has one.
    pub(crate) fn lay_out_as(&mut self, value: Value, ty: &Type) -> Value {
        if ty.layout().is_none() || self.function.ty(value).encoding == ty.encoding {
            return value;
        }
        self.emit(OpKind::ConvertLayout, &[value], ty.with_elem(self.ty(value).elem))
    }
}
