//! Writes each remedy as an edit of IR in its custom form.

mod arithmetic;
mod demotion;
mod dots;
mod masks;
mod text;
mod widening;

use self::text::Text;
use crate::{
    Change, Edit, Fix, Span,
    diagnostic::remedy::{NamedParameter, Remedy},
};

const DIVISIBLE: &str = "tt.divisibility = 16 : i32";

/// The fix for a diagnostic at `span`, if the text there can be edited so.
pub(crate) fn fix(source: &str, span: Span, remedy: &Remedy) -> Option<Fix> {
    let text = Text::new(source);
    let edits = match remedy {
        Remedy::Precision(precision) => vec![dots::set_precision(source, span, precision.keyword())?],
        Remedy::Accumulator { required, given } => vec![dots::convert_accumulator(text, span, *required, *given)?],
        Remedy::Divisible(parameters) => {
            let edits = parameters.iter().map(|parameter| mark_divisible(source, parameter));
            edits.collect::<Option<_>>()?
        }
        Remedy::RoundDown => vec![arithmetic::round_down(text.if_flat()?, span)?],
        Remedy::TakeRoot { root, ty } => vec![arithmetic::take_root(text.if_flat()?, span, *root, ty)?],
        Remedy::AddAsInteger(sum) => vec![arithmetic::add_as_integer(text.if_flat()?, sum)?],
        Remedy::WidenOffsets(widening) => widening::widen(text.if_flat()?, widening.retyped.as_ref()?)?,
        Remedy::ComputeInF32(demotion) => demotion::demote(text.if_flat()?, &demotion.ops)?,
        Remedy::SelectLanes(selection) => masks::select_lanes(text.if_flat()?, selection)?,
        Remedy::FillWithZeros { load, ty } => masks::fill_with_zeros(text, *load, ty)?,
        Remedy::Barrier { before } => vec![text.insert_before(*before, &["gpu.barrier".into()])],
        Remedy::SumInF32 { .. } | Remedy::AddAtomically { .. } | Remedy::ProtectFromAutotuner(_) => return None,
    };
    Some(Fix {
        title: remedy.title(),
        change: Change::Edits(edits),
    })
}

/// In `%n: i32 {..}`, replaces or adds the attribute, and the braces if there are none.
fn mark_divisible(source: &str, parameter: &NamedParameter) -> Option<Edit> {
    // Each `&str` below runs to the end of the source, so its length tells where it starts.
    let offset_of = |tail: &str| (source.len() - tail.len()) as u32;
    let replace = |from: &str, to: &str, text: String| {
        Some(Edit {
            span: Span {
                start: offset_of(from),
                end: offset_of(to),
            },
            text,
        })
    };

    let ty = source
        .get(parameter.span.end as usize..)?
        .trim_start()
        .strip_prefix(':')?
        .trim_start();
    let type_length = if ty.starts_with('!') {
        ty.find('>')? + 1
    } else {
        ty.find(|c: char| !c.is_alphanumeric())?
    };
    let after_type = &ty[type_length..];
    let Some(attributes) = after_type.trim_start().strip_prefix('{') else {
        return replace(after_type, after_type, format!(" {{{DIVISIBLE}}}"));
    };
    let Some(old) = attributes[..attributes.find('}')?].find("tt.divisibility") else {
        return replace(attributes, attributes, format!("{DIVISIBLE}, "));
    };
    let old = &attributes[old..];
    replace(old, &old[old.find([',', '}'])?..], DIVISIBLE.into())
}
