//! The page's requests to its workers, and their answers. Page and workers are released together, so these may change.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tilescope_core::{Compilation, Options};
use tilescope_document::{Form, Source};
use tilescope_protocol::{Job, Sweep};

/// How long a simulator may run in the page.
pub const RUN_TIME_LIMIT: Duration = Duration::from_secs(300);

/// Answered with a [`CompileAnswer`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CompileRequest {
    pub source: Source,
    pub options: Options,
}

#[derive(Serialize, Deserialize)]
pub struct CompileAnswer {
    pub compilation: Compilation,
    /// For Python that parses: the kernel that was compiled, and its arguments.
    pub form: Option<Form>,
    pub elapsed_ms: f64,
}

#[derive(Serialize, Deserialize)]
pub enum RunRequest {
    /// Answered with a `Result<Proposal, JobError>`.
    Propose(Box<Source>),
    /// Answered with a `Result<RunReport, JobError>`. The job's device is `interpreter` or `emulator`.
    Run(Box<Job>),
    /// Answered with a `Result<Vec<Configuration>, JobError>`.
    PlanSweep(Box<(Job, Sweep)>),
}
