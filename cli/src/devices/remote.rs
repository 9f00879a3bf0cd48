//! Seeing a job through on a runner.

use std::cell::RefCell;
use std::env;

use tilescope_protocol::{Client, ClientError, ErrorKind, Job, JobError, JobState, RunReport, retry};

use super::progress::ProgressNotes;
use super::unavailable;
use crate::{output, render};

pub(crate) struct Runner {
    client: Client,
}

impl Runner {
    pub(super) fn new(url: &str) -> Result<Self, JobError> {
        let token =
            env::var("TILESCOPE_TOKEN").map_err(|_| unavailable("set TILESCOPE_TOKEN to the runner's token".into()))?;
        Ok(Self {
            client: Client::new(url, token.trim()),
        })
    }

    /// Ctrl-C cancels the job, so that it does not hold a GPU for nobody.
    pub(super) async fn run(&self, job: &Job) -> Result<RunReport, JobError> {
        let mut id = None;
        tokio::select! {
            result = self.follow(job, &mut id) => return result,
            _ = tokio::signal::ctrl_c() => {}
        }
        if let Some(id) = id {
            self.client.cancel(&id).await.map_err(refused)?;
        }
        Err(JobError::new(ErrorKind::Cancelled, "the job was cancelled"))
    }

    async fn follow(&self, job: &Job, id: &mut Option<String>) -> Result<RunReport, JobError> {
        let said = RefCell::new(String::new());
        let waiting = |reason: &str| {
            if said.replace(reason.to_owned()) != reason {
                output::say(render::note(reason));
            }
        };
        let pause = async |reason, time| {
            waiting(reason);
            tokio::time::sleep(time).await;
        };

        // Asking first finds a wrong address or token before any data is sent.
        let most = retry(async || self.client.info().await, &pause)
            .await
            .map_err(refused)?
            .limits
            .body_bytes;
        // The runner would refuse in mid-upload, which looks like a broken connection. Base64 makes four bytes of three.
        let bytes = job.data.values().map(|data| data.0.len() as u64).sum::<u64>() / 3 * 4;
        if bytes > most {
            let message =
                format!("the launch's files take {bytes} bytes to send, and the runner's --max-body allows {most}");
            return Err(JobError::new(ErrorKind::Limit, message));
        }
        let id = id.insert(
            retry(async || self.client.submit(job).await, &pause)
                .await
                .map_err(refused)?
                .id,
        );
        let mut notes = ProgressNotes::default();
        loop {
            match retry(async || self.client.wait(id, job.returned_bytes()).await, &pause)
                .await
                .map_err(refused)?
                .state
            {
                JobState::Queued { reason } => waiting(&reason),
                JobState::Running { progress, .. } => progress.into_iter().for_each(|progress| notes.update(progress)),
                JobState::Done { report } => return Ok(*report),
                JobState::Failed { error } => return Err(error),
            }
        }
    }
}

fn refused(error: ClientError) -> JobError {
    match error {
        ClientError::Unauthorized => unavailable(format!(
            "{error} in TILESCOPE_TOKEN. Unless it was given one, it prints a new token each time that it starts"
        )),
        _ => unavailable(error.to_string()),
    }
}
