//! Triton's cache, where a folder holds one kernel's `NAME.ttir` and, in `NAME.json`, how it was compiled.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tilescope_protocol::{JobOptions, TritonMetadata};

use crate::failure::{Failure, Outcome};
use crate::files;

#[derive(Deserialize)]
pub(crate) struct Metadata {
    target: CachedTarget,
    num_warps: Option<u32>,
    num_stages: Option<u32>,
    matrix_instr_nonkdim: Option<u32>,
    waves_per_eu: Option<u32>,
    kpack: Option<u32>,
    pub(crate) triton_version: Option<String>,
}

#[derive(Deserialize)]
struct CachedTarget {
    arch: Arch,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Arch {
    Capability(u32),
    Name(String),
}

impl Metadata {
    /// What stands beside `kernel`. A JSON file of that name with other contents is someone else's, and is ignored.
    pub(crate) fn beside(kernel: &Path) -> Option<Self> {
        let mut metadata: Self = files::read_json(&kernel.with_extension("json")).ok()?;
        // The JSON counts the warps that specialisation added too. The module has the option as it was given.
        metadata.num_warps = module_warps(&kernel.with_extension("ttgir"))
            .or(metadata.num_warps.filter(|warps| warps.is_power_of_two()));
        Some(metadata)
    }

    /// The options that Triton compiled the kernel with.
    pub(crate) fn options(&self) -> JobOptions {
        let target = match &self.target.arch {
            Arch::Capability(number) => format!("sm_{number}"),
            Arch::Name(name) => name.clone(),
        };
        JobOptions {
            target: Some(target),
            num_warps: self.num_warps,
            num_stages: self.num_stages,
            matrix_instr_size: self.matrix_instr_nonkdim,
            waves_per_eu: self.waves_per_eu,
            kpack: self.kpack,
        }
    }
}

/// The `ttg.num-warps` of the module in a `.ttgir` file.
fn module_warps(path: &Path) -> Option<u32> {
    let text = files::read_text(path).ok()?;
    let (_, value) = text.split_once(r#""ttg.num-warps" = "#)?;
    value.split_whitespace().next()?.parse().ok()
}

/// What Triton recorded beside `asm` for its launcher, if anything.
pub(crate) fn launch_metadata(asm: &Path) -> Outcome<Option<TritonMetadata>> {
    let is_tritons = Metadata::beside(asm).is_some();
    is_tritons
        .then(|| files::read_json(&asm.with_extension("json")))
        .transpose()
}

/// The one `.ttir` file in `folder`.
pub(crate) fn kernel_in(folder: &Path) -> Outcome<PathBuf> {
    let entries = fs::read_dir(folder).map_err(|error| Failure::in_file(folder, error))?;
    let paths = entries.flatten().map(|entry| entry.path());
    let mut kernels: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "ttir"))
        .collect();
    match kernels.len() {
        1 => Ok(kernels.remove(0)),
        0 => Err(Failure::in_file(folder, "the folder has no .ttir file")),
        count => Err(Failure::in_file(
            folder,
            format!("the folder has {count} .ttir files; name one"),
        )),
    }
}
