//! Checks each kernel of one file, and sets aside those whose errors may not be the file's.

use std::collections::{BTreeMap, BTreeSet};

use tilescope_core::{
    Diagnostic, Kernel, Language, Options, Severity, Target, check_each_part, compile, verify_diagnostics,
};
use tilescope_project::{ir_kernel_name, place_in_notebook, set_aside_doubtful_errors};

use super::discover::Job;
use super::{Args, levels};
use crate::failure::Outcome;
use crate::input::Input;
use crate::python_source;

pub(super) struct Checked {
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
    let mut seen = BTreeSet::new();
    for kernel in kernels_of(job, &checked.input) {
        match kernel {
            Some(kernel) if !seen.insert(kernel.clone()) => checked.skipped.push(Skipped {
                kernel,
                why: "the file defines this name more than once, and one definition was checked".into(),
            }),
            kernel => checked.add_kernel(job, args, kernel, &syntax_errors)?,
        }
    }
    checked.settle_findings(job, args);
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
    names.retain(|name| chosen.kernel.as_ref().is_none_or(|chosen| chosen == name));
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

impl Checked {
    fn add_kernel(&mut self, job: &Job, args: &Args, kernel: Option<String>, syntax_errors: &[Diagnostic]) -> Outcome {
        let text = &self.input.text;
        let targets = targets_of(job, &self.input);
        let mut reasons = Vec::new();
        for &target in &targets {
            let mut options = self.input.options.clone();
            options.target = target;
            if let Some(name) = kernel.as_ref().filter(|_| options.language == Language::Python) {
                options.python.specialization.kernel = Some(name.clone());
                job.settings.supply(name, &mut options.python.specialization);
                python_source::load_imports(&job.path, text, &args.flags.python_path, &mut options)?;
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
            let named_target = target.filter(|_| targets.len() > 1);
            if !args.verify_diagnostics
                && let Some(why) = set_aside_doubtful_errors(text, &options, job.is_named, &mut diagnostics)
            {
                reasons.push(named_target.map_or(why.clone(), |target| format!("for {target}, {why}")));
            }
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
