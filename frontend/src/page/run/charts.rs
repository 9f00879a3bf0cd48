//! Pictures of timings: their distribution, and the roofline.

use leptos::prelude::*;
use tilescope_protocol::{RunReport, Timing};

use super::session::Outcome;
use crate::format;

/// The plotting area of a chart, whose labels lie below and to the left.
const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 110.0;

fn chart(caption: String, marks: AnyView, ends: [String; 2]) -> AnyView {
    let [low, high] = ends;
    view! {
        <figure>
            <svg viewBox="-6 -16 312 146" role="img" aria-label=caption.clone()>
                {marks}
                <path class="axis" d=format!("M0 0V{HEIGHT}H{WIDTH}") />
                <text x="0" y=HEIGHT + 15.0>{low}</text>
                <text x=WIDTH y=HEIGHT + 15.0 text-anchor="end">{high}</text>
            </svg>
            <figcaption class="muted">{caption}</figcaption>
        </figure>
    }
    .into_any()
}

/// The samples as filled bars, and the pinned run's as an outline.
pub(super) fn histogram(timing: &Timing, pinned: Option<&Timing>) -> AnyView {
    const BINS: usize = 40;
    let all = || {
        [timing]
            .into_iter()
            .chain(pinned)
            .flat_map(|timing| timing.samples_us.iter().copied())
    };
    let low = all().fold(f64::INFINITY, f64::min);
    let high = all().fold(0.0, f64::max);
    let outline = |timing: &Timing| {
        let mut counts = [0u32; BINS];
        for sample in &timing.samples_us {
            counts[(((sample - low) / (high - low) * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        let tallest = f64::from(counts.into_iter().max().unwrap_or(0).max(1));
        let steps = counts.map(|count| {
            format!(
                "V{:.1}h{}",
                HEIGHT * (1.0 - f64::from(count) / tallest),
                WIDTH / BINS as f64
            )
        });
        format!("M0 {HEIGHT}{}V{HEIGHT}", steps.concat())
    };
    let marks = view! {
        <path class="samples" d=outline(timing) />
        {pinned.map(|pinned| view! { <path class="pinned" d=outline(pinned) /> })}
    };
    let caption = format!(
        "Distribution of the samples{}",
        if pinned.is_some() {
            "; the pinned run is dashed"
        } else {
            ""
        }
    );
    chart(caption, marks.into_any(), [low, high].map(format::microseconds))
}

/// The peak of the instruction that the kernel's dots use, in FLOP/s, if the page compiled what the device ran.
fn compute_peak(outcome: &Outcome, report: &RunReport) -> Option<f64> {
    let compiled = outcome.compiled.as_ref()?;
    let kernel = compiled
        .kernel()
        .filter(|kernel| report.device.target.as_deref() == Some(kernel.target.name()))?;
    let winners = kernel
        .dots
        .iter()
        .flat_map(|dot| &dot.candidates)
        .filter(|candidate| candidate.rejection.is_none());
    let per_clock =
        2.0 * f64::from(winners.map(|winner| winner.rate).max()?) * f64::from(report.device.multiprocessors?);
    Some(per_clock * f64::from(report.device.max_clock_mhz?) * 1e6)
}

/// FLOP/s against FLOP per byte, both on logarithmic axes.
pub(super) fn roofline(outcome: &Outcome, report: &RunReport, timing: &Timing) -> Option<AnyView> {
    let work = report
        .work
        .as_ref()
        .filter(|work| work.flops > 0.0 && work.bytes > 0.0)?;
    let bandwidth = report.device.peak_bandwidth_gbps? * 1e9;
    let peak = compute_peak(outcome, report).unwrap_or(f64::INFINITY);
    let intensity = work.flops / work.bytes;
    let achieved = work.flops / timing.median_us * 1e6;
    let roof = |intensity: f64| (bandwidth * intensity).min(peak);
    let ridge = if peak.is_finite() { peak / bandwidth } else { intensity };
    let left = intensity.min(ridge) / 10.0;
    let right = intensity.max(ridge) * 10.0;
    let bottom = roof(left).min(achieved) / 2.0;
    let top = roof(right).max(achieved);
    let x = |value: f64| WIDTH * (value / left).ln() / (right / left).ln();
    let y = |value: f64| HEIGHT * (top / value).ln() / (top / bottom).ln();
    let points = format::joined(
        [left, ridge, right].map(|at| format!("{:.1},{:.1}", x(at), y(roof(at)))),
        " ",
    );
    let marks = view! {
        <polyline class="roof" points=points />
        <text x="6" y="-5">{format!("slope {} GB/s", format::figure(bandwidth / 1e9))}</text>
        <text x=WIDTH y="-5" text-anchor="end">
            {peak.is_finite().then(|| format!("ceiling {} TFLOP/s", format::figure(peak / 1e12)))}
        </text>
        <circle cx=x(intensity) cy=y(achieved) r="5" />
    };
    let caption = format!(
        "Roofline: {:.0}% of the {} limit, at an estimated {} FLOP per byte",
        100.0 * achieved / roof(intensity),
        if roof(intensity) < peak { "bandwidth" } else { "compute" },
        format::figure(intensity),
    );
    Some(chart(
        caption,
        marks.into_any(),
        [left, right].map(|end| format!("{} FLOP/B", format::figure(end))),
    ))
}
