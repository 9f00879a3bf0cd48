//! The runners that this browser remembers, and the devices that they and the page offer.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::{Deserialize, Serialize};
use tilescope_protocol::{Client, Device, DeviceKind, RunnerInfo};
use web_sys::Url;

use crate::{browser, format};

const RUNNERS_KEY: &str = "tilescope.runners.v1";
const DEVICE_KEY: &str = "tilescope.device.v1";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Runner {
    url: String,
    token: String,
    /// What it answered, once it has been asked.
    #[serde(skip)]
    info: Option<Result<RunnerInfo, String>>,
}

impl Runner {
    pub(super) fn client(&self) -> Client {
        Client::new(&self.url, &self.token)
    }

    fn host(&self) -> &str {
        self.url.split_once("://").map_or(&self.url, |(_, host)| host)
    }
}

/// A device, and the runner that has it unless it is the page's own.
#[derive(Clone)]
pub(super) struct Destination {
    pub runner: Option<Runner>,
    pub device: Device,
}

impl Destination {
    pub(super) fn key(&self) -> String {
        format!("{} {}", self.runner.as_ref().map_or("page", |runner| &runner.url), self.device.id)
    }

    pub(super) fn label(&self) -> String {
        let name = match self.device.kind {
            DeviceKind::Interpreter => "Interpreter".to_owned(),
            DeviceKind::Emulator => "Emulator, checked against the interpreter".to_owned(),
            DeviceKind::Cuda | DeviceKind::Hip => format!("{} ({})", self.device.name, self.device.id),
        };
        format!("{name} · {}", self.runner.as_ref().map_or("this page", Runner::host))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Runners {
    known: RwSignal<Vec<Runner>>,
    /// The key of the device that the user picked.
    choice: RwSignal<Option<String>>,
}

impl Runners {
    /// Asks none of them anything: a page that only compiles makes no request to another host.
    pub(crate) fn restore() -> Self {
        Self {
            known: RwSignal::new(browser::load(RUNNERS_KEY).unwrap_or_default()),
            choice: RwSignal::new(browser::load(DEVICE_KEY)),
        }
    }

    pub(crate) fn remember(self, url: &str, token: &str) {
        let url = url.trim_end_matches("index.html").trim_end_matches('/').to_owned();
        self.forget(&url);
        self.known.write().push(Runner { url, token: token.to_owned(), info: None });
        browser::store(RUNNERS_KEY, &*self.known.read_untracked());
    }

    /// Whether the page itself came from one of the runners.
    pub(crate) fn one_serves_this_page(self) -> bool {
        let page = format!("{}/", window().origin());
        self.known.read().iter().any(|runner| format!("{}/", runner.url).starts_with(&page))
    }

    fn forget(self, url: &str) {
        self.known.write().retain(|runner| runner.url != url);
        browser::store(RUNNERS_KEY, &*self.known.read_untracked());
    }

    pub(super) fn connect_all(self) {
        for runner in self.known.get_untracked() {
            spawn_local(self.connect(runner));
        }
    }

    /// Waits for the runners that the choice of device depends on, if they have not been asked yet.
    pub(super) async fn settle(self) {
        let choice = self.choice.get_untracked();
        for runner in self.known.get_untracked().into_iter().filter(|runner| runner.info.is_none()) {
            if choice.as_ref().is_none_or(|key| key.starts_with(&runner.url)) {
                self.connect(runner).await;
            }
        }
    }

    async fn connect(self, asked: Runner) {
        let info = asked.client().info().await.map_err(|error| error.to_string());
        if let Some(runner) = self.known.write().iter_mut().find(|r| (&r.url, &r.token) == (&asked.url, &asked.token)) {
            runner.info = Some(info);
        }
    }

    /// The best first: GPUs, then the runners' simulators, then the page's.
    pub(super) fn devices(self) -> Vec<Destination> {
        let mut all = Vec::new();
        for runner in self.known.read().iter() {
            let devices = runner.info.iter().flatten().flat_map(|info| info.devices.clone());
            all.extend(devices.map(|device| Destination { runner: Some(runner.clone()), device }));
        }
        all.extend([Device::interpreter(), Device::emulator()].map(|device| Destination { runner: None, device }));
        all.sort_by_key(|destination| !destination.device.is_gpu());
        all
    }

    pub(super) fn choose(self, key: String) {
        browser::store(DEVICE_KEY, &key);
        self.choice.set(Some(key));
    }

    pub(super) fn chosen(self) -> Destination {
        let mut devices = self.devices();
        let picked = devices.iter().position(|device| Some(device.key()) == *self.choice.read());
        devices.swap_remove(picked.unwrap_or(0))
    }

    /// Why there is no GPU to choose, if there is none.
    pub(super) fn no_gpu(self) -> Option<String> {
        if self.devices()[0].device.is_gpu() {
            return None;
        }
        let reason = |runner: &Runner| match &runner.info {
            None => format!("Asking {}…", runner.host()),
            Some(Ok(info)) => format!(
                "{} has no GPU: {}.",
                runner.host(),
                info.no_gpu.as_deref().unwrap_or("none found").trim_end_matches('.')
            ),
            Some(Err(problem)) => format!("{}: {problem}.", runner.host()),
        };
        Some(match &self.known.read()[..] {
            [] => "With no GPU, kernels run in this page, untimed. For timings, add a runner.".to_owned(),
            known => format!("{} Kernels run untimed.", format::joined(known.iter().map(reason), " ")),
        })
    }
}

pub(super) fn manager(runners: Runners) -> AnyView {
    let (address, token, problem) = (RwSignal::new(String::new()), RwSignal::new(String::new()), RwSignal::new(""));
    let add = move |event: SubmitEvent| {
        event.prevent_default();
        let Some(url) = Url::new(address.get().trim()).ok().filter(|url| url.protocol().starts_with("http")) else {
            return problem.set("The address must begin with http:// or https://.");
        };
        // The line that `tilescope serve` prints has the token in it.
        let (hash, typed) = (url.hash(), token.get());
        runners.remember(&(url.origin() + &url.pathname()), hash.strip_prefix("#token=").unwrap_or(typed.trim()));
        runners.connect_all();
        [address, token].iter().for_each(|field| field.set(String::new()));
        problem.set("");
    };
    let entry = move |runner: Runner| {
        let state = match runner.info {
            None => view! { <p class="muted">"Asking…"</p> }.into_any(),
            Some(Err(problem)) => view! { <p class="error-text">{problem}</p> }.into_any(),
            Some(Ok(info)) => {
                info.devices.iter().map(|d| view! { <p class="muted">{describe(d)}</p> }).collect_view().into_any()
            }
        };
        let url = runner.url.clone();
        view! {
            <li>
                <div class="row">
                    <b>{runner.url}</b>
                    <button class="quiet push" on:click=move |_| runners.forget(&url)>"Forget"</button>
                </div>
                {state}
            </li>
        }
    };
    view! {
        <p>
            "A runner is "<code>"tilescope serve"</code>" on a machine with a GPU. It must allow this page's origin, "
            <code>{window().origin()}</code>". Tokens stay in this browser, and never go into a link."
        </p>
        <ul class="list">{move || runners.known.get().into_iter().map(entry).collect_view()}</ul>
        <form class="row" on:submit=add>
            <label><span>"Address"</span><input required placeholder="http://127.0.0.1:7878" bind:value=address /></label>
            <label><span>"Token"</span><input size="14" class="secret" autocomplete="off" bind:value=token /></label>
            <button>"Add"</button>
        </form>
        <p class="error-text" role="status">{problem}</p>
    }
    .into_any()
}

pub(super) fn describe(device: &Device) -> String {
    let details = [
        device.target.clone(),
        device.memory_bytes.map(format::bytes),
        device.driver.as_ref().map(|d| format!("driver {d}")),
    ];
    format::joined([Some(device.name.clone())].into_iter().chain(details).flatten(), " · ")
}
