//! The `loc(..)` annotations of IR, which say where in Python each op came from.
//!
//! The parser only notes their text. Few are ever asked for, and their aliases may be defined at the end of the file.
//! One that cannot be read is no error: its op then has no location.

mod files;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

pub use self::files::{LocatedFile, located_files};
use super::{Cursor, Parsed};
use crate::{Diagnostic, Location, Span, ir::MAX_NESTING};

/// The most text that one location may stand for. Each alias can double the one before it, or name itself.
const MOST_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Locations<'a> {
    /// The place of each op, argument and function that has a `loc(..)`, with its text.
    marks: Vec<(Span, &'a str)>,
    aliases: FxHashMap<&'a str, &'a str>,
    /// Triton up to 3.6 counts columns from 0, which shows in the 0 that it gives every function.
    counts_from_zero: bool,
}

/// One of the nested calls that a location stands for.
struct Frame {
    file: String,
    line: u32,
    column: u32,
    /// The variable that the statement there assigns.
    name: Option<String>,
}

/// Takes a `loc(..)` if one is next, and gives its text.
fn take<'a>(cursor: &mut Cursor<'a>) -> Parsed<Option<&'a str>> {
    let before = *cursor;
    cursor.skip_location()?;
    let span = cursor.span_from(before.offset());
    Ok(Some(&before.rest()[..(span.end - span.start) as usize]).filter(|text| !text.is_empty()))
}

impl<'a> Locations<'a> {
    /// Takes any `loc(..)` that is next, as that of what stands at `span`.
    pub(super) fn mark(&mut self, span: Span, cursor: &mut Cursor<'a>) -> Parsed<()> {
        self.marks.extend(take(cursor)?.map(|text| (span, text)));
        Ok(())
    }

    /// Takes `#name = loc(..)`, and says whether that was next.
    pub(super) fn define(&mut self, cursor: &mut Cursor<'a>) -> Parsed<bool> {
        let mut ahead = *cursor;
        let Some(name) = ahead.name('#').filter(|_| ahead.eat("=") && ahead.sees("loc")) else {
            return Ok(false);
        };
        *cursor = ahead;
        self.aliases.extend(take(cursor)?.map(|text| (name, text)));
        Ok(true)
    }

    /// To be called once the whole text has been read, with the place of its first function's name.
    pub(super) fn finish(&mut self, function: Option<Span>) {
        // An op with regions is marked after the ops within them.
        tiny_sort::stable::sort_by_key(&mut self.marks, |(span, _)| span.start);
        let frames = function.map(|span| self.frames_at(span)).unwrap_or_default();
        self.counts_from_zero = frames.first().is_some_and(|frame| frame.column == 0);
    }

    /// Gives each diagnostic and each label the location of the op that it points at.
    pub(crate) fn locate(&self, diagnostics: &mut [Diagnostic]) {
        if self.marks.is_empty() {
            return;
        }
        for diagnostic in diagnostics {
            diagnostic.location = self.at(diagnostic.span);
            for label in &mut diagnostic.labels {
                label.location = self.at(label.span);
            }
        }
    }

    /// A call into Triton's own library, such as `tl.sum`, is placed at the call.
    fn at(&self, span: Span) -> Option<Location> {
        let mut frames = self.frames_at(span);
        let innermost_own = frames.iter().position(|frame| !is_tritons_own(&frame.file));
        let outermost_first = frames.drain(innermost_own.unwrap_or(0)..).rev();
        outermost_first.fold(None, |caller, frame| {
            Some(Location {
                file: frame.file,
                line: frame.line,
                column: frame.column.saturating_add(self.counts_from_zero.into()).max(1),
                caller: caller.map(Box::new),
            })
        })
    }

    fn frames_at(&self, span: Span) -> Vec<Frame> {
        let after = self.marks.partition_point(|(marked, _)| marked.start <= span.start);
        let mark = self.marks[..after].last().filter(|(marked, _)| span.start < marked.end);
        mark.map(|(_, text)| self.frames(text)).unwrap_or_default()
    }

    /// Innermost first.
    fn frames(&self, text: &str) -> Vec<Frame> {
        let mut reader = Reader {
            aliases: &self.aliases,
            bytes_left: MOST_BYTES,
        };
        let mut frames = reader.annotation(text, 0).unwrap_or_default();
        frames.truncate(MAX_NESTING);
        frames
    }
}

/// Whether the file is in `triton.language` or in Gluon's `language`.
fn is_tritons_own(file: &str) -> bool {
    let file = file.replace('\\', "/");
    file.starts_with("language/")
        || ["triton/language/", "gluon/language/"]
            .iter()
            .any(|folder| file.contains(folder))
}

/// Each method gives the frames of what it reads, innermost first, or `None` if that is malformed or too large.
struct Reader<'l, 'a> {
    aliases: &'l FxHashMap<&'a str, &'a str>,
    bytes_left: usize,
}

impl Reader<'_, '_> {
    /// `loc(location)`
    fn annotation(&mut self, text: &str, depth: usize) -> Option<Vec<Frame>> {
        self.bytes_left = self.bytes_left.checked_sub(text.len())?;
        let mut cursor = Cursor::new(text);
        cursor.expect("loc").ok()?;
        self.in_parentheses(&mut cursor, depth)
    }

    fn in_parentheses(&mut self, cursor: &mut Cursor, depth: usize) -> Option<Vec<Frame>> {
        cursor.expect("(").ok()?;
        let frames = self.location(cursor, depth + 1)?;
        cursor.eat(")").then_some(frames)
    }

    fn location(&mut self, cursor: &mut Cursor, depth: usize) -> Option<Vec<Frame>> {
        if depth > 2 * MAX_NESTING {
            None
        } else if let Some(alias) = cursor.name('#') {
            let text = self.aliases.get(alias);
            text.map_or(Some(Vec::new()), |text| self.annotation(text, depth))
        } else if cursor.eat("unknown") {
            Some(Vec::new())
        } else if cursor.eat("callsite") {
            self.call(cursor, depth)
        } else if cursor.eat("fused") {
            self.fused(cursor, depth)
        } else {
            let text = cursor.string().ok()?;
            if cursor.eat(":") {
                in_file(text, cursor)
            } else {
                self.named(text, cursor, depth)
            }
        }
    }

    /// `(callee at caller)`
    fn call(&mut self, cursor: &mut Cursor, depth: usize) -> Option<Vec<Frame>> {
        cursor.expect("(").ok()?;
        let mut frames = self.location(cursor, depth + 1)?;
        cursor.expect("at").ok()?;
        frames.extend(self.location(cursor, depth + 1)?);
        cursor.eat(")").then_some(frames)
    }

    /// `<metadata>[location, ..]`, of an op that stands for several. The first that names a file is taken.
    fn fused(&mut self, cursor: &mut Cursor, depth: usize) -> Option<Vec<Frame>> {
        if cursor.sees("<") {
            cursor.skip_brackets("<", ">").ok()?;
        }
        cursor.expect("[").ok()?;
        let mut parts = Vec::new();
        while !cursor.list_ends("]", parts.is_empty()).ok()? {
            parts.push(self.location(cursor, depth + 1)?);
        }
        Some(parts.into_iter().find(|frames| !frames.is_empty()).unwrap_or_default())
    }

    /// What follows the name in `"name"` or `"name"(location)`.
    fn named(&mut self, name: String, cursor: &mut Cursor, depth: usize) -> Option<Vec<Frame>> {
        if !cursor.sees("(") {
            return Some(Vec::new());
        }
        let mut frames = self.in_parentheses(cursor, depth)?;
        // A name round a call is that of the caller's variable.
        if let [only] = &mut frames[..] {
            only.name.get_or_insert(name);
        }
        Some(frames)
    }
}

/// What follows `"file":` in `"file":12:8`, or in a range such as `"file":12:8 to 14:3` or `"file":12:8 to :20`.
fn in_file(file: String, cursor: &mut Cursor) -> Option<Vec<Frame>> {
    let line = cursor.unsigned().ok()?;
    let column = if cursor.eat(":") { cursor.unsigned().ok()? } else { 1 };
    if cursor.eat("to") {
        if !cursor.sees(":") {
            cursor.unsigned().ok()?;
        }
        cursor.expect(":").ok()?;
        cursor.unsigned().ok()?;
    }
    let frame = Frame {
        file,
        line,
        column,
        name: None,
    };
    Some(Vec::from_iter((line > 0).then_some(frame)))
}
