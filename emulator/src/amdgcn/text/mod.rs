//! Reads the assembly: its statements, the kernel's descriptor, and each instruction's operands.

pub(super) mod abi;
pub(super) mod decoder;
mod operands;
pub(super) mod source;
