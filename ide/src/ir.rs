//! What can be told of IR from its lines, so that it works while the text is broken.

use tilescope_core::Span;

use crate::source::{Word, span};

/// What the names of values, functions, blocks, attributes and types start with.
pub(crate) const SIGILS: [char; 5] = ['%', '@', '^', '#', '!'];

/// Whether the start of a line ends in a comment or a string. Neither goes past its line.
pub(crate) fn ends_in_prose(line: &str) -> bool {
    let line = line.replace("\\\\", "").replace("\\\"", "");
    let mut outside_strings = line.split('"').step_by(2);
    outside_strings.any(|code| code.contains("//")) || line.matches('"').count() % 2 == 1
}

/// Where `word` is defined: the nearest place on or above its line, or else below, as aliases often are.
pub(crate) fn definition(text: &str, word: Word) -> Option<Span> {
    let in_name = |c: char| c.is_alphanumeric() || "_.$".contains(c) || SIGILS.contains(&c);
    let mut nearest = None;
    let mut line_start = 0;
    for line in text.split_inclusive('\n') {
        if line_start > word.span.start as usize && nearest.is_some() {
            break;
        }
        let mut places = line.match_indices(word.text).map(|(start, _)| start);
        let found = places.find(|&start| {
            let before = &line[..start];
            let after = &line[start + word.text.len()..];
            !before.ends_with(in_name) && !after.starts_with(in_name) && defines(before, after)
        });
        if let Some(start) = found.map(|start| line_start + start) {
            nearest = Some(span(start, start + word.text.len()));
        }
        line_start += line.len();
    }
    nearest
}

/// Whether a name that stands between these two parts of a line is being defined.
fn defines(before: &str, after: &str) -> bool {
    let only_names = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "%_:, \t".contains(c));
    let first_word = before.split_whitespace().next().unwrap_or_default();
    let is_result = only_names(before) && after.split_once(" = ").is_some_and(|(others, _)| only_names(others));
    let is_argument = after.starts_with(": ") && before.trim_end().chars().last().is_none_or(|c| "(,".contains(c));
    let is_function = first_word.ends_with(".func") && after.starts_with('(');
    !ends_in_prose(before) && (is_result || after.starts_with(" = ") || is_argument || is_function)
}

/// A value's name without its sigil or its result number.
pub(crate) fn bare(name: &str) -> &str {
    let name = name.trim_start_matches('%');
    name.split(['#', ':']).next().unwrap_or_default()
}
