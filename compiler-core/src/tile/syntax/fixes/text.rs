//! Finds the parts of an op's text that a fix has to change.

use crate::{Edit, Span, diagnostic::remedy::ValueType, ir::Type, syntax::Cursor};

/// A type as IR spells it.
pub(super) fn spelled(ty: &ValueType) -> Type {
    Type::tensor(ty.element, &ty.shape)
}

/// Source that is IR. An op is known by its span.
#[derive(Clone, Copy)]
pub(super) struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self(source)
    }

    /// The text, if it has no calls or branches, so that each op and each name stands for just one of the kernel's.
    pub(super) fn if_flat(self) -> Option<Self> {
        let is_restructured = ["tt.call", "cf.br", "cf.cond_br"]
            .iter()
            .any(|name| self.0.contains(name));
        (!is_restructured).then_some(self)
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
    pub(super) fn names(self, op: Span) -> Vec<(Span, &'a str)> {
        self.tokens(op).filter(|(_, token)| token.starts_with('%')).collect()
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
    pub(super) fn signature(self, op: Span) -> Span {
        Span {
            start: op.start + self.get(op).rfind(':').unwrap_or(0) as u32,
            ..op
        }
    }

    /// The white space between the start of the op's line and the op.
    fn indent(self, op: Span) -> &'a str {
        let before = &self.0[..op.start as usize];
        &before[before.trim_end_matches([' ', '\t']).len()..]
    }

    /// What separates two ops at the depth of `op`.
    pub(super) fn line_break(self, op: Span) -> String {
        let is_crlf = self.0[..op.start as usize - self.indent(op).len()].ends_with("\r\n");
        format!("{}\n{}", if is_crlf { "\r" } else { "" }, self.indent(op))
    }

    pub(super) fn insert_before(self, op: Span, lines: &[String]) -> Edit {
        Edit {
            span: Span { end: op.start, ..op },
            text: lines.iter().map(|line| line.clone() + &self.line_break(op)).collect(),
        }
    }

    /// Removes an op and its location, and its line if that has nothing else.
    pub(super) fn removal(self, op: Span) -> Edit {
        let mut cursor = Cursor::new(&self.0[op.end as usize..]);
        let located = cursor.sees("loc") && cursor.skip_location().is_ok();
        let end = op.end + if located { cursor.span_from(0).end } else { 0 };
        let before = &self.0[..op.start as usize];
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
