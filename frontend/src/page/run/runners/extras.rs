//! Which runners have more than devices: a Triton, or recordings.

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_protocol::{Client, RunnerInfo};

use super::{Runner, Runners};
use crate::browser;

impl Runner {
    fn answer(&self) -> Option<&RunnerInfo> {
        self.info.as_ref()?.as_ref().ok()
    }
}

impl Runners {
    /// The first that has said that it has a Triton.
    pub(in crate::run) fn with_triton(self) -> Option<Runner> {
        let has_triton = |runner: &Runner| runner.answer().is_some_and(|info| info.triton.is_some());
        self.known.get().into_iter().find(has_triton)
    }

    /// The one at the page's own address.
    fn own(self) -> Option<Runner> {
        let url = Runner::new(&browser::page_url(), "").url;
        self.known.get().into_iter().find(|runner| runner.url == url)
    }

    pub(in crate::run) fn own_client(self) -> Option<Client> {
        untrack(|| self.own()).map(|runner| runner.client())
    }

    /// How many recordings it has, once it has answered.
    pub(in crate::run) fn own_recordings(self) -> Option<u32> {
        Some(self.own()?.answer()?.recordings)
    }

    pub(in crate::run) fn connect_own(self) {
        if let Some(runner) = untrack(|| self.own()) {
            spawn_local(self.connect(runner));
        }
    }

    /// Whether a runner has been given its token since the page was loaded.
    pub(in crate::run) fn was_just_introduced(self) -> bool {
        self.introduced.get_value()
    }
}
