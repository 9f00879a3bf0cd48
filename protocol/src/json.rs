//! Reading JSON that a person has typed.

use std::fmt;

use serde::de::DeserializeOwned;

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
        let mut message = full.rsplit_once(" at line ").map_or(&*full, |(message, _)| message).to_owned();
        let line = error.line().max(1);
        let line_text = text.lines().nth(line - 1).unwrap_or_default();
        // serde_json counts columns in bytes.
        let (before, rest) = line_text.split_at(line_text.floor_char_boundary(error.column().saturating_sub(1)));
        // Python's json module writes these, though JSON does not have them.
        if error.is_syntax() && (rest.starts_with("Infinity") || rest.starts_with("NaN")) {
            message = r#"JSON has no Infinity or NaN; write "inf", "-inf" or "nan", with the quotes"#.to_owned();
        }
        Self { message, line, column: before.chars().count() + 1 }
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for JsonError {}
