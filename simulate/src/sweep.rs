//! The jobs of a sweep. A block size changes the grid, so each combination of constants gets its own.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tilescope_core::{AutotuneConfig, Constant, Language, Parameter, autotune_configs, infer_grid, python_grid};
use tilescope_protocol::{Configuration, ErrorKind, Job, JobError, Launch, Sweep};

use crate::bind;
use crate::flatten::{FlatArg, Value, flatten};
use crate::source::Source;

/// Every configuration of `sweep`, with its grid. A rule for the grid is trusted only if it gives the job's own.
pub fn plan_sweep(job: &Job, sweep: &Sweep) -> Result<Vec<Configuration>, JobError> {
    plan(job, sweep, true)
}

/// The same for a sweep that runs nothing, in which a formula or the file's own rule need not give the job's grid.
pub fn plan_forecast(job: &Job, sweep: &Sweep) -> Result<Vec<Configuration>, JobError> {
    plan(job, sweep, false)
}

/// Whether the job's kernel has a `triton.autotune`, be its configs readable or not.
pub fn is_autotuned(job: &Job) -> bool {
    python(job).is_ok_and(|source| autotune_configs(source.text, &source.options) != Ok(Vec::new()))
}

/// One for each of the kernel's autotune configs.
fn autotuned(job: &Job) -> Result<Vec<Configuration>, JobError> {
    let source = python(job).map_err(|_| refusal("only a Python kernel has autotune configs".into()))?;
    let configs = autotune_configs(source.text, &source.options)
        .map_err(|why| refusal(format!("the autotune configs cannot be read: {why}")))?;
    if configs.is_empty() {
        return Err(refusal("the kernel has no `triton.autotune` configs".into()));
    }
    let as_json =
        |values: BTreeMap<String, Constant>| values.into_iter().map(|(name, value)| (name, json!(value))).collect();
    let configuration = |(position, config): (usize, AutotuneConfig)| {
        let mut configuration = Configuration::of(job);
        configuration.options.num_warps = config.num_warps;
        configuration.options.num_stages = config.num_stages;
        configuration.constants = as_json(config.constants);
        configuration.settings = as_json(config.settings);
        configuration.config = Some(position);
        configuration
    };
    Ok(configs.into_iter().enumerate().map(configuration).collect())
}

fn plan(job: &Job, sweep: &Sweep, must_agree: bool) -> Result<Vec<Configuration>, JobError> {
    let starts = if sweep.autotune {
        autotuned(job)?
    } else {
        vec![Configuration::of(job)]
    };
    let mut configurations = sweep.combinations(starts)?;
    if sweep.autotune {
        // Configs that differ only in what the sweep replaces have become the same.
        let mut seen = BTreeSet::new();
        configurations.retain(|one| seen.insert(json!([one.options, one.constants, one.settings]).to_string()));
    }
    if configurations
        .iter()
        .all(|configuration| configuration.constants.is_empty())
    {
        return Ok(configurations);
    }
    let program = python(job)?.parse()?;
    let parameters = program.parameters();
    // An argument of the launch cannot be swept, or the launch would not fit.
    if let Some(name) = parameters
        .iter()
        .map(name_of)
        .find(|&name| sweep.constants.contains_key(name))
    {
        return Err(refusal(format!(
            "`{name}` is an argument of the launch, and only constants can be swept"
        )));
    }
    let stated = |rule| match must_agree {
        true => Rule::trusted(rule, job, parameters),
        false => rule.grid(job, parameters).map(|_| rule),
    };
    let rule = match &sweep.grid {
        Some(formula) => stated(Rule::Formula(formula))?,
        None => stated(Rule::File).or_else(|why| Rule::Inferred.trusted(job, parameters).or(Err(why)))?,
    };
    for same_constants in configurations.chunk_by_mut(|a, b| a.constants == b.constants) {
        let mut varied = job.clone();
        same_constants[0].apply(&mut varied);
        let grid = rule.grid(&varied, parameters)?;
        same_constants
            .iter_mut()
            .for_each(|configuration| configuration.grid = grid);
    }
    Ok(configurations)
}

/// How the grid follows from the constants.
#[derive(Clone, Copy)]
enum Rule<'a> {
    Formula(&'a str),
    /// As the file's own launch computes it.
    File,
    /// From the kernel's index arithmetic.
    Inferred,
}

impl Rule<'_> {
    /// This rule, if it gives the grid of the job as it is.
    fn trusted(self, job: &Job, parameters: &[Parameter]) -> Result<Self, JobError> {
        let own = self.grid(job, parameters)?;
        let launched = job.launch.grid;
        if own == launched {
            return Ok(self);
        }
        let origin = match self {
            Self::Formula(_) => "the formula",
            Self::File => "the file's launch",
            Self::Inferred => "the index arithmetic",
        };
        Err(refusal(format!(
            "{origin} gives the grid {own:?} for the kernel as it is, but the launch has {launched:?}; make them agree"
        )))
    }

    fn grid(self, job: &Job, parameters: &[Parameter]) -> Result<[u32; 3], JobError> {
        let source = python(job)?;
        let args = flatten(&bind::Parameter::all(parameters), &job.launch)?;
        let computed = |formula| python_grid(source.text, &source.options, formula, &integers(parameters, &args));
        match self {
            Self::Formula(formula) => computed(Some(formula))
                .map_err(|why| refusal(format!("the grid `{formula}` cannot be computed: {why}"))),
            Self::File => computed(None).map_err(|why| {
                refusal(format!(
                    "the grid cannot be computed from the file: {why}. Give it as a formula, such as `cdiv(n, BLOCK)`"
                ))
            }),
            // A configuration that does not compile says so in its own row.
            Self::Inferred => {
                Ok(infer_grid(source.text, &source.options, &sizes(&args, &job.launch)).unwrap_or(job.launch.grid))
            }
        }
    }
}

fn refusal(message: String) -> JobError {
    JobError::new(ErrorKind::Launch, message)
}

fn python(job: &Job) -> Result<Source<'_>, JobError> {
    let source = Source::of(job, None)?.filter(|source| source.options.language == Language::Python);
    source.ok_or_else(|| refusal("only a Python kernel has constants to sweep".into()))
}

fn name_of(parameter: &Parameter) -> &str {
    parameter.name.trim_start_matches('%')
}

/// The launch's whole numbers, by their parameters' names.
fn integers(parameters: &[Parameter], args: &[FlatArg]) -> BTreeMap<String, i128> {
    let named = parameters
        .iter()
        .zip(args)
        .filter_map(|(parameter, arg)| match arg.value {
            Value::Number(number) => Some((name_of(parameter).to_owned(), number.to_integer()?)),
            Value::Pointer { .. } => None,
        });
    named.collect()
}

/// For each argument: an integer's value, or the elements of a buffer from its pointer on.
fn sizes(args: &[FlatArg], launch: &Launch) -> Vec<Option<i64>> {
    let size = |arg: &FlatArg| match arg.value {
        Value::Number(number) => number.to_integer()?.try_into().ok(),
        Value::Pointer { buffer, offset } => launch.buffers.get(buffer)?.len.checked_sub(offset)?.try_into().ok(),
    };
    args.iter().map(size).collect()
}
