//! The values that a sweep tries.

use leptos::prelude::*;
use tilescope_core::{Constant, Vendor};
use tilescope_document::{Action, Entry, SweepField};
use tilescope_protocol::{ErrorKind, JobError, Sweep};

use crate::App;
use crate::compiler::Author;

/// The names of the chosen Python kernel's constants, apart from the arguments that are left out as `None`.
fn constants(app: App) -> Vec<String> {
    let fields = app.compiler.form.get().map(|form| form.fields).unwrap_or_default();
    let is_constant = |entry: &Entry| matches!(entry, Entry::Constant(value) if *value != Constant::None);
    fields
        .into_iter()
        .filter(|field| is_constant(&field.entry))
        .map(|field| field.name)
        .collect()
}

fn numbers(text: &str) -> Result<Vec<u32>, JobError> {
    let refuse = |word| {
        JobError::new(
            ErrorKind::Launch,
            format!("“{word}” among the values to sweep is not a number"),
        )
    };
    text.split([',', ' '])
        .filter(|word| !word.is_empty())
        .map(|word| word.parse().map_err(|_| refuse(word)))
        .collect()
}

/// What the fields under *Values to sweep* say.
pub(crate) fn read_fields(app: App) -> Result<Sweep, JobError> {
    let settings = app.document.settings.get();
    let is_amd = app.compiler.target().vendor() == Vendor::Amd;
    let is_planned = app.compiler.author.get() == Author::Tilescope;
    let typed = |name: String| {
        let values = Sweep::read_values(settings.swept_values(&name));
        (!values.is_empty()).then_some((name, values))
    };
    Ok(Sweep {
        num_warps: numbers(settings.sweep_field(SweepField::Warps))?,
        num_stages: if is_planned {
            numbers(settings.sweep_field(SweepField::Stages))?
        } else {
            Vec::new()
        },
        matrix_instr_size: if is_amd && is_planned {
            numbers(settings.sweep_field(SweepField::MfmaSizes))?
        } else {
            Vec::new()
        },
        constants: constants(app).into_iter().filter_map(typed).collect(),
        grid: grid_formula(app),
        autotune: false,
    })
}

pub(super) fn grid_formula(app: App) -> Option<String> {
    let typed = app
        .document
        .settings
        .read_untracked()
        .sweep_field(SweepField::Grid)
        .trim()
        .to_owned();
    Some(typed).filter(|formula| !formula.is_empty())
}

pub(crate) fn fields(app: App) -> AnyView {
    let author = app.compiler.author.get();
    if author == Author::Triton {
        return view! { <p class="muted">"This TritonGPU IR fixes its warps and stages, so there is nothing to sweep."</p> }.into_any();
    }
    let is_planned = author == Author::Tilescope;
    let document = app.document;
    let text = move |field| move || document.settings.read().sweep_field(field).to_owned();
    let set = move |field| move |event| document.apply(Action::TypeSweepField(field, event_target_value(&event)));
    let option = move |name: &'static str, field| {
        view! { <label><span>{name}</span><input size="10" data-document prop:value=text(field) on:input=set(field) /></label> }
    };
    let constant = move |name: String| {
        let name = StoredValue::new(name);
        let text = move || document.settings.read().swept_values(&name.read_value()).to_owned();
        let set = move |event| {
            document.apply(Action::TypeSweptValues {
                constant: name.get_value(),
                text: event_target_value(&event),
            });
        };
        view! {
            <label>
                <code>{name.get_value()}</code>
                <input size="10" spellcheck="false" data-document prop:value=text on:input=set />
            </label>
        }
    };
    let names = Memo::new(move |_| constants(app));
    view! {
        <h3 class="heading">"Values to sweep"</h3>
        <div class="row">
            {option("Warps", SweepField::Warps)}
            {is_planned.then(|| option("Stages", SweepField::Stages))}
            {is_planned.then(|| option("MFMA sizes", SweepField::MfmaSizes))}
        </div>
        <div class="row" id="swept-constants" hidden=move || names.read().is_empty()>
            {move || names.get().into_iter().map(constant).collect_view()}
            <label title="How the grid follows from the kernel's parameters, such as cdiv(n, BLOCK)">
                <span>"Grid"</span>
                <input
                    class="mono"
                    size="28"
                    spellcheck="false"
                    placeholder="the file's own, or inferred"
                    data-document
                    prop:value=text(SweepField::Grid)
                    on:input=set(SweepField::Grid)
                />
            </label>
        </div>
    }
    .into_any()
}
