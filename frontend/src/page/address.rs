//! Keeps the document, the address bar and the saved drafts in step, so that a reload or Back loses nothing.
//!
//! An example or a link is named by the fragment. A draft is named by the history entry's state, which a copied address
//! does not carry.

use leptos::prelude::*;
use tilescope_protocol::link::Link;
use wasm_bindgen::prelude::*;

use crate::document::Origin;
use crate::drafts::{self, Draft};
use crate::{App, browser, gallery};

/// Opens what the address names, now and whenever it changes, and records each change to the document.
pub(crate) fn connect(app: App) {
    if !follow(app) {
        open_default(app);
    }
    window_event_listener(leptos::ev::popstate, move |_| {
        app.notices.dismiss();
        follow(app);
    });
    Effect::new(move |seen: Option<u32>| {
        let generation = app.document.generation.get();
        record(app, seen != Some(generation));
        generation
    });
}

/// Whether a document was opened.
fn follow(app: App) -> bool {
    let state = window().history().and_then(|history| history.state()).ok().and_then(|state| state.as_string());
    if let Some(draft) = state.and_then(|id| drafts::load(&id)) {
        open_draft(app, draft);
        return true;
    }
    let hash = window().location().hash().unwrap_or_default();
    let fragment = hash.trim_start_matches('#');
    if let Some(token) = fragment.strip_prefix("token=") {
        app.runners.remember(&browser::page_url(), token);
        replace(None, "");
        return false;
    }
    let opened = match fragment.strip_prefix("example=") {
        None if fragment.is_empty() => {
            open_default(app);
            return true;
        }
        None => Link::from_fragment(fragment).map(|link| (link, Origin::Link)).map_err(|error| error.to_string()),
        Some(name) => gallery::find(name)
            .map(|(example, link)| (link, Origin::Example(example)))
            .ok_or_else(|| format!("There is no example called “{name}”.")),
    };
    opened.map(|(link, origin)| app.document.open(link, origin)).map_err(|problem| app.notices.problem(problem)).is_ok()
}

/// The latest draft, or for a newcomer the first example.
fn open_default(app: App) {
    if let Some(draft) = drafts::all().into_iter().next() {
        open_draft(app, draft);
    } else if let Some((example, link)) = gallery::find(&gallery::EXAMPLES[0].slug) {
        app.document.open(link, Origin::Example(example));
    }
}

pub(crate) fn open_draft(app: App, draft: Draft) {
    app.document.open(draft.link, Origin::Draft(Some(draft.stamp)));
}

fn record(app: App, just_opened: bool) {
    let link = app.document.to_link();
    match app.document.origin.get_untracked() {
        Origin::Draft(Some(stamp)) if just_opened => replace(Some(&stamp.id), ""),
        // A new, empty document is not worth keeping.
        Origin::Draft(None) if link.source.is_empty() => {}
        Origin::Draft(previous) => match drafts::save(previous, link) {
            Some(stamp) => {
                replace(Some(&stamp.id), "");
                app.document.origin.write_untracked().clone_from(&Origin::Draft(Some(stamp)));
            }
            None => app.notices.problem(
                "This draft is not saved: the browser's storage is full or turned off. \
                 Delete some drafts under Examples, or keep a link from Share.",
            ),
        },
        Origin::Example(_) | Origin::Link if just_opened => {}
        Origin::Example(_) | Origin::Link => replace(None, &format!("#{}", link.to_fragment())),
    }
}

/// A link to the document as it stands: a short one for an example that is as the gallery has it.
pub(crate) fn share_url(app: App) -> String {
    let link = app.document.to_link();
    let default_panes = [crate::panes::Pane::UPPER[0].name(), crate::panes::Pane::LOWER[0].name()];
    let fragment = match app.document.origin.get() {
        Origin::Example(example) if link.options == example.options && link.panes == default_panes => {
            format!("example={}", example.file_name(link.language))
        }
        _ => link.to_fragment(),
    };
    format!("{}#{fragment}", browser::page_url())
}

fn replace(draft_id: Option<&str>, hash: &str) {
    let history = window().history().unwrap_throw();
    let state = draft_id.map_or(JsValue::NULL, JsValue::from);
    // Browsers limit how often the address may be replaced, and a draft is recorded at every keystroke.
    if history.state().ok().as_ref() != Some(&state) || window().location().hash().as_deref() != Ok(hash) {
        history.replace_state_with_url(&state, "", Some(&format!("{}{hash}", browser::page_url()))).ok();
    }
}
