//! Files that carry their own expected diagnostics, in MLIR's conventions.

use regex_lite::Regex;

use super::{Change, Diagnostic, LineIndex, Severity, Span};

/// The line that separates a file's parts.
const SEPARATOR: &str = "// -----";

/// Calls `check` on each part of `source` between `// -----` lines, and gives the diagnostics their places in the whole.
pub fn check_each_part(source: &str, mut check: impl FnMut(&str) -> Vec<Diagnostic>) -> Vec<Diagnostic> {
    let separators = lines(source).filter(|(_, line)| line.trim_start_matches('\u{feff}').trim() == SEPARATOR);
    let ends = separators
        .map(|(start, line)| (start, start + line.len()))
        .chain([(source.len(), source.len())]);
    let mut start = 0;
    let mut diagnostics = Vec::new();
    for (end, next) in ends {
        let part = &source[start..end];
        // A licence or a `RUN:` line often stands alone before the first separator.
        let is_blank = part
            .lines()
            .map(str::trim)
            .all(|line| line.is_empty() || line.starts_with("//"));
        if !is_blank || part.len() == source.len() {
            diagnostics.extend(
                check(part)
                    .into_iter()
                    .map(|diagnostic| moved(diagnostic, start as u32)),
            );
        }
        start = next;
    }
    diagnostics
}

/// Each line, with its end, and where it starts.
fn lines(source: &str) -> impl Iterator<Item = (usize, &str)> {
    source.split_inclusive('\n').scan(0, |next, line| {
        Some((std::mem::replace(next, *next + line.len()), line))
    })
}

fn moved(mut diagnostic: Diagnostic, distance: u32) -> Diagnostic {
    let edits = diagnostic.fixes.iter_mut().flat_map(|fix| match &mut fix.change {
        Change::Edits(edits) => &mut edits[..],
        _ => &mut [],
    });
    let labels = diagnostic.labels.iter_mut().map(|label| &mut label.span);
    for span in edits
        .map(|edit| &mut edit.span)
        .chain(labels)
        .chain([&mut diagnostic.span])
    {
        (span.start, span.end) = (span.start + distance, span.end + distance);
    }
    diagnostic
}

/// Compares `diagnostics` with the comments in `source`, and returns an error for each difference.
///
/// A comment is `expected-error`, `-warning`, `-remark` or `-note`; then perhaps `-re`; then perhaps a place, which is
/// `@+N`, `@-N`, `@above`, `@below` or `@unknown`; then `{{text}}`, which must occur in the message or the code. With
/// `-re`, a `{{pattern}}` within the text is a regular expression. A note is a diagnostic's note or label.
///
/// Every error and warning must be expected. Remarks and notes need not be, since nearly every line gets some.
pub fn verify_diagnostics(source: &str, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let index = LineIndex::new(source);
    let mut produced: Vec<Produced> = diagnostics
        .iter()
        .flat_map(|found| Produced::all(found, &index))
        .collect();
    tiny_sort::stable::sort_by_key(&mut produced, |item| item.line);
    let (mut expectations, mut failures) = read_expectations(source);
    // A short text may suit a message that a longer one needs.
    tiny_sort::stable::sort_by_key(&mut expectations, |expectation| {
        std::cmp::Reverse(expectation.text.len())
    });
    for expectation in expectations {
        let first = expectation
            .line
            .map_or(0, |line| produced.partition_point(|item| item.line < line));
        let mut nearby = produced[first..]
            .iter_mut()
            .take_while(|item| expectation.line.is_none_or(|l| l == item.line));
        match nearby.find(|item| expectation.accepts(item)) {
            Some(item) => item.claimed = true,
            None => {
                let message = format!(
                    "expected {} \"{}\" was not produced",
                    expectation.kind, expectation.text
                );
                failures.push(Diagnostic::error("missing-diagnostic", expectation.span, message));
            }
        }
    }
    for item in produced
        .iter()
        .filter(|item| !item.claimed && matches!(item.kind, "error" | "warning"))
    {
        let message = format!("unexpected {}: {}", item.kind, item.text);
        failures.push(Diagnostic::error("unexpected-diagnostic", item.span, message));
    }
    tiny_sort::stable::sort_by_key(&mut failures, |failure| failure.span);
    failures
}

/// A diagnostic, or one of its notes.
struct Produced {
    kind: &'static str,
    span: Span,
    line: i64,
    text: String,
    claimed: bool,
}

impl Produced {
    fn all(diagnostic: &Diagnostic, index: &LineIndex) -> Vec<Self> {
        let new = |kind, span: Span, text| Self {
            kind,
            span,
            line: index.position(span.start).line.into(),
            text,
            claimed: false,
        };
        let kind = match diagnostic.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Remark => "remark",
        };
        let mut all = vec![new(
            kind,
            diagnostic.span,
            format!("{} [{}]", diagnostic.message, diagnostic.code),
        )];
        all.extend(
            diagnostic
                .labels
                .iter()
                .map(|label| new("note", label.span, label.message.clone())),
        );
        all.extend(
            diagnostic
                .notes
                .iter()
                .map(|note| new("note", diagnostic.span, note.clone())),
        );
        all
    }
}

struct Expectation<'a> {
    kind: &'a str,
    span: Span,
    /// Absent if any line will do.
    line: Option<i64>,
    text: &'a str,
    pattern: Option<Regex>,
}

impl Expectation<'_> {
    fn accepts(&self, item: &Produced) -> bool {
        let matches = || {
            self.pattern
                .as_ref()
                .map_or_else(|| item.text.contains(self.text), |p| p.is_match(&item.text))
        };
        !item.claimed && item.kind == self.kind && matches()
    }
}

/// With an error for each comment that is malformed.
fn read_expectations(source: &str) -> (Vec<Expectation<'_>>, Vec<Diagnostic>) {
    let start = Regex::new(r"expected-(error|warning|remark|note)(-re)?\s*[@{]").expect("the pattern is valid");
    let marked: Vec<_> = lines(source)
        .map(|(offset, line)| (offset, line, start.captures(line)))
        .collect();
    // `@above` and `@below` pass over other expectations.
    let plain: Vec<i64> = marked
        .iter()
        .zip(1..)
        .filter(|(line, _)| line.2.is_none())
        .map(|(_, number)| number)
        .collect();
    let mut expectations = Vec::new();
    let mut errors = Vec::new();
    for ((offset, line, found), number) in marked.into_iter().zip(1..) {
        let Some(found) = found else { continue };
        let (whole, kind) = found.get(0).zip(found.get(1)).expect("both groups always take part");
        let span = Span {
            start: (offset + whole.start()) as u32,
            end: (offset + line.trim_end().len()) as u32,
        };
        let read = || {
            let (place, rest) = line[whole.end() - 1..].split_once("{{").ok_or("it has no `{{text}}`")?;
            let (text, _) = rest.rsplit_once("}}").ok_or("its text has no closing `}}`")?;
            let (before, after) = plain.split_at(plain.partition_point(|&other| other < number));
            let line = match place.trim() {
                "" => Some(number),
                "@unknown" => None,
                "@above" => Some(*before.last().ok_or("there is no line above it")?),
                "@below" => Some(*after.first().ok_or("there is no line below it")?),
                place => {
                    Some(number + distance(place).ok_or("its place must be @+N, @-N, @above, @below or @unknown")?)
                }
            };
            let pattern = found.get(2).map(|_| pattern(text)).transpose()?;
            Ok::<_, String>(Expectation {
                kind: kind.as_str(),
                span,
                line,
                text,
                pattern,
            })
        };
        match read() {
            Ok(expectation) => expectations.push(expectation),
            Err(why) => errors.push(Diagnostic::error(
                "syntax",
                span,
                format!("this expectation cannot be read: {why}"),
            )),
        }
    }
    (expectations, errors)
}

fn distance(place: &str) -> Option<i64> {
    place
        .strip_prefix('@')
        .filter(|text| text.starts_with(['+', '-']))?
        .parse::<i32>()
        .ok()
        .map(i64::from)
}

fn pattern(mut text: &str) -> Result<Regex, String> {
    let mut pattern = String::new();
    while let Some((literal, rest)) = text.split_once("{{") {
        let (inner, rest) = rest.split_once("}}").ok_or("its pattern has no closing `}}`")?;
        pattern += &format!("{}({inner})", regex_lite::escape(literal));
        text = rest;
    }
    Regex::new(&(pattern + &regex_lite::escape(text))).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RemarkKind;

    /// An error at each `BAD` and a remark at each `FINE`.
    fn check(source: &str) -> Vec<Diagnostic> {
        let at = |word| {
            source.match_indices(word).map(|(at, _)| Span {
                start: at as u32,
                end: at as u32 + 3,
            })
        };
        let errors = at("BAD").map(|span| Diagnostic::error("syntax", span, "found 12 faults").note("try again"));
        errors
            .chain(at("FINE").map(|span| Diagnostic::remark("vector-access", RemarkKind::Passed, span, "wide")))
            .collect()
    }

    fn failures(source: &str) -> Vec<String> {
        verify_diagnostics(source, &check_each_part(source, check))
            .into_iter()
            .map(|failure| failure.message)
            .collect()
    }

    #[test]
    fn every_way_of_naming_a_line_works() {
        for source in [
            "BAD // expected-error {{12 faults}}\nFINE",
            "// expected-error@+2{{[syntax]}}\r\n\r\nBAD\r\n",
            "FINE\n// -----\nBAD\n// expected-error @-1 {{found}}",
            "// expected-error @below {{found}}\n// expected-note @below {{again}}\nBAD",
            "FINE BAD\n// expected-remark @above {{wide}}\n// expected-error-re @above {{found {{[0-9]+}} faults}}",
            "BAD\n\n// expected-error @unknown {{found}}",
        ] {
            assert_eq!(failures(source), [""; 0], "{source}");
        }
    }

    #[test]
    fn each_difference_is_an_error() {
        let unexpected = "unexpected error: found 12 faults [syntax]";
        assert_eq!(failures("BAD BAD // expected-error {{found}}"), [unexpected]);
        assert_eq!(
            failures("BAD // expected-warning {{found}}"),
            [unexpected, "expected warning \"found\" was not produced"]
        );
        assert_eq!(
            failures("FINE\n// expected-remark {{wide}}"),
            ["expected remark \"wide\" was not produced"]
        );
        for malformed in [
            "expected-error @1 {{a}}",
            "expected-error {{a",
            "expected-note @above {{a}}",
            "expected-error-re {{{{(}}}}",
        ] {
            assert!(
                failures(malformed)[0].starts_with("this expectation cannot be read"),
                "{malformed}"
            );
        }
    }

    #[test]
    fn parts_are_checked_apart_and_keep_their_places() {
        let source = "// RUN: check\n// -----\na\n// ------\nb\n// -----\nBAD";
        let mut parts = Vec::new();
        let found = check_each_part(source, |part| {
            parts.push(part.to_owned());
            check(part)
        });
        assert_eq!(parts, ["a\n// ------\nb\n", "BAD"]);
        assert_eq!(&source[found[0].span.start as usize..], "BAD");
    }
}
