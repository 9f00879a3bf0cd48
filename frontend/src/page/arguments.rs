//! The form that says which Python kernel to compile, and for which argument types and constants.

use leptos::prelude::*;
use tilescope_core::{Constant, PythonKernel, PythonParameter, Specialization};

use crate::App;
use crate::widgets::Choice;

pub(crate) fn form(app: App) -> AnyView {
    // A text that does not parse has no kernels, and the form keeps the last ones until it does.
    let kernels = Memo::new(move |before: Option<&Vec<PythonKernel>>| {
        let found = app.compiler.latest.read().as_ref().map(|latest| latest.answer.python_kernels.clone());
        found.filter(|found| !found.is_empty()).or(before.cloned()).unwrap_or_default()
    });
    let kernel = Memo::new(move |_| chosen_among(&kernels.read(), app));
    let names =
        move || kernels.read().iter().map(|kernel| (kernel.name.clone(), kernel.name.clone())).collect::<Vec<_>>();
    let choose = move |name: String| {
        change(app, |chosen| {
            *chosen = Specialization::default();
            chosen.kernel = Some(name);
        });
        app.document.launch.set(None);
    };
    // A kernel that was chosen and has since been renamed would otherwise be an error that the form cannot mend.
    Effect::new(move || {
        let wanted = app.document.specialization.read_untracked().kernel.clone();
        let Some(latest) = app.compiler.latest.get() else { return };
        let found = &latest.answer.python_kernels;
        if !found.is_empty() && wanted.is_some_and(|name| found.iter().all(|kernel| kernel.name != name)) {
            app.document.specialization.write().kernel = None;
        }
    });
    view! {
        <details class="arguments" open hidden=move || kernel.read().is_none()>
            <summary class="heading">"Arguments"</summary>
            <div class="fields">
                <div hidden=move || kernels.read().len() < 2 class="whole-row">
                    <Choice
                        label="Kernel"
                        options=Signal::derive(names)
                        value=Signal::derive(move || kernel.get().map(|kernel| kernel.name).unwrap_or_default())
                        on_change=choose
                    />
                </div>
                <For
                    each=move || kernel.get().map(|kernel| kernel.parameters).unwrap_or_default()
                    key=|parameter| (parameter.name.clone(), parameter.constexpr)
                    children=move |parameter| field(app, kernel, parameter)
                />
            </div>
        </details>
    }
    .into_any()
}

/// The kernel that the last compilation was of, with its form as the user has set it.
pub(crate) fn chosen_kernel(app: App) -> Option<PythonKernel> {
    chosen_among(&app.compiler.latest.read().as_ref()?.answer.python_kernels, app)
}

fn chosen_among(kernels: &[PythonKernel], app: App) -> Option<PythonKernel> {
    let chosen = app.document.specialization.read();
    let kernel = kernels.iter().find(|kernel| Some(&kernel.name) == chosen.kernel.as_ref()).or(kernels.first())?;
    Some(overridden(kernel.clone(), &chosen))
}

/// The prefilled form, with what the user has set written over it.
fn overridden(mut kernel: PythonKernel, chosen: &Specialization) -> PythonKernel {
    let form = &mut kernel.specialization;
    form.constants.retain(|name, _| !chosen.signature.contains_key(name));
    form.constants.extend(chosen.constants.clone());
    form.signature.extend(chosen.signature.clone());
    form.divisible_by_16 = chosen.divisible_by_16.clone().or(form.divisible_by_16.take());
    for parameter in &mut kernel.parameters {
        let name = &parameter.name;
        parameter.constexpr = form.constants.contains_key(name);
        parameter.guessed &= !chosen.signature.contains_key(name) && !chosen.constants.contains_key(name);
    }
    kernel
}

pub(crate) fn change(app: App, edit: impl FnOnce(&mut Specialization)) {
    edit(&mut app.document.specialization.write());
    app.document.adopt();
}

fn field(app: App, kernel: Memo<Option<PythonKernel>>, parameter: PythonParameter) -> AnyView {
    let PythonParameter { name: label, constexpr, .. } = parameter;
    let name = StoredValue::new(label.clone());
    let in_use = move || kernel.get().map(|kernel| kernel.specialization).unwrap_or_default();
    let text = Memo::new(move |_| {
        let (in_use, name) = (in_use(), name.get_value());
        in_use.constants.get(&name).map(spell).or_else(|| in_use.signature.get(&name).cloned()).unwrap_or_default()
    });
    let guessed =
        move || kernel.read().iter().flat_map(|k| &k.parameters).any(|p| p.guessed && p.name == *name.read_value());
    let set = move |event| {
        let (typed, name) = (event_target_value(&event).trim().to_owned(), name.get_value());
        // What is divisible by default depends on what is guessed, and the boxes must go on meaning what they show.
        let divisible = in_use().divisible_by_16;
        change(app, |chosen| {
            chosen.divisible_by_16 = divisible;
            chosen.constants.remove(&name);
            chosen.signature.remove(&name);
            // Any argument can be fixed, as Triton fixes one that is 1 or `None`, and can be given a type again.
            if is_type(&typed) || (!constexpr && !typed.is_empty() && !is_literal(&typed)) {
                chosen.signature.insert(name, typed);
            } else if !typed.is_empty() {
                let value = serde_json::from_str(&typed).unwrap_or(Constant::Python { python: typed });
                chosen.constants.insert(name, value);
            }
        });
    };
    let divisible = move || in_use().divisible_by_16.unwrap_or_default();
    let set_divisible = move |event| {
        let mut names = divisible();
        names.retain(|other| *other != *name.read_value());
        names.extend(event_target_checked(&event).then(|| name.get_value()));
        change(app, |chosen| chosen.divisible_by_16 = Some(names));
    };
    let may_be_divisible = move || !constexpr && text.read().starts_with(['*', 'i', 'u', '(']);
    let (value_label, divisible_label) =
        (format!("{} of {label}", if constexpr { "Value" } else { "Type" }), format!("{label} is divisible by 16"));
    view! {
        <div class="field">
            <code>{label}{if constexpr { " =" } else { ":" }}</code>
            <input class="mono" size="6" spellcheck="false" aria-label=value_label prop:value=text on:change=set />
            <label hidden=move || !may_be_divisible() title="The value, or a pointer's address, is divisible by 16">
                <input
                    type="checkbox"
                    aria-label=divisible_label
                    prop:checked=move || divisible().contains(&name.read_value())
                    on:change=set_divisible
                />
                <span>"÷16"</span>
            </label>
            <span class="badge warning" hidden=move || !guessed()>"guessed"</span>
        </div>
    }
    .into_any()
}

/// Whether this starts as the type of a pointer or a number does.
fn is_type(text: &str) -> bool {
    let sized = |kind: &&str| text.strip_prefix(*kind).is_some_and(|bits| bits.parse::<u8>().is_ok());
    text.starts_with('*') || ["i", "u", "fp", "bf"].iter().any(sized)
}

fn is_literal(text: &str) -> bool {
    ["None", "True", "False"].contains(&text) || text.parse::<f64>().is_ok()
}

/// A constant as Python spells it.
fn spell(constant: &Constant) -> String {
    match constant {
        Constant::None => "None".to_owned(),
        Constant::Bool(true) => "True".to_owned(),
        Constant::Bool(false) => "False".to_owned(),
        Constant::Python { python } => python.clone(),
        other => serde_json::to_string(other).unwrap_or_default(),
    }
}
