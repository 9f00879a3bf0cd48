//! Where in shared memory each element is.

use super::{Bases, apply};

/// A one-to-one map from an element's index to its offset, in elements, from the start of its tile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SharedLayout {
    pub offsets: Bases,
}

impl SharedLayout {
    pub(crate) fn offset(&self, index: u32) -> u32 {
        apply(&self.offsets, index)
    }
}
