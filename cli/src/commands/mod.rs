//! One module for each command: its arguments, and what it does with them.

pub(crate) mod audit;
pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod compile;
#[cfg(feature = "runner")]
pub(crate) mod doctor;
#[cfg(unix)]
pub(crate) mod exec;
pub(crate) mod explain;
#[cfg(feature = "runner")]
mod forecast;
pub(crate) mod lsp;
#[cfg(unix)]
pub(crate) mod record;
pub(crate) mod run;
#[cfg(feature = "runner")]
pub(crate) mod serve;
#[cfg(feature = "runner")]
pub(crate) mod sweep;
