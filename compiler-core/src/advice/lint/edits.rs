//! Finds the parts of an op's text that a fix has to change.

use crate::{
    Edit, Span,
    ir::{Function, Op},
    syntax::Cursor,
};

/// Source that is IR, and in which each op and each name stands for just one of the kernel's.
#[derive(Clone, Copy)]
pub(super) struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    pub(super) fn of(source: &'a str, function: &Function, ops: &[&Op]) -> Option<Self> {
        let first = ops.iter().find(|op| !op.results.is_empty())?;
        let is_ir = source.get(first.span.start as usize..)?.starts_with('%');
        let was_restructured = ["tt.call", "cf.br", "cf.cond_br"]
            .iter()
            .any(|name| source.contains(name));
        let has_layouts = function.values.values().any(|value| value.ty.encoding.is_some());
        (is_ir && !was_restructured && !has_layouts).then_some(Self(source))
    }

    pub(super) fn whole(self) -> Span {
        Span {
            start: 0,
            end: self.0.len() as u32,
        }
    }

    pub(super) fn get(self, span: Span) -> &'a str {
        &self.0[span.start as usize..span.end as usize]
    }

    /// The names, numbers and strings in `span`, outside comments. A name keeps its sigil.
    pub(super) fn tokens(self, span: Span) -> impl Iterator<Item = (Span, &'a str)> {
        let mut rest = self.get(span);
        let in_word = |c: char| c.is_ascii_alphanumeric() || "_.$#".contains(c);
        std::iter::from_fn(move || {
            loop {
                rest = &rest[rest.find(|c: char| in_word(c) || "%@^!\"/".contains(c))?..];
                let end = match rest.as_bytes()[0] {
                    b'/' => rest.find('\n'),
                    b'"' => rest[1..].find('"').map(|at| at + 2),
                    _ => rest[1..].find(|c| !in_word(c)).map(|at| at + 1),
                };
                let start = span.end - rest.len() as u32;
                let token;
                (token, rest) = rest.split_at(end.unwrap_or(rest.len()));
                if !token.starts_with('/') {
                    return Some((
                        Span {
                            start,
                            end: start + token.len() as u32,
                        },
                        token,
                    ));
                }
            }
        })
    }

    /// The values that an op names: its result, then its operands.
    pub(super) fn names(self, op: &Op) -> Vec<(Span, &'a str)> {
        self.tokens(op.span)
            .filter(|(_, token)| token.starts_with('%'))
            .collect()
    }

    /// Each place in `span` where the element type `scalar` is written, alone or after a shape.
    pub(super) fn element_types(self, span: Span, scalar: &'a str) -> impl Iterator<Item = Span> {
        let is_shape = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'x');
        let types = self
            .tokens(span)
            .filter(move |(_, token)| token.strip_suffix(scalar).is_some_and(is_shape));
        types.map(move |(span, _)| Span {
            start: span.end - scalar.len() as u32,
            ..span
        })
    }

    /// What follows the op's last colon: its types, without those of its attributes.
    pub(super) fn signature(self, op: &Op) -> Span {
        Span {
            start: op.span.start + self.get(op.span).rfind(':').unwrap_or(0) as u32,
            ..op.span
        }
    }

    /// The white space between the start of the op's line and the op.
    fn indent(self, op: &Op) -> &'a str {
        let before = &self.0[..op.span.start as usize];
        &before[before.trim_end_matches([' ', '\t']).len()..]
    }

    /// What separates two ops at the depth of `op`.
    pub(super) fn line_break(self, op: &Op) -> String {
        let is_crlf = self.0[..op.span.start as usize - self.indent(op).len()].ends_with("\r\n");
        format!("{}\n{}", if is_crlf { "\r" } else { "" }, self.indent(op))
    }

    /// Removes an op and its location, and its line if that has nothing else.
    pub(super) fn removal(self, op: &Op) -> Edit {
        let mut cursor = Cursor::new(&self.0[op.span.end as usize..]);
        let located = cursor.sees("loc") && cursor.skip_location().is_ok();
        let end = op.span.end + if located { cursor.span_from(0).end } else { 0 };
        let before = &self.0[..op.span.start as usize];
        let line_break = self.line_break(op);
        let start = before.strip_suffix(&line_break).unwrap_or(before).len() as u32;
        Edit {
            span: Span { start, end },
            text: String::new(),
        }
    }

    /// A name, with its `%`, that no name in the source starts with.
    pub(super) fn fresh_name(self, stem: &str) -> String {
        let candidates = std::iter::successors(Some(format!("%{stem}")), |name| Some(format!("{name}_{}", name.len())));
        candidates
            .into_iter()
            .find(|name| !self.0.contains(name))
            .expect("the source is finite")
    }
}
