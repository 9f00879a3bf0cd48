//! The list of the kernels in the files that were last opened.

use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use tilescope_project::{Folder, FolderListing, ListedKernel};
use tilescope_protocol::link::{self, Link};
use tilescope_workers::messages::RunRequest;

use super::read::Found;
use crate::host::Host;
use crate::widgets::{Dialog, table};
use crate::{App, format};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// The filter reaches the rest.
const MAX_ROWS: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct Kernels {
    host: StoredValue<Host, LocalStorage>,
    folder: StoredValue<Arc<Folder>>,
    listing: RwSignal<FolderListing>,
    filter: RwSignal<String>,
    is_open: RwSignal<bool>,
}

impl Kernels {
    pub(super) fn new() -> Self {
        Self {
            host: StoredValue::new_local(Host::new("run-worker_loader.js", TIME_LIMIT)),
            folder: StoredValue::default(),
            listing: RwSignal::default(),
            filter: RwSignal::default(),
            is_open: RwSignal::new(false),
        }
    }

    /// Opens the list, or the kernel if there is only one.
    pub(super) fn list(self, app: App, Found { folder, mut problems }: Found) {
        let folder = Arc::new(folder);
        let request = RunRequest::ListKernels(folder.clone());
        app.notices.confirm("Looking for kernels…");
        self.host.get_value().ask(&request, move |answer| {
            let mut listing: FolderListing = match answer {
                Ok(listing) => listing,
                Err(failure) => return app.notices.problem(format!("The search for kernels {failure}.")),
            };
            listing.problems.append(&mut problems);
            if listing.kernels.is_empty() {
                let why = listing.problems.first().map(|problem| format!(" {problem}."));
                return app
                    .notices
                    .problem(format!("No kernel was found.{}", why.unwrap_or_default()));
            }
            app.notices
                .confirm(format!("Found {}.", format::counted(listing.kernels.len(), "kernel")));
            self.folder.set_value(folder);
            match &listing.kernels[..] {
                [only] if listing.problems.is_empty() => self.open(app, only.clone()),
                _ => self.is_open.set(true),
            }
            self.filter.set(String::new());
            self.listing.set(listing);
        });
    }

    fn open(self, app: App, kernel: ListedKernel) {
        self.is_open.set(false);
        let name = kernel.name.clone();
        let request = RunRequest::OpenKernel(self.folder.get_value(), kernel);
        self.host.get_value().ask(&request, move |answer| {
            let link: Result<Link, String> = answer.unwrap_or_else(|failure| Err(format!("the reader {failure}")));
            match link.and_then(within_limit) {
                Ok(link) => app.document.change(|workspace| workspace.open_found(&link)),
                Err(problem) => app.notices.problem(format!("{name} was not opened: {problem}.")),
            }
        });
    }

    /// The list, and the button that brings it back.
    pub(super) fn view(self, app: App) -> AnyView {
        let rows = move || {
            let filter = self.filter.read().to_lowercase();
            let listing = self.listing.read();
            let matches = |kernel: &&ListedKernel| {
                let both = format!("{} {}", kernel.name, kernel.path).to_lowercase();
                filter.split_whitespace().all(|word| both.contains(word))
            };
            let matching = Vec::from_iter(listing.kernels.iter().filter(matches));
            let rows = matching
                .iter()
                .take(MAX_ROWS)
                .map(|&kernel| self.row(app, kernel.clone()));
            let count = format::counted(matching.len(), "kernel");
            let rest = (matching.len() > MAX_ROWS).then(|| format!(", of which the first {MAX_ROWS} are shown"));
            view! { <p class="muted" role="status">{count}{rest}</p> {table(&["Kernel", "File"], rows.collect_view())} }
        };
        let problems = move || {
            let problems = self.listing.read().problems.clone();
            let summary = format!("{} could not be read", format::counted(problems.len(), "file"));
            let is_hidden = problems.is_empty();
            let items = problems.into_iter().map(|problem| view! { <li>{problem}</li> });
            view! { <details hidden=is_hidden><summary>{summary}</summary><ul>{items.collect_view()}</ul></details> }
        };
        let is_needless = move || self.listing.read().kernels.len() < 2;
        view! {
            <button class="quiet" hidden=is_needless on:click=move |_| self.is_open.set(true)>"Kernels"</button>
            <Dialog title="Kernels" open=self.is_open>
                <input type="search" aria-label="Filter the kernels" placeholder="Filter by name or file" bind:value=self.filter />
                {problems}
                {rows}
            </Dialog>
        }
        .into_any()
    }

    fn row(self, app: App, kernel: ListedKernel) -> AnyView {
        let ListedKernel {
            name, path, built_for, ..
        } = kernel.clone();
        let choose = move |_| self.open(app, kernel.clone());
        view! {
            <tr>
                <th scope="row"><button class="link mono" on:click=choose>{name}</button></th>
                <td class="path">{path}{built_for.map(|options| view! { " "<span class="badge">{options}</span> })}</td>
            </tr>
        }
        .into_any()
    }
}

/// Whatever is opened must fit in a draft and in a link.
fn within_limit(link: Link) -> Result<Link, String> {
    let limit = link::MAX_BYTES / 2;
    if link.source.len() + link.files.values().map(String::len).sum::<usize>() > limit {
        return Err(format!(
            "with its imports it is larger than the limit of {}",
            format::bytes(limit as u64)
        ));
    }
    Ok(link)
}
