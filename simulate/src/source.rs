//! A job's source text and options, as the compiler takes them.

use tilescope_core::{Diagnostic, Language, LineIndex, Options, Program, Severity, Span};
use tilescope_protocol::{ErrorKind, Job, JobError, Kernel, Python, Related};

/// A source in the form that a job carries, in the language that `options` gives.
pub fn kernel(text: &str, options: &Options) -> Kernel {
    if options.language != Language::Python {
        return Kernel::Ir(text.to_owned());
    }
    let specialization = serde_json::to_value(&options.python.specialization).and_then(serde_json::from_value);
    let specialization = specialization.expect("a specialization is a JSON object");
    Kernel::Python(Python {
        text: text.to_owned(),
        specialization,
        files: options.python.files.clone(),
    })
}

pub(crate) struct Source<'a> {
    pub(crate) text: &'a str,
    pub(crate) options: Options,
    lines: LineIndex<'a>,
}

impl<'a> Source<'a> {
    /// `None` for a job that brings assembly. `default_target` is for one that names no target.
    pub(crate) fn of(job: &'a Job, default_target: Option<&str>) -> Result<Option<Self>, JobError> {
        let mut options = Options::default();
        let text = match &job.kernel {
            Kernel::Ir(text) => text,
            Kernel::Python(python) => {
                options.language = Language::Python;
                options.python.files = python.files.clone();
                options.python.specialization = serde_json::from_value(python.specialization.clone().into())
                    .map_err(|error| JobError::new(ErrorKind::Compile, format!("in the specialization: {error}")))?;
                &python.text
            }
            _ => return Ok(None),
        };
        let settled = job.options.settled(Some(&job.launch), None);
        let target = settled.target.as_deref().or(default_target).map(str::parse).transpose();
        options.target = target.map_err(|message: String| JobError::new(ErrorKind::Compile, message))?;
        options.num_warps = settled.num_warps;
        options.num_stages = settled.num_stages;
        options.matrix_instr_size = settled.matrix_instr_size.unwrap_or(0);
        options.waves_per_eu = settled.waves_per_eu;
        options.kpack = settled.kpack;
        options.debug = settled.debug;
        options.no_fp_fusion = settled.no_fp_fusion;
        options.keep_subnormals = settled.keep_subnormals;
        Ok(Some(Self {
            text,
            options,
            lines: LineIndex::new(text),
        }))
    }

    pub(crate) fn parse(&self) -> Result<Program, JobError> {
        Program::parse(self.text, &self.options).map_err(|errors| self.refusal(&errors))
    }

    pub(crate) fn line(&self, span: Span) -> u32 {
        self.lines.position(span.start).line
    }

    pub(crate) fn related(&self, span: Span, message: &str) -> Related {
        let position = self.lines.position(span.start);
        Related {
            line: position.line,
            column: position.column,
            message: message.to_owned(),
        }
    }

    pub(crate) fn error_at(&self, span: Span, error: JobError) -> JobError {
        let position = self.lines.position(span.start);
        let mut error = error;
        (error.line, error.column) = (Some(position.line), Some(position.column));
        error
    }

    /// The first of the errors that kept the source from compiling.
    pub(crate) fn refusal(&self, diagnostics: &[Diagnostic]) -> JobError {
        let mut errors = diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error);
        let Some(first) = errors.next() else {
            return JobError::new(ErrorKind::Compile, "the source has no kernel");
        };
        let message = match errors.count() {
            0 => first.message.clone(),
            more => format!("{} (the first of {} errors)", first.message, more + 1),
        };
        self.error_at(first.span, JobError::new(ErrorKind::Compile, message))
    }
}
