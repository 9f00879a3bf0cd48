//! What every rule looks at: the kernel, and the analyses that the rules share.

use super::{flow::Flow, ranges::Ranges};
use crate::{
    Language, Span, Target,
    diagnostic::remedy::ValueType,
    ir::{Def, Function, Op, OpKind, Scalar, Value},
};

pub(super) struct Kernel<'a> {
    source: &'a str,
    pub function: &'a Function,
    pub target: Target,
    /// In order, with those in regions.
    pub ops: Vec<&'a Op>,
    pub flow: Flow<'a>,
    pub ranges: Ranges,
}

impl<'a> Kernel<'a> {
    pub(super) fn new(source: &'a str, function: &'a Function, target: Target) -> Self {
        let ops: Vec<&Op> = function
            .walk(function.entry())
            .into_iter()
            .map(|op| &function[op])
            .collect();
        Self {
            source,
            function,
            target,
            flow: Flow::of(function, &ops),
            ranges: Ranges::of(function, &ops),
            ops,
        }
    }

    /// For a message that must name an operator as the user wrote it.
    pub(super) fn language(&self) -> Language {
        // An op of IR starts with the name of its result, and no Python expression starts with a `%`.
        let first = self.ops.iter().find(|op| !op.results.is_empty());
        match first.and_then(|op| self.source.get(op.span.start as usize..)) {
            Some(text) if !text.starts_with('%') => Language::Python,
            _ => Language::Ir,
        }
    }

    /// The type of `value`, for a remedy.
    pub(super) fn value_type(&self, value: Value) -> ValueType {
        ValueType {
            shape: self.function.ty(value).shape.to_vec(),
            element: self.scalar(value),
        }
    }

    /// A pointer counts as an `i64`.
    pub(super) fn scalar(&self, value: Value) -> Scalar {
        self.function.ty(value).elem.storage()
    }

    /// The number in every element of `value`, if that is a constant.
    pub(super) fn number(&self, value: Value) -> Option<f64> {
        self.function
            .constant(value)
            .map(|bits| self.scalar(value).decode(bits))
    }

    pub(super) fn is_parameter(&self, value: Value) -> bool {
        matches!(self.function.values[value].def, Def::Argument(block, _) if block == self.function.entry())
    }

    /// Where `value` is defined.
    pub(super) fn place(&self, value: Value) -> Span {
        let named = || self.function.values[value].name.as_ref().map(|(_, span)| *span);
        self.function
            .defining_op(value)
            .map(|op| op.span)
            .or_else(named)
            .unwrap_or(self.function.span)
    }

    /// For a message: its name, or else `otherwise`.
    pub(super) fn name(&self, value: Value, otherwise: &str) -> String {
        let name = self.function.values[value]
            .name
            .as_ref()
            .filter(|(name, _)| name.parse::<u32>().is_err());
        name.map_or_else(|| otherwise.into(), |(name, _)| format!("`{name}`"))
    }
}

/// Whether the op's result has the elements of its operand, only arranged otherwise.
pub(super) fn rearranges(op: &Op) -> bool {
    use OpKind::*;
    matches!(
        op.kind,
        Splat | Unsplat | Broadcast | ExpandDims { .. } | Reshape { .. } | Trans { .. } | ConvertLayout
    )
}

/// The value that `value` is a rearrangement of.
pub(super) fn unarranged(function: &Function, value: Value) -> Value {
    let source = |&value: &Value| {
        function
            .defining_op(value)
            .filter(|op| rearranges(op))
            .map(|op| op.operands[0])
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}
