//! Places in the source text.

use line_index::{TextSize, WideEncoding};
use serde::{Deserialize, Serialize};

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    pub line: u32,
    /// In characters.
    pub column: u32,
    /// In UTF-16 code units, as browsers count.
    pub utf16_column: u32,
}

/// Turns byte offsets into lines and columns.
pub struct LineIndex<'a> {
    source: &'a str,
    lines: line_index::LineIndex,
}

impl<'a> LineIndex<'a> {
    pub fn new(source: &'a str) -> Self {
        Self {
            source,
            lines: line_index::LineIndex::new(source),
        }
    }

    /// An offset within a character counts as its start, and one past the end as the end.
    pub fn position(&self, offset: u32) -> Position {
        let offset = self.source.floor_char_boundary(offset as usize);
        let place = self.lines.line_col(TextSize::new(offset as u32));
        let column = |encoding| self.lines.to_wide(encoding, place).map_or(place.col, |wide| wide.col) + 1;
        Position {
            line: place.line + 1,
            column: column(WideEncoding::Utf32),
            utf16_column: column(WideEncoding::Utf16),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_offset_has_the_position_that_counting_gives() {
        let source = "größe ≤ 16 🙂 and a tail of more than one chunk\r\n\n🙂🙂x\ry\n\u{feff}é";
        let index = LineIndex::new(source);
        for offset in 0..source.len() + 3 {
            let before = &source[..source.floor_char_boundary(offset)];
            let in_line = before.rsplit('\n').next().unwrap();
            let expected = Position {
                line: before.matches('\n').count() as u32 + 1,
                column: in_line.chars().count() as u32 + 1,
                utf16_column: in_line.encode_utf16().count() as u32 + 1,
            };
            assert_eq!(index.position(offset as u32), expected, "at {offset}");
        }
    }
}
