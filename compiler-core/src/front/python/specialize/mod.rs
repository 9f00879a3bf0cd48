//! What a file says of its kernels' arguments and launches, and guesses at what it does not say.

pub(super) mod autotune;
mod blame;
mod entries;
pub(super) mod form;
pub(super) mod grid;
pub(super) mod guess;
pub(super) mod host;
mod options;
pub(super) mod survey;
pub(super) mod usage;
