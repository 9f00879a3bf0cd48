//! The daemon that runs and times kernels, and the worker process that does each job for it.
//!
//! The daemon must not know the compiler or a GPU's driver: both run only in a worker, so that whatever a kernel does
//! costs one job. The worker must not know HTTP.
//!
//! Its routes are promised to later releases. Its Rust API is internal to Tilescope, and may change.

mod config;
mod gpu;
mod http;
mod local;
mod metrics;
mod queue;
mod slurm;
mod worker;

pub use config::{Config, Recording, Token};
pub use http::Server;
pub use local::{find_gpus, run_on_gpu};
pub use slurm::SlurmDevice;
pub use worker::{WORKER_COMMAND, work};
