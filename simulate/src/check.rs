//! Holding a device's outputs to the interpreter's.

use std::fmt::Display;

use tilescope_core::{InterpretOptions, Program};
use tilescope_protocol::{Check, Device, ErrorKind, Job, JobError, Launch, RunReport, Work};

use crate::Memory;
use crate::compare::{Scope, compare_within};
use crate::diagnose::{Examiner, describe};
use crate::interpreted::work;
use crate::source::Source;
use crate::watch::Watch;

/// A GPU's launch is too long for the interpreter, so it runs at most this many programs of it...
const SAMPLE_PROGRAMS: u64 = 16;
/// ...and starts no more once it has run two and taken this many steps.
const SAMPLE_STEPS: u64 = 1 << 27;

/// What the interpreter makes of a launch, or of a sample of its programs.
struct Reference {
    memory: Memory,
    /// Empty if it ran the whole grid at once.
    sample: Vec<[u32; 3]>,
    work: Work,
    /// The mistakes that it met.
    warnings: Vec<JobError>,
}

/// What the interpreter has to say of another device's run.
pub(crate) struct Findings {
    pub check: Check,
    /// Its estimate of the launch's work, if it ran.
    pub work: Option<Work>,
    pub mistakes: Vec<JobError>,
}

impl Findings {
    fn none(reason: impl Display) -> Self {
        Self {
            check: not_compared(reason),
            work: None,
            mistakes: Vec::new(),
        }
    }
}

pub(crate) fn check(
    source: Option<&Source>,
    job: &Job,
    device: &Device,
    before: &Memory,
    got: &Memory,
    watch: &mut Watch,
) -> Findings {
    let Some(source) = source else {
        return Findings::none("the job has assembly alone, which the interpreter cannot run");
    };
    let examiner = match Examiner::new(source, &job.launch) {
        Ok(examiner) => examiner,
        Err(error) => return Findings::none(error),
    };
    // The emulator runs programs in the interpreter's order. A GPU runs them in any.
    if device.is_gpu() && job.launch.programs() > 1 && examiner.program.uses_atomics() {
        return Findings::none("the kernel has atomics, so its programs are not independent");
    }
    watch.progress.checking = true;
    match reference(&examiner, source, job, before, device.is_gpu(), watch) {
        Ok(reference) => Findings {
            check: judge(&examiner.program, &job.launch, &reference, before, got),
            work: Some(reference.work),
            mistakes: reference.warnings,
        },
        Err(error) => Findings::none(format!("the interpreter stopped: {error}")),
    }
}

fn reference(
    examiner: &Examiner,
    source: &Source,
    job: &Job,
    before: &Memory,
    sampled: bool,
    watch: &mut Watch,
) -> Result<Reference, JobError> {
    let launch = &job.launch;
    let mut memory = before.try_clone()?;
    let mut interpret = |programs| {
        let mut options = InterpretOptions::default();
        options.programs = programs;
        examiner.run(&mut memory, &options, job.diagnose, watch)
    };
    let (sample, runs, scale) = if sampled {
        let mut sample = sample(launch);
        let mut runs = Vec::new();
        for &id in &sample {
            runs.push(interpret(Some(vec![id]))?);
            if runs.len() >= 2 && runs.iter().map(|run| run.steps).sum::<u64>() > SAMPLE_STEPS {
                break;
            }
        }
        sample.truncate(runs.len());
        let scale = launch.programs() as f64 / runs.len() as f64;
        (sample, runs, scale)
    } else {
        (Vec::new(), vec![interpret(None)?], 1.0)
    };
    let mut found: Vec<_> = runs.iter().flat_map(|run| &run.warnings).collect();
    found.sort_by_key(|warning| (warning.span, &warning.code));
    found.dedup_by_key(|warning| (warning.span, &warning.code));
    let warnings = found
        .into_iter()
        .map(|warning| describe(source, before, warning))
        .collect();
    Ok(Reference {
        memory,
        sample,
        work: work(launch, &runs, scale),
        warnings,
    })
}

fn judge(program: &Program, launch: &Launch, reference: &Reference, before: &Memory, got: &Memory) -> Check {
    let (scope, which) = match (reference.sample.len() as u64, launch.programs()) {
        (ran, total) if ran == 0 || ran == total => (Scope::Either, "the whole grid".to_owned()),
        (ran, total) => (Scope::Reference, format!("{ran} of the {total} programs")),
    };
    let comparison = compare_within(got, &reference.memory, before, program, scope);
    let elements = comparison.elements;
    let error = comparison.error_over_tolerance;
    if elements == 0 {
        return not_compared(format!("{which} changed no element"));
    }
    let verdict = match &comparison.worst {
        None => "equal the interpreter's".to_owned(),
        Some(_) if comparison.agrees() => format!("agree with the interpreter's, at {error:.2} of the tolerance"),
        Some(worst) => format!("differ from the interpreter's by {error:.1} times the tolerance: {worst}"),
    };
    let mut message = format!("the {elements} elements changed by {which} {verdict}");
    if comparison.agrees() {
        message += ". That tests the compiler and not the kernel, as both ran it as it is written";
    } else if let Some(cause) = reference.warnings.iter().find(|warning| makes_devices_differ(warning)) {
        message += &format!(". The cause may be at {cause}");
    }
    Check {
        agrees: Some(comparison.agrees()),
        programs: reference.sample.clone(),
        elements,
        message,
    }
}

fn makes_devices_differ(warning: &JobError) -> bool {
    !matches!(warning.code.as_deref(), Some("non-finite-output" | "assertion-failed"))
}

/// Puts `check` in `report`. One that compared nothing is also a warning, so that it cannot be taken for a pass.
pub(crate) fn record(check: Check, report: &mut RunReport) {
    if check.agrees.is_none() {
        report.warnings.push(JobError::new(ErrorKind::Other, &check.message));
    }
    report.check = Some(check);
}

pub(crate) fn not_compared(reason: impl Display) -> Check {
    Check {
        agrees: None,
        programs: Vec::new(),
        elements: 0,
        message: format!("nothing was compared: {reason}"),
    }
}

/// Distinct programs from all over the grid. The first and the last lead, as edges are where kernels go wrong.
fn sample(launch: &Launch) -> Vec<[u32; 3]> {
    let total = launch.programs();
    let count = total.min(SAMPLE_PROGRAMS);
    let [nx, ny, _] = launch.grid.map(u64::from);
    let order = [0, count - 1].into_iter().take(count as usize).chain(1..count - 1);
    let id = |rank: u64| {
        let flat = (u128::from(rank) * u128::from(total - 1) / u128::from((count - 1).max(1))) as u64;
        [flat % nx, flat / nx % ny, flat / nx / ny].map(|coordinate| coordinate as u32)
    };
    order.map(id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_begins_with_the_corners_and_repeats_nothing() {
        let of = |grid| sample(&Launch::new(grid, Vec::new(), Default::default()));
        assert_eq!(of([1, 1, 1]), [[0, 0, 0]]);
        assert_eq!(of([3, 1, 1]), [[0, 0, 0], [2, 0, 0], [1, 0, 0]]);
        let large = of([100, 7, 3]);
        assert_eq!(large[..2], [[0, 0, 0], [99, 6, 2]]);
        assert_eq!(large.iter().collect::<std::collections::BTreeSet<_>>().len(), 16);
    }
}
