//! Seeing a job through on a runner.

use std::rc::Rc;

use futures::channel::oneshot;
use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_protocol::{ClientError, ErrorKind, Job, JobError, JobState, JobStatus, RunReport, retry};

use super::{Problem, Runner, Runners, network};

impl Runners {
    /// Runs `job` on the device of `runner` that it names, and has `show` tell what is going on. If this future is
    /// dropped or the page is left, the job is cancelled, so that it does not hold a GPU for nobody.
    pub(in crate::run) async fn run(
        self,
        runner: &Runner,
        job: Job,
        show: impl Fn(String),
    ) -> Result<RunReport, JobError> {
        let failure = |problem: &Problem| JobError::new(ErrorKind::Device, problem.explain(runner.host()));
        // In a sweep, an earlier job may have found the runner down.
        let latest = self
            .known
            .read_untracked()
            .iter()
            .find(|known| known.is_same(runner))
            .cloned();
        if let Some(problem) = latest
            .as_ref()
            .unwrap_or(runner)
            .obstacle(job.device.as_deref().unwrap_or_default())
        {
            return Err(failure(&problem));
        }
        let error = match follow(runner, Rc::new(job), show).await {
            Ok(result) => return result,
            Err(error) => error,
        };
        let is_about_the_job = matches!(error, ClientError::Refused { .. });
        let problem = Problem::diagnose(&runner.url, error).await;
        if !is_about_the_job {
            self.note(runner, Some(Err(problem.clone())));
        }
        Err(failure(&problem))
    }
}

async fn follow(
    runner: &Runner,
    job: Rc<Job>,
    show: impl Fn(String),
) -> Result<Result<RunReport, JobError>, ClientError> {
    let client = runner.client();
    let pause = async |reason, time| {
        show(format!("{}: {reason}…", runner.host()));
        network::sleep(time).await;
    };
    let (mut status, claim) = retry(async || submit(runner.clone(), job.clone()).await, &pause).await?;
    let result = loop {
        show(match status.state {
            JobState::Done { report } => break Ok(*report),
            JobState::Failed { error } => break Err(error),
            JobState::Queued { reason } => format!("Queued: {reason}"),
            JobState::Running { device, progress: None } => format!("Running on {device}…"),
            JobState::Running {
                device,
                progress: Some(progress),
            } => format!("Running on {device}: {progress}…"),
        });
        status = retry(async || client.wait(&status.id, job.returned_bytes()).await, &pause).await?;
    };
    claim.release();
    Ok(result)
}

/// Submitting goes on even if this future is dropped: a job that arrives after a cancel must be cancelled too.
async fn submit(runner: Runner, job: Rc<Job>) -> Result<(JobStatus, Claim), ClientError> {
    let (sender, submitted) = oneshot::channel();
    spawn_local(async move {
        let status = runner.client().submit(&job).await;
        drop(sender.send(status.map(|status| {
            let claim = Claim::new(&runner, &status.id);
            (status, claim)
        })));
    });
    submitted.await.expect("the submitter always answers")
}

/// The page's interest in a job. Unless it is released, the job is cancelled when it is dropped or the page is left.
struct Claim {
    cancel: Option<Rc<dyn Fn()>>,
    on_leaving: Option<WindowListenerHandle>,
}

impl Claim {
    fn new(runner: &Runner, id: &str) -> Self {
        let url = format!("{}/api/v1/jobs/{id}", runner.url);
        let token = runner.token.clone();
        let cancel = Rc::new(move || network::cancel_job(&url, &token));
        let on_leaving = window_event_listener_untyped("pagehide", {
            let cancel = cancel.clone();
            move |_| cancel()
        });
        Self {
            cancel: Some(cancel),
            on_leaving: Some(on_leaving),
        }
    }

    fn release(mut self) {
        self.cancel = None;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.on_leaving
            .take()
            .into_iter()
            .for_each(WindowListenerHandle::remove);
        self.cancel.iter().for_each(|cancel| cancel());
    }
}
