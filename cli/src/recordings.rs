//! A folder of recordings, made ready for the page.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tilescope_core::{Compilation, Severity};
use tilescope_project::link_with_launch;
use tilescope_protocol::{Launch, RecordedCase, RecordedKernel};

use crate::case::{self, Recording};
use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{launch, output};

/// The recordings in `root`, or `root` itself if it is one, with the longest-running first. One that cannot be read is
/// reported and left out.
pub(crate) fn load(root: &Path) -> Outcome<Vec<tilescope_runner::Recording>> {
    let mut recordings = Vec::new();
    for folder in folders(root)? {
        match load_one(&folder) {
            Ok(recording) => recordings.extend(recording),
            Err(failure) => output::say_failure(&failure),
        }
    }
    if recordings.is_empty() {
        return Err(Failure::in_file(
            root,
            "it holds no recording. Make some with `tilescope record`",
        ));
    }

    let time = |recording: &tilescope_runner::Recording| recording.row.gpu_time_us.unwrap_or(0.0);
    recordings.sort_by(|a, b| time(b).total_cmp(&time(a)).then(b.row.launches.cmp(&a.row.launches)));
    let total: f64 = recordings.iter().map(time).sum();
    for (number, recording) in (0..).zip(&mut recordings) {
        recording.row.number = number;
        recording.row.gpu_share = recording
            .row
            .gpu_time_us
            .filter(|_| total > 0.0)
            .map(|time| time / total);
    }
    Ok(recordings)
}

fn folders(root: &Path) -> Outcome<BTreeSet<PathBuf>> {
    let entries = fs::read_dir(root).map_err(|error| Failure::in_file(root, error))?;
    // A hidden folder is still being written.
    let whole = entries
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let folders = whole.map(|entry| entry.path()).filter(|path| path.is_dir());
    Ok(folders.chain([root.to_owned()]).collect())
}

fn load_one(folder: &Path) -> Outcome<Option<tilescope_runner::Recording>> {
    let Some(recording) = Recording::read(folder)? else {
        return Ok(None);
    };
    let launch = launch::read(&folder.join("launch.json"))?;
    let (input, compilation) = most_readable(folder, &launch)?;
    let problems = compilation
        .diagnostics
        .iter()
        .filter(|found| found.severity != Severity::Remark);
    let codes: BTreeSet<_> = problems.map(|found| found.code.to_string()).collect();

    let case = RecordedCase {
        link: link_with_launch(&input.text, &input.options, launch).to_fragment(),
        triton: recording.tritons_build(),
    };
    let row = RecordedKernel {
        name: folder.file_name().unwrap_or(folder.as_os_str()).display().to_string(),
        launches: recording.launches,
        gpu_time_us: recording.gpu_time_us,
        autotune: recording.autotune,
        warnings: codes.into_iter().collect(),
        ..RecordedKernel::default()
    };
    Ok(Some(tilescope_runner::Recording { row, case }))
}

/// The recording's Python if that compiles, and otherwise the IR that Triton made of it.
fn most_readable(folder: &Path, launch: &Launch) -> Outcome<(Input, Compilation)> {
    let compile = |kernel: &Path| -> Outcome<_> {
        let input = Input::load(kernel, &Flags::default(), Some(launch))?;
        let compilation = tilescope_core::compile(&input.text, &input.options);
        Ok((input, compilation))
    };
    match compile(&folder.join("kernel.py")) {
        Ok((input, compilation)) if !compilation.has_errors() => Ok((input, compilation)),
        _ => compile(&case::kernel_in(folder)?),
    }
}
