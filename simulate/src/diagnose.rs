//! Running a launch in the interpreter with its checks on, and wording what they find.

use tilescope_core::{Diagnostic, Examination, InterpretOptions, Interpretation, Language, Probe, Program, Severity};
use tilescope_protocol::{ErrorKind, JobError, Launch};

use crate::Memory;
use crate::interpreted::Bound;
use crate::source::Source;
use crate::watch::Watch;

/// How long to look for the cause of another device's fault: a few seconds.
const STEPS_TO_FIND_A_CAUSE: u64 = 1 << 29;
/// The mistakes that make compiled code fault where the interpreter does not.
const CAUSES_OF_FAULTS: [&str; 2] = ["false-hint", "descriptor-alignment"];

/// A kernel that is ready to be run with checks.
pub(crate) struct Examiner<'a> {
    source: &'a Source<'a>,
    launch: &'a Launch,
    pub(crate) program: Program,
    pub(crate) probe: Probe,
}

impl<'a> Examiner<'a> {
    /// Assertions that the options leave out are tested all the same, and only warn.
    pub(crate) fn new(source: &'a Source<'a>, launch: &'a Launch) -> Result<Self, JobError> {
        let mut program = source.parse()?;
        let mut probe = Probe::default();
        if source.options.language == Language::Python && !program.has_assertions() && source.text.contains("assert") {
            let mut options = source.options.clone();
            options.debug = true;
            program = Program::parse(source.text, &options).unwrap_or(program);
            probe.assertions_warn = true;
        }
        Ok(Self {
            source,
            launch,
            program,
            probe,
        })
    }

    pub(crate) fn examine(
        &self,
        memory: &mut Memory,
        options: &InterpretOptions,
        watch: &mut Watch,
    ) -> Result<Examination, JobError> {
        let arguments = Bound::new(&self.program, self.launch)?.arguments;
        let tell = &mut |programs_ended| watch.tell(programs_ended);
        let grid = self.launch.grid;
        let outcome = (self.program).examine(grid, &arguments, &mut memory.contents, options, &self.probe, tell);
        outcome.map_err(|mismatch| describe(self.source, memory, &mismatch))
    }

    /// Runs to the end, or else gives the fault in the words that the user is to see.
    pub(crate) fn run(
        &self,
        memory: &mut Memory,
        options: &InterpretOptions,
        diagnoses: bool,
        watch: &mut Watch,
    ) -> Result<Interpretation, JobError> {
        if !diagnoses {
            let program = if self.probe.assertions_warn {
                &self.source.parse()?
            } else {
                &self.program
            };
            let arguments = Bound::new(program, self.launch)?.arguments;
            let tell = &mut |programs_ended| watch.tell(programs_ended);
            let outcome = program.interpret_with(self.launch.grid, &arguments, &mut memory.contents, options, tell);
            return outcome.map_err(|fault| describe_stop(self.source, memory, &fault, watch));
        }
        let examination = self.examine(memory, options, watch)?;
        match &examination.fault {
            Some(fault) => Err(describe_stop(self.source, memory, fault, watch)),
            None => Ok(examination.interpretation),
        }
    }
}

/// `error`, which stopped another device, with what the interpreter can tell of its cause.
pub(crate) fn with_cause(mut error: JobError, source: &Source, launch: &Launch, before: &Memory) -> JobError {
    let examine = || {
        let mut options = InterpretOptions::default();
        options.max_steps = STEPS_TO_FIND_A_CAUSE;
        Examiner::new(source, launch)?.examine(&mut before.try_clone()?, &options, &mut Watch::new(launch, None))
    };
    let Some(Ok(examination)) = (error.kind == ErrorKind::Fault).then(examine) else {
        return error;
    };
    let stray = examination.fault.as_ref().filter(|fault| stray_access(fault).is_some());
    match stray {
        Some(fault) if error.line == Some(source.line(fault.span)) => {
            let causes = fault.labels.iter();
            causes.for_each(|cause| error.relate(source.related(cause.span, &cause.message)));
        }
        Some(fault) if error.line.is_none() => {
            let found = describe(source, before, fault).message;
            error.relate(source.related(fault.span, &format!("the interpreter faults too: {found}")));
        }
        _ => {}
    }
    let warnings = examination.interpretation.warnings.iter();
    for cause in warnings.filter(|warning| CAUSES_OF_FAULTS.contains(&&*warning.code)) {
        let message = format!("the likely cause is a {}: {}", cause.code, with_notes(cause));
        error.relate(source.related(cause.span, &message));
    }
    error
}

/// The buffer's index and the byte offset of the access that a fault or a warning is about.
pub(crate) fn stray_access(diagnostic: &Diagnostic) -> Option<(usize, i64)> {
    let field = |name| {
        diagnostic
            .fields
            .iter()
            .find(|(other, _)| other == name)
            .map(|(_, value)| value)
    };
    Some((field("buffer")?.parse().ok()?, field("offset")?.parse().ok()?))
}

pub(crate) fn is_endless(diagnostic: &Diagnostic) -> bool {
    diagnostic.fields.iter().any(|(name, _)| name == "endless")
}

fn with_notes(diagnostic: &Diagnostic) -> String {
    let parts = [&diagnostic.message].into_iter().chain(&diagnostic.notes);
    Vec::from_iter(parts.map(String::as_str)).join("; ")
}

/// The interpreter's complaint, with the buffer that it knows by number given its name.
pub(crate) fn describe(source: &Source, memory: &Memory, diagnostic: &Diagnostic) -> JobError {
    let kind = match &*diagnostic.code {
        "step-limit" | "limit-exceeded" => ErrorKind::Limit,
        "launch-mismatch" => ErrorKind::Launch,
        _ => ErrorKind::Fault,
    };
    let mut message = match diagnostic.severity {
        Severity::Error => diagnostic.message.clone(),
        _ => format!("{}: {}", diagnostic.code, diagnostic.message),
    };
    if let Some(buffer) = stray_access(diagnostic).and_then(|(index, _)| memory.buffers().nth(index)) {
        message += &format!("; the buffer is `{}`", buffer.name);
    }
    if kind == ErrorKind::Fault || is_endless(diagnostic) {
        message.extend(diagnostic.notes.iter().map(|note| format!("; {note}")));
    }
    let mut error = JobError::new(kind, message);
    error.code = Some(diagnostic.code.to_string());
    for label in &diagnostic.labels {
        error.relate(source.related(label.span, &label.message));
    }
    source.error_at(diagnostic.span, error)
}

/// What stopped a run, with advice if it only took too long.
fn describe_stop(source: &Source, memory: &Memory, fault: &Diagnostic, watch: &Watch) -> JobError {
    let error = describe(source, memory, fault);
    match fault.code == "step-limit" && !is_endless(fault) {
        true => error.with_advice(watch.progress),
        false => error,
    }
}
