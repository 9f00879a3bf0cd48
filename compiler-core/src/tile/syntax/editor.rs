//! Helpers for an editor of IR.

use super::{Cursor, ops};

/// The name of each op that can be read, apart from the math functions, with a sentence on what it does.
pub fn op_summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    ops::all().map(|op| (op.name, op.summary))
}

/// `source` without its `loc(..)` annotations and `#loc` aliases, which change no code.
pub fn strip_locations(source: &str) -> String {
    source.split_inclusive('\n').filter_map(strip_line).collect()
}

/// `None` for a line that only defines a location.
fn strip_line(line: &str) -> Option<String> {
    let mut cursor = Cursor::new(line);
    let mut kept = String::new();
    let mut copied = 0;
    let mut alias = cursor;
    if alias.name('#').is_some()
        && alias.eat("=")
        && alias.sees("loc")
        && alias.skip_location().is_ok()
        && alias.is_done()
    {
        return None;
    }
    while !cursor.is_done() {
        let start = cursor.offset();
        if cursor.sees("loc(") {
            if cursor.skip_location().is_err() {
                break;
            }
            kept.push_str(line[copied..start as usize].trim_end());
            copied = cursor.span_from(start).end as usize;
        } else if cursor.sees("\"") {
            if cursor.string().is_err() {
                break;
            }
        } else if ['%', '@', '#', '^']
            .into_iter()
            .all(|sigil| cursor.name(sigil).is_none())
            && cursor.word().is_none()
        {
            cursor.advance(cursor.rest().ceil_char_boundary(1));
        }
    }
    Some(kept + &line[copied..])
}
