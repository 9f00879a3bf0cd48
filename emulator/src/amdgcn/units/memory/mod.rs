//! Loads, stores and atomics, on global, shared and scratch memory.

mod access;
mod address;
mod atomic;
mod decode;
mod execute;
mod permute;

pub(crate) use access::{Access, Action, Kind};
pub(crate) use address::Address;
pub(crate) use decode::decode;
