//! The worker that hosts the interpreter and the emulator.

use tilescope_core::{Diagnostic, LineIndex, Options, Program, Span, python_to_ir};
use tilescope_frontend::messages::{Prepared, RunRequest, Source};
use tilescope_frontend::worker::serve;
use tilescope_protocol::link::Language;
use tilescope_protocol::{Device, ErrorKind, JobError, RunReport};
use tilescope_simulate::{Simulator, propose, run};

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Answer {
    Prepared(Result<Prepared, JobError>),
    Ran(Box<Result<RunReport, JobError>>),
}

fn main() {
    serve(|request| match request {
        RunRequest::Prepare(source) => Answer::Prepared(prepare(source)),
        RunRequest::Run(job) => {
            let emulated = job.device == Some(Device::emulator().id);
            Answer::Ran(Box::new(run(&job, if emulated { Simulator::Emulator } else { Simulator::Interpreter })))
        }
    });
}

fn prepare(source: Source) -> Result<Prepared, JobError> {
    let lines = LineIndex::new(&source.text);
    let line = |span: Span| lines.position(span.start).line;
    let first_error = |errors: Vec<Diagnostic>| {
        let mut error = JobError::new(ErrorKind::Compile, &errors[0].message);
        error.line = Some(line(errors[0].span));
        error
    };
    let options = source.options(Options::default());
    let proposed_launch = propose(&Program::parse(&source.text, &options).map_err(first_error)?);
    if source.language == Language::Ir {
        return Ok(Prepared { proposed_launch, ir: source.text.clone(), source_lines: None });
    }
    let ir = python_to_ir(&source.text, &options).map_err(first_error)?;
    let source_lines = Some(ir.spans.iter().map(|span| span.map(line)).collect());
    Ok(Prepared { proposed_launch, ir: ir.text, source_lines })
}
