//! A job as the devices that run assembly see it, and the emulator, which is one of them.

use tilescope_core::{Kernel, Span, Target};
use tilescope_emulator::{Fault, FaultKind};
use tilescope_protocol::{Assembly, Device, ErrorKind, Job, JobError, RunReport, Traffic};

use crate::bind::{Parameter, bind};
use crate::source::Source;
use crate::{Argument, Memory, check, summary};

/// A job whose kernel has compiled and whose launch fits it.
pub struct Compiled<'a> {
    job: &'a Job,
    assembly: Assembly,
    arguments: Vec<Argument>,
    /// Absent if the job brought its own assembly.
    origin: Option<Origin<'a>>,
}

struct Origin<'a> {
    source: Source<'a>,
    target: Target,
    /// For each line of the assembly.
    spans: Vec<Option<Span>>,
}

/// A compiled kernel in the form that a job carries, so that its text can be edited and then run.
pub fn assembly(kernel: &Kernel) -> Assembly {
    Assembly {
        asm: kernel.asm.text.clone(),
        entry: kernel.entry.clone(),
        threads: kernel.threads,
        shared_bytes: kernel.shared_bytes,
        parameters: kernel.parameters.iter().map(|parameter| Parameter::from(parameter).type_name()).collect(),
        write_only: kernel.write_only.clone(),
    }
}

impl<'a> Compiled<'a> {
    /// `default_target` is the device's own, for a job that names none.
    pub fn new(job: &'a Job, default_target: Option<&str>) -> Result<Self, JobError> {
        if let tilescope_protocol::Kernel::Assembly(given) = &job.kernel {
            let parameters =
                given.parameters.iter().map(|ty| Parameter::from_type(ty)).collect::<Result<Vec<_>, _>>()?;
            return Ok(Self { job, assembly: given.clone(), arguments: bind(&parameters, &job.launch)?, origin: None });
        }
        let source = Source::of(job, default_target)?.expect("a job without assembly has a source");
        let compilation = tilescope_core::compile(source.text, &source.options);
        let kernel = compilation.kernel.ok_or_else(|| source.refusal(&compilation.diagnostics))?;
        let arguments = bind(&kernel.parameters.iter().map(Parameter::from).collect::<Vec<_>>(), &job.launch)?;
        let assembly = assembly(&kernel);
        Ok(Self {
            job,
            assembly,
            arguments,
            origin: Some(Origin { source, target: kernel.target, spans: kernel.asm.spans }),
        })
    }

    pub fn assembly(&self) -> &Assembly {
        &self.assembly
    }

    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// Whether the kernel may read the launch's buffer of this number, through any of the arguments that point to it.
    pub fn may_read(&self, number: usize) -> bool {
        self.arguments.iter().enumerate().any(|(at, argument)| {
            matches!(*argument, Argument::Pointer { buffer, .. } if buffer == number)
                && !self.assembly.write_only.contains(&at)
        })
    }

    /// The buffers as they are before the launch.
    pub fn memory(&self) -> Result<Memory, JobError> {
        Memory::new(&self.job.launch, &self.job.data)
    }

    /// The report of one launch on `device`, checked against the interpreter if the job asks for that.
    pub fn report(&self, device: Device, before: &Memory, after: Memory) -> RunReport {
        let source = self.origin.as_ref().map(|origin| &origin.source);
        let checked = self.job.check.then(|| check::check(source, &self.job.launch, &device, before, &after));
        let mut report = summary::report(self.job, device, before, after);
        report.target = self.origin.as_ref().map(|origin| origin.target.to_string());
        (report.check, report.work) = checked.map_or((None, None), |(check, work)| (Some(check), work));
        report
    }

    pub(crate) fn emulate(&self) -> Result<RunReport, JobError> {
        let arguments = self.arguments.iter().map(|argument| match *argument {
            Argument::Pointer { buffer, byte_offset } => {
                tilescope_emulator::Argument::Buffer { index: buffer, offset: byte_offset }
            }
            Argument::Scalar { bits, .. } => tilescope_emulator::Argument::Bits(bits),
        });
        let Assembly { asm, threads, shared_bytes, .. } = &self.assembly;
        let launch =
            tilescope_emulator::Launch::new(self.job.launch.grid, *threads, *shared_bytes, arguments.collect());
        let before = self.memory()?;
        let mut after = before.clone();
        let outcome =
            tilescope_emulator::run(asm, &launch, &mut after.contents).map_err(|fault| self.locate(&fault))?;

        let mut report = self.report(Device::emulator(), &before, after);
        report.printed = outcome.output.lines().map(String::from).collect();
        report.warnings = outcome.warnings.iter().map(|warning| self.locate(warning)).collect();
        let traffic = outcome.lines.iter().map(|counts| Traffic {
            asm_line: counts.line,
            line: self.place(counts.line).map(|(source, span)| source.line(span)),
            sectors: counts.sectors,
            ideal_sectors: counts.ideal_sectors,
            shared_passes: counts.shared_passes,
            bank_conflicts: counts.bank_conflicts,
        });
        report.traffic = traffic.collect();
        Ok(report)
    }

    /// Where in the source a line of the assembly came from.
    fn place(&self, asm_line: u32) -> Option<(&Source<'a>, Span)> {
        let origin = self.origin.as_ref()?;
        Some((&origin.source, (*origin.spans.get(asm_line.checked_sub(1)? as usize)?)?))
    }

    fn locate(&self, fault: &Fault) -> JobError {
        let kind = match fault.kind {
            FaultKind::Syntax | FaultKind::Unsupported => ErrorKind::Compile,
            FaultKind::Launch => ErrorKind::Launch,
            FaultKind::StepBudget => ErrorKind::Limit,
            _ => ErrorKind::Fault,
        };
        // The line goes in a field of its own.
        let mut unplaced = fault.clone();
        unplaced.line = None;
        let mut error = JobError::new(kind, format!("{}: {unplaced}", fault.kind.code()));
        error.asm_line = fault.line;
        // The emulator knows buffers only by number.
        let number = |(_, rest): (_, &str)| rest.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok();
        if let Some(index) = fault.message.split_once("buffer ").and_then(number)
            && let Some(name) = self.job.launch.buffers.keys().nth(index)
        {
            error.message += &format!("; buffer {index} is `{name}`");
        }
        match fault.line.and_then(|line| self.place(line)) {
            Some((source, span)) => source.error_at(span, error),
            None => error,
        }
    }
}
