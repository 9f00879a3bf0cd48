//! The list of everything that can be opened: the gallery, and the user's drafts.

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use tilescope_document::Draft;
use wasm_bindgen::JsValue;

use crate::document::Workspace;
use crate::gallery::{EXAMPLES, Example};
use crate::widgets::is_repeat;
use crate::{App, address, format};

pub(crate) fn library(app: App, open: RwSignal<bool>) -> AnyView {
    let language = app.document.language.get_untracked();
    let entry = move |example: &'static Example| {
        let name = if example.form(language).is_some() {
            example.file_name(language)
        } else {
            example.slug.clone()
        };
        view! { <a href=format!("#example={name}") on:click=move |_| open.set(false)>{example.title.as_str()}</a> }
    };
    let chapters = EXAMPLES.chunk_by(|a, b| a.chapter == b.chapter).map(|examples| {
        view! { <section><h3>{examples[0].chapter.as_str()}</h3>{examples.iter().map(entry).collect_view()}</section> }
    });
    let saved = Memo::new(move |_| app.document.with(Workspace::drafts));
    // A deleted draft keeps its row until the list is closed, so that no other row moves under the pointer.
    let listed = Memo::new(move |before: Option<&Vec<Draft>>| {
        let mut listed = saved.get();
        let deleted = before
            .into_iter()
            .flatten()
            .filter(|draft| !is_among(&saved.read(), &draft.save.id));
        listed.extend(deleted.cloned());
        tiny_sort::stable::sort_by(&mut listed, |a, b| b.save.saved_at.total_cmp(&a.save.saved_at));
        listed
    });
    view! {
        <div class="gallery">{chapters.collect_view()}</div>
        <h3 class="heading">"Your drafts"</h3>
        <p class="muted">"Whatever you edit or paste is kept here, in this browser alone."</p>
        <ul class="list" aria-label="Drafts">
            <For
                each=move || listed.get()
                key=|draft| (draft.save.id.clone(), draft.save.saved_at.to_bits())
                children=move |draft| row(app, open, saved, draft)
            />
        </ul>
    }
    .into_any()
}

fn is_among(drafts: &[Draft], id: &str) -> bool {
    drafts.iter().any(|draft| draft.save.id == id)
}

fn row(app: App, open: RwSignal<bool>, saved: Memo<Vec<Draft>>, draft: Draft) -> AnyView {
    let name = StoredValue::new(draft.name());
    let id = StoredValue::new(draft.save.id.clone());
    let time = js_sys::Date::new(&draft.save.saved_at.into()).to_locale_string("default", &JsValue::UNDEFINED);
    let details = format!("{}, {time}", format::counted(draft.link.source.lines().count(), "line"));
    let is_deleted = Memo::new(move |_| !is_among(&saved.read(), &id.read_value()));
    let choose = move |_| {
        address::open_draft(app, &draft);
        open.set(false);
    };
    let delete_or_undo = move |event: MouseEvent| match is_deleted.get() {
        _ if is_repeat(&event) => {}
        true => app.document.change(Workspace::undo),
        false => app
            .document
            .change(|workspace| workspace.delete_draft(&id.read_value())),
    };
    let waits_its_turn = move || {
        is_deleted.get()
            && app
                .document
                .with(|workspace| workspace.last_deleted() != Some(&id.read_value()))
    };
    let label = move || {
        format!(
            "{} {}",
            if is_deleted.get() { "Undo deleting" } else { "Delete" },
            name.read_value()
        )
    };
    view! {
        <li class="row">
            {move || match is_deleted.get() {
                true => view! { <s class="mono muted">{name.get_value()}</s> }.into_any(),
                false => view! { <button class="link mono" on:click=choose.clone()>{name.get_value()}</button> }.into_any(),
            }}
            <span class="muted">{details}</span>
            <button class="quiet push" aria-label=label disabled=waits_its_turn on:click=delete_or_undo>
                {move || if is_deleted.get() { "Undo" } else { "Delete" }}
            </button>
        </li>
    }
    .into_any()
}
