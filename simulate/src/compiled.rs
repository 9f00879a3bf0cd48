//! A job as the devices that run assembly see it, and the emulator, which is one of them.

use std::ops::ControlFlow;

use tilescope_core::{Kernel, Span, Target, Vendor};
use tilescope_emulator::{Fault, FaultKind, Report};
use tilescope_protocol::{Assembly, Device, ErrorKind, Job, JobError, RunReport, Traffic};

use crate::bind::{Parameter, bind};
use crate::grid::check_grid;
use crate::overlap::overlap_warnings;
use crate::signs::check_signs;
use crate::source::Source;
use crate::watch::Watch;
use crate::{Argument, Memory, check, interpreted, summary};

/// After this many steps, the interpreter is asked whether the launch can end. The emulator tells that a loop spins
/// only if all its registers repeat, and the interpreter also sees through a count of the tries.
const STEPS_BEFORE_SUSPECTING_A_SPIN: u64 = 1 << 21;

/// A job whose kernel has compiled and whose launch fits it.
pub struct Compiled<'a> {
    job: &'a Job,
    assembly: Assembly,
    arguments: Vec<Argument>,
    /// What is doubtful in the launch.
    warnings: Vec<JobError>,
    /// Absent if the job brought assembly alone.
    origin: Option<Origin<'a>>,
}

struct Origin<'a> {
    source: Source<'a>,
    /// Absent if the assembly was edited.
    target: Option<Target>,
    /// For each line of the assembly, unless it was edited.
    spans: Vec<Option<Span>>,
}

/// A compiled kernel in the form that a job carries, so that its text can be edited and then run.
pub fn assembly(kernel: &Kernel) -> Assembly {
    Assembly {
        asm: kernel.asm.text.clone(),
        entry: kernel.entry.clone(),
        threads: kernel.threads,
        shared_bytes: kernel.shared_bytes,
        parameters: kernel
            .parameters
            .iter()
            .map(|parameter| Parameter::from(parameter).type_name())
            .collect(),
        write_only: kernel.write_only.clone(),
    }
}

impl<'a> Compiled<'a> {
    /// `default_target` is the device's own, for a job that names none.
    pub fn new(job: &'a Job, default_target: Option<&str>) -> Result<Self, JobError> {
        let mut compiled = match &job.kernel {
            tilescope_protocol::Kernel::Assembly(given) => Self::from_assembly(job, given)?,
            _ => Self::from_source(job, default_target)?,
        };
        if let Some(edit) = &job.edited_asm {
            compiled.assembly.asm.clone_from(edit);
            if let Some(origin) = &mut compiled.origin {
                origin.target = None;
                origin.spans.clear();
            }
        }
        let Assembly { asm, threads, .. } = &compiled.assembly;
        let is_amdgcn = asm.lines().any(|line| line.trim_start().starts_with(".amdgcn_target"));
        check_grid(
            job.launch.grid,
            if is_amdgcn { Vendor::Amd } else { Vendor::Nvidia },
            *threads,
        )?;
        Ok(compiled)
    }

    fn from_assembly(job: &'a Job, given: &Assembly) -> Result<Self, JobError> {
        let parameters = given
            .parameters
            .iter()
            .map(|ty| Parameter::from_type(ty))
            .collect::<Result<Vec<_>, _>>()?;
        let arguments = bind(&parameters, &job.launch)?;
        Ok(Self {
            job,
            assembly: given.clone(),
            arguments,
            warnings: Vec::new(),
            origin: None,
        })
    }

    fn from_source(job: &'a Job, default_target: Option<&str>) -> Result<Self, JobError> {
        let source = Source::of(job, default_target)?.expect("a job without assembly has a source");
        let compilation = tilescope_core::compile(source.text, &source.options);
        let kernel = compilation
            .kernel
            .ok_or_else(|| source.refusal(&compilation.diagnostics))?;
        let arguments = bind(
            &kernel.parameters.iter().map(Parameter::from).collect::<Vec<_>>(),
            &job.launch,
        )?;
        let mut warnings = check_signs(&source, &kernel.entry, &kernel.parameters, &job.launch)?;
        warnings.extend(overlap_warnings(&source, &kernel, &job.launch));
        let assembly = assembly(&kernel);
        let origin = Origin {
            source,
            target: Some(kernel.target),
            spans: kernel.asm.spans,
        };
        Ok(Self {
            job,
            assembly,
            arguments,
            warnings,
            origin: Some(origin),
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
        self.report_watched(device, before, after, &mut Watch::new(&self.job.launch, None))
    }

    fn report_watched(&self, device: Device, before: &Memory, after: Memory, watch: &mut Watch) -> RunReport {
        let source = self.origin.as_ref().map(|origin| &origin.source);
        let checked = self
            .job
            .check
            .then(|| check::check(source, &self.job.launch, &device, before, &after, watch));
        let mut report = summary::report(self.job, device, before, after);
        report.target = self.origin.as_ref().and_then(|origin| Some(origin.target?.to_string()));
        report.warnings.clone_from(&self.warnings);
        if let Some((check, work)) = checked {
            check::record(check, &mut report);
            report.work = work;
        }
        report
    }

    pub(crate) fn emulate(&self, watch: &mut Watch) -> Result<RunReport, JobError> {
        let before = self.memory()?;
        let mut after = before.try_clone()?;
        let outcome = self.run_emulator(&before, &mut after, watch)?;
        let mut report = self.report_watched(Device::emulator(), &before, after, watch);
        watch.verdict()?;

        report.printed = outcome.output.lines().map(String::from).collect();
        report
            .warnings
            .extend(outcome.warnings.iter().map(|warning| self.locate(warning)));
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

    fn emulator_launch(&self) -> tilescope_emulator::Launch {
        let arguments = self.arguments.iter().map(|argument| match *argument {
            Argument::Pointer { buffer, byte_offset } => tilescope_emulator::Argument::Buffer {
                index: buffer,
                offset: byte_offset,
            },
            Argument::Scalar { bits, .. } => tilescope_emulator::Argument::Bits(bits),
        });
        let Assembly {
            threads, shared_bytes, ..
        } = self.assembly;
        tilescope_emulator::Launch::new(self.job.launch.grid, threads, shared_bytes, arguments.collect())
    }

    fn run_emulator(&self, before: &Memory, after: &mut Memory, watch: &mut Watch) -> Result<Report, JobError> {
        let launch = self.emulator_launch();
        // An edit may end where its source would not.
        let mut unasked = self.origin.as_ref().filter(|_| self.job.edited_asm.is_none());
        let mut endless = None;
        let mut steps = 0;
        let outcome = tilescope_emulator::run_with(&self.assembly.asm, &launch, &mut after.contents, &mut |progress| {
            steps = progress.steps;
            if let Some(origin) = unasked.take_if(|_| steps >= STEPS_BEFORE_SUSPECTING_A_SPIN) {
                endless = interpreted::endless_loop(&origin.source, &self.job.launch, before);
            }
            if endless.is_some() {
                ControlFlow::Break(())
            } else {
                watch.tell(progress.programs_ended)
            }
        });
        watch.verdict()?;
        outcome.map_err(|fault| match endless {
            Some(error) => error,
            None if steps >= launch.step_budget => self.locate(&fault).with_advice(watch.progress),
            None => self.locate(&fault),
        })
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
        if let Some(index) = fault.buffer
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
