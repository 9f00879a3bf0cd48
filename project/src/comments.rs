//! The comment that silences a code on its line.

use tilescope_core::{Diagnostic, Severity};

/// Whether the line of `text` on which a warning or a remark starts has a comment that allows its code.
pub fn is_allowed_by_comment(diagnostic: &Diagnostic, text: &str) -> bool {
    let line = line_at(text, diagnostic.span.start as usize);
    diagnostic.severity != Severity::Error && allowed_by_comment(line).any(|code| code == diagnostic.code)
}

fn line_at(text: &str, offset: usize) -> &str {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default()
}

/// The codes in a comment such as `# tilescope: allow(narrow-access, offset-overflow)`.
fn allowed_by_comment(line: &str) -> impl Iterator<Item = &str> {
    let list = line
        .split_once("tilescope: allow(")
        .filter(|(before, _)| before.contains('#') || before.contains("//"))
        .and_then(|(_, rest)| rest.split_once(')'))
        .map_or("", |(list, _)| list);
    list.split(',').map(str::trim)
}
