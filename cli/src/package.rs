//! The Python package around a file, and which of its files launch or call what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ignore::WalkBuilder;
use tilescope_project::{called_names, launched_names, may_define_kernels};

use crate::files;
use crate::python_files::is_python;

/// The most files of one package that are searched for launches, and the largest.
const MOST_FILES: usize = 20_000;
const MOST_FILE_BYTES: u64 = 1 << 20;

/// For a file that is in no package, its folder stands for one.
pub(crate) struct Package {
    /// The folder that absolute imports start from.
    pub(crate) root: PathBuf,
    /// The outermost folder with an `__init__.py`.
    top: Option<PathBuf>,
    /// The file's dotted name.
    pub(crate) module: Option<String>,
}

#[derive(Default)]
pub(crate) struct Uses {
    /// For each name that is launched, the files that do so, by their paths from the root.
    pub(crate) launchers: BTreeMap<String, BTreeSet<String>>,
    /// The names that files with kernels call.
    called: BTreeSet<String>,
}

impl Uses {
    pub(crate) fn is_helper(&self, name: &str) -> bool {
        self.called.contains(name) && !self.launchers.contains_key(name)
    }
}

type Slot = Arc<OnceLock<Arc<Uses>>>;
/// By each package's folder.
static READ: Mutex<BTreeMap<PathBuf, Slot>> = Mutex::new(BTreeMap::new());

/// For a process that outlives changes to the files.
pub(crate) fn forget_uses() {
    READ.lock().unwrap_or_else(PoisonError::into_inner).clear();
}

impl Package {
    pub(crate) fn around(file: &Path) -> Option<Self> {
        let file = file.canonicalize().ok()?;
        Some(match tilescope_project::Package::around(&file, Path::exists) {
            Some(package) => Self {
                top: Some(package.root.join(package.module.split('.').next()?)),
                root: package.root,
                module: Some(package.module),
            },
            None => Self {
                root: file.parent()?.to_owned(),
                top: None,
                module: None,
            },
        })
    }

    /// The package is read when this is first asked, and then not again until [`forget_uses`].
    pub(crate) fn uses(&self) -> Arc<Uses> {
        let folder = self.top.as_ref().unwrap_or(&self.root);
        let mut slots = READ.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(folder.clone()).or_default().clone();
        drop(slots);
        slot.get_or_init(|| Arc::new(self.read_uses(folder))).clone()
    }

    fn read_uses(&self, folder: &Path) -> Uses {
        // An installed package is often in a folder that git ignores.
        let walk = WalkBuilder::new(folder)
            .standard_filters(false)
            .hidden(true)
            .max_depth(self.top.is_none().then_some(1))
            .max_filesize(Some(MOST_FILE_BYTES))
            .sort_by_file_name(Ord::cmp)
            .build();
        let paths = walk.flatten().map(ignore::DirEntry::into_path);
        let mut uses = Uses::default();
        for path in paths.filter(|path| is_python(path) && path.is_file()).take(MOST_FILES) {
            let (Ok(text), Ok(relative)) = (files::read_text(&path), path.strip_prefix(&self.root)) else {
                continue;
            };
            let relative = relative.to_string_lossy().replace('\\', "/");
            for name in launched_names(&text) {
                uses.launchers.entry(name.into()).or_default().insert(relative.clone());
            }
            if may_define_kernels(&text) {
                uses.called.extend(called_names(&text).map(String::from));
            }
        }
        uses
    }
}
