//! How to compile.

use serde::{Deserialize, Serialize};

use super::{PythonOptions, TritonRecord};
use crate::Target;

/// What a source is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Triton IR, or TritonGPU IR that Triton has not staged through shared memory.
    #[default]
    Ir,
    /// A Python file with `@triton.jit` functions.
    Python,
}

/// A setting left at `None` comes from the module's attributes, or else has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    pub language: Language,
    /// Used only when the language is Python.
    pub python: PythonOptions,
    /// By default, `sm_90`.
    pub target: Option<Target>,
    /// By default, 4.
    pub num_warps: Option<u32>,
    /// By default, 3 on NVIDIA and 2 on AMD.
    pub num_stages: Option<u32>,
    /// The side of the MFMA tile to use, 16 or 32; 0 lets the compiler choose.
    pub matrix_instr_size: u32,
    /// On AMD, the warps that each SIMD should have room for, which limits a thread's registers. 0 sets no limit.
    pub waves_per_eu: Option<u32>,
    /// On AMD, how many MFMAs' operands a lane reads from shared memory at once, 1 or 2. By default, 16 bytes' worth.
    pub kpack: Option<u32>,
    /// Whether a multiplication is rounded before the addition that it feeds, as with Triton's `enable_fp_fusion=False`.
    pub no_fp_fusion: bool,
    /// On NVIDIA, whether `exp2` and the like keep subnormals, as with Triton's `enable_reflect_ftz=False`.
    pub keep_subnormals: bool,
    /// Whether `tl.device_assert` is compiled, as with Triton's `debug=True`.
    pub debug: bool,
    /// The version of the Triton that wrote the source, if that is TritonGPU IR. By default its spelling tells, or else
    /// it is taken for 3.9's.
    pub triton_version: Option<String>,
    /// What Triton recorded when it built this source with these options. It is reported in place of what is modelled.
    pub triton_record: Option<TritonRecord>,
    /// Whether to keep the IR after each pass.
    pub keep_stages: bool,
    /// Whether to report each value's facts and layouts, and each shared-memory access.
    pub inspect: bool,
}
