//! The left of the page: the editor, with the ways to get text into it and the state of its compilation.

use leptos::html;
use leptos::prelude::*;
use tilescope_core::Severity;
use tilescope_document::{Action, Home};
use tilescope_protocol::link::Language;

use crate::compiler::Author;
use crate::gallery::{self, Example};
use crate::panes::{Pane, line_link};
use crate::{App, arguments, editor, files, format, undo};

pub(crate) fn source_panel(app: App) -> AnyView {
    let container = NodeRef::<html::Div>::new();
    container.on_load(move |element| editor::mount_source(app, &element));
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
    view! {
        <section class="panel" aria-label="Source">
            <div class="bar title">
                <h2>{title}</h2>
                {move || languages(app, example())}
                {move || imports(app)}
                <div class="row tight push">
                    {undo::buttons(app)}
                    <button class="quiet" hidden=move || !has_locations.get() on:click=strip>"Strip loc(…)"</button>
                    {files::buttons(app)}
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

/// The modules that came with the text.
fn imports(app: App) -> Option<AnyView> {
    let request = app.compiler.request.read();
    let files = &request.source.imports.files;
    let paths = format::joined(files.keys(), "\n");
    let count = format::counted(files.len(), "import");
    (!files.is_empty()).then(|| view! { <span class="badge" id="imports" title=paths>{count}</span> }.into_any())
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
