//! One module for each command: its arguments, and what it does with them.

pub(crate) mod audit;
pub(crate) mod check;
pub(crate) mod compile;
#[cfg(feature = "runner")]
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod run;
#[cfg(feature = "runner")]
pub(crate) mod serve;
#[cfg(feature = "runner")]
pub(crate) mod sweep;
