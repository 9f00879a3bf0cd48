//! Edits of what a mask leaves in a tile.

use super::text::{Text, spelled};
use crate::{
    Edit, Scalar, Span,
    diagnostic::remedy::{LaneSelection, ValueType},
    syntax::spelling::element,
};

fn constant(name: &str, value: f64, ty: &ValueType) -> String {
    let number = element(ty.element, ty.element.encode(value));
    format!("{name} = arith.constant dense<{number}> : {}", spelled(ty))
}

/// The names after the op's `=`.
fn operands(text: Text<'_>, op: Span) -> Option<Vec<(Span, &str)>> {
    let start = op.start + text.get(op).find('=')? as u32;
    Some(text.names(Span { start, ..op }))
}

pub(super) fn fill_with_zeros(text: Text, load: Span, ty: &ValueType) -> Option<Vec<Edit>> {
    let [_, (mask_span, mask)] = operands(text, load).filter(|_| !text.get(load).contains('"'))?[..] else {
        return None;
    };
    let zeros = text.fresh_name("zeros");
    let passed = Edit {
        span: mask_span,
        text: format!("{mask}, {zeros}"),
    };
    Some(vec![text.insert_before(load, &[constant(&zeros, 0.0, ty)]), passed])
}

pub(super) fn select_lanes(text: Text, selection: &LaneSelection) -> Option<Vec<Edit>> {
    let LaneSelection { load, user, ty, .. } = selection;
    let (_, mask) = *operands(text, *load)?.get(1)?;
    let (operand_span, operand) = *operands(text, *user)?.get(selection.operand)?;
    let stem = text.fresh_name("live");
    let mask_type = spelled(&ValueType {
        element: Scalar::I1,
        ..ty.clone()
    });
    let lines = [
        constant(&format!("{stem}_fill"), selection.fill, ty),
        format!(
            "{stem} = arith.select {mask}, {operand}, {stem}_fill : {mask_type}, {}",
            spelled(ty)
        ),
    ];
    let replaced = Edit {
        span: operand_span,
        text: stem,
    };
    Some(vec![text.insert_before(*user, &lines), replaced])
}
