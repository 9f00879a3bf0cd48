//! `[tool.tilescope]` in pyproject.toml.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use serde::Deserialize;
use tilescope_core::{Constant, Specialization, Target};

use super::levels;
use crate::failure::{Failure, Outcome};
use crate::files;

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

#[derive(Default)]
pub(super) struct Settings {
    /// The folder of the file that they came from.
    root: PathBuf,
    pub(super) targets: Vec<Target>,
    pub(super) allow: Vec<String>,
    pub(super) deny: Vec<String>,
    exclude: Vec<Pattern>,
    kernels: BTreeMap<String, Arguments>,
}

impl Settings {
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
                return Self::new(folder, table).map_err(|problem| Failure::in_file(&file, problem));
            }
        }
        Ok(Self::default())
    }

    fn new(root: &Path, table: Table) -> Result<Self, String> {
        for code in table.allow.iter().chain(&table.deny) {
            levels::code(code).map_err(|problem| format!("`{code}`: {problem}"))?;
        }
        let target = |name: &String| name.parse::<Target>().map_err(|problem| problem.to_string());
        let pattern = |text: &String| {
            let trimmed = text.trim_end_matches('/');
            // As in .gitignore, a pattern with no slash inside it matches at any depth.
            let depth = if trimmed.contains('/') { "" } else { "**/" };
            let relative = trimmed.trim_start_matches("./").trim_start_matches('/');
            Pattern::new(&format!("{depth}{relative}")).map_err(|problem| format!("`{text}`: {}", problem.msg))
        };
        Ok(Self {
            root: root.to_owned(),
            targets: table.targets.iter().map(target).collect::<Result<_, _>>()?,
            exclude: table.exclude.iter().map(pattern).collect::<Result<_, _>>()?,
            allow: table.allow,
            deny: table.deny,
            kernels: table.kernels,
        })
    }

    /// `path` is absolute.
    pub(super) fn excludes(&self, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        path.strip_prefix(&self.root).is_ok_and(|relative| {
            let mut patterns = self.exclude.iter();
            patterns.any(|pattern| pattern.matches_path_with(relative, options))
        })
    }

    /// Adds the arguments that are listed for `kernel`, where `given` does not have them.
    pub(super) fn supply(&self, kernel: &str, given: &mut Specialization) {
        let Some(listed) = self.kernels.get(kernel) else { return };
        for (name, ty) in &listed.signature {
            if !given.constants.contains_key(name) {
                given.signature.entry(name.clone()).or_insert_with(|| ty.clone());
            }
        }
        for (name, value) in &listed.constants {
            if !given.signature.contains_key(name) {
                given.constants.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        if given.divisible_by_16.is_none() {
            given.divisible_by_16.clone_from(&listed.divisible_by_16);
        }
    }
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
    let project: Project = toml::from_str(&text).map_err(|error| Failure::in_file(file, error))?;
    Ok(project.tool.and_then(|tools| tools.tilescope))
}
