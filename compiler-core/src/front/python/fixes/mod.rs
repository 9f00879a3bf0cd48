//! Writes each remedy as an edit of Python, or as a change to the kernel's specialisation.

mod arithmetic;
mod masks;
mod ordering;
pub(super) mod text;

use ruff_python_ast::ExprCall;

use self::text::Text;
use super::span_of;
use crate::{
    Change, Edit, Fix, Parameter, Scalar, Span,
    diagnostic::remedy::{NamedParameter, Remedy, promise_title},
};

/// The fix for a diagnostic at `span`, if the text there can be edited so.
pub(crate) fn fix(text: &Text, parameters: &[Parameter], span: Span, remedy: &Remedy) -> Option<Fix> {
    let edits = match remedy {
        Remedy::Divisible(wanted) => return promise_divisibility(text.source(), wanted, parameters),
        Remedy::Precision(precision) => vec![set_precision(text, span, precision.keyword())?],
        Remedy::Accumulator { required, given } => convert_accumulator(text, span, *required, *given)?,
        Remedy::RoundDown => vec![arithmetic::round_down(text, span)?],
        Remedy::TakeRoot { root, ty } => vec![arithmetic::take_root(text, span, *root, ty)?],
        Remedy::AddAsInteger(sum) => vec![arithmetic::add_as_integer(text, sum)?],
        Remedy::WidenOffsets(widening) => arithmetic::widen(text, widening)?,
        Remedy::ComputeInF32(demotion) => arithmetic::demote(text, demotion)?,
        Remedy::SumInF32 { start } => vec![arithmetic::sum_in_f32(text, *start)?],
        Remedy::SelectLanes(selection) => vec![masks::select_lanes(text, selection)?],
        Remedy::FillWithZeros { load, ty } => vec![masks::fill_with_zeros(text, *load, ty)?],
        Remedy::Barrier { before } => vec![ordering::add_barrier(text, *before)?],
        Remedy::AddAtomically { sum, addend } => ordering::add_atomically(text, span, *sum, *addend)?,
        Remedy::ProtectFromAutotuner(protection) => vec![ordering::protect(text, protection)?],
    };
    Some(Fix {
        title: remedy.title(),
        change: Change::Edits(edits),
    })
}

fn set_precision(text: &Text, span: Span, precision: &str) -> Option<Edit> {
    let ExprCall { arguments, .. } = text.call(span, &["dot"])?;
    let setting = format!("input_precision=\"{precision}\"");
    let old = ["allow_tf32", "input_precision"]
        .iter()
        .find_map(|name| arguments.find_keyword(name));
    let edit = match (old, &arguments.args[..]) {
        (Some(old), _) => Edit {
            span: span_of(old),
            text: setting,
        },
        (_, [_, _, _, old]) => text.replace(old, format!("\"{precision}\"")),
        (_, given) if given.len() > 4 => return None,
        _ => text.add_argument(span, &setting)?,
    };
    Some(edit)
}

/// Converts the accumulator on its way into the dot, and the result on its way out.
fn convert_accumulator(text: &Text, dot: Span, required: Scalar, given: Scalar) -> Option<Vec<Edit>> {
    let ExprCall { arguments, .. } = text.call(dot, &["dot"])?;
    let dtype = |scalar| {
        let name = match scalar {
            Scalar::F16 => "float16",
            Scalar::BF16 => "bfloat16",
            Scalar::F32 => "float32",
            Scalar::F64 => "float64",
            _ => return None,
        };
        Some(format!("{}.{name}", text.tl()))
    };
    let wanted = dtype(required)?;
    let given = dtype(given)?;
    let accumulator = arguments
        .find_argument_value("acc", 2)
        .filter(|node| !node.is_none_literal_expr());
    let accumulator = accumulator.map(|node| text.replace(node, format!("{}.to({wanted})", text.operand(node))));
    let stated = arguments
        .find_keyword("out_dtype")
        .map(|keyword| text.replace(&keyword.value, wanted.clone()));
    let back = Edit {
        span: Span { start: dot.end, ..dot },
        text: format!(".to({given})"),
    };
    Some(accumulator.into_iter().chain(stated).chain([back]).collect())
}

/// Triton learns an argument's divisibility at the launch, and drops a hint on it. So this is no edit of the source.
fn promise_divisibility(source: &str, wanted: &[NamedParameter], parameters: &[Parameter]) -> Option<Fix> {
    let named = |name: &str| {
        parameters
            .iter()
            .find(|parameter| parameter.name.trim_start_matches('%') == name)
    };
    let wanted = wanted
        .iter()
        .map(|parameter| promised_as(source, named(&parameter.name)?));
    let mut wanted: Vec<&str> = wanted.collect::<Option<_>>()?;
    wanted.dedup();
    let mut divisible: Vec<String> = parameters
        .iter()
        .filter_map(|parameter| {
            promised_as(source, parameter).filter(|name| parameter.divisibility >= 16 || wanted.contains(name))
        })
        .map(str::to_owned)
        .collect();
    divisible.dedup();
    Some(Fix {
        title: promise_title(wanted.iter()),
        change: Change::DivisibleBy16(divisible),
    })
}

/// The name under which a specialisation promises a parameter of the IR: `n` for `n`, and `strides` for the tuple's
/// item `strides_0`. It has no way to promise a descriptor's `desc_shape0`.
fn promised_as<'s>(source: &'s str, parameter: &Parameter) -> Option<&'s str> {
    let written = source.get(parameter.span.start as usize..parameter.span.end as usize)?;
    let suffix = parameter.name.trim_start_matches('%').strip_prefix(written)?;
    suffix
        .chars()
        .all(|c| c == '_' || c.is_ascii_digit())
        .then_some(written)
}
