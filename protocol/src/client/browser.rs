//! One request and its answer, by the browser's own `fetch`. reqwest would add its parser of URLs to the first load.

use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortSignal, DomException, Headers, RequestInit, Response};

use super::{Answer, ClientError, Request};

#[derive(Clone)]
pub(super) struct Transport;

impl Transport {
    pub(super) fn to(_: &str) -> Self {
        Self
    }

    pub(super) async fn exchange(&self, request: Request<'_>) -> Result<Answer, ClientError> {
        fetch(request)
            .await
            .map_err(|error| match error.dyn_ref::<DomException>() {
                Some(stopped) if ["TimeoutError", "AbortError"].contains(&&*stopped.name()) => ClientError::Silent,
                _ => ClientError::Unreachable(None),
            })
    }
}

async fn fetch(request: Request<'_>) -> Result<Answer, JsValue> {
    let headers = Headers::new()?;
    headers.set("Authorization", &format!("Bearer {}", request.token))?;
    let options = RequestInit::new();
    options.set_method(request.method);
    options.set_signal(Some(&AbortSignal::timeout_with_f64(
        request.time_limit.as_secs_f64() * 1e3,
    )));
    if let Some(json) = request.json {
        headers.set("Content-Type", "application/json")?;
        options.set_body(&json.into());
    }
    options.set_headers(&headers);

    let window = web_sys::window().ok_or(JsValue::NULL)?;
    let response: Response = JsFuture::from(window.fetch_with_str_and_init(&request.url, &options))
        .await?
        .into();
    Ok(Answer {
        status: response.status(),
        retry_after: response.headers().get("Retry-After")?,
        text: JsFuture::from(response.text()?).await?.as_string().unwrap_or_default(),
    })
}
