//! Diagnostics as rustc prints them.

mod report;

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Patch, Renderer, Snippet};
use tilescope_core::{Change, Diagnostic, Fix, Severity, Span};
use tilescope_protocol::JobError;

#[cfg(feature = "runner")]
pub(crate) use self::report::device;
pub(crate) use self::report::report;
use crate::input::Input;

pub(crate) fn error(message: &str) -> String {
    render(&[Group::with_title(Level::ERROR.primary_title(message))])
}

pub(crate) fn note(message: &str) -> String {
    render(&[Group::with_title(Level::NOTE.secondary_title(message))])
}

pub(crate) fn diagnostic(input: &Input, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Remark => Level::INFO.with_name("remark"),
    };
    let labels = diagnostic.labels.iter();
    let snippet = Snippet::source(&input.text)
        .path(&input.name)
        .annotation(AnnotationKind::Primary.span(first_line(&input.text, diagnostic.span)))
        .annotations(
            labels.map(|label| AnnotationKind::Context.span(first_line(&input.text, label.span)).label(&label.message)),
        );
    let title = level.primary_title(&diagnostic.message).id(&*diagnostic.code);
    let mut groups =
        vec![title.element(snippet).elements(diagnostic.notes.iter().map(|note| Level::NOTE.message(note)))];
    groups.extend(diagnostic.fixes.iter().map(|fix| self::fix(input, fix)));
    render(&groups) + "\n"
}

fn fix<'a>(input: &'a Input, fix: &'a Fix) -> Group<'a> {
    let flag = match &fix.change {
        Change::Edits(edits) => {
            let patches = edits.iter().map(|edit| Patch::new(range(&input.text, edit.span), &edit.text));
            let snippet = Snippet::source(&input.text).path(&input.name).patches(patches);
            return Level::HELP.secondary_title(&fix.title).element(snippet);
        }
        Change::NumWarps(count) => format!(": --num-warps {count}"),
        Change::NumStages(count) => format!(": --num-stages {count}"),
        Change::MatrixInstrSize(size) => format!(": --matrix-instr-size {size}"),
        Change::DivisibleBy16(names) => format!(": \"divisible_by_16\": {names:?} in the --source file"),
        _ => String::new(),
    };
    Group::with_title(Level::HELP.secondary_title(format!("{}{flag}", fix.title)))
}

/// What stopped a run, at its place in the source if it has one.
pub(crate) fn job_error(input: &Input, error: &JobError) -> String {
    fault(Level::ERROR, input, error)
}

pub(crate) fn job_warning(input: &Input, warning: &JobError) -> String {
    fault(Level::WARNING, input, warning)
}

fn fault(level: Level, input: &Input, error: &JobError) -> String {
    let mut group = Group::with_title(level.primary_title(&error.message).id(error.kind.name()));
    if let Some(span) = error.line.and_then(|line| rest_of_line(&input.text, line, error.column.unwrap_or(1))) {
        group = group
            .element(Snippet::source(&input.text).path(&input.name).annotation(AnnotationKind::Primary.span(span)));
    }
    render(&[group.elements(error.asm_line.map(|line| Level::NOTE.message(format!("at line {line} of the assembly"))))])
}

/// Always in colour: `output::say` drops it where it is not wanted.
fn render(groups: &[Group]) -> String {
    Renderer::styled().render(groups)
}

fn range(text: &str, span: Span) -> Range<usize> {
    let start = text.floor_char_boundary(span.start as usize);
    start..text.floor_char_boundary(span.end as usize).max(start)
}

/// An op with a region spans its whole body, which would bury the message.
fn first_line(text: &str, span: Span) -> Range<usize> {
    let range = range(text, span);
    range.start..range.start + text[range].lines().next().map_or(0, str::len)
}

fn rest_of_line(text: &str, line: u32, column: u32) -> Option<Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(str::len).sum();
    let line = lines.next()?.trim_end();
    let (offset, _) = line.char_indices().nth(column.checked_sub(1)? as usize)?;
    Some(start + offset..start + line.len())
}
