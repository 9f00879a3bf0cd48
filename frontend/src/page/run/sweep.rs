//! The values that a sweep tries, and a bar for each configuration as its result arrives.

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_core::{Constant, Vendor};
use tilescope_document::{Action, Entry, Freshness, SweepField};
use tilescope_frontend::messages::RunRequest;
use tilescope_protocol::{Configuration, ErrorKind, JobError, JobOptions, RunReport, Sweep};

use super::session::{self, ERRANDS};
use crate::widgets::table;
use crate::{App, format};

/// One configuration, and its result once that has arrived.
pub(super) struct Trial {
    pub configuration: Configuration,
    pub result: Option<Result<RunReport, JobError>>,
    /// How its outputs differ from those of the kernel as it is.
    pub other_work: Option<String>,
}

/// The names of the chosen Python kernel's constants, apart from the arguments that are left out as `None`.
fn constants(app: App) -> Vec<String> {
    let fields = app.compiler.form.get().map(|form| form.fields).unwrap_or_default();
    let is_constant = |entry: &Entry| matches!(entry, Entry::Constant(value) if *value != Constant::None);
    fields.into_iter().filter(|field| is_constant(&field.entry)).map(|field| field.name).collect()
}

fn numbers(text: &str) -> Result<Vec<u32>, JobError> {
    let refuse = |word| JobError::new(ErrorKind::Launch, format!("“{word}” among the values to sweep is not a number"));
    text.split([',', ' ']).filter(|word| !word.is_empty()).map(|word| word.parse().map_err(|_| refuse(word))).collect()
}

/// What the fields under *Values to sweep* say.
pub(super) fn read_fields(app: App) -> Result<Sweep, JobError> {
    let settings = app.document.settings.get();
    let is_amd = app.compiler.target().vendor() == Vendor::Amd;
    let typed = |name: String| {
        let values = Sweep::read_values(settings.swept_values(&name));
        (!values.is_empty()).then_some((name, values))
    };
    Ok(Sweep {
        num_warps: numbers(settings.sweep_field(SweepField::Warps))?,
        num_stages: numbers(settings.sweep_field(SweepField::Stages))?,
        matrix_instr_size: if is_amd { numbers(settings.sweep_field(SweepField::MfmaSizes))? } else { Vec::new() },
        constants: constants(app).into_iter().filter_map(typed).collect(),
        grid: grid_formula(app),
    })
}

fn grid_formula(app: App) -> Option<String> {
    let typed = app.document.settings.read_untracked().sweep_field(SweepField::Grid).trim().to_owned();
    Some(typed).filter(|formula| !formula.is_empty())
}

pub(super) fn fields(app: App) -> AnyView {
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
            document.apply(Action::TypeSweptValues { constant: name.get_value(), text: event_target_value(&event) });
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
            {option("Stages", SweepField::Stages)}
            {option("MFMA sizes", SweepField::MfmaSizes)}
        </div>
        <div class="row" id="swept-constants" hidden=move || names.read().is_empty()>
            {move || names.get().into_iter().map(constant).collect_view()}
            <label title="How the grid follows from the kernel's parameters, such as cdiv(n, BLOCK)">
                <span>"Grid"</span>
                <input
                    class="mono"
                    size="28"
                    spellcheck="false"
                    placeholder="as the file launches it"
                    data-document
                    prop:value=text(SweepField::Grid)
                    on:input=set(SweepField::Grid)
                />
            </label>
        </div>
    }
    .into_any()
}

impl Trial {
    /// The time, if it is one for the same work as the others'.
    fn median(&self) -> Option<f64> {
        let report = self.result.as_ref()?.as_ref().ok().filter(|_| self.other_work.is_none())?;
        Some(report.timing.as_ref()?.median_us)
    }

    fn label(&self) -> String {
        let JobOptions { num_warps, num_stages, matrix_instr_size, .. } = self.configuration.options;
        let options =
            [(num_warps, "warps"), (num_stages, "stages"), (matrix_instr_size.filter(|&size| size != 0), "MFMA")];
        let options = options.into_iter().filter_map(|(value, name)| Some(format!("{name} {}", value?)));
        format::joined(self.configuration.describe_constants().into_iter().chain(options), ", ")
    }
}

/// Takes a row's options and constants. Its grid was for the sizes that were swept, and is computed anew if they may
/// have changed.
async fn adopt(app: App, row: Configuration, freshness: Freshness) {
    let stamp = app.document.stamp.get_untracked();
    let grid = match &stamp.launch {
        Some(launch) if freshness != Freshness::Current && !row.constants.is_empty() => regrid(app, &row, launch).await,
        _ => Ok(row.grid),
    };
    if *app.document.stamp.read_untracked() != stamp {
        return;
    }
    app.document.apply(Action::Adopt { row, grid: grid.as_ref().ok().copied() });
    if let Err(error) = grid {
        app.notices
            .problem(format!("The launch's grid is as it was, and may not suit these constants: {}.", error.message));
    }
}

/// The grid that the row's constants need for the present launch.
async fn regrid(app: App, row: &Configuration, launch: &str) -> Result<[u32; 3], JobError> {
    let compiled = app.compiler.settled().await.map_err(|failure| JobError::new(ErrorKind::Worker, failure))?;
    let job = session::job(&compiled, session::read_launch(launch)?);
    let constants = row.constants.iter().map(|(name, value)| (name.clone(), vec![value.clone()])).collect();
    let only_this_row = Sweep { constants, grid: grid_formula(app), ..Sweep::default() };
    let planned: Vec<Configuration> =
        session::ask(&ERRANDS, RunRequest::PlanSweep(Box::new((job, only_this_row)))).await?;
    Ok(planned[0].grid)
}

pub(super) fn results(app: App) -> Option<AnyView> {
    let trials = app.runs.trials.read();
    trials.first()?;
    let swept = app.runs.swept.get()?;
    let provenance = app.document.provenance(swept.clone());
    let freshness = Memo::new(move |_| app.document.freshness(&swept));
    let medians = || trials.iter().filter_map(Trial::median);
    let (best, worst) = (medians().fold(f64::INFINITY, f64::min), medians().fold(0.0, f64::max));
    let row = |trial: &Trial| {
        let problem = |text: String| view! { <span class="error-text">{text}</span> }.into_any();
        let result = match (trial.median(), &trial.result, &trial.other_work) {
            (Some(time), ..) => {
                let text = format!("{}{}", format::microseconds(time), if time == best { " · fastest" } else { "" });
                view! { <span class="meter" style=format!("--share: {}%", 100.0 * time / worst)>{text}</span> }
                    .into_any()
            }
            (_, Some(Err(error)), _) => problem(error.message.clone()),
            (.., Some(difference)) => problem(format!("other work: {difference}")),
            _ => "–".into_any(),
        };
        let configuration = trial.configuration.clone();
        let choose = move |_| spawn_local(adopt(app, configuration.clone(), freshness.get()));
        let is_of_other_kernel = move || freshness.get() == Freshness::OtherKernel;
        view! {
            <tr class:chosen=trial.median() == Some(best)>
                <th scope="row">
                    <button class="link" title="Use these options" disabled=is_of_other_kernel on:click=choose>
                        {trial.label()}
                    </button>
                </th>
                <td class="wide">{result}</td>
            </tr>
        }
    };
    let rows = trials.iter().map(row).collect_view();
    let table = table(&["Options", "Median"], rows);
    Some(view! { <section class="card" id="sweep" aria-label="Sweep"><div class="row"><h3>"Sweep"</h3>{provenance}</div>{table}</section> }.into_any())
}
