//! `--fix` and `--diff`.

use std::fs;

use similar::TextDiff;
use tilescope_core::{Change, Edit, Severity};

use super::discover::Job;
use super::kernels::{self, Checked};
use super::{Args, count, counted};
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::python_files::PythonFiles;
use crate::{output, python_source, render};

/// The codes whose edits leave every right result as it is. Wider offsets differ only where the narrow ones wrapped.
const SAFE_CODES: [&str; 1] = ["offset-overflow"];

/// Makes or shows the safe fixes, and gives what is then to be reported of the file.
pub(super) fn fix(job: &Job, args: &Args, mut checked: Checked) -> Outcome<Checked> {
    let edits = safe_edits(&checked);
    if edits.is_empty() {
        return Ok(checked);
    }
    let Input {
        name, text, options, ..
    } = &checked.input;
    let decline = |why: &str| output::say(render::note(&format!("{name} is not fixed: {why}")));
    if python_source::is_notebook(&job.path) || !fs::read(&job.path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        decline("only plain UTF-8 files with no byte-order mark are rewritten");
        return Ok(checked);
    }
    let mut fixed = text.clone();
    for edit in edits.iter().rev() {
        fixed.replace_range(edit.span.start as usize..edit.span.end as usize, &edit.text);
    }
    let input = Input {
        name: name.clone(),
        text: fixed,
        options: options.clone(),
        python_files: PythonFiles::imported(options.python.files.clone()),
    };
    let rechecked = kernels::check(job, args, input)?;
    let errors = |file: &Checked| count(std::slice::from_ref(file), Severity::Error);
    if errors(&rechecked) > errors(&checked) || rechecked.kernels < checked.kernels {
        decline("a kernel would no longer compile");
        return Ok(checked);
    }
    if args.diff {
        checked.diff = Some(unified_diff(name, text, &rechecked.input.text));
        return Ok(checked);
    }
    fs::write(&job.path, &rechecked.input.text).map_err(|error| Failure::in_file(&job.path, error))?;
    output::say(render::note(&format!(
        "made {} in {name}",
        counted(edits.len(), "edit")
    )));
    Ok(rechecked)
}

fn unified_diff(name: &str, before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    diff.unified_diff().header(name, name).to_string()
}

/// In the text's order. A fix is taken whole, or not at all if it touches one that was taken.
fn safe_edits(checked: &Checked) -> Vec<Edit> {
    let diagnostics = checked.findings.iter().map(|finding| &finding.diagnostic);
    let safe = diagnostics.filter(|diagnostic| SAFE_CODES.contains(&&*diagnostic.code));
    let touch = |a: &Edit, b: &Edit| a.span.start <= b.span.end && b.span.start <= a.span.end;
    let mut taken: Vec<Edit> = Vec::new();
    for fix in safe.flat_map(|diagnostic| &diagnostic.fixes) {
        if let Change::Edits(edits) = &fix.change
            && !edits.iter().any(|edit| taken.iter().any(|other| touch(edit, other)))
        {
            taken.extend_from_slice(edits);
        }
    }
    taken.sort_by_key(|edit| edit.span);
    taken
}
