//! The process that does one job, and what it says to its parent.
//!
//! The parent writes one line, a [`Request`], and then holds the worker's standard input open: its closing tells the
//! worker that the parent is gone. The worker answers with [`Message`]s on standard output, each on a line that begins
//! with [`MARK`], as a GPU's driver writes what kernels print there too. Pipes are all that this needs, so it works
//! unchanged through `srun`.

mod child;
mod parent;

use serde::{Deserialize, Serialize};
use tilescope_bridge::Triton;
use tilescope_protocol::{Device, Job, JobError, Progress, RunReport};

pub use child::work;
pub(crate) use parent::{Worker, command};

/// The first argument with which a program that uses this crate is started again as a worker. It must then call [`work`].
pub const WORKER_COMMAND: &str = "worker";

/// ASCII's record separator.
const MARK: u8 = 0x1e;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    ListGpus,
    Run {
        device: String,
        job: Box<Job>,
        triton: Option<Triton>,
    },
}

#[derive(Serialize, Deserialize)]
enum Message {
    /// The worker is running, and so past any cluster's queue.
    Started,
    /// What the kernel prints from here on repeats what it has printed already.
    Timing,
    Progress(Progress),
    Gpus(Vec<Device>),
    Report(Box<RunReport>),
    Failed(JobError),
}
