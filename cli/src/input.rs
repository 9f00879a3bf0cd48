//! A kernel as the user names it: its text, and the options gathered for it from flags and files.

use std::fs;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Map, Value, json};
use tilescope_core::{Language, Options, Specialization, Target};
use tilescope_project::{TracedKernel, inductor_target, ir_kernel_name};
use tilescope_protocol::{JobOptions, Launch};

use crate::failure::{Failure, Outcome};
use crate::python_files::{PythonFiles, is_python};
use crate::triton::TritonFlags;
use crate::triton_cache::Recorded;
use crate::{case, files, launch, output, python_source, render, trace};

/// The flags of every command that compiles.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Compiler options")]
pub(crate) struct Flags {
    /// The GPU to compile for [default: the device's, else the module's, else sm_90]
    #[arg(long, value_name = "T", value_parser = target_parser())]
    pub(crate) target: Option<Target>,
    /// Warps in each program
    #[arg(long, value_name = "N", value_parser = warps)]
    num_warps: Option<u32>,
    /// Stages of each loop's software pipeline
    #[arg(long, value_name = "N")]
    num_stages: Option<u32>,
    /// The side of the MFMA tile; 0 lets the compiler choose
    #[arg(long, value_name = "SIZE", value_parser = size_parser())]
    matrix_instr_size: Option<u32>,
    /// On AMD: the warps that each SIMD should have room for, which limits a thread's registers; 0 sets no limit
    #[arg(long, value_name = "N")]
    waves_per_eu: Option<u32>,
    /// On AMD: how many MFMAs' operands a lane reads from shared memory at once [default: 16 bytes' worth]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=2))]
    kpack: Option<u32>,
    /// Round each multiplication before the addition that it feeds, as `enable_fp_fusion=False` does
    #[arg(long)]
    pub(crate) no_fp_fusion: bool,
    /// On NVIDIA: keep subnormals in `exp2` and the like, as `enable_reflect_ftz=False` does
    #[arg(long)]
    keep_subnormals: bool,
    /// For Python: compile `tl.device_assert`, as `debug=True` does
    #[arg(long)]
    debug: bool,
    /// Which kernel of a Python file or a trace [default: the likeliest; `check` takes them all]
    #[arg(long, value_name = "NAME")]
    pub(crate) kernel: Option<String>,
    /// For Python: a JSON file that names the kernel, its argument types and its constants [default: guessed].
    /// For IR: the .py file that it was compiled from
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    /// A folder to look in for imported modules, or for the Python behind IR, after the file's own
    #[arg(long, value_name = "DIR")]
    pub(crate) python_path: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) triton: TritonFlags,
}

impl Flags {
    pub(crate) fn chooses_a_config(&self) -> bool {
        self.num_warps.is_some() || self.num_stages.is_some()
    }

    fn options(&self) -> JobOptions {
        JobOptions {
            target: self.target.map(|target| target.to_string()),
            num_warps: self.num_warps,
            num_stages: self.num_stages,
            matrix_instr_size: self.matrix_instr_size,
            waves_per_eu: self.waves_per_eu,
            kpack: self.kpack,
            ..JobOptions::default()
        }
    }
}

pub(crate) struct Input {
    /// What diagnostics call it.
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) options: Options,
    pub(crate) python_files: PythonFiles,
}

impl Input {
    pub(crate) fn load(path: &Path, flags: &Flags, launch: Option<&Launch>) -> Outcome<Self> {
        let own_launch = case::launch_of(path).filter(|_| launch.is_none());
        let own_launch = own_launch.as_deref().map(launch::read).transpose()?;
        let launch = launch.or(own_launch.as_ref());
        let path = if path.is_dir() { &case::kernel_in(path)? } else { path };
        if trace::has_its_name(path) {
            return Self::traced(path, first_build(path, flags)?, flags, launch);
        }
        Self::with_text(path, python_source::read(path)?, flags, launch)
    }

    /// One of the builds in the trace at `path`.
    pub(crate) fn traced(path: &Path, kernel: TracedKernel, flags: &Flags, launch: Option<&Launch>) -> Outcome<Self> {
        let options = settle_options(path, Some(Recorded::in_trace(&kernel)), flags, launch)?;
        let has_python = !kernel.python.is_empty() && flags.source.is_none();
        Ok(Self {
            name: format!("{}[{}]", path.display(), kernel.name),
            text: kernel.ir,
            options,
            python_files: if has_python {
                PythonFiles::imported(kernel.python)
            } else {
                python_behind_ir(path, flags)?
            },
        })
    }

    /// As if the file at `path` held `text`.
    pub(crate) fn with_text(path: &Path, text: String, flags: &Flags, launch: Option<&Launch>) -> Outcome<Self> {
        let mut options = settle_options(&path.with_extension("json"), Recorded::beside(path), flags, launch)?;
        let has_specialization = flags.source.as_deref().is_some_and(|source| !is_python(source));
        let python_files = if python_source::is_python(path) || (path == "-" && has_specialization) {
            load_python(path, &text, flags, &mut options)?;
            PythonFiles::imported(options.python.files.clone())
        } else {
            if let Some(kernel) = &flags.kernel
                && ir_kernel_name(&text).as_ref() != Some(kernel)
            {
                return Err(Failure::Usage(format!("{} has no kernel `{kernel}`", path.display())));
            }
            python_behind_ir(path, flags)?
        };

        let name = if path == "-" {
            "<stdin>".to_owned()
        } else {
            path.display().to_string()
        };
        Ok(Self {
            name,
            text,
            options,
            python_files,
        })
    }

    pub(crate) fn source(&self) -> render::Source<'_> {
        render::Source {
            name: &self.name,
            text: &self.text,
            python_files: &self.python_files,
        }
    }

    pub(crate) fn job_options(&self) -> JobOptions {
        let Options {
            target,
            num_warps,
            num_stages,
            matrix_instr_size,
            waves_per_eu,
            kpack,
            debug,
            no_fp_fusion,
            keep_subnormals,
            ..
        } = self.options;
        let matrix_instr_size = (matrix_instr_size != 0).then_some(matrix_instr_size);
        JobOptions {
            target: target.map(|target| target.to_string()),
            num_warps,
            num_stages,
            matrix_instr_size,
            waves_per_eu,
            kpack,
            debug,
            no_fp_fusion,
            keep_subnormals,
        }
    }
}

/// The flags come first, then the launch, then what Triton recorded in the file `record`.
fn settle_options(
    record: &Path,
    recorded: Option<Recorded>,
    flags: &Flags,
    launch: Option<&Launch>,
) -> Outcome<Options> {
    let settled = flags
        .options()
        .settled(launch, recorded.as_ref().map(|recorded| &recorded.options));

    let mut options = Options::default();
    options.no_fp_fusion = flags.no_fp_fusion;
    options.keep_subnormals = flags.keep_subnormals;
    options.debug = flags.debug;
    // Only a record of Triton's can name a target that does not exist: the flag's has been parsed.
    options.target = settled
        .target
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|problem| Failure::in_file(record, format!("{problem}. Choose one with --target")))?;
    options.num_warps = settled.num_warps;
    options.num_stages = settled.num_stages;
    if let Some(recorded) = recorded {
        options.triton_record = recorded.figures.filter(|_| settled == recorded.options);
        options.triton_version = recorded.version;
    }
    options.matrix_instr_size = settled.matrix_instr_size.unwrap_or(0);
    options.waves_per_eu = settled.waves_per_eu;
    options.kpack = settled.kpack;
    Ok(options)
}

fn first_build(trace: &Path, flags: &Flags) -> Outcome<TracedKernel> {
    let mut builds = trace::kernels(trace, flags.kernel.as_deref())?;
    match (&builds[..], &flags.kernel) {
        ([], Some(name)) => return Err(Failure::Usage(format!("{} has no kernel `{name}`", trace.display()))),
        ([], None) => return Err(Failure::in_file(trace, "it has no compilation with Triton's IR")),
        ([_], _) => {}
        ([first, ..], _) => output::say(render::note(&format!(
            "of {} builds in {}, this is the first, of `{}`",
            builds.len(),
            trace.display(),
            first.name
        ))),
    }
    Ok(builds.swap_remove(0))
}

fn python_behind_ir(path: &Path, flags: &Flags) -> Outcome<PythonFiles> {
    if let Some(source) = &flags.source {
        if !is_python(source) {
            return Err(Failure::Usage(format!(
                "--source with a JSON file goes with a .py file, and {} is not one; for IR it names the .py file",
                path.display()
            )));
        }
        fs::metadata(source).map_err(|error| Failure::in_file(source, error))?;
    }
    let beside = [path]
        .into_iter()
        .chain(flags.source.as_deref())
        .filter_map(Path::parent);
    let folders = beside.map(Path::to_owned).chain(flags.python_path.iter().cloned());
    Ok(PythonFiles::behind_ir(flags.source.clone(), folders.collect()))
}

fn load_python(path: &Path, text: &str, flags: &Flags, options: &mut Options) -> Outcome {
    options.language = Language::Python;
    if let Some(source) = flags.source.clone().or_else(|| case::source_of(path)) {
        options.python.specialization = read_specialization(&source)?;
    }
    if flags.kernel.is_some() {
        options.python.specialization.kernel.clone_from(&flags.kernel);
    }
    if options.target.is_none()
        && let Some(device) = inductor_target(text)
    {
        let unknown = |problem| Failure::in_file(path, format!("{problem}. Choose one with --target"));
        options.target = Some(device.parse::<Target>().map_err(unknown)?);
    }
    for folder in &flags.python_path {
        fs::read_dir(folder).map_err(|error| Failure::in_file(folder, error))?;
    }
    python_source::load_imports(path, text, &flags.python_path, options)
}

/// A key that nothing reads, such as Triton's `constexprs`, would otherwise leave a default in force unnoticed.
fn read_specialization(path: &Path) -> Outcome<Specialization> {
    let text = files::read_text(path)?;
    let specialization: Specialization = files::parse_json(path, &text)?;
    let (given, known) = (
        files::parse_json::<Map<String, Value>>(path, &text)?,
        json!(specialization),
    );
    for (key, _) in given
        .iter()
        .filter(|(key, value)| !value.is_null() && known.get(key).is_none())
    {
        let keys = "`module`, `kernel`, `config`, `launchers`, `signature`, `constants` and `divisible_by_16`";
        output::say(render::note(&format!(
            "{}: `{key}` is ignored; the keys are {keys}",
            path.display()
        )));
    }
    Ok(specialization)
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::all().map(Target::name)).try_map(|name| name.parse::<Target>())
}

pub(crate) fn size_parser() -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(["0", "16", "32"]).try_map(|size| size.parse::<u32>())
}

pub(crate) fn warps(text: &str) -> Result<u32, &'static str> {
    text.parse()
        .ok()
        .filter(|count: &u32| count.is_power_of_two())
        .ok_or("it must be a power of two")
}
