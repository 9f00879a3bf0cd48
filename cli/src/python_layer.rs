//! Starting a command so that every Python in it loads our Python layer.
//!
//! The layer is inside this binary, so that it is of the same release and the command's Python need not have the wheel.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, io};

use serde_json::Value;

use crate::failure::{Failure, Outcome};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../python/tilescope/", $name)))),*] };
}

/// Each file's path in the package, and its text.
const FILES: &[(&str, &str)] = files![
    "__init__.py",
    "__main__.py",
    "binary.py",
    "builds.py",
    "cases.py",
    "checking.py",
    "children.py",
    "descriptors.py",
    "execution.py",
    "hooks.py",
    "launches.py",
    "pruning.py",
    "recorder.py",
    "scripts/build_ir.py",
    "scripts/generate_ir.py",
    "sources.py",
    "specialization.py",
    "startup/sitecustomize.py",
    "tensors.py",
    "viewer.py",
];

/// Becomes `command`, so that its signals and its exit status are its own. `variable` gets `arguments`, which the
/// layer reads. Returns only if that fails.
pub(crate) fn become_command(command: &[OsString], variable: &str, arguments: &Value) -> Outcome {
    let inherited = env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let mut search_path = vec![unpacked()?.join("startup")];
    search_path.extend(inherited.iter().flat_map(env::split_paths));

    let (program, rest) = command.split_first().expect("clap requires a command");
    let error = Command::new(program)
        .args(rest)
        .env("PYTHONPATH", env::join_paths(search_path).map_err(io::Error::other)?)
        .env("TILESCOPE_BIN", env::current_exe()?)
        .env(variable, arguments.to_string())
        .exec();
    Err(Failure::in_file(Path::new(program), error))
}

/// The package's folder in the user's cache, written if it is not yet there.
fn unpacked() -> Outcome<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|cache| cache.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .ok_or_else(|| {
            Failure::Error("there is no home folder; set XDG_CACHE_HOME to one that can be written".into())
        })?;
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    let package = cache.join(format!("tilescope/python-{:016x}/tilescope", hasher.finish()));

    // Others may be unpacking it too, or reading it, so each file appears whole.
    let write = |path: &Path, text: &str| {
        let draft = path.with_extension(process::id().to_string());
        fs::create_dir_all(path.parent().expect("it is in the package"))?;
        fs::write(&draft, text)?;
        fs::rename(&draft, path)
    };
    for (name, text) in FILES {
        let path = package.join(name);
        if !path.is_file() {
            let advice = "Set XDG_CACHE_HOME to a folder that can be written";
            write(&path, text).map_err(|error| Failure::in_file(&path, format!("{error}. {advice}")))?;
        }
    }
    Ok(package)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_the_package_is_inside() {
        let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../python/tilescope");
        for entry in walkdir::WalkDir::new(&package) {
            let path = entry.unwrap().into_path();
            let is_listed = FILES.iter().any(|(name, _)| package.join(name) == path);
            assert!(is_listed || path.extension() != Some("py".as_ref()), "{path:?}");
        }
    }
}
