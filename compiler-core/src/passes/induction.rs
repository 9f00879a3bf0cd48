//! Turns a tensor that a loop advances by the same amount in every element into a scalar that it advances.
//!
//! The tensor is then its first value plus that scalar, which can be computed in any layout and for any trip.

use super::rewrite::{Replacements, carry, inherit, rebuild, replace_in};
use crate::{
    Scalar,
    ir::{Builder, Cast, Elementwise, Function, IntOp, OpKind, Value},
};

const ADD: Elementwise = Elementwise::Int(IntOp::Add);

/// Every element of a tensor: a scalar value, or constant bits.
#[derive(Clone, Copy)]
enum Uniform {
    Value(Value),
    Bits(Scalar, u64),
}

fn uniform(function: &Function, mut value: Value) -> Option<Uniform> {
    loop {
        let op = function.defining_op(value)?;
        match op.kind {
            OpKind::Constant(bits) => return Some(Uniform::Bits(function.ty(value).elem.scalar(), bits)),
            OpKind::Splat => return Some(Uniform::Value(op.input())),
            OpKind::Broadcast | OpKind::ExpandDims { .. } => value = op.input(),
            _ => return None,
        }
    }
}

pub(crate) fn run(function: &mut Function) {
    rebuild(function, |function, block, op, replacements| {
        if !matches!(function[op].kind, OpKind::For(_)) {
            return function.blocks[block].ops.push(op);
        }
        let body = function[op].regions[0];
        let span = function[op].span;
        let end = function.terminator(body);
        let mut after = Vec::new();
        for index in 0..function[op].results.len() {
            let arg = function[body].args[index + 1];
            let initial = function[op].for_loop().initial[index];
            let Some(update) = function.defining_op(function[end].operands[index]) else {
                continue;
            };
            let kind = update.kind.clone();
            let update_span = update.span;
            let advances = matches!(kind, OpKind::AddPtr | OpKind::Elementwise(ADD)) && update.binary().lhs == arg;
            let Some(step) = advances.then(|| uniform(function, update.binary().rhs)).flatten() else {
                continue;
            };
            let scalar = function.ty(arg).elem.storage();
            let zero = Builder::new(function, block, span).scalar(scalar, 0);
            let (offset, last_offset) = carry(function, op, zero);

            let mut old_ops = std::mem::take(&mut function.blocks[body].ops);
            old_ops.pop();
            let mut builder = Builder {
                function,
                block: body,
                span: update_span,
            };
            let current = advance(&mut builder, &kind, initial, offset, arg);
            builder.function.blocks[body].ops.extend(old_ops);
            let step = match step {
                Uniform::Value(value) => value,
                Uniform::Bits(scalar, bits) => builder.scalar(scalar, bits),
            };
            let step = builder.cast(Cast::ExtS, step, scalar);
            let next = builder.elementwise(ADD, &[offset, step]);
            function.ops[end].operands.push(next);
            function.blocks[body].ops.push(end);
            replace_in(function, body, &Replacements::from_iter([(arg, current)]));
            after.push((kind, initial, last_offset, function[op].results[index]));
        }
        function.blocks[block].ops.push(op);
        for (kind, initial, offset, result) in after {
            replacements.insert(
                result,
                advance(&mut Builder::new(function, block, span), &kind, initial, offset, result),
            );
        }
    });
    super::simplify::remove_dead(function);
}

/// `initial` moved on by `offset`, standing in for `old`.
fn advance(builder: &mut Builder, kind: &OpKind, initial: Value, offset: Value, old: Value) -> Value {
    let offsets = builder.splat_like(offset, initial);
    let moved = builder.emit(kind.clone(), &[initial, offsets], builder.ty(old));
    inherit(builder.function, old, moved);
    moved
}
