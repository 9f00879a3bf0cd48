//! Python's operators, which go to a class's own method, to the ops for tensors, or to arithmetic on constants.

use ruff_python_ast::{Operator, UnaryOp};

use super::object::Object;
use crate::python::{Evaluated, Evaluator};

impl<'a> Evaluator<'a> {
    pub(crate) fn binary(&mut self, op: Operator, a: &Object<'a>, b: &Object<'a>) -> Evaluated<Object<'a>> {
        for (owner, method, other) in [(a, op.dunder(), b), (b, op.reflected_dunder(), a)] {
            if let Some(result) = self.special_method(owner, method, other)? {
                return Ok(result);
            }
        }
        match (a, b) {
            (&Object::Tensor(first), _) | (_, &Object::Tensor(first)) => {
                self.tensors().binary(op, a, b, first).map(Object::Tensor)
            }
            _ => self
                .site()
                .constant_binary(op, a, b)
                .and_then(|result| self.bounded(result)),
        }
    }

    pub(crate) fn unary(&mut self, op: UnaryOp, operand: &Object<'a>) -> Evaluated<Object<'a>> {
        let result = match (op, operand) {
            (_, Object::Tensor(tensor)) => self.tensors().unary(op, *tensor)?.map(Object::Tensor),
            (UnaryOp::Not, _) => Some(Object::Bool(!self.truth(operand)?)),
            (UnaryOp::UAdd, _) => operand.dtype().map(|_| operand.clone()),
            (UnaryOp::USub, Object::Float(value)) => Some(Object::Float(-value)),
            (UnaryOp::USub, _) => operand.integer().map(|value| Object::Int(value.saturating_neg())),
            (UnaryOp::Invert, _) => operand.integer().map(|value| Object::Int(!value)),
        };
        result.map_or_else(
            || {
                self.fail(
                    "type-mismatch",
                    format!("`{op}` is not defined on {}", self.site().describe(operand)),
                )
            },
            Ok,
        )
    }
}
