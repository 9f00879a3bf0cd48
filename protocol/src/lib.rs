//! The types that cross a boundary: launch files, jobs, their results, and share links.
//!
//! This crate must not know the compiler. The JSON that these types read and write is promised to later releases, so
//! they are kept apart from the inner types. Their Rust API is internal to Tilescope, and may change.

mod api;
#[cfg(feature = "client")]
mod client;
mod descriptor;
mod digest;
mod dtype;
mod job;
mod json;
mod judge;
mod launch;
pub mod link;
mod npy;
mod number;
mod progress;
mod proposal;
mod recording;
mod report;
mod sweep;
mod tensor;
mod timing;
mod triton;

pub use api::{ApiError, Device, DeviceKind, Health, JobState, JobStatus, Limits, RunnerInfo};
#[cfg(feature = "client")]
pub use client::{Client, ClientError, retry};
pub use descriptor::{Descriptor, Padding};
pub use digest::{Digest, Rounding};
pub use dtype::DType;
pub use job::{Assembly, Bytes, Job, JobOptions, Kernel, Python};
pub use json::{JsonError, parse_json};
pub use judge::{Judge, Objection, Trial};
pub use launch::{Arg, BufferSpec, Init, Launch};
pub use npy::read_npy;
pub use number::Number;
pub use progress::Progress;
pub use proposal::Proposal;
pub use recording::{RecordedCase, RecordedKernel};
pub use report::{BufferSummary, Check, ErrorKind, JobError, Related, Resources, RunReport, Traffic, Work};
pub use sweep::{Configuration, Sweep};
pub use tensor::Tensor;
pub use timing::{Timing, Verdict};
pub use triton::{TensorMapMetadata, TritonMetadata, TritonReport, TritonSource, TritonUse};
