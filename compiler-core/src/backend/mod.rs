//! Per-thread IR to assembly text.

pub(crate) mod amdgcn;
