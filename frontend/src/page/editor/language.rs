//! Hovers, go to definition, completion and quick fixes: what the crate `ide` says, in Monaco's terms. All answer from
//! the last compilation, without asking a worker.

use leptos::prelude::*;
use serde_json::{Value, json};
use tilescope_core::{Language, Span};
use tilescope_ide::markdown::{escape, fenced};
use tilescope_ide::{Build, Completion, CompletionKind, Source};
use tilescope_protocol::link;
use wasm_bindgen::prelude::*;

use super::monaco::{self, Model, Position, Range, callback, with_field};
use crate::browser::to_js;
use crate::compiler::{Compiled, Places};
use crate::{App, glossary};

const APPLY_FIX: &str = "tilescope.applyFix";
// Monaco's CompletionItemKind.
const FUNCTION: u32 = 1;
const VARIABLE: u32 = 4;
const SOURCE_LANGUAGES: [&str; 2] = ["ir", "python"];

pub(super) fn register(app: App, model: &Model) {
    let languages = to_js(&SOURCE_LANGUAGES);
    let hover = at_position(app, model, "provideHover", |source, builds, offset| {
        let hover = tilescope_ide::hover(source, builds, offset)?;
        let range = Places::new(source.text).range(hover.span);
        Some(to_js(
            &json!({ "range": range, "contents": paragraphs(hover.contents) }),
        ))
    });
    monaco::register_hover_provider(&languages, &hover);

    let uri = model.uri();
    let definition = at_position(app, model, "provideDefinition", move |source, _, offset| {
        let range = Places::new(source.text).range(tilescope_ide::definition(source, offset)?);
        Some(with_field(to_js(&json!({ "range": range })), "uri", &uri))
    });
    monaco::register_definition_provider(&languages, &definition);

    let completion = at_position(app, model, "provideCompletionItems", completions);
    let completion = with_field(completion, "triggerCharacters", &to_js(&["."]));
    monaco::register_completion_provider(&languages, &completion);

    register_instructions();
    register_fixes(app, model);
}

fn provider(method: &str, function: &JsValue) -> JsValue {
    with_field(js_sys::Object::new().into(), method, function)
}

fn source_of(text: &str, language: link::Language) -> Source<'_> {
    let language = match language {
        link::Language::Ir => Language::Ir,
        link::Language::Python => Language::Python,
    };
    Source { text, language }
}

/// A provider that answers for a place in the source. The IR of the Pipeline pane has the same language, and gets none.
fn at_position(
    app: App,
    own: &Model,
    method: &str,
    answer: impl Fn(Source, &[Build], u32) -> Option<JsValue> + 'static,
) -> JsValue {
    let own = own.clone();
    let function = Closure::<dyn Fn(Model, Position) -> JsValue>::new(move |model: Model, position: Position| {
        if *model != *own {
            return JsValue::NULL;
        }
        let text = model.text(monaco::LINE_FEED);
        let source = source_of(&text, app.document.language.get_untracked());
        let good = app.compiler.good.get_untracked();
        let build = good.as_deref().and_then(Compiled::build);
        let offset = source.offset(position.line() - 1, position.column() - 1);
        answer(source, build.as_slice(), offset).unwrap_or(JsValue::NULL)
    });
    provider(method, &callback(function))
}

fn paragraphs(markdown: impl IntoIterator<Item = String>) -> Value {
    markdown.into_iter().map(|value| json!({ "value": value })).collect()
}

fn completions(source: Source, builds: &[Build], offset: u32) -> Option<JsValue> {
    let found = tilescope_ide::completions(source, builds, offset)?;
    let range = Places::new(source.text).range(found.span);
    let item = |Completion { label, kind, detail }| {
        let kind = match kind {
            CompletionKind::Function => FUNCTION,
            CompletionKind::Value => VARIABLE,
        };
        json!({ "label": label, "insertText": label, "kind": kind, "detail": detail, "range": range })
    };
    let suggestions: Value = found.items.into_iter().map(item).collect();
    Some(to_js(&json!({ "suggestions": suggestions })))
}

/// Hovers in the assembly.
fn register_instructions() {
    let meaning = |model: &Model, position: &Position| {
        let word = model.word_at(position)?.text();
        let line = model.line(position.line());
        // The editor's words end at the `::` that some mnemonics have.
        let mnemonic = glossary::mnemonics(&line).find(|name| name.starts_with(&word))?;
        let contents = [fenced("text", mnemonic), escape(glossary::meaning(mnemonic)?)];
        Some(json!({ "contents": paragraphs(contents) }))
    };
    let hover = Closure::<dyn Fn(Model, Position) -> JsValue>::new(move |model: Model, position: Position| {
        to_js(&meaning(&model, &position))
    });
    monaco::register_hover_provider(&to_js(&["ptx", "amdgcn"]), &provider("provideHover", &callback(hover)));
}

fn register_fixes(app: App, own: &Model) {
    let current = move || {
        app.compiler
            .latest
            .get_untracked()
            .filter(|latest| app.compiler.is_current(latest))
    };
    let apply = Closure::<dyn Fn(JsValue, usize, usize)>::new(move |_, diagnostic: usize, fix: usize| {
        let Some(compiled) = current() else { return };
        if let Some(fix) = compiled
            .diagnostics()
            .get(diagnostic)
            .and_then(|found| found.fixes.get(fix))
        {
            app.apply_fix(&compiled, fix);
        }
    });
    monaco::register_command(APPLY_FIX, &callback(apply));

    let own = own.clone();
    let nothing = callback(Closure::<dyn Fn()>::new(|| {}));
    let actions = Closure::<dyn Fn(Model, Range) -> JsValue>::new(move |model: Model, asked: Range| {
        let Some(compiled) = current().filter(|_| *model == *own) else {
            return JsValue::NULL;
        };
        let source = source_of(&compiled.request.source.text, compiled.request.source.language);
        let selection = Span {
            start: source.offset(asked.first_line() - 1, 0),
            end: source.offset(asked.last_line() - 1, 0),
        };
        let near = tilescope_ide::diagnostics_near(source, compiled.diagnostics(), selection);
        let actions = near.flat_map(|(diagnostic, found)| {
            found.fixes.iter().enumerate().map(move |(index, fix)| {
                let command = json!({ "id": APPLY_FIX, "title": fix.title, "arguments": [diagnostic, index] });
                json!({ "title": fix.title, "kind": "quickfix", "command": command })
            })
        });
        with_field(
            to_js(&json!({ "actions": actions.collect::<Vec<_>>() })),
            "dispose",
            &nothing,
        )
    });
    monaco::register_code_action_provider(
        &to_js(&SOURCE_LANGUAGES),
        &provider("provideCodeActions", &callback(actions)),
    );
}
