//! A job's source text and options, as the compiler takes them.

use tilescope_core::{Diagnostic, LineIndex, Options, Severity, Span};
use tilescope_protocol::{ErrorKind, Job, JobError, Kernel};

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
            Kernel::Assembly(_) => return Ok(None),
        };
        let target = job.options.target.as_deref().or(default_target).map(str::parse).transpose();
        options.target = target.map_err(|message: String| JobError::new(ErrorKind::Compile, message))?;
        options.num_warps = job.options.num_warps.or(job.launch.num_warps);
        options.num_stages = job.options.num_stages.or(job.launch.num_stages);
        options.matrix_instr_size = job.options.matrix_instr_size.unwrap_or(0);
        Ok(Some(Self { text, options, lines: LineIndex::new(text) }))
    }

    /// Whether the kernel rounds to 16 bits or tf32 on the way, and so cannot be compared at its outputs' precision.
    pub(crate) fn is_coarse(&self) -> bool {
        crate::compare::is_coarse(self.text)
    }

    pub(crate) fn line(&self, span: Span) -> u32 {
        self.lines.position(span.start).line
    }

    pub(crate) fn error_at(&self, span: Span, error: JobError) -> JobError {
        let position = self.lines.position(span.start);
        let mut error = error;
        (error.line, error.column) = (Some(position.line), Some(position.column));
        error
    }

    /// The first of the errors that kept the source from compiling.
    pub(crate) fn refusal(&self, diagnostics: &[Diagnostic]) -> JobError {
        let mut errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let Some(first) = errors.next() else { return JobError::new(ErrorKind::Compile, "the source has no kernel") };
        let message = match errors.count() {
            0 => first.message.clone(),
            more => format!("{} (the first of {} errors)", first.message, more + 1),
        };
        self.error_at(first.span, JobError::new(ErrorKind::Compile, message))
    }
}
