//! The left of the page: the editor, with the ways to get text into it and the state of its compilation.

use leptos::ev::DragEvent;
use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_core::Severity;
use tilescope_protocol::link::{self, Language};
use wasm_bindgen::prelude::*;
use web_sys::{File, FileList, HtmlInputElement};

use crate::document::Origin;
use crate::panes::{Pane, line_link};
use crate::{App, arguments, format};

/// The largest file that is opened: half of what a link may hold, which leaves room for JSON's escapes.
const MAX_FILE_BYTES: u64 = link::MAX_BYTES as u64 / 2;

pub(crate) fn source_panel(app: App) -> AnyView {
    let container = NodeRef::<html::Div>::new();
    container.on_load(move |element| app.editor.mount(app, &element));
    accept_drops(app);
    let document = app.document;
    let title = move || match document.origin.get() {
        Origin::Example(example) => example.title.as_str(),
        Origin::Link => "From a link",
        Origin::Draft(_) => "Draft",
    };
    let has_locations =
        Memo::new(move |_| document.language.get() == Language::Ir && document.source.read().contains("loc("));
    let is_python = Memo::new(move |_| document.language.get() == Language::Python);
    let strip = move |_| app.editor.replace_all(app, tilescope_core::strip_locations(&document.source.get()));
    let choose_file = move |event| {
        let input = event_target::<HtmlInputElement>(&event);
        open_file(app, input.files());
        input.set_value("");
    };
    view! {
        <section class="panel" aria-label="Source">
            <div class="bar title">
                <h2>{title}</h2>
                {move || languages(app)}
                <div class="row tight push">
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

/// The document's language, and a link to the other form of an example that has both.
fn languages(app: App) -> AnyView {
    let current = app.document.language.get();
    let entry = |(language, name): (Language, &'static str)| match app.document.origin.get() {
        _ if language == current => Some(view! { <span class="badge">{name}</span> }.into_any()),
        Origin::Example(example) if example.form(language).is_some() => {
            Some(view! { <a href=format!("#example={}", example.file_name(language))>"as "{name}</a> }.into_any())
        }
        _ => None,
    };
    let mut forms = [(Language::Python, "Python"), (Language::Ir, "Triton IR")];
    forms.sort_by_key(|&(language, _)| language != current);
    forms.into_iter().filter_map(entry).collect_view().into_any()
}

fn status(app: App) -> AnyView {
    if let Some(failure) = app.compiler.failure.get() {
        return view! { <span class="error-text" role="alert">{failure}</span> }.into_any();
    }
    let Some(compiled) = app.compiler.latest.get() else { return "Compiling…".into_any() };
    if let Some(error) = compiled.diagnostics().iter().find(|found| found.severity == Severity::Error) {
        let count = format::counted(compiled.count(Severity::Error), "error");
        return view! {
            <button class="link error-text" on:click=move |_| app.document.show(Pane::Remarks)>{count}</button>
            {line_link(app, compiled.places().line(error.span))}
            <span class="clipped">{error.message.clone()}</span>
        }
        .into_any();
    }
    let counts = [(Severity::Warning, "warning"), (Severity::Remark, "remark")];
    let counts = format::joined(counts.map(|(severity, noun)| format::counted(compiled.count(severity), noun)), ", ");
    view! {
        <button class="link" on:click=move |_| app.document.show(Pane::Remarks)>{counts}</button>
        <span class="push">{format!("Compiled in your browser in {:.0} ms", compiled.answer.elapsed_ms)}</span>
    }
    .into_any()
}

/// A file may be dropped anywhere. The listeners capture, so that they come before the editor's own.
fn accept_drops(app: App) {
    let listener = Closure::<dyn Fn(DragEvent)>::new(move |event: DragEvent| {
        let Some(data) = event.data_transfer().filter(|data| data.types().includes(&"Files".into(), 0)) else { return };
        event.prevent_default();
        event.stop_propagation();
        if event.type_() == "drop" {
            open_file(app, data.files());
        }
    })
    .into_js_value();
    for name in ["dragover", "drop"] {
        window().add_event_listener_with_callback_and_bool(name, listener.unchecked_ref(), true).ok();
    }
}

fn open_file(app: App, files: Option<FileList>) {
    let Some(file) = files.and_then(|files| files.get(0)) else { return };
    spawn_local(async move {
        match read(&file).await {
            Ok(text) => {
                app.document.start(text, if file.name().ends_with(".py") { Language::Python } else { Language::Ir })
            }
            Err(problem) => app.notices.problem(format!("{} was not opened: {problem}.", file.name())),
        }
    });
}

async fn read(file: &File) -> Result<String, String> {
    if file.size() > MAX_FILE_BYTES as f64 {
        return Err(format!("it is larger than the limit of {}", format::bytes(MAX_FILE_BYTES)));
    }
    let buffer = wasm_bindgen_futures::JsFuture::from(file.array_buffer()).await.map_err(|_| "it cannot be read")?;
    let text = String::from_utf8(js_sys::Uint8Array::new(&buffer).to_vec()).map_err(|_| "it is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
