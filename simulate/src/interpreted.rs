//! Running a job in the reference interpreter.

use tilescope_core::{Diagnostic, InterpretOptions, Interpretation, Program, Timeline};
use tilescope_protocol::{Device, ErrorKind, Job, JobError, Launch, RunReport, Work};

use crate::bind::{Parameter, bind};
use crate::diagnose::{Examiner, describe, is_endless};
use crate::grid::check_grid;
use crate::signs::check_signs;
use crate::source::Source;
use crate::watch::Watch;
use crate::{Argument, Memory, check, summary};

/// How long to look for an endless loop: a few tenths of a second.
const STEPS_TO_FIND_A_SPIN: u64 = 1 << 25;

pub(crate) fn run(job: &Job, watch: &mut Watch) -> Result<RunReport, JobError> {
    let source = Source::of(job, None)?
        .filter(|_| job.edited_asm.is_none())
        .ok_or_else(|| {
            JobError::new(
                ErrorKind::Device,
                "the interpreter runs IR, not assembly; use the emulator or a GPU",
            )
        })?;
    let examiner = Examiner::new(&source, &job.launch)?;
    let program = &examiner.program;
    Bound::new(program, &job.launch)?;
    let mut warnings = check_signs(&source, program.name(), program.parameters(), &job.launch)?;
    let target = source.options.target.unwrap_or_default();
    let threads = source.options.num_warps.unwrap_or(1).saturating_mul(target.warp_size());
    check_grid(job.launch.grid, target.vendor(), threads)?;

    let before = Memory::new(&job.launch, &job.data)?;
    let mut after = before.try_clone()?;
    let outcome = examiner.run(&mut after, &InterpretOptions::default(), job.diagnose, watch);
    watch.verdict()?;
    let outcome = outcome?;

    warnings.extend(
        outcome
            .warnings
            .iter()
            .map(|warning| describe(&source, &before, warning)),
    );
    let mut report = summary::report(job, Device::interpreter(), &before, after);
    report.printed = outcome.output.lines().map(String::from).collect();
    report.warnings = warnings;
    report.work = Some(work(&job.launch, &[outcome], 1.0));
    if job.check {
        let reason = "the interpreter is what a check compares with; use the emulator or a GPU";
        check::record(check::not_compared(reason), &mut report);
    }
    Ok(report)
}

/// The fault of a loop that is sure never to end, if the launch soon meets one.
pub(crate) fn endless_loop(source: &Source, launch: &Launch, before: &Memory) -> Option<JobError> {
    let program = source.parse().ok()?;
    let mut options = InterpretOptions::default();
    options.max_steps = STEPS_TO_FIND_A_SPIN;
    let diagnostic = Bound::new(&program, launch)
        .ok()?
        .interpret(&mut before.try_clone().ok()?, &options)
        .err()?;
    is_endless(&diagnostic).then(|| describe(source, before, &diagnostic))
}

/// The work of a launch that is `scale` times as much as `runs` together.
pub(crate) fn work(launch: &Launch, runs: &[Interpretation], scale: f64) -> Work {
    let total = |count: fn(&Interpretation) -> u64| scale * runs.iter().map(|run| count(run) as f64).sum::<f64>();
    Work {
        flops: total(|run| run.flops),
        bytes: total(|run| run.bytes).min(launch.bytes() as f64),
    }
}

/// A program and a launch that fits it.
pub(crate) struct Bound<'a> {
    program: &'a Program,
    grid: [u32; 3],
    pub(crate) arguments: Vec<tilescope_core::Argument>,
}

impl<'a> Bound<'a> {
    pub(crate) fn new(program: &'a Program, launch: &Launch) -> Result<Self, JobError> {
        let arguments = bind(&Parameter::all(program.parameters()), launch)?;
        let arguments = arguments.into_iter().map(|argument| match argument {
            Argument::Pointer { buffer, byte_offset } => tilescope_core::Argument::Pointer {
                buffer,
                offset: byte_offset,
            },
            Argument::Scalar { bits, .. } => tilescope_core::Argument::Bits(bits),
            Argument::TensorMap(_) | Argument::Scratch { .. } => unreachable!("only Triton's assembly takes these"),
        });
        Ok(Self {
            program,
            grid: launch.grid,
            arguments: arguments.collect(),
        })
    }

    pub(crate) fn interpret(
        &self,
        memory: &mut Memory,
        options: &InterpretOptions,
    ) -> Result<Interpretation, Box<Diagnostic>> {
        Ok(self
            .program
            .interpret(self.grid, &self.arguments, &mut memory.contents, options)?)
    }

    pub(crate) fn timeline(
        &self,
        program: [u32; 3],
        memory: &mut Memory,
        max_steps: u64,
    ) -> Result<Timeline, Box<Diagnostic>> {
        Ok(self
            .program
            .timeline(self.grid, program, &self.arguments, &mut memory.contents, max_steps)?)
    }
}
