//! A timeline of the IR that a kernel compiles to, with its places in the kernel's own source.

use tilescope_core::{LineIndex, Listing, Options, Program, Span, Timeline, compile};
use tilescope_protocol::{ErrorKind, Job, JobError};

use crate::Memory;
use crate::interpreted::Bound;
use crate::source::Source;

/// For each program: about a second in a browser, and a hundred trips of a large matmul.
const MOST_STEPS: u64 = 1 << 25;

/// The timeline of the job's first program or of its last, whichever faults or else does more, and which that is.
pub fn timeline(job: &Job) -> Result<([u32; 3], Timeline), JobError> {
    crate::check_size(job)?;
    let no_stages = || {
        JobError::new(
            ErrorKind::Compile,
            "only a kernel that goes through the passes has a timeline",
        )
    };
    let mut source = Source::of(job, None)?.ok_or_else(no_stages)?;
    source.options.keep_stages = true;
    let compilation = compile(source.text, &source.options);
    if compilation.kernel.is_none() {
        return Err(source.refusal(&compilation.diagnostics));
    }
    // That pass gives each program another's work, and changes nothing else.
    let mut stages = compilation.stages.iter().filter(|stage| stage.name != "program-order");
    let staged = stages.rfind(|stage| stage.reads_back);
    let staged = &staged.ok_or_else(no_stages)?.ir;
    let program = Program::parse(&staged.text, &Options::default()).map_err(|errors| {
        let message = format!("the staged IR does not read back: {}", errors[0].message);
        JobError::new(ErrorKind::Compile, message)
    })?;

    if job.launch.grid.contains(&0) {
        return Err(JobError::new(ErrorKind::Launch, "the grid has no programs"));
    }
    let bound = Bound::new(&program, &job.launch)?;
    let mut memory = Memory::new(&job.launch, &job.data)?;
    let mut record = |id| {
        let timeline = bound.timeline(id, &mut memory, MOST_STEPS);
        let timeline = timeline.map_err(|mismatch| JobError::new(ErrorKind::Launch, mismatch.message))?;
        Ok::<_, JobError>((id, timeline))
    };
    let mut chosen = record([0; 3])?;
    let last = job.launch.grid.map(|size| size - 1);
    if last != [0; 3] && chosen.1.fault.is_none() {
        let other = record(last)?;
        if other.1.fault.is_some() || other.1.events.len() > chosen.1.events.len() {
            chosen = other;
        }
    }
    move_to_source(&mut chosen.1, staged);
    Ok(chosen)
}

/// Each line of a listing knows the place in the source that it came from.
fn move_to_source(timeline: &mut Timeline, staged: &Listing) {
    let lines = LineIndex::new(&staged.text);
    let relocate = |span: &mut Span| {
        let line = lines.position(span.start).line as usize;
        *span = staged.spans.get(line - 1).copied().flatten().unwrap_or_default();
    };
    for event in &mut timeline.events {
        relocate(&mut event.span);
        event.trips.iter_mut().for_each(|trip| relocate(&mut trip.span));
    }
    timeline
        .buffers
        .iter_mut()
        .for_each(|buffer| relocate(&mut buffer.span));
    if let Some(fault) = &mut timeline.fault {
        relocate(&mut fault.span);
        fault.labels.iter_mut().for_each(|label| relocate(&mut label.span));
    }
}
