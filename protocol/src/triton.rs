//! Triton's own build of a kernel: what launching it takes, and what a job reports of it.

use serde::{Deserialize, Serialize};

use crate::{Check, Timing};

/// What a job wants of its runner's Triton.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum TritonUse {
    /// If there is one, it builds the kernel too. That build runs after ours, except in the interpreter.
    #[default]
    Beside,
    Off,
    /// It builds the kernel, and nothing runs. The report has its TTGIR and its assembly.
    Only,
}

impl TritonUse {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum TritonSource {
    Compiled,
    Recorded,
}

/// A real Triton's build of the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TritonReport {
    pub source: TritonSource,
    /// Such as `3.9`.
    pub version: String,
    pub target: String,
    pub shared_bytes: u32,
    /// Whether the target has the shared and the tensor memory for it.
    pub fits: bool,
    pub tensor_memory_columns: u32,
    /// Per thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registers: Option<u32>,
    /// Local memory per thread, which is where spilled registers go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spill_bytes: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttgir: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asm: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// Of our outputs with this build's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Check>,
}

impl TritonReport {
    /// Its resources, for people.
    pub fn figures(&self) -> String {
        let mut parts = Vec::from_iter(self.registers.map(|count| format!("{count} registers")));
        parts.extend(self.spill_bytes.map(|bytes| format!("{bytes} bytes spilled")));
        parts.push(format!("{} bytes shared", self.shared_bytes));
        if !self.fits {
            parts.push(format!("which does not fit {}", self.target));
        }
        parts.join(", ")
    }
}

/// What launching Triton's own assembly takes, and the text does not say. The fields are those of the JSON file beside
/// it in Triton's cache, which may be given whole: its other fields are ignored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct TritonMetadata {
    /// The kernel's name, which must be that of the assembly's entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Bytes of dynamic shared memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<u32>,
    /// Bytes of global memory for each program, in which it makes its tensor maps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global_scratch_size: Option<u32>,
    /// Must be 0: a kernel that is instrumented for Triton's profiler is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile_scratch_size: Option<u32>,
    /// Must be 1: clusters are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_ctas: Option<u32>,
    /// One for each parameter that is a tensor map, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tensordesc_meta: Option<Vec<TensorMapMetadata>>,
}

/// The parts of a tensor map that Triton's compiler chose.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TensorMapMetadata {
    /// 0 for none, and 1, 2 or 3 for rows of 32, 64 or 128 bytes.
    pub swizzle: u32,
    /// As PTX's `tensormap.replace.elemtype` numbers the types.
    pub elem_type: u32,
    /// What one copy moves, outermost side first. It may be only a part of the kernel's block.
    pub block_size: Vec<u32>,
    #[serde(default)]
    pub fp4_padded: bool,
    #[serde(default)]
    pub is_im2col: bool,
}
