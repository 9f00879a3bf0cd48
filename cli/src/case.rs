//! Case folders: a kernel with its launch, and for a recording, what happened when it was launched.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tilescope_core::Target;
use tilescope_protocol::{Launch, TritonReport, TritonSource};
use tilescope_simulate::Outputs;

use crate::failure::{Failure, Outcome};
use crate::files;
use crate::triton_cache::{self, Recorded};

/// The newest format of `recording.json` that this release reads.
const VERSION: u32 = 1;
const RECORDING: &str = "recording.json";
const DATA: &str = "data.safetensors";

/// The kernel in a case's folder, or in a folder of Triton's cache.
pub(crate) fn kernel_in(folder: &Path) -> Outcome<PathBuf> {
    if Recording::read(folder)?.is_none() {
        return triton_cache::kernel_in(folder);
    }
    // Gluon has no `.ttir`, and nor has a kernel that only Triton's interpreter accepts.
    let mut kernels = ["kernel.ttir", "kernel.ttgir", "kernel.py"]
        .into_iter()
        .map(|name| folder.join(name));
    kernels
        .find(|kernel| kernel.is_file())
        .ok_or_else(|| Failure::in_file(folder, "the recording has no kernel"))
}

/// The launch file, if `path` is a case's folder or a file in a recording.
pub(crate) fn launch_of(path: &Path) -> Option<PathBuf> {
    let folder = if path.is_dir() { path } else { recording_of(path)? };
    Some(folder.join("launch.json")).filter(|launch| launch.is_file())
}

/// The specialisation, if `kernel` is a recording's Python.
pub(crate) fn source_of(kernel: &Path) -> Option<PathBuf> {
    Some(recording_of(kernel)?.join("source.json")).filter(|source| source.is_file())
}

/// The recording's folder, if `path` is one or is its kernel.
pub(crate) fn recording_of(path: &Path) -> Option<&Path> {
    let folder = if path.is_dir() {
        path
    } else {
        path.parent()
            .filter(|_| path.file_stem().is_some_and(|stem| stem == "kernel"))?
    };
    folder.join(RECORDING).is_file().then_some(folder)
}

/// `recording.json`. Later releases may add fields.
#[derive(Deserialize)]
#[cfg_attr(not(feature = "runner"), expect(dead_code, reason = "only `serve` reads the counts"))]
pub(crate) struct Recording {
    #[serde(skip)]
    folder: PathBuf,
    pub(crate) launches: u64,
    pub(crate) gpu_time_us: Option<f64>,
    pub(crate) autotune: Option<String>,
    pub(crate) has_tensors: bool,
    /// What could not be recorded.
    #[serde(default)]
    pub(crate) notes: Vec<String>,
    triton: Option<Figures>,
}

#[derive(Deserialize)]
struct Figures {
    version: String,
    shared_bytes: u32,
    #[serde(default)]
    tensor_memory_columns: u32,
    registers: Option<u32>,
    spill_bytes: Option<u32>,
}

impl Recording {
    /// `None` if `folder` is not a recording.
    pub(crate) fn read(folder: &Path) -> Outcome<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = folder.join(RECORDING);
        if !path.is_file() {
            return Ok(None);
        }
        let text = files::read_text(&path)?;
        let Versioned { version } = files::parse_json(&path, &text)?;
        if version > VERSION {
            let problem = format!(
                "this recording is of version {version}, and this release of Tilescope reads version {VERSION}"
            );
            return Err(Failure::in_file(&path, problem));
        }
        Ok(Some(Self {
            folder: folder.to_owned(),
            ..files::parse_json(&path, &text)?
        }))
    }

    /// The buffers that the recorded launch changed, as it left them.
    pub(crate) fn outputs(&self, launch: &Launch) -> Outcome<Outputs> {
        read_outputs(&self.folder.join(DATA), launch, ".expected")
    }

    /// The build that was launched, if it was Triton's.
    pub(crate) fn tritons_build(&self) -> Option<TritonReport> {
        let figures = self.triton.as_ref()?;
        let target = Recorded::beside(&self.folder.join("kernel.ttir"))?.options.target?;
        let stage = |name: &str| files::read_text(&self.folder.join(name)).ok();
        let release: Vec<_> = figures.version.split('.').take(2).collect();
        Some(TritonReport {
            source: TritonSource::Recorded,
            version: release.join("."),
            target: target.parse::<Target>().ok()?.to_string(),
            shared_bytes: figures.shared_bytes,
            // It was launched.
            fits: true,
            tensor_memory_columns: figures.tensor_memory_columns,
            registers: figures.registers,
            spill_bytes: figures.spill_bytes,
            ttgir: stage("kernel.ttgir"),
            asm: stage("kernel.ptx").or_else(|| stage("kernel.amdgcn")),
            timing: None,
            comparison: None,
        })
    }
}

/// Those of the launch's buffers that a safetensors file has, each under its name and `suffix`.
pub(crate) fn read_outputs(path: &Path, launch: &Launch, suffix: &str) -> Outcome<Outputs> {
    let refuse = |problem| Failure::in_file(path, problem);
    let file = fs::read(path).map_err(|error| Failure::in_file(path, error))?;
    let present = tilescope_simulate::tensor_names(&file).map_err(refuse)?;
    let mut outputs = Outputs::new();
    for (name, spec) in &launch.buffers {
        let tensor = format!("{name}{suffix}");
        if present.contains(&tensor) {
            let bytes = tilescope_simulate::read_tensor(&file, &tensor, spec).map_err(refuse)?;
            outputs.insert(name.clone(), bytes);
        }
    }
    Ok(outputs)
}
