//! The list of everything that can be opened: the gallery, and the user's drafts.

use leptos::prelude::*;
use tilescope_protocol::link::Link;
use wasm_bindgen::JsValue;

use crate::drafts::{self, Draft};
use crate::gallery::{EXAMPLES, Example};
use crate::{App, address, format};

pub(crate) fn library(app: App, open: RwSignal<bool>) -> AnyView {
    let language = app.document.language.get_untracked();
    let entry = move |example: &'static Example| {
        let name = if example.form(language).is_some() { example.file_name(language) } else { example.slug.clone() };
        view! { <a href=format!("#example={name}") on:click=move |_| open.set(false)>{example.title.as_str()}</a> }
    };
    let chapters = EXAMPLES.chunk_by(|a, b| a.chapter == b.chapter).map(|examples| {
        view! { <section><h3>{examples[0].chapter.as_str()}</h3>{examples.iter().map(entry).collect_view()}</section> }
    });
    let saved = RwSignal::new(drafts::all());
    let row = move |draft: Draft| {
        let (name, id) = (kernel_name(&draft.link), draft.stamp.id.clone());
        let time = js_sys::Date::new(&draft.stamp.saved_at.into()).to_locale_string("default", &JsValue::UNDEFINED);
        let details = format!("{}, {time}", format::counted(draft.link.source.lines().count(), "line"));
        let choose = move |_| {
            address::open_draft(app, draft.clone());
            open.set(false);
        };
        let delete = move |_| {
            drafts::delete(&id);
            saved.set(drafts::all());
        };
        view! {
            <li class="row">
                <button class="link mono" on:click=choose>{name.clone()}</button>
                <span class="muted">{details}</span>
                <button class="quiet push" aria-label=format!("Delete {name}") on:click=delete>"Delete"</button>
            </li>
        }
    };
    view! {
        <div class="gallery">{chapters.collect_view()}</div>
        <h3 class="heading">"Your drafts"</h3>
        <p class="muted">"Whatever you edit or paste is kept here, in this browser alone."</p>
        <ul class="list" aria-label="Drafts">{move || saved.get().into_iter().map(row).collect_view()}</ul>
    }
    .into_any()
}

/// The name of the first function in either language, read from the text because a draft need not compile.
fn kernel_name(link: &Link) -> String {
    let name = link.source.lines().find_map(|line| {
        let line = line.trim_start();
        let rest = if line.contains(".func ") { line.split_once('@')?.1 } else { line.strip_prefix("def ")? };
        rest.split('(').next()
    });
    name.unwrap_or("untitled").chars().take(60).collect()
}
