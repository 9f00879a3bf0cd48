//! Completions: in IR, its ops and values; in Python, the names of `triton.language` and of Gluon.

use std::collections::BTreeMap;

use tilescope_core::Span;

use crate::python::library;
use crate::{Build, Source, ir};

#[derive(Debug)]
pub struct Completions {
    /// What an item replaces.
    pub span: Span,
    pub items: Vec<Completion>,
}

#[derive(Debug)]
pub struct Completion {
    pub label: String,
    pub kind: CompletionKind,
    /// A function's signature, an op's meaning, or a value's type.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CompletionKind {
    Function,
    Value,
}

pub fn completions(source: Source, builds: &[Build], offset: u32) -> Option<Completions> {
    if source.is_in_prose(offset) {
        return None;
    }
    let word = source.word_at(offset);
    if source.is_python() {
        let start = word.map_or(offset, |word| word.span.start);
        let items = members(source.owner_before(start)?.text);
        let span = Span { start, end: offset };
        return (!items.is_empty()).then_some(Completions { span, items });
    }
    let word = word?;
    let items = if word.text.starts_with('%') {
        values(builds)
    } else {
        ops()
    };
    Some(Completions { span: word.span, items })
}

fn members(module: &str) -> Vec<Completion> {
    let item = |(name, parameters): (&str, Option<String>)| Completion {
        label: name.to_owned(),
        kind: match parameters {
            Some(_) => CompletionKind::Function,
            None => CompletionKind::Value,
        },
        detail: parameters.map(|parameters| format!("{name}({parameters})")),
    };
    library::members(module).into_iter().map(item).collect()
}

fn values(builds: &[Build]) -> Vec<Completion> {
    let values = builds.iter().flat_map(|build| &build.kernel.values);
    let types = BTreeMap::from_iter(values.map(|value| (ir::bare(&value.name), &value.ty)));
    let item = |(name, ty): (&str, &String)| Completion {
        label: format!("%{name}"),
        kind: CompletionKind::Value,
        detail: Some(ty.clone()),
    };
    types.into_iter().map(item).collect()
}

fn ops() -> Vec<Completion> {
    let item = |(name, summary): (&str, &str)| Completion {
        label: name.to_owned(),
        kind: CompletionKind::Function,
        detail: Some(summary.to_owned()),
    };
    tilescope_core::op_summaries().map(item).collect()
}
