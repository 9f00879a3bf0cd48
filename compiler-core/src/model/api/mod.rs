//! The plain data that callers pass in and get back. It is kept apart from the IR, which is free to change.

mod interpretation;
mod launch;
mod memo;
mod options;
mod performance;
mod placement;
mod python;
mod report;
mod timeline;
mod triton;

pub use interpretation::*;
pub use launch::*;
pub(crate) use memo::{Memo, Revised, Tree};
pub use options::*;
pub use performance::*;
pub use placement::*;
pub use python::*;
pub use report::*;
pub use timeline::*;
pub use triton::*;
