//! The files that `run --expect` names.

use std::fs;
use std::path::{Path, PathBuf};

use tilescope_protocol::{Job, RunReport, Tensor};
use tilescope_simulate::{EXPECTED_SUFFIX, compare_with_expected, name_reference, read_tensors};

use crate::failure::{Failure, Outcome};

/// Each tensor, with its file.
pub(crate) fn read(paths: &[PathBuf]) -> Outcome<Vec<(&Path, Tensor)>> {
    let mut references = Vec::new();
    for path in paths {
        let file = fs::read(path).map_err(|error| Failure::in_file(path, error))?;
        let tensors = read_tensors(&file).map_err(|problem| Failure::in_file(path, problem))?;
        if tensors.is_empty() {
            return Err(Failure::in_file(path, "it has no tensors"));
        }
        references.extend(tensors.into_iter().map(|tensor| (path.as_path(), tensor)));
    }
    Ok(references)
}

/// Adds to `report`, which has the buffers' contents, how they compare with `references`.
pub(crate) fn compare(references: Vec<(&Path, Tensor)>, job: &Job, report: &mut RunReport) -> Outcome {
    let changed = report.buffers.iter().filter(|buffer| buffer.changed > 0);
    let changed = Vec::from_iter(changed.map(|buffer| (buffer.name.as_str(), buffer.len)));
    let mut tensors = Vec::new();
    for (path, mut tensor) in references {
        if tensor.name.is_empty() {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            name_reference(&mut tensor, &stem, &changed, job).map_err(|problem| Failure::in_file(path, problem))?;
        }
        if !job
            .launch
            .buffers
            .contains_key(tensor.name.trim_end_matches(EXPECTED_SUFFIX))
        {
            report.notes.push(format!(
                "the reference's `{}` is the name of no buffer, and was not compared",
                tensor.name
            ));
        }
        tensors.push(tensor);
    }
    if !tensors.is_empty() {
        let check = compare_with_expected(job, &report.data, &tensors);
        report.expected = Some(check.map_err(|error| Failure::Error(error.to_string()))?);
    }
    Ok(())
}
