//! TritonParse's traces on disk.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tilescope_project::{TracedKernel, read_trace, starts_as_trace};

use crate::failure::{Failure, Outcome};

pub(crate) fn has_its_name(path: &Path) -> bool {
    tilescope_project::has_name_of_trace(&path.to_string_lossy())
}

/// For a file that a search found, which may be any other log.
pub(crate) fn is_trace(path: &Path) -> bool {
    has_its_name(path) && File::open(path).is_ok_and(|file| starts_as_trace(BufReader::new(file)))
}

/// Its builds, or those of one kernel.
pub(crate) fn kernels(path: &Path, name: Option<&str>) -> Outcome<Vec<TracedKernel>> {
    let file = File::open(path).map_err(|error| Failure::in_file(path, error))?;
    let mut kernels = read_trace(BufReader::new(file)).map_err(|problem| Failure::in_file(path, problem))?;
    kernels.retain(|kernel| name.is_none_or(|name| kernel.name == name));
    Ok(kernels)
}
