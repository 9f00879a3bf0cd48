//! `tilescope run`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tilescope_bridge::Triton;
use tilescope_core::{Diagnostic, LineIndex, Severity};
use tilescope_protocol::{ErrorKind, Job, JobError, Proposal, RunReport, Timing, TritonMetadata, TritonUse};
use tilescope_simulate::Memory;

use crate::case::{self, Recording};
use crate::devices::{Device, DeviceName};
use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{expected, files, launch, output, render, triton_cache};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Write every buffer to this safetensors file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare the outputs with the tensors of this safetensors, .npz or .npy file, which are named after their buffers
    #[arg(long, value_name = "FILE")]
    expect: Vec<PathBuf>,
    /// Do not look for races between programs, false hints, NaNs and the like
    #[arg(long)]
    no_diagnose: bool,
    /// Run this PTX or AMDGCN, an edit of what the kernel compiles to or Triton's own, in its place
    #[arg(long, value_name = "FILE")]
    asm: Option<PathBuf>,
    /// For Triton's assembly: its dynamic shared memory [default: `shared` in the JSON beside it]
    #[arg(long, value_name = "N", requires = "asm")]
    shared_bytes: Option<u32>,
    /// For Triton's assembly: each program's global scratch [default: `global_scratch_size` in the JSON beside it]
    #[arg(long, value_name = "N", requires = "asm")]
    scratch_bytes: Option<u32>,
    /// Launch once, without timing
    #[arg(long)]
    no_timing: bool,
    /// Print the machine code, if the device has a disassembler
    #[arg(long)]
    disassemble: bool,
    /// Compare the time with that in an earlier run's --json output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["no_timing", "json"])]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// What `run` and `sweep` both take.
#[derive(clap::Args)]
pub(crate) struct JobArgs {
    /// Triton IR or Python, a case's folder or one in Triton's cache, or - for standard input
    file: PathBuf,
    /// The launch file [default: the case's, the Python file's own launch, or one inferred from the kernel]
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    /// interpreter, emulator, gpu, or a runner's URL (its token is taken from TILESCOPE_TOKEN); for sweep, also model:CARD
    #[arg(long)]
    pub(crate) device: DeviceName,
    /// Which of the machine's or the runner's devices, such as cuda:1 [default: any that suits]
    #[arg(long, value_name = "ID")]
    device_id: Option<String>,
    /// Compare the outputs with the interpreter's; on a GPU, those of a sample of the programs
    #[arg(long)]
    pub(crate) check: bool,
    /// Stop a job after this many seconds [default: 60 on a GPU, the runner's limit on one, and none in a simulator]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| duration.as_millis() > 0)
        .ok_or("it must be a positive number of seconds")
}

/// A job, and what it was made of.
pub(crate) struct Loaded {
    pub(crate) input: Input,
    pub(crate) job: Job,
    /// Unless the user gave the launch.
    pub(crate) proposal: Option<Proposal>,
    triton: Option<Triton>,
}

impl Loaded {
    /// Runs `job`, which is this one or a variant of it.
    pub(crate) fn run(&self, device: &Device, job: &Job) -> Result<RunReport, JobError> {
        let result = device.run(job, self.triton.as_ref());
        match &self.proposal {
            Some(proposal) => proposal.qualify(result),
            None => result,
        }
    }
}

fn announce(proposal: &Proposal) {
    let text = proposal.launch.to_json();
    output::say(render::note(&format!(
        "no --launch was given, so this one is used:\n{}",
        text.trim_end()
    )));
    proposal
        .notes
        .iter()
        .chain(&proposal.doubts)
        .for_each(|sentence| output::say(render::note(sentence)));
}

impl JobArgs {
    pub(crate) fn load(&self, flags: &Flags) -> Outcome<Loaded> {
        let launch_file = self.launch.clone().or_else(|| case::launch_of(&self.file));
        let given = launch_file.as_deref().map(launch::read).transpose()?;
        let input = Input::load(&self.file, flags, given.as_ref())?;
        let refuse = |errors: Vec<Diagnostic>| self.refuse(&input, &errors);
        tilescope_core::Program::parse(&input.text, &input.options).map_err(refuse)?;
        let mut proposal = None;
        let launch = match given {
            Some(launch) => launch,
            None => {
                let proposed = tilescope_simulate::propose(&input.text, &input.options).map_err(refuse)?;
                announce(&proposed);
                proposal.insert(proposed).launch.clone()
            }
        };

        let mut job = Job::new(tilescope_simulate::kernel(&input.text, &input.options), launch);
        if let Some(path) = &launch_file {
            job.data = launch::read_data(&job.launch, path)?;
        }
        job.options = input.job_options();
        job.device.clone_from(&self.device_id);
        job.check = self.check;
        job.time_limit_ms = self
            .time_limit
            .map(|limit| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX));
        if flags.triton.no_triton {
            job.triton = TritonUse::Off;
        }
        Ok(Loaded {
            input,
            job,
            proposal,
            triton: self.triton(flags)?,
        })
    }

    fn triton(&self, flags: &Flags) -> Outcome<Option<Triton>> {
        match self.device {
            DeviceName::Runner(_) if flags.triton.triton.is_some() => Err(Failure::Usage(
                "a runner uses its own Triton, so give --triton to `tilescope serve`".into(),
            )),
            _ => flags.triton.find(),
        }
    }

    /// The recording whose own launch is run, if there is one.
    fn recording(&self) -> Outcome<Option<Recording>> {
        let folder = case::recording_of(&self.file).filter(|_| self.launch.is_none());
        Ok(folder.map(Recording::read).transpose()?.flatten())
    }

    /// Prints the errors that keep a kernel from running: all for people, and the first as JSON.
    fn refuse(&self, input: &Input, diagnostics: &[Diagnostic]) -> Failure {
        let errors: Vec<_> = diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
            .collect();
        errors
            .iter()
            .for_each(|error| output::say(render::diagnostic(input.source(), error)));
        let Some(first) = errors.first() else {
            return Failure::Reported;
        };
        let mut error = JobError::new(ErrorKind::Compile, &first.message);
        let position = LineIndex::new(&input.text).position(first.span.start);
        (error.line, error.column) = (Some(position.line), Some(position.column));
        self.fail(&error)
    }

    fn fail(&self, error: &JobError) -> Failure {
        let printed = if self.json {
            output::print_json(&json!({"error": error}))
        } else {
            Ok(())
        };
        printed.err().unwrap_or(Failure::Reported)
    }
}

pub(crate) fn run(args: &Args) -> Outcome {
    match run_and_print(args) {
        // A script that asked for JSON gets it, even when a file could not be read or written.
        Err(Failure::Error(message)) => {
            output::say(render::error(&message));
            Err(args.job.fail(&JobError::new(ErrorKind::Other, message)))
        }
        outcome => outcome,
    }
}

fn run_and_print(args: &Args) -> Outcome {
    let baseline = args.baseline.as_deref().map(read_timing).transpose()?;
    let loaded = args.job.load(&args.flags)?;
    let input = &loaded.input;
    let mut job = loaded.job.clone();
    job.time = !args.no_timing;
    job.disassemble = args.disassemble;
    let recording = args.job.recording()?;
    job.diagnose = !args.no_diagnose;
    let references = expected::read(&args.expect)?;
    let has_tensors = recording.as_ref().is_some_and(|recording| recording.has_tensors);
    job.return_data = args.save.is_some() || has_tensors || !references.is_empty();
    job.edited_asm = args.asm.as_deref().map(files::read_text).transpose()?;
    job.triton_metadata = triton_metadata(args)?;

    let mut report = args
        .job
        .device
        .connect()
        .and_then(|device| loaded.run(&device, &job))
        .map_err(|error| {
            output::say(render::job_error(input.source(), &error));
            args.job.fail(&error)
        })?;
    report
        .warnings
        .iter()
        .for_each(|warning| output::say(render::job_warning(input.source(), warning)));
    if baseline.is_some() && report.timing.is_none() {
        let warning = JobError::new(
            ErrorKind::Other,
            "nothing was compared with --baseline: only a GPU gives a timing",
        );
        output::say(render::job_warning(input.source(), &warning));
    }
    if let Some(recording) = &recording {
        hold_to_recording(recording, &job, &mut report, |job| {
            loaded.run(&args.job.device.connect()?, job)
        })?;
    }
    expected::compare(references, &job, &mut report)?;
    if let Some(path) = &args.save {
        save(path, &job, &mut report)?;
    }
    report.data.clear();
    if args.job.json {
        output::print_json(&report)?;
    } else {
        output::print_line(render::report(&report, baseline.as_ref()))?;
    }
    let mut checks = report.check.iter().chain(&report.replay).chain(&report.expected);
    Failure::unless(checks.all(|check| check.agrees != Some(false)))
}

fn hold_to_recording(
    recording: &Recording,
    job: &Job,
    report: &mut RunReport,
    run_again: impl FnOnce(&Job) -> Result<RunReport, JobError>,
) -> Outcome {
    report.notes.extend_from_slice(&recording.notes);
    if !recording.has_tensors {
        let note = "the recording has no tensors, so its floats are random and its integers zeros. `record --tensors` keeps them";
        report.notes.push(note.into());
        return Ok(());
    }
    let recorded = recording.outputs(&job.launch)?;
    let wanted_from = "the recorded ones";
    let check = match tilescope_simulate::compare_outputs(job, &report.data, &recorded, wanted_from) {
        Ok(check) if check.elements == 0 => tilescope_simulate::compare_after_spoiling(job, wanted_from, run_again),
        check => check,
    };
    report.replay = Some(check.map_err(|error| Failure::Error(error.to_string()))?);
    Ok(())
}

/// What the flags, or else the JSON beside `--asm`, say of how to launch it.
fn triton_metadata(args: &Args) -> Outcome<Option<TritonMetadata>> {
    let beside = args.asm.as_deref().map(triton_cache::launch_metadata).transpose()?;
    let mut metadata = beside.flatten().unwrap_or_default();
    metadata.shared = args.shared_bytes.or(metadata.shared);
    metadata.global_scratch_size = args.scratch_bytes.or(metadata.global_scratch_size);
    Ok((metadata != TritonMetadata::default()).then_some(metadata))
}

/// Moves the buffers from the report to a file.
fn save(path: &Path, job: &Job, report: &mut RunReport) -> Outcome {
    let memory = Memory::new(&job.launch, &std::mem::take(&mut report.data)).map_err(|error| error.message);
    let bytes = memory.and_then(|memory| tilescope_simulate::write_tensors(&memory));
    fs::write(path, bytes.map_err(|problem| Failure::in_file(path, problem))?)
        .map_err(|error| Failure::in_file(path, error))
}

fn read_timing(path: &Path) -> Outcome<Timing> {
    let report: RunReport = serde_json::from_str(&files::read_text(path)?)
        .map_err(|error| Failure::in_file(path, format!("it is not the output of `run --json`: {error}")))?;
    report
        .timing
        .ok_or_else(|| Failure::in_file(path, "that run has no timing"))
}
