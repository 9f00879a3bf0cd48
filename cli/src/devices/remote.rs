//! Seeing a job through on a runner.

use std::env;
use std::time::Duration;

use tilescope_protocol::{Client, ClientError, ErrorKind, Job, JobError, JobState, RunReport};

use super::progress::ProgressNotes;
use super::unavailable;
use crate::{output, render};

/// A runner answers every request within a minute, unless the connection has died without a word.
const ANSWER_TIME: Duration = Duration::from_secs(120);

pub(crate) struct Runner {
    client: Client,
}

impl Runner {
    pub(super) fn new(url: &str) -> Result<Self, JobError> {
        let token =
            env::var("TILESCOPE_TOKEN").map_err(|_| unavailable("set TILESCOPE_TOKEN to the runner's token".into()))?;
        Ok(Self { client: Client::new(url, token.trim()) })
    }

    /// Ctrl-C cancels the job, so that it does not hold a GPU for nobody.
    pub(super) async fn run(&self, job: &Job) -> Result<RunReport, JobError> {
        let mut id = None;
        tokio::select! {
            result = self.follow(job, &mut id) => return result,
            _ = tokio::signal::ctrl_c() => {}
        }
        if let Some(id) = id {
            answer(self.client.cancel(&id)).await.map_err(refused)?;
        }
        Err(JobError::new(ErrorKind::Cancelled, "the job was cancelled"))
    }

    async fn follow(&self, job: &Job, id: &mut Option<String>) -> Result<RunReport, JobError> {
        // Asking first finds a wrong address or token before any data is sent.
        let most = answer(self.client.info()).await.map_err(refused)?.limits.body_bytes;
        // The runner would refuse in mid-upload, which looks like a broken connection. Base64 makes four bytes of three.
        let bytes = job.data.values().map(|data| data.0.len() as u64).sum::<u64>() / 3 * 4;
        if bytes > most {
            let message = format!("the launch's files take {bytes} bytes to send, and the runner allows {most}");
            return Err(JobError::new(ErrorKind::Limit, message));
        }
        let mut said = String::new();
        let mut waiting = |reason: String| {
            if said != reason {
                output::say(render::note(&reason));
                said = reason;
            }
        };
        let id = id.insert(loop {
            match self.client.submit(job).await {
                Err(ClientError::Busy { retry_after_seconds }) => {
                    waiting("waiting for a place in the runner's queue".into());
                    tokio::time::sleep(Duration::from_secs(retry_after_seconds)).await;
                }
                status => break status.map_err(refused)?.id,
            }
        });
        let mut notes = ProgressNotes::default();
        loop {
            match answer(self.client.wait(id)).await.map_err(refused)?.state {
                JobState::Queued { reason } => waiting(reason),
                JobState::Running { progress, .. } => progress.into_iter().for_each(|progress| notes.update(progress)),
                JobState::Done { report } => return Ok(*report),
                JobState::Failed { error } => return Err(error),
            }
        }
    }
}

async fn answer<T>(request: impl Future<Output = Result<T, ClientError>>) -> Result<T, ClientError> {
    let silence = |_| ClientError::Unreachable(format!("nothing came for {} s", ANSWER_TIME.as_secs()));
    tokio::time::timeout(ANSWER_TIME, request).await.map_err(silence)?
}

fn refused(error: ClientError) -> JobError {
    match error {
        ClientError::Unauthorized => unavailable(format!("{error} in TILESCOPE_TOKEN")),
        _ => unavailable(error.to_string()),
    }
}
