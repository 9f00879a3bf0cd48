//! The read-only editor that shows generated code, alone or as a diff, linked line by line to the source.

use std::cell::OnceCell;

use leptos::html;
use leptos::prelude::*;
use serde_json::json;
use wasm_bindgen::prelude::*;

use super::diff::Diff;
use super::monaco::{self, Editor, SelectionEvent, callback};
use super::{highlight, options};
use crate::{App, Place, glossary};

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Shown {
    /// Monaco's name for its language.
    pub language: &'static str,
    pub text: String,
    /// The source line that each line came from.
    pub source_lines: Vec<Option<u32>>,
    /// What to show the differences from.
    pub baseline: Option<String>,
}

pub(crate) fn listing_view(app: App, shown: Memo<Shown>) -> AnyView {
    let (plain, diff) = (NodeRef::<html::Div>::new(), NodeRef::<html::Div>::new());
    plain.on_load(move |parent| {
        let editor = monaco::create(&parent, &options(json!({ "readOnly": true, "ariaLabel": "Generated code" })));
        // Most visits never open a diff, and its editor needs a worker of its own.
        let diff_editor = OnceCell::new();
        link(app, shown, editor.clone(), false);
        let owner = Owner::current().unwrap_or_default();
        Effect::new(move || {
            let shown_now = shown.read();
            let (Some(before), Some(parent)) = (&shown_now.baseline, diff.get()) else {
                return show(&editor, &shown_now);
            };
            let diff_editor = diff_editor.get_or_init(|| {
                let diff_editor = Diff::new(&parent);
                owner.with(|| link(app, shown, diff_editor.after(), true));
                diff_editor
            });
            diff_editor.show([before, &shown_now.text], shown_now.language);
        });
    });
    let is_diff = Memo::new(move |_| shown.read().baseline.is_some());
    view! {
        <div class="editor" id="listing" node_ref=plain hidden=is_diff />
        <div class="editor" id="diff" node_ref=diff hidden=move || !is_diff.get() />
    }
    .into_any()
}

/// Replaces the text, and keeps the reader's place.
fn show(editor: &Editor, shown: &Shown) {
    let (model, top) = (editor.model(), editor.scroll_top());
    monaco::set_model_language(&model, shown.language);
    if model.text(monaco::LINE_FEED) != shown.text {
        model.set_text(&shown.text);
        editor.set_scroll_top(top);
    }
}

/// Lights up the lines that come from the selected source lines, and selects the source of the line under the cursor.
fn link(app: App, shown: Memo<Shown>, editor: Editor, is_diff: bool) {
    editor.on_selection_change(&callback(Closure::<dyn Fn(SelectionEvent)>::new(move |event: SelectionEvent| {
        let line = shown.read_untracked().source_lines.get(event.selection().first_line() as usize - 1).copied();
        if let ("mouse" | "keyboard", Some(Some(line))) = (event.source().as_str(), line) {
            app.select_line(line, Place::Listing);
        }
    })));
    let decorations = editor.create_decorations();
    let visible = Memo::new(move |_| shown.read().baseline.is_some() == is_diff);
    Effect::new(move || {
        // Once the text is broken its lines may have moved, and the old listing no longer knows them.
        let selection = app.selection.get().filter(|_| visible.get() && !app.compiler.stale());
        let from_selection =
            |line: &Option<u32>| selection.as_ref().zip(*line).is_some_and(|(s, l)| s.lines.contains(&l));
        let shown = shown.read();
        let lit = (1..).zip(shown.text.lines()).zip(&shown.source_lines).filter(|(_, line)| from_selection(line));
        let lit: Vec<(u32, &str)> = lit.map(|(line, _)| line).collect();
        // A dot's code begins with moving its operands, but its matrix instruction is what people look for.
        let is_matrix = |text| glossary::mnemonics(text).any(|name| glossary::kind(name) == glossary::Kind::Matrix);
        let reveal = lit.iter().find(|(_, text)| is_matrix(text)).or(lit.first()).map(|&(line, _)| line);
        let reveal = reveal.filter(|_| selection.is_some_and(|selection| selection.from != Place::Listing));
        let lines: Vec<u32> = lit.into_iter().map(|(line, _)| line).collect();
        let (editor, decorations) = (editor.clone(), decorations.clone());
        // After the effect that sets the text, which would wipe the decorations.
        request_animation_frame(move || {
            reveal.inspect(|&line| editor.reveal_line(line));
            highlight(&decorations, lines);
        });
    });
}
