//! Tilescope's compiler: Triton IR in, explained PTX or AMDGCN out.
//!
//! It must not know of files, threads, clocks or global state, so that it is the same in a browser and natively.
#![allow(dead_code, unused_imports)]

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
mod pipeline;
mod program;
mod python;
mod report;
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
