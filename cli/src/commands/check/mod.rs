//! `tilescope check`: finds the files, checks each kernel of each, and reports.

mod discover;
mod editor;
mod fix;
mod formats;
mod kernels;
mod levels;
mod recorded;
mod settings;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use tilescope_core::{Language, Severity};

use self::discover::Found;
pub(crate) use self::editor::{Report, open_file};
use self::formats::Format;
use self::kernels::{Checked, Finding};
use self::recorded::Recordings;
use self::settings::Settings;
use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{output, render, trace};

/// As much as the main thread has, which the compiler's limits on nesting are set for.
pub(crate) const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Triton IR, Python, a notebook or a trace, a folder to search for them, or - for standard input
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

/// One file, or one case's folder, with all that bears on its check.
struct Job<'a> {
    path: PathBuf,
    settings: &'a Settings,
    /// Those among the paths that are checked.
    recordings: &'a Recordings,
    /// As in [`Found`].
    is_named: bool,
}

/// The settings of each [scope](Settings::scope_of) that has been met.
type Scopes = BTreeMap<Option<PathBuf>, Settings>;

fn settings_for<'s>(path: &Path, scopes: &'s mut Scopes) -> Outcome<&'s Settings> {
    Ok(match scopes.entry(Settings::scope_of(path)) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(Settings::nearest(path)?),
    })
}

/// Each file once, however many of the paths lead to it.
fn find_files(args: &Args, scopes: &mut Scopes, failures: &mut Vec<(PathBuf, Failure)>) -> Outcome<Vec<Found>> {
    let mut files = Vec::new();
    let mut seen = BTreeSet::new();
    for path in &args.paths {
        let settings = settings_for(path, scopes)?;
        let found = discover::find(path, settings, args.flags.kernel.as_deref()).unwrap_or_else(|failure| {
            failures.push((path.clone(), failure));
            Vec::new()
        });
        let scope = Settings::scope_of(path);
        for file in found {
            let absolute = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
            // A project inside the one that was named has exclusions of its own.
            let own = settings_for(&file.path, scopes)?;
            let is_excluded = Settings::scope_of(&file.path) != scope && own.excludes(&absolute);
            if !is_excluded && seen.insert(absolute) {
                files.push(file);
            }
        }
    }
    Ok(files)
}

pub(crate) fn check(args: &Args) -> Outcome {
    let mut scopes = Scopes::new();
    let mut failures = Vec::new();
    let found = find_files(args, &mut scopes, &mut failures)?;
    let mut recordings = Recordings::default();
    let mut readable = Vec::new();
    for file in found {
        match recordings.add(&file.path) {
            Ok(()) => readable.push(file),
            Err(failure) => failures.push((file.path, failure)),
        }
    }
    let defaults = Settings::default();
    let mut jobs = Vec::new();
    for Found { path, is_named } in readable {
        jobs.push(Job {
            settings: scopes.get(&Settings::scope_of(&path)).unwrap_or(&defaults),
            path,
            recordings: &recordings,
            is_named,
        });
    }

    let mut files = Vec::new();
    for (job, outcome) in jobs.iter().zip(on_every_core(&jobs, |job| check_file(job, args))) {
        match outcome {
            Ok(checked) => files.extend(checked),
            Err(usage @ Failure::Usage(_)) => return Err(usage),
            // One file's failure must not hide what the others have to say.
            Err(failure) => failures.push((job.path.clone(), failure)),
        }
    }
    drop_repeats_between_files(&mut files);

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

/// A trace gives one result for each of its builds.
fn check_file(job: &Job, args: &Args) -> Outcome<Vec<Checked>> {
    if trace::has_its_name(&job.path) {
        let builds = trace::kernels(&job.path, args.flags.kernel.as_deref())?;
        let check = |build| kernels::check(job, args, Input::traced(&job.path, build, &args.flags, None)?);
        return builds.into_iter().map(check).collect();
    }
    let checked = kernels::check(job, args, Input::load(&job.path, &args.flags, None)?)?;
    if args.fix || args.diff {
        Ok(vec![fix::fix(job, args, checked)?])
    } else {
        Ok(vec![checked])
    }
}

/// Several files meet one error in a module that they import, and several builds of a kernel one warning in its Python.
fn drop_repeats_between_files(files: &mut [Checked]) {
    let mut seen = HashSet::new();
    for file in files {
        let is_python = file.input.options.language == Language::Python;
        file.findings.retain(|Finding { diagnostic, .. }| {
            let may_repeat = is_python || (diagnostic.kind.is_some() && diagnostic.severity != Severity::Remark);
            let place = diagnostic.location.clone().filter(|_| may_repeat);
            place.is_none_or(|place| seen.insert((place, diagnostic.message.clone())))
        });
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
