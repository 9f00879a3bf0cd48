//! Finds the files in a folder that may hold kernels.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use tilescope_project::{ir_kernel_name, may_define_kernels};

use super::settings::Settings;
use crate::failure::{Failure, Outcome};
use crate::{case, files, python_source, trace, triton_cache};

/// One file, or one case's folder, to check.
pub(super) struct Found {
    pub(super) path: PathBuf,
    /// Whether the user named it. A file that a search came upon need not hold a kernel that we can compile.
    pub(super) is_named: bool,
}

/// `path` if it is a file, or else what the folder holds. With `kernel`, IR of another name is left out of that.
pub(super) fn find(path: &Path, settings: &Settings, kernel: Option<&str>) -> Outcome<Vec<Found>> {
    if !path.is_dir() || is_case(path) {
        let path = path.to_owned();
        return Ok(vec![Found { path, is_named: true }]);
    }
    let mut paths = search(path, settings)?;
    paths.retain(|path| kernel.is_none_or(|kernel| !is_another_kernels_ir(path, kernel)));
    // One kernel's folder in Triton's cache stands for its file.
    let is_named = matches!(&paths[..], [only] if triton_cache::kernel_in(path).is_ok_and(|own| own.ends_with(only)));
    Ok(paths.into_iter().map(|path| Found { path, is_named }).collect())
}

fn is_another_kernels_ir(path: &Path, kernel: &str) -> bool {
    let is_another = |text: String| ir_kernel_name(&text).is_none_or(|name| name != kernel);
    let file = if path.is_dir() {
        case::kernel_in(path)
    } else {
        Ok(path.to_owned())
    };
    let is_ir = |file: &Path| !python_source::is_python(file) && !trace::has_its_name(file);
    file.is_ok_and(|file| is_ir(&file) && files::read_text(&file).is_ok_and(is_another))
}

fn search(folder: &Path, settings: &Settings) -> Outcome<Vec<PathBuf>> {
    let absolute = folder.canonicalize().map_err(|error| Failure::in_file(folder, error))?;
    let start = folder.to_owned();
    let exclusions = settings.exclusions.clone();
    let is_wanted = move |entry: &ignore::DirEntry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_environment = is_folder && entry.path().join("pyvenv.cfg").exists();
        let relative = entry.path().strip_prefix(&start).unwrap_or(entry.path());
        !is_environment && !exclusions.matched(absolute.join(relative), is_folder).is_ignore()
    };
    // Within a repository, no .gitignore above its root counts. A source archive has no .git, and its own still do.
    let is_in_repository = folder
        .canonicalize()?
        .ancestors()
        .any(|above| above.join(".git").exists());
    let walk = WalkBuilder::new(folder)
        .require_git(is_in_repository)
        .parents(is_in_repository)
        .filter_entry(is_wanted)
        .sort_by_file_name(Ord::cmp)
        .build();
    let mut found: Vec<PathBuf> = Vec::new();
    for entry in walk {
        let entry = entry.map_err(|error| Failure::in_file(folder, error))?;
        let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
        let is_in_a_case = found.last().is_some_and(|case| path.starts_with(case));
        if entry.depth() > 0 && !is_in_a_case && may_hold_kernels(path) {
            found.push(path.to_owned());
        }
    }
    Ok(found)
}

/// A recording, or a folder with one kernel and its launch file, is checked as a whole.
fn is_case(folder: &Path) -> bool {
    let is_kernel_or_data = |entry: fs::DirEntry| !entry.path().is_dir() && !python_source::is_python(&entry.path());
    let holds_nothing_else = || fs::read_dir(folder).is_ok_and(|entries| entries.flatten().all(is_kernel_or_data));
    let has_launch = case::launch_of(folder).is_some();
    case::recording_of(folder).is_some()
        || (has_launch && folder.join("kernel.ttir").is_file())
        || (has_launch && triton_cache::kernel_in(folder).is_ok() && holds_nothing_else())
}

/// Triton's cache holds one kernel in several forms. Only Gluon has no `.ttir`.
fn may_hold_kernels(path: &Path) -> bool {
    if !path.is_file() {
        return path.is_dir() && is_case(path);
    }
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("ttir") => true,
        Some("ttgir") => !path.with_extension("ttir").is_file(),
        _ => (python_source::is_python(path) && mentions_triton(path)) || trace::is_trace(path),
    }
}

/// A file that cannot be read is kept, so that checking it says so.
fn mentions_triton(path: &Path) -> bool {
    let Ok(bytes) = fs::read(path) else { return true };
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    may_define_kernels(&text)
}
