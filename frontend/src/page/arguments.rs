//! The form that says which Python kernel to compile, and for which argument types and constants. It shows what the
//! compiler used, which need not be what was typed.

use leptos::html;
use leptos::prelude::*;
use tilescope_core::ArgumentOrigin;
use tilescope_document::{Action, Entry, Field, Unused};

use crate::App;
use crate::widgets::{Choice, focus, prose};

/// The widths of a field, in characters.
const NARROWEST: usize = 6;
const WIDEST: usize = 36;

pub(crate) fn form(app: App) -> AnyView {
    let form = app.compiler.form;
    let kernel = Memo::new(move |_| app.document.stamp.read().kernel.clone());
    let kernels = Memo::new(move |_| {
        let entry = |name: &str| (name.to_owned(), name.to_owned());
        form.read()
            .iter()
            .flat_map(|form| form.outline.names())
            .map(entry)
            .collect::<Vec<_>>()
    });
    let fields = Memo::new(move |_| form.read().as_ref().map(|form| form.fields.clone()).unwrap_or_default());
    let unused = Memo::new(move |_| form.read().as_ref().map(|form| form.unused.clone()).unwrap_or_default());
    // While the text does not parse, the form is that of the last text that did.
    let is_stale = move || {
        app.compiler
            .latest
            .read()
            .as_ref()
            .is_none_or(|latest| latest.answer.form.is_none())
    };
    let is_of_other_kernel = move || form.read().as_ref().is_some_and(|form| form.kernel != *kernel.read());
    let nothing_is_set = move || unused.read().is_empty() && fields.read().iter().all(|field| !field.is_set);
    view! {
        <details class="arguments" open hidden=move || form.read().is_none()>
            <summary class="heading">"Arguments"</summary>
            <div hidden=move || kernels.read().len() < 2>
                <Choice
                    label="Kernel"
                    options=kernels
                    value=kernel
                    on_change=move |name| app.document.apply(Action::ChooseKernel(name))
                />
            </div>
            <fieldset class="fields" disabled=move || is_stale() || is_of_other_kernel()>
                <For each=move || fields.get() key=|field| field.name.clone() children=move |first| field(app, fields, first) />
                <button class="link" hidden=nothing_is_set on:click=move |_| app.document.apply(Action::ResetArguments)>
                    "Reset all"
                </button>
                {move || unused.get().into_iter().map(|unused| unused_entry(app, unused)).collect_view()}
            </fieldset>
        </details>
    }
    .into_any()
}

/// One parameter. It lasts as long as its name does, so that it keeps the focus whatever is typed in it.
fn field(app: App, fields: Memo<Vec<Field>>, first: Field) -> AnyView {
    let name = StoredValue::new(first.name.clone());
    let field = Memo::new(move |before: Option<&Field>| {
        let found = fields.read().iter().find(|field| field.name == first.name).cloned();
        found.unwrap_or_else(|| before.unwrap_or(&first).clone())
    });
    let is_constant = move || matches!(field.read().entry, Entry::Constant(_));
    let reset = move |_| {
        app.document.apply(Action::ResetArgument(name.get_value()));
        // The button is about to go.
        focus(&input_id(&name.read_value()));
    };
    view! {
        <div class="field">
            <code>{name.get_value()}{move || if is_constant() { " =" } else { ":" }}</code>
            {entry_input(app, field)}
            {move || origin(field.read().origin)}
            {divisible_box(app, field)}
            <button
                class="link"
                hidden=move || !field.read().is_set
                title="Follow the file again"
                aria-label=format!("Reset {}", name.read_value())
                on:click=reset
            >
                "×"
            </button>
        </div>
    }
    .into_any()
}

fn input_id(parameter: &str) -> String {
    format!("argument-{parameter}")
}

fn entry_input(app: App, field: Memo<Field>) -> AnyView {
    let input = NodeRef::<html::Input>::new();
    // What the user is typing, until they enter it or leave.
    let typing = RwSignal::new(None::<String>);
    let text = move || typing.get().unwrap_or_else(|| field.read().entry.to_string());
    // What was entered stays until the compiler has answered, and then gives way to what was compiled.
    Effect::new(move || {
        if let Some(input) = input
            .get()
            .filter(|_| typing.read().is_none() && !app.compiler.busy.get())
        {
            input.set_value(&text());
        }
    });
    let enter = move |event| {
        let Field {
            name,
            declared_constexpr,
            ..
        } = field.get();
        let entry = Entry::read(&event_target_value(&event), declared_constexpr);
        app.document.apply(Action::SetArgument { name, entry });
        typing.set(None);
    };
    let label = move || {
        let Field { name, entry, .. } = field.get();
        format!(
            "{} of {name}",
            if matches!(entry, Entry::Constant(_)) {
                "Value"
            } else {
                "Type"
            }
        )
    };
    view! {
        <input
            class="mono"
            spellcheck="false"
            id=input_id(&field.read_untracked().name)
            node_ref=input
            aria-label=label
            value=untrack(text)
            style=move || format!("--characters: {}", text().chars().count().clamp(NARROWEST, WIDEST))
            data-document=move || typing.read().is_none()
            on:input=move |event| typing.set(Some(event_target_value(&event)))
            on:change=enter
            on:blur=move |_| typing.set(None)
        />
    }
    .into_any()
}

fn divisible_box(app: App, field: Memo<Field>) -> AnyView {
    let input = NodeRef::<html::Input>::new();
    Effect::new(move || {
        if let Some(input) = input.get().filter(|_| !app.compiler.busy.get()) {
            input.set_checked(field.read().divisible == Some(true));
        }
    });
    let tick = move |event| {
        app.document.apply(Action::SetDivisible {
            names: vec![field.get().name],
            divisible: event_target_checked(&event),
        });
    };
    let label = format!("{} is divisible by 16", field.read_untracked().name);
    view! {
        <label hidden=move || field.read().divisible.is_none() title="The value, or a pointer's address, is divisible by 16">
            <input type="checkbox" node_ref=input aria-label=label on:change=tick />
            <span>"÷16"</span>
        </label>
    }
    .into_any()
}

fn origin(origin: ArgumentOrigin) -> AnyView {
    let (word, meaning) = match origin {
        ArgumentOrigin::Given => ("set", "Set in this form, or by the example or link that was opened"),
        ArgumentOrigin::Annotation => ("annotation", "From the parameter's annotation"),
        ArgumentOrigin::Autotune => ("autotune", "From the first autotune config"),
        ArgumentOrigin::Launch => ("launch", "From a launch in the file"),
        ArgumentOrigin::Default => ("default", "The parameter's default"),
        ArgumentOrigin::Heuristic => ("heuristic", "From a rule of triton.heuristics"),
        _ => (
            "guessed",
            "The file does not say, so this rests on the parameter's name and uses",
        ),
    };
    let class = if origin == ArgumentOrigin::Guess {
        "origin badge warning"
    } else {
        "origin muted"
    };
    view! { <span class=class title=meaning>{word}</span> }.into_any()
}

fn unused_entry(app: App, Unused { name, entry, reason }: Unused) -> AnyView {
    let sentence = format!("`{entry}` is not used for `{name}`: {reason}.");
    view! {
        <p class="unused whole-row">
            {prose(&sentence)}" "
            <button class="link" on:click=move |_| app.document.apply(Action::ResetArgument(name.clone()))>"Forget it"</button>
        </p>
    }
    .into_any()
}
