//! The arguments that a code object says its kernel takes.
//!
//! HIP reads as many arguments as these describe, and of these sizes, whatever it is given.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use serde::Deserialize;

const NT_AMDGPU_METADATA: u32 = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// The size of each argument of `entry` that its caller supplies.
pub(super) fn argument_sizes(code_object: &[u8], entry: &str) -> Result<Vec<usize>, String> {
    let note = note(code_object)
        .map_err(|error| error.to_string())?
        .ok_or("there is no `.amdgpu_metadata` block")?;
    let metadata: Metadata = rmp_serde::from_slice(note).map_err(|error| format!("the metadata is wrong: {error}"))?;
    let mut named = metadata.kernels.into_iter().filter(|kernel| kernel.name == entry);
    match (named.next(), named.next()) {
        (Some(kernel), None) => {
            let explicit = kernel
                .arguments
                .into_iter()
                .filter(|argument| !argument.kind.starts_with("hidden_"));
            Ok(explicit.map(|argument| argument.size).collect())
        }
        _ => Err(format!("the metadata does not have exactly one kernel named `{entry}`")),
    }
}

fn note(code_object: &[u8]) -> object::Result<Option<&[u8]>> {
    for segment in FileHeader64::<LittleEndian>::parse(code_object)?.program_headers(LittleEndian, code_object)? {
        for note in segment.notes(LittleEndian, code_object)?.into_iter().flatten() {
            let note = note?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                return Ok(Some(note.desc()));
            }
        }
    }
    Ok(None)
}
