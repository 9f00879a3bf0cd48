//! Keeps the address bar and the document in step, so that a reload or Back loses nothing.
//!
//! An example or a link is named by the fragment. A draft is named by the history entry's state, which a copied address
//! does not carry.

use leptos::prelude::*;
use tilescope_document::{Address, Draft};
use tilescope_protocol::link::Link;
use wasm_bindgen::prelude::*;

use crate::document::Workspace;
use crate::{App, browser, gallery};

/// Opens what the address names, now and whenever it changes, and records each change to the document.
pub(crate) fn connect(app: App) {
    // An example or a link stays in the bar as it was written, until there is a change to record.
    let as_opened = StoredValue::new(None);
    let navigate = move || {
        let named = open_named(app);
        let is_blank = app.document.id.get_untracked() == Default::default();
        if named == Ok(false) || is_blank {
            open_default(app);
        }
        let address = untrack(|| app.document.with(Workspace::address));
        as_opened.set_value(Some(address).filter(|address| !matches!(address, Address::Draft { .. })));
        if let Err(problem) = named {
            app.notices.problem(problem);
        }
    };
    navigate();
    window_event_listener(leptos::ev::popstate, move |_| navigate());
    Effect::new(move || {
        let address = app.document.with(Workspace::address);
        if as_opened.read_value().as_ref() == Some(&address) {
            return;
        }
        as_opened.set_value(None);
        match address {
            Address::Draft { id } => replace(Some(&id), ""),
            Address::Example { name } => replace(None, &format!("#example={name}")),
            Address::Link { fragment } => replace(None, &format!("#{fragment}")),
        }
    });
}

/// Opens the document that the address names. `Ok(false)` if it is bare.
fn open_named(app: App) -> Result<bool, String> {
    let state = window()
        .history()
        .and_then(|history| history.state())
        .ok()
        .and_then(|state| state.as_string());
    if let Some(draft) = state.and_then(|id| untrack(|| app.document.with(|workspace| workspace.draft(&id)))) {
        open_draft(app, &draft);
        return Ok(true);
    }
    let hash = window().location().hash().unwrap_or_default();
    let fragment = hash.trim_start_matches('#');
    if fragment.is_empty() {
        return Ok(false);
    }
    if let Some(given) = fragment.strip_prefix("token=") {
        // `tilescope.show` puts a link after the token.
        let link_start = given.rfind("&v1=");
        let (token, link) = given.split_at(link_start.unwrap_or(given.len()));
        app.runners.remember(&browser::page_url(), token);
        replace(None, &link.replacen('&', "#", 1));
        if link_start.is_some() {
            return open_named(app);
        }
    } else if let Some(name) = fragment.strip_prefix("example=") {
        open_example(app, name)?;
    } else {
        let link = Link::from_fragment(fragment).map_err(|error| error.to_string())?;
        app.document.change(|workspace| workspace.open_link(&link));
        app.document.show_named(&link.panes);
    }
    Ok(true)
}

/// The latest draft, or for a newcomer the first example.
fn open_default(app: App) {
    match untrack(|| app.document.with(Workspace::drafts)).first() {
        Some(draft) => open_draft(app, draft),
        None => {
            open_example(app, &gallery::EXAMPLES[0].slug).expect("the gallery has its first example");
            crate::run::hold_forecast(app);
        }
    }
}

fn open_example(app: App, name: &str) -> Result<(), String> {
    let (example, link) = gallery::find(name).ok_or_else(|| format!("There is no example called “{name}”."))?;
    app.document
        .change(|workspace| workspace.open_example(example.file_name(link.language), &link));
    Ok(())
}

pub(crate) fn open_draft(app: App, draft: &Draft) {
    app.document.change(|workspace| workspace.open_draft(draft));
    app.document.show_named(&draft.link.panes);
}

/// The fragment of a link to the document as it stands: a short one for an example that is as the gallery has it.
pub(crate) fn share_fragment(app: App) -> String {
    app.document
        .with(|workspace| workspace.share(app.compiler.form.read().as_ref()))
}

pub(crate) fn share_url(app: App) -> String {
    format!("{}#{}", browser::page_url(), share_fragment(app))
}

fn replace(draft_id: Option<&str>, hash: &str) {
    let history = window().history().unwrap_throw();
    let state = draft_id.map_or(JsValue::NULL, JsValue::from);
    // Browsers limit how often the address may be replaced, and a draft is recorded at every keystroke.
    if history.state().ok().as_ref() != Some(&state) || window().location().hash().as_deref() != Ok(hash) {
        history
            .replace_state_with_url(&state, "", Some(&format!("{}{hash}", browser::page_url())))
            .ok();
    }
}
