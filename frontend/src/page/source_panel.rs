//! The left of the page: the editor, with the ways to get text into it and the state of its compilation.

use leptos::ev::DragEvent;
use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_core::Severity;
use tilescope_document::{Action, Home};
use tilescope_protocol::link::{self, Language};
use wasm_bindgen::prelude::*;
use web_sys::{File, FileList, HtmlInputElement};

use crate::compiler::Author;
use crate::gallery::{self, Example};
use crate::panes::{Pane, line_link};
use crate::{App, arguments, editor, format, undo};

/// The largest file that is opened: half of what a link may hold, which leaves room for JSON's escapes.
const MAX_FILE_BYTES: u64 = link::MAX_BYTES as u64 / 2;

pub(crate) fn source_panel(app: App) -> AnyView {
    let container = NodeRef::<html::Div>::new();
    container.on_load(move |element| editor::mount_source(app, &element));
    accept_drops(app);
    let document = app.document;
    let example = Memo::new(move |_| {
        document.with(|workspace| match workspace.home() {
            Home::Example { name, .. } => Some(name.clone()),
            _ => None,
        })
    });
    let example = move || Some(gallery::find(example.read().as_ref()?)?.0);
    let title = move || match example() {
        Some(example) => example.title.as_str(),
        None => document.with(|workspace| match workspace.home() {
            Home::Draft => "Draft",
            Home::Deleted => "Deleted draft",
            _ => "From a link",
        }),
    };
    let has_locations =
        Memo::new(move |_| document.language.get() == Language::Ir && document.text.read().contains("loc("));
    let is_python = Memo::new(move |_| document.language.get() == Language::Python);
    let strip = move |_| document.apply(Action::StripLocations);
    let choose_file = move |event| {
        let input = event_target::<HtmlInputElement>(&event);
        open_file(app, input.files());
        input.set_value("");
    };
    view! {
        <section class="panel" aria-label="Source">
            <div class="bar title">
                <h2>{title}</h2>
                {move || languages(app, example())}
                <div class="row tight push">
                    {undo::buttons(app)}
                    <button class="quiet" hidden=move || !has_locations.get() on:click=strip>"Strip loc(…)"</button>
                    <label class="button quiet">"Open file"<input type="file" class="offscreen" on:change=choose_file /></label>
                </div>
            </div>
            <div class="editor" id="source" node_ref=container />
            {move || is_python.get().then(|| arguments::form(app))}
            <div class="bar status" id="status">{move || status(app)}</div>
        </section>
    }
    .into_any()
}

/// The document's language. An example links to its other form, and any other text can be read in the other language.
fn languages(app: App, example: Option<&'static Example>) -> AnyView {
    let name = |language| {
        if language == Language::Python {
            "Python"
        } else {
            "Triton IR"
        }
    };
    let current = app.document.language.get();
    let other = if current == Language::Python {
        Language::Ir
    } else {
        Language::Python
    };
    let switch = match example {
        Some(example) if example.form(other).is_none() => ().into_any(),
        Some(example) => {
            view! { <a href=format!("#example={}", example.file_name(other))>"as "{name(other)}</a> }.into_any()
        }
        None => {
            let read_as_other = move |_| app.document.apply(Action::SetLanguage(other));
            view! { <button class="link" on:click=read_as_other>"Read as "{name(other)}</button> }.into_any()
        }
    };
    let dialect = move || match app.compiler.author.get() {
        Author::Tilescope => name(current),
        Author::Triton => "TritonGPU IR",
        Author::User => "Gluon",
    };
    view! { <span class="badge" id="language">{dialect}</span>{switch} }.into_any()
}

fn status(app: App) -> AnyView {
    if let Some(failure) = app.compiler.failure.get() {
        return view! { <span class="error-text" role="alert">{failure}</span> }.into_any();
    }
    let Some(compiled) = app.compiler.latest.get() else {
        return "Compiling…".into_any();
    };
    if let Some(error) = compiled
        .diagnostics()
        .iter()
        .find(|found| found.severity == Severity::Error)
    {
        let count = format::counted(compiled.count(Severity::Error), "error");
        return view! {
            <button class="link error-text" on:click=move |_| app.document.show(Pane::Remarks)>{count}</button>
            {line_link(app, compiled.places().line(error.span))}
            <span class="clipped">{error.message.clone()}</span>
        }
        .into_any();
    }
    let counts = [(Severity::Warning, "warning"), (Severity::Remark, "remark")];
    let counts = format::joined(
        counts.map(|(severity, noun)| format::counted(compiled.count(severity), noun)),
        ", ",
    );
    view! {
        <button class="link" on:click=move |_| app.document.show(Pane::Remarks)>{counts}</button>
        <span class="push">{format!("Compiled in your browser in {:.0} ms", compiled.answer.elapsed_ms)}</span>
    }
    .into_any()
}

/// A file may be dropped anywhere. The listeners capture, so that they come before the editor's own.
fn accept_drops(app: App) {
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
            open_file(app, data.files());
        }
    })
    .into_js_value();
    for name in ["dragover", "drop"] {
        window()
            .add_event_listener_with_callback_and_bool(name, listener.unchecked_ref(), true)
            .ok();
    }
}

fn open_file(app: App, files: Option<FileList>) {
    let Some(file) = files.and_then(|files| files.get(0)) else {
        return;
    };
    spawn_local(async move {
        match read(&file).await {
            Ok(text) => {
                let language = if file.name().ends_with(".py") {
                    Language::Python
                } else {
                    Language::Ir
                };
                app.document.change(|workspace| workspace.replace_text(&text, language));
            }
            Err(problem) => app
                .notices
                .problem(format!("{} was not opened: {problem}.", file.name())),
        }
    });
}

async fn read(file: &File) -> Result<String, String> {
    if file.size() > MAX_FILE_BYTES as f64 {
        return Err(format!(
            "it is larger than the limit of {}",
            format::bytes(MAX_FILE_BYTES)
        ));
    }
    let buffer = wasm_bindgen_futures::JsFuture::from(file.array_buffer())
        .await
        .map_err(|_| "it cannot be read")?;
    String::from_utf8(js_sys::Uint8Array::new(&buffer).to_vec()).map_err(|_| "it is not UTF-8 text".to_owned())
}
