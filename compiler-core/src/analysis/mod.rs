//! What can be known of each integer and pointer without running the kernel.

mod access;
mod facts;
mod flow;
mod outputs;

pub(crate) use access::{Access, Limit};
pub(crate) use flow::{Analysis, parameter_bit};
pub(crate) use outputs::write_only;
