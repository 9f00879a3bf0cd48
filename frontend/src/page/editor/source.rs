//! The editor of the user's text, with its squiggles and inline remarks.

use leptos::prelude::*;
use serde_json::json;
use tilescope_core::{Change, Diagnostic, Fix, Severity};
use tilescope_protocol::link::Language;
use wasm_bindgen::prelude::*;

use super::monaco::{self, ContentEvent, Editor, LINE_FEED, SelectionEvent, Utf16Range, Zones, callback, with_field};
use super::{highlight, language, options};
use crate::browser::to_js;
use crate::compiler::Compiled;
use crate::panes::severity_name;
use crate::{App, Place, Selection};

/// Each inline remark shifts the text below it, so a long kernel gets only its first few.
const MAX_INLINE_REMARKS: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct SourceEditor(StoredValue<Option<Editor>, LocalStorage>);

impl SourceEditor {
    pub(crate) fn new() -> Self {
        Self(StoredValue::new_local(None))
    }

    pub(crate) fn mount(self, app: App, parent: &web_sys::HtmlElement) {
        let own = json!({
            "ariaLabel": "Kernel source. Control+M makes Tab leave the editor.",
            "wordWrap": "on",
            "wrappingIndent": "indent",
            "wordBasedSuggestions": "off",
            "acceptSuggestionOnEnter": "smart",
            "dropIntoEditor": { "enabled": false },
        });
        let editor = monaco::create(parent, &options(own));
        self.0.set_value(Some(editor.clone()));
        language::register(app, &editor.model());
        bind_text(app, &editor);
        bind_selection(app, &editor);
        bind_diagnostics(app, &editor);
    }

    /// Replaces the text in one step that can be undone.
    pub(crate) fn replace_all(self, app: App, text: String) {
        let everything = Utf16Range { end_line_number: u32::MAX, ..Utf16Range::line_start(1) };
        // The document learns first, so that the change is not taken for a newly pasted kernel.
        app.document.edit(text.clone());
        self.edit(&[json!({ "range": everything, "text": text })]);
    }

    pub(crate) fn apply(self, app: App, compiled: &Compiled, fix: &Fix) {
        let options = app.document.options;
        match fix.change {
            Change::Edits(ref edits) if app.compiler.is_current(compiled) => {
                let places = compiled.places();
                let edits = edits.iter().map(|edit| json!({ "range": places.range(edit.span), "text": edit.text }));
                self.edit(&edits.collect::<Vec<_>>());
            }
            Change::NumWarps(warps) => options.write().num_warps = Some(warps),
            Change::NumStages(stages) => options.write().num_stages = Some(stages),
            Change::MatrixInstrSize(size) => options.write().matrix_instr_size = Some(size).filter(|&size| size != 0),
            Change::DivisibleBy16(ref names) if app.compiler.is_current(compiled) => {
                crate::arguments::change(app, |chosen| chosen.divisible_by_16 = Some(names.clone()));
            }
            _ => app.notices.problem("That fix was for an earlier text, so it was not applied."),
        }
    }

    fn edit(self, edits: &[serde_json::Value]) {
        let Some(editor) = self.0.get_value() else { return };
        editor.push_undo_stop();
        editor.execute_edits("tilescope", &to_js(&edits));
        editor.push_undo_stop();
    }
}

fn bind_text(app: App, editor: &Editor) {
    let document = app.document;
    let model = editor.model();
    editor.on_content_change(&callback(Closure::<dyn Fn(ContentEvent)>::new(move |event: ContentEvent| {
        let text = model.text(LINE_FEED);
        if text == *document.source.read_untracked() {
            return;
        }
        // Where nothing of the old text is left, this is another kernel, which the old launch would not fit.
        let all_new = matches!(&event.changes()[..], [change] if change.inserted().length() == model.utf16_len());
        if all_new && !document.source.read_untracked().is_empty() {
            document.start(text, document.language.get_untracked());
        } else {
            document.edit(text);
        }
    })));
    let editor = editor.clone();
    let model = editor.model();
    Effect::new(move || {
        let id = if document.language.get() == Language::Python { "python" } else { "ir" };
        monaco::set_model_language(&model, id);
    });
    Effect::new(move || {
        document.generation.track();
        app.selection.set(None);
        let source = document.source.get_untracked();
        if editor.model().text(LINE_FEED) != source {
            editor.model().set_text(&source);
            editor.set_scroll_top(0.0);
        }
    });
}

fn bind_selection(app: App, editor: &Editor) {
    editor.on_selection_change(&callback(Closure::<dyn Fn(SelectionEvent)>::new(move |event: SelectionEvent| {
        let range = event.selection();
        // A selection of whole lines ends at the start of the next.
        let overhang = u32::from(range.end_column() == 1 && range.last_line() > range.first_line());
        let selection =
            Some(Selection { lines: range.first_line()..=range.last_line() - overhang, from: Place::Source });
        if event.source() != "api" && event.source() != "model" && app.selection.get_untracked() != selection {
            app.selection.set(selection);
        }
    })));
    let (editor, decorations) = (editor.clone(), editor.create_decorations());
    Effect::new(move || {
        let line =
            app.selection.get().filter(|chosen| chosen.from != Place::Source).map(|chosen| *chosen.lines.start());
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
        let markers = app.compiler.latest.with(|latest| latest.as_deref().map(markers).unwrap_or_default());
        monaco::set_model_markers(&model, "compiler", &to_js(&markers));
    });
    let model = editor.model();
    Effect::new(move || {
        let fault = app.runs.fault(app).map(|(line, message)| {
            let range = Utf16Range { end_column: u32::MAX, ..Utf16Range::line_start(line) };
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
            ids = good.as_deref().map(|good| add_inline_remarks(&zones, good)).unwrap_or_default();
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
    let dots = compiled.kernel().into_iter().flat_map(|kernel| &kernel.dots);
    let dots = dots.map(|dot| (dot.span, Severity::Remark, format!("↳ {}", dot.instruction)));
    let warnings = compiled.diagnostics().iter().filter(|found| found.severity == Severity::Warning);
    let warnings = warnings.map(|found| (found.span, found.severity, format!("▲ {}", found.message)));
    let add = |(span, severity, text): (_, _, String)| {
        let line = places.line(span);
        let source_line = compiled.request.source.text.lines().nth(line as usize - 1).unwrap_or_default();
        let indent = &source_line[..source_line.len() - source_line.trim_start().len()];
        let node = document().create_element("div").unwrap_throw();
        node.set_class_name(&format!("note-zone {}", severity_name(severity)));
        node.set_text_content(Some(&format!("{indent}{text}")));
        zones.add(&with_field(to_js(&json!({ "afterLineNumber": line, "heightInLines": 1 })), "domNode", &node))
    };
    dots.chain(warnings).take(MAX_INLINE_REMARKS).map(add).collect()
}
