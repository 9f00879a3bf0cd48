//! Code actions: the compiler's fixes, the comment that allows a code, and opening a kernel in the playground.

use std::collections::HashMap;

use lsp_types::{CodeAction, CodeActionKind, CodeActionParams, Command, TextEdit, WorkspaceEdit};
use serde_json::json;
use tilescope_core::{Change, Diagnostic, Span};

use super::convert::{self, Ranges};
use super::document::Document;

/// Its arguments are a file's URI and, optionally, a position in the kernel to open.
pub(super) const OPEN_IN_PLAYGROUND: &str = "tilescope.openInPlayground";

pub(super) fn code_actions(
    document: &Document,
    diagnostics: &[Diagnostic],
    has_kernels: bool,
    asked: &CodeActionParams,
) -> Vec<CodeAction> {
    let selection = Span {
        start: document.offset(asked.range.start),
        end: document.offset(asked.range.end),
    };
    let ranges = Ranges::new(&document.text);
    let near = tilescope_ide::diagnostics_near(document.source(), diagnostics, selection);
    let near = Vec::from_iter(near.map(|(_, diagnostic)| diagnostic));
    let quick_fix = |diagnostic: &Diagnostic, title: String, edits: Vec<TextEdit>| CodeAction {
        title,
        kind: Some(CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![convert::diagnostic(document, &ranges, diagnostic)]),
        edit: Some(WorkspaceEdit::new(HashMap::from([(document.uri.clone(), edits)]))),
        ..CodeAction::default()
    };

    let mut actions = Vec::new();
    for diagnostic in &near {
        // The other fixes change options, which are the launch's to set.
        for fix in &diagnostic.fixes {
            if let Change::Edits(edits) = &fix.change {
                let edits = edits
                    .iter()
                    .map(|edit| TextEdit::new(ranges.of(edit.span), edit.text.clone()));
                actions.push(quick_fix(diagnostic, fix.title.clone(), edits.collect()));
            }
        }
    }
    for diagnostic in near.iter().filter(|diagnostic| convert::is_shown(diagnostic)) {
        if let Some(insertion) = tilescope_ide::allow_on_line(document.source(), diagnostic) {
            let at = ranges.position(insertion.offset);
            let edit = TextEdit::new(lsp_types::Range::new(at, at), insertion.text);
            let title = format!("Allow `{}` on this line", diagnostic.code);
            actions.push(quick_fix(diagnostic, title, vec![edit]));
        }
    }
    actions.dedup_by(|a, b| a.title == b.title && a.edit == b.edit);
    if has_kernels {
        let title = "Open in the Tilescope playground".to_owned();
        let arguments = vec![json!(document.uri), json!(asked.range.start)];
        actions.push(CodeAction {
            command: Some(Command::new(title.clone(), OPEN_IN_PLAYGROUND.into(), Some(arguments))),
            title,
            kind: Some(CodeActionKind::SOURCE),
            ..CodeAction::default()
        });
    }
    if let Some(only) = &asked.context.only {
        actions.retain(|action| action.kind.as_ref().is_some_and(|kind| only.contains(kind)));
    }
    actions
}
