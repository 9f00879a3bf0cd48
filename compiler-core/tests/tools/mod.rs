//! Finds and runs the reference tools that `scripts/test` provides.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The path in an environment variable. Says that the test is skipped if there is none.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    let path = env::var_os(name).map(PathBuf::from);
    if path.is_none() {
        eprintln!("skipped: {name} is not set");
    }
    path
}

pub(crate) fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// What the tool prints, or its complaint.
pub(crate) fn try_run(folder: &Path, tool: &Path, arguments: &str) -> Result<String, String> {
    // cuobjdump looks for nvdisasm there.
    let mut command = Command::new(tool);
    command
        .args(arguments.split(' '))
        .current_dir(folder)
        .env("NVDISASM_PATH", tool.parent().unwrap());
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{}: {error}", tool.display()));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

pub(crate) fn run(folder: &Path, tool: &Path, arguments: &str) -> String {
    try_run(folder, tool, arguments).unwrap_or_else(|complaint| panic!("{} {arguments}: {complaint}", tool.display()))
}
