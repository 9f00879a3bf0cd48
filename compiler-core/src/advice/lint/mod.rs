//! Mistakes that compile without complaint: checks on what the kernel says, whatever code it then gets.

mod edits;
mod flow;
mod fp64;
mod fp8;
mod negative_division;
mod offsets;
mod pow;
mod precision;
mod python_edits;
mod ranges;

use crate::{
    Diagnostic, Span, Target,
    ir::{Def, Function, Op, OpKind, Scalar, Value},
    python,
};

use edits::Text;
use flow::Flow;
use ranges::Ranges;

/// What every lint looks at.
struct Kernel<'a> {
    source: &'a str,
    function: &'a Function,
    target: Target,
    /// In order, with those in regions.
    ops: Vec<&'a Op>,
    flow: Flow<'a>,
    ranges: Ranges,
    /// Absent where fixes cannot be written as edits of IR.
    text: Option<Text<'a>>,
    python: python::Text<'a>,
}

/// Checks an inlined kernel.
pub(crate) fn run(source: &str, function: &Function, target: Target, diagnostics: &mut Vec<Diagnostic>) {
    let ops: Vec<&Op> = function
        .walk(function.entry())
        .into_iter()
        .map(|op| &function[op])
        .collect();
    let flow = Flow::of(function, &ops);
    let ranges = Ranges::of(function, &ops);
    let text = Text::of(source, function, &ops);
    let kernel = Kernel {
        source,
        function,
        target,
        ops,
        flow,
        ranges,
        text,
        python: python::Text::new(source),
    };
    let lints = [
        fp64::check,
        precision::check,
        offsets::check,
        negative_division::check,
        pow::check,
        fp8::check,
    ];
    let mut found: Vec<Diagnostic> = lints.into_iter().flat_map(|check| check(&kernel)).collect();
    // A function that is inlined twice has each of its faults twice.
    found.sort_by(|a, b| (a.span, &a.code).cmp(&(b.span, &b.code)));
    found.dedup_by(|a, b| (a.span, &a.code) == (b.span, &b.code));
    diagnostics.extend(found);
}

/// Whether the op's result has the elements of its operand, only arranged otherwise.
fn rearranges(op: &Op) -> bool {
    use OpKind::*;
    matches!(
        op.kind,
        Splat | Unsplat | Broadcast | ExpandDims { .. } | Reshape { .. } | Trans { .. } | ConvertLayout
    )
}

/// The value that `value` is a rearrangement of.
fn unarranged(function: &Function, value: Value) -> Value {
    let source = |&value: &Value| {
        function
            .defining_op(value)
            .filter(|op| rearranges(op))
            .map(|op| op.operands[0])
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}

impl Kernel<'_> {
    /// A pointer counts as an `i64`.
    fn scalar(&self, value: Value) -> Scalar {
        self.function.ty(value).elem.storage()
    }

    /// The number in every element of `value`, if that is a constant.
    fn number(&self, value: Value) -> Option<f64> {
        self.function
            .constant(value)
            .map(|bits| self.scalar(value).decode(bits))
    }

    fn is_parameter(&self, value: Value) -> bool {
        matches!(self.function.values[value].def, Def::Argument(block, _) if block == self.function.entry())
    }

    /// Where `value` is defined.
    fn place(&self, value: Value) -> Span {
        let named = || self.function.values[value].name.as_ref().map(|(_, span)| *span);
        self.function
            .defining_op(value)
            .map(|op| op.span)
            .or_else(named)
            .unwrap_or(self.function.span)
    }

    /// For a message: its name, or else `otherwise`.
    fn name(&self, value: Value, otherwise: &str) -> String {
        let name = self.function.values[value]
            .name
            .as_ref()
            .filter(|(name, _)| name.parse::<u32>().is_err());
        name.map_or_else(|| otherwise.into(), |(name, _)| format!("`{name}`"))
    }
}
