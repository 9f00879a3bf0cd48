//! The daemon as its users meet it: the real binary on a loopback port, with the simulators as its devices.

mod connections;
mod daemon;
mod guards;
#[cfg(feature = "hip")]
mod hip;
mod jobs;
mod lifecycle;
mod load;
mod retries;
mod schema;
mod slurm;
mod triton;
