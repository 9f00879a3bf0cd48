//! Reads a file around its syntax errors.
//!
//! A definition or a top-level statement that does not parse is blanked out, so that every other place in the file
//! stays where it was. Its extent is told from indentation, since the parser's own idea of it is not to be trusted.

use ruff_python_ast::ModModule;

use super::sources::parse;
use crate::{Diagnostic, Span};

/// Each costs a parse of the whole file. A text with more is unlikely to be Python that is being edited.
const MAX_BROKEN: usize = 8;
/// The words that carry a compound statement on, at its own indentation.
const CLAUSES: [&str; 4] = ["elif", "else", "except", "finally"];
/// Lets an indented statement be parsed alone.
const OPENER: &str = "if 1:\n";

/// A statement that was left out.
pub(super) struct Broken {
    pub span: Span,
    /// The first, from which the parser's other complaints mostly follow.
    pub error: Diagnostic,
    is_definition: bool,
}

impl Broken {
    fn text<'a>(&self, file: &'a str) -> &'a str {
        &file[self.span.start as usize..self.span.end as usize]
    }

    /// Every name that it may use.
    pub(super) fn mentions<'a>(&self, file: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        words(self.text(file))
    }

    pub(super) fn may_be_jitted(&self, file: &str) -> bool {
        self.mentions(file).any(|word| word == "jit")
    }

    /// Every name that it may launch, as in `kernel[grid]`.
    pub(super) fn may_launch<'a>(&self, file: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let before_brackets = self.text(file).rsplit('[').skip(1);
        before_brackets.filter_map(|before| words(before).last())
    }

    /// Whether it may bind `name` at module level.
    pub(super) fn may_bind(&self, file: &str, name: &str) -> bool {
        let text = self.text(file);
        let mut defined = text.lines().filter_map(defined_name);
        if self.is_definition {
            return defined.next() == Some(name);
        }
        let assigns = |line: &str| {
            let targets = line.split_once('=').map_or("", |(targets, _)| targets);
            words(targets.split(['(', ':']).next().unwrap_or_default()).any(|word| word == name)
        };
        let imports = words(text).any(|word| word == "import") && words(text).any(|word| word == name);
        imports || text.lines().any(assigns) || defined.any(|defined| defined == name)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The name after `def` or `class`, if the line starts with one of them.
fn defined_name(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let line = line.strip_prefix("async ").unwrap_or(line);
    words(line.strip_prefix("def ").or(line.strip_prefix("class "))?).next()
}

/// The tree of all that parses in `text`, and the statements that do not.
pub(super) fn parse_around_errors(text: &str) -> Option<(ModModule, Vec<Broken>)> {
    let mut text = text.to_owned();
    let mut left_out = Vec::new();
    while left_out.len() <= MAX_BROKEN {
        let first_error = match parse(&text) {
            Ok(module) => return Some((module, left_out)),
            Err(errors) => errors.into_iter().next().filter(|error| error.code == "syntax")?,
        };
        let broken = statement_behind(&text, first_error.span.start as usize)?;
        blank(&mut text, broken.span);
        left_out.push(broken);
    }
    None
}

/// Leaves a `0` where the statement began, so that no block around it is left empty.
fn blank(text: &mut String, span: Span) {
    let range = span.start as usize..span.end as usize;
    let statement = text[range.clone()].trim_start_matches([' ', '\t']);
    let range = range.end - statement.len()..range.end;
    let spaces = statement.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
    let blanked = String::from_iter(['0'].into_iter().chain(spaces.skip(1)));
    text.replace_range(range, &blanked);
}

/// The statement to blame for an error at `offset`. An open bracket is only noticed in the statement after its own.
fn statement_behind(text: &str, offset: usize) -> Option<Broken> {
    let lines = code_lines(text);
    let statement_at = |first: usize| Statement::starting_at(first, &lines, text.len());
    let mut definitions: Vec<Statement> = Vec::new();
    let mut top_level: Vec<Statement> = Vec::new();
    for (index, line) in lines.iter().enumerate().take_while(|(_, line)| line.start <= offset) {
        let is_outside = |earlier: &[Statement]| earlier.last().is_none_or(|last| last.end <= line.start);
        if (line.is_decorator() || defined_name(line.code).is_some()) && is_outside(&definitions) {
            definitions.push(statement_at(index));
        }
        if is_outside(&top_level) {
            top_level.push(statement_at(index));
        }
    }
    let last_two = |statements: Vec<Statement>| statements.into_iter().rev().take(2);
    let mut suspects = last_two(definitions).chain(last_two(top_level));
    suspects.find_map(|statement| statement.parse_alone(text))
}

/// A line on which a statement or a clause may start.
struct Line<'a> {
    start: usize,
    indent: usize,
    code: &'a str,
}

impl Line<'_> {
    fn is_decorator(&self) -> bool {
        self.code.starts_with('@')
    }
}

/// Leaves out blank lines, comments, the lines of long strings, and those that start by closing a bracket.
fn code_lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut open_quotes = None;
    for line in text.split_inclusive('\n') {
        let code = line.trim_start();
        let is_comment = open_quotes.is_none() && code.starts_with('#');
        if open_quotes.is_none() && !is_comment && !code.is_empty() && !code.starts_with([')', ']', '}']) {
            let indent = line.len() - code.len();
            lines.push(Line { start, indent, code });
        }
        for quotes in ["\"\"\"", "'''"] {
            if !is_comment && open_quotes.is_none_or(|open| open == quotes) && code.matches(quotes).count() % 2 == 1 {
                open_quotes = open_quotes.xor(Some(quotes));
            }
        }
        start += line.len();
    }
    lines
}

/// Whole lines, from a statement's first decorator to the next statement that is indented no further.
struct Statement {
    start: usize,
    end: usize,
    is_indented: bool,
    is_definition: bool,
}

impl Statement {
    fn starting_at(first: usize, lines: &[Line], text_end: usize) -> Self {
        let head = &lines[first];
        let mut is_decorated = head.is_decorator();
        let mut end = text_end;
        for line in lines[first + 1..].iter().filter(|line| line.indent <= head.indent) {
            let is_clause = words(line.code).next().is_some_and(|word| CLAUSES.contains(&word));
            if line.indent < head.indent || !(is_decorated || is_clause) {
                end = line.start;
                break;
            }
            is_decorated = line.is_decorator();
        }
        Self {
            start: head.start,
            end,
            is_indented: head.indent > 0,
            is_definition: head.is_decorator() || defined_name(head.code).is_some(),
        }
    }

    /// `None` if there is nothing wrong with it.
    fn parse_alone(&self, text: &str) -> Option<Broken> {
        let opener = if self.is_indented { OPENER } else { "" };
        let own = text[self.start..self.end].trim_end();
        let mut error = parse(&format!("{opener}{own}")).err()?.into_iter().next()?;
        let in_file = |offset: u32| (self.start + (offset as usize).saturating_sub(opener.len())) as u32;
        error.span = Span {
            start: in_file(error.span.start),
            end: in_file(error.span.end),
        };
        let span = Span {
            start: self.start as u32,
            end: (self.start + own.len()) as u32,
        };
        Some(Broken {
            span,
            error,
            is_definition: self.is_definition,
        })
    }
}
