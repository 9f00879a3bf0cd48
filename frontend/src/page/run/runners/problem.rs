//! Why a runner cannot be used, and what to do about it.

use leptos::prelude::window;
use tilescope_protocol::ClientError;
use web_sys::Url;

use super::network;

#[derive(Clone, PartialEq)]
pub(super) enum Problem {
    NoToken,
    WrongToken,
    /// It answers, but not with the headers that would let this page read the answer.
    PageNotAllowed,
    /// Browsers keep a secure page from calling plain HTTP, except on loopback.
    Insecure,
    NoSuchDevice(String),
    Forgotten,
    Other(ClientError),
}

impl Problem {
    /// A browser gives a page the same error whatever kept a request from a runner at `url`, so this looks further.
    pub(super) async fn diagnose(url: &str, error: ClientError) -> Self {
        let is_elsewhere = Url::new(url).is_ok_and(|url| url.origin() != window().origin());
        match error {
            ClientError::Unauthorized => Self::WrongToken,
            ClientError::Unreachable(_) if is_elsewhere && network::answers(&format!("{url}/api/v1/health")).await => {
                Self::PageNotAllowed
            }
            ClientError::Unreachable(_) if is_mixed_content(url) => Self::Insecure,
            error => Self::Other(error),
        }
    }

    pub(super) fn needs_token(&self) -> bool {
        matches!(self, Self::NoToken | Self::WrongToken)
    }

    /// Whole sentences, which begin with the runner's `host` and end with the remedy.
    pub(super) fn explain(&self, host: &str) -> String {
        match self {
            Self::NoToken => format!(
                "{host} needs its token. Enter the one that it was started with, in `TILESCOPE_TOKEN` or `--token`, or open \
                 the address that it printed."
            ),
            Self::WrongToken => format!(
                "{host} did not accept the token. A runner makes a new one each time that it starts: open the new \
                 address that it printed, or enter its token."
            ),
            Self::PageNotAllowed => format!(
                "{host} answers, but does not let this page in. Start the runner with `--allow-origin {}`, and with \
                 `--allow-host` if you call it by a name. If a proxy is in front, check that the runner is up behind it.",
                window().origin()
            ),
            Self::Insecure => format!(
                "{host} speaks plain HTTP, which this HTTPS page may not call. Reach it at 127.0.0.1 through an SSH \
                 tunnel, or put a proxy with TLS in front."
            ),
            Self::NoSuchDevice(id) => format!("{host} no longer has the device {id}. Choose another device."),
            Self::Forgotten => {
                format!("{host} is no longer among the runners. Add it again, or choose another device.")
            }
            Self::Other(error) => format!("{host}: {error}."),
        }
    }
}

fn is_mixed_content(url: &str) -> bool {
    let is_loopback = |url: &Url| matches!(url.hostname().as_str(), "localhost" | "127.0.0.1" | "[::1]");
    window().origin().starts_with("https:")
        && Url::new(url).is_ok_and(|url| url.protocol() == "http:" && !is_loopback(&url))
}
