//! A job as the devices that run assembly see it.

mod emulate;

use std::collections::BTreeSet;

use tilescope_core::{Kernel, Program, Span, Target, Vendor};
use tilescope_protocol::{Assembly, Device, ErrorKind, Job, JobError, RunReport};

use crate::bind::{Parameter, bind};
use crate::flatten::{FlatArg, Value, flatten};
use crate::grid::check_grid;
use crate::overlap::overlap_warnings;
use crate::signs::check_signs;
use crate::source::Source;
use crate::triton::{Header, TritonCode, has_extra_parameters, is_amdgcn};
use crate::watch::Watch;
use crate::{Argument, Memory, check, diagnose, summary};

/// A job whose kernel has compiled and whose launch fits it.
pub struct Compiled<'a> {
    job: &'a Job,
    assembly: Assembly,
    arguments: Vec<Argument>,
    /// The names of the buffers that the kernel may read.
    read_buffers: BTreeSet<&'a str>,
    /// What is doubtful in the launch.
    warnings: Vec<JobError>,
    /// Absent if the job brought assembly alone.
    origin: Option<Origin<'a>>,
}

struct Origin<'a> {
    source: Source<'a>,
    /// Absent if the assembly was edited, or is Triton's.
    target: Option<Target>,
    /// For each line of the assembly, unless it was edited or is Triton's.
    spans: Vec<Option<Span>>,
}

impl<'a> Origin<'a> {
    /// For assembly that is not what we compiled `source` to.
    fn unmapped(source: Source<'a>) -> Self {
        Self {
            source,
            target: None,
            spans: Vec::new(),
        }
    }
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
        let compiled = match &job.kernel {
            tilescope_protocol::Kernel::Assembly(given) => Self::from_assembly(job, given)?,
            _ => Self::from_source(job, default_target)?,
        };
        let Assembly { asm, threads, .. } = &compiled.assembly;
        let vendor = if is_amdgcn(asm) { Vendor::Amd } else { Vendor::Nvidia };
        check_grid(job.launch.grid, vendor, *threads)?;
        Ok(compiled)
    }

    fn from_assembly(job: &'a Job, given: &Assembly) -> Result<Self, JobError> {
        let mut assembly = given.clone();
        if let Some(edit) = &job.edited_asm {
            assembly.asm.clone_from(edit);
        }
        let parameters = given.parameters.iter().map(|ty| Parameter::from_type(ty));
        let parameters = parameters.collect::<Result<Vec<_>, _>>()?;
        let flat = flatten(&parameters, &job.launch)?;
        let mut warnings = Vec::new();
        let arguments = match Header::read(&assembly.asm).filter(|header| has_extra_parameters(header, &parameters)) {
            Some(header) => TritonCode::new(header, job)?.arguments(&parameters, &flat)?,
            None => {
                warnings.extend(unused_metadata(job));
                bind(&parameters, &job.launch)?
            }
        };
        Ok(Self {
            job,
            read_buffers: read_buffers(&flat, &assembly.write_only),
            assembly,
            arguments,
            warnings,
            origin: None,
        })
    }

    fn from_source(job: &'a Job, default_target: Option<&str>) -> Result<Self, JobError> {
        let source = Source::of(job, default_target)?.expect("a job without assembly has a source");
        if let Some(asm) = &job.edited_asm
            && let Some(header) = Header::read(asm)
            && let Ok(program) = source.parse()
            && is_tritons(&header, &Parameter::all(program.parameters()))
        {
            let is_timed = job.time && default_target.is_some();
            return Self::from_triton(job, source, &program, asm, TritonCode::new(header, job)?, is_timed);
        }

        let compilation = tilescope_core::compile(source.text, &source.options);
        let kernel = compilation
            .kernel
            .ok_or_else(|| source.refusal(&compilation.diagnostics))?;
        let parameters = Parameter::all(&kernel.parameters);
        let arguments = bind(&parameters, &job.launch)?;
        let flat = flatten(&parameters, &job.launch)?;
        let mut warnings = check_signs(&source, &kernel.entry, &kernel.parameters, &job.launch)?;
        warnings.extend(overlap_warnings(&source, &kernel, &flat));
        warnings.extend(unused_metadata(job));
        let mut assembly = assembly(&kernel);
        let origin = match &job.edited_asm {
            Some(edit) => {
                assembly.asm.clone_from(edit);
                Origin::unmapped(source)
            }
            None => Origin {
                source,
                target: Some(kernel.target),
                spans: kernel.asm.spans,
            },
        };
        Ok(Self {
            job,
            read_buffers: read_buffers(&flat, &assembly.write_only),
            assembly,
            arguments,
            warnings,
            origin: Some(origin),
        })
    }

    /// Triton's assembly runs even if we cannot compile its source.
    fn from_triton(
        job: &'a Job,
        source: Source<'a>,
        program: &Program,
        asm: &str,
        code: TritonCode,
        is_timed: bool,
    ) -> Result<Self, JobError> {
        let parameters = Parameter::all(program.parameters());
        let flat = flatten(&parameters, &job.launch)?;
        let arguments = code.arguments(&parameters, &flat)?;
        let warnings = check_signs(&source, program.name(), program.parameters(), &job.launch)?;
        // So that its timing restores the same buffers as that of our own code would.
        let ours = is_timed.then(|| tilescope_core::compile(source.text, &source.options).kernel);
        let assembly = Assembly {
            asm: asm.to_owned(),
            entry: code.header.entry.clone(),
            threads: code.threads()?,
            shared_bytes: code.shared_bytes()?,
            parameters: parameters.iter().map(Parameter::type_name).collect(),
            write_only: ours.flatten().map(|kernel| kernel.write_only).unwrap_or_default(),
        };
        Ok(Self {
            job,
            read_buffers: read_buffers(&flat, &assembly.write_only),
            assembly,
            arguments,
            warnings,
            origin: Some(Origin::unmapped(source)),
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
        let name = self.job.launch.buffers.keys().nth(number);
        name.is_some_and(|name| self.read_buffers.contains(name.as_str()))
    }

    /// The buffers as they are before the launch.
    pub fn memory(&self) -> Result<Memory, JobError> {
        Memory::new(&self.job.launch, &self.job.data)
    }

    /// A fault of the launch, with what the interpreter can tell of its cause.
    pub fn with_cause(&self, fault: JobError, before: &Memory) -> JobError {
        match self
            .origin
            .as_ref()
            .filter(|_| self.job.diagnose && self.job.edited_asm.is_none())
        {
            Some(origin) => diagnose::with_cause(fault, &origin.source, &self.job.launch, before),
            None => fault,
        }
    }

    /// The report of one launch on `device`, checked against the interpreter if the job asks for that.
    pub fn report(&self, device: Device, before: &Memory, after: Memory) -> RunReport {
        self.report_watched(device, before, after, &mut Watch::new(&self.job.launch, None))
    }

    fn report_watched(&self, device: Device, before: &Memory, after: Memory, watch: &mut Watch) -> RunReport {
        let source = self.origin.as_ref().map(|origin| &origin.source);
        let job = self.job;
        let diagnoses = job.diagnose && !device.is_gpu() && job.edited_asm.is_none();
        let findings = (job.check || diagnoses).then(|| check::check(source, job, &device, before, &after, watch));
        let mut report = summary::report(self.job, device, before, after);
        report.target = self.origin.as_ref().and_then(|origin| Some(origin.target?.to_string()));
        report.warnings.clone_from(&self.warnings);
        let Some(findings) = findings else { return report };
        // The emulator has said so itself.
        let is_new = |mistake: &JobError| mistake.code.as_deref() != Some("out-of-bounds");
        report
            .warnings
            .extend(findings.mistakes.into_iter().filter(|it| job.diagnose && is_new(it)));
        if job.check {
            check::record(findings.check, &mut report);
            report.work = findings.work;
        } else if findings.work.is_none() && source.is_some() {
            report
                .notes
                .push(format!("no mistakes were looked for, and {}", findings.check.message));
        }
        report
    }
}

/// Whether assembly is Triton's for a kernel of `parameters`, and not an edit of ours. If Triton made constants of some
/// arguments it may have no extra parameters, and must still be refused as Triton's.
fn is_tritons(header: &Header, parameters: &[Parameter]) -> bool {
    let takes_ours = header.sizes().into_iter().eq(parameters.iter().map(Parameter::size));
    has_extra_parameters(header, parameters) || (header.is_from_llvm && !takes_ours)
}

fn unused_metadata(job: &Job) -> Option<JobError> {
    let message = "Triton's metadata is not used: the assembly lacks the two extra parameters that Triton's has";
    job.triton_metadata
        .is_some()
        .then(|| JobError::new(ErrorKind::Launch, message))
}

fn read_buffers<'a>(flat: &[FlatArg<'a>], write_only: &[usize]) -> BTreeSet<&'a str> {
    let read = flat.iter().enumerate().filter(|(at, _)| !write_only.contains(at));
    read.filter_map(|(_, arg)| match arg.value {
        Value::Pointer { buffer, .. } => Some(buffer),
        Value::Number(_) => None,
    })
    .collect()
}
