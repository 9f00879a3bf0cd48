//! Builds a kernel with an installed Triton, and runs that build beside ours.
//!
//! Triton runs in a process of its own, and is given IR that we printed. No text of the user's is executed as Python.
//! The crate is internal to Tilescope, and its Rust API may change.

mod beside;
mod build;
mod installed;

pub use beside::run_beside;
pub use build::Build;
pub use installed::Triton;
