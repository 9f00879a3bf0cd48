//! From TritonGPU IR to one thread's instructions, and then to assembly.

pub(crate) mod backend;
pub(crate) mod lower;
pub(crate) mod thread;
