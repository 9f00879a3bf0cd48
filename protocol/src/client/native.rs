//! One request and its answer, outside a browser.

use std::error::Error;

use reqwest::{Method, header};

use super::{Answer, ClientError, Request};

#[derive(Clone)]
pub(super) struct Transport(reqwest::Client);

impl Transport {
    /// Clusters often set `http_proxy` for everything. A proxy cannot reach this machine's loopback, and would see the token.
    pub(super) fn to(url: &str) -> Self {
        let is_loopback = |url: reqwest::Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let builder = reqwest::Client::builder();
        let builder = if url.parse().is_ok_and(is_loopback) {
            builder.no_proxy()
        } else {
            builder
        };
        Self(builder.build().unwrap_or_default())
    }

    pub(super) async fn exchange(&self, request: Request<'_>) -> Result<Answer, ClientError> {
        let method = Method::from_bytes(request.method.as_bytes()).expect("the client's methods are HTTP's");
        let mut builder = self.0.request(method, request.url).bearer_auth(request.token);
        if let Some(json) = request.json {
            builder = builder.header(header::CONTENT_TYPE, "application/json").body(json);
        }
        let response = builder.timeout(request.time_limit).send().await?;
        let retry_after = response.headers().get(header::RETRY_AFTER);
        Ok(Answer {
            status: response.status().as_u16(),
            retry_after: retry_after.and_then(|value| value.to_str().ok()).map(str::to_owned),
            text: response.text().await?,
        })
    }
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::Silent;
        }
        // The outer errors only say that a request failed; the innermost says why.
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string))
    }
}
