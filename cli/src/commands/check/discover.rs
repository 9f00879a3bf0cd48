//! Finds the files in a folder that may hold kernels.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tilescope_project::ir_kernel_name;
use walkdir::{DirEntry, WalkDir};

use super::settings::Settings;
use crate::failure::{Failure, Outcome};
use crate::{case, files, python_source};

/// One file, or one case's folder, to check.
pub(super) struct Job<'a> {
    pub(super) path: PathBuf,
    pub(super) settings: &'a Settings,
    /// Whether the user named it. A file that was only found need not hold a kernel that we can compile.
    pub(super) is_named: bool,
}

/// `path` if it is a file, or else what the folder holds. With `kernel`, IR of another name is left out of that.
pub(super) fn jobs<'a>(path: &Path, settings: &'a Settings, kernel: Option<&str>) -> Outcome<Vec<Job<'a>>> {
    let is_named = !path.is_dir();
    let paths = if is_named {
        vec![path.to_owned()]
    } else {
        let mut found = search(path, settings)?;
        found.retain(|path| kernel.is_none_or(|kernel| !is_another_kernels_ir(path, kernel)));
        found
    };
    let job = |path| Job {
        path,
        settings,
        is_named,
    };
    Ok(paths.into_iter().map(job).collect())
}

fn is_another_kernels_ir(path: &Path, kernel: &str) -> bool {
    let is_another = |text: String| ir_kernel_name(&text).is_none_or(|name| name != kernel);
    let file = if path.is_dir() {
        case::kernel_in(path)
    } else {
        Ok(path.to_owned())
    };
    file.is_ok_and(|file| !python_source::is_python(&file) && files::read_text(&file).is_ok_and(is_another))
}

fn search(folder: &Path, settings: &Settings) -> Outcome<Vec<PathBuf>> {
    let absolute = folder.canonicalize().map_err(|error| Failure::in_file(folder, error))?;
    let ignored = ignored_by_git(folder);
    let is_left_out = |entry: &DirEntry| {
        let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_environment = entry.file_type().is_dir() && entry.path().join("pyvenv.cfg").exists();
        is_hidden || is_environment || ignored.contains(relative) || settings.excludes(&absolute.join(relative))
    };
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry));
    let mut found = Vec::new();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|error| Failure::in_file(folder, error))?;
        let path = entry.path();
        let shown = path
            .strip_prefix(".")
            .ok()
            .filter(|_| entry.depth() > 0)
            .unwrap_or(path);
        if path.is_dir() && is_case(path) {
            found.push(shown.to_owned());
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        } else if path.is_file() && may_hold_kernels(path) {
            found.push(shown.to_owned());
        }
    }
    Ok(found)
}

/// What git ignores under `folder`, relative to it. Nothing, outside a repository or without git.
fn ignored_by_git(folder: &Path) -> BTreeSet<PathBuf> {
    let listed = Command::new("git")
        // A repository's own configuration could otherwise name a program to run.
        .args(["-c", "core.fsmonitor=false"])
        .args([
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])
        .current_dir(folder)
        .output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    listed.split_terminator('\0').map(PathBuf::from).collect()
}

/// A recording, or a kernel with its launch file, is checked as a whole.
fn is_case(folder: &Path) -> bool {
    case::recording_of(folder).is_some() || (case::launch_of(folder).is_some() && folder.join("kernel.ttir").is_file())
}

/// Triton's cache holds one kernel in several forms. Only Gluon has no `.ttir`.
fn may_hold_kernels(path: &Path) -> bool {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("ttir") => true,
        Some("ttgir") => !path.with_extension("ttir").is_file(),
        _ => python_source::is_python(path) && mentions_triton(path),
    }
}

/// A file that cannot be read is kept, so that checking it says so.
fn mentions_triton(path: &Path) -> bool {
    let Ok(bytes) = fs::read(path) else { return true };
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    text.contains("jit") && (text.contains("triton") || text.contains("gluon"))
}
