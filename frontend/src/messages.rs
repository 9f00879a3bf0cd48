//! The page's requests to its workers, and their answers. Page and workers are released together, so these may change.

use serde::{Deserialize, Serialize};
use tilescope_core::{Compilation, Options, PythonKernel, Specialization};
use tilescope_protocol::link::Language;
use tilescope_protocol::{Job, Sweep};

/// A kernel as the user wrote it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub language: Language,
    pub text: String,
    pub specialization: Specialization,
}

impl Source {
    /// `options`, with what the compiler must know to read this text.
    pub fn options(&self, mut options: Options) -> Options {
        options.language = match self.language {
            Language::Ir => tilescope_core::Language::Ir,
            Language::Python => tilescope_core::Language::Python,
        };
        options.python.specialization = self.specialization.clone();
        options
    }
}

/// Answered with a [`CompileAnswer`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CompileRequest {
    pub source: Source,
    pub options: Options,
}

#[derive(Serialize, Deserialize)]
pub struct CompileAnswer {
    pub compilation: Compilation,
    /// The kernels of a Python file, each with its arguments.
    pub python_kernels: Vec<PythonKernel>,
    pub elapsed_ms: f64,
}

#[derive(Serialize, Deserialize)]
pub enum RunRequest {
    /// Answered with a `Result<Launch, JobError>`.
    Propose(Box<Source>),
    /// Answered with a `Result<RunReport, JobError>`. The job's device is `interpreter` or `emulator`.
    Run(Box<Job>),
    /// Answered with a `Result<Vec<Configuration>, JobError>`.
    PlanSweep(Box<(Job, Sweep)>),
}
