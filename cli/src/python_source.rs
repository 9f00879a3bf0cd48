//! Python as people keep it on disk: in packages, and in notebooks.

use std::path::{Path, PathBuf};

use tilescope_core::Options;
use tilescope_project::{Notebook, launched_names};

use crate::failure::Outcome;
use crate::files;
use crate::package::Package;

/// How many other files are read for the launches of one kernel.
const MOST_LAUNCHERS: usize = 8;

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case(extension))
}

pub(crate) fn is_notebook(path: &Path) -> bool {
    has_extension(path, "ipynb")
}

pub(crate) fn is_python(path: &Path) -> bool {
    has_extension(path, "py") || is_notebook(path)
}

/// The text to compile: a file's own, or a notebook's cells of Python, one after another.
pub(crate) fn read(path: &Path) -> Outcome<String> {
    if is_notebook(path) {
        Ok(files::read_json::<Notebook>(path)?.text())
    } else {
        files::read_text(path)
    }
}

/// The folders that the file at `path` imports from: its own, those of `python_path`, and its package's root.
fn import_folders(path: &Path, python_path: &[PathBuf], package: Option<&Package>) -> Vec<PathBuf> {
    let root = package.map(|package| package.root.as_path());
    let folders = path
        .parent()
        .into_iter()
        .chain(python_path.iter().map(PathBuf::as_path));
    folders.chain(root).map(Path::to_owned).collect()
}

fn find_in(folders: &[PathBuf], relative: &str) -> Option<PathBuf> {
    let mut candidates = folders.iter().map(|folder| folder.join(relative));
    candidates.find(|module| module.is_file())
}

/// Where the module that `path` imports as `relative` is, from the working folder if it is within that.
pub(crate) fn imported_path(path: &Path, python_path: &[PathBuf], relative: &str) -> Option<String> {
    let found = find_in(
        &import_folders(path, python_path, Package::around(path).as_ref()),
        relative,
    )?;
    let here = std::env::current_dir().unwrap_or_default();
    Some(found.strip_prefix(here).unwrap_or(&found).display().to_string())
}

/// The dotted name that a file in a folder of `python_path` has.
fn module_in(path: &Path, python_path: &[PathBuf]) -> Option<String> {
    let stem = path.canonicalize().ok()?.with_extension("");
    let mut folders = python_path.iter().filter_map(|folder| folder.canonicalize().ok());
    let relative = folders.find_map(|folder| stem.strip_prefix(folder).ok())?;
    let parts: Option<Vec<&str>> = relative.iter().map(|part| part.to_str()).collect();
    Some(parts?.join("."))
}

/// The files of `package` that may launch the chosen kernel, if `text` does not and its arguments are not given.
fn launchers(text: &str, package: &Package, options: &Options) -> Vec<String> {
    let given = &options.python.specialization;
    if !given.signature.is_empty() {
        return Vec::new();
    }
    let names = match &given.kernel {
        Some(name) => vec![name.clone()],
        None => options.python_kernel_names(text).unwrap_or_default(),
    };
    let Some(first) = names.first() else { return Vec::new() };
    if launched_names(text).any(|launched| names.iter().any(|name| name == launched)) {
        return Vec::new();
    }
    let uses = package.uses();
    let files = uses.launchers.get(first).into_iter().flatten();
    files.take(MOST_LAUNCHERS).cloned().collect()
}

/// Reads the modules that the chosen kernel needs, and those of its package that launch it.
pub(crate) fn load_imports(path: &Path, text: &str, python_path: &[PathBuf], options: &mut Options) -> Outcome {
    let package = Package::around(path);
    if let Some(package) = &package {
        let launchers = launchers(text, package, options);
        let given = &mut options.python.specialization;
        if given.launchers.is_empty() {
            given.launchers = launchers;
        }
        if given.module.is_none() {
            given.module = package.module.clone().or_else(|| module_in(path, python_path));
        }
    }
    let folders = import_folders(path, python_path, package.as_ref());
    let mut unreadable = None;
    options.load_imports(text, |relative| {
        files::read_text(&find_in(&folders, relative)?)
            .map_err(|failure| unreadable = Some(failure))
            .ok()
    });
    unreadable.map_or(Ok(()), Err)
}
