//! A kernel's index arithmetic as polynomials: each address, the comparisons that guard it, and where each index ends.

pub(crate) mod bounds;
pub(crate) mod expr;
pub(crate) mod symbol;
pub(crate) mod trace;
