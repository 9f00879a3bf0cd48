//! What a file says of its kernels' arguments and launches, and guesses at what it does not say.

mod alternatives;
pub(super) mod autotune;
mod blame;
mod dependencies;
mod entries;
pub(super) mod form;
pub(super) mod grid;
pub(super) mod guess;
pub(super) mod host;
mod options;
pub(super) mod revise;
pub(super) mod survey;
pub(super) mod usage;
