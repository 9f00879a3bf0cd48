//! Python as people keep it on disk: in packages, and in notebooks.

use std::path::{Path, PathBuf};

use tilescope_core::Options;
use tilescope_project::{Notebook, Package};

use crate::failure::Outcome;
use crate::files;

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

/// Reads the modules that the chosen kernel needs: from beside `path`, from `python_path`, or from its package.
pub(crate) fn load_imports(path: &Path, text: &str, python_path: &[PathBuf], options: &mut Options) -> Outcome {
    let mut folders = Vec::from_iter(path.parent().map(Path::to_owned));
    folders.extend_from_slice(python_path);
    let file = path.canonicalize().ok();
    if let Some(package) = file.and_then(|file| Package::around(&file, Path::exists)) {
        options.python.specialization.module.get_or_insert(package.module);
        folders.push(package.root);
    }
    let mut unreadable = None;
    options.load_imports(text, |relative| {
        let module = folders
            .iter()
            .map(|folder| folder.join(relative))
            .find(|module| module.is_file())?;
        files::read_text(&module)
            .map_err(|failure| unreadable = Some(failure))
            .ok()
    });
    unreadable.map_or(Ok(()), Err)
}
