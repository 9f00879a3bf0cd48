//! What Triton records of a kernel that it compiled.

use serde::{Deserialize, Serialize};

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
