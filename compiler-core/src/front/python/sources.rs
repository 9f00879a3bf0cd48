//! The files that a compilation can see, each parsed when it is first needed.

use std::{cell::OnceCell, sync::Arc};

use ruff_python_ast::{ModModule, Stmt, StmtImportFrom, token::TokenKind};
use ruff_python_parser::{Mode, ParseErrorType, ParseOptions, lexer, parse_unchecked};
use rustc_hash::FxHashMap;

use super::recovery::{self, Broken};
use super::{Constant, PythonOptions, library, span_of, specialize::guess};
use crate::{
    Diagnostic, Language, Span,
    api::{Memo, Tree},
    ir::{MAX_NESTING, MAX_SOURCE_BYTES},
    syntax,
};

/// The most operators in one chain, such as `a + b + c`. Its tree is as deep as it is long.
const MAX_CHAIN: usize = 500;

pub(super) struct File<'a> {
    pub path: &'a str,
    /// The dotted name of the package that it is in.
    pub package: String,
    pub text: &'a str,
    /// Whether it is one of the modules that are built in.
    pub is_library: bool,
    /// The statements that were left out for their syntax errors.
    pub broken: Vec<Broken>,
    tree: OnceCell<Tree>,
    /// Where its tree is kept for later readings, and under which name.
    memo: Option<(&'a Memo, &'a str)>,
}

impl<'a> File<'a> {
    pub(super) fn new(path: &'a str, text: &'a str) -> Self {
        let package = path.rsplit_once('/').map_or("", |(folder, _)| folder).replace('/', ".");
        Self {
            path,
            package,
            text,
            is_library: false,
            broken: Vec::new(),
            tree: OnceCell::new(),
            memo: None,
        }
    }

    fn kept_in(mut self, memo: &'a Memo, name: &'a str) -> Self {
        self.memo = Some((memo, name));
        self
    }

    fn of_library(text: &'a str) -> Self {
        Self {
            is_library: true,
            ..Self::new("", text)
        }
    }

    /// The absolute name of the module that a `from .. import` in this file reads.
    pub(super) fn imported_module(&self, node: &StmtImportFrom) -> String {
        let package: Vec<&str> = self.package.split('.').filter(|part| !part.is_empty()).collect();
        let kept = if node.level == 0 {
            0
        } else {
            package.len().saturating_sub(node.level as usize - 1)
        };
        package[..kept]
            .iter()
            .copied()
            .chain(node.module.as_ref().map(|module| module.as_str()))
            .collect::<Vec<_>>()
            .join(".")
    }

    /// Leaves out the statements that do not parse, if the rest then does.
    pub(super) fn skip_broken(&mut self) {
        if self.parsed().is_err()
            && let Some((module, broken)) =
                recovery::parse_around_errors(embedded_kernels(self.text).as_deref().unwrap_or(self.text))
        {
            self.tree = OnceCell::from(Arc::new(Ok(module)));
            self.broken = broken;
        }
    }

    /// Every name in the statements that were left out.
    pub(super) fn names_in_broken(&self) -> impl Iterator<Item = &'a str> {
        self.broken.iter().flat_map(|broken| broken.mentions(self.text))
    }

    pub(super) fn parsed(&self) -> Result<&[Stmt], &[Diagnostic]> {
        let parse = || Arc::new(parse(embedded_kernels(self.text).as_deref().unwrap_or(self.text)));
        let tree = self.tree.get_or_init(|| match self.memo {
            Some((memo, name)) => memo.tree(name, self.text, parse),
            None => parse(),
        });
        Result::as_ref(tree)
            .map(|module| &module.body[..])
            .map_err(Vec::as_slice)
    }
}

pub(super) struct Sources<'a> {
    pub main: File<'a>,
    pub library: File<'a>,
    /// In the order of the library's table of them.
    pub gluon: [File<'a>; library::gluon::MODULES.len()],
    pub files: FxHashMap<&'a str, File<'a>>,
    pub launchers: &'a [String],
    /// The specialisation's constants that are written in Python, by their text.
    pub snippets: FxHashMap<&'a str, File<'a>>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(source: &'a str, options: &'a PythonOptions) -> Result<Self, Vec<Diagnostic>> {
        let name = options.specialization.module.as_deref().unwrap_or_default();
        let mut main = File {
            package: name.rsplit_once('.').map_or("", |(package, _)| package).into(),
            ..File::new("", source).kept_in(&options.memo, "<main>")
        };
        if options.skip_broken && source.contains("jit") && !source.contains("tt.func") {
            main.skip_broken();
        }
        if let Err(errors) = main.parsed() {
            let is_ir = source.contains("tt.func");
            let foreign = if is_ir {
                Some(
                    errors[0]
                        .clone()
                        .note("this looks like Triton IR, but it is being read as Python"),
                )
            } else {
                syntax::foreign_text(source, Language::Python)
            };
            return Err(foreign.map_or_else(|| errors.to_vec(), |error| vec![error]));
        }
        let files = options
            .files
            .iter()
            .map(|(path, text)| (path.as_str(), File::new(path, text).kept_in(&options.memo, path)))
            .collect();
        let mut snippets = FxHashMap::from_iter([(guess::LAYOUT, File::new("", guess::LAYOUT))]);
        let mut pending = Vec::from_iter(options.specialization.constants.values());
        while let Some(constant) = pending.pop() {
            match constant {
                Constant::List(items) => pending.extend(items),
                Constant::Python { python } => snippets.extend([(python.as_str(), File::new("", python.trim()))]),
                _ => {}
            }
        }
        Ok(Self {
            main,
            library: File::of_library(library::LIBRARY).kept_in(&options.memo, "<library>"),
            gluon: library::gluon::MODULES.map(|(names, text)| File::of_library(text).kept_in(&options.memo, names[0])),
            launchers: &options.specialization.launchers,
            files,
            snippets,
        })
    }
}

pub(super) fn parse(text: &str) -> Result<ModModule, Vec<Diagnostic>> {
    parse_as(text, Mode::Module).or_else(|errors| {
        if is_plain_notebook(text) {
            parse_as(text, Mode::Ipython)
        } else {
            Err(errors)
        }
    })
}

/// Whether `text` has a notebook's lines such as `!pip install triton`, and none that starts like IPython's other
/// escapes. Ruff's parser panics if it meets one of those while it recovers from an error.
fn is_plain_notebook(text: &str) -> bool {
    let lines = || {
        text.split(['\n', '\r'])
            .map(|line| line.trim_start_matches([' ', '\t', '\x0c', '\u{feff}']))
    };
    lines().any(|line| line.starts_with(['!', '%'])) && !lines().any(|line| line.starts_with(['?', '/', ';', ',']))
}

fn parse_as(text: &str, mode: Mode) -> Result<ModModule, Vec<Diagnostic>> {
    let refuse = |span, message: String| Err(vec![Diagnostic::error("limit-exceeded", span, message)]);
    if text.len() > MAX_SOURCE_BYTES {
        let message = format!(
            "the source has {} bytes, and the limit is {MAX_SOURCE_BYTES}",
            text.len()
        );
        return refuse(Span::default(), message);
    }
    if has_long_chain(text, mode) {
        return refuse(
            long_chain_line(text, mode),
            format!("an expression here chains more than {MAX_CHAIN} operators"),
        );
    }
    let parsed = parse_unchecked(
        text,
        ParseOptions::from(mode).with_max_recursion_depth(MAX_NESTING as u16),
    );
    if let Some(error) = parsed
        .errors()
        .iter()
        .find(|error| error.error == ParseErrorType::RecursionLimitExceeded)
    {
        return refuse(
            span_of(&error.location),
            format!("this nests more than {MAX_NESTING} levels deep"),
        );
    }
    let mut errors: Vec<_> = parsed
        .errors()
        .iter()
        .map(|error| {
            let span = span_of(&error.location);
            let message = pasting_slip(text, span).unwrap_or_else(|| lowercase_first(&error.error.to_string()));
            Diagnostic::error("syntax", span, message)
        })
        .take(syntax::MAX_ERRORS)
        .collect();
    // The parser's later complaints about a line mostly follow from its first.
    errors.dedup_by(|later, first| {
        text.get(first.span.start as usize..later.span.start as usize)
            .is_none_or(|between| !between.contains('\n'))
    });
    match parsed.into_syntax().module() {
        Some(module) if errors.is_empty() => Ok(module),
        _ => Err(errors),
    }
}

/// What is wrong at `span`, if it is something that comes along when code is copied from a page.
fn pasting_slip(text: &str, span: Span) -> Option<String> {
    let rest = text.get(span.start as usize..)?;
    let letter = rest.chars().next()?;
    let (name, advice) = match letter {
        '`' if rest.starts_with("```") => {
            return Some("this is a Markdown fence, and not Python; remove the line".into());
        }
        '\u{a0}' => ("a no-break space", "replace it with a plain space"),
        '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => ("an invisible character", "remove it"),
        '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => {
            ("a curly quotation mark", "replace it with a straight one")
        }
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "replace it with `-`"),
        _ if letter.is_whitespace() && !letter.is_ascii() => ("an unusual space", "replace it with a plain space"),
        _ => return None,
    };
    Some(format!(
        "this is {name} (U+{:04X}), which Python does not accept; {advice}",
        u32::from(letter)
    ))
}

fn lowercase_first(message: &str) -> String {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    first.to_lowercase() + rest
}

/// The parser limits its own recursion, but builds chains in a loop. Walking or freeing those recurses.
fn has_long_chain(text: &str, mode: Mode) -> bool {
    let mut lexer = lexer::lex(text, mode);
    let mut enclosing = Vec::new();
    let mut length = 0;
    while length <= MAX_CHAIN {
        match lexer.next_token() {
            TokenKind::EndOfFile => return false,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                length += 1;
                enclosing.push((length, length));
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                length = enclosing.pop().map_or(length, |(_, longest)| length.max(longest))
            }
            TokenKind::Comma | TokenKind::Newline => match enclosing.last_mut() {
                Some((start, longest)) => (*longest, length) = (length.max(*longest), *start),
                None => length = 0,
            },
            TokenKind::Equal | TokenKind::Colon => {}
            token => length += usize::from(token.is_operator()),
        }
    }
    true
}

/// The start of the line on which a chain grows too long. The lexer does not tell where it is, so this bisects.
fn long_chain_line(text: &str, mode: Mode) -> Span {
    let breaks = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let before = breaks.partition_point(|&end| !has_long_chain(&text[..end], mode));
    let start = breaks[..before].last().map_or(0, |end| end + 1) as u32;
    Span { start, end: start }
}

/// Inductor's `output_code.py` holds each kernel's module in a string. This blanks out all else, so that places stay.
fn embedded_kernels(text: &str) -> Option<String> {
    const QUOTES: &str = "'''";
    let mut kept = String::new();
    let mut before = "";
    text.contains("async_compile.triton(").then_some(())?;
    for part in text.split(QUOTES) {
        let opening = before.rsplit('\n').next().unwrap_or_default();
        if opening.contains("async_compile.triton(") {
            kept.push_str(part);
        } else {
            kept.extend(part.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        }
        kept.push_str("   ");
        before = part;
    }
    kept.truncate(text.len());
    kept.contains("@triton.jit").then_some(kept)
}
