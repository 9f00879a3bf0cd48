//! What is known of the addresses of a load, a store, an atomic or a copy. `analysis` works it out.

use super::Value;
use crate::layout::Bases;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    /// As wide as the hardware goes.
    Hardware,
    /// No further elements are known to be adjacent.
    Contiguity,
    /// They would be adjacent, but for a remainder that may wrap between them.
    Remainder,
    Alignment,
    Mask,
}

#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub element_bytes: u32,
    /// No cache merges neighbouring atomics.
    pub is_atomic: bool,
    /// The index bits that walk through memory, in order. Those past `vector_bits` are a guide to coalescing only.
    pub run: Bases,
    /// How many of them one instruction can cover.
    pub vector_bits: usize,
    pub limit: Limit,
    /// The pointer or the mask, whichever set the limit.
    pub culprit: Value,
    /// The parameters whose divisibility may have set it, or would set the next.
    pub suspects: u64,
    /// The index bits on which the address may depend.
    pub varying: u32,
    /// The parameters that the pointers may come from.
    pub roots: u64,
}

impl Access {
    /// The index bits that one instruction covers when a thread's registers hold those in `register_mask`.
    pub(crate) fn vector(&self, register_mask: u32) -> &[u32] {
        let held = self.run[..self.vector_bits]
            .iter()
            .take_while(|&bit| bit & register_mask != 0)
            .count();
        &self.run[..held]
    }
}
