//! A sweep's verdict, and a bar for each configuration.

use std::collections::BTreeSet;

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_document::Freshness;
use tilescope_protocol::{Configuration, JobOptions, RunReport, Timing, Trial, Verdict};

use super::{Swept, adopt};
use crate::widgets::{prose, table};
use crate::{App, format};

impl Swept {
    fn is_complete(&self) -> bool {
        self.trials.len() == self.configurations.len()
    }

    fn reports(&self) -> impl Iterator<Item = &RunReport> {
        self.trials.iter().filter_map(|trial| trial.result.as_ref().ok())
    }

    /// None until all have run, as any of the rest could be faster.
    fn fastest(&self) -> Option<(&Configuration, &Timing)> {
        let timed = self
            .configurations
            .iter()
            .zip(&self.trials)
            .filter_map(|(row, trial)| Some((row, trial.timing()?)));
        timed
            .min_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us))
            .filter(|_| self.is_complete())
    }

    fn verdict(&self) -> String {
        let total = self.configurations.len();
        if !self.is_complete() {
            return format!(
                "{} of {total} configurations have run. None is ranked until all have.",
                self.trials.len()
            );
        }
        let Some((row, timing)) = self.fastest() else {
            return "No configuration can be ranked.".to_owned();
        };
        let ranked: Vec<&Trial> = self.trials.iter().filter(|trial| trial.timing().is_some()).collect();
        let checks = ranked
            .iter()
            .filter_map(|trial| trial.result.as_ref().ok()?.check.as_ref());
        let checked = match checks.filter(|check| check.agrees == Some(true)).count() {
            0 => String::new(),
            count => format!(", and the interpreter confirms {count}"),
        };
        let time = format::microseconds(timing.median_us);
        let ranked = ranked.len();
        format!(
            "Best: {}, at {time}. {ranked} of {total} gave the outputs of the kernel as it is{checked}.",
            label(row)
        )
    }

    /// The runs' warnings and notes, each once.
    fn remarks(&self) -> BTreeSet<String> {
        let warnings = self
            .reports()
            .flat_map(|report| &report.warnings)
            .map(ToString::to_string);
        warnings
            .chain(self.reports().flat_map(|report| report.notes.clone()))
            .collect()
    }
}

fn label(configuration: &Configuration) -> String {
    let JobOptions {
        num_warps,
        num_stages,
        matrix_instr_size,
        ..
    } = configuration.options;
    let options = [
        (num_warps, "warps"),
        (num_stages, "stages"),
        (matrix_instr_size.filter(|&size| size != 0), "MFMA"),
    ];
    let options = options
        .into_iter()
        .filter_map(|(value, name)| Some(format!("{name} {}", value?)));
    format::joined(configuration.describe_constants().into_iter().chain(options), ", ")
}

fn result(trial: &Trial, best: Option<&Timing>, slowest_us: f64) -> AnyView {
    let problem = |text: &str| view! { <span class="error-text">{prose(text)}</span> }.into_any();
    match (&trial.result, &trial.objection, trial.timing()) {
        (Err(error), ..) => problem(&error.to_string()),
        (_, Some(objection), _) => problem(&objection.to_string()),
        (.., None) => "no timing".into_any(),
        (.., Some(timing)) => {
            let rank = match best {
                Some(best) if timing.median_us == best.median_us => " · fastest",
                Some(best) if timing.compare(best) == Verdict::TooCloseToCall => " · too close to call",
                _ => "",
            };
            let share = format!("--share: {}%", 100.0 * timing.median_us / slowest_us);
            view! { <span class="meter" style=share>{format::microseconds(timing.median_us)}{rank}</span> }.into_any()
        }
    }
}

pub(crate) fn results(app: App) -> Option<AnyView> {
    let swept = app.runs.swept.read();
    let swept = swept.as_ref()?;
    let stamp = swept.stamp.clone();
    let freshness = Memo::new(move |_| app.document.freshness(&stamp));
    let best = swept.fastest().map(|(_, timing)| timing);
    let slowest_us = swept
        .trials
        .iter()
        .filter_map(Trial::timing)
        .map(|timing| timing.median_us)
        .fold(0.0, f64::max);
    let row = |(at, configuration): (usize, &Configuration)| {
        let trial = swept.trials.get(at);
        let is_best = trial
            .and_then(Trial::timing)
            .zip(best)
            .is_some_and(|(own, best)| own.median_us == best.median_us);
        let adopted = configuration.clone();
        let choose = move |_| spawn_local(adopt(app, adopted.clone(), freshness.get()));
        let is_of_other_kernel = move || freshness.get() == Freshness::OtherKernel;
        view! {
            <tr class:chosen=is_best>
                <th scope="row">
                    <button class="link" title="Use these options" disabled=is_of_other_kernel on:click=choose>
                        {label(configuration)}
                    </button>
                </th>
                <td class="wide">{trial.map_or_else(|| "–".into_any(), |trial| result(trial, best, slowest_us))}</td>
            </tr>
        }
    };
    let rows = swept.configurations.iter().enumerate().map(row).collect_view();
    let remark = |text: &String| view! { <p><span class="badge warning">"warning"</span>" "{prose(text)}</p> };
    let view = view! {
        <section class="card" id="sweep" aria-label="Sweep">
            <div class="row"><h3>"Sweep"</h3>{app.document.provenance(swept.stamp.clone())}</div>
            <p id="sweep-verdict">{swept.verdict()}</p>
            {swept.remarks().iter().map(remark).collect_view()}
            {table(&["Options", "Result"], rows)}
        </section>
    };
    Some(view.into_any())
}
