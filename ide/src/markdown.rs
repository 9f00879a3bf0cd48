//! Markdown that shows any text as it is.

/// A Markdown code block that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(most_backticks(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// The same within a line.
pub fn code_span(text: &str) -> String {
    let text = text.replace('\n', " ");
    match most_backticks(&text) {
        0 => format!("`{text}`"),
        run => format!("{fence} {text} {fence}", fence = "`".repeat(run + 1)),
    }
}

fn most_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// The same outside code.
pub fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]))
        .collect()
}
