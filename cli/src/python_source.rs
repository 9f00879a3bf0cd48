//! Python as people keep it on disk: in packages, and in notebooks.

use std::path::{Path, PathBuf};

use tilescope_core::Options;
use tilescope_project::Notebook;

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

/// A file's place in the package around it.
struct Package {
    /// The folder that holds the outermost package.
    root: PathBuf,
    /// The file's dotted name.
    module: String,
}

impl Package {
    /// The outermost folder with an `__init__.py` counts, within the project, since those between may lack one.
    fn around(file: &Path) -> Option<Self> {
        let file = file.canonicalize().ok()?;
        let is_project = |folder: &Path| {
            let mut marks = ["pyproject.toml", "setup.py", ".git"].into_iter();
            marks.any(|mark| folder.join(mark).exists())
        };
        let outermost = file
            .ancestors()
            .skip(1)
            .take_while(|folder| !is_project(folder))
            .filter(|folder| folder.join("__init__.py").is_file())
            .last()?;
        let root = outermost.parent()?;
        let stem = file.strip_prefix(root).ok()?.with_extension("");
        let parts = stem.iter().map(|part| part.to_str().filter(|part| !part.contains('.')));
        Some(Self {
            root: root.to_owned(),
            module: parts.collect::<Option<Vec<_>>>()?.join("."),
        })
    }
}

/// Reads the modules that the chosen kernel needs: from beside `path`, from `python_path`, or from its package.
pub(crate) fn load_imports(path: &Path, text: &str, python_path: &[PathBuf], options: &mut Options) -> Outcome {
    let mut folders = Vec::from_iter(path.parent().map(Path::to_owned));
    folders.extend_from_slice(python_path);
    if let Some(package) = Package::around(path) {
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
