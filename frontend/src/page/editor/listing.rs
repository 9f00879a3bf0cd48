//! The read-only editor that shows generated code, alone or as a diff, linked line by line to the source.

use std::cell::OnceCell;

use leptos::html;
use leptos::prelude::*;
use serde_json::json;
use tilescope_core::Listing;
use wasm_bindgen::prelude::*;

use super::diff::Diff;
use super::monaco::{self, Editor, SelectionEvent, callback};
use super::{Utf16Range, highlight, options};
use crate::browser::to_js;
use crate::compiler::Compiled;
use crate::panes::followed;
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

impl Shown {
    pub(crate) fn new(
        compiled: &Compiled,
        listing: &Listing,
        language: &'static str,
        baseline: Option<String>,
    ) -> Self {
        let places = compiled.places();
        // Runs of lines share a span, and finding a span's line is the costly part.
        let source_lines = listing
            .spans
            .chunk_by(PartialEq::eq)
            .flat_map(|run| std::iter::repeat_n(run[0].map(|span| places.line(span)), run.len()));
        Self {
            language,
            text: listing.text.clone(),
            source_lines: source_lines.collect(),
            baseline,
        }
    }
}

pub(crate) fn listing_view(app: App, shown: Memo<Shown>) -> AnyView {
    let plain = NodeRef::<html::Div>::new();
    let diff = NodeRef::<html::Div>::new();
    plain.on_load(move |parent| {
        let editor = monaco::create(
            &parent,
            &options(json!({ "readOnly": true, "ariaLabel": "Generated code" })),
        );
        // Most visits never open a diff, and its editor needs a worker of its own.
        let diff_editor = OnceCell::<Diff>::new();
        link(app, shown, editor.clone(), false);
        let owner = Owner::current().unwrap_or_default();
        // The effect's value is whether a diff is shown.
        Effect::new(move |was_diff: Option<bool>| {
            let shown_now = shown.read();
            let (Some(before), Some(parent)) = (&shown_now.baseline, diff.get()) else {
                show(&editor, &shown_now);
                if let (Some(true), Some(diff_editor)) = (was_diff, diff_editor.get()) {
                    take_place(&editor, &diff_editor.after());
                }
                return false;
            };
            let diff_editor = diff_editor.get_or_init(|| {
                let diff_editor = Diff::new(&parent);
                owner.with(|| link(app, shown, diff_editor.after(), true));
                diff_editor
            });
            diff_editor.show([before, &shown_now.text], shown_now.language);
            if was_diff == Some(false) {
                take_place(&diff_editor.after(), &editor);
            }
            true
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
    let model = editor.model();
    let top = editor.scroll_top();
    monaco::set_model_language(&model, shown.language);
    if model.text(monaco::LINE_FEED) != shown.text {
        model.set_text(&shown.text);
        editor.set_scroll_top(top);
    }
}

/// Scrolls `editor` to where the reader was in `other`, which it replaces, if both have the same text.
fn take_place(editor: &Editor, other: &Editor) {
    let is_same = editor.model().text(monaco::LINE_FEED) == other.model().text(monaco::LINE_FEED);
    if let Some(visible) = other.visible_ranges().first().filter(|_| is_same) {
        editor.set_scroll_top(editor.top_of_line(visible.first_line()));
    }
}

fn put_cursor(editor: &Editor, line: u32) {
    editor.set_selection(&to_js(&Utf16Range::line_start(line)));
}

/// Makes the arrow keys start from a line that is in sight, whatever has scrolled the text since the cursor was set.
fn bring_cursor_into_sight(editor: &Editor) {
    let (Some(cursor), Some(visible)) = (editor.position(), editor.visible_ranges().pop()) else {
        return;
    };
    if !(visible.first_line()..=visible.last_line()).contains(&cursor.line()) {
        put_cursor(editor, visible.first_line());
    }
}

/// Lights up the lines that come from the selected source lines, and selects the source of the line under the cursor.
fn link(app: App, shown: Memo<Shown>, editor: Editor, is_diff: bool) {
    editor.on_selection_change(&callback(Closure::<dyn Fn(SelectionEvent)>::new(
        move |event: SelectionEvent| {
            let line = shown
                .read_untracked()
                .source_lines
                .get(event.selection().first_line() as usize - 1)
                .copied();
            if let ("mouse" | "keyboard", Some(Some(line))) = (event.source().as_str(), line) {
                app.select_line(line, Place::Listing);
            }
        },
    )));
    let focused = editor.clone();
    editor.on_focus(&callback(Closure::<dyn Fn()>::new(move || {
        bring_cursor_into_sight(&focused)
    })));
    let decorations = editor.create_decorations();
    let visible = Memo::new(move |_| shown.read().baseline.is_some() == is_diff);
    // The effect's value is the text that the other editor is showing, while this one is hidden.
    Effect::new(move |elsewhere: Option<Option<String>>| {
        // Once the text is broken its lines may have moved, and the old listing no longer knows them.
        let followed = followed(app).filter(|_| visible.get() && !app.compiler.stale());
        let from_selection = |line: &Option<u32>| {
            followed
                .as_ref()
                .zip(*line)
                .is_some_and(|(followed, line)| followed.contains(line))
        };
        let shown = shown.read();
        let lit = (1..)
            .zip(shown.text.lines())
            .zip(&shown.source_lines)
            .filter(|(_, line)| from_selection(line));
        let lit: Vec<(u32, &str)> = lit.map(|(line, _)| line).collect();
        // A dot's code begins with moving its operands, but its matrix instruction is what people look for.
        let is_matrix = |text| glossary::mnemonics(text).any(|name| glossary::kind(name) == glossary::Kind::Matrix);
        let reveal = lit
            .iter()
            .find(|(_, text)| is_matrix(text))
            .or(lit.first())
            .map(|&(line, _)| line);
        // A reader who goes from one editor to the other keeps their place.
        let is_switch = elsewhere.flatten().is_some_and(|text| text == shown.text);
        let reveal =
            reveal.filter(|_| !is_switch && app.selection.get().is_some_and(|chosen| chosen.from != Place::Listing));
        let lines: Vec<u32> = lit.into_iter().map(|(line, _)| line).collect();
        let editor = editor.clone();
        let decorations = decorations.clone();
        // After the effect that sets the text, which would wipe the decorations.
        request_animation_frame(move || {
            if let Some(line) = reveal {
                put_cursor(&editor, line);
                editor.reveal_line(line);
            }
            highlight(&decorations, lines);
        });
        (!visible.get()).then(|| shown.text.clone())
    });
}
