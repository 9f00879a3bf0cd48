//! The part of a report that every device makes in the same way.

use tilescope_protocol::{BufferSummary, Device, Digest, Job, Launch, RunReport};

use crate::compare::rounding;
use crate::source::Source;
use crate::{Buffer, Memory};

const FIRST_ELEMENTS: usize = 16;
/// A GPU moves this much in a microsecond or two, which is less than a launch itself takes.
const FEWEST_TIMED_BYTES: u64 = 1 << 20;

pub(crate) fn report(job: &Job, device: Device, before: &Memory, after: Memory) -> RunReport {
    let mut report = RunReport::new(device, after.buffers().zip(before.buffers()).map(summarise).collect());
    if job.time && report.device.is_gpu() {
        report.notes.extend(too_small_to_time(&job.launch, &report.device));
    }
    if job.digest {
        let program = Source::of(job, report.device.target.as_deref())
            .ok()
            .flatten()
            .and_then(|source| source.parse().ok());
        for (summary, buffer) in report
            .buffers
            .iter_mut()
            .zip(after.buffers())
            .filter(|(summary, _)| summary.changed > 0)
        {
            let value_at = buffer.values();
            let rounding = rounding(buffer.dtype, program.as_ref());
            summary.digest = Some(Digest::new(summary.len, |index| value_at(index as usize), rounding));
        }
    }
    if job.return_data {
        report.data = after.into_data();
    }
    report
}

/// A warning, if the time of `launch` would be mostly that of starting it, or of a GPU that stands largely idle.
fn too_small_to_time(launch: &Launch, device: &Device) -> Option<String> {
    let programs = launch.programs();
    let reason = match device.multiprocessors {
        Some(units) if programs <= u64::from(units / 2) => {
            format!("its grid of {programs} leaves at least half of the GPU's {units} multiprocessors idle")
        }
        _ if launch.bytes() < FEWEST_TIMED_BYTES => format!("its buffers take only {} bytes", launch.bytes()),
        _ => return None,
    };
    Some(format!(
        "this launch is too small for its time to mean much: {reason}. Time it at the sizes that you use"
    ))
}

fn summarise((after, before): (Buffer, Buffer)) -> BufferSummary {
    let value_at = after.values();
    let mut finite = 0u64;
    let mut nans = 0;
    let mut infinities = 0;
    let mut min = f64::INFINITY;
    let mut max = f64::NEG_INFINITY;
    let mut sum = 0.0;
    after.differences(before).for_each(|index| {
        let value = value_at(index);
        if value.is_finite() {
            finite += 1;
            (min, max, sum) = (min.min(value), max.max(value), sum + value);
        } else if value.is_nan() {
            nans += 1;
        } else {
            infinities += 1;
        }
    });
    let if_finite = |value: f64| value.is_finite().then_some(value);
    BufferSummary {
        name: after.name.to_owned(),
        dtype: after.dtype,
        len: after.len() as u64,
        changed: finite + nans + infinities,
        min: if_finite(min),
        max: if_finite(max),
        mean: if_finite(sum / finite as f64),
        nans,
        infinities,
        first: (0..after.len().min(FIRST_ELEMENTS))
            .map(|index| after.text(index))
            .collect(),
        digest: None,
    }
}
