//! Everything about running a job that is the same on every device, and the two devices that need no GPU.
//!
//! It must not know of files, threads, clocks or drivers, so that the page's worker, the command line, the runner and
//! the conformance tests all run a launch in one way. It is internal to Tilescope, and its Rust API may change.

mod bind;
mod check;
mod compare;
mod compiled;
mod diagnose;
mod expected;
mod fill;
mod flatten;
mod forecast;
mod grid;
mod inspection;
mod interpreted;
mod memory;
mod outputs;
mod overlap;
mod propose;
mod signs;
mod source;
mod summary;
mod sweep;
mod tensor_map;
mod tensors;
mod timeline;
mod triton;
mod watch;

use tilescope_protocol::{ErrorKind, Job, JobError, RunReport};

pub use bind::Argument;
pub use compare::{Comparison, compare, least_tolerance};
pub use compiled::{Compiled, assembly};
pub use expected::{EXPECTED_SUFFIX, Reference, compare_with_expected, name_reference};
pub use forecast::Forecaster;
pub use inspection::{Finding, Focus, Inspection};
pub use memory::{Buffer, Memory};
pub use outputs::{Outputs, compare_after_spoiling, compare_outputs, source_of};
pub use propose::propose;
pub use source::kernel;
pub use sweep::{is_autotuned, plan_forecast, plan_sweep};
pub use tensor_map::TensorMap;
pub use tensors::{check_fit, read_tensor, read_tensors, tensor_names, write_tensors};
pub use timeline::timeline;
pub use watch::Watcher;

/// A larger grid would run for minutes, only to meet the limit on steps.
const SIMULATED_PROGRAMS: u64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simulator {
    /// Runs the IR as it is written.
    Interpreter,
    /// Runs the assembly that the IR compiles to.
    Emulator,
}

/// Runs a job with no GPU. The job's `device` is not looked at.
pub fn run(job: &Job, simulator: Simulator) -> Result<RunReport, JobError> {
    run_watched(job, simulator, &mut |_| Ok(()))
}

/// As [`run`], for a caller that shows progress or keeps to the job's time limit.
pub fn run_watched(job: &Job, simulator: Simulator, watcher: Watcher) -> Result<RunReport, JobError> {
    check_size(job)?;
    let mut watch = watch::Watch::new(&job.launch, Some(watcher));
    let mut report = match simulator {
        Simulator::Interpreter => interpreted::run(job, &mut watch),
        Simulator::Emulator => Compiled::new(job, None)?.emulate(&mut watch),
    }?;
    if job.disassemble {
        report
            .notes
            .push("no disassembly: a simulator runs no machine code".into());
    }
    Ok(report)
}

/// Refuses a job that is too large for a simulator.
fn check_size(job: &Job) -> Result<(), JobError> {
    let most = memory::SIMULATED_BYTES;
    if job.launch.bytes() > most {
        let message = format!(
            "the buffers take {} bytes, and a simulator allows {most}. Shorten each buffer's `len`, and the grid and the \
             sizes among `args` to match",
            job.launch.bytes()
        );
        return Err(JobError::new(ErrorKind::Limit, message));
    }
    if job.scratch_bytes() > most - job.launch.bytes() {
        let message = format!(
            "Triton's global scratch takes {} bytes for this grid, and with the buffers a simulator allows {most}",
            job.scratch_bytes()
        );
        return Err(JobError::new(ErrorKind::Limit, message));
    }
    if job.launch.programs() > SIMULATED_PROGRAMS {
        let message = format!(
            "the grid has more than the {SIMULATED_PROGRAMS} programs that a simulator allows. Give the launch a \
             smaller grid: a few programs do the same work on fewer elements"
        );
        return Err(JobError::new(ErrorKind::Limit, message));
    }
    Ok(())
}
