//! Who may talk to the runner: the token, and the checks that keep other sites' pages out.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use tower_http::cors::CorsLayer;

use super::refuse;
use crate::{Config, Token};

pub(super) struct Guard {
    token: Token,
    /// With no ports: a tunnel or a proxy changes the port, and the name alone defeats DNS rebinding.
    hosts: Vec<String>,
    origins: Vec<HeaderValue>,
}

impl Guard {
    pub(super) fn new(config: &Config) -> Result<Self, String> {
        let own = [
            "localhost".to_owned(),
            "127.0.0.1".into(),
            "[::1]".into(),
            config.address.to_string(),
        ];
        let hosts = own.iter().chain(&config.allowed_hosts).map(|host| {
            host_name(host).ok_or_else(|| format!("`{host}` is not a host name, such as gpu1.example.com"))
        });
        let origins = config
            .allowed_origins
            .iter()
            .map(|text| origin(text).ok_or_else(|| format!("`{text}` is not an origin, such as https://example.com")));
        Ok(Self {
            token: config.token.clone(),
            hosts: hosts.collect::<Result<_, _>>()?,
            origins: origins.collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn bears_token(&self, headers: &HeaderMap) -> bool {
        let credentials = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        credentials.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.token.matches(token))
    }

    /// The headers that let the allowed pages read the answers.
    pub(super) fn cors(&self) -> CorsLayer {
        CorsLayer::new()
            .allow_origin(self.origins.clone())
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE])
            .expose_headers([header::RETRY_AFTER])
            .allow_private_network(true)
            .max_age(Duration::from_secs(600))
    }
}

/// Refuses a request made under a name that is not this machine's, or by a page that was not let in.
pub(super) async fn check_host_and_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    if !host_name(host).is_some_and(|name| guard.hosts.contains(&name)) {
        return refuse(
            StatusCode::FORBIDDEN,
            "the runner does not answer to this host name; see --allow-host",
        );
    }
    if let Some(origin) = request.headers().get(header::ORIGIN) {
        let own = ["http", "https"]
            .iter()
            .any(|scheme| *origin == format!("{scheme}://{host}"));
        if !own && !guard.origins.contains(origin) {
            return refuse(
                StatusCode::FORBIDDEN,
                "the runner does not let this page in; see --allow-origin",
            );
        }
    }
    next.run(request).await
}

pub(super) async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.bears_token(request.headers()) {
        return next.run(request).await;
    }
    let mut response = refuse(
        StatusCode::UNAUTHORIZED,
        "the request needs the runner's token, as a bearer token",
    );
    response
        .headers_mut()
        .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

fn host_name(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().to_ascii_lowercase())
}

/// What a browser sends as the origin of the page at `url`.
fn origin(url: &str) -> Option<HeaderValue> {
    let url: Uri = url.to_ascii_lowercase().parse().ok()?;
    let scheme = url.scheme_str()?;
    let host = url.host()?;
    let text = match (scheme, url.port_u16()) {
        ("http", None | Some(80)) | ("https", None | Some(443)) => format!("{scheme}://{host}"),
        ("http" | "https", Some(port)) => format!("{scheme}://{host}:{port}"),
        _ => return None,
    };
    text.parse().ok()
}
