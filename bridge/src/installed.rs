//! Finding a Python that has Triton.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde::{Deserialize, Serialize};

const SUPPORTED: [&str; 4] = ["3.6", "3.7", "3.8", "3.9"];
/// Prints nothing if there is no Triton. Importing it would take a second.
const PRINT_VERSION: &str = r#"
import importlib.util, re
spec = importlib.util.find_spec("triton")
if spec and spec.origin:
    print(re.search(r"__version__ = ['\"](.*)['\"]", open(spec.origin).read())[1])
"#;

/// A Python that has a supported Triton.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triton {
    python: PathBuf,
    pub version: String,
}

impl Triton {
    /// `python` is a path, or a name on `PATH`.
    pub fn find(python: &Path) -> Result<Self, String> {
        let shown = python.display();
        // Links are not followed: a virtual environment's Python is a link to one without its packages.
        let python = match python.components().count() {
            1 => python.to_owned(),
            _ => path::absolute(python).map_err(|error| format!("{shown}: {error}"))?,
        };
        let output = command(&python, PRINT_VERSION)
            .output()
            .map_err(|error| format!("{shown} does not start: {error}"))?;
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        if !output.status.success() || !version.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(format!("{shown} is not a Python that has Triton"));
        }
        let triton = Self { python, version };
        if !SUPPORTED.contains(&triton.release()) {
            let [oldest, .., newest] = SUPPORTED;
            return Err(format!(
                "Tilescope works with Triton {oldest} to {newest}, and {shown} has Triton {}",
                triton.version
            ));
        }
        Ok(triton)
    }

    /// The Python of the environment that this program's wheel is installed in, if that has a Triton too.
    pub fn python_beside_this_program() -> Option<PathBuf> {
        let program = env::current_exe().ok()?;
        let prefix = program.parent()?.parent()?;
        fs::read_dir(prefix.join("lib")).ok()?.flatten().find_map(|library| {
            let packages = library.path().join("site-packages");
            let has_both = packages.join("tilescope").is_dir() && packages.join("triton").is_dir();
            // Such as `python3.12`.
            let python = program.with_file_name(library.file_name());
            (has_both && python.is_file()).then_some(python)
        })
    }

    /// `3.9` for `3.9.0`.
    pub fn release(&self) -> &str {
        let end = self.version.match_indices('.').nth(1);
        end.map_or(&self.version, |(end, _)| &self.version[..end])
    }

    pub(crate) fn command(&self, script: &str) -> Command {
        command(&self.python, script)
    }
}

fn command(python: &Path, script: &str) -> Command {
    let mut command = Command::new(python);
    // `-c` lets Python import from the current folder, which may be anyone's.
    command.args(["-c", script]).current_dir("/");
    for variable in [
        "TILESCOPE_EXEC",
        "TILESCOPE_RECORD",
        "TILESCOPE_TOKEN",
        "TRITON_INTERPRET",
    ] {
        command.env_remove(variable);
    }
    command
}
