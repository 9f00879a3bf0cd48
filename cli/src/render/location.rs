//! The lines of Python that a diagnostic's locations name.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Snippet};
use tilescope_core::{Diagnostic, Label, Location};

use super::{Source, rest_of_line};
use crate::python_files::Lookup;

pub(super) fn is_in_same_file(label: &Label, diagnostic: &Diagnostic) -> bool {
    let both = label.location.as_ref().zip(diagnostic.location.as_ref());
    both.is_some_and(|(label, diagnostic)| label.file == diagnostic.file)
}

/// The diagnostic's line and those of its labels, if their file is at hand.
pub(super) fn snippet<'a>(source: Source<'a>, diagnostic: &'a Diagnostic) -> Option<Snippet<'a, Annotation<'a>>> {
    let location = diagnostic.location.as_ref()?;
    let Lookup::Found { path, text } = source.python_files.get(source.text, &location.file) else {
        return None;
    };
    let primary = AnnotationKind::Primary.span(range(text, location)?);
    let labels = diagnostic
        .labels
        .iter()
        .filter(|label| is_in_same_file(label, diagnostic));
    let labels = labels.filter_map(|label| {
        let range = range(text, label.location.as_ref()?)?;
        Some(AnnotationKind::Context.span(range).label(&label.message))
    });
    Some(Snippet::source(text).path(path).annotation(primary).annotations(labels))
}

/// A location has no end, so it runs to that of its line.
fn range(text: &str, location: &Location) -> Option<Range<usize>> {
    rest_of_line(text, location.line, location.column).or_else(|| rest_of_line(text, location.line, 1))
}

/// Why the line is not shown, if it is not, and the calls that led to it.
pub(super) fn notes(source: Source, diagnostic: &Diagnostic) -> Vec<String> {
    let Some(location) = &diagnostic.location else {
        return Vec::new();
    };
    let not_shown = match source.python_files.get(source.text, &location.file) {
        Lookup::Found { .. } => None,
        Lookup::Changed(path) => Some(format!(
            "from {location}, but {path} has changed since this IR was compiled"
        )),
        Lookup::Missing => Some(format!("from {location}, which was not found; --source names the file")),
    };
    let callers = std::iter::successors(location.caller.as_deref(), |callee| callee.caller.as_deref());
    not_shown
        .into_iter()
        .chain(callers.map(|caller| format!("called from {caller}")))
        .collect()
}
