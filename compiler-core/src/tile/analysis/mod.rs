//! What can be known of each integer and pointer without running the kernel.

mod access;
mod buffers;
mod facts;
mod flow;
mod outputs;
mod reach;
mod uses;

pub(crate) use buffers::Buffers;
pub(crate) use flow::{Analysis, parameters_among};
pub(crate) use outputs::write_only;
pub(crate) use reach::{Reach, Roots};
pub(crate) use uses::Uses;
