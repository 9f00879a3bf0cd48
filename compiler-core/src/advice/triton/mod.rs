//! What Triton does with a kernel, by its rules: each dot's `instruction`, the TritonGPU IR that its passes make (`model`),
//! and the `allocation` of that IR's memory.

mod allocation;
mod barriers;
mod instruction;
mod model;
mod release;
pub(crate) mod remarks;
mod summary;

pub(crate) use allocation::{Allocation, allocate, needs_shared_memory};
pub(crate) use barriers::Barriers;
pub(crate) use instruction::{dot_choice, scaled_dot_choice};
pub(crate) use model::{Config, Skeleton, model, skeleton};
pub(crate) use release::Release;
pub(crate) use summary::{fits, summarise};
