//! Reading MLIR's tokens straight from the text. There is no token list, because what `16x16xf32` or `>` is
//! depends on where it stands.

use crate::{Diagnostic, Span};

/// The error is boxed so that the parser's frames stay small.
pub(crate) type Parsed<T> = Result<T, Box<Diagnostic>>;

pub(crate) fn fail<T>(code: &'static str, span: Span, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(Diagnostic::error(code, span, message)))
}

/// Always rests at the start of a token, or at the end of the text.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    previous_end: usize,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mut cursor = Self {
            text,
            at: 0,
            previous_end: 0,
        };
        cursor.advance(0);
        cursor
    }

    pub(crate) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(crate) fn is_done(&self) -> bool {
        self.at == self.text.len()
    }

    pub(crate) fn offset(&self) -> u32 {
        self.at as u32
    }

    /// From `start` to the end of the last token taken.
    pub(crate) fn span_from(&self, start: u32) -> Span {
        Span {
            start,
            end: start.max(self.previous_end as u32),
        }
    }

    /// Takes `length` bytes, and the space and comments after them.
    pub(crate) fn advance(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.previous_end = self.at + length;
        let mut rest = &self.rest()[length..];
        loop {
            // A byte-order mark may also stand where two files were joined.
            rest = rest.trim_ascii_start();
            if !rest.as_bytes().first().is_some_and(u8::is_ascii_graphic) {
                rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            }
            let Some(comment) = rest.strip_prefix("//") else { break };
            rest = &comment[comment.find(['\n', '\r']).unwrap_or(comment.len())..];
        }
        self.at = self.text.len() - rest.len();
        taken
    }

    /// Whether `token`, which is punctuation or a whole word, comes next.
    pub(crate) fn sees(&self, token: &str) -> bool {
        let is_word = |byte: Option<&u8>| byte.copied().is_some_and(is_word_byte);
        let (token, rest) = (token.as_bytes(), &self.text.as_bytes()[self.at..]);
        // The first byte mostly settles it.
        token.first().is_none_or(|first| rest.first() == Some(first))
            && rest.starts_with(token)
            && !(is_word(token.last()) && is_word(rest.get(token.len())))
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.advance(token.len());
        }
        seen
    }

    pub(crate) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            self.expected(&format!("`{token}`"))
        }
    }

    pub(crate) fn starts_line(&self) -> bool {
        self.previous_end == 0 || self.text[self.previous_end..self.at].contains(['\n', '\r'])
    }

    /// An error at the next token or, where the line stops short, at that line's last character.
    pub(crate) fn expected<T>(&self, what: &str) -> Parsed<T> {
        if self.is_done() || self.starts_line() {
            let start = self.text.floor_char_boundary(self.previous_end.saturating_sub(1)) as u32;
            let ending = if self.is_done() { "text" } else { "line" };
            return fail(
                "syntax",
                self.span_from(start),
                format!("expected {what} before the end of the {ending}"),
            );
        }
        self.unexpected(what)
    }

    /// An error at the next token.
    pub(crate) fn unexpected<T>(&self, wanted: &str) -> Parsed<T> {
        let first = self.rest().chars().next().map_or(0, char::len_utf8);
        let named = self
            .rest()
            .starts_with(|c: char| c.is_ascii_alphanumeric() || "%#!@^_".contains(c));
        let length = first
            + if named {
                self.run(first, is_word_byte).min(60)
            } else {
                0
            };
        let span = Span {
            start: self.offset(),
            end: self.offset() + length as u32,
        };
        fail(
            "syntax",
            span,
            format!("expected {wanted}, found `{}`", &self.rest()[..length]),
        )
    }

    fn run(&self, from: usize, accept: impl Fn(u8) -> bool) -> usize {
        self.rest().as_bytes()[from..]
            .iter()
            .take_while(|&&byte| accept(byte))
            .count()
    }

    pub(crate) fn word(&mut self) -> Option<&'a str> {
        let starts = self.rest().starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        starts.then(|| self.advance(self.run(0, is_word_byte)))
    }

    /// The name after a sigil such as `%` or `^`.
    pub(crate) fn name(&mut self, sigil: char) -> Option<&'a str> {
        let length = self
            .rest()
            .starts_with(sigil)
            .then(|| self.run(1, |byte| is_word_byte(byte) || byte == b'-'))?;
        (length > 0).then(|| &self.advance(1 + length)[1..])
    }

    /// `@name` or `@"name"`.
    pub(crate) fn symbol(&mut self) -> Parsed<String> {
        if self.sees("@\"") {
            self.advance(1);
            return self.string();
        }
        self.name('@')
            .map_or_else(|| self.expected("a name such as `@kernel`"), |name| Ok(name.into()))
    }

    /// The text of a number, which may be negative, hexadecimal or a float.
    pub(crate) fn number(&mut self) -> Option<&'a str> {
        let bytes = self.rest().as_bytes();
        let mut length = usize::from(self.sees("-"));
        bytes.get(length).filter(|byte| byte.is_ascii_digit())?;
        length += self.run(length, is_word_byte);
        if matches!(bytes[length - 1..], [b'e' | b'E', b'+' | b'-', ..]) {
            length += 1 + self.run(length + 1, is_word_byte);
        }
        Some(self.advance(length))
    }

    pub(crate) fn unsigned(&mut self) -> Parsed<u32> {
        let length = self.run(0, |byte| byte.is_ascii_digit());
        let Ok(value) = self.rest()[..length].parse() else {
            return self.expected("a number below 2^32");
        };
        self.advance(length);
        Ok(value)
    }

    /// The length of the string that starts here, with its quotes.
    fn string_length(&self) -> Parsed<usize> {
        let mut bytes = self.rest().bytes().enumerate().skip(1);
        while let Some((at, byte)) = bytes.next() {
            match byte {
                b'"' => return Ok(at + 1),
                b'\\' => drop(bytes.next()),
                b'\n' => break,
                _ => {}
            }
        }
        fail(
            "syntax",
            Span {
                start: self.offset(),
                end: self.offset() + 1,
            },
            "this string has no closing quote",
        )
    }

    pub(crate) fn string(&mut self) -> Parsed<String> {
        if !self.sees("\"") {
            return self.expected("a string");
        }
        let start = self.offset();
        let quoted = self.advance(self.string_length()?).as_bytes();
        let mut rest = &quoted[1..quoted.len() - 1];
        let mut bytes = Vec::new();
        let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
        while !rest.is_empty() {
            let (byte, length) = match rest {
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
                [b'\\', after @ ..] => match (after.first().and_then(digit), after.get(1).and_then(digit)) {
                    (Some(high), Some(low)) => (high << 4 | low, 3),
                    _ => return fail("syntax", self.span_from(start), "this string has an unknown escape"),
                },
                _ => (rest[0], 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Items separated by commas, up to and including `close`.
    pub(crate) fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.list_ends(close, items.is_empty())? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Takes either `close` or, unless the `first` item is next, a comma.
    pub(crate) fn list_ends(&mut self, close: &str, first: bool) -> Parsed<bool> {
        let ends = self.eat(close);
        if ends || first || self.eat(",") {
            Ok(ends)
        } else {
            self.expected(&format!("`,` or `{close}`"))
        }
    }

    /// Skips from an opening bracket to its partner, which is on the same line.
    pub(crate) fn skip_brackets(&mut self, open: &str, close: &str) -> Parsed<()> {
        self.expect(open)?;
        let mut depth = 1;
        while depth > 0 {
            if self.is_done() || self.starts_line() {
                return self.expected(&format!("`{close}`"));
            } else if self.eat(open) {
                depth += 1;
            } else if self.eat(close) {
                depth -= 1;
            } else if self.sees("\"") {
                self.advance(self.string_length()?);
            } else if !self.eat("->") {
                self.advance(self.run(0, is_word_byte).max(self.rest().ceil_char_boundary(1)));
            }
        }
        Ok(())
    }

    /// Skips a `loc(...)`, if one is next.
    pub(crate) fn skip_location(&mut self) -> Parsed<()> {
        if !self.eat("loc") {
            return Ok(());
        }
        // Nearly all are of the form `(#loc12)`.
        let after_alias = self.rest().strip_prefix("(#").map(|_| 2 + self.run(2, is_word_byte));
        match after_alias.filter(|&at| self.rest()[at..].starts_with(')')) {
            Some(at) => drop(self.advance(at + 1)),
            None => self.skip_brackets("(", ")")?,
        }
        Ok(())
    }

    /// Skips a statement that could not be read: this line, any regions that it opens, and lines that continue it.
    pub(crate) fn skip_statement(&mut self) {
        let mut depth = 0usize;
        loop {
            let line = self.rest().split(['\n', '\r']).next().unwrap_or_default();
            depth += usize::from(
                line.split(" //")
                    .next()
                    .is_some_and(|code| code.trim_end().ends_with('{')),
            );
            self.advance(line.len());
            let continues = self.rest().starts_with([':', ',', '{', '-', ')', '*']);
            if self.is_done() || (depth == 0 && !continues) {
                return;
            }
            depth = depth.saturating_sub(usize::from(self.sees("}")));
        }
    }
}
