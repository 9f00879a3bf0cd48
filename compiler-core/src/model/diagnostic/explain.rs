//! What each diagnostic code means. The manual's page is the one source.

const MANUAL: &str = include_str!("../../../../docs/remarks.md");

/// A code's section of the manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    pub code: &'static str,
    /// The first line of `text`, which is a whole sentence or two.
    pub summary: &'static str,
    /// In Markdown, without the heading.
    pub text: &'static str,
}

/// Every code, in the manual's order.
pub fn explanations() -> impl Iterator<Item = Explanation> {
    MANUAL.split("\n#").filter_map(|section| {
        let (code, text) = section.strip_prefix("## `")?.split_once('`')?;
        let text = text.trim();
        Some(Explanation {
            code,
            summary: text.lines().next()?,
            text,
        })
    })
}

pub fn explain(code: &str) -> Option<Explanation> {
    explanations().find(|explanation| explanation.code == code)
}
