//! Tables that passes keep beside a function.

use std::{collections::hash_map::Entry, hash::Hash};

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{BlockId, Value};

/// A map that has its first `len` entries already. Growing one entry at a time is several times slower.
pub(crate) fn dense_map<K: EntityRef, V: Clone + Default>(len: usize) -> SecondaryMap<K, V> {
    let mut map = SecondaryMap::new();
    map.resize(len);
    map
}

/// The expressions that have been computed in the blocks round some place, for common subexpression elimination.
pub(crate) struct Available<K> {
    values: FxHashMap<K, (Value, BlockId)>,
    open: Vec<BlockId>,
}

impl<K: Eq + Hash> Available<K> {
    pub(crate) fn with_capacity(expressions: usize) -> Self {
        Self {
            values: FxHashMap::with_capacity_and_hasher(expressions, FxBuildHasher),
            open: Vec::new(),
        }
    }

    pub(crate) fn enter(&mut self, block: BlockId) {
        self.open.push(block);
    }

    pub(crate) fn leave(&mut self) {
        self.open.pop();
    }

    /// The earlier value of `expression`. If it has none that this place can use, `value` becomes that.
    pub(crate) fn earlier(&mut self, expression: K, value: Value) -> Option<Value> {
        let block = *self.open.last().expect("a block has been entered");
        match self.values.entry(expression) {
            Entry::Occupied(entry) if self.open.contains(&entry.get().1) => Some(entry.get().0),
            entry => {
                entry.insert_entry((value, block));
                None
            }
        }
    }
}
