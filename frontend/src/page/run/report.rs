//! What came of a run: its timing, its outputs, or its fault.

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_protocol::{BufferSummary, Check, JobError, RunReport, Timing};

use super::session::Outcome;
use super::{charts, runners};
use crate::panes::line_link;
use crate::widgets::{facts, table};
use crate::{App, format};

pub(super) fn outcome(app: App) -> Option<AnyView> {
    let outcome = app.runs.outcome.get()?;
    let ran = outcome.clone();
    let is_current = Memo::new(move |_| {
        let mut now = app.compiler.request.get();
        now.options.keep_stages = ran.request.options.keep_stages;
        now == ran.request && *app.document.launch.read() == ran.launch
    });
    let body = match &outcome.result {
        Ok(report) => success(app, &outcome, report),
        Err(error) => problem(app, error, "badge error", "failed"),
    };
    let view = view! {
        <section class="card" id="outcome" aria-label="Result">
            <div class="row">
                <h3>{outcome.ran_on.clone()}</h3>
                <span class="badge warning" hidden=is_current title="The kernel or its launch has changed since.">"Stale"</span>
            </div>
            {body}
        </section>
    };
    Some(view.into_any())
}

fn problem(app: App, error: &JobError, class: &'static str, verdict: &'static str) -> AnyView {
    view! {
        <p role="alert">
            <span class=class>{verdict}</span>" "
            {error.line.map(|line| line_link(app, line))}" "
            {error.message.clone()}
            {error.asm_line.map(|line| format!(" (assembly line {line})"))}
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
    view! {
        {report.timing.as_ref().map(|timing| timing_view(app, outcome.clone(), report, timing))}
        {resources}
        {report.warnings.iter().map(|warning| problem(app, warning, "badge warning", "warning")).collect_view()}
        {report.check.as_ref().map(check_view)}
        {traffic}
        {table(&["Buffer", "Changed", "Range", "First elements"], rows)}
        {(!report.printed.is_empty()).then(|| view! { <pre class="lines">{report.printed.join("\n")}</pre> })}
        {report.notes.iter().map(|note| view! { <p class="muted">{note.clone()}</p> }).collect_view()}
    }
    .into_any()
}

fn check_view(check: &Check) -> AnyView {
    let (class, verdict) = match check.agrees {
        Some(true) => ("badge", "✓ agrees"),
        Some(false) => ("badge error", "✕ differs"),
        None => ("badge warning", "not compared"),
    };
    view! { <p id="check"><span class=class>{verdict}</span>" "{check.message.clone()}</p> }.into_any()
}

fn buffer_row(buffer: &BufferSummary) -> AnyView {
    let range =
        buffer.min.zip(buffer.max).map(|(min, max)| format!("{} to {}", format::figure(min), format::figure(max)));
    let oddities = [(buffer.nans, "NaN"), (buffer.infinities, "infinite")];
    let oddities = oddities.into_iter().filter(|&(count, _)| count > 0).map(|(count, name)| format!("{count} {name}"));
    view! {
        <tr>
            <th scope="row" class="mono unbroken">{format!("{} : {}", buffer.name, buffer.dtype.name())}</th>
            <td class="unbroken">{format!("{} of {}", buffer.changed, buffer.len)}</td>
            <td class="unbroken">{format::joined(range.into_iter().chain(oddities), "\n")}</td>
            <td class="mono">{buffer.first.join(", ")}</td>
        </tr>
    }
    .into_any()
}

fn timing_view(app: App, outcome: Arc<Outcome>, report: &RunReport, timing: &Timing) -> AnyView {
    let pinned = app.runs.pinned.get();
    let is_pinned = pinned.as_ref().is_some_and(|pinned| Arc::ptr_eq(pinned, &outcome));
    let baseline =
        pinned.as_ref().filter(|_| !is_pinned).and_then(|p| Some((p, p.result.as_ref().ok()?.timing.as_ref()?)));
    let comparison = baseline.map(|(pinned, before)| {
        let against = format!(" against the pinned {} on {}", format::microseconds(before.median_us), pinned.ran_on);
        view! { <p id="comparison"><b>{timing.compare(before).to_string()}</b>{against}</p> }
    });
    let rates = report.work.iter().flat_map(|work| {
        let rate = |count: f64, unit: f64| format::figure(count / timing.median_us / unit);
        [
            ("Bandwidth", format!("{} GB/s", rate(work.bytes, 1e3))),
            ("FLOP rate", format!("{} TFLOP/s", rate(work.flops, 1e6))),
        ]
    });
    let quartiles = format!("{} to {}", format::microseconds(timing.q1_us), format::microseconds(timing.q3_us));
    let samples = format!("{}{}", timing.sample_count, if timing.settled { "" } else { ", still noisy" });
    let clock = timing.clock_mhz.map(|clock| format!(" · {clock} MHz"));
    let roofline = charts::roofline(app, &outcome, report, timing);
    view! {
        <div class="row">
            <p class="headline" id="median">{format::microseconds(timing.median_us)}</p>
            <span class="muted">"median on "{runners::describe(&report.device)}{clock}</span>
            <button class="push" on:click=move |_| app.runs.pinned.set((!is_pinned).then(|| outcome.clone()))>
                {if is_pinned { "Unpin run" } else { "Pin run" }}
            </button>
        </div>
        {comparison}
        {facts([("Quartiles", quartiles), ("Samples", samples)].into_iter().chain(rates))}
        <div class="charts">{charts::histogram(timing, baseline.map(|(_, before)| before))}{roofline}</div>
    }
    .into_any()
}
