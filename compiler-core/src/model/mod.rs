//! What every part speaks of: types, places, GPUs, layouts, the tile IR, and the public options and reports.

pub(crate) mod api;
pub(crate) mod diagnostic;
pub(crate) mod ir;
pub(crate) mod layout;
pub(crate) mod scalar;
pub(crate) mod target;
