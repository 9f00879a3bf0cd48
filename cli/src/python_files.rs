//! The Python files that diagnostics' locations name.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tilescope_core::{LocatedFile, located_files};

use crate::files;

/// How much of the end of a path is looked for within a folder.
const MOST_PARTS: usize = 8;

/// What became of looking for one file.
pub(crate) enum Lookup {
    Found {
        path: String,
        text: String,
    },
    /// The file at this path no longer agrees with the IR's locations.
    Changed(String),
    Missing,
}

#[derive(Default)]
pub(crate) struct PythonFiles {
    /// The `.py` file that `--source` names.
    given: Option<PathBuf>,
    /// Where to look besides the location's own path.
    folders: Vec<PathBuf>,
    /// By the path in a location. Nothing is read until a diagnostic is shown.
    lookups: OnceCell<BTreeMap<String, Lookup>>,
}

pub(crate) fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("py"))
}

impl PythonFiles {
    pub(crate) fn behind_ir(given: Option<PathBuf>, folders: Vec<PathBuf>) -> Self {
        Self {
            given,
            folders,
            lookups: OnceCell::new(),
        }
    }

    /// The modules that were read for a Python kernel, by their paths.
    pub(crate) fn imported(modules: BTreeMap<String, String>) -> Self {
        let found = |(path, text): (String, String)| (path.clone(), Lookup::Found { path, text });
        Self {
            lookups: OnceCell::from(BTreeMap::from_iter(modules.into_iter().map(found))),
            ..Self::default()
        }
    }

    /// The file that a location in `source` calls `path`.
    pub(crate) fn get(&self, source: &str, path: &str) -> &Lookup {
        let lookups = self.lookups.get_or_init(|| {
            let files = located_files(source).into_iter();
            files.map(|file| (file.path.clone(), self.look_for(&file))).collect()
        });
        lookups.get(path).unwrap_or(&Lookup::Missing)
    }

    /// A location may name any path at all, so only ordinary `.py` files are opened.
    fn look_for(&self, file: &LocatedFile) -> Lookup {
        let mut lookup = Lookup::Missing;
        for candidate in self.candidates(file).filter(|path| is_python(path) && path.is_file()) {
            let Ok(text) = files::read_text(&candidate) else {
                continue;
            };
            let path = candidate.display().to_string();
            if file.agrees_with(&text) {
                return Lookup::Found { path, text };
            }
            if let Lookup::Missing = lookup {
                lookup = Lookup::Changed(path);
            }
        }
        lookup
    }

    /// For `/a/b/k.py`: that path, and then `k.py`, `b/k.py` and `a/b/k.py` in each folder.
    fn candidates(&self, file: &LocatedFile) -> impl Iterator<Item = PathBuf> {
        let parts: Vec<&str> = file.path.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
        let tails: Vec<PathBuf> = (0..parts.len())
            .rev()
            .take(MOST_PARTS)
            .map(|first| parts[first..].iter().collect())
            .collect();
        let has_its_name = |given: &PathBuf| tails.first().is_some_and(|name| given.ends_with(name));
        let given = self
            .given
            .clone()
            .filter(|given| file.has_kernel || has_its_name(given));
        let in_folders = self
            .folders
            .iter()
            .flat_map(move |folder| tails.clone().into_iter().map(|tail| folder.join(tail)));
        given.into_iter().chain([PathBuf::from(&file.path)]).chain(in_folders)
    }
}
