//! Our plain data as the protocol's types.

use lsp_types::{
    CompletionItem, CompletionItemKind, DiagnosticRelatedInformation, DiagnosticSeverity, HoverContents, InlayHint,
    InlayHintTooltip, Location, MarkupContent, MarkupKind, NumberOrString, Position, Range, TextEdit,
};
use tilescope_core::{Diagnostic, Label, LineIndex, RemarkKind, Severity, Span};
use tilescope_ide::{Build, Completion, CompletionKind, DotHint};

use super::document::Document;

/// Turns spans into the protocol's ranges, which count lines and UTF-16 units from 0.
pub(super) struct Ranges<'a>(LineIndex<'a>);

impl<'a> Ranges<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self(LineIndex::new(text))
    }

    pub(super) fn position(&self, offset: u32) -> Position {
        let position = self.0.position(offset);
        Position::new(position.line - 1, position.utf16_column - 1)
    }

    pub(super) fn of(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }
}

/// A remark that only describes is left to the playground: an editor would mark every line.
pub(super) fn is_shown(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity != Severity::Remark || diagnostic.kind == Some(RemarkKind::Missed)
}

pub(super) fn diagnostic(document: &Document, ranges: &Ranges, diagnostic: &Diagnostic) -> lsp_types::Diagnostic {
    let severity = match diagnostic.severity {
        Severity::Error => DiagnosticSeverity::ERROR,
        Severity::Warning => DiagnosticSeverity::WARNING,
        Severity::Remark => DiagnosticSeverity::HINT,
    };
    let mut lines = vec![diagnostic.message.clone()];
    lines.extend(diagnostic.location.iter().map(|location| format!("at {location}")));
    lines.extend_from_slice(&diagnostic.notes);
    let related = |label: &Label| DiagnosticRelatedInformation {
        location: Location::new(document.uri.clone(), ranges.of(label.span)),
        message: label.message.clone(),
    };
    let labels = Vec::from_iter(diagnostic.labels.iter().map(related));
    // A loop or a function spans its whole body, and only its first line is underlined.
    let mut range = ranges.of(diagnostic.span);
    if range.end.line > range.start.line {
        range.end = ranges.position(document.source().offset(range.start.line, u32::MAX));
    }
    lsp_types::Diagnostic {
        code: Some(NumberOrString::String(diagnostic.code.to_string())),
        related_information: (!labels.is_empty()).then_some(labels),
        ..plain_diagnostic(range, severity, lines.join("\n"))
    }
}

pub(super) fn plain_diagnostic(range: Range, severity: DiagnosticSeverity, message: String) -> lsp_types::Diagnostic {
    lsp_types::Diagnostic {
        range,
        severity: Some(severity),
        source: Some("tilescope".into()),
        message,
        ..lsp_types::Diagnostic::default()
    }
}

pub(super) fn hover(document: &Document, builds: &[Build], position: Position) -> Option<lsp_types::Hover> {
    let hover = tilescope_ide::hover(document.source(), builds, document.offset(position))?;
    Some(lsp_types::Hover {
        range: Some(Ranges::new(&document.text).of(hover.span)),
        contents: HoverContents::Markup(MarkupContent {
            kind: MarkupKind::Markdown,
            value: hover.contents.join("\n\n"),
        }),
    })
}

pub(super) fn completions(document: &Document, builds: &[Build], position: Position) -> Option<Vec<CompletionItem>> {
    let found = tilescope_ide::completions(document.source(), builds, document.offset(position))?;
    let range = Ranges::new(&document.text).of(found.span);
    let item = |Completion { label, kind, detail }| CompletionItem {
        text_edit: Some(TextEdit::new(range, label.clone()).into()),
        kind: Some(match kind {
            CompletionKind::Function => CompletionItemKind::FUNCTION,
            CompletionKind::Value => CompletionItemKind::VARIABLE,
        }),
        label,
        detail,
        ..CompletionItem::default()
    };
    Some(found.items.into_iter().map(item).collect())
}

pub(super) fn inlay_hints(document: &Document, builds: &[Build], shown: Range) -> Vec<InlayHint> {
    let ranges = Ranges::new(&document.text);
    let inlay_hint = |hint: DotHint| {
        let label = match hint.triton {
            Some(tritons) => format!("{} (Triton: {tritons})", hint.instruction),
            None => hint.instruction,
        };
        InlayHint {
            position: ranges.position(hint.span.end),
            label: label.into(),
            tooltip: Some(InlayHintTooltip::String(hint.request)),
            padding_left: Some(true),
            padding_right: None,
            kind: None,
            text_edits: None,
            data: None,
        }
    };
    let hints = tilescope_ide::dot_hints(&document.text, builds)
        .into_iter()
        .map(inlay_hint);
    hints
        .filter(|hint| (shown.start..=shown.end).contains(&hint.position))
        .collect()
}
