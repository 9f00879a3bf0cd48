//! This machine's GPUs, reached through workers but with no daemon.

use std::time::Duration;

use tilescope_bridge::Triton;
use tilescope_protocol::{Device, ErrorKind, Job, JobError, Limits, RunReport};
use tokio::time::timeout;

use crate::queue::choose;
use crate::worker::{self, Request, Worker};

/// A driver that must first wake eight idle GPUs can take tens of seconds.
const LIST_TIME: Duration = Duration::from_secs(90);

/// This machine's GPUs, or why it has none.
pub async fn find_gpus() -> Result<Vec<Device>, String> {
    let mut worker = Worker::spawn(worker::command(&[]), Request::ListGpus).map_err(|error| error.message)?;
    let answer = timeout(LIST_TIME, worker.gpus()).await;
    worker.stop().await;
    answer
        .map_err(|_| "the GPU's driver did not answer")?
        .map_err(|error| error.message)
}

/// Runs a job on the first of `gpus` that suits it.
pub async fn run_on_gpu(gpus: &[Device], job: Job, triton: Option<Triton>) -> Result<RunReport, JobError> {
    let chosen = choose(gpus, &job).map_err(|reason| JobError::new(ErrorKind::Device, reason))?;
    let time_limit = Duration::from_millis(job.time_limit_ms.unwrap_or(Limits::default().time_ms));
    let request = Request::Run {
        device: gpus[chosen[0]].id.clone(),
        job: Box::new(job),
        triton,
    };
    let mut worker = Worker::spawn(worker::command(&[]), request)?;
    let report = worker.report(time_limit, |_| {}).await;
    worker.stop().await;
    report
}
