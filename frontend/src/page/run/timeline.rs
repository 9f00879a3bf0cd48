//! Asks a worker for the timeline of the last kernel that compiled, whenever that or its launch changes.

use leptos::prelude::*;
use tilescope_protocol::JobError;
use tilescope_views::timeline::Table;
use tilescope_workers::messages::RunRequest;

use super::session::{run_host, worker_error};
use crate::App;
use crate::host::{Failure, Host};

thread_local!(static RECORDER: Host = run_host());

/// An edit leaves the last timeline on show until the next arrives. Another kernel does not.
pub(crate) fn follow_timeline(app: App) -> RwSignal<Option<Result<Table, JobError>>> {
    let table = RwSignal::new(None);
    let launch = Memo::new(move |_| app.document.settings.read().launch.clone());
    let kernel = Memo::new(move |_| (app.document.id.get(), app.document.stamp.read().kernel.clone()));
    Effect::new(move |before| {
        let good = app.compiler.good.get();
        if good.is_none() || before != Some(kernel.get()) {
            RECORDER.with(Host::cancel);
            table.set(None);
        }
        if let Some(good) = good.filter(|_| !app.compiler.busy.get()) {
            let request = RunRequest::Timeline(Box::new(good.request.clone()), launch.get());
            let accept = move |answer: Result<_, Failure>| {
                table.set(Some(answer.unwrap_or_else(|failure| Err(worker_error(failure)))));
            };
            RECORDER.with(|host| host.ask(&request, accept));
        }
        kernel.get()
    });
    on_cleanup(|| RECORDER.with(Host::cancel));
    table
}
