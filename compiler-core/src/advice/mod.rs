//! What can be said of a kernel without compiling it.

pub(crate) mod choices;
pub(crate) mod indices;
pub(crate) mod launch;
pub(crate) mod lint;
pub(crate) mod performance;
pub(crate) mod triton;
