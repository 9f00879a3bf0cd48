//! Splits PTX into tokens.

use crate::Fault;
use crate::ptx::malformed;

/// A name, directive, opcode with its modifiers, number, string or punctuation mark. Empty at the end of the text.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    pub(super) line: u32,
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, Fault> {
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut rest = text.trim_start_matches('\u{feff}');
    while let Some(first) = rest.chars().next() {
        let unclosed = |what| malformed(format!("this {what} is never closed")).at_line(line);
        let (length, keep) = match rest.as_bytes() {
            [b'/', b'/', ..] => (rest.find('\n').unwrap_or(rest.len()), false),
            [b'/', b'*', ..] => (rest[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4, false),
            [b'"', ..] => (rest[1..].find('"').ok_or_else(|| unclosed("string"))? + 2, true),
            [byte, ..] if is_word_byte(*byte) => (word_length(rest.as_bytes()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let (token, after) = rest.split_at(length);
        if keep {
            tokens.push(Token { text: token, line });
        }
        if matches!(first, '\n' | '/' | '"') {
            line += token.bytes().filter(|&byte| byte == b'\n').count() as u32;
        }
        rest = after;
    }
    tokens.push(Token {
        text: "",
        line: tokens.last().map_or(1, |token| token.line),
    });
    Ok(tokens)
}

fn word_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    loop {
        match bytes[length..] {
            [byte, ..] if is_word_byte(byte) => length += 1,
            [b':', b':', ..] => length += 2,
            // The sign in a decimal number's exponent.
            [b'+' | b'-', ..] if matches!(bytes[..length], [b'0'..=b'9', b'.', .., b'e' | b'E']) => length += 1,
            _ => return length,
        }
    }
}
