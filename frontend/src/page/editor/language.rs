//! Hovers, go to definition, completion and quick fixes. All answer from the last compilation, without asking a worker.

use leptos::prelude::*;
use serde_json::{Value, json};
use tilescope_core::{LayoutReport, ValueReport};
use wasm_bindgen::prelude::*;

use super::monaco::{self, Model, Position, Range, Token, Utf16Range, callback, with_field};
use crate::browser::to_js;
use crate::format::{self, escape_markdown, fenced};
use crate::{App, glossary};

const APPLY_FIX: &str = "tilescope.applyFix";
// Monaco's CompletionItemKind.
const FUNCTION: u32 = 1;
const VARIABLE: u32 = 4;
const SOURCE_LANGUAGES: [&str; 2] = ["ir", "python"];

pub(super) fn register(app: App, source: &Model) {
    let hover = at_position(source, "provideHover", move |word| to_js(&source_hover(app, word)));
    monaco::register_hover_provider(&to_js(&SOURCE_LANGUAGES), &hover);

    let uri = source.uri();
    let definition = at_position(source, "provideDefinition", move |word| {
        let range = find_definition(
            &app.document.text.read_untracked(),
            &word.text,
            word.range.start_line_number,
        );
        range.map_or(JsValue::NULL, |range| {
            with_field(to_js(&json!({ "range": range })), "uri", &uri)
        })
    });
    monaco::register_definition_provider(&to_js(&SOURCE_LANGUAGES), &definition);

    let own = source.clone();
    let completion = Closure::<dyn Fn(Model, Position) -> JsValue>::new(move |model: Model, position: Position| {
        // No comment or string of the IR goes past its line.
        let is_code = *model == *own && !is_in_prose(&model, "ir", position.line(), &position);
        to_js(
            &Word::at(&model, &position)
                .filter(|_| is_code)
                .map(|word| completions(app, &word)),
        )
    });
    let completion = provider("provideCompletionItems", &callback(completion));
    monaco::register_completion_provider(
        &"ir".into(),
        &with_field(completion, "triggerCharacters", &to_js(&["."])),
    );

    let members = Closure::<dyn Fn(Model, Position) -> JsValue>::new(|model: Model, position: Position| {
        let names = python_completions(&model.line(position.line()), &position);
        to_js(&names.filter(|_| !is_in_prose(&model, "python", 1, &position)))
    });
    let members = provider("provideCompletionItems", &callback(members));
    monaco::register_completion_provider(
        &"python".into(),
        &with_field(members, "triggerCharacters", &to_js(&["."])),
    );

    let instruction = Closure::<dyn Fn(Model, Position) -> JsValue>::new(|model: Model, position: Position| {
        let word = Word::at(&model, &position);
        let line = model.line(position.line());
        // The editor's words end at the `::` that some mnemonics have.
        let mnemonic = word.and_then(|word| glossary::mnemonics(&line).find(|name| name.starts_with(&word.text)));
        to_js(&mnemonic.and_then(|name| Some(explanation(name, glossary::meaning(name)?))))
    });
    monaco::register_hover_provider(
        &to_js(&["ptx", "amdgcn"]),
        &provider("provideHover", &callback(instruction)),
    );

    register_fixes(app, source);
}

struct Word {
    text: String,
    range: Utf16Range,
}

impl Word {
    fn at(model: &Model, position: &Position) -> Option<Self> {
        let word = model.word_at(position)?;
        let line = position.line();
        let range = Utf16Range {
            start_column: word.start_column(),
            end_column: word.end_column(),
            ..Utf16Range::line_start(line)
        };
        Some(Self {
            text: word.text(),
            range,
        })
    }
}

fn provider(method: &str, function: &JsValue) -> JsValue {
    with_field(js_sys::Object::new().into(), method, function)
}

/// A provider that answers for a word of the source. The IR of the Pipeline pane has the same language, and gets none.
fn at_position(source: &Model, method: &str, answer: impl Fn(&Word) -> JsValue + 'static) -> JsValue {
    let source = source.clone();
    let function = Closure::<dyn Fn(Model, Position) -> JsValue>::new(move |model: Model, position: Position| {
        Word::at(&model, &position)
            .filter(|_| *model == *source)
            .map_or(JsValue::NULL, |word| answer(&word))
    });
    provider(method, &callback(function))
}

fn explanation(name: &str, meaning: &str) -> Value {
    json!({ "contents": [{ "value": fenced("text", name) }, { "value": escape_markdown(meaning) }] })
}

fn source_hover(app: App, word: &Word) -> Option<Value> {
    if let Some((name, summary)) = tilescope_core::op_summaries().find(|&(name, _)| name == word.text) {
        return Some(explanation(name, summary));
    }
    let compiled = app.compiler.good.get_untracked()?;
    let places = compiled.places();
    let named = compiled
        .kernel()?
        .values
        .iter()
        .filter(|value| bare(&value.name) == bare(&word.text));
    // A name may be defined again in another region or statement: the nearest definition above is the one meant.
    let line = word.range.start_line_number;
    let value = named.min_by_key(|value| (places.line(value.span) > line, places.line(value.span).abs_diff(line)))?;
    let heading = fenced("ir", &format!("{} : {}", word.text, value.ty));
    Some(json!({ "range": word.range, "contents": [{ "value": heading }, { "value": value_facts(value) }] }))
}

/// A name without its sigil or its result number.
fn bare(name: &str) -> &str {
    name.trim_start_matches('%')
        .split(['#', ':'])
        .next()
        .unwrap_or_default()
}

fn value_facts(value: &ValueReport) -> String {
    let facts = [
        ("contiguity", &value.contiguity),
        ("divisibility", &value.divisibility),
        ("constancy", &value.constancy),
    ];
    let facts = facts.map(|(name, each)| format!("- {name}: {}", format::joined(each, " × ")));
    format::joined(facts.into_iter().chain(value.layouts.iter().map(layout_fact)), "\n")
}

fn layout_fact(layout: &LayoutReport) -> String {
    let distinct = |bases: &[u32]| 1usize << bases.iter().filter(|&&basis| basis != 0).count();
    let run = 1usize << (0..).take_while(|bit| layout.registers.contains(&(1 << bit))).count();
    format!(
        "- layout: {} a thread, in runs of {run}, over {} and {}",
        format::counted(distinct(&layout.registers), "element"),
        format::counted(distinct(&layout.lanes), "lane"),
        format::counted(distinct(&layout.warps), "warp"),
    )
}

/// Where `name` is defined: the nearest place at or above `line`, or else below, as aliases often are. It reads the
/// text, not a compilation, so that it works while the text is broken.
fn find_definition(source: &str, name: &str, line: u32) -> Option<Utf16Range> {
    let in_name = |c: char| c.is_alphanumeric() || "_.$%@#!".contains(c);
    let definitions = (1..).zip(source.lines()).filter_map(|(number, text): (u32, &str)| {
        let (start, _) = text.match_indices(name).find(|&(start, _)| {
            let before = &text[..start];
            let after = &text[start + name.len()..];
            !before.ends_with(in_name) && !after.starts_with(in_name) && defines(before, after)
        })?;
        let start_column = text[..start].encode_utf16().count() as u32 + 1;
        let end_column = start_column + name.encode_utf16().count() as u32;
        Some(Utf16Range {
            start_column,
            end_column,
            ..Utf16Range::line_start(number)
        })
    });
    definitions.min_by_key(|range| (range.start_line_number > line, range.start_line_number.abs_diff(line)))
}

/// Whether a name that stands between these two parts of a line is being defined.
fn defines(before: &str, after: &str) -> bool {
    let only_names = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "%_:, ".contains(c));
    let first_word = before.split_whitespace().next().unwrap_or_default();
    let is_result = only_names(before) && after.split_once(" = ").is_some_and(|(others, _)| only_names(others));
    let is_argument = after.starts_with(": ") && before.trim_end().chars().last().is_none_or(|c| "(,".contains(c));
    let is_function = first_word.ends_with(".func") && after.starts_with('(');
    let is_python_binding = first_word == "def" || (first_word == "for" && !before.contains(" in "));
    !first_word.starts_with("//")
        && first_word != "#"
        && (is_result || after.starts_with(" = ") || is_argument || is_function || is_python_binding)
}

/// Whether `position` is in a comment or a string, going by the text from `first_line` on.
fn is_in_prose(model: &Model, language: &str, first_line: u32, position: &Position) -> bool {
    let before = Utf16Range {
        end_line_number: position.line(),
        end_column: position.column(),
        ..Utf16Range::line_start(first_line)
    };
    let last_line: js_sys::Array = monaco::tokenize(&model.text_in(&to_js(&before)), language)
        .pop()
        .unchecked_into();
    last_line.length() > 0 && {
        let kind = last_line.pop().unchecked_into::<Token>().kind();
        kind.starts_with("comment") || kind.starts_with("string")
    }
}

/// The names of `triton.language`, after `tl.`, and those of Gluon's language, after `gl.`.
fn python_completions(line: &str, position: &Position) -> Option<Value> {
    let before: Vec<u16> = line.encode_utf16().take(position.column() as usize - 1).collect();
    let before = String::from_utf16_lossy(&before);
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let owner = before.trim_end_matches(in_name);
    let module = owner.strip_suffix('.')?.rsplit(|c| !in_name(c)).next()?;
    let names: Vec<_> = match module {
        "tl" => tilescope_core::python_names().collect(),
        "gl" | "ttgl" => tilescope_core::gluon_names().collect(),
        _ => return None,
    };
    let range = Utf16Range {
        start_column: owner.encode_utf16().count() as u32 + 1,
        end_column: position.column(),
        ..Utf16Range::line_start(position.line())
    };
    let item = |(name, parameters): (&str, Option<String>)| {
        let kind = if parameters.is_some() { FUNCTION } else { VARIABLE };
        let detail = parameters.map(|parameters| format!("{name}({parameters})"));
        json!({ "label": name, "insertText": name, "kind": kind, "detail": detail, "range": range })
    };
    Some(json!({ "suggestions": names.into_iter().map(item).collect::<Vec<_>>() }))
}

fn completions(app: App, word: &Word) -> Value {
    let item = |label: &str, kind, detail: &str| json!({ "label": label, "insertText": label, "kind": kind, "detail": detail, "range": word.range });
    let good = app.compiler.good.get_untracked();
    let suggestions: Vec<_> = if word.text.starts_with('%') {
        let values = good
            .iter()
            .filter_map(|good| good.kernel())
            .flat_map(|kernel| &kernel.values);
        values
            .map(|value| item(&format!("%{}", value.name.trim_start_matches('%')), VARIABLE, &value.ty))
            .collect()
    } else {
        tilescope_core::op_summaries()
            .map(|(name, summary)| item(name, FUNCTION, summary))
            .collect()
    };
    json!({ "suggestions": suggestions })
}

fn register_fixes(app: App, source: &Model) {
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

    let source = source.clone();
    let nothing = callback(Closure::<dyn Fn()>::new(|| {}));
    let actions = Closure::<dyn Fn(Model, Range) -> JsValue>::new(move |model: Model, asked: Range| {
        let Some(compiled) = current().filter(|_| *model == *source) else {
            return JsValue::NULL;
        };
        let places = compiled.places();
        let near = compiled.diagnostics().iter().enumerate().filter(|(_, found)| {
            let range = places.range(found.span);
            range.start_line_number <= asked.last_line() && asked.first_line() <= range.end_line_number
        });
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
