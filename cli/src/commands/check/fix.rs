//! `--fix` and `--diff`.

use std::fs;

use similar::TextDiff;
use tilescope_core::{Change, Diagnostic, Edit, Fix};

use super::kernels::{self, Checked};
use super::{Args, Job, counted};
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::python_files::PythonFiles;
use crate::{output, python_source, render};

/// A fix that touches another waits for the next round.
const MOST_ROUNDS: usize = 8;

/// Whether a fix leaves every right result as it is. Each of these changes only what was wrapped or undefined.
fn is_safe(diagnostic: &Diagnostic, fix: &Fix) -> bool {
    match &*diagnostic.code {
        "offset-overflow" => true,
        "masked-lanes" => fix.title == "Fill the masked lanes with 0",
        "missing-barrier" => fix.title == "Add a barrier",
        _ => false,
    }
}

/// Makes or shows the safe fixes, and gives what is then to be reported of the file.
pub(super) fn fix(job: &Job, args: &Args, mut checked: Checked) -> Outcome<Checked> {
    // The IR that a search comes upon, as in Triton's cache, is nobody's source.
    let is_source = job.path.is_file() && (job.is_named || python_source::is_python(&job.path));
    if !is_source || safe_edits(&checked).is_empty() {
        return Ok(checked);
    }
    let Input { name, text, .. } = &checked.input;
    let decline = |why: &str| output::say(render::note(&format!("{name} is not fixed: {why}")));
    if python_source::is_notebook(&job.path) || !fs::read(&job.path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        decline("only plain UTF-8 files with no byte-order mark are rewritten");
        return Ok(checked);
    }

    let mut fixed: Option<Checked> = None;
    let mut edit_count = 0;
    for _ in 0..MOST_ROUNDS {
        let before = fixed.as_ref().unwrap_or(&checked);
        let edits = safe_edits(before);
        if edits.is_empty() {
            break;
        }
        let after = kernels::check(job, args, edited(&before.input, &edits))?;
        if compile_errors(&after) > compile_errors(before) || after.kernels < before.kernels {
            break;
        }
        edit_count += edits.len();
        fixed = Some(after);
    }
    let Some(fixed) = fixed else {
        decline("a kernel would no longer compile");
        return Ok(checked);
    };
    if args.diff {
        checked.diff = Some(unified_diff(name, text, &fixed.input.text));
        return Ok(checked);
    }
    fs::write(&job.path, &fixed.input.text).map_err(|error| Failure::in_file(&job.path, error))?;
    output::say(render::note(&format!("made {} in {name}", counted(edit_count, "edit"))));
    Ok(fixed)
}

fn edited(input: &Input, edits: &[Edit]) -> Input {
    let mut text = input.text.clone();
    for edit in edits.iter().rev() {
        text.replace_range(edit.span.start as usize..edit.span.end as usize, &edit.text);
    }
    Input {
        name: input.name.clone(),
        text,
        options: input.options.clone(),
        python_files: PythonFiles::default(),
    }
}

/// Without the warnings that were denied.
fn compile_errors(checked: &Checked) -> usize {
    let diagnostics = checked.findings.iter().map(|finding| &finding.diagnostic);
    diagnostics.filter(|diagnostic| diagnostic.kind.is_none()).count()
}

fn unified_diff(name: &str, before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    diff.unified_diff().header(name, name).to_string()
}

/// In the text's order. A fix is taken whole, or not at all if it touches one that was taken.
fn safe_edits(checked: &Checked) -> Vec<Edit> {
    let diagnostics = checked.findings.iter().map(|finding| &finding.diagnostic);
    let safe = diagnostics.filter_map(|diagnostic| diagnostic.fixes.iter().find(|fix| is_safe(diagnostic, fix)));
    let touch = |a: &Edit, b: &Edit| a.span.start <= b.span.end && b.span.start <= a.span.end;
    let mut taken: Vec<Edit> = Vec::new();
    for fix in safe {
        if let Change::Edits(edits) = &fix.change
            && !edits.iter().any(|edit| taken.iter().any(|other| touch(edit, other)))
        {
            taken.extend_from_slice(edits);
        }
    }
    taken.sort_by_key(|edit| edit.span);
    taken
}
