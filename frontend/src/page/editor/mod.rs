//! The page's Monaco editors: one for the source, and one for generated code.

mod diff;
mod language;
mod listing;
mod monaco;
mod source;

use serde_json::{Value, json};

pub(crate) use listing::{Shown, listing_view};
pub(crate) use monaco::{Utf16Range, set_theme};
pub(crate) use source::mount_source;

use crate::browser::to_js;

/// The options that every editor has, and then `own`.
fn options(own: Value) -> wasm_bindgen::JsValue {
    let common = json!({
        "automaticLayout": true,
        "fontFamily": "ui-monospace, 'SF Mono', 'Cascadia Mono', Menlo, Consolas, 'Liberation Mono', monospace",
        "fontSize": 12.5,
        "lineHeight": 19,
        "lineNumbersMinChars": 4,
        "lineDecorationsWidth": 12,
        "folding": false,
        "renderFinalNewline": "on",
        "overviewRulerBorder": false,
        "hideCursorInOverviewRuler": true,
        "minimap": { "enabled": false },
        "scrollBeyondLastLine": false,
        "scrollbar": { "alwaysConsumeMouseWheel": false, "verticalScrollbarSize": 10, "horizontalScrollbarSize": 10 },
        "padding": { "top": 8, "bottom": 8 },
        "fixedOverflowWidgets": true,
        "guides": { "indentation": false },
        "occurrencesHighlight": "off",
    });
    js_sys::Object::assign(&to_js(&common).into(), &to_js(&own).into()).into()
}

/// Lights up whole lines.
fn highlight(decorations: &monaco::Decorations, lines: impl IntoIterator<Item = u32>) {
    let options = json!({
        "isWholeLine": true,
        "className": "linked-line",
        "linesDecorationsClassName": "linked-margin",
        "overviewRuler": { "color": "#56b4e9", "position": 1 },
    });
    let lines = lines
        .into_iter()
        .map(|line| json!({ "range": Utf16Range::line_start(line), "options": options }));
    decorations.set(&to_js(&lines.collect::<Vec<_>>()));
}
