//! A client of the runner's HTTP API. It builds natively and for the browser.

#[cfg_attr(target_arch = "wasm32", path = "browser.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "native.rs")]
mod transport;

use std::error::Error;
use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use transport::Transport;

use crate::{ApiError, Job, JobStatus, RecordedCase, RecordedKernel, RunnerInfo};

/// How long the runner may hold a request for a job's news: less than proxies commonly allow an idle connection.
const WAIT: Duration = Duration::from_secs(20);
/// How long a runner may take to say what it is. A user may be waiting to run elsewhere.
const GREETING_TIME: Duration = Duration::from_secs(10);
/// How long it may take over any other request, beside holding it and moving its buffers. Stopping a worker is slowest.
const ANSWER_TIME: Duration = Duration::from_secs(30);
/// The slowest link that is allowed for.
const BYTES_PER_SECOND: u64 = 100_000;
/// Keeps a time limit within what a browser's timer can count.
const LONGEST_TRANSFER: Duration = Duration::from_secs(24 * 3600);

/// The pauses before a request that met a passing failure is made again.
const PAUSES: [Duration; 4] = [
    Duration::from_millis(250),
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
];
/// However long a full queue asks a client to stay away.
const LONGEST_PAUSE_SECONDS: u64 = 30;

/// A runner's address and token. It has no `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    base: String,
    token: String,
}

struct Request<'a> {
    method: &'static str,
    url: String,
    token: &'a str,
    json: Option<String>,
    time_limit: Duration,
}

struct Answer {
    status: u16,
    retry_after: Option<String>,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientError {
    /// The connection was refused or broke, for the cause given. A browser gives none.
    Unreachable(Option<String>),
    /// No answer came in the time allowed.
    Silent,
    /// A proxy answered with this status, as it could not reach the runner.
    Gateway(u16),
    /// Something else answered, with this status.
    NotARunner(u16),
    /// The token is missing or wrong.
    Unauthorized,
    /// The queue is full.
    Busy {
        retry_after_seconds: u64,
    },
    Refused {
        status: u16,
        message: String,
    },
}

impl Client {
    /// `url` is where the runner's playground is served, such as `http://127.0.0.1:7878`. Its fragment is ignored.
    pub fn new(url: &str, token: &str) -> Self {
        let base = url.split_once('#').map_or(url, |(base, _)| base).trim_end_matches('/');
        Self {
            transport: Transport::to(base),
            base: base.to_owned(),
            token: token.to_owned(),
        }
    }

    pub async fn info(&self) -> Result<RunnerInfo, ClientError> {
        self.send(self.request("GET", "runner", GREETING_TIME)).await
    }

    pub async fn recordings(&self) -> Result<Vec<RecordedKernel>, ClientError> {
        self.send(self.request("GET", "recordings", ANSWER_TIME)).await
    }

    pub async fn recording(&self, number: u32) -> Result<RecordedCase, ClientError> {
        self.send(self.request("GET", &format!("recordings/{number}"), ANSWER_TIME))
            .await
    }

    /// Queues a job.
    pub async fn submit(&self, job: &Job) -> Result<JobStatus, ClientError> {
        let bytes = job.data.values().map(|data| data.0.len() as u64).sum();
        let request = Request {
            json: Some(serde_json::to_string(job).expect("a job has only string keys")),
            ..self.request("POST", "jobs", ANSWER_TIME + transfer_time(bytes))
        };
        self.send(request).await
    }

    /// Waits a while for a job's state to change, and gives its state then. Call it until the state is final.
    /// `returned_bytes` is the size of the buffers that the job asked for.
    pub async fn wait(&self, id: &str, returned_bytes: u64) -> Result<JobStatus, ClientError> {
        let route = format!("jobs/{id}?wait={}", WAIT.as_secs());
        self.send(self.request("GET", &route, WAIT + ANSWER_TIME + transfer_time(returned_bytes)))
            .await
    }

    /// Stops a job. One that has already ended keeps its result.
    pub async fn cancel(&self, id: &str) -> Result<JobStatus, ClientError> {
        self.send(self.request("DELETE", &format!("jobs/{id}"), ANSWER_TIME))
            .await
    }

    fn request(&self, method: &'static str, route: &str, time_limit: Duration) -> Request<'_> {
        Request {
            method,
            url: format!("{}/api/v1/{route}", self.base),
            token: &self.token,
            json: None,
            time_limit,
        }
    }

    async fn send<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, ClientError> {
        let answer = self.transport.exchange(request).await?;
        match answer.status {
            200..300 => serde_json::from_str(&answer.text).map_err(|_| ClientError::NotARunner(answer.status)),
            _ => Err(refusal(answer)),
        }
    }
}

fn transfer_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes / BYTES_PER_SECOND).min(LONGEST_TRANSFER)
}

/// Makes `request` again, a few times after a failure that may pass, and for as long as the queue is full. `pause` is to
/// tell the user why, and let the time go by.
///
/// Any request may be repeated: a job changes nothing on its runner, so at worst it runs twice.
pub async fn retry<T>(
    mut request: impl AsyncFnMut() -> Result<T, ClientError>,
    mut pause: impl AsyncFnMut(&'static str, Duration),
) -> Result<T, ClientError> {
    let mut pauses = PAUSES.into_iter();
    loop {
        match request().await {
            Err(ClientError::Busy { retry_after_seconds }) => {
                let time = Duration::from_secs(retry_after_seconds.clamp(1, LONGEST_PAUSE_SECONDS));
                pause("waiting for a place in the runner's queue", time).await;
            }
            Err(error @ (ClientError::Unreachable(_) | ClientError::Gateway(_))) => {
                pause(
                    "the runner cannot be reached; trying again",
                    pauses.next().ok_or(error)?,
                )
                .await;
            }
            answer => return answer,
        }
    }
}

fn refusal(answer: Answer) -> ClientError {
    let status = answer.status;
    match (status, serde_json::from_str::<ApiError>(&answer.text)) {
        (401, _) => ClientError::Unauthorized,
        (429, _) => ClientError::Busy {
            retry_after_seconds: answer.retry_after.and_then(|value| value.parse().ok()).unwrap_or(1),
        },
        (502 | 504, _) | (503, Err(_)) => ClientError::Gateway(status),
        (_, Ok(refusal)) => ClientError::Refused {
            status,
            message: refusal.error,
        },
        (413, Err(_)) => ClientError::Refused {
            status,
            message: "the request is too large for a proxy in front of it".into(),
        },
        (_, Err(_)) => ClientError::NotARunner(status),
    }
}

/// What went wrong, and then what to do about it.
impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(
                f,
                "no runner answered{}. Start `tilescope serve` there, or check the address and any tunnel to it",
                cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default()
            ),
            Self::Silent => f.write_str("the runner did not answer in time. Restart it, or any tunnel or proxy to it"),
            Self::Gateway(status) => write!(
                f,
                "a proxy answered {status}, as it cannot reach the runner. Check that `tilescope serve` runs behind it"
            ),
            Self::NotARunner(status) => write!(
                f,
                "what answered (with {status}) is not a runner. Use the address that `tilescope serve` prints"
            ),
            Self::Unauthorized => f.write_str("the runner did not accept the token"),
            Self::Busy { retry_after_seconds } => {
                write!(f, "the runner's queue is full; try again in {retry_after_seconds} s")
            }
            Self::Refused { status: 404, .. } => {
                f.write_str("the runner no longer knows the job, perhaps because it was restarted. Run it again")
            }
            Self::Refused { status: 503, message } => write!(f, "{message}. Run again once it is back"),
            // Only a field that the runner has never heard of makes it fail to read one of this client's jobs.
            Self::Refused { message, .. } if message.starts_with("Failed to deserialize") => {
                f.write_str("the runner is of an older release, and cannot read this job. Update it")
            }
            Self::Refused { message, .. } => write!(f, "the runner refused: {message}"),
        }
    }
}

impl Error for ClientError {}
