//! Opens the files and folders that the user chooses or drops. One source opens at once, and anything more is listed.

mod list;
mod read;

use leptos::ev::{DragEvent, Event};
use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_project::Folder;
use tilescope_protocol::link::Language;
use wasm_bindgen::prelude::*;
use web_sys::HtmlInputElement;

use self::list::Kernels;
use self::read::Chosen;
use crate::{App, run};

pub(crate) fn buttons(app: App) -> AnyView {
    let kernels = Kernels::new();
    accept_drops(app, kernels);
    let choose = move |event: Event| {
        let input = event_target::<HtmlInputElement>(&event);
        let chosen = read::chosen(input.files());
        input.set_value("");
        spawn_local(open(app, kernels, chosen));
    };
    view! {
        {kernels.view(app)}
        <label class="button quiet">"Open file"<input type="file" multiple class="offscreen" on:change=choose /></label>
        <label class="button quiet">
            "Folder"
            <input type="file" aria-label="Open folder" prop:webkitdirectory=true class="offscreen" on:change=choose />
        </label>
    }
    .into_any()
}

/// A file may be dropped anywhere. The listeners capture, so that they come before the editor's own.
fn accept_drops(app: App, kernels: Kernels) {
    let listener = Closure::<dyn Fn(DragEvent)>::new(move |event: DragEvent| {
        let Some(data) = event
            .data_transfer()
            .filter(|data| data.types().includes(&"Files".into(), 0))
        else {
            return;
        };
        event.prevent_default();
        event.stop_propagation();
        if event.type_() == "drop" {
            let dropped = read::dropped(&data);
            spawn_local(async move {
                match dropped.await {
                    Ok(chosen) => open(app, kernels, chosen).await,
                    Err(problem) => app.notices.problem(format!("The folder was not opened: {problem}.")),
                }
            });
        }
    })
    .into_js_value();
    for name in ["dragover", "drop"] {
        window()
            .add_event_listener_with_callback_and_bool(name, listener.unchecked_ref(), true)
            .ok();
    }
}

async fn open(app: App, kernels: Kernels, chosen: Vec<Chosen>) {
    let is_source = |path: &str| !path.contains('/') && !Folder::is_container(path);
    let outcome = match &chosen[..] {
        [] => return,
        all if all.iter().all(|it| run::is_tensor_file(&it.file)) => {
            return run::bring_tensors(app, all.iter().map(|it| it.file.clone()).collect());
        }
        [only] if is_source(&only.path) => open_source(app, only).await,
        _ => read::folder(&chosen).await.map(|found| kernels.list(app, found)),
    };
    if let Err(problem) = outcome {
        let name = chosen[0].path.split('/').next().unwrap_or_default();
        app.notices.problem(format!("{name} was not opened: {problem}."));
    }
}

async fn open_source(app: App, chosen: &Chosen) -> Result<(), String> {
    let text = String::from_utf8(read::bytes(chosen).await?).map_err(|_| "it is not UTF-8 text")?;
    let language = if chosen.path.ends_with(".py") {
        Language::Python
    } else {
        Language::Ir
    };
    app.document.change(|workspace| workspace.replace_text(&text, language));
    Ok(())
}
