//! The part of a report that every device makes in the same way.

use tilescope_protocol::{BufferSummary, Device, Job, RunReport};

use crate::{Buffer, Memory};

const FIRST_ELEMENTS: usize = 16;

pub(crate) fn report(job: &Job, device: Device, before: &Memory, after: Memory) -> RunReport {
    let mut report = RunReport::new(device, after.buffers().zip(before.buffers()).map(summarise).collect());
    if job.return_data {
        report.data = after.into_data();
    }
    report
}

fn summarise((after, before): (Buffer, Buffer)) -> BufferSummary {
    let value_at = after.values();
    let (mut finite, mut nans, mut infinities) = (0u64, 0, 0);
    let (mut min, mut max, mut sum) = (f64::INFINITY, f64::NEG_INFINITY, 0.0);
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
        first: (0..after.len().min(FIRST_ELEMENTS)).map(|index| after.text(index)).collect(),
        digest: None,
    }
}
