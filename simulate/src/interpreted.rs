//! Running a job in the reference interpreter.

use tilescope_core::{Diagnostic, InterpretOptions, Interpretation, Program};
use tilescope_protocol::{Device, ErrorKind, Job, JobError, Launch, RunReport, Work};

use crate::bind::{Parameter, bind};
use crate::source::Source;
use crate::{Argument, Memory, summary};

pub(crate) fn run(job: &Job) -> Result<RunReport, JobError> {
    let source = Source::of(job, None)?.ok_or_else(|| {
        JobError::new(ErrorKind::Device, "the interpreter runs IR, not assembly; use the emulator or a GPU")
    })?;
    let program = Program::parse(source.text, &source.options).map_err(|errors| source.refusal(&errors))?;
    let bound = Bound::new(&program, &job.launch)?;
    let before = Memory::new(&job.launch, &job.data)?;
    let mut after = before.clone();
    let outcome = bound.interpret(&mut after, &InterpretOptions::default());
    let outcome = outcome.map_err(|diagnostic| fault(&source, &before, &diagnostic))?;
    let mut report = summary::report(job, Device::interpreter(), &before, after);
    report.printed = outcome.output.lines().map(String::from).collect();
    report.warnings = outcome.warnings.iter().map(|warning| fault(&source, &before, warning)).collect();
    report.work = Some(work(&job.launch, &[outcome], 1.0));
    Ok(report)
}

/// The work of a launch that is `scale` times as much as `runs` together.
pub(crate) fn work(launch: &Launch, runs: &[Interpretation], scale: f64) -> Work {
    let total = |count: fn(&Interpretation) -> u64| scale * runs.iter().map(|run| count(run) as f64).sum::<f64>();
    Work { flops: total(|run| run.flops), bytes: total(|run| run.bytes).min(launch.bytes() as f64) }
}

/// A program and a launch that fits it.
pub(crate) struct Bound<'a> {
    program: &'a Program,
    grid: [u32; 3],
    arguments: Vec<tilescope_core::Argument>,
}

impl<'a> Bound<'a> {
    pub(crate) fn new(program: &'a Program, launch: &Launch) -> Result<Self, JobError> {
        let parameters: Vec<_> = program.parameters().iter().map(Parameter::from).collect();
        let arguments = bind(&parameters, launch)?.into_iter().map(|argument| match argument {
            Argument::Pointer { buffer, byte_offset } => {
                tilescope_core::Argument::Pointer { buffer, offset: byte_offset }
            }
            Argument::Scalar { bits, .. } => tilescope_core::Argument::Bits(bits),
        });
        Ok(Self { program, grid: launch.grid, arguments: arguments.collect() })
    }

    pub(crate) fn interpret(
        &self,
        memory: &mut Memory,
        options: &InterpretOptions,
    ) -> Result<Interpretation, Box<Diagnostic>> {
        Ok(self.program.interpret(self.grid, &self.arguments, &mut memory.contents, options)?)
    }
}

/// The buffer's index and the byte offset of the access that a fault or a warning is about.
pub(crate) fn stray_access(diagnostic: &Diagnostic) -> Option<(usize, i64)> {
    let field = |name| diagnostic.fields.iter().find(|(other, _)| other == name).map(|(_, value)| value);
    Some((field("buffer")?.parse().ok()?, field("offset")?.parse().ok()?))
}

/// The interpreter's complaint, with the buffer that it knows by number given its name.
pub(crate) fn fault(source: &Source, memory: &Memory, diagnostic: &Diagnostic) -> JobError {
    let kind = match &*diagnostic.code {
        "step-limit" | "limit-exceeded" => ErrorKind::Limit,
        "launch-mismatch" => ErrorKind::Launch,
        _ => ErrorKind::Fault,
    };
    let mut message = diagnostic.message.clone();
    if let Some(buffer) = stray_access(diagnostic).and_then(|(index, _)| memory.buffers().nth(index)) {
        message += &format!("; the buffer is `{}`", buffer.name);
    }
    source.error_at(diagnostic.span, JobError::new(kind, message))
}
