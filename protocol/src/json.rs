//! Reading JSON that a person has typed.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::error::Category;

/// A mistake in JSON, at its place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JsonError {
    pub message: String,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
}

/// Reads `text`, which may start with a byte-order mark.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, JsonError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    serde_json::from_str(text).map_err(|error| JsonError::new(&error, text))
}

impl JsonError {
    fn new(error: &serde_json::Error, text: &str) -> Self {
        let full = error.to_string();
        let said = full.rsplit_once(" at line ").map_or(&*full, |(message, _)| message);
        let line = error.line().max(1);
        let line_text = text.lines().nth(line - 1).unwrap_or_default();
        // serde_json counts columns in bytes.
        let (before, rest) = line_text.split_at(line_text.floor_char_boundary(error.column().saturating_sub(1)));
        let message = match error.classify() {
            Category::Eof => "the text ends before the JSON does".to_owned(),
            Category::Syntax => usual_slip(rest).unwrap_or(said).to_owned(),
            Category::Data | Category::Io => mismatch(said).unwrap_or_else(|| said.to_owned()),
        };
        Self {
            message,
            line,
            column: before.chars().count() + 1,
        }
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for JsonError {}

/// Puts in JSON's own terms what serde says of a value of the wrong kind, such as
/// "invalid type: integer `1`, expected a sequence".
fn mismatch(said: &str) -> Option<String> {
    let (complaint, expected) = said.rsplit_once(", expected ")?;
    if let Some(length) = complaint.strip_prefix("invalid length ") {
        return Some(format!("found a list of {length}, expected {expected}"));
    }
    let strip = |text, prefixes: &[&str]| prefixes.iter().find_map(|prefix| str::strip_prefix(text, prefix));
    let found = strip(complaint, &["invalid type: ", "invalid value: ", "unknown variant "])?;
    let found = strip(found, &["integer ", "floating point ", "boolean ", "string "]).unwrap_or(found);
    let plain = |words| match words {
        "sequence" | "a sequence" => "a list",
        "map" | "a map" => "an object",
        "u32" | "u64" => "a count, written in digits alone",
        "unit" => "null",
        _ if str::starts_with(words, "struct ") => "an object",
        _ => words,
    };
    Some(format!("found {}, expected {}", plain(found), plain(expected)))
}

/// What people and Python write where JSON's syntax breaks off at `rest`.
fn usual_slip(rest: &str) -> Option<&'static str> {
    let starts = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    Some(if starts(&["Infinity", "NaN"]) {
        r#"JSON has no Infinity or NaN; write "inf", "-inf" or "nan", with the quotes"#
    } else if starts(&["//", "/*", "#"]) {
        "JSON has no comments"
    } else if starts(&["```"]) {
        "this is a Markdown fence; remove it and its partner"
    } else if starts(&["'", "“", "True", "False", "None"]) {
        r#"JSON has plain "double quotes", `true`, `false` and `null`; from Python, write it with `json.dump`"#
    } else {
        return None;
    })
}
