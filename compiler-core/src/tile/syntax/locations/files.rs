//! Whether a Python file is still the one that some IR was compiled from.
//!
//! IR has no hash of its source. It does say on which line the kernel is defined, and which variable each statement
//! assigns, and those no longer agree once lines have been added or removed.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use crate::{ir::MAX_SOURCE_BYTES, syntax::parse};

/// Triton also names a loop's or a branch's results after their variables, at the line that opens it.
const BLOCK_KEYWORDS: [&str; 4] = ["for", "while", "if", "elif"];
/// How far from a line the rest of its statement is looked for.
const MOST_STATEMENT_LINES: usize = 200;

/// A Python file that the locations of some IR name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LocatedFile {
    /// As in [`Location::file`](crate::Location::file).
    pub path: String,
    /// Whether the kernel is defined in it.
    pub has_kernel: bool,
    /// Each line that is named, with the variable that its statement assigns or the parameter that it declares.
    lines: BTreeSet<(u32, Option<String>)>,
    /// The lines on which functions are defined.
    definitions: Vec<u32>,
}

/// The files that the locations in `ir` name.
pub fn located_files(ir: &str) -> Vec<LocatedFile> {
    if ir.len() > MAX_SOURCE_BYTES {
        return Vec::new();
    }
    let reading = parse(ir);
    let locations = &reading.locations;
    let mut files: BTreeMap<String, LocatedFile> = BTreeMap::new();
    let texts: FxHashSet<&str> = locations.marks.iter().map(|(_, text)| *text).collect();
    for frame in texts.into_iter().flat_map(|text| locations.frames(text)) {
        let file = files.entry(frame.file).or_default();
        file.lines.insert((frame.line, frame.name));
    }
    for function in &reading.module.functions {
        if let Some(frame) = locations.frames_at(function.span).into_iter().next() {
            let file = files.entry(frame.file).or_default();
            file.has_kernel |= function.public;
            file.definitions.push(frame.line);
        }
    }
    files
        .into_iter()
        .map(|(path, file)| LocatedFile { path, ..file })
        .collect()
}

impl LocatedFile {
    /// Whether `python` agrees with all that the locations say of the file. An edit that moves no line and renames no
    /// variable goes unnoticed.
    pub fn agrees_with(&self, python: &str) -> bool {
        let lines: Vec<&str> = python.lines().collect();
        let defines = |&line: &u32| {
            let text = lines.get(line as usize - 1);
            text.is_some_and(|text| words(text).next() == Some("def"))
        };
        let holds = |(line, name): &(u32, Option<String>)| {
            let Some(statement) = statement(&lines, *line as usize - 1) else {
                return false;
            };
            let opens_block = words(statement[0])
                .next()
                .is_some_and(|word| BLOCK_KEYWORDS.contains(&word));
            // An item of a tuple or of an aggregate is named as in `args.0`.
            let variable = name.as_deref().and_then(|name| words(name).next());
            let mentions = |variable| {
                statement
                    .iter()
                    .flat_map(|line| words(line))
                    .any(|word| word == variable)
            };
            opens_block || variable.is_none_or(mentions)
        };
        self.definitions.iter().all(defines) && self.lines.iter().all(holds)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| !word.is_empty())
}

/// The lines of the statement that the line at `index` is part of, unless it is blank or a comment.
///
/// A statement goes on while a bracket is open or a line ends in a backslash.
fn statement<'l, 'a>(lines: &'l [&'a str], index: usize) -> Option<&'l [&'a str]> {
    let code = |at: usize| lines[at].split('#').next().unwrap_or_default().trim();
    if index >= lines.len() || code(index).is_empty() {
        return None;
    }
    let opened = |at: usize| {
        let count = |brackets: [char; 3]| code(at).matches(brackets).count() as isize;
        count(['(', '[', '{']) - count([')', ']', '}'])
    };

    // Going upwards, each line that leaves more brackets open than the lines below it close starts an outer one.
    let mut first = index;
    let mut balance = 0;
    let mut most_open = 0;
    for at in (index.saturating_sub(MOST_STATEMENT_LINES)..index).rev() {
        balance += opened(at);
        if balance > most_open || (at + 1 == first && code(at).ends_with('\\')) {
            most_open = most_open.max(balance);
            first = at;
        }
    }
    let mut last = index;
    let mut open = most_open + opened(index);
    while open > 0 && last + 1 < lines.len().min(index + MOST_STATEMENT_LINES) {
        last += 1;
        open += opened(last);
    }
    Some(&lines[first..=last])
}
