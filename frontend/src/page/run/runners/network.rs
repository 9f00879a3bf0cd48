//! The requests that the runner's client cannot make, as they need options that only a browser has.

use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{Either, select};
use js_sys::Promise;
use leptos::prelude::set_timeout;
use leptos::task::spawn_local;
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::browser::to_js;

const ANSWER_TIME: Duration = Duration::from_secs(5);

#[wasm_bindgen]
extern "C" {
    type Response;

    #[wasm_bindgen(js_name = fetch)]
    fn begin_fetch(url: &str, options: &JsValue) -> Promise;

    #[wasm_bindgen(method)]
    fn json(this: &Response) -> Promise;
}

pub(super) async fn sleep(time: Duration) {
    let (sender, woken) = oneshot::channel();
    set_timeout(move || sender.send(()).unwrap_or_default(), time);
    woken.await.unwrap_or_default();
}

/// The request begins at once, whether or not its answer is awaited.
fn fetch(url: &str, options: &Value) -> impl Future<Output = Option<Response>> + use<> {
    let response = JsFuture::from(begin_fetch(url, &to_js(options)));
    async {
        match select(response, Box::pin(sleep(ANSWER_TIME))).await {
            Either::Left((response, _)) => Some(response.ok()?.unchecked_into()),
            Either::Right(_) => None,
        }
    }
}

/// Whether any server answers at `url`, even one that does not let this page read the answer.
pub(super) async fn answers(url: &str) -> bool {
    fetch(url, &json!({"mode": "no-cors", "cache": "no-store"}))
        .await
        .is_some()
}

/// The site has this file, which says `false`. A runner answers in its place.
pub(super) async fn is_page_from_a_runner() -> bool {
    let Some(response) = fetch("served-by-runner.json", &json!({"cache": "no-store"})).await else {
        return false;
    };
    JsFuture::from(response.json())
        .await
        .is_ok_and(|answer| answer == JsValue::TRUE)
}

/// Cancels the job at `url`, with a request that outlives the page.
pub(super) fn cancel_job(url: &str, token: &str) {
    let options =
        json!({"method": "DELETE", "keepalive": true, "headers": {"Authorization": format!("Bearer {token}")}});
    let answer = fetch(url, &options);
    spawn_local(async { drop(answer.await) });
}
