//! The check of one file that is open in an editor.

use std::path::Path;

use tilescope_core::{Diagnostic, Kernel, Language, Options, PythonKernel, Span};
use tilescope_ide::Source;

use super::recorded::Recordings;
use super::settings::Settings;
use super::{Args, Job, kernels};
use crate::failure::Outcome;
use crate::input::{Flags, Input};

#[derive(Default)]
pub(crate) struct Report {
    /// As `check` would print them.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// In the text's order.
    pub(crate) kernels: Vec<KernelReport>,
}

/// A kernel as it was first compiled: for the first target, with its first config.
pub(crate) struct KernelReport {
    pub(crate) name: String,
    /// Where it is defined.
    pub(crate) span: Span,
    pub(crate) options: Options,
    pub(crate) form: Option<PythonKernel>,
    pub(crate) built: Option<Kernel>,
    /// Why, if it was.
    pub(crate) skipped: Option<String>,
}

/// Checks `source` as if it were saved at `path`, and had been found in a folder.
pub(crate) fn open_file(path: &Path, source: Source, flags: &Flags) -> Outcome<Report> {
    let is_python = source.language == Language::Python;
    let may_hold_kernels = if is_python {
        tilescope_project::may_define_kernels(source.text)
    } else {
        !source.text.trim().is_empty()
    };
    let settings = Settings::nearest(path.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new(".")))?;
    if !may_hold_kernels || path.canonicalize().is_ok_and(|path| settings.excludes(&path)) {
        return Ok(Report::default());
    }

    // A script need not be named as Python.
    let path = if is_python { &path.with_extension("py") } else { path };
    let mut input = Input::with_text(path, source.text.to_owned(), flags, None)?;
    input.options.inspect = true;
    let job = Job {
        path: path.to_owned(),
        settings: &settings,
        recordings: &Recordings::default(),
        is_named: !is_python,
    };
    let args = Args {
        flags: flags.clone(),
        ..Args::default()
    };
    let checked = kernels::check(&job, &args, input)?;

    let mut report = Report {
        diagnostics: checked.findings.into_iter().map(|found| found.diagnostic).collect(),
        kernels: Vec::new(),
    };
    for (name, (options, built)) in checked.inspected {
        let form = is_python.then(|| options.python_kernel(source.text)).flatten();
        let skipped = checked.skipped.iter().find(|skipped| skipped.kernel == name);
        report.kernels.push(KernelReport {
            span: form.as_ref().map(|form| form.span).unwrap_or_default(),
            skipped: skipped.map(|skipped| skipped.why.clone()),
            name,
            options,
            form,
            built,
        });
    }
    report.kernels.sort_by_key(|kernel| kernel.span);
    Ok(report)
}
