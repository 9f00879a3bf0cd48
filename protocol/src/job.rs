//! What a client asks a device to do.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Launch, TritonMetadata, TritonUse, link};

/// One kernel and one launch. It names no path and no command: a job is all that a runner knows of its client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Job {
    pub kernel: Kernel,
    /// An edit of the PTX or AMDGCN that `kernel` compiles to, or Triton's own for it. It runs in its place, and `check`
    /// holds it to `kernel`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_asm: Option<String>,
    /// For assembly that is Triton's own, which is known by its two extra parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triton_metadata: Option<TritonMetadata>,
    #[serde(default, skip_serializing_if = "TritonUse::is_default")]
    pub triton: TritonUse,
    pub launch: Launch,
    #[serde(default)]
    pub options: JobOptions,
    /// A device's `id`. Left out, the job goes to a GPU that runs its target, or to the interpreter if there is no GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The contents of the buffers whose `init` is a file, by name: little-endian elements, in base64.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, Bytes>,
    /// Whether to time the kernel. Only GPUs give timings.
    #[serde(default = "yes")]
    pub time: bool,
    /// Whether to compare a sample of the grid's programs with the interpreter.
    #[serde(default)]
    pub check: bool,
    /// Whether the interpreter looks for the author's mistakes, such as races between programs. On a GPU it does so
    /// only for a check or after a fault.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub diagnose: bool,
    /// Whether to return the machine code, where the runner has a disassembler.
    #[serde(default)]
    pub disassemble: bool,
    /// Whether to return every buffer's contents after the launch.
    #[serde(default)]
    pub return_data: bool,
    /// Whether to return a digest of each buffer that the launch changes, by which two runs can be compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub digest: bool,
    /// A time limit shorter than the runner's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit_ms: Option<u64>,
}

/// The code that a job runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kernel {
    /// Triton IR, which the runner compiles.
    Ir(String),
    Python(Python),
    Assembly(Assembly),
}

/// Triton Python, which the runner compiles. None of it is executed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Python {
    pub text: String,
    /// Which kernel, its argument types and its constants, in the form of `source.json`. What is left out is guessed.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub specialization: serde_json::Map<String, serde_json::Value>,
    /// The text of the modules that it imports, each under a name such as `helpers/math.py`. No file is opened.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

/// PTX or AMDGCN, perhaps edited by hand, with the fields of `compile --emit json` that launching it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Assembly {
    pub asm: String,
    pub entry: String,
    pub threads: u32,
    pub shared_bytes: u32,
    /// The type of each argument, spelled as in the IR: `!tt.ptr<f16>`, `i32`. Triton's two extra ones are left out.
    pub parameters: Vec<String>,
    /// The positions of the arguments that the kernel never reads through. Timing does not restore their buffers.
    #[serde(default)]
    pub write_only: Vec<usize>,
}

/// How to compile. Each field overrides the launch, which overrides the module's attributes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct JobOptions {
    /// Left out, a GPU takes its own target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_warps: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_stages: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrix_instr_size: Option<u32>,
    /// On AMD, the warps that each SIMD should have room for, which limits a thread's registers. 0 sets no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waves_per_eu: Option<u32>,
    /// On AMD, how many MFMAs' operands a lane reads from shared memory at once: 1 or 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kpack: Option<u32>,
    /// Whether `tl.device_assert` is compiled, as with Triton's `debug=True`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub debug: bool,
    /// Whether each multiplication is rounded before the addition that it feeds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_fp_fusion: bool,
    /// On NVIDIA, whether `exp2` and the like keep subnormals.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_subnormals: bool,
}

/// A buffer's contents; base64 in JSON.
#[derive(Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, format = Byte))]
pub struct Bytes(pub Vec<u8>);

impl JobOptions {
    /// The options in force. Each is as the user set it here, or else as the launch has it, or else as `recorded` by an
    /// earlier compilation. One that is still unset is left to the source, and then to the compiler's default.
    pub fn settled(&self, launch: Option<&Launch>, recorded: Option<&Self>) -> Self {
        Self {
            target: self.target.clone().or_else(|| recorded?.target.clone()),
            num_warps: self
                .num_warps
                .or_else(|| launch?.num_warps)
                .or_else(|| recorded?.num_warps),
            num_stages: self
                .num_stages
                .or_else(|| launch?.num_stages)
                .or_else(|| recorded?.num_stages),
            matrix_instr_size: self.matrix_instr_size.or_else(|| recorded?.matrix_instr_size),
            waves_per_eu: self
                .waves_per_eu
                .or_else(|| launch?.waves_per_eu)
                .or_else(|| recorded?.waves_per_eu),
            kpack: self.kpack.or_else(|| launch?.kpack).or_else(|| recorded?.kpack),
            debug: self.debug,
            no_fp_fusion: self.no_fp_fusion,
            keep_subnormals: self.keep_subnormals,
        }
    }
}

impl From<link::Options> for JobOptions {
    fn from(options: link::Options) -> Self {
        Self {
            target: options.target,
            num_warps: options.num_warps,
            num_stages: options.num_stages,
            matrix_instr_size: options.matrix_instr_size,
            ..Self::default()
        }
    }
}

impl Job {
    /// A job that runs and times `kernel` on the default device.
    pub fn new(kernel: Kernel, launch: Launch) -> Self {
        Self {
            kernel,
            edited_asm: None,
            triton_metadata: None,
            triton: TritonUse::default(),
            launch,
            options: JobOptions::default(),
            device: None,
            data: BTreeMap::new(),
            time: true,
            check: false,
            diagnose: true,
            disassemble: false,
            return_data: false,
            digest: false,
            time_limit_ms: None,
        }
    }

    /// The global scratch that Triton's assembly takes for the whole grid, or `u64::MAX` if more than that.
    pub fn scratch_bytes(&self) -> u64 {
        let each = self
            .triton_metadata
            .as_ref()
            .and_then(|metadata| metadata.global_scratch_size);
        self.launch.programs().saturating_mul(each.unwrap_or(0).into())
    }

    /// The size of the buffers that its result carries.
    pub fn returned_bytes(&self) -> u64 {
        if self.return_data { self.launch.bytes() } else { 0 }
    }
}

fn yes() -> bool {
    true
}

fn is_true(flag: &bool) -> bool {
    *flag
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(de::Error::custom)
    }
}
