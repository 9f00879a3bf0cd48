//! The recorded kernels that a runner lists for the page.

use serde::{Deserialize, Serialize};

use crate::TritonReport;

/// One row of the list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RecordedKernel {
    /// Its place among the runner's recordings, by which it is fetched.
    pub number: u32,
    /// The name of its folder.
    pub name: String,
    /// Not counting an autotuner's trials.
    pub launches: u64,
    /// Of all its launches together, where they were timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_time_us: Option<f64>,
    /// Its share of the time of all the recorded kernels, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_share: Option<f64>,
    /// `winner` or `tried`, if an autotuner launched it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autotune: Option<String>,
    /// The codes of its errors and warnings.
    pub warnings: Vec<String>,
}

/// What the page needs to open one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RecordedCase {
    /// The fragment of a share link.
    pub link: String,
    /// Unless it ran in Triton's interpreter, or as Tilescope's build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triton: Option<TritonReport>,
}
