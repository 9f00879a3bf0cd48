//! `tilescope sweep`: one job for each combination of options, each printed as it ends.

use indicatif::ProgressBar;
use serde_json::json;
use tilescope_protocol::{ErrorKind, JobError, JobOptions, RunReport, Sweep, Timing, Verdict};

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
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn sweep(args: &Args) -> Outcome {
    let sweep =
        Sweep { num_warps: args.warps.clone(), num_stages: args.stages.clone(), matrix_instr_size: args.sizes.clone() };
    if sweep == Sweep::default() {
        return Err(Failure::Usage("name the values to try, with --warps, --stages or --sizes".into()));
    }
    let (_, mut job) = args.job.load(&args.flags)?;
    let device = args.job.device.connect().map_err(|error| Failure::Error(error.message))?;
    let configurations = sweep.configurations(&job.options);

    let progress = ProgressBar::new(configurations.len() as u64);
    progress.tick();
    let (mut timings, mut any_ran, mut all_right) = (Vec::new(), false, true);
    for options in configurations {
        job.options = options.clone();
        let result = device.run(&job);
        progress.suspend(|| match &result {
            Ok(report) if args.job.json => output::print_json(&json!({"options": options, "report": report})),
            Err(error) if args.job.json => output::print_json(&json!({"options": options, "error": error})),
            _ => output::print_line(format!("{:36} {}", flags(&options), outcome(&result))),
        })?;
        progress.inc(1);
        match result {
            Ok(report) if is_wrong(&report) => all_right = false,
            Ok(report) => {
                any_ran = true;
                timings.extend(report.timing.map(|timing| (options, timing)));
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

fn flags(options: &JobOptions) -> String {
    let all = [
        ("num-warps", options.num_warps),
        ("num-stages", options.num_stages),
        ("matrix-instr-size", options.matrix_instr_size),
    ];
    all.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?))).collect::<Vec<_>>().join(" ")
}

fn outcome(result: &Result<RunReport, JobError>) -> String {
    match result {
        Err(error) => format!("error: {error}"),
        Ok(report @ RunReport { check: Some(check), .. }) if is_wrong(report) => format!("wrong: {}", check.message),
        Ok(RunReport { timing: Some(timing), resources: Some(used), .. }) => format!(
            "{:10.2} µs  {:3} registers  {:4} bytes spilled  {:6} bytes shared",
            timing.median_us, used.registers, used.spill_bytes, used.shared_bytes
        ),
        Ok(report) => format!("ran in {}, which gives no timing", report.device.name),
    }
}

/// The fastest, and those that cannot be told from it.
fn conclusion(mut timings: Vec<(JobOptions, Timing)>) -> String {
    timings.sort_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us));
    let Some(((best, best_timing), rest)) = timings.split_first() else { return String::new() };
    let ties = rest.iter().filter(|(_, timing)| timing.compare(best_timing) == Verdict::TooCloseToCall);
    let mut text = format!("fastest: {} ({:.2} µs)\n", flags(best), best_timing.median_us);
    text.extend(
        ties.map(|(options, timing)| format!("too close to call: {} ({:.2} µs)\n", flags(options), timing.median_us)),
    );
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conclusion_names_the_fastest_and_its_ties() {
        let timed = |(warps, time)| {
            (JobOptions { num_warps: Some(warps), ..JobOptions::default() }, Timing::from_samples(vec![time]).unwrap())
        };
        assert_eq!(
            conclusion([(2, 150.0), (4, 100.5), (8, 100.0)].map(timed).to_vec()),
            "fastest: --num-warps 8 (100.00 µs)\ntoo close to call: --num-warps 4 (100.50 µs)\n"
        );
    }
}
