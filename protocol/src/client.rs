//! A client of the runner's HTTP API. It builds natively and for the browser.

use std::error::Error;
use std::fmt;

use reqwest::{Method, RequestBuilder, header};
use serde::de::DeserializeOwned;

use crate::{ApiError, Job, JobStatus, RunnerInfo};

/// How long the runner may hold a request for a job's news: less than proxies commonly allow an idle connection.
const WAIT_SECONDS: u32 = 20;

/// A runner's address and token. It has no `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    token: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientError {
    /// Nothing answered, or what answered is not a runner.
    Unreachable(String),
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
        Self { http: http_client(base), base: base.to_owned(), token: token.to_owned() }
    }

    pub async fn info(&self) -> Result<RunnerInfo, ClientError> {
        send(self.request(Method::GET, "runner")).await
    }

    /// Queues a job.
    pub async fn submit(&self, job: &Job) -> Result<JobStatus, ClientError> {
        send(self.request(Method::POST, "jobs").json(job)).await
    }

    /// Waits a while for a job's state to change, and gives its state then. Call it until the state is final.
    pub async fn wait(&self, id: &str) -> Result<JobStatus, ClientError> {
        send(self.request(Method::GET, &format!("jobs/{id}?wait={WAIT_SECONDS}"))).await
    }

    /// Stops a job. One that has already ended keeps its result.
    pub async fn cancel(&self, id: &str) -> Result<JobStatus, ClientError> {
        send(self.request(Method::DELETE, &format!("jobs/{id}"))).await
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1/{route}", self.base)).bearer_auth(&self.token)
    }
}

/// Clusters often set `http_proxy` for everything. A proxy cannot reach this machine's loopback, and would see the token.
#[cfg(not(target_arch = "wasm32"))]
fn http_client(url: &str) -> reqwest::Client {
    let is_loopback = |url: reqwest::Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let builder = reqwest::Client::builder();
    let builder = if url.parse().is_ok_and(is_loopback) { builder.no_proxy() } else { builder };
    builder.build().unwrap_or_default()
}

#[cfg(target_arch = "wasm32")]
fn http_client(_: &str) -> reqwest::Client {
    reqwest::Client::new()
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, ClientError> {
    let response = request.send().await?;
    let status = response.status();
    match status.as_u16() {
        200..300 => Ok(response.json().await?),
        401 => Err(ClientError::Unauthorized),
        429 => {
            let header = response.headers().get(header::RETRY_AFTER);
            let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
            Err(ClientError::Busy { retry_after_seconds: seconds.unwrap_or(1) })
        }
        code => match response.json::<ApiError>().await {
            Ok(refusal) => Err(ClientError::Refused { status: code, message: refusal.error }),
            Err(_) => Err(ClientError::Unreachable(format!("the server answered {status}"))),
        },
    }
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        // The outer errors only say that a request failed; the innermost says why.
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Unreachable(causes.last().unwrap_or(&error).to_string())
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(f, "no runner answered: {cause}"),
            Self::Unauthorized => f.write_str("the runner did not accept the token"),
            Self::Busy { retry_after_seconds } => {
                write!(f, "the runner's queue is full; try again in {retry_after_seconds} s")
            }
            Self::Refused { message, .. } => write!(f, "the runner refused: {message}"),
        }
    }
}

impl Error for ClientError {}
