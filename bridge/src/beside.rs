//! A job that runs both builds.

use tilescope_protocol::{Device, DeviceKind, ErrorKind, Job, JobError, RunReport, TritonUse};
use tilescope_simulate::{compare_outputs, source_of};

use crate::{Build, Triton};

/// Does `job` through `run`, and then the same for `triton`'s build if there is a Triton and the job wants it.
///
/// Whatever goes wrong with that build is a warning beside our own results.
pub fn run_beside(
    triton: Option<&Triton>,
    job: &Job,
    mut run: impl FnMut(&Job) -> Result<RunReport, JobError>,
) -> Result<RunReport, JobError> {
    let has_own_assembly = job.edited_asm.is_some() || matches!(job.kernel, tilescope_protocol::Kernel::Assembly(_));
    let triton = match (job.triton, triton) {
        (TritonUse::Only, Some(triton)) => return build_only(triton, job),
        (TritonUse::Beside, Some(triton)) if !has_own_assembly => triton,
        _ => return run(job),
    };

    let mut with_outputs = job.clone();
    with_outputs.return_data = true;
    let mut report = run(&with_outputs)?;
    match build(triton, job, report.target.as_deref()) {
        Ok(build) => add_run(build, with_outputs, &mut report, run),
        Err(error) => report.warnings.push(error),
    }
    if !job.return_data {
        report.data.clear();
    }
    Ok(report)
}

fn build(triton: &Triton, job: &Job, default_target: Option<&str>) -> Result<Build, JobError> {
    let refuse = |message| JobError::new(ErrorKind::Compile, message);
    let source = source_of(job, default_target)?;
    let (text, options) = source.ok_or_else(|| refuse("Triton cannot build assembly".to_owned()))?;
    triton.build(text, &options).map_err(refuse)
}

fn build_only(triton: &Triton, job: &Job) -> Result<RunReport, JobError> {
    let mut report = RunReport::new(Device::interpreter(), Vec::new());
    report.triton = Some(build(triton, job, None)?.report);
    Ok(report)
}

/// Runs `build` on the device that `ours` came from, unless that is the interpreter, and adds what came of it.
fn add_run(build: Build, mut job: Job, ours: &mut RunReport, mut run: impl FnMut(&Job) -> Result<RunReport, JobError>) {
    let mut theirs = build.report;
    theirs.ttgir = None;
    job.edited_asm = theirs.asm.take();
    job.triton_metadata = Some(build.metadata);
    job.check = false;
    job.digest = false;
    job.disassemble = false;

    if theirs.fits && ours.device.kind != DeviceKind::Interpreter {
        let compared = run(&job).and_then(|report| {
            theirs.timing = report.timing;
            compare_outputs(&job, &ours.data, &report.data, "Triton's")
        });
        match compared {
            Ok(comparison) => theirs.comparison = Some(comparison),
            Err(error) => {
                let message = format!("Triton's build did not run: {error}");
                ours.warnings.push(JobError::new(error.kind, message));
            }
        }
    }
    ours.triton = Some(theirs);
}
