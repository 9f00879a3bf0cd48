//! Edits that keep threads, programs or the autotuner's launches from undoing each other's work.

use ruff_python_ast::{Expr, Operator};

use super::text::{Text, insertion};
use crate::{Edit, Span, diagnostic::remedy::Protection, python::span_of};

pub(super) fn add_barrier(text: &Text, before: Span) -> Option<Edit> {
    let start = span_of(text.statements_around(before).first()?).start;
    let earlier = &text.source()[..start as usize];
    let lines = earlier.trim_end_matches([' ', '\t']).strip_suffix('\n')?;
    let line_break = &earlier[lines.trim_end_matches('\r').len()..];
    Some(insertion(start, format!("{}.debug_barrier(){line_break}", text.tl())))
}

/// Turns `store(p, load(p) + x)` into `atomic_add(p, x)`.
pub(super) fn add_atomically(text: &Text, store: Span, sum: Span, addend: usize) -> Option<Vec<Edit>> {
    let call = text.call(store, &["store"])?;
    let stored = call.arguments.args.get(1)?;
    let addend = text.sides(sum, Operator::Add)?[addend];
    let is_plain = call.arguments.args.len() <= 3
        && call
            .arguments
            .keywords
            .iter()
            .all(|it| it.arg.as_deref() == Some("mask"));
    (is_plain && text.can_move(addend, store)).then(|| {
        vec![
            text.replace(&call.func, format!("{}.atomic_add", text.tl())),
            text.replace(stored, text.of(addend).to_owned()),
        ]
    })
}

pub(super) fn protect(text: &Text, protection: &Protection) -> Option<Edit> {
    let Protection {
        decorator,
        keyword,
        parameter,
    } = protection;
    let arguments = &text.expression(*decorator)?.as_call_expr()?.arguments;
    match arguments.find_keyword(keyword).map(|keyword| &keyword.value) {
        None => text.add_argument(*decorator, &format!("{keyword}=[\"{parameter}\"]")),
        Some(none @ Expr::NoneLiteral(_)) => Some(text.replace(none, format!("[\"{parameter}\"]"))),
        Some(list @ Expr::List(items)) => {
            let separator = if items.is_empty() { "" } else { ", " };
            Some(insertion(
                span_of(list).start + 1,
                format!("\"{parameter}\"{separator}"),
            ))
        }
        Some(_) => None,
    }
}
