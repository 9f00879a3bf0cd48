//! From a source in either language to a verified module.

pub(crate) mod program;
pub(crate) mod python;
