//! Other compilers' files, which are checked and not compiled.

pub mod audit;
pub(crate) mod nvvm;
