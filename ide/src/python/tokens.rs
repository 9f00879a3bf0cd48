//! Python's text as statements of names and punctuation.

use crate::source::{Word, span};

#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub word: Word<'a>,
    /// How many brackets are open around it. A bracket is outside itself.
    pub depth: usize,
}

impl Token<'_> {
    pub(crate) fn is(&self, text: &str) -> bool {
        self.word.text == text
    }

    pub(crate) fn is_name(&self) -> bool {
        self.word.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }
}

pub(crate) struct Statement<'a> {
    pub indent: usize,
    /// Never empty.
    pub tokens: Vec<Token<'a>>,
}

/// The length of the token that `rest` starts with, and whether it is a comment or a string that has not been closed.
fn next_token(rest: &str) -> (usize, bool) {
    let line = || rest.find('\n').unwrap_or(rest.len());
    let run_of = |is_in: fn(char) -> bool| rest.len() - rest.trim_start_matches(is_in).len();
    match rest.as_bytes() {
        [b'#', ..] => (line(), true),
        [b'"' | b'\'', ..] => string(rest),
        [b'\\', b'\n', ..] | [b'=' | b'!' | b'<' | b'>', b'=', ..] => (2, false),
        [b'\\', b'\r', b'\n', ..] => (3, false),
        _ => {
            let name = run_of(|c| c.is_alphanumeric() || c == '_');
            (name.max(rest.ceil_char_boundary(1)), false)
        }
    }
}

fn string(rest: &str) -> (usize, bool) {
    let is_long = rest.starts_with("\"\"\"") || rest.starts_with("'''");
    let quotes = &rest[..if is_long { 3 } else { 1 }];
    let mut characters = rest.char_indices().skip(quotes.len());
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' if !is_long => return (at, true),
            _ if rest[at..].starts_with(quotes) => return (at + quotes.len(), false),
            _ => {}
        }
    }
    (rest.len(), true)
}

pub(crate) fn ends_in_prose(mut text: &str) -> bool {
    let mut is_open = false;
    while !text.is_empty() {
        let length;
        (length, is_open) = next_token(text);
        text = &text[length..];
    }
    is_open
}

pub(crate) fn statements(text: &str) -> Vec<Statement<'_>> {
    let mut statements: Vec<Statement> = Vec::new();
    let mut depth = 0_usize;
    let mut line_start = 0;
    let mut starts_statement = true;
    let mut end = 0;
    while end < text.len() {
        let start = end;
        end += next_token(&text[start..]).0;
        let word = Word {
            text: &text[start..end],
            span: span(start, end),
        };
        match word.text {
            "\n" => {
                line_start = end;
                starts_statement |= depth == 0;
                continue;
            }
            skipped if skipped.starts_with(['#', '\\', '\u{feff}']) || skipped.trim().is_empty() => continue,
            // No bracket holds one of these, so any that are open were never closed.
            "def" | "class" if depth > 0 => {
                depth = 0;
                starts_statement = true;
            }
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        let token = Token { word, depth };
        match statements.last_mut().filter(|_| !starts_statement) {
            Some(statement) => statement.tokens.push(token),
            None => statements.push(Statement {
                indent: start - line_start,
                tokens: vec![token],
            }),
        }
        starts_statement = false;
        depth += usize::from(matches!(word.text, "(" | "[" | "{"));
    }
    statements
}
