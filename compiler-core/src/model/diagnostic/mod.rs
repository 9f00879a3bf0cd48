//! Errors, warnings and remarks, each tied to a place in the source.

mod expectations;
mod explain;
mod location;
pub(crate) mod prose;
pub(crate) mod remedy;
mod span;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use expectations::{check_each_part, verify_diagnostics};
pub use explain::{Explanation, explain, explanations};
pub use location::Location;
use remedy::Remedy;
pub use span::{LineIndex, Position, Span};

/// An error stops the compilation, a warning marks what is probably a mistake, and a remark explains a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Remark,
}

/// Whether an optimisation was made, was missed, or is only being described.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RemarkKind {
    Passed,
    Missed,
    Analysis,
}

/// One thing that the compiler has to say about the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    pub severity: Severity,
    /// A stable name, such as `narrow-access`.
    pub code: Cow<'static, str>,
    /// Absent on errors.
    pub kind: Option<RemarkKind>,
    pub span: Span,
    /// Its place in another file: the Python that the op at `span` came from, or a module that the kernel imports.
    #[serde(default)]
    pub location: Option<Location>,
    /// What was decided, and the fact that decided it.
    pub message: String,
    /// Other places that bear on it.
    pub labels: Vec<Label>,
    /// What it costs, and what to change.
    pub notes: Vec<String>,
    /// The same facts for programs to read, as names and values.
    pub fields: Vec<(Cow<'static, str>, String)>,
    pub fixes: Vec<Fix>,
    /// The fixes that have yet to be written in the source's language.
    #[serde(skip)]
    pub(crate) remedies: Vec<Remedy>,
}

/// A second place that a diagnostic points at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Label {
    pub span: Span,
    /// The Python that the op at `span` came from.
    #[serde(default)]
    pub location: Option<Location>,
    pub message: String,
}

/// A change that makes its diagnostic go away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    pub title: String,
    pub change: Change,
}

/// What a fix changes: the source, or one of the options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Replacements in the source, which do not overlap.
    Edits(Vec<Edit>),
    NumWarps(u32),
    NumStages(u32),
    MatrixInstrSize(u32),
    /// For Python: the whole of the specialisation's `divisible_by_16`.
    DivisibleBy16(Vec<String>),
}

/// The text to put in place of a span.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Diagnostic {
    pub(crate) fn error(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code: code.into(),
            kind: None,
            span,
            location: None,
            message: message.into(),
            labels: Vec::new(),
            notes: Vec::new(),
            fields: Vec::new(),
            fixes: Vec::new(),
            remedies: Vec::new(),
        }
    }

    pub(crate) fn warning(code: &'static str, kind: RemarkKind, span: Span, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            kind: Some(kind),
            ..Self::error(code, span, message)
        }
    }

    pub(crate) fn remark(code: &'static str, kind: RemarkKind, span: Span, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Remark,
            kind: Some(kind),
            ..Self::error(code, span, message)
        }
    }

    pub(crate) fn label(mut self, span: Span, message: impl Into<String>) -> Self {
        self.labels.push(Label {
            span,
            location: None,
            message: message.into(),
        });
        self
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn field(mut self, name: &'static str, value: impl ToString) -> Self {
        self.fields.push((name.into(), value.to_string()));
        self
    }

    pub(crate) fn remedy(mut self, remedy: Remedy) -> Self {
        self.remedies.push(remedy);
        self
    }

    pub(crate) fn fix(mut self, title: impl Into<String>, change: Change) -> Self {
        self.fixes.push(Fix {
            title: title.into(),
            change,
        });
        self
    }
}
