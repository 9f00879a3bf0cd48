//! `tilescope sweep`: one job for each combination of options and constants, each printed as it ends.

use std::collections::BTreeSet;

use indicatif::ProgressBar;
use serde_json::{Value, json};
use tilescope_protocol::{Configuration, JobError, Judge, Objection, RunReport, Sweep, Timing, Trial, Verdict};

use super::forecast::forecast;
use super::run::JobArgs;
use crate::devices::DeviceName;
use crate::failure::{Failure, Outcome};
use crate::input::{self, Flags, Input};
use crate::{output, render};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("of_constants").multiple(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// For Python: try each of the kernel's own triton.autotune configs
    #[arg(long, group = "of_constants")]
    autotune: bool,
    /// The warp counts to try
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = input::warps)]
    warps: Vec<u32>,
    /// The stage counts to try
    #[arg(long, value_name = "N,..", value_delimiter = ',')]
    stages: Vec<u32>,
    /// The matrix instruction sizes to try
    #[arg(long, value_name = "SIZE,..", value_delimiter = ',', value_parser = input::size_parser())]
    sizes: Vec<u32>,
    /// For Python: a constexpr and its values to try, such as BLOCK=64,128. May be given for several
    #[arg(long = "constant", value_name = "NAME=VALUE,..", value_parser = constant, group = "of_constants")]
    constants: Vec<(String, Vec<Value>)>,
    /// The grid as a formula of the kernel's parameters, such as 'cdiv(n, BLOCK)' [default: as the file launches it, or inferred]
    #[arg(long, value_name = "FORMULA", requires = "of_constants")]
    grid: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

fn constant(text: &str) -> Result<(String, Vec<Value>), &'static str> {
    let given = text
        .split_once('=')
        .map(|(name, values)| (name.trim().to_owned(), Sweep::read_values(values)));
    given
        .filter(|(_, values)| !values.is_empty())
        .ok_or("write a name and its values, such as BLOCK=64,128")
}

impl Args {
    fn sweep(&self) -> Outcome<Sweep> {
        let num_warps = self.warps.clone();
        let num_stages = self.stages.clone();
        let matrix_instr_size = self.sizes.clone();
        let mut sweep = Sweep {
            autotune: self.autotune,
            num_warps,
            num_stages,
            matrix_instr_size,
            grid: self.grid.clone(),
            ..Sweep::default()
        };
        for (name, values) in &self.constants {
            sweep
                .constants
                .entry(name.clone())
                .or_default()
                .extend_from_slice(values);
        }
        if sweep == Sweep::default() && !matches!(self.job.device, DeviceName::Model(_)) {
            return Err(Failure::Usage(
                "name the values to try, with --autotune, --warps, --stages, --sizes or --constant".into(),
            ));
        }
        Ok(sweep)
    }
}

pub(crate) fn sweep(args: &Args) -> Outcome {
    let refuse = |error: JobError| Failure::Error(error.message);
    let sweep = args.sweep()?;
    let loaded = args.job.load(&args.flags)?;
    if let DeviceName::Model(card) = args.job.device {
        if args.job.check {
            return Err(Failure::Usage(
                "the model runs nothing, so it has nothing to --check".into(),
            ));
        }
        if let Some(target) = args.flags.target.filter(|&target| target != card.target()) {
            return Err(Failure::Usage(format!(
                "the {} is {}, not {target}",
                card.title(),
                card.target()
            )));
        }
        return forecast(&loaded, &sweep, card, args.job.json);
    }
    let mut job = loaded.job.clone();
    job.digest = true;
    let configurations = tilescope_simulate::plan_sweep(&job, &sweep).map_err(refuse)?;
    let device = args.job.device.connect().map_err(refuse)?;
    let mut judge = Judge::new(&sweep, loaded.run(&device, &Judge::reference_job(&job)))
        .map_err(|error| Failure::Error(error.to_string()))?;

    let progress = ProgressBar::new(configurations.len() as u64);
    progress.tick();
    let mut trials = Vec::new();
    let mut said = BTreeSet::new();
    for configuration in configurations {
        configuration.apply(&mut job);
        let trial = judge.trial(loaded.run(&device, &job));
        progress.suspend(|| {
            remarks(&loaded.input, &trial)
                .into_iter()
                .filter(|text| said.insert(text.clone()))
                .for_each(output::say);
            match args.job.json {
                true => output::print_json(&as_json(&configuration, &trial)),
                false => output::print_line(format!(
                    "{:36} {}",
                    label(&configuration),
                    outcome(&trial) + &tritons_time(&trial)
                )),
            }
        })?;
        progress.inc(1);
        if trial.ends_sweep() {
            progress.finish_and_clear();
            return Err(Failure::Error(
                "the sweep stopped before its end, so it names no fastest".into(),
            ));
        }
        trials.push((label(&configuration), trial));
    }
    progress.finish_and_clear();
    if !args.job.json {
        output::print(conclusion(
            trials
                .iter()
                .filter_map(|(label, trial)| Some((&**label, trial.timing()?)))
                .collect(),
        ))?;
    }
    let any_ran = trials.iter().any(|(_, trial)| trial.result.is_ok());
    Failure::unless(any_ran && trials.iter().all(|(_, trial)| trial.objection.is_none()))
}

/// A run's warnings and notes, which are mostly the same for every configuration.
fn remarks(input: &Input, trial: &Trial) -> Vec<String> {
    let Ok(report) = &trial.result else { return Vec::new() };
    let warnings = report
        .warnings
        .iter()
        .map(|warning| render::job_warning(input.source(), warning));
    warnings
        .chain(report.notes.iter().map(|note| render::note(note)))
        .collect()
}

fn as_json(configuration: &Configuration, trial: &Trial) -> Value {
    let mut line = json!(configuration);
    match &trial.result {
        Ok(report) => line["report"] = json!(report),
        Err(error) => line["error"] = json!(error),
    }
    match &trial.objection {
        Some(Objection::OtherWork(difference)) => line["other_work"] = json!(difference),
        Some(Objection::NotCompared(buffer)) => line["not_compared"] = json!(buffer),
        Some(Objection::Wrong(_)) | None => {}
    }
    line
}

fn label(configuration: &Configuration) -> String {
    let options = &configuration.options;
    let all = [
        ("num-warps", options.num_warps),
        ("num-stages", options.num_stages),
        ("matrix-instr-size", options.matrix_instr_size),
    ];
    let flags = all
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name} {}", value?)));
    configuration
        .describe_constants()
        .into_iter()
        .chain(flags)
        .collect::<Vec<_>>()
        .join(" ")
}

fn outcome(trial: &Trial) -> String {
    match &trial.result {
        Err(error) => format!("error: {error}"),
        Ok(_) if let Some(objection) = &trial.objection => objection.to_string(),
        Ok(RunReport {
            timing: Some(timing),
            resources: Some(used),
            ..
        }) => format!(
            "{:10.2} µs  {:3} registers  {:4} bytes spilled  {:6} bytes shared",
            timing.median_us, used.registers, used.spill_bytes, used.shared_bytes
        ),
        Ok(report) => format!("ran in {}, which gives no timing", report.device.name),
    }
}

fn tritons_time(trial: &Trial) -> String {
    let timing = || trial.result.as_ref().ok()?.triton.as_ref()?.timing.as_ref();
    timing().map_or(String::new(), |timing| format!("  Triton: {:.2} µs", timing.median_us))
}

/// The fastest, and those that cannot be told from it.
fn conclusion(mut timings: Vec<(&str, &Timing)>) -> String {
    timings.sort_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us));
    let Some(((best, best_timing), rest)) = timings.split_first() else {
        return String::new();
    };
    let ties = rest
        .iter()
        .filter(|(_, timing)| timing.compare(best_timing) == Verdict::TooCloseToCall);
    let mut text = format!("fastest: {best} ({:.2} µs)\n", best_timing.median_us);
    text.extend(ties.map(|(label, timing)| format!("too close to call: {label} ({:.2} µs)\n", timing.median_us)));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conclusion_names_the_fastest_and_its_ties() {
        let timings = [150.0, 100.5, 100.0].map(|time| Timing::from_samples(vec![time]).unwrap());
        assert_eq!(
            conclusion(
                ["--num-warps 2", "--num-warps 4", "--num-warps 8"]
                    .into_iter()
                    .zip(&timings)
                    .collect()
            ),
            "fastest: --num-warps 8 (100.00 µs)\ntoo close to call: --num-warps 4 (100.50 µs)\n"
        );
    }
}
