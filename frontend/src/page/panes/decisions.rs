//! The first thing that a user sees: what the kernel takes, what is wrong with it, and a card for each dot.

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_core::{Candidate, Diagnostic, DotReport, RemarkKind, Severity, TritonBuild};
use tilescope_protocol::JobError;
use tilescope_views::facts::{stages_in_use, triton_choice, triton_figures};
use tilescope_views::forecast;
use tilescope_workers::messages::ForecastAnswer;

use super::{line_link, remarks, resource_facts, with_kernel};
use crate::compiler::Compiled;
use crate::widgets::{Scroll, facts, prose, table};
use crate::{App, format, run};

pub(super) fn pane(app: App) -> AnyView {
    let errors = move || {
        let latest = app.compiler.latest.get().filter(|latest| latest.kernel().is_none())?;
        Some(remarks::list(app, &latest, true, |found| {
            found.severity == Severity::Error
        }))
    };
    let answer = run::follow_forecast(app);
    let decisions = with_kernel(app, move |compiled, kernel| {
        // Without a dot, the decisions worth reading are those about memory and loops.
        let least = if kernel.dots.is_empty() {
            Severity::Remark
        } else {
            Severity::Warning
        };
        let threads = (
            "Threads",
            format!(
                "{} × {}",
                kernel.threads / kernel.target.warp_size(),
                kernel.target.warp_size()
            ),
        );
        let stages = stages_in_use(&compiled.answer.compilation).map(|stages| ("Stages", stages.to_string()));
        let whose = match kernel.as_written {
            true => {
                "The layouts, buffers and stages are the source's own. The code, and so the registers, are Tilescope's."
            }
            false => "Except where Triton is named, these figures are of Tilescope's own build.",
        };
        view! {
            {facts([threads].into_iter().chain(stages).chain(resource_facts(kernel)))}
            {compiled.answer.compilation.triton.as_ref().map(|build| triton_card(app, build, answer))}
            {remarks::list(app, compiled, false, |found| found.severity <= least)}
            {kernel.dots.iter().map(|dot| card(app, compiled, dot)).collect_view()}
            <p class="muted">{whose}</p>
        }
        .into_any()
    });
    view! { <Scroll>{errors}{decisions}</Scroll> }.into_any()
}

/// Triton's figures, and its predicted time once that has arrived.
fn triton_card(app: App, build: &TritonBuild, answer: RwSignal<Option<Result<ForecastAnswer, JobError>>>) -> AnyView {
    let (whose, figures) = triton_figures(build);
    let figures_and_time = move || {
        let mut all = figures.clone();
        if let Some(Ok(answer)) = &*answer.read() {
            all.extend(forecast::figures(&answer.forecast, run::card(app)));
        }
        facts(all)
    };
    let details = move || match answer.get()? {
        Ok(ForecastAnswer { lines, notes, .. }) => {
            let share = |(line, share): (u32, f64)| {
                view! { <span>{line_link(app, line)}{format!(" {:.0}%", 100.0 * share)}</span> }
            };
            let spenders = (!lines.is_empty()).then(|| {
                view! { <div class="row"><span class="muted">"Spent by"</span>{lines.into_iter().map(share).collect_view()}</div> }
            });
            Some(view! { {spenders}<p class="muted">{prose(&notes.join(" "))}</p> }.into_any())
        }
        Err(error) => {
            Some(view! { <p class="muted">"No time can be predicted: "{prose(&error.message)}</p> }.into_any())
        }
    };
    view! {
        <section class="forecast" id="forecast" aria-label="Triton's build">
            <div class="row"><h3>{whose}</h3>{run::forecast_button(app)}<span class="push">{run::card_choice(app)}</span></div>
            {figures_and_time}
            {details}
        </section>
    }
    .into_any()
}

fn card(app: App, compiled: &Arc<Compiled>, dot: &DotReport) -> AnyView {
    // Warnings are listed above the cards.
    let could_be_better = |found: &Diagnostic| {
        let is_worth_acting_on = found.kind == Some(RemarkKind::Missed) || !found.fixes.is_empty();
        found.span == dot.span && found.severity == Severity::Remark && is_worth_acting_on
    };
    let is_as_written = compiled.kernel().is_some_and(|kernel| kernel.as_written);
    let warps = if is_as_written {
        "The source's warps"
    } else {
        "Tilescope's warps"
    };
    let [rows_split, columns_split] = dot.warps;
    let best = dot.candidates.iter().map(|candidate| candidate.rate).max().unwrap_or(1);
    let mut candidates: Vec<_> = dot.candidates.iter().collect();
    tiny_sort::stable::sort_by_key(&mut candidates, |candidate| candidate.rejection.is_some());
    let rows = candidates
        .into_iter()
        .map(|candidate| row(candidate, best))
        .collect_view();
    view! {
        <article class="card">
            <div class="row">
                <h3>"Dot"</h3>
                <span class="muted">{dot.request.clone()}</span>
                <span class="push">{line_link(app, compiled.places().line(dot.span))}</span>
            </div>
            <p class="winner">{dot.instruction.clone()}</p>
            {remarks::list(app, compiled, false, could_be_better)}
            <div hidden=dot.candidates.is_empty()>
                <p class="muted">{format!("{warps} split M × N as {rows_split} × {columns_split}.")}</p>
                <p class="muted">{triton_choice(dot).filter(|_| !is_as_written)}</p>
                {table(&["Candidate", "Peak FMA/clock", "Verdict"], rows)}
            </div>
        </article>
    }
    .into_any()
}

fn row(candidate: &Candidate, best_rate: u32) -> AnyView {
    let bar = format!(
        "--share: {}%",
        u64::from(candidate.rate) * 100 / u64::from(best_rate.max(1))
    );
    view! {
        <tr class:chosen=candidate.rejection.is_none()>
            <td class="mono unbroken" title=candidate.instruction.clone()>{format::short_mnemonic(&candidate.instruction)}</td>
            <td><span class="meter" style=bar>{candidate.rate}</span></td>
            <td class="whole-row">{candidate.rejection.clone().unwrap_or_else(|| "✓ chosen".to_owned())}</td>
        </tr>
    }
    .into_any()
}
