//! Edits that several passes make.

use std::convert::Infallible;

use rustc_hash::FxHashMap;

use crate::{
    Span,
    ir::{BlockId, Elementwise, Function, OpId, OpKind, Type, Value},
};

/// Values, each with the one that replaces it.
pub(super) type Replacements = FxHashMap<Value, Value>;

pub(super) fn replaced(replacements: &Replacements, value: Value) -> Value {
    replacements.get(&value).copied().unwrap_or(value)
}

/// Refills every block, inner ones first. `visit` gets each op with its operands already replaced, and must put it,
/// or what stands in for it, at the end of the block.
pub(super) fn try_rebuild<E>(
    function: &mut Function,
    visit: &mut impl FnMut(&mut Function, BlockId, OpId, &mut Replacements) -> Result<(), E>,
) -> Result<(), E> {
    fn refill<E>(
        function: &mut Function,
        block: BlockId,
        replacements: &mut Replacements,
        visit: &mut impl FnMut(&mut Function, BlockId, OpId, &mut Replacements) -> Result<(), E>,
    ) -> Result<(), E> {
        for op in std::mem::take(&mut function.blocks[block].ops) {
            function.ops[op].operands.iter_mut().for_each(|operand| *operand = replaced(replacements, *operand));
            for region in function[op].regions.clone() {
                refill(function, region, replacements, visit)?;
            }
            visit(function, block, op, replacements)?;
        }
        Ok(())
    }
    refill(function, function.entry(), &mut Replacements::default(), visit)
}

/// [`try_rebuild`], for a visitor that cannot fail.
pub(super) fn rebuild(function: &mut Function, mut visit: impl FnMut(&mut Function, BlockId, OpId, &mut Replacements)) {
    let Ok(()) = try_rebuild::<Infallible>(function, &mut |function, block, op, replacements| {
        visit(function, block, op, replacements);
        Ok(())
    });
}

/// Replaces the operands of every op within `block`.
pub(super) fn replace_in(function: &mut Function, block: BlockId, replacements: &Replacements) {
    for op in function.walk(block) {
        function.ops[op].operands.iter_mut().for_each(|operand| *operand = replaced(replacements, *operand));
    }
}

/// Gives `to` the name and the hints of `from`.
pub(super) fn inherit(function: &mut Function, from: Value, to: Value) {
    function.values[to].name = function.values[from].name.clone();
    function.values[to].hints = function.values[from].hints.clone();
}

/// Appends ops to a block, all with one span.
pub(super) struct Cursor<'a> {
    pub function: &'a mut Function,
    pub block: BlockId,
    pub span: Span,
}

impl Cursor<'_> {
    pub(super) fn emit(&mut self, kind: OpKind, operands: &[Value], ty: Type) -> Value {
        self.function.emit(self.block, kind, operands, ty, self.span)
    }

    pub(super) fn effect(&mut self, kind: OpKind, operands: &[Value]) -> OpId {
        self.function.append(self.block, kind, operands, self.span)
    }

    /// An elementwise op whose result has the type of its last operand.
    pub(super) fn map(&mut self, op: Elementwise, operands: &[Value]) -> Value {
        let ty = self.function.ty(operands[operands.len() - 1]).clone();
        self.emit(OpKind::Elementwise(op), operands, ty)
    }

    /// An elementwise op whose result has elements of another type.
    pub(super) fn map_to(&mut self, op: Elementwise, operands: &[Value], scalar: crate::Scalar) -> Value {
        let ty = self.function.ty(operands[0]).with_elem(scalar);
        self.emit(OpKind::Elementwise(op), operands, ty)
    }

    /// A cast, unless `value` is of that type already.
    pub(super) fn cast(&mut self, cast: crate::ir::Cast, value: Value, scalar: crate::Scalar) -> Value {
        if self.function.ty(value).elem == scalar.into() {
            value
        } else {
            self.map_to(Elementwise::Cast(cast), &[value], scalar)
        }
    }

    pub(super) fn constant(&mut self, scalar: crate::Scalar, bits: u64) -> Value {
        self.emit(OpKind::Constant(bits), &[], Type::scalar(scalar))
    }

    /// The scalar `value`, in the shape and layout of `like`.
    pub(super) fn splat(&mut self, value: Value, like: Value) -> Value {
        let ty = self.function.ty(like).with_elem(self.function.ty(value).elem);
        if ty.shape.is_empty() { value } else { self.emit(OpKind::Splat, &[value], ty) }
    }
}

/// Makes the `scf.for` loop `op` carry one more value. Returns its argument in the body and its result; the caller
/// adds what the body yields.
pub(super) fn carry(function: &mut Function, op: OpId, initial: Value) -> (Value, Value) {
    let ty = function.ty(initial).clone();
    function.ops[op].operands.push(initial);
    (function.add_argument(function[op].regions[0], ty.clone()), function.add_result(op, ty))
}

/// The values that `value` may take over from, if it is an argument or a result of a loop or a branch.
pub(super) fn incoming(function: &Function, parents: &Parents, value: Value) -> Option<Vec<Value>> {
    use crate::ir::Def;
    let (op, argument_of, index) = match function.values[value].def {
        Def::Result(op, index) => (op, None, index),
        Def::Argument(block, index) => (*parents.get(&block)?, Some(block), index),
    };
    let op = &function[op];
    let yielded = |region: usize, index: usize| function[function.terminator(op.regions[region])].operands[index];
    Some(match (&op.kind, argument_of) {
        (OpKind::For(_), None) => vec![function[op.regions[0]].args[index + 1]],
        (OpKind::For(_), Some(_)) if index > 0 => vec![op.operands[index + 2], yielded(0, index - 1)],
        (OpKind::If, _) => vec![yielded(0, index), yielded(1, index)],
        (OpKind::While, None) => vec![function[op.regions[1]].args[index]],
        (OpKind::While, Some(block)) if block == op.regions[0] => vec![op.operands[index], yielded(1, index)],
        (OpKind::While, Some(_)) => vec![yielded(0, index + 1)],
        _ => return None,
    })
}

/// Each region's op.
pub(super) type Parents = FxHashMap<BlockId, OpId>;

pub(super) fn parents(function: &Function, ops: &[OpId]) -> Parents {
    ops.iter().flat_map(|&op| function[op].regions.iter().map(move |&region| (region, op))).collect()
}

pub(super) fn is_control_flow(kind: &OpKind) -> bool {
    matches!(kind, OpKind::For(_) | OpKind::If | OpKind::While)
}
