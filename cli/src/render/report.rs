//! A run's report, for people.

use tilescope_protocol::{BufferSummary, Device, Resources, RunReport, Timing, Traffic, TritonReport};

const SHOWN_ELEMENTS: usize = 8;

pub(crate) fn report(report: &RunReport, baseline: Option<&Timing>) -> String {
    let mut rows = vec![("device", device(&report.device))];
    rows.extend(report.target.clone().map(|target| ("target", target)));
    if let Some(measured) = &report.timing {
        rows.push(("time", timing(measured)));
        rows.extend(baseline.map(|old| {
            (
                "baseline",
                format!("{:.2} µs; {}", old.median_us, measured.compare(old)),
            )
        }));
    }
    rows.extend(report.resources.as_ref().map(|used| ("resources", resources(used))));
    if !report.traffic.is_empty() {
        rows.push(("traffic", traffic(&report.traffic)));
    }
    rows.extend(report.check.as_ref().map(|check| ("check", check.message.clone())));
    rows.extend(report.replay.as_ref().map(|check| ("replay", check.message.clone())));
    rows.extend(
        report
            .expected
            .as_ref()
            .map(|check| ("expected", check.message.clone())),
    );
    if let Some(theirs) = &report.triton {
        let labels = std::iter::once("triton").chain(std::iter::repeat(""));
        rows.extend(labels.zip(tritons_build(theirs, report.timing.as_ref())));
    }
    rows.extend(report.notes.iter().map(|note| ("note", note.clone())));
    for summary in &report.buffers {
        rows.push(("buffer", buffer(summary)));
        if summary.changed > 0 {
            let shown = &summary.first[..summary.first.len().min(SHOWN_ELEMENTS)];
            let more = if summary.len > shown.len() as u64 { ", ..." } else { "" };
            rows.push(("", format!("[{}{more}]", shown.join(", "))));
        }
    }

    let rows = rows.into_iter().map(|(label, text)| format!("{label:10} {text}"));
    let lines = report
        .printed
        .iter()
        .cloned()
        .chain(report.disassembly.clone())
        .chain(rows);
    lines.collect::<Vec<_>>().join("\n")
}

pub(crate) fn device(device: &Device) -> String {
    let mut text = format!("{}: {}", device.id, device.name);
    text.extend(device.driver.as_ref().map(|driver| format!(", driver {driver}")));
    text
}

fn tritons_build(theirs: &TritonReport, ours: Option<&Timing>) -> Vec<String> {
    let mut lines = vec![format!(
        "{} for {}: {}",
        theirs.version,
        theirs.target,
        theirs.figures()
    )];
    if let Some((theirs, ours)) = theirs.timing.as_ref().zip(ours) {
        lines.push(format!("{}; ours is {}", timing(theirs), ours.compare(theirs)));
    }
    lines.extend(theirs.comparison.as_ref().map(|check| check.message.clone()));
    lines
}

fn timing(timing: &Timing) -> String {
    let Timing {
        median_us,
        q1_us,
        q3_us,
        sample_count,
        ..
    } = timing;
    let mut text = format!("{median_us:.2} µs median, quartiles {q1_us:.2} to {q3_us:.2}, {sample_count} samples");
    text.extend(timing.clock_mhz.map(|mhz| format!(" at {mhz} MHz")));
    if !timing.settled {
        text += &format!(" (stopped at the time cap, ±{:.1}%)", 100.0 * timing.noise);
    }
    text
}

fn resources(used: &Resources) -> String {
    let Resources {
        threads,
        registers,
        spill_bytes,
        shared_bytes,
        blocks_per_multiprocessor,
        occupancy,
    } = used;
    format!(
        "{threads} threads, {registers} registers, {spill_bytes} bytes spilled, {shared_bytes} bytes shared, \
         {blocks_per_multiprocessor} per multiprocessor ({:.0}% occupancy)",
        100.0 * occupancy
    )
}

fn traffic(lines: &[Traffic]) -> String {
    let total = |field: fn(&Traffic) -> u64| lines.iter().map(field).sum::<u64>();
    format!(
        "{} global sectors where {} could do; {} shared-memory passes, and {} more for bank conflicts",
        total(|line| line.sectors),
        total(|line| line.ideal_sectors),
        total(|line| line.shared_passes),
        total(|line| line.bank_conflicts),
    )
}

fn buffer(summary: &BufferSummary) -> String {
    let BufferSummary {
        name,
        dtype,
        len,
        changed,
        ..
    } = summary;
    let mut parts = vec![match changed {
        0 => format!("{name}: {len} x {dtype}, unchanged"),
        _ => format!("{name}: {len} x {dtype}, {changed} changed"),
    }];
    let figures = [("min", summary.min), ("max", summary.max), ("mean", summary.mean)];
    parts.extend(
        figures
            .into_iter()
            .filter_map(|(label, value)| Some(format!("{label} {}", short(value?)))),
    );
    let counts = [("NaN", summary.nans), ("infinite", summary.infinities)];
    parts.extend(
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(label, count)| format!("{count} {label}")),
    );
    parts.join(", ")
}

/// Whole numbers in full, and others to five figures or so.
fn short(value: f64) -> String {
    match value.abs() {
        size if size.fract() == 0.0 && size < 1e15 => format!("{value}"),
        0.1..1e5 => format!("{value:.4}"),
        _ => format!("{value:.4e}"),
    }
}
