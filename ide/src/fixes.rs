//! Which fixes to offer at a place, and the comment that silences a diagnostic.

use tilescope_core::{Diagnostic, Severity, Span};

use crate::Source;

const ALLOW: &str = "tilescope: allow(";

/// Those of `diagnostics` that are on the lines of `selection`, each with its position among them all.
pub fn diagnostics_near<'d>(
    source: Source,
    diagnostics: &'d [Diagnostic],
    selection: Span,
) -> impl Iterator<Item = (usize, &'d Diagnostic)> + use<'d> {
    let start = source.line_at(selection.start).span.start;
    let end = source.line_at(selection.end).span.end;
    let numbered = diagnostics.iter().enumerate();
    numbered.filter(move |(_, found)| found.span.start <= end && start <= found.span.end)
}

#[derive(Debug, PartialEq)]
pub struct Insertion {
    pub offset: u32,
    pub text: String,
}

/// What makes the line of `diagnostic` allow its code. An error cannot be allowed, and some lines cannot take a comment.
pub fn allow_on_line(source: Source, diagnostic: &Diagnostic) -> Option<Insertion> {
    // A denied warning is an error too, but keeps its kind.
    if diagnostic.severity == Severity::Error && diagnostic.kind.is_none() {
        return None;
    }
    let code = &diagnostic.code;
    let line = source.line_at(diagnostic.span.start);
    if let Some(at) = line.text.find(ALLOW) {
        return Some(Insertion {
            offset: line.span.start + (at + ALLOW.len()) as u32,
            text: format!("{code}, "),
        });
    }
    // Only a long string goes on past the end of its line.
    let is_continued = line.text.ends_with('\\') || {
        let through_line_end = source.text[line.span.end as usize..].find('\n');
        through_line_end.is_some_and(|rest| source.is_in_prose(line.span.end + rest as u32 + 1))
    };
    let marker = if source.is_python() { "#" } else { "//" };
    (!is_continued).then(|| Insertion {
        offset: line.span.end,
        text: format!("  {marker} {ALLOW}{code})"),
    })
}
