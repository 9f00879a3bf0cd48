//! The daemon as its users meet it: the real binary on a loopback port, with the simulators as its devices.

mod daemon;
mod guards;
mod jobs;
mod lifecycle;
mod load;
mod schema;
mod slurm;
