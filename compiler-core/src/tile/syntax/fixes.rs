//! Writes each remedy as an edit of IR in its custom form.

use crate::{
    Change, Edit, Fix, Span,
    diagnostic::remedy::{InputPrecision, NamedParameter, Remedy, promise_title},
};

const DIVISIBLE: &str = "tt.divisibility = 16 : i32";

/// The fix for a diagnostic at `span`, if the text there can be edited so.
pub(crate) fn fix(source: &str, span: Span, remedy: &Remedy) -> Option<Fix> {
    let (title, edits) = match remedy {
        Remedy::Precision(precision) => (
            precision.title().to_owned(),
            vec![set_precision(source, span, *precision)?],
        ),
        Remedy::Divisible(parameters) => {
            let title = promise_title(parameters.iter().map(|parameter| format!("%{}", parameter.name)));
            let edits = parameters.iter().map(|parameter| mark_divisible(source, parameter));
            (title, edits.collect::<Option<_>>()?)
        }
        // In IR that takes new ops and new types for the result's users, and the note says how.
        Remedy::Accumulator { .. } => return None,
    };
    Some(Fix {
        title,
        change: Change::Edits(edits),
    })
}

/// In `%d = tt.dot %a, %b, %c, inputPrecision = tf32 {..} : ..`, replaces or adds the clause after the operands.
fn set_precision(source: &str, dot: Span, precision: InputPrecision) -> Option<Edit> {
    let text = source.get(dot.start as usize..dot.end as usize)?;
    let operands = text.find("= tt.dot ")?;
    let end = operands + text[operands..].find(['{', ':'])?;
    let head = text[..end].trim_end();
    let start = match head.find("inputPrecision") {
        Some(keyword) => head[..keyword].rfind(',')?,
        None => head.len(),
    };
    let span = Span {
        start: dot.start + start as u32,
        end: dot.start + head.len() as u32,
    };
    Some(Edit {
        span,
        text: format!(", inputPrecision = {}", precision.keyword()),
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
