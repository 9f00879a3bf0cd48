//! The editor of the user's text, with its squiggles and inline remarks.

use leptos::prelude::*;
use serde_json::json;
use tilescope_core::{Diagnostic, Severity, Span};
use tilescope_document::{Action, Splice};
use tilescope_protocol::link::Language;
use wasm_bindgen::prelude::*;

use super::monaco::{self, ContentEvent, Editor, LINE_FEED, SelectionEvent, Utf16Range, Zones, callback, with_field};
use super::{highlight, language, options};
use crate::browser::to_js;
use crate::compiler::{Compiled, Places};
use crate::panes::severity_name;
use crate::{App, Place, Selection};

/// Each inline remark shifts the text below it, so a long kernel gets only its first few.
const MAX_INLINE_REMARKS: usize = 40;

pub(crate) fn mount_source(app: App, parent: &web_sys::HtmlElement) {
    let own = json!({
        "ariaLabel": "Kernel source. Control+M makes Tab leave the editor.",
        "wordWrap": "on",
        "wrappingIndent": "indent",
        "wordBasedSuggestions": "off",
        "acceptSuggestionOnEnter": "smart",
        "dropIntoEditor": { "enabled": false },
    });
    let editor = monaco::create(parent, &options(own));
    language::register(app, &editor.model());
    report_typing(app, &editor);
    show_text(app, &editor);
    bind_selection(app, &editor);
    bind_diagnostics(app, &editor);
}

/// Tells the document what the user does in the editor.
fn report_typing(app: App, editor: &Editor) {
    let document = app.document;
    let model = editor.model();
    editor.on_content_change(&callback(Closure::<dyn Fn(ContentEvent)>::new(
        move |event: ContentEvent| {
            let text = model.text(LINE_FEED);
            if *text == **document.text.read_untracked() {
                return;
            }
            // Where nothing of the old text is left, this is another kernel, which the old launch would not fit.
            if matches!(&event.changes()[..], [change] if change.inserted().length() == model.utf16_len()) {
                document.change(|workspace| workspace.replace_text(&text, workspace.document().language));
            } else {
                document.apply(Action::Type(text));
            }
        },
    )));
}

/// Shows in the editor what anything else does to the document.
fn show_text(app: App, editor: &Editor) {
    let document = app.document;
    let model = editor.model();
    Effect::new(move || {
        let id = if document.language.get() == Language::Python {
            "python"
        } else {
            "ir"
        };
        monaco::set_model_language(&model, id);
    });
    let editor = editor.clone();
    Effect::new(move |id_before| {
        let is_another = id_before != Some(document.id.get());
        if is_another {
            app.selection.set(None);
        }
        let text = document.text.get();
        let shown = editor.model().text(LINE_FEED);
        if *shown != *text && is_another {
            editor.model().set_text(&text);
            editor.set_scroll_top(0.0);
        } else if *shown != *text {
            splice(&editor, &shown, &text);
        }
        document.id.get()
    });
}

/// Replaces only what differs, and takes the cursor there: to its end if it is within a line, as after typing it.
fn splice(editor: &Editor, old: &str, new: &str) {
    let Splice { removed, inserted } = Splice::between(old, new);
    let range = |text, start: usize, end: usize| {
        Places::new(text).range(Span {
            start: start as u32,
            end: end as u32,
        })
    };
    let edit = json!({ "range": range(old, removed.start, removed.end), "text": inserted });
    editor.execute_edits("tilescope", &to_js(&[edit]));
    let cursor = removed.start + if inserted.contains('\n') { 0 } else { inserted.len() };
    let cursor = range(new, cursor, cursor);
    editor.set_selection(&to_js(&cursor));
    editor.reveal_line(cursor.start_line_number);
}

fn bind_selection(app: App, editor: &Editor) {
    editor.on_selection_change(&callback(Closure::<dyn Fn(SelectionEvent)>::new(
        move |event: SelectionEvent| {
            let range = event.selection();
            // A selection of whole lines ends at the start of the next.
            let overhang = u32::from(range.end_column() == 1 && range.last_line() > range.first_line());
            let selection = Some(Selection {
                lines: range.first_line()..=range.last_line() - overhang,
                from: Place::Source,
            });
            if event.source() != "api" && event.source() != "model" && app.selection.get_untracked() != selection {
                app.selection.set(selection);
            }
        },
    )));
    let (editor, decorations) = (editor.clone(), editor.create_decorations());
    Effect::new(move || {
        let line = app
            .selection
            .get()
            .filter(|chosen| chosen.from != Place::Source)
            .map(|chosen| *chosen.lines.start());
        highlight(&decorations, line);
        if let Some(line) = line {
            editor.set_selection(&to_js(&Utf16Range::line_start(line)));
            editor.reveal_line(line);
        }
    });
}

fn bind_diagnostics(app: App, editor: &Editor) {
    let model = editor.model();
    Effect::new(move || {
        let markers = app
            .compiler
            .latest
            .with(|latest| latest.as_deref().map(markers).unwrap_or_default());
        monaco::set_model_markers(&model, "compiler", &to_js(&markers));
    });
    let model = editor.model();
    Effect::new(move || {
        let fault = app.runs.fault(app).map(|(line, message)| {
            let range = Utf16Range {
                end_column: u32::MAX,
                ..Utf16Range::line_start(line)
            };
            marker(range, Severity::Error, "run", &message)
        });
        monaco::set_model_markers(&model, "run", &to_js(&fault.as_slice()));
    });
    // These follow the last good compilation, so that the text does not jump about while a line is half typed.
    let editor = editor.clone();
    Effect::new(move |old: Option<Vec<String>>| {
        let mut ids = Vec::new();
        let good = app.compiler.good.get();
        editor.change_view_zones(&mut |zones: Zones| {
            old.iter().flatten().for_each(|id| zones.remove(id));
            ids = good
                .as_deref()
                .map(|good| add_inline_remarks(&zones, good))
                .unwrap_or_default();
        });
        ids
    });
}

fn marker(range: Utf16Range, severity: Severity, code: &str, message: &str) -> serde_json::Value {
    let mut marker = json!(range);
    // Monaco's MarkerSeverity. A remark is a hint, which is dotted and not underlined.
    marker["severity"] = json!(match severity {
        Severity::Error => 8,
        Severity::Warning => 4,
        Severity::Remark => 1,
    });
    marker["code"] = json!(code);
    marker["message"] = json!(message);
    marker
}

fn markers(compiled: &Compiled) -> Vec<serde_json::Value> {
    let places = compiled.places();
    let to_marker = |found: &Diagnostic| {
        let message = crate::format::joined([&found.message].into_iter().chain(&found.notes), "\n");
        marker(places.range(found.span), found.severity, &found.code, &message)
    };
    compiled.diagnostics().iter().map(to_marker).collect()
}

/// Writes each dot's instruction and each warning under its line.
fn add_inline_remarks(zones: &Zones, compiled: &Compiled) -> Vec<String> {
    let places = compiled.places();
    let dots = tilescope_ide::dot_hints(&compiled.request.source.text, compiled.build().as_slice()).into_iter();
    let dots = dots.map(|dot| (dot.span, Severity::Remark, format!("↳ {}", dot.instruction)));
    let warnings = compiled
        .diagnostics()
        .iter()
        .filter(|found| found.severity == Severity::Warning);
    let warnings = warnings.map(|found| (found.span, found.severity, format!("▲ {}", found.message)));
    let add = |(span, severity, text): (_, _, String)| {
        let line = places.line(span);
        let source_line = compiled
            .request
            .source
            .text
            .lines()
            .nth(line as usize - 1)
            .unwrap_or_default();
        let indent = &source_line[..source_line.len() - source_line.trim_start().len()];
        let node = document().create_element("div").unwrap_throw();
        node.set_class_name(&format!("note-zone {}", severity_name(severity)));
        node.set_text_content(Some(&format!("{indent}{text}")));
        zones.add(&with_field(
            to_js(&json!({ "afterLineNumber": line, "heightInLines": 1 })),
            "domNode",
            &node,
        ))
    };
    dots.chain(warnings).take(MAX_INLINE_REMARKS).map(add).collect()
}
