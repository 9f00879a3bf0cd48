//! What Triton's own build of a kernel takes and does.

use serde::{Deserialize, Serialize};

use super::SharedBuffer;
use crate::Span;

/// How a figure of Triton's was come by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provenance {
    /// Worked out by Tilescope, from Triton's rules.
    #[default]
    Modelled,
    /// Read from Triton's cache, or from a trace.
    Recorded,
    /// An installed Triton compiled the kernel.
    Compiled,
}

/// Triton's build of a kernel, for the same target and options as Tilescope's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TritonBuild {
    pub source: Provenance,
    /// Of Triton, such as `3.9`.
    pub version: String,
    pub shared_bytes: u32,
    /// Whether the target has the shared and the tensor memory for it.
    pub fits: bool,
    pub tensor_memory_columns: u32,
    /// For each thread. These two are never modelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registers: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spill_bytes: Option<u32>,
    pub shared_buffers: Vec<SharedBuffer>,
    /// These three are in the order of the kernel's ops. They are empty for TritonGPU IR and Gluon, where the kernel's
    /// own reports already give Triton's decisions.
    pub dots: Vec<TritonDot>,
    pub accesses: Vec<TritonAccess>,
    pub loops: Vec<TritonLoop>,
}

/// The figures of a [`TritonBuild`] that Triton's cache has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TritonRecord {
    pub shared_bytes: u32,
    pub tensor_memory_columns: u32,
    pub registers: Option<u32>,
    pub spill_bytes: Option<u32>,
}

/// How Triton computes one dot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TritonDot {
    pub span: Span,
    /// A mnemonic, `fma`, or `error` where Triton does not compile the dot.
    pub instruction: String,
    /// How the warps divide M and N. Absent for tcgen05, which one thread issues for them all.
    pub warps: Option<[u32; 2]>,
    /// Whether A, and B, pass through shared memory.
    pub in_shared_memory: [bool; 2],
}

/// How Triton loads or stores one tensor in global memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TritonAccess {
    pub span: Span,
    pub write: bool,
    pub is_atomic: bool,
    /// What one thread moves with one instruction. Zero for TMA.
    pub bytes: u32,
    /// Whether it goes between global and shared memory with no register between: `cp.async`, TMA, or a load to LDS.
    pub is_direct: bool,
    /// How many trips of its loop ahead a load is started. Zero if it is not pipelined.
    pub trips_ahead: u32,
}

/// What Triton's pipeliner does with one `for` loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TritonLoop {
    pub span: Span,
    /// How many trips are in flight. One if the loop is not pipelined.
    pub stages: u32,
    /// Whether warps of their own load for it.
    pub is_specialised: bool,
    /// Whether Triton aborts as it specialises the loop, so that there is no build after all.
    pub aborts: bool,
}
