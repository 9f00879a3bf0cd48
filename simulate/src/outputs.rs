//! Holding one run's outputs to another's.

use std::collections::BTreeMap;

use tilescope_core::Options;
use tilescope_protocol::{Bytes, Check, Job, JobError, RunReport};

use crate::check::not_compared;
use crate::compare::{Scope, compare_within};
use crate::source::Source;
use crate::{Compiled, Memory};

/// Buffers after a launch, by name. One that is left out is as it was before.
pub type Outputs = BTreeMap<String, Bytes>;

/// A job's text and the options that it is compiled with, unless it brings assembly alone.
pub fn source_of<'a>(job: &'a Job, default_target: Option<&str>) -> Result<Option<(&'a str, Options)>, JobError> {
    Ok(Source::of(job, default_target)?.map(|source| (source.text, source.options)))
}

/// How the outputs that two runs of `job` gave compare. `wanted_from` ends a sentence, as `Triton's` does.
pub fn compare_outputs(job: &Job, got: &Outputs, wanted: &Outputs, wanted_from: &str) -> Result<Check, JobError> {
    compare_in_scope(job, got, wanted, wanted_from, Scope::Either)
}

/// Checks a launch whose outputs hold their results already, as they do after an autotuner's trial. `run` is given the
/// job with every buffer spoilt that the kernel does not read, and must write what was there.
pub fn compare_after_spoiling(
    job: &Job,
    wanted_from: &str,
    run: impl FnOnce(&Job) -> Result<RunReport, JobError>,
) -> Result<Check, JobError> {
    let compiled = Compiled::new(job, None)?;
    let wanted = Memory::new(&job.launch, &job.data)?;
    let mut before = wanted.try_clone()?;
    for (number, bytes) in before.contents_mut().enumerate() {
        if !compiled.may_read(number) {
            bytes.iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
    let mut spoilt = job.clone();
    spoilt.data = before.into_data();
    spoilt.time = false;
    let got = run(&spoilt)?.data;
    compare_in_scope(&spoilt, &got, &wanted.into_data(), wanted_from, Scope::Run)
}

fn compare_in_scope(
    job: &Job,
    got: &Outputs,
    wanted: &Outputs,
    wanted_from: &str,
    scope: Scope,
) -> Result<Check, JobError> {
    let Some(source) = Source::of(job, None)? else {
        return Ok(not_compared("the job has assembly alone, which gives no tolerance"));
    };
    let after = |outputs: &Outputs| {
        let mut data = job.data.clone();
        data.extend(outputs.clone());
        Memory::new(&job.launch, &data)
    };
    let before = Memory::new(&job.launch, &job.data)?;
    let comparison = compare_within(&after(got)?, &after(wanted)?, &before, &source.parse()?, scope);

    let elements = comparison.elements;
    let error = comparison.error_over_tolerance;
    let verdict = match &comparison.worst {
        None => format!("equal {wanted_from}"),
        Some(_) if comparison.agrees() => format!("agree with {wanted_from}, at {error:.2} of the tolerance"),
        Some(worst) => format!("differ from {wanted_from} by {error:.1} times the tolerance: {worst}"),
    };
    Ok(match elements {
        0 => not_compared("neither run changed any element"),
        _ => Check {
            agrees: Some(comparison.agrees()),
            programs: Vec::new(),
            elements,
            message: format!("the {elements} changed elements {verdict}"),
        },
    })
}
