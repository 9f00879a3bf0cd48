//! The runners that this browser remembers, and the devices that they and the page offer.

mod extras;
mod job;
mod network;
mod problem;
mod view;

use std::cell::RefCell;

use futures::future::join_all;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::{Deserialize, Serialize};
use tilescope_protocol::{Client, Device, DeviceKind, RunnerInfo, retry};

use self::problem::Problem;
pub(super) use self::view::{describe, manager, status};
use crate::browser;

const RUNNERS_KEY: &str = "tilescope.runners.v1";
const DEVICE_KEY: &str = "tilescope.device.v1";
/// Stands for a runner's address in the key of one of the page's own devices.
const PAGE: &str = "page";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Runner {
    url: String,
    token: String,
    /// What it answered, once it has been asked.
    #[serde(skip)]
    info: Option<Result<RunnerInfo, Problem>>,
}

impl Runner {
    fn new(url: &str, token: &str) -> Self {
        let url = url.trim_end_matches("index.html").trim_end_matches('/').to_owned();
        Self {
            url,
            token: token.to_owned(),
            info: None,
        }
    }

    fn client(&self) -> Client {
        Client::new(&self.url, &self.token)
    }

    fn host(&self) -> &str {
        self.url.split_once("://").map_or(&self.url, |(_, host)| host)
    }

    fn is_same(&self, other: &Self) -> bool {
        self.url == other.url && self.token == other.token
    }

    fn devices(&self) -> impl Iterator<Item = &Device> {
        self.info.iter().flatten().flat_map(|info| &info.devices)
    }

    /// Why it cannot run a job on device `id`, if it has been asked and cannot.
    fn obstacle(&self, id: &str) -> Option<Problem> {
        match self.info.as_ref()? {
            Err(problem) => Some(problem.clone()),
            Ok(_) if self.devices().any(|device| device.id == id) => None,
            Ok(_) => Some(Problem::NoSuchDevice(id.to_owned())),
        }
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
        format!(
            "{} {}",
            self.runner.as_ref().map_or(PAGE, |runner| &runner.url),
            self.device.id
        )
    }

    pub(super) fn label(&self) -> String {
        let Device { id, name, kind, .. } = &self.device;
        let name = match kind {
            DeviceKind::Interpreter => "Interpreter".to_owned(),
            DeviceKind::Emulator => "Emulator, checked against the interpreter".to_owned(),
            DeviceKind::Cuda | DeviceKind::Hip => format!("{name} ({id})"),
        };
        match &self.runner {
            None => format!("{name} · this page"),
            Some(runner) if runner.obstacle(id).is_some() => format!("{name} · {} · unavailable", runner.host()),
            Some(runner) => format!("{name} · {}", runner.host()),
        }
    }
}

fn simulators() -> [Device; 2] {
    [Device::interpreter(), Device::emulator()]
}

#[derive(Clone, Copy)]
pub(crate) struct Runners {
    known: RwSignal<Vec<Runner>>,
    /// The key of the device that the user picked, or of the GPU that was last run on.
    choice: RwSignal<Option<String>>,
    served_by_runner: RwSignal<bool>,
    /// Whether a token has been given since the page was loaded.
    introduced: StoredValue<bool>,
}

/// Every tab shares the stored list, so each change starts from it and not from a tab's own copy.
fn stored() -> Option<Vec<Runner>> {
    browser::load(RUNNERS_KEY)
}

impl Runners {
    /// Asks none of them anything: a page that only compiles makes no request to another host.
    pub(crate) fn restore() -> Self {
        let runners = Self {
            known: RwSignal::new(stored().unwrap_or_default()),
            choice: RwSignal::new(browser::load(DEVICE_KEY).flatten()),
            served_by_runner: RwSignal::new(false),
            introduced: StoredValue::new(false),
        };
        spawn_local(async move {
            runners.served_by_runner.set(network::is_page_from_a_runner().await);
            runners.adopt(runners.known.get_untracked());
        });
        runners
    }

    pub(crate) fn remember(self, url: &str, token: &str) {
        let runner = Runner::new(url, token.trim());
        self.introduced.set_value(true);
        self.edit(|known| {
            known.retain(|other| other.url != runner.url);
            known.push(runner.clone());
        });
        self.ask_afresh(runner);
    }

    fn ask_afresh(self, runner: Runner) {
        self.note(&runner, None);
        spawn_local(self.connect(runner));
    }

    fn forget(self, url: &str) {
        self.edit(|known| known.retain(|runner| runner.url != url));
        if untrack(|| self.chosen_place()).is_some_and(|(chosen, _)| chosen == url) {
            self.set_choice(None);
        }
    }

    fn edit(self, change: impl FnOnce(&mut Vec<Runner>)) {
        let mut known = stored().unwrap_or_else(|| self.known.get_untracked());
        change(&mut known);
        browser::store(RUNNERS_KEY, &known);
        self.adopt(known);
    }

    /// Takes `list` for this tab's own, keeping the answers that it has had.
    fn adopt(self, mut list: Vec<Runner>) {
        let mut known = self.known.write();
        for runner in &mut list {
            runner.info = known
                .iter()
                .find(|old| old.is_same(runner))
                .and_then(|old| old.info.clone());
        }
        // A runner that was given its token prints none in its address, so its page must ask.
        let own = Runner {
            info: Some(Err(Problem::NoToken)),
            ..Runner::new(&browser::page_url(), "")
        };
        if self.served_by_runner.get_untracked() && list.iter().all(|runner| runner.url != own.url) {
            list.push(own);
        }
        *known = list;
    }

    /// Whether the page itself came from a runner.
    pub(crate) fn one_serves_this_page(self) -> bool {
        self.served_by_runner.get()
    }

    /// Asks every runner for its devices, now and whenever another tab adds one, until the calling view goes.
    pub(super) fn keep_connected(self) {
        let refresh = move || {
            stored().into_iter().for_each(|list| self.adopt(list));
            spawn_local(self.connect_all());
        };
        refresh();
        let seen = RefCell::new(stored());
        let listener = window_event_listener_untyped("storage", move |_| {
            // Another tab stores a draft at every keystroke.
            let list = stored();
            if seen.replace(list.clone()) != list {
                refresh();
            }
        });
        on_cleanup(move || listener.remove());
    }

    async fn connect_all(self) {
        join_all(
            self.known
                .get_untracked()
                .into_iter()
                .map(|runner| self.connect(runner)),
        )
        .await;
    }

    async fn connect(self, asked: Runner) {
        let client = asked.client();
        let info = match asked.token.as_str() {
            "" => Err(Problem::NoToken),
            _ => match retry(async || client.info().await, async |_, time| network::sleep(time).await).await {
                Ok(info) => Ok(info),
                Err(error) => Err(Problem::diagnose(&asked.url, error).await),
            },
        };
        self.note(&asked, Some(info));
    }

    fn note(self, asked: &Runner, info: Option<Result<RunnerInfo, Problem>>) {
        if let Some(runner) = self.known.write().iter_mut().find(|runner| runner.is_same(asked)) {
            runner.info = info;
        }
    }

    /// Gets ready for a run: hears from the runners that the choice of device depends on, and gives that device.
    pub(super) async fn settle(self) -> Destination {
        let chosen = untrack(|| self.chosen_place());
        let needs_asking = |runner: &Runner| match &chosen {
            // It may be back.
            Some((url, id)) => runner.url == *url && (runner.info.is_none() || runner.obstacle(id).is_some()),
            None => runner.info.is_none(),
        };
        join_all(
            self.known
                .get_untracked()
                .into_iter()
                .filter(needs_asking)
                .map(|runner| self.connect(runner)),
        )
        .await;
        let destination = untrack(|| self.chosen());
        // Timings from two GPUs cannot be compared, so the next run must not drift to another.
        if destination.device.is_gpu() {
            self.choose(destination.key());
        }
        destination
    }

    /// The best first: GPUs, then the runners' simulators, then the page's. The chosen one is there even if it is down.
    pub(super) fn devices(self) -> Vec<Destination> {
        let mut all = Vec::new();
        for runner in self.known.read().iter() {
            all.extend(runner.devices().map(|device| Destination {
                runner: Some(runner.clone()),
                device: device.clone(),
            }));
        }
        all.extend(simulators().map(|device| Destination { runner: None, device }));
        tiny_sort::stable::sort_by_key(&mut all, |destination| !destination.device.is_gpu());
        all.extend(self.missing_choice());
        all
    }

    /// What is known of the chosen device while its runner does not list it.
    fn missing_choice(self) -> Option<Destination> {
        let (url, id) = self.chosen_place().filter(|(url, _)| url != PAGE)?;
        let runner = self.known.read().iter().find(|runner| runner.url == url).cloned();
        let runner = runner.unwrap_or_else(|| Runner {
            info: Some(Err(Problem::Forgotten)),
            ..Runner::new(&url, "")
        });
        if runner.devices().any(|device| device.id == id) {
            return None;
        }
        let kind = if id.starts_with("hip:") {
            DeviceKind::Hip
        } else {
            DeviceKind::Cuda
        };
        let simulator = simulators().into_iter().find(|simulator| simulator.id == id);
        Some(Destination {
            runner: Some(runner),
            device: simulator.unwrap_or_else(|| Device::new(id, kind, "GPU")),
        })
    }

    pub(super) fn choose(self, key: String) {
        self.set_choice(Some(key));
    }

    fn set_choice(self, key: Option<String>) {
        browser::store(DEVICE_KEY, &key);
        self.choice.set(key);
    }

    /// The runner's address and the device's id.
    fn chosen_place(self) -> Option<(String, String)> {
        let choice = self.choice.read();
        choice
            .as_ref()?
            .split_once(' ')
            .map(|(url, id)| (url.to_owned(), id.to_owned()))
    }

    pub(super) fn chosen(self) -> Destination {
        let mut devices = self.devices();
        let picked = devices
            .iter()
            .position(|device| Some(device.key()) == *self.choice.read());
        devices.swap_remove(picked.unwrap_or(0))
    }
}
