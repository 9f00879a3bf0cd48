//! Checks each kernel of one file, and sets aside those whose errors may not be the file's.

use std::collections::{BTreeMap, BTreeSet};

use tilescope_core::{
    Diagnostic, Kernel, Language, Options, Severity, Target, autotune_configs, check_configs, check_each_part, compile,
    verify_diagnostics,
};
use tilescope_project::{
    ir_kernel_name, launched_names, place_in_notebook, qualify_guessed_warnings, set_aside_doubtful_errors,
};

use super::{Args, Job, levels};
use crate::failure::Outcome;
use crate::input::Input;
use crate::package::Package;
use crate::python_files::PythonFiles;
use crate::{python_source, trace};

pub(super) struct Checked {
    /// Of the file that holds the input.
    pub(super) path: String,
    pub(super) input: Input,
    /// How many were checked.
    pub(super) kernels: usize,
    pub(super) findings: Vec<Finding>,
    pub(super) skipped: Vec<Skipped>,
    /// With `--diff`, what `--fix` would change.
    pub(super) diff: Option<String>,
    /// With `inspect`, the first compilation of each kernel, by its name.
    pub(super) inspected: BTreeMap<String, (Options, Option<Kernel>)>,
}

pub(super) struct Finding {
    /// Absent if the file has none that can be named.
    pub(super) kernel: Option<String>,
    pub(super) diagnostic: Diagnostic,
}

pub(super) struct Skipped {
    pub(super) kernel: String,
    pub(super) why: String,
}

pub(super) fn check(job: &Job, args: &Args, mut input: Input) -> Outcome<Checked> {
    input.options.python.skip_broken = true;
    let syntax_errors = input.options.python_syntax_errors(&input.text);
    let mut checked = Checked {
        path: if trace::has_its_name(&job.path) {
            job.path.display().to_string()
        } else {
            input.name.clone()
        },
        input,
        kernels: 0,
        findings: Vec::new(),
        skipped: Vec::new(),
        diff: None,
        inspected: BTreeMap::new(),
    };
    checked.findings.extend(syntax_errors.iter().map(|error| Finding {
        kernel: None,
        diagnostic: error.clone(),
    }));
    for kernel in kernels_of(job, &checked.input) {
        checked.add_kernel(job, args, kernel, &syntax_errors)?;
    }
    checked.settle_findings(job, args);
    checked.place_in_imports(job, args);
    Ok(checked)
}

/// `None` leaves the choice to the compiler, which says what is wrong if there is nothing to choose.
fn kernels_of(job: &Job, input: &Input) -> Vec<Option<String>> {
    let chosen = &input.options.python.specialization;
    if input.options.language != Language::Python {
        return vec![ir_kernel_name(&input.text)];
    }
    let Some(mut names) = input.options.python_kernel_names(&input.text) else {
        return vec![None];
    };
    if job.is_named {
        // Arguments are those of one kernel, even where they do not name it.
        let has_arguments = !chosen.signature.is_empty() || !chosen.constants.is_empty();
        if chosen.kernel.is_some() || chosen.divisible_by_16.is_some() || has_arguments || names.is_empty() {
            return vec![input.options.python_kernel(&input.text).map(|kernel| kernel.name)];
        }
    }
    if let Some(chosen) = &chosen.kernel {
        names.retain(|name| name == chosen || name.split('@').next() == Some(chosen));
    } else if !job.is_named
        && let Some(package) = Package::around(&job.path)
    {
        let launched = BTreeSet::from_iter(launched_names(&input.text));
        names.retain(|name| launched.contains(name.as_str()) || !package.uses().is_helper(name));
    }
    names.into_iter().map(Some).collect()
}

/// A flag, Triton's cache, Inductor and TritonGPU IR each settle the target. Otherwise the settings may list several.
fn targets_of(job: &Job, input: &Input) -> Vec<Option<Target>> {
    let is_settled = input.options.target.is_some() || input.text.contains("ttg.target");
    if is_settled || job.settings.targets.is_empty() {
        vec![input.options.target]
    } else {
        job.settings.targets.iter().copied().map(Some).collect()
    }
}

/// Gives `options` the kernel's arguments and its imports. Says whether its autotuner is left to choose a config.
fn prepare(job: &Job, args: &Args, text: &str, kernel: &str, options: &mut Options) -> Outcome<bool> {
    let given = &mut options.python.specialization;
    if given.kernel.as_deref() != Some(kernel) {
        given.launchers.clear();
    }
    given.kernel = Some(kernel.to_owned());
    job.settings.supply(kernel, given);
    let by_user = given.clone();
    if !job.recordings.supply(text, options) {
        job.settings.recordings.supply(text, options);
    }
    python_source::load_imports(&job.path, text, &args.flags.python_path, options)?;

    if by_user.config.is_some() || args.flags.chooses_a_config() || !text.contains("autotune") {
        return Ok(false);
    }
    // Where the configs cannot be read, checking them says so.
    Ok(autotune_configs(text, options).map_or(true, |configs| {
        let mut tuned = configs.iter().flat_map(|config| config.constants.keys());
        configs.len() > 1 && !tuned.any(|name| by_user.constants.contains_key(name))
    }))
}

/// Puts the fit of every config in place of that of the one that was compiled, unless the kernel has other errors.
fn add_configs(text: &str, options: &Options, found: &mut Vec<Diagnostic>) {
    let is_about_fit = |each: &Diagnostic| ["triton-out-of-resources", "shared-memory-limit"].contains(&&*each.code);
    if found
        .iter()
        .any(|each| each.severity == Severity::Error && !is_about_fit(each))
    {
        return;
    }
    let of_configs = check_configs(text, options);
    if of_configs.iter().any(is_about_fit) {
        found.retain(|each| !is_about_fit(each));
    }
    found.extend(of_configs);
}

impl Checked {
    /// Lets the errors in imported modules be shown in their own files.
    fn place_in_imports(&mut self, job: &Job, args: &Args) {
        let mut shown = BTreeMap::new();
        for location in self
            .findings
            .iter_mut()
            .filter_map(|finding| finding.diagnostic.location.as_mut())
        {
            if let Some(text) = self.input.options.python.files.get(&location.file)
                && let Some(path) = python_source::imported_path(&job.path, &args.flags.python_path, &location.file)
            {
                shown.insert(path.clone(), text.clone());
                location.file = path;
            }
        }
        if !shown.is_empty() {
            self.input.python_files = PythonFiles::imported(shown);
        }
    }

    fn add_kernel(&mut self, job: &Job, args: &Args, kernel: Option<String>, syntax_errors: &[Diagnostic]) -> Outcome {
        let text = &self.input.text;
        let targets = targets_of(job, &self.input);
        let mut reasons = Vec::new();
        for &target in &targets {
            let mut options = self.input.options.clone();
            options.target = target;
            let mut is_tuned = false;
            if let Some(name) = kernel.as_ref().filter(|_| options.language == Language::Python) {
                is_tuned = prepare(job, args, text, name, &mut options)?;
                // The next kernel mostly imports the same.
                self.input.options.python.files.clone_from(&options.python.files);
            }
            let mut diagnostics = if args.split_input_file {
                check_each_part(text, |part| compile(part, &options).diagnostics)
            } else {
                let mut compilation = compile(text, &options);
                let is_the_files = |found: &Diagnostic| syntax_errors.iter().any(|error| error.span == found.span);
                compilation.diagnostics.retain(|found| !is_the_files(found));
                if compilation.kernel.is_none() && !compilation.has_errors() {
                    reasons.push("a statement that it needs has a syntax error".into());
                }
                if let Some(name) = kernel.clone().filter(|_| options.inspect) {
                    self.inspected
                        .entry(name)
                        .or_insert((options.clone(), compilation.kernel));
                }
                compilation.diagnostics
            };
            if is_tuned {
                add_configs(text, &options, &mut diagnostics);
            }
            let named_target = target.filter(|_| targets.len() > 1);
            if !args.verify_diagnostics
                && let Some(why) = set_aside_doubtful_errors(text, &options, job.is_named, &mut diagnostics)
            {
                reasons.push(named_target.map_or(why.clone(), |target| format!("for {target}, {why}")));
            }
            qualify_guessed_warnings(&mut diagnostics);
            for mut diagnostic in diagnostics {
                diagnostic
                    .notes
                    .extend(named_target.map(|target| format!("found when compiling for {target}")));
                let kernel = kernel.clone();
                self.findings.push(Finding { kernel, diagnostic });
            }
        }
        match reasons.into_iter().next() {
            Some(why) => self.skipped.push(Skipped {
                kernel: kernel.unwrap_or_else(|| "?".into()),
                why,
            }),
            None => self.kernels += 1,
        }
        Ok(())
    }

    /// Gives each finding its level, and drops the repeats that kernels with one helper, or several targets, make.
    fn settle_findings(&mut self, job: &Job, args: &Args) {
        let text = &self.input.text;
        let mut seen = BTreeSet::new();
        let mut findings = Vec::new();
        for Finding { kernel, diagnostic } in std::mem::take(&mut self.findings) {
            // Pipelining and unrolling make several ops of one place in the Python, and one remark does for them all.
            let place = match &diagnostic.location {
                Some(location) if diagnostic.kind.is_some() => location.to_string(),
                _ => format!("{:?}", diagnostic.span),
            };
            let is_new = seen.insert((place, diagnostic.code.clone(), diagnostic.message.clone()));
            if (is_new || args.verify_diagnostics)
                && let Some(diagnostic) = levels::apply(diagnostic, text, args, job.settings)
            {
                findings.push(Finding { kernel, diagnostic });
            }
        }
        if args.verify_diagnostics {
            let found = Vec::from_iter(findings.drain(..).map(|finding| finding.diagnostic));
            for diagnostic in verify_diagnostics(text, &found) {
                findings.push(Finding {
                    kernel: None,
                    diagnostic,
                });
            }
        }
        findings.retain(|finding| !args.quiet || finding.diagnostic.severity != Severity::Remark);
        if python_source::is_notebook(&job.path) {
            for Finding { diagnostic, .. } in &mut findings {
                let place = place_in_notebook(text, diagnostic.span.start);
                diagnostic.notes.extend(place.map(|place| format!("in {place}")));
            }
        }
        self.findings = findings;
    }
}
