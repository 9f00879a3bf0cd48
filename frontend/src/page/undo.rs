//! Undo and redo, by button and by key. There is one history, which takes the place of the editor's own.

use leptos::ev::KeyboardEvent;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::App;
use crate::document::Workspace;

/// The text fields that are no part of the document, such as a filter, and so keep the browser's undo. Monaco types
/// into `.inputarea`.
const OWN_UNDO: &str = ":is(input, textarea):not([type=checkbox], [type=file], [data-document], .inputarea)";

// The codes of keys, which unlike their names do not change with the keyboard's script.
const KEY_Y: u32 = 89;
const KEY_Z: u32 = 90;

pub(crate) fn buttons(app: App) -> AnyView {
    let button = move |label: &'static str, keys, possible: fn(&Workspace) -> bool, step: fn(&mut Workspace)| {
        let disabled = move || !app.document.with(possible);
        view! { <button class="quiet" title=keys disabled=disabled on:click=move |_| app.document.change(step)>{label}</button> }
    };
    view! {
        {button("Undo", "Ctrl+Z", Workspace::can_undo, Workspace::undo)}
        {button("Redo", "Ctrl+Shift+Z", Workspace::can_redo, Workspace::redo)}
    }
    .into_any()
}

/// The listener captures, so that it comes before the editor's own.
pub(crate) fn accept_keys(app: App) {
    let listener = Closure::<dyn Fn(KeyboardEvent)>::new(move |event: KeyboardEvent| {
        // A browser's autofill sends key events that have no fields.
        if !event.is_instance_of::<KeyboardEvent>() || !(event.ctrl_key() || event.meta_key()) || event.alt_key() {
            return;
        }
        let step = match (event.key_code(), event.shift_key()) {
            (KEY_Z, false) => Workspace::undo,
            (KEY_Z, true) | (KEY_Y, false) => Workspace::redo,
            _ => return,
        };
        if event_target::<web_sys::Element>(&event).matches(OWN_UNDO) == Ok(true) {
            return;
        }
        event.prevent_default();
        event.stop_propagation();
        app.document.change(step);
    });
    window()
        .add_event_listener_with_callback_and_bool("keydown", listener.into_js_value().unchecked_ref(), true)
        .ok();
}
