//! `[tool.tilescope]` in pyproject.toml.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;
use tilescope_core::{Constant, Specialization, Target};

use super::levels;
use super::recorded::{Recordings, fill_in};
use crate::failure::{Failure, Outcome};
use crate::files;

const MOST_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Project {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    tilescope: Option<Table>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    targets: Vec<String>,
    allow: Vec<String>,
    deny: Vec<String>,
    exclude: Vec<String>,
    recordings: Vec<String>,
    kernels: BTreeMap<String, Arguments>,
}

/// What to compile a kernel with, as in a `--source` file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    signature: BTreeMap<String, String>,
    constants: BTreeMap<String, Constant>,
    divisible_by_16: Option<Vec<String>>,
}

pub(super) struct Settings {
    pub(super) targets: Vec<Target>,
    pub(super) allow: Vec<String>,
    pub(super) deny: Vec<String>,
    /// They match absolute paths.
    pub(super) exclusions: Gitignore,
    pub(super) recordings: Recordings,
    kernels: BTreeMap<String, Arguments>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            allow: Vec::new(),
            deny: Vec::new(),
            exclusions: Gitignore::empty(),
            recordings: Recordings::default(),
            kernels: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// The nearest folder at or above `path` with a pyproject.toml. All that it holds have the same settings.
    pub(super) fn scope_of(path: &Path) -> Option<PathBuf> {
        let start = if path == "-" { Path::new(".") } else { path };
        let path = start.canonicalize().ok()?;
        let mut folders = path.ancestors();
        folders
            .find(|folder| folder.join("pyproject.toml").is_file())
            .map(Path::to_owned)
    }

    /// From the nearest pyproject.toml at or above `path` that has our table.
    pub(super) fn nearest(path: &Path) -> Outcome<Self> {
        let start = if path == "-" { Path::new(".") } else { path };
        // Checking a path that does not exist will say so.
        let Ok(start) = start.canonicalize() else {
            return Ok(Self::default());
        };
        for folder in start.ancestors() {
            let file = folder.join("pyproject.toml");
            if let Some(table) = read_table(&file)? {
                let recordings = read_recordings(folder, &table.recordings)?;
                return Self::new(folder, table, recordings).map_err(|problem| Failure::in_file(&file, problem));
            }
        }
        Ok(Self::default())
    }

    fn new(root: &Path, table: Table, recordings: Recordings) -> Result<Self, String> {
        for code in table.allow.iter().chain(&table.deny) {
            levels::code(code).map_err(|problem| format!("`{code}`: {problem}"))?;
        }
        let target = |name: &String| name.parse::<Target>().map_err(|problem| problem.to_string());
        let mut exclusions = GitignoreBuilder::new(root);
        for pattern in &table.exclude {
            let line = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/'));
            exclusions
                .add_line(None, line.unwrap_or(pattern))
                .map_err(|problem| problem.to_string())?;
        }
        Ok(Self {
            targets: table.targets.iter().map(target).collect::<Result<_, _>>()?,
            exclusions: exclusions.build().map_err(|problem| problem.to_string())?,
            allow: table.allow,
            deny: table.deny,
            recordings,
            kernels: table.kernels,
        })
    }

    /// Whether an absolute path is excluded, or is in a folder that is.
    pub(super) fn excludes(&self, path: &Path) -> bool {
        let mut within = path
            .ancestors()
            .take_while(|part| part.starts_with(self.exclusions.path()));
        within.any(|part| self.exclusions.matched(part, part.is_dir()).is_ignore())
    }

    /// Adds the arguments that are listed for `kernel`, where `given` does not have them.
    pub(super) fn supply(&self, kernel: &str, given: &mut Specialization) {
        let name = kernel.split('@').next().unwrap_or(kernel);
        if let Some(listed) = self.kernels.get(kernel).or(self.kernels.get(name)) {
            let mut more = Specialization::default();
            more.signature.clone_from(&listed.signature);
            more.constants.clone_from(&listed.constants);
            more.divisible_by_16.clone_from(&listed.divisible_by_16);
            fill_in(given, &more);
        }
    }
}

/// A folder that does not exist has none: recordings are seldom committed.
fn read_recordings(root: &Path, folders: &[String]) -> Outcome<Recordings> {
    let mut recordings = Recordings::default();
    for folder in folders.iter().map(|folder| root.join(folder)) {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut cases = Vec::from_iter(entries.map(|entry| entry.path()).chain([folder.clone()]));
        cases.sort();
        cases.iter().try_for_each(|case| recordings.add(case))?;
    }
    Ok(recordings)
}

/// A file that never names us is not ours to find fault with.
fn read_table(file: &Path) -> Outcome<Option<Table>> {
    if !file.is_file() {
        return Ok(None);
    }
    let text = files::read_text(file)?;
    if !text.contains("tilescope") {
        return Ok(None);
    }
    if text.len() > MOST_BYTES {
        return Err(Failure::in_file(
            file,
            format!("it is larger than {} MiB", MOST_BYTES >> 20),
        ));
    }
    let project: Project = toml::from_str(&text).map_err(|error| Failure::in_file(file, error))?;
    Ok(project.tool.and_then(|tools| tools.tilescope))
}
