//! `tilescope sweep`: one job for each combination of options and constants, each printed as it ends.

use indicatif::ProgressBar;
use serde_json::{Value, json};
use tilescope_protocol::{Configuration, ErrorKind, Job, JobError, RunReport, Sweep, Timing, Verdict};

use super::run::JobArgs;
use crate::failure::{Failure, Outcome};
use crate::input::{self, Flags};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    job: JobArgs,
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
    #[arg(long = "constant", value_name = "NAME=VALUE,..", value_parser = constant)]
    constants: Vec<(String, Vec<Value>)>,
    /// The grid as a formula of the kernel's parameters, such as 'cdiv(n, BLOCK)' [default: the file's own launch]
    #[arg(long, value_name = "FORMULA", requires = "constants")]
    grid: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

fn constant(text: &str) -> Result<(String, Vec<Value>), &'static str> {
    let given = text.split_once('=').map(|(name, values)| (name.trim().to_owned(), Sweep::read_values(values)));
    given.filter(|(_, values)| !values.is_empty()).ok_or("write a name and its values, such as BLOCK=64,128")
}

impl Args {
    fn sweep(&self) -> Outcome<Sweep> {
        let (num_warps, num_stages, matrix_instr_size) = (self.warps.clone(), self.stages.clone(), self.sizes.clone());
        let mut sweep = Sweep { num_warps, num_stages, matrix_instr_size, grid: self.grid.clone(), ..Sweep::default() };
        for (name, values) in &self.constants {
            sweep.constants.entry(name.clone()).or_default().extend_from_slice(values);
        }
        if sweep == Sweep::default() {
            return Err(Failure::Usage("name the values to try, with --warps, --stages, --sizes or --constant".into()));
        }
        Ok(sweep)
    }
}

pub(crate) fn sweep(args: &Args) -> Outcome {
    let (sweep, refuse) = (args.sweep()?, |error: JobError| Failure::Error(error.message));
    let (_, mut job) = args.job.load(&args.flags)?;
    let configurations = tilescope_simulate::plan_sweep(&job, &sweep).map_err(refuse)?;
    let device = args.job.device.connect().map_err(refuse)?;
    let reference = (!sweep.constants.is_empty()).then(|| device.run(&untimed(&job))).transpose();
    let reference = reference.map_err(|error| Failure::Error(format!("the kernel as it is does not run: {error}")))?;

    let progress = ProgressBar::new(configurations.len() as u64);
    progress.tick();
    let (mut timings, mut any_ran, mut all_right) = (Vec::new(), false, true);
    for configuration in configurations {
        configuration.apply(&mut job);
        let result = device.run(&job);
        let other_work = result.as_ref().ok().zip(reference.as_ref()).and_then(|(ours, own)| ours.other_work_than(own));
        progress.suspend(|| match args.job.json {
            true => output::print_json(&as_json(&configuration, &result, other_work.as_deref())),
            false => {
                output::print_line(format!("{:36} {}", label(&configuration), outcome(&result, other_work.as_deref())))
            }
        })?;
        progress.inc(1);
        match result {
            Ok(report) if is_wrong(&report) || other_work.is_some() => all_right = false,
            Ok(report) => {
                any_ran = true;
                timings.extend(report.timing.map(|timing| (label(&configuration), timing)));
            }
            // The rest would only meet the same end.
            Err(error) if matches!(error.kind, ErrorKind::Cancelled | ErrorKind::Device) => {
                all_right = false;
                break;
            }
            Err(_) => {}
        }
    }
    progress.finish_and_clear();
    if !args.job.json {
        output::print(conclusion(timings))?;
    }
    Failure::unless(any_ran && all_right)
}

fn is_wrong(report: &RunReport) -> bool {
    report.check.as_ref().is_some_and(|check| check.agrees == Some(false))
}

fn untimed(job: &Job) -> Job {
    let mut job = job.clone();
    (job.time, job.check) = (false, false);
    job
}

fn as_json(configuration: &Configuration, result: &Result<RunReport, JobError>, other_work: Option<&str>) -> Value {
    let mut line = json!(configuration);
    match result {
        Ok(report) => line["report"] = json!(report),
        Err(error) => line["error"] = json!(error),
    }
    if let Some(difference) = other_work {
        line["other_work"] = difference.into();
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
    let flags = all.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?)));
    configuration.describe_constants().into_iter().chain(flags).collect::<Vec<_>>().join(" ")
}

fn outcome(result: &Result<RunReport, JobError>, other_work: Option<&str>) -> String {
    match result {
        Err(error) => format!("error: {error}"),
        Ok(_) if let Some(difference) = other_work => format!("other work: {difference}"),
        Ok(report @ RunReport { check: Some(check), .. }) if is_wrong(report) => format!("wrong: {}", check.message),
        Ok(RunReport { timing: Some(timing), resources: Some(used), .. }) => format!(
            "{:10.2} µs  {:3} registers  {:4} bytes spilled  {:6} bytes shared",
            timing.median_us, used.registers, used.spill_bytes, used.shared_bytes
        ),
        Ok(report) => format!("ran in {}, which gives no timing", report.device.name),
    }
}

/// The fastest, and those that cannot be told from it.
fn conclusion(mut timings: Vec<(String, Timing)>) -> String {
    timings.sort_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us));
    let Some(((best, best_timing), rest)) = timings.split_first() else { return String::new() };
    let ties = rest.iter().filter(|(_, timing)| timing.compare(best_timing) == Verdict::TooCloseToCall);
    let mut text = format!("fastest: {best} ({:.2} µs)\n", best_timing.median_us);
    text.extend(ties.map(|(label, timing)| format!("too close to call: {label} ({:.2} µs)\n", timing.median_us)));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conclusion_names_the_fastest_and_its_ties() {
        let timed = |(warps, time)| (format!("--num-warps {warps}"), Timing::from_samples(vec![time]).unwrap());
        assert_eq!(
            conclusion([(2, 150.0), (4, 100.5), (8, 100.0)].map(timed).to_vec()),
            "fastest: --num-warps 8 (100.00 µs)\ntoo close to call: --num-warps 4 (100.50 µs)\n"
        );
    }
}
