//! What can be known of each integer and pointer without running the kernel.

mod access;
mod facts;
mod flow;

pub(crate) use access::{Access, Limit};

pub(crate) use flow::Analysis;
