//! `tilescope check`: finds the files, checks each kernel of each, and reports.

mod discover;
mod editor;
mod fix;
mod formats;
mod kernels;
mod levels;
mod settings;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use tilescope_core::Severity;

use self::discover::Job;
pub(crate) use self::editor::{Report, open_file};
use self::formats::Format;
use self::kernels::Checked;
use self::settings::Settings;
use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{output, render};

/// As much as the main thread has, which the compiler's limits on nesting are set for.
pub(crate) const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Triton IR, Python or a notebook, a folder to search for them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make this code an error; `warnings` means every warning
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = levels::code)]
    deny: Vec<String>,
    /// Leave out this code's warnings and remarks; `warnings` means every warning
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = levels::code)]
    allow: Vec<String>,
    /// How to print the diagnostics; all but text go to standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Apply the fixes that cannot change a right result
    #[arg(long, conflicts_with_all = ["diff", "split_input_file", "verify_diagnostics"])]
    fix: bool,
    /// Print what --fix would change, and fail if that is anything
    #[arg(long, conflicts_with_all = ["format", "split_input_file", "verify_diagnostics"])]
    diff: bool,
    /// Check each part between `// -----` lines on its own
    #[arg(long)]
    split_input_file: bool,
    /// Pass only if the diagnostics are those that the file's `expected-*` comments describe
    #[arg(long)]
    verify_diagnostics: bool,
    /// Leave out the remarks
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn check(args: &Args) -> Outcome {
    let settings = args.paths.iter().map(|path| Settings::nearest(path));
    let settings: Vec<Settings> = settings.collect::<Outcome<_>>()?;
    let mut jobs = Vec::new();
    let mut failures = Vec::new();
    for (path, settings) in args.paths.iter().zip(&settings) {
        match discover::jobs(path, settings, args.flags.kernel.as_deref()) {
            Ok(found) => jobs.extend(found),
            Err(failure) => failures.push((path.clone(), failure)),
        }
    }
    let mut seen = BTreeSet::new();
    jobs.retain(|job| seen.insert(job.path.canonicalize().unwrap_or_else(|_| job.path.clone())));

    let mut files = Vec::new();
    for (job, outcome) in jobs.iter().zip(on_every_core(&jobs, |job| check_file(job, args))) {
        match outcome {
            Ok(checked) => files.push(checked),
            Err(usage @ Failure::Usage(_)) => return Err(usage),
            // One file's failure must not hide what the others have to say.
            Err(failure) => failures.push((job.path.clone(), failure)),
        }
    }

    for (_, failure) in &failures {
        output::say_failure(failure);
    }
    formats::print(args.format, &files, &failures)?;
    for diff in files.iter().filter_map(|file| file.diff.as_ref()) {
        output::print(diff)?;
    }
    if !args.verify_diagnostics {
        summarize(&files);
    }
    let passed = failures.is_empty() && count(&files, Severity::Error) == 0;
    if passed && files.iter().all(|file| file.kernels == 0 && file.skipped.is_empty()) {
        return Err(Failure::Error(match &args.flags.kernel {
            Some(name) => format!("found no kernel `{name}`"),
            None => "found no kernel: no .ttir file, and no Python with `@triton.jit`".into(),
        }));
    }
    Failure::unless(passed && files.iter().all(|file| file.diff.is_none()))
}

fn check_file(job: &Job, args: &Args) -> Outcome<Checked> {
    let checked = kernels::check(job, args, Input::load(&job.path, &args.flags, None)?)?;
    if args.fix || args.diff {
        fix::fix(job, args, checked)
    } else {
        Ok(checked)
    }
}

/// What `work` gives for each job, in the jobs' order.
fn on_every_core<J: Sync, T: Send>(jobs: &[J], work: impl Fn(&J) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { return done };
            done.push((index, work(job)));
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    let mut done = thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let start = |_| {
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, take_jobs)
                .ok()
        };
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let mut done = take_jobs();
        for other in others {
            done.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

fn count(files: &[Checked], severity: Severity) -> usize {
    let findings = files.iter().flat_map(|file| &file.findings);
    findings
        .filter(|finding| finding.diagnostic.severity == severity)
        .count()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn summarize(files: &[Checked]) {
    let mut skipped = 0;
    for file in files {
        for skip in &file.skipped {
            let place = &file.input.name;
            output::say(render::note(&format!(
                "skipped `{}` in {place}: {}",
                skip.kernel, skip.why
            )));
            skipped += 1;
        }
    }
    output::say(format!(
        "{} checked, {skipped} skipped: {}, {}",
        counted(files.iter().map(|file| file.kernels).sum(), "kernel"),
        counted(count(files, Severity::Error), "error"),
        counted(count(files, Severity::Warning), "warning"),
    ));
}
