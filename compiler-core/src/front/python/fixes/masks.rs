//! Edits of what a mask leaves in a tile.

use ruff_python_ast::{Expr, Stmt};

use super::text::Text;
use crate::{
    Edit, Span,
    diagnostic::remedy::{LaneSelection, ValueType},
    python::{evaluate::statement::last_name, span_of},
};

/// The functions that take a tile first, and that may also be its methods.
#[rustfmt::skip]
const COMBINERS: [&str; 12] = [
    "sum", "max", "min", "argmax", "argmin", "cumsum", "cumprod", "reduce", "associative_scan", "dot", "maximum",
    "minimum",
];

fn literal(value: f64, ty: &ValueType) -> String {
    match value {
        _ if value.is_infinite() => format!("float(\"{value}\")"),
        _ if ty.element.is_float() => format!("{value:?}"),
        _ => value.to_string(),
    }
}

pub(super) fn fill_with_zeros(text: &Text, load: Span, ty: &ValueType) -> Option<Edit> {
    let arguments = &text.call(load, &["load"])?.arguments;
    let is_free = arguments.find_argument_value("other", 2).is_none();
    text.add_argument(load, &format!("other={}", literal(0.0, ty)))
        .filter(|_| is_free)
}

pub(super) fn select_lanes(text: &Text, selection: &LaneSelection) -> Option<Edit> {
    let mask = text
        .call(selection.load, &["load"])?
        .arguments
        .find_argument_value("mask", 1)?;
    let made_here = || text.expression(selection.only_here?);
    let operand = operand_of(text, selection.user, selection.operand).or_else(made_here)?;
    let place = span_of(operand);
    let can_repeat = text.stays_in_scope(selection.load, place) && text.can_move(mask, place);
    let fill = literal(selection.fill, &selection.ty);
    can_repeat.then(|| {
        text.replace(
            operand,
            format!("{}.where({}, {}, {fill})", text.tl(), text.of(mask), text.of(operand)),
        )
    })
}

fn operand_of<'t>(text: &'t Text, user: Span, position: usize) -> Option<&'t Expr> {
    let call = match text.expression(user) {
        Some(Expr::BinOp(sides)) => return Some([&sides.left, &sides.right][position]),
        Some(Expr::Call(call)) => call,
        _ => {
            let update = text
                .statements_around(user)
                .first()
                .copied()
                .and_then(Stmt::as_aug_assign_stmt)?;
            return (position == 1).then_some(&update.value);
        }
    };
    let name = last_name(&call.func);
    if !COMBINERS.contains(&name) {
        return None;
    }
    match call.func.as_attribute_expr() {
        Some(method) if text.of(&method.value) != text.tl() => (position == 0).then_some(&method.value),
        _ => call
            .arguments
            .args
            .get(position)
            .filter(|argument| !argument.is_tuple_expr()),
    }
}
