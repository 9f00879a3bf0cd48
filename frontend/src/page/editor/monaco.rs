//! Bindings to the parts of Monaco that the page uses. Positions are Monaco's: from 1, in UTF-16 code units.

use js_sys::Function;
use serde::Serialize;
use wasm_bindgen::prelude::*;
use web_sys::HtmlElement;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Utf16Range {
    pub start_line_number: u32,
    pub start_column: u32,
    pub end_line_number: u32,
    pub end_column: u32,
}

impl Utf16Range {
    pub(crate) fn line_start(line: u32) -> Self {
        Self {
            start_line_number: line,
            start_column: 1,
            end_line_number: line,
            end_column: 1,
        }
    }
}

/// `EndOfLinePreference.LF`.
pub(super) const LINE_FEED: u32 = 1;

#[wasm_bindgen(js_namespace = ["monaco", "editor"])]
extern "C" {
    pub(super) fn create(parent: &HtmlElement, options: &JsValue) -> Editor;
    #[wasm_bindgen(js_name = createDiffEditor)]
    pub(super) fn create_diff_editor(parent: &HtmlElement, options: &JsValue) -> DiffEditor;
    #[wasm_bindgen(js_name = createModel)]
    pub(super) fn create_model(text: &str, language: &str) -> Model;
    #[wasm_bindgen(js_name = setModelLanguage)]
    pub(super) fn set_model_language(model: &Model, language: &str);
    #[wasm_bindgen(js_name = setModelMarkers)]
    pub(super) fn set_model_markers(model: &Model, owner: &str, markers: &JsValue);
    #[wasm_bindgen(js_name = setTheme)]
    pub(crate) fn set_theme(name: &str);
    #[wasm_bindgen(js_name = registerCommand)]
    pub(super) fn register_command(id: &str, handler: &Function);
}

#[wasm_bindgen(js_namespace = ["monaco", "languages"])]
extern "C" {
    #[wasm_bindgen(js_name = registerHoverProvider)]
    pub(super) fn register_hover_provider(languages: &JsValue, provider: &JsValue);
    #[wasm_bindgen(js_name = registerDefinitionProvider)]
    pub(super) fn register_definition_provider(languages: &JsValue, provider: &JsValue);
    #[wasm_bindgen(js_name = registerCompletionItemProvider)]
    pub(super) fn register_completion_provider(languages: &JsValue, provider: &JsValue);
    #[wasm_bindgen(js_name = registerCodeActionProvider)]
    pub(super) fn register_code_action_provider(languages: &JsValue, provider: &JsValue);
}

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub(super) type Editor;
    #[wasm_bindgen(method, js_name = getModel)]
    pub(super) fn model(this: &Editor) -> Model;
    #[wasm_bindgen(method, js_name = getScrollTop)]
    pub(super) fn scroll_top(this: &Editor) -> f64;
    #[wasm_bindgen(method, js_name = setScrollTop)]
    pub(super) fn set_scroll_top(this: &Editor, top: f64);
    #[wasm_bindgen(method, js_name = getVisibleRanges)]
    pub(super) fn visible_ranges(this: &Editor) -> Vec<Range>;
    #[wasm_bindgen(method, js_name = getTopForLineNumber)]
    pub(super) fn top_of_line(this: &Editor, line: u32) -> f64;
    #[wasm_bindgen(method, js_name = getPosition)]
    pub(super) fn position(this: &Editor) -> Option<Position>;
    #[wasm_bindgen(method, js_name = onDidFocusEditorText)]
    pub(super) fn on_focus(this: &Editor, listener: &Function);
    #[wasm_bindgen(method, js_name = setSelection)]
    pub(super) fn set_selection(this: &Editor, range: &JsValue);
    #[wasm_bindgen(method, js_name = revealLineInCenterIfOutsideViewport)]
    pub(super) fn reveal_line(this: &Editor, line: u32);
    #[wasm_bindgen(method, js_name = executeEdits)]
    pub(super) fn execute_edits(this: &Editor, source: &str, edits: &JsValue);
    #[wasm_bindgen(method, js_name = createDecorationsCollection)]
    pub(super) fn create_decorations(this: &Editor) -> Decorations;
    #[wasm_bindgen(method, js_name = changeViewZones)]
    pub(super) fn change_view_zones(this: &Editor, change: &mut dyn FnMut(Zones));
    #[wasm_bindgen(method, js_name = onDidChangeModelContent)]
    pub(super) fn on_content_change(this: &Editor, listener: &Function);
    #[wasm_bindgen(method, js_name = onDidChangeCursorSelection)]
    pub(super) fn on_selection_change(this: &Editor, listener: &Function);

    pub(super) type DiffEditor;
    #[wasm_bindgen(method, js_name = createViewModel)]
    pub(super) fn compare(this: &DiffEditor, models: &JsValue) -> Comparison;
    #[wasm_bindgen(method, js_name = setModel)]
    pub(super) fn show(this: &DiffEditor, comparison: &Comparison);
    #[wasm_bindgen(method, js_name = getModifiedEditor)]
    pub(super) fn modified_editor(this: &DiffEditor) -> Editor;
    #[wasm_bindgen(method, js_name = updateOptions)]
    pub(super) fn update_options(this: &DiffEditor, options: &JsValue);
    #[wasm_bindgen(method, js_name = revealFirstDiff)]
    pub(super) fn reveal_first_difference(this: &DiffEditor);

    pub(super) type Comparison;
    #[wasm_bindgen(method)]
    pub(super) fn dispose(this: &Comparison);

    #[derive(Clone)]
    pub(super) type Model;
    #[wasm_bindgen(method)]
    pub(super) fn dispose(this: &Model);
    #[wasm_bindgen(method, getter)]
    pub(super) fn uri(this: &Model) -> JsValue;
    #[wasm_bindgen(method, js_name = getValue)]
    pub(super) fn text(this: &Model, line_ending: u32) -> String;
    #[wasm_bindgen(method, js_name = setValue)]
    pub(super) fn set_text(this: &Model, text: &str);
    #[wasm_bindgen(method, js_name = getValueLength)]
    pub(super) fn utf16_len(this: &Model) -> u32;
    #[wasm_bindgen(method, js_name = getLineContent)]
    pub(super) fn line(this: &Model, number: u32) -> String;
    #[wasm_bindgen(method, js_name = getWordAtPosition)]
    pub(super) fn word_at(this: &Model, position: &Position) -> Option<Word>;

    pub(super) type Position;
    #[wasm_bindgen(method, getter = lineNumber)]
    pub(super) fn line(this: &Position) -> u32;
    #[wasm_bindgen(method, getter)]
    pub(super) fn column(this: &Position) -> u32;

    pub(super) type Range;
    #[wasm_bindgen(method, getter = startLineNumber)]
    pub(super) fn first_line(this: &Range) -> u32;
    #[wasm_bindgen(method, getter = endLineNumber)]
    pub(super) fn last_line(this: &Range) -> u32;
    #[wasm_bindgen(method, getter = endColumn)]
    pub(super) fn end_column(this: &Range) -> u32;

    pub(super) type Word;
    #[wasm_bindgen(method, getter = word)]
    pub(super) fn text(this: &Word) -> String;

    pub(super) type SelectionEvent;
    #[wasm_bindgen(method, getter)]
    pub(super) fn selection(this: &SelectionEvent) -> Range;
    #[wasm_bindgen(method, getter)]
    pub(super) fn source(this: &SelectionEvent) -> String;

    pub(super) type ContentEvent;
    #[wasm_bindgen(method, getter)]
    pub(super) fn changes(this: &ContentEvent) -> Vec<ContentChange>;

    pub(super) type ContentChange;
    #[wasm_bindgen(method, getter = text)]
    pub(super) fn inserted(this: &ContentChange) -> js_sys::JsString;

    #[derive(Clone)]
    pub(super) type Decorations;
    #[wasm_bindgen(method)]
    pub(super) fn set(this: &Decorations, decorations: &JsValue);

    pub(super) type Zones;
    #[wasm_bindgen(method, js_name = addZone)]
    pub(super) fn add(this: &Zones, zone: &JsValue) -> String;
    #[wasm_bindgen(method, js_name = removeZone)]
    pub(super) fn remove(this: &Zones, id: &str);
}

/// Adds what JSON cannot hold, such as a function or an element, to an object.
pub(super) fn with_field(object: JsValue, name: &str, value: &JsValue) -> JsValue {
    js_sys::Reflect::set(&object, &name.into(), value).unwrap_throw();
    object
}

/// A callback that lives as long as the page, as every editor does.
pub(super) fn callback<T: wasm_bindgen::closure::WasmClosure + ?Sized>(closure: Closure<T>) -> Function {
    closure.into_js_value().unchecked_into()
}
