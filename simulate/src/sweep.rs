//! The jobs of a sweep. A block size changes the grid, so each combination of constants gets its own.

use std::collections::BTreeMap;

use tilescope_core::{Language, Program, python_grid};
use tilescope_protocol::{Arg, Configuration, ErrorKind, Job, JobError, Sweep};

use crate::source::Source;

/// Every configuration of `sweep`, with its grid. A rule for the grid is trusted only if it gives the job's own.
pub fn plan_sweep(job: &Job, sweep: &Sweep) -> Result<Vec<Configuration>, JobError> {
    let mut configurations = sweep.combinations(job)?;
    if sweep.constants.values().all(Vec::is_empty) {
        return Ok(configurations);
    }
    let (rule, arguments) = (sweep.grid.as_deref(), integer_arguments(job, sweep)?);
    let (own, launched) = (grid(job, rule, &arguments)?, job.launch.grid);
    if own != launched {
        let origin = if rule.is_some() { "the formula" } else { "the file's launch" };
        return Err(refusal(format!(
            "{origin} gives the grid {own:?} for the kernel as it is, but the launch has {launched:?}; make them agree"
        )));
    }
    let mut varied = job.clone();
    for same_constants in configurations.chunk_by_mut(|a, b| a.constants == b.constants) {
        same_constants[0].apply(&mut varied);
        let grid = grid(&varied, rule, &arguments)?;
        same_constants.iter_mut().for_each(|configuration| configuration.grid = grid);
    }
    Ok(configurations)
}

fn refusal(message: String) -> JobError {
    JobError::new(ErrorKind::Launch, message)
}

fn python(job: &Job) -> Result<Source<'_>, JobError> {
    let source = Source::of(job, None)?.filter(|source| source.options.language == Language::Python);
    source.ok_or_else(|| refusal("only a Python kernel has constants to sweep".into()))
}

/// The launch's whole numbers, by their parameters' names. None of them may be swept, or the launch would not fit.
fn integer_arguments(job: &Job, sweep: &Sweep) -> Result<BTreeMap<String, i128>, JobError> {
    let source = python(job)?;
    let program = Program::parse(source.text, &source.options).map_err(|errors| source.refusal(&errors))?;
    let mut integers = BTreeMap::new();
    for (parameter, argument) in program.parameters().iter().zip(&job.launch.args) {
        let name = parameter.name.trim_start_matches('%');
        if sweep.constants.contains_key(name) {
            return Err(refusal(format!("`{name}` is an argument of the launch, and only constants can be swept")));
        }
        if let Arg::Number(number) = argument {
            integers.extend(number.to_integer().map(|value| (name.to_owned(), value)));
        }
    }
    Ok(integers)
}

fn grid(job: &Job, formula: Option<&str>, arguments: &BTreeMap<String, i128>) -> Result<[u32; 3], JobError> {
    let source = python(job)?;
    python_grid(source.text, &source.options, formula, arguments).map_err(|why| {
        refusal(match formula {
            Some(formula) => format!("the grid `{formula}` cannot be computed: {why}"),
            None => format!(
                "the grid cannot be computed from the file: {why}. Give it as a formula, such as `cdiv(n, BLOCK)`"
            ),
        })
    })
}
