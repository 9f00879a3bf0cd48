//! The fixes that can be written in Python source, where an op's span is the expression that made it.

use super::{Kernel, unarranged};
use crate::{
    Edit, Span,
    ir::{OpKind, Scalar, Value},
};

fn text<'a>(kernel: &Kernel<'a>, span: Span) -> &'a str {
    kernel.source.get(span.start as usize..span.end as usize).unwrap_or_default()
}

/// Turns `float64` into `float32` in the expressions and the parameters' annotations that define `values`.
pub(super) fn demote(kernel: &Kernel, values: impl Iterator<Item = Value>) -> Option<Vec<Edit>> {
    let written = values.map(|value| {
        let span = kernel.place(value);
        let rest = kernel.source.get(span.end as usize..).filter(|_| kernel.is_parameter(value)).unwrap_or_default();
        Span { end: span.end + rest.find([',', ')', '\n']).unwrap_or(0) as u32, ..span }
    });
    let mut starts: Vec<u32> = written
        .flat_map(|span| text(kernel, span).match_indices(".float64").map(move |(at, _)| span.start + at as u32))
        .collect();
    starts.sort();
    starts.dedup();
    let edit = |start| Edit { span: Span { start, end: start + ".float64".len() as u32 }, text: ".float32".into() };
    (!starts.is_empty()).then(|| starts.into_iter().map(edit).collect())
}

/// Widens the call `tl.program_id(..)` that `index` comes from.
pub(super) fn widen_program_id(kernel: &Kernel, index: Value) -> Option<Vec<Edit>> {
    let span = kernel.place(unarranged(kernel.function, index));
    let (module, _) = text(kernel, span).split_once(".program_id(")?;
    // A block pointer's offsets must stay i32, and a loop's values must keep their type.
    let needs_i32 = kernel.ops.iter().any(|op| match op.kind {
        OpKind::For(_) | OpKind::While | OpKind::If => {
            op.results.iter().any(|&result| kernel.scalar(result) == Scalar::I32)
        }
        ref kind => matches!(kind, OpKind::Tiled(_)),
    });
    (!needs_i32).then(|| vec![Edit { span, text: format!("{}.to({module}.int64)", text(kernel, span)) }])
}
