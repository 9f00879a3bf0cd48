//! The list of the kernels that `tilescope serve DIR` was given.

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_protocol::link::Link;
use tilescope_protocol::{Client, RecordedKernel};

use crate::widgets::{Dialog, table};
use crate::{App, browser, format};

/// Whether the runner at this address had recordings. If so a reload asks it again, which it otherwise would not.
const HAD_RECORDINGS_KEY: &str = "tilescope.recordings.v1";

/// The list and the button that opens it, once the runner that serves the page is known to have recordings.
pub(crate) fn recordings(app: App) -> AnyView {
    let kernels = RwSignal::new(Vec::<RecordedKernel>::new());
    let open = RwSignal::new(false);
    // With a token in its address, the page has already begun to ask.
    let is_return_visit = browser::load(HAD_RECORDINGS_KEY) == Some(true) && !app.runners.was_just_introduced();
    if is_return_visit {
        app.runners.connect_own();
    }
    let count = Memo::new(move |_| app.runners.own_recordings());
    Effect::new(move || {
        let Some(count) = count.get() else { return };
        if count > 0 || browser::load(HAD_RECORDINGS_KEY) == Some(true) {
            browser::store(HAD_RECORDINGS_KEY, &(count > 0));
        }
        let Some(client) = app.runners.own_client().filter(|_| count > 0) else {
            return kernels.set(Vec::new());
        };
        spawn_local(async move {
            match client.recordings().await {
                Ok(list) => {
                    open.set(!is_return_visit && kernels.read_untracked().is_empty());
                    kernels.set(list);
                }
                Err(error) => app
                    .notices
                    .problem(format!("The recordings cannot be listed: {error}.")),
            }
        });
    });
    let list = move || {
        let rows = kernels.get().into_iter().map(|kernel| row(app, open, kernel));
        table(
            &["Kernel", "GPU time", "Launches", "Autotuner", "Warnings"],
            rows.collect_view(),
        )
    };
    let shown = move || {
        view! {
            <button on:click=move |_| open.set(true)>"Recordings"</button>
            <Dialog title="Recorded kernels" open=open>{list}</Dialog>
        }
    };
    let has_any = Memo::new(move |_| !kernels.read().is_empty());
    (move || has_any.get().then(shown)).into_any()
}

fn row(app: App, open: RwSignal<bool>, kernel: RecordedKernel) -> AnyView {
    let number = kernel.number;
    let choose = move |_| {
        open.set(false);
        let Some(client) = app.runners.own_client() else { return };
        spawn_local(async move {
            if let Err(problem) = open_case(app, &client, number).await {
                app.notices.problem(problem);
            }
        });
    };
    let time = kernel
        .gpu_share
        .zip(kernel.gpu_time_us)
        .map_or("–".to_owned(), |(share, time)| {
            format!("{:.1}% · {}", 100.0 * share, format::microseconds(time))
        });
    view! {
        <tr>
            <th scope="row"><button class="link mono" on:click=choose>{kernel.name}</button></th>
            <td class="unbroken">{time}</td>
            <td>{kernel.launches.to_string()}</td>
            <td>{kernel.autotune}</td>
            <td class="codes">{kernel.warnings.join("\n")}</td>
        </tr>
    }
    .into_any()
}

async fn open_case(app: App, client: &Client, number: u32) -> Result<(), String> {
    let case = client.recording(number).await;
    let case = case.map_err(|error| format!("The recording cannot be fetched: {error}."))?;
    let link = Link::from_fragment(&case.link).map_err(|error| error.to_string())?;
    app.document.change(|workspace| workspace.open_link(&link));
    if let Some(recorded) = case.triton {
        app.triton.adopt(app, recorded).await;
    }
    Ok(())
}
