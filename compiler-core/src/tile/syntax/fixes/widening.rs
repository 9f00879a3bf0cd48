//! Edits that compute offsets in i64.

use super::text::{Text, spelled};
use crate::{
    Edit, Scalar, Span,
    diagnostic::remedy::{ValueType, WidenedOp},
};

pub(super) fn widen(text: Text, ops: &[WidenedOp]) -> Option<Vec<Edit>> {
    let stem = text.fresh_name("wide");
    let mut edits = Vec::new();
    for op in ops {
        match op {
            WidenedOp::AddPtr(span) => edits.push(retype_offsets(text, *span)?),
            WidenedOp::Extension { span, ty } => edits.push(make_a_move(text, *span, ty)?),
            WidenedOp::Arithmetic { span, narrow } => widen_arithmetic(text, *span, narrow, &stem, &mut edits)?,
        }
    }
    tiny_sort::stable::sort_by_key(&mut edits, |edit| edit.span);
    Some(edits)
}

fn retyped(span: Span) -> Edit {
    Edit {
        span,
        text: "i64".into(),
    }
}

/// The offsets' type is the last of a `tt.addptr`'s inputs. Its pointers may be to i32 too.
fn retype_offsets(text: Text, add_ptr: Span) -> Option<Edit> {
    let mut inputs = text.signature(add_ptr);
    if let Some(arrow) = text.get(inputs).find("->") {
        inputs.end = inputs.start + arrow as u32;
    }
    text.element_types(inputs, "i32").last().map(retyped)
}

/// An extension that has nothing left to do stays as a move, so that its users need not change.
fn make_a_move(text: Text, extension: Span, ty: &ValueType) -> Option<Edit> {
    let [(_, result), (_, input), ..] = text.names(extension)[..] else {
        return None;
    };
    let ty = spelled(ty);
    Some(Edit {
        span: extension,
        text: format!("{result} = arith.bitcast {input} : {ty} to {ty}"),
    })
}

/// Extends each narrow operand on a line before the op, under a name that starts with `stem`.
fn widen_arithmetic(
    text: Text,
    op: Span,
    narrow: &[Option<ValueType>],
    stem: &str,
    edits: &mut Vec<Edit>,
) -> Option<()> {
    let names = text.names(op);
    let (&(result_span, result), operands) = names.split_first()?;
    let types: Vec<Edit> = text.element_types(text.signature(op), "i32").map(retyped).collect();
    if operands.len() != narrow.len() || types.is_empty() {
        return None;
    }
    let mut extensions = String::new();
    for (&(span, name), ty) in operands.iter().zip(narrow) {
        let Some(ty) = ty.as_ref().map(spelled) else { continue };
        let widened = format!("{stem}{}", edits.len());
        let wide_type = ty.with_elem(Scalar::I64);
        extensions += &format!(
            "{widened} = arith.extsi {name} : {ty} to {wide_type}{}",
            text.line_break(op)
        );
        edits.push(Edit { span, text: widened });
    }
    edits.push(Edit {
        span: result_span,
        text: extensions + result,
    });
    edits.extend(types);
    Some(())
}
