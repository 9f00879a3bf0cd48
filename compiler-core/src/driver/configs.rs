//! Whether Triton can launch each of a kernel's autotune configs.

use super::{
    settings::{self, MOST_THREADS},
    triton::{build, config},
};
use crate::{
    AutotuneConfig, Diagnostic, Options, PythonKernel, RemarkKind, Severity, TritonBuild, autotune_configs,
    ir::Function,
    legalize, program, prose, python,
    triton::{self, Config, remarks},
};

/// The most configs of one kernel that are checked, and that one warning lists.
const MOST_CONFIGS: usize = 500;
const MOST_LISTED: usize = 24;
/// The errors of a config that the autotuner does not survive, and that are no limit of ours.
const FATAL_ERRORS: [&str; 4] = ["undefined-name", "type-mismatch", "invalid-shape", "invalid-call"];

/// What a config gives Triton to build.
enum Attempt {
    /// It serves every config that differs only in its warps and stages.
    Shared(Box<Function>, Config),
    Own(Option<Box<TritonBuild>>),
    Failed,
}

enum Misfit {
    Threads(u32),
    Memory(Box<TritonBuild>),
}

struct Checker<'a> {
    source: &'a str,
    options: Options,
    form: PythonKernel,
    errors: Vec<Diagnostic>,
}

/// Models Triton's build of each autotune config of the kernel that `options` choose. This gives one warning for all
/// that do not fit, and the errors that hold for a config whatever else is passed. A config overrides `options`.
pub fn check_configs(source: &str, options: &Options) -> Vec<Diagnostic> {
    let configs = match autotune_configs(source, options) {
        Ok(configs) if configs.len() < 2 => return Vec::new(),
        configs => configs,
    };
    let Some(form) = options.python_kernel(source) else {
        return Vec::new();
    };
    let unchecked = |message| Diagnostic::remark("option-ignored", RemarkKind::Analysis, form.span, message);
    let mut configs = match configs {
        Ok(configs) => configs,
        Err(why) => return vec![unchecked(format!("the autotune configs are not checked: {why}"))],
    };
    let mut found = Vec::new();
    if configs.len() > MOST_CONFIGS {
        found.push(unchecked(format!(
            "only the first {MOST_CONFIGS} autotune configs are checked"
        )));
        configs.truncate(MOST_CONFIGS);
    }

    let mut options = options.clone();
    options.num_warps = None;
    options.num_stages = None;
    options.triton_record = None;
    let is_tuned = |name: &String| configs.iter().any(|config| config.constants.contains_key(name));
    options
        .python
        .specialization
        .constants
        .retain(|name, _| !is_tuned(name));
    let mut checker = Checker {
        source,
        options,
        form,
        errors: Vec::new(),
    };
    let misfits = checker.misfits(&configs);
    found.extend(checker.warning(&configs, &misfits));
    found.append(&mut checker.errors);
    found
}

impl Checker<'_> {
    fn misfits(&mut self, configs: &[AutotuneConfig]) -> Vec<(usize, Misfit)> {
        let warp_size = self.options.target.unwrap_or_default().warp_size();
        let mut attempts: Vec<(&AutotuneConfig, Attempt)> = Vec::new();
        let mut misfits = Vec::new();
        for (index, tuned) in configs.iter().enumerate() {
            let threads = tuned.num_warps.unwrap_or(1).saturating_mul(warp_size);
            if threads > MOST_THREADS {
                misfits.push((index, Misfit::Threads(threads)));
                continue;
            }
            let serves = |(other, attempt): &(&AutotuneConfig, Attempt)| {
                let is_alike = other.constants == tuned.constants && other.settings == tuned.settings;
                is_alike && !matches!(attempt, Attempt::Own(_))
            };
            let at = attempts.iter().position(serves).unwrap_or_else(|| {
                attempts.push((tuned, self.attempt(index, tuned)));
                attempts.len() - 1
            });
            let built = match &mut attempts[at].1 {
                Attempt::Shared(function, first) => modelled(function, first, tuned).map(Box::new),
                Attempt::Own(built) => built.take(),
                Attempt::Failed => None,
            };
            misfits.extend(
                built
                    .filter(|built| !built.fits)
                    .map(|built| (index, Misfit::Memory(built))),
            );
        }
        misfits
    }

    fn attempt(&mut self, index: usize, tuned: &AutotuneConfig) -> Attempt {
        self.options.python.specialization.config = Some(index);
        let module = match program::read(self.source, &self.options) {
            Ok((module, _)) => module,
            Err(errors) => {
                self.keep_certain(errors, tuned);
                return Attempt::Failed;
            }
        };
        let settings = settings::settle(self.source, &self.options, &module);
        let (Ok(settings), Ok(mut function)) = (settings, legalize::inline(module)) else {
            return Attempt::Failed;
        };
        let mut parameters = self.form.parameters.iter();
        if settings.as_written || parameters.any(|each| ["num_warps", "num_stages"].contains(&each.name.as_str())) {
            Attempt::Own(build(&mut function, &self.options, &settings).map(Box::new))
        } else {
            Attempt::Shared(Box::new(function), config(&settings))
        }
    }

    fn keep_certain(&mut self, mut errors: Vec<Diagnostic>, tuned: &AutotuneConfig) {
        let is_known = |error: &Diagnostic| self.errors.iter().any(|known| known.span == error.span);
        errors.retain(|error| error.severity == Severity::Error && FATAL_ERRORS.contains(&&*error.code));
        errors.retain(|error| !is_known(error) && !python::is_in_host_code(error));
        if errors.is_empty() {
            return;
        }
        let guesses = self.options.guesses_behind(self.source, &errors);
        let certain = errors
            .into_iter()
            .zip(guesses)
            .filter(|(_, guesses)| guesses.is_empty());
        let note = format!("with the autotune config {}", describe(tuned));
        self.errors.extend(certain.map(|(error, _)| error.note(&note)));
    }

    /// It has the place and the figures of the first config that lacks memory.
    fn warning(&self, configs: &[AutotuneConfig], misfits: &[(usize, Misfit)]) -> Option<Diagnostic> {
        let target = self.options.target.unwrap_or_default();
        let first = misfits
            .iter()
            .min_by_key(|(_, misfit)| matches!(misfit, Misfit::Threads(_)))?;
        let mut warning = match &first.1 {
            Misfit::Memory(built) => remarks::out_of_resources(built, target, self.form.span, &[]),
            Misfit::Threads(threads) => {
                let message = format!(
                    "Triton cannot launch this kernel on {target}: out of resource: threads, Required: {threads}, \
                     Hardware limit: {MOST_THREADS}"
                );
                Diagnostic::warning("triton-out-of-resources", RemarkKind::Missed, self.form.span, message)
            }
        };
        let which = format!("{} of this kernel's {} autotune configs", misfits.len(), configs.len());
        warning.message = warning.message.replacen("this kernel", &which, 1);
        for (index, misfit) in misfits.iter().take(MOST_LISTED) {
            let needs = match misfit {
                Misfit::Threads(threads) => format!("{threads} threads"),
                Misfit::Memory(built) if built.shared_bytes > target.shared_limit() => {
                    format!("{} B", built.shared_bytes)
                }
                Misfit::Memory(built) => format!("{} columns of tensor memory", built.tensor_memory_columns),
            };
            warning = warning.note(format!("{} needs {needs}", describe(&configs[*index])));
        }
        if let Some(more @ 1..) = misfits.len().checked_sub(MOST_LISTED) {
            warning = warning.note(format!("and {}", prose::count(more as u32, "other")));
        }
        if misfits.len() < configs.len() {
            warning =
                warning.note("the autotuner compiles each of these, unless it is pruned, and then passes over it");
        }
        let indices = Vec::from_iter(misfits.iter().map(|(index, _)| index.to_string()));
        Some(warning.field("configs", indices.join(",")))
    }
}

fn modelled(function: &Function, first: &Config, tuned: &AutotuneConfig) -> Option<TritonBuild> {
    let config = Config {
        num_warps: tuned.num_warps.unwrap_or(first.num_warps),
        num_stages: tuned.num_stages.unwrap_or(first.num_stages).max(1),
        ..*first
    };
    let is_possible = config.num_warps.is_power_of_two() && config.num_stages <= settings::MOST_STAGES;
    is_possible.then(|| triton::model(function, &config))?
}

/// Such as `BK=64, BM=128, num_warps=8, num_stages=3`.
fn describe(config: &AutotuneConfig) -> String {
    let named = config.constants.iter().chain(&config.settings);
    let mut parts = Vec::from_iter(named.map(|(name, value)| format!("{name}={}", python::spelling(value))));
    parts.extend(config.num_warps.map(|count| format!("num_warps={count}")));
    parts.extend(config.num_stages.map(|count| format!("num_stages={count}")));
    parts.join(", ")
}
