//! The text in the editor, and the words in it.

use tilescope_core::{Language, Span};

use crate::{ir, python};

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub language: Language,
}

#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    pub text: &'a str,
    pub span: Span,
}

pub(crate) fn span(start: usize, end: usize) -> Span {
    Span {
        start: start as u32,
        end: end as u32,
    }
}

impl<'a> Source<'a> {
    /// The offset of a place as editors give it: a line and a column of UTF-16 units, both from 0. A place past the end
    /// of its line, or of the text, counts as that end.
    pub fn offset(self, line: u32, utf16_column: u32) -> u32 {
        let mut lines = self.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(line as usize).map(str::len).sum();
        let line = lines.next().unwrap_or_default().trim_end_matches(['\r', '\n']);
        let mut units = 0;
        let is_before = |c: &char| {
            units += c.len_utf16();
            units <= utf16_column as usize
        };
        let column: usize = line.chars().take_while(is_before).map(char::len_utf8).sum();
        (start + column) as u32
    }

    pub(crate) fn is_python(self) -> bool {
        self.language == Language::Python
    }

    pub(crate) fn before(self, offset: u32) -> &'a str {
        &self.text[..self.text.floor_char_boundary(offset as usize)]
    }

    /// The line that holds `offset`, without its end.
    pub(crate) fn line_at(self, offset: u32) -> Word<'a> {
        let start = self.before(offset).rfind('\n').map_or(0, |end| end + 1);
        let text = self.text[start..].lines().next().unwrap_or_default();
        Word {
            text,
            span: span(start, start + text.len()),
        }
    }

    /// The name that `offset` is in or just after, unless that is in a comment or a string.
    pub(crate) fn word_at(self, offset: u32) -> Option<Word<'a>> {
        let in_name = |c: char| c.is_alphanumeric() || c == '_' || (!self.is_python() && ".$".contains(c));
        let mut offset = self.before(offset).len();
        if !self.is_python() && self.text[offset..].starts_with(ir::SIGILS) && !self.text[..offset].ends_with(in_name) {
            offset += 1;
        }
        let mut before = self.text[..offset].trim_end_matches(in_name);
        if !self.is_python() {
            before = before.strip_suffix(ir::SIGILS).unwrap_or(before);
        }
        let end = self.text.len() - self.text[offset..].trim_start_matches(in_name).len();
        let word = Word {
            text: &self.text[before.len()..end],
            span: span(before.len(), end),
        };
        (!word.text.is_empty() && !self.is_in_prose(word.span.start)).then_some(word)
    }

    /// Whether `offset` is in a comment or a string.
    pub(crate) fn is_in_prose(self, offset: u32) -> bool {
        if self.is_python() {
            python::tokens::ends_in_prose(self.before(offset))
        } else {
            ir::ends_in_prose(&self.before(offset)[self.line_at(offset).span.start as usize..])
        }
    }

    /// The dotted name that ends with the dot just before `offset`: `tl` in `tl.load`, and `a.b` in `a.b.c`.
    pub(crate) fn owner_before(self, offset: u32) -> Option<Word<'a>> {
        let before = self.before(offset).strip_suffix('.')?;
        let start = before
            .trim_end_matches(|c: char| c.is_alphanumeric() || "_.".contains(c))
            .len();
        Some(Word {
            text: &before[start..],
            span: span(start, before.len()),
        })
    }
}
