//! Diagnostics as rustc prints them.

mod location;
mod report;

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Patch, Renderer, Snippet};
use tilescope_core::{Change, Diagnostic, Fix, Label, Severity, Span};
use tilescope_protocol::JobError;

#[cfg(feature = "runner")]
pub(crate) use self::report::device;
pub(crate) use self::report::report;
use crate::python_files::PythonFiles;

/// The file that diagnostics point into.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    pub(crate) python_files: &'a PythonFiles,
}

pub(crate) fn error(message: &str) -> String {
    render(&[Group::with_title(Level::ERROR.primary_title(message))])
}

pub(crate) fn note(message: &str) -> String {
    render(&[Group::with_title(Level::NOTE.secondary_title(message))])
}

pub(crate) fn diagnostic(source: Source, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Remark => Level::INFO.with_name("remark"),
    };
    let python = location::snippet(source, diagnostic);
    let is_shown_in_python = |label: &&Label| python.is_some() && location::is_in_same_file(label, diagnostic);
    let labels = diagnostic.labels.iter().filter(|label| !is_shown_in_python(label));
    let snippet = Snippet::source(source.text)
        .path(source.name)
        .annotation(AnnotationKind::Primary.span(first_line(source.text, diagnostic.span)))
        .annotations(labels.map(|label| {
            AnnotationKind::Context
                .span(first_line(source.text, label.span))
                .label(&label.message)
        }));
    let title = level.primary_title(&diagnostic.message).id(&*diagnostic.code);
    // An error is mended in the file that was given, and any other diagnostic in the Python.
    let mut snippets: Vec<_> = python.into_iter().chain([snippet]).collect();
    if diagnostic.kind.is_none() {
        snippets.reverse();
    }
    let notes = diagnostic
        .notes
        .iter()
        .cloned()
        .chain(location::notes(source, diagnostic));
    let mut groups = vec![
        title
            .elements(snippets)
            .elements(notes.map(|note| Level::NOTE.message(note))),
    ];
    groups.extend(diagnostic.fixes.iter().map(|fix| self::fix(source, fix)));
    render(&groups) + "\n"
}

fn fix<'a>(source: Source<'a>, fix: &'a Fix) -> Group<'a> {
    let flag = match &fix.change {
        Change::Edits(edits) => {
            let patches = edits
                .iter()
                .map(|edit| Patch::new(range(source.text, edit.span), &edit.text));
            let snippet = Snippet::source(source.text).path(source.name).patches(patches);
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
pub(crate) fn job_error(source: Source, error: &JobError) -> String {
    fault(Level::ERROR, source, error)
}

pub(crate) fn job_warning(source: Source, warning: &JobError) -> String {
    fault(Level::WARNING, source, warning)
}

fn fault(level: Level, source: Source, error: &JobError) -> String {
    let mut group = Group::with_title(level.primary_title(&error.message).id(error.kind.name()));
    if let Some(span) = error
        .line
        .and_then(|line| rest_of_line(source.text, line, error.column.unwrap_or(1)))
    {
        let others = error
            .related
            .iter()
            .filter_map(|it| rest_of_line(source.text, it.line, it.column));
        group = group.element(
            Snippet::source(source.text)
                .path(source.name)
                .annotation(AnnotationKind::Primary.span(span))
                .annotations(others.map(|span| AnnotationKind::Context.span(span))),
        );
    }
    render(&[group.elements(
        error
            .asm_line
            .map(|line| Level::NOTE.message(format!("at line {line} of the assembly"))),
    )])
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
