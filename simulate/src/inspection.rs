//! A run in the interpreter, kept so that its data can be looked into.

use serde::{Deserialize, Serialize};
use tilescope_core::{Diagnostic, Examination, InterpretOptions, Program, Span};
use tilescope_protocol::{Arg, ErrorKind, Job, JobError, Launch, Number};

use crate::diagnose::{Examiner, describe, stray_access};
use crate::source::Source;
use crate::watch::Watch;
use crate::{Buffer, Memory, Watcher};

/// Which values to keep: those of a line, as one program has them on one of its trips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Focus {
    pub line: u32,
    pub program: [u32; 3],
    pub trip: u64,
}

/// A warning or a fault, with the buffer that it is about.
pub struct Finding {
    pub error: JobError,
    pub buffer: Option<usize>,
}

pub struct Inspection {
    pub before: Memory,
    /// As far as the run went.
    pub after: Memory,
    pub examination: Examination,
    pub findings: Vec<Finding>,
    /// For each buffer, the elements in a row of the tensor that it seems to hold.
    pub row_lengths: Vec<usize>,
    pub(crate) program: Program,
}

impl Inspection {
    pub fn new(job: &Job, focus: Option<Focus>, watcher: Watcher) -> Result<Self, JobError> {
        crate::check_size(job)?;
        let no_source = || JobError::new(ErrorKind::Device, "the interpreter runs IR, not assembly");
        let source = Source::of(job, None)?.ok_or_else(no_source)?;
        let mut examiner = Examiner::new(&source, &job.launch)?;
        if let Some(focus) = focus {
            examiner.probe.source = span_of_line(source.text, focus.line);
            examiner.probe.program = focus.program;
            examiner.probe.trip = focus.trip;
        }
        let before = Memory::new(&job.launch, &job.data)?;
        let mut after = before.try_clone()?;
        let mut watch = Watch::new(&job.launch, Some(watcher));
        let examination = examiner.examine(&mut after, &InterpretOptions::default(), &mut watch)?;
        watch.verdict()?;

        let finding = |diagnostic: &Diagnostic| Finding {
            error: describe(&source, &before, diagnostic),
            buffer: stray_access(diagnostic).map(|(buffer, _)| buffer),
        };
        let found = examination.fault.iter().chain(&examination.interpretation.warnings);
        let findings = found.map(finding).collect();
        let row_of = |(number, buffer): (usize, Buffer)| {
            let stepped = examination
                .row_bytes(number)
                .map(|bytes| bytes as usize / buffer.dtype.size());
            row_length(&job.launch, buffer.len(), stepped)
        };
        Ok(Self {
            row_lengths: before.buffers().enumerate().map(row_of).collect(),
            findings,
            before,
            after,
            examination,
            program: examiner.program,
        })
    }
}

fn span_of_line(text: &str, line: u32) -> Option<Span> {
    let mut lines = text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(str::len).sum();
    Some(Span {
        start: start as u32,
        end: (start + lines.next()?.len()) as u32,
    })
}

/// The kernel's own step if it has one, or else the last size among the arguments that divides the buffer.
pub(crate) fn row_length(launch: &Launch, elements: usize, stepped: Option<usize>) -> usize {
    let sizes = launch.args.iter().rev().filter_map(|argument| match *argument {
        Arg::Number(Number::Int(size)) => usize::try_from(size).ok(),
        _ => None,
    });
    let is_row = |length: &usize| (2..elements).contains(length);
    let mut dividing = sizes.filter(is_row).filter(|&length| elements.is_multiple_of(length));
    stepped
        .filter(is_row)
        .or_else(|| dividing.next())
        .unwrap_or(elements.max(1))
}
