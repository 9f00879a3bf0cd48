//! The kinds of instruction. Each decodes its own, and all but [`control`] run them on a wave's state.

pub(super) mod control;
pub(super) mod matrix;
pub(super) mod memory;
pub(super) mod scalar;
pub(super) mod vector;
