//! The values that a sweep tries, and a bar for each configuration as its result arrives.

use std::collections::BTreeMap;

use leptos::prelude::*;
use tilescope_core::{Constant, Vendor};
use tilescope_protocol::{Configuration, ErrorKind, JobError, JobOptions, Launch, RunReport, Sweep};

use crate::widgets::table;
use crate::{App, arguments, format};

const OPTIONS: [&str; 3] = ["Warps", "Stages", "MFMA sizes"];

/// The fields under *Values to sweep*, as they were typed.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// In the order of [`OPTIONS`].
    options: [RwSignal<String>; 3],
    constants: RwSignal<BTreeMap<String, String>>,
    grid: RwSignal<String>,
}

/// One configuration, and its result once that has arrived.
pub(super) struct Trial {
    pub configuration: Configuration,
    /// The launch that was swept, with this configuration's grid.
    pub launch: Launch,
    pub result: Option<Result<RunReport, JobError>>,
    /// How its outputs differ from those of the kernel as it is.
    pub other_work: Option<String>,
}

/// The names of the chosen Python kernel's constants, apart from the arguments that are left out as `None`.
fn constants(app: App) -> Vec<String> {
    let Some(kernel) = arguments::chosen_kernel(app) else { return Vec::new() };
    let is_set =
        |name: &String| kernel.specialization.constants.get(name).is_some_and(|value| *value != Constant::None);
    kernel.parameters.iter().map(|parameter| parameter.name.clone()).filter(is_set).collect()
}

fn numbers(text: &str) -> Result<Vec<u32>, JobError> {
    let refuse = |word| JobError::new(ErrorKind::Launch, format!("“{word}” among the values to sweep is not a number"));
    text.split([',', ' ']).filter(|word| !word.is_empty()).map(|word| word.parse().map_err(|_| refuse(word))).collect()
}

impl Fields {
    pub(super) fn new() -> Self {
        let options = ["2, 4, 8", "1, 2, 3, 4", "16, 32"].map(|values| RwSignal::new(values.to_owned()));
        Self { options, constants: RwSignal::default(), grid: RwSignal::default() }
    }

    pub(super) fn read(self, app: App) -> Result<Sweep, JobError> {
        let [num_warps, num_stages, sizes] = self.options.map(|text| numbers(&text.read()));
        let typed = |name: String| Some((name.clone(), Sweep::read_values(self.constants.read().get(&name)?)));
        Ok(Sweep {
            num_warps: num_warps?,
            num_stages: num_stages?,
            matrix_instr_size: if app.compiler.target().vendor() == Vendor::Amd { sizes? } else { Vec::new() },
            constants: constants(app).into_iter().filter_map(typed).filter(|(_, values)| !values.is_empty()).collect(),
            grid: Some(self.grid.get()).filter(|formula| !formula.trim().is_empty()),
        })
    }

    pub(super) fn view(self, app: App) -> AnyView {
        let option = |(name, values)| view! { <label><span>{name}</span><input size="10" bind:value=values /></label> };
        let constant = move |name: String| {
            let (label, typed) = (name.clone(), self.constants.read_untracked().get(&name).cloned());
            let set = move |event| drop(self.constants.write().insert(name.clone(), event_target_value(&event)));
            view! { <label><code>{label}</code><input size="10" spellcheck="false" value=typed on:input=set /></label> }
        };
        let names = Memo::new(move |_| constants(app));
        view! {
            <h3 class="heading">"Values to sweep"</h3>
            <div class="row">{OPTIONS.into_iter().zip(self.options).map(option).collect_view()}</div>
            <div class="row" id="swept-constants" hidden=move || names.read().is_empty()>
                {move || names.get().into_iter().map(constant).collect_view()}
                <label title="How the grid follows from the kernel's parameters, such as cdiv(n, BLOCK)">
                    <span>"Grid"</span>
                    <input class="mono" size="28" spellcheck="false" placeholder="as the file launches it" bind:value=self.grid />
                </label>
            </div>
        }
        .into_any()
    }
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

fn adopt(app: App, Configuration { options: tried, constants, .. }: &Configuration, launch: &Launch) {
    let document = app.document;
    document.options.update(|options| {
        (options.num_warps, options.num_stages) = (tried.num_warps, tried.num_stages);
        options.matrix_instr_size = tried.matrix_instr_size.filter(|&size| size != 0);
    });
    if !constants.is_empty() {
        let read = |(name, value): (&String, &serde_json::Value)| {
            Some((name.clone(), serde_json::from_value(value.clone()).ok()?))
        };
        document.specialization.write().constants.extend(constants.iter().filter_map(read));
        document.launch.set(Some(launch.to_json()));
        document.adopt();
    }
}

pub(super) fn results(app: App) -> Option<AnyView> {
    let trials = app.runs.trials.read();
    trials.first()?;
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
        let (configuration, launch) = (trial.configuration.clone(), trial.launch.clone());
        let choose = move |_| adopt(app, &configuration, &launch);
        view! {
            <tr class:chosen=trial.median() == Some(best)>
                <th scope="row"><button class="link" title="Use these options" on:click=choose>{trial.label()}</button></th>
                <td class="wide">{result}</td>
            </tr>
        }
    };
    let rows = trials.iter().map(row).collect_view();
    let table = table(&["Options", "Median"], rows);
    Some(view! { <section class="card" id="sweep" aria-label="Sweep">{table}</section> }.into_any())
}
