//! The page's requests to its workers, and their answers. Page and workers are released together, so these may change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tilescope_core::{Card, Compilation, Forecast, Options};
use tilescope_document::{Form, Source};
use tilescope_project::{Folder, ListedKernel};
use tilescope_protocol::{Bytes, Configuration, ErrorKind, Job, JobError, JobOptions, Launch, Sweep, Tensor};
use tilescope_views::data::Selection;

/// How long a simulator may run in the page.
pub const RUN_TIME_LIMIT: Duration = Duration::from_secs(300);

/// Answered with a [`CompileAnswer`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CompileRequest {
    pub source: Source,
    pub options: Options,
}

impl CompileRequest {
    /// A job for the kernel that this compiles, whose form is `form`.
    pub fn job(&self, form: Option<&Form>, launch: Launch) -> Job {
        let options = self.source.options_with(form, self.options.clone());
        let mut job = Job::new(tilescope_simulate::kernel(&self.source.text, &options), launch);
        job.options = JobOptions {
            target: options.target.map(|target| target.to_string()),
            num_warps: options.num_warps,
            num_stages: options.num_stages,
            matrix_instr_size: Some(options.matrix_instr_size),
            waves_per_eu: options.waves_per_eu,
            kpack: options.kpack,
            ..JobOptions::default()
        };
        job
    }
}

pub fn read_launch(text: &str) -> Result<Launch, JobError> {
    Launch::parse(text).map_err(|error| JobError::new(ErrorKind::Launch, format!("the launch cannot be read: {error}")))
}

#[derive(Serialize, Deserialize)]
pub struct CompileAnswer {
    pub compilation: Compilation,
    /// For Python that parses: the kernel that was compiled, and its arguments.
    pub form: Option<Form>,
    pub elapsed_ms: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ForecastAnswer {
    pub forecast: Forecast,
    /// The lines that spend most of what bounds the time, each with its share.
    pub lines: Vec<(u32, f64)>,
    pub notes: Vec<String>,
}

/// A run, and what the user brought to it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    pub job: Job,
    /// Of the buffers whose contents are the user's.
    pub input_shapes: BTreeMap<String, Vec<u64>>,
    /// What the buffers of these names should hold afterwards.
    pub references: Vec<Tensor>,
}

#[derive(Serialize, Deserialize)]
pub enum RunRequest {
    /// With a file's bytes. Answered with a `Result<Vec<Tensor>, JobError>`.
    ReadTensors(Bytes),
    /// With the buffers after the run. Answered with a `Result<Check, JobError>`.
    Compare(Box<Experiment>, BTreeMap<String, Bytes>),
    /// Answered with a `Result<data::Data, JobError>`.
    Inspect(Box<Experiment>, Selection),
    /// Answered with a `Result<Proposal, JobError>`.
    Propose(Box<CompileRequest>),
    /// With the text of the launch, unless one is to be proposed. Answered with a `Result<timeline::Table, JobError>`.
    Timeline(Box<CompileRequest>, Option<String>),
    /// Answered with a `Result<RunReport, JobError>`. The job's device is `interpreter` or `emulator`.
    Run(Box<Job>),
    /// Answered with a `Result<Vec<Configuration>, JobError>`.
    PlanSweep(Box<(Job, Sweep)>),
    /// With a launch as for a timeline. Answered with a `Result<ForecastAnswer, JobError>`.
    Forecast(Box<CompileRequest>, Option<String>, Card),
    /// Answered with a `Result<(Sweep, Vec<Configuration>), JobError>`. An autotuned kernel's own configs replace the sweep.
    PlanForecast(Box<(Job, Sweep)>),
    /// Answered with a `Result<Vec<forecast::Row>, JobError>`.
    ForecastEach(Box<Job>, Card, Vec<Configuration>),
    /// Answered with a `FolderListing`.
    ListKernels(Arc<Folder>),
    /// Answered with a `Result<Link, String>`.
    OpenKernel(Arc<Folder>, ListedKernel),
}
