//! The worker's end of its conversation with the page: one JSON request in, one JSON answer out.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

const READY: &str = "ready";
const PANIC: &str = "panic: ";
const PROGRESS: &str = "progress: ";

/// What a worker posts. An answer is not wrapped, so that one which is no longer wanted need not be parsed.
pub enum Message<'a> {
    Ready,
    Panic(&'a str),
    Progress(&'a str),
    Answer(&'a str),
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Self {
        match text.strip_prefix(PANIC) {
            Some(cause) => Self::Panic(cause),
            None if text == READY => Self::Ready,
            None => text.strip_prefix(PROGRESS).map_or(Self::Answer(text), Self::Progress),
        }
    }
}

/// Answers the page's requests for as long as the worker lives.
pub fn serve<Q: DeserializeOwned + 'static, A: Serialize + 'static>(answer: fn(Q) -> A) {
    std::panic::set_hook(Box::new(|panic| post(&format!("{PANIC}{panic}"))));
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
        let request = serde_json::from_str(&event.data().as_string().unwrap_or_default()).expect("the page sends JSON");
        post(&serde_json::to_string(&answer(request)).expect("answers have only string keys"));
    });
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    post(READY);
}

/// Tells the page how far the request in hand has got.
pub fn tell_progress(text: &str) {
    post(&format!("{PROGRESS}{text}"));
}

/// Milliseconds since the worker began, to a tenth.
pub fn now_ms() -> f64 {
    scope().performance().expect("every worker has a clock").now()
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn post(text: &str) {
    scope().post_message(&text.into()).unwrap_throw();
}
