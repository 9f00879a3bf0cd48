//! The page's end of a Web Worker. The newest request wins, and a worker that crashes or overruns is replaced.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use leptos::prelude::{TimeoutHandle, set_timeout_with_handle};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tilescope_workers::worker::Message;
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, MessageEvent, Worker};

/// How long unwanted work may hold up a newer request. Restarting costs less than this, but more than most requests.
const PATIENCE: Duration = Duration::from_millis(1500);
/// How long a worker's files may take to arrive.
const LOAD_LIMIT: Duration = Duration::from_secs(120);
/// How many times they are asked for, as a download may fail by chance.
const LOAD_TRIES: u32 = 2;

/// Why a request got no answer.
pub(crate) enum Failure {
    NotLoaded,
    Crashed(String),
    Overran(Duration),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLoaded => write!(f, "could not be downloaded; check the connection, or reload the page"),
            Self::Crashed(cause) => write!(f, "crashed ({cause}) and was restarted"),
            Self::Overran(limit) => write!(f, "took more than {} s and was restarted", limit.as_secs()),
        }
    }
}

type Callback = Box<dyn FnOnce(Result<&str, Failure>)>;

/// A worker that starts on its first request.
#[derive(Clone)]
pub(crate) struct Host(Rc<RefCell<State>>);

struct State {
    script: &'static str,
    limit: Duration,
    process: Option<Process>,
    /// Who wants the answer that is being worked on, if anyone still does.
    current: Option<Callback>,
    next: Option<(String, Callback)>,
    deadline: Option<TimeoutHandle>,
    failed_loads: u32,
    on_progress: Rc<dyn Fn(&str)>,
}

struct Process {
    worker: Worker,
    ready: bool,
    busy: bool,
    _on_message: Closure<dyn Fn(MessageEvent)>,
    _on_error: Closure<dyn Fn(JsValue)>,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.worker.set_onmessage(None);
        self.worker.set_onerror(None);
        self.worker.terminate();
    }
}

impl Host {
    pub(crate) fn new(script: &'static str, limit: Duration) -> Self {
        Self(Rc::new(RefCell::new(State {
            script,
            limit,
            process: None,
            current: None,
            next: None,
            deadline: None,
            failed_loads: 0,
            on_progress: Rc::new(|_| {}),
        })))
    }

    /// From now on, `show` gets what the worker tells of its progress on a request that is still wanted.
    pub(crate) fn on_progress(&self, show: impl Fn(&str) + 'static) {
        self.0.borrow_mut().on_progress = Rc::new(show);
    }

    /// Asks the worker. Earlier requests that are still unanswered never will be.
    pub(crate) fn ask<A: DeserializeOwned>(
        &self,
        request: &impl Serialize,
        on_answer: impl FnOnce(Result<A, Failure>) + 'static,
    ) {
        let callback: Callback = Box::new(|answer| {
            let parse = |json| serde_json::from_str(json).map_err(|error| Failure::Crashed(error.to_string()));
            on_answer(answer.and_then(parse));
        });
        let mut state = self.0.borrow_mut();
        state.next = Some((serde_json::to_string(request).unwrap_throw(), callback));
        if state.current.take().is_some() {
            self.set_deadline(&mut state, PATIENCE, Failure::Overran(PATIENCE));
        }
        drop(state);
        self.advance();
    }

    /// Drops every request, and stops the worker if it is working on one.
    pub(crate) fn cancel(&self) {
        let mut state = self.0.borrow_mut();
        (state.current, state.next) = (None, None);
        if state.process.take_if(|process| process.busy).is_some() {
            state.clear_deadline();
        }
    }

    /// Sends the waiting request, starting a worker for it if need be.
    fn advance(&self) {
        let state = &mut *self.0.borrow_mut();
        match &mut state.process {
            None if state.next.is_some() => {
                state.process = Some(self.start(state.script));
                self.set_deadline(state, LOAD_LIMIT, Failure::NotLoaded);
            }
            Some(process) if process.ready && !process.busy => {
                let Some((request, callback)) = state.next.take() else {
                    return;
                };
                process.busy = true;
                process.worker.post_message(&request.into()).unwrap_throw();
                state.current = Some(callback);
                let limit = state.limit;
                self.set_deadline(state, limit, Failure::Overran(limit));
            }
            _ => {}
        }
    }

    fn start(&self, script: &str) -> Process {
        let worker = Worker::new(script).unwrap_throw();
        let host = self.clone();
        let on_message = Closure::new(move |event: MessageEvent| {
            // A failure drops this closure, and so the host that it holds.
            host.clone().receive(&event.data().as_string().unwrap_or_default());
        });
        let host = self.clone();
        let on_error = Closure::new(move |event: JsValue| {
            event.unchecked_ref::<web_sys::Event>().prevent_default();
            let cause = event.dyn_ref::<ErrorEvent>().map(ErrorEvent::message);
            host.clone().fail(cause.map_or(Failure::NotLoaded, Failure::Crashed));
        });
        worker.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        worker.set_onerror(Some(on_error.as_ref().unchecked_ref()));
        Process {
            worker,
            ready: false,
            busy: false,
            _on_message: on_message,
            _on_error: on_error,
        }
    }

    fn receive(&self, text: &str) {
        let answer = match Message::parse(text) {
            Message::Panic(cause) => return self.fail(Failure::Crashed(cause.to_owned())),
            Message::Progress(text) => return self.show_progress(text),
            Message::Ready => None,
            Message::Answer(json) => Some(json),
        };
        let mut state = self.0.borrow_mut();
        state.clear_deadline();
        state.failed_loads = 0;
        if let Some(process) = &mut state.process {
            (process.ready, process.busy) = (true, false);
        }
        let callback = state.current.take();
        drop(state);
        if let (Some(callback), Some(json)) = (callback, answer) {
            callback(Ok(json));
        }
        self.advance();
    }

    fn show_progress(&self, text: &str) {
        let state = self.0.borrow();
        let show = state.current.is_some().then(|| state.on_progress.clone());
        drop(state);
        show.inspect(|show| show(text));
    }

    fn fail(&self, failure: Failure) {
        let mut state = self.0.borrow_mut();
        state.clear_deadline();
        let started = state.process.take().is_some_and(|process| process.ready);
        let callback = if started {
            state.current.take()
        } else {
            state.fail_to_load()
        };
        drop(state);
        if let Some(callback) = callback {
            callback(Err(if started { failure } else { Failure::NotLoaded }));
        }
        self.advance();
    }

    fn set_deadline(&self, state: &mut State, after: Duration, failure: Failure) {
        state.clear_deadline();
        let host = self.clone();
        state.deadline = set_timeout_with_handle(move || host.fail(failure), after).ok();
    }
}

impl State {
    /// Gives up the waiting request, once its worker has had all its tries.
    fn fail_to_load(&mut self) -> Option<Callback> {
        self.failed_loads = (self.failed_loads + 1) % LOAD_TRIES;
        self.next
            .take_if(|_| self.failed_loads == 0)
            .map(|(_, callback)| callback)
    }

    fn clear_deadline(&mut self) {
        if let Some(deadline) = self.deadline.take() {
            deadline.clear();
        }
    }
}
