//! The worker that hosts the interpreter and the emulator.

use tilescope_core::{LineIndex, Options};
use tilescope_document::Source;
use tilescope_frontend::messages::RunRequest;
use tilescope_frontend::worker::serve;
use tilescope_protocol::{Configuration, Device, ErrorKind, JobError, Proposal, RunReport};
use tilescope_simulate::{Simulator, plan_sweep, propose, run};

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Answer {
    Proposed(Result<Proposal, JobError>),
    Planned(Result<Vec<Configuration>, JobError>),
    Ran(Box<Result<RunReport, JobError>>),
}

fn main() {
    serve(|request| match request {
        RunRequest::Propose(source) => Answer::Proposed(launch_for(&source)),
        RunRequest::PlanSweep(asked) => Answer::Planned(plan_sweep(&asked.0, &asked.1)),
        RunRequest::Run(job) => {
            let emulated = job.device == Some(Device::emulator().id);
            Answer::Ran(Box::new(run(&job, if emulated { Simulator::Emulator } else { Simulator::Interpreter })))
        }
    });
}

fn launch_for(source: &Source) -> Result<Proposal, JobError> {
    propose(&source.text, &source.options(Options::default())).map_err(|errors| {
        let mut error = JobError::new(ErrorKind::Compile, &errors[0].message);
        error.line = Some(LineIndex::new(&source.text).position(errors[0].span.start).line);
        error
    })
}
