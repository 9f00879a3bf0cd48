//! Tiles to per-thread IR.

mod math;
