//! Python's packages.

use std::path::{Path, PathBuf};

/// A file's place in the package around it.
pub struct Package {
    /// The folder that holds the outermost package.
    pub root: PathBuf,
    /// The file's dotted name.
    pub module: String,
}

impl Package {
    /// The outermost folder with an `__init__.py` counts, within the project, since those between may lack one.
    pub fn around(file: &Path, exists: impl Fn(&Path) -> bool) -> Option<Self> {
        let is_project = |folder: &Path| {
            let mut marks = ["pyproject.toml", "setup.py", ".git"].into_iter();
            // A package may hold a copy of another project.
            let is_in_package = folder.parent().is_some_and(|above| exists(&above.join("__init__.py")));
            marks.any(|mark| exists(&folder.join(mark))) && !is_in_package
        };
        let outermost = file
            .ancestors()
            .skip(1)
            .take_while(|folder| !is_project(folder))
            .filter(|folder| exists(&folder.join("__init__.py")))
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
