//! Launch files, and the tensor files that they point to. This is the one place where such a path is followed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::Path;

use tilescope_protocol::{Bytes, Init, Launch};

use crate::failure::{Failure, Outcome};
use crate::files;

pub(crate) fn read(path: &Path) -> Outcome<Launch> {
    files::read_json(path)
}

/// The contents of the buffers that `launch`, which was read from `path`, takes from files.
pub(crate) fn read_data(launch: &Launch, path: &Path) -> Outcome<BTreeMap<String, Bytes>> {
    let mut files = BTreeMap::new();
    let mut data = BTreeMap::new();
    for (name, spec) in &launch.buffers {
        let Init::File(relative) = &spec.init else { continue };
        let path = path.with_file_name("").join(relative);
        let refuse = |problem: String| Failure::Error(format!("buffer `{name}`: {}: {problem}", path.display()));
        let file = match files.entry(relative) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(fs::read(&path).map_err(|error| refuse(error.to_string()))?),
        };
        data.insert(
            name.clone(),
            tilescope_simulate::read_tensor(file, name, spec).map_err(refuse)?,
        );
    }
    Ok(data)
}
