//! Edits of a `tt.dot`.

use super::text::Text;
use crate::{Edit, Scalar, Span};

/// In `%d = tt.dot %a, %b, %c, inputPrecision = tf32 {..} : ..`, replaces or adds the clause after the operands.
pub(super) fn set_precision(source: &str, dot: Span, precision: &str) -> Option<Edit> {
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
        text: format!(", inputPrecision = {precision}"),
    })
}

/// Converts the accumulator on its way into the dot, and the result on its way out.
pub(super) fn convert_accumulator(text: Text, dot: Span, required: Scalar, given: Scalar) -> Option<Edit> {
    let is_generic_form = text.get(dot).contains('"');
    if !(given.is_float() && required.is_float()) || given.bits() <= 8 || is_generic_form {
        return None;
    }
    let [(_, result), (_, a), (_, b), (accumulator_span, accumulator)] = text.names(dot)[..] else {
        return None;
    };
    let after_operands = Span {
        start: accumulator_span.end,
        ..dot
    };
    // Whatever follows the operands, such as the input precision, stays as it was written.
    let (clauses, given_type) = text.get(after_operands).rsplit_once("->")?;
    let given_type = given_type.trim();
    let required_type = given_type.replacen(&format!("x{given}"), &format!("x{required}"), 1);
    if required_type == given_type {
        return None;
    }
    let stem = text.fresh_name(&format!("{required}_0"));
    let [into, back] = if given.bits() < required.bits() {
        ["extf", "truncf"]
    } else {
        ["truncf", "extf"]
    };
    let lines = [
        format!("{stem}_in = arith.{into} {accumulator} : {given_type} to {required_type}"),
        format!("{stem}_out = tt.dot {a}, {b}, {stem}_in{clauses}-> {required_type}"),
        format!("{result} = arith.{back} {stem}_out : {required_type} to {given_type}"),
    ];
    Some(Edit {
        span: dot,
        text: lines.join(&text.line_break(dot)),
    })
}
