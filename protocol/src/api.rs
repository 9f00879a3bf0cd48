//! The bodies of the runner's HTTP API, other than jobs and their results.

use serde::{Deserialize, Serialize};

use crate::{JobError, Progress, RunReport};

/// What a runner has and what it allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RunnerInfo {
    pub version: String,
    /// GPUs first, then the interpreter and the emulator.
    pub devices: Vec<Device>,
    /// Why there is no GPU, when there is none.
    pub no_gpu: Option<String>,
    pub limits: Limits,
    /// The version of the Triton that builds each job's kernel too, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triton: Option<String>,
    /// How many recorded kernels it lists.
    #[serde(default)]
    pub recordings: u32,
}

/// Something that runs kernels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Device {
    /// What a job calls it: `cuda:0`, `hip:0`, `interpreter`, `emulator`, or the name given to a Slurm device.
    pub id: String,
    pub kind: DeviceKind,
    pub name: String,
    /// The target that suits it best. Simulators have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiprocessors: Option<u32>,
    /// The highest clock of its multiprocessors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_clock_mhz: Option<u32>,
    /// In GB/s, from the memory's clock and bus width.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_bandwidth_gbps: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    Cuda,
    Hip,
    Interpreter,
    Emulator,
}

/// The most that a runner lets one job ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Limits {
    /// The size of a request's body, and of the buffers that a result may return.
    pub body_bytes: u64,
    /// The size of a launch's buffers together.
    pub memory_bytes: u64,
    /// The programs in a grid.
    pub programs: u64,
    /// From the start of a job's worker to its answer.
    pub time_ms: u64,
    /// The jobs that may wait at once.
    pub queue: u32,
}

/// A job that a runner has accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobStatus {
    pub id: String,
    #[serde(flatten)]
    pub state: JobState,
}

/// Where a job stands. Each job ends in one `done` or one `failed`, and then never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum JobState {
    /// `reason` says what it waits for, here or in Slurm.
    Queued {
        reason: String,
    },
    Running {
        device: String,
        /// Only the interpreter and the emulator give it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        progress: Option<Progress>,
    },
    Done {
        report: Box<RunReport>,
    },
    Failed {
        error: JobError,
    },
}

/// The answer of the one route that needs no token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Health {
    pub status: String,
}

/// The body of every refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ApiError {
    pub error: String,
}

impl Device {
    pub fn new(id: impl Into<String>, kind: DeviceKind, name: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            kind,
            name: name.into(),
            target: None,
            driver: None,
            memory_bytes: None,
            multiprocessors: None,
            max_clock_mhz: None,
            peak_bandwidth_gbps: None,
        }
    }

    pub fn interpreter() -> Self {
        Self::new("interpreter", DeviceKind::Interpreter, "the reference interpreter")
    }

    pub fn emulator() -> Self {
        Self::new("emulator", DeviceKind::Emulator, "the assembly emulator")
    }

    pub fn is_gpu(&self) -> bool {
        matches!(self.kind, DeviceKind::Cuda | DeviceKind::Hip)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 64 << 20,
            memory_bytes: 8 << 30,
            programs: 1 << 26,
            time_ms: 60_000,
            queue: 64,
        }
    }
}

impl JobState {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Done { .. } | Self::Failed { .. })
    }
}
