//! Accesses through descriptors become TMA's copies, where the target and the descriptor allow.
//!
//! [`keep`] saves descriptors from legalisation, and [`choose`] decides which get a tensor map. The specialiser and the
//! pipeliner then start the loads in loops early, and [`expand`] makes a copy of every access that is left.

mod choose;
pub(super) mod copies;
mod expand;
mod maps;
mod ragged;

pub(crate) use choose::{choose, keep};
pub(crate) use expand::expand;
