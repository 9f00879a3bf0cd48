//! Predicts the time of Triton's build of a kernel, from its TritonGPU IR, a launch and a card's data sheet.
//!
//! Nothing is run. `values` works out single integers and addresses, from which `runs` counts each block's trips and
//! `traffic` each access's bytes. `costs` counts each op's instructions, and `pressure` the live registers. `describe` puts
//! those together as `work`, which has no fitted constant in it. `path` then times one program alone, and `timing` the grid,
//! with the constants of `tuning`.

mod costs;
mod demand;
mod describe;
mod kernel;
mod path;
mod pressure;
mod runs;
#[cfg(test)]
mod tests;
mod timing;
mod traffic;
mod tuning;
mod values;
mod work;

use std::collections::BTreeMap;

pub(crate) use kernel::Kernel;
use tuning::FITTED;

use crate::{Card, Prediction, Span, Workload};

/// An op with less of the time than this is not listed.
const LEAST_SHARE: f64 = 0.01;

pub(crate) fn predict(kernel: &Kernel, card: Card, workload: &Workload) -> Prediction {
    let (work, assumptions) = describe::describe(kernel, card, workload);
    let timed = timing::time(&work, &FITTED);

    let mut by_span: BTreeMap<Span, f64> = BTreeMap::new();
    for (span, cycles) in timing::spenders(&work, &FITTED, timed.bound) {
        *by_span.entry(span).or_default() += cycles;
    }
    let total: f64 = by_span.values().sum();
    let mut shares: Vec<(Span, f64)> = by_span.into_iter().map(|(span, own)| (span, own / total)).collect();
    shares.retain(|&(_, share)| share >= LEAST_SHARE);
    shares.sort_by(|(_, a), (_, b)| b.total_cmp(a));

    let machine = &work.machine;
    Prediction {
        microseconds: timed.microseconds,
        bound: timed.bound,
        registers: timed.registers as u32,
        spill_bytes: 4 * timed.spilled_registers as u32,
        programs_per_core: timed.resident as u32,
        occupancy: (timed.resident * work.warps / machine.warps_per_core) as f32,
        waves: work.programs / (timed.resident * machine.cores),
        shares,
        assumptions,
    }
}
