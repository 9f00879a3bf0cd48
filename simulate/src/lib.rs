//! Everything about running a job that is the same on every device, and the two devices that need no GPU.
//!
//! It must not know of files, threads, clocks or drivers, so that the page's worker, the command line, the runner and
//! the conformance tests all run a launch in one way. It is internal to Tilescope, and its Rust API may change.

mod bind;
mod check;
mod compare;
mod compiled;
mod fill;
mod interpreted;
mod memory;
mod propose;
mod source;
mod summary;
mod sweep;
mod tensors;

use tilescope_protocol::{ErrorKind, Job, JobError, RunReport};

pub use bind::Argument;
pub use compare::{Comparison, compare};
pub use compiled::{Compiled, assembly};
pub use memory::{Buffer, Memory};
pub use propose::propose;
pub use source::kernel;
pub use sweep::plan_sweep;
pub use tensors::{read_tensor, write_tensors};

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
    let most = memory::SIMULATED_BYTES;
    if job.launch.bytes() > most {
        let message = format!("the buffers take {} bytes, and a simulator allows {most}", job.launch.bytes());
        return Err(JobError::new(ErrorKind::Limit, message));
    }
    if job.launch.programs() > SIMULATED_PROGRAMS {
        let message = format!("the grid has more than the {SIMULATED_PROGRAMS} programs that a simulator allows");
        return Err(JobError::new(ErrorKind::Limit, message));
    }
    let mut report = match simulator {
        Simulator::Interpreter => interpreted::run(job),
        Simulator::Emulator => Compiled::new(job, None)?.emulate(),
    }?;
    if job.disassemble {
        report.notes.push("no disassembly: a simulator runs no machine code".into());
    }
    Ok(report)
}
