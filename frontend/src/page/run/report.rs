//! What came of a run: its timing, its outputs, or its fault.

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_document::{Action, Freshness};
use tilescope_protocol::{BufferSummary, Check, JobError, RunReport, Timing};

use super::session::Outcome;
use super::{charts, data, runners, triton};
use crate::panes::line_link;
use crate::widgets::{facts, prose, table};
use crate::{App, format};

const SHOWN_ELEMENTS: usize = 4;

pub(super) fn outcome(app: App) -> Option<AnyView> {
    let outcome = app.runs.outcome.get()?;
    let body = match &outcome.result {
        Ok(report) => success(app, &outcome, report),
        Err(error) => failure(app, &outcome, error),
    };
    let view = view! {
        <section class="card" id="outcome" aria-label="Result">
            <div class="row">
                <h3>{outcome.ran_on.clone()}</h3>
                {app.document.provenance(outcome.stamp.clone())}
            </div>
            {body}
            {data::section(app, &outcome)}
        </section>
    };
    Some(view.into_any())
}

/// The pinned run, while the result above it is another.
pub(super) fn pinned(app: App) -> Option<AnyView> {
    let pinned = app.runs.pinned.get()?;
    let median = format::microseconds(pinned.timing()?.median_us);
    let is_shown = app
        .runs
        .outcome
        .read()
        .as_ref()
        .is_some_and(|outcome| Arc::ptr_eq(outcome, &pinned));
    let line = view! {
        <div class="row" id="pinned">
            <p>"Pinned: "{median}" for "{app.document.provenance(pinned.stamp.clone())}" on "{pinned.ran_on.clone()}</p>
            <button class="push" on:click=move |_| app.runs.pinned.set(None)>"Unpin run"</button>
        </div>
    };
    (!is_shown).then(|| line.into_any())
}

fn failure(app: App, outcome: &Outcome, error: &JobError) -> AnyView {
    let form = outcome
        .compiled
        .as_ref()
        .and_then(|compiled| compiled.answer.form.as_ref());
    let promised = form
        .zip(error.not_divisible.as_ref())
        .and_then(|(form, name)| form.field_behind(name));
    let untick = promised.map(|field| {
        let label = format!("Untick ÷16 for {}, and run again", field.name);
        let action = Action::SetDivisible {
            names: vec![field.name.clone()],
            divisible: false,
        };
        let run_again = move |_| {
            app.document.apply(action.clone());
            app.runs.start(app);
        };
        let stamp = outcome.stamp.clone();
        let is_stale = move || app.document.freshness(&stamp) != Freshness::Current;
        view! { <p><button class="fix" hidden=is_stale on:click=run_again>{label}</button></p> }
    });
    view! { {problem(app, outcome, error, "badge error", "failed")}{untick} }.into_any()
}

/// A line of the text that was run. In another text the line would be another too, so there it is no link.
pub(super) fn line_of_run(app: App, outcome: &Outcome, line: u32) -> AnyView {
    let ran = outcome.stamp.text.clone();
    let link = move || match app.document.text.get() == ran {
        true => line_link(app, line),
        false => format!("line {line}").into_any(),
    };
    link.into_any()
}

fn problem(app: App, outcome: &Outcome, error: &JobError, class: &'static str, verdict: &'static str) -> AnyView {
    let others = error.related.iter().filter(|related| Some(related.line) != error.line);
    view! {
        <p role="alert">
            <span class=class>{verdict}</span>" "
            {error.line.map(|line| line_of_run(app, outcome, line))}" "
            {error.message.clone()}
            {error.asm_line.map(|line| format!(" (assembly line {line})"))}
            {others.map(|related| view! { " "{line_of_run(app, outcome, related.line)} }).collect_view()}
        </p>
    }
    .into_any()
}

fn success(app: App, outcome: &Arc<Outcome>, report: &RunReport) -> AnyView {
    let conflicts: u64 = report.traffic.iter().map(|traffic| traffic.bank_conflicts).sum();
    let sectors: u64 = report.traffic.iter().map(|traffic| traffic.sectors).sum();
    let traffic = (!report.traffic.is_empty()).then(|| {
        facts([
            ("32-byte sectors touched", sectors.to_string()),
            ("Passes lost to bank conflicts", conflicts.to_string()),
        ])
    });
    let resources = report.resources.as_ref().map(|real| {
        facts([
            ("Registers", real.registers.to_string()),
            ("Spilled", format::bytes(real.spill_bytes.into())),
            ("Shared memory", format::bytes(real.shared_bytes.into())),
            ("Occupancy", format!("{:.0}%", real.occupancy * 100.0)),
        ])
    });
    let rows = report.buffers.iter().map(buffer_row).collect_view();
    let warning = |warning| problem(app, outcome, warning, "badge warning", "warning");
    // What decides whether the figures can be trusted comes first, where it is in sight on a small screen.
    view! {
        {report.timing.as_ref().map(|timing| headline(app, outcome.clone(), report, timing))}
        {report.expected.as_ref().map(|check| check_view(check, "expected", "✓ as the reference"))}
        {report.check.as_ref().map(|check| check_view(check, "check", "devices agree"))}
        {report.triton.as_ref().map(|theirs| triton::in_run(report.timing.as_ref(), theirs))}
        {report.warnings.iter().map(warning).collect_view()}
        {report.notes.iter().map(|note| view! { <p class="note">{prose(note)}</p> }).collect_view()}
        {report.timing.as_ref().map(|timing| timing_view(app, outcome, report, timing))}
        {resources}
        {traffic}
        {table(&["Buffer", "Changed", "Range", "First elements"], rows)}
        {(!report.printed.is_empty()).then(|| view! { <pre class="lines">{report.printed.join("\n")}</pre> })}
    }
    .into_any()
}

fn check_view(check: &Check, id: &'static str, agreement: &'static str) -> AnyView {
    let (class, verdict) = match check.agrees {
        Some(true) => ("badge", agreement),
        Some(false) => ("badge error", "✕ differs"),
        None => ("badge warning", "not compared"),
    };
    view! { <p id=id><span class=class>{verdict}</span>" "{check.message.clone()}</p> }.into_any()
}

fn buffer_row(buffer: &BufferSummary) -> AnyView {
    let range = buffer
        .min
        .zip(buffer.max)
        .map(|(min, max)| format!("{} to {}", format::figure(min), format::figure(max)));
    let oddities = [(buffer.nans, "NaN"), (buffer.infinities, "infinite")];
    let oddities = oddities
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, name)| format!("{count} {name}"));
    view! {
        <tr>
            <th scope="row" class="mono unbroken">{format!("{} : {}", buffer.name, buffer.dtype.name())}</th>
            <td class="unbroken">{format!("{} of {}", buffer.changed, buffer.len)}</td>
            <td class="unbroken">{format::joined(range.into_iter().chain(oddities), "\n")}</td>
            <td class="mono">{(buffer.changed > 0).then(|| buffer.first[..buffer.first.len().min(SHOWN_ELEMENTS)].join(", "))}</td>
        </tr>
    }
    .into_any()
}

fn headline(app: App, outcome: Arc<Outcome>, report: &RunReport, timing: &Timing) -> AnyView {
    let is_pinned = app
        .runs
        .pinned
        .read()
        .as_ref()
        .is_some_and(|pinned| Arc::ptr_eq(pinned, &outcome));
    let clock = timing.clock_mhz.map(|clock| format!(" · {clock} MHz"));
    view! {
        <div class="row">
            <p class="headline" id="median">{format::microseconds(timing.median_us)}</p>
            <span class="muted">"median on "{runners::describe(&report.device)}{clock}</span>
            <button class="push" on:click=move |_| app.runs.pinned.set((!is_pinned).then(|| outcome.clone()))>
                {if is_pinned { "Unpin run" } else { "Pin run" }}
            </button>
        </div>
    }
    .into_any()
}

fn comparison(outcome: &Outcome, timing: &Timing, pinned: &Outcome, before: &Timing) -> AnyView {
    let median = format::microseconds(before.median_us);
    let against = format!(
        " against the pinned {median} of `{}` on {}",
        pinned.stamp.kernel, pinned.ran_on
    );
    let caveat = if pinned.stamp.freshness(&outcome.stamp) == Freshness::OtherKernel {
        Some("another kernel")
    } else if pinned.sizes() != outcome.sizes() {
        Some("other buffer sizes")
    } else {
        None
    };
    view! {
        <p id="comparison">
            <b>{timing.compare(before).to_string()}</b>{prose(&against)}" "
            {caveat.map(|caveat| view! { <span class="badge warning">{caveat}</span> })}
        </p>
    }
    .into_any()
}

fn timing_view(app: App, outcome: &Arc<Outcome>, report: &RunReport, timing: &Timing) -> AnyView {
    let pinned = app.runs.pinned.get().filter(|pinned| !Arc::ptr_eq(pinned, outcome));
    let before = pinned.as_ref().and_then(|pinned| pinned.timing());
    let rates = report.work.iter().flat_map(|work| {
        let rate = |count: f64, unit: f64| format::figure(count / timing.median_us / unit);
        [
            ("Bandwidth", format!("{} GB/s", rate(work.bytes, 1e3))),
            ("FLOP rate", format!("{} TFLOP/s", rate(work.flops, 1e6))),
        ]
    });
    let quartiles = format!(
        "{} to {}",
        format::microseconds(timing.q1_us),
        format::microseconds(timing.q3_us)
    );
    let samples = format!(
        "{}{}",
        timing.sample_count,
        if timing.settled { "" } else { ", still noisy" }
    );
    view! {
        {pinned.as_ref().zip(before).map(|(pinned, before)| comparison(outcome, timing, pinned, before))}
        {facts([("Quartiles", quartiles), ("Samples", samples)].into_iter().chain(rates))}
        <div class="charts">{charts::histogram(timing, before)}{charts::roofline(outcome, report, timing)}</div>
    }
    .into_any()
}
