//! Tilescope's compiler: Triton IR in, explained PTX or AMDGCN out.
//!
//! It must not know of files, threads, clocks or global state, so that it is the same in a browser and natively.

mod analysis;
pub mod audit;
mod backend;
mod diagnostic;
mod interpret;
mod ir;
mod layout;
mod legalize;
mod lint;
mod lower;
mod nvvm;
mod options;
mod passes;
mod pipeline;
mod program;
mod prose;
mod python;
mod report;
mod resource_remarks;
mod syntax;
mod target;
mod thread;
mod triton;
mod verify;

pub use diagnostic::*;
pub use ir::Scalar;
pub use options::*;
pub use pipeline::compile;
pub use program::*;
pub use report::*;
pub use target::{Target, Vendor};
