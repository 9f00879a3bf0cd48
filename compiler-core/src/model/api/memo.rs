//! What one reading of a Python file leaves for the next.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ruff_python_ast::ModModule;
use rustc_hash::FxHashMap;

use super::Specialization;
use crate::{Diagnostic, Target};

/// How many kernels' revised guesses are kept.
const MOST_REVISIONS: usize = 16;

pub(crate) type Tree = Arc<Result<ModModule, Vec<Diagnostic>>>;

/// The guesses that replace the first ones, which did not compile.
#[derive(Clone, Default)]
pub(crate) struct Revised {
    pub arguments: Specialization,
    pub target: Option<Target>,
}

/// Options share this with their clones. Each entry is kept with what it was made from, so it saves time and never
/// changes an answer.
#[derive(Clone, Default)]
pub(crate) struct Memo(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    /// The latest text of each file, by its name.
    trees: FxHashMap<String, (String, Tree)>,
    /// By a hash of the sources and the options.
    revisions: FxHashMap<u64, Revised>,
}

impl Memo {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn tree(&self, name: &str, text: &str, parse: impl FnOnce() -> Tree) -> Tree {
        if let Some((_, tree)) = self.entries().trees.get(name).filter(|(known, _)| known == text) {
            return tree.clone();
        }
        let tree = parse();
        self.entries().trees.insert(name.into(), (text.into(), tree.clone()));
        tree
    }

    pub(crate) fn revised(&self, key: u64) -> Option<Revised> {
        self.entries().revisions.get(&key).cloned()
    }

    pub(crate) fn keep_revised(&self, key: u64, revised: &Revised) {
        let revisions = &mut self.entries().revisions;
        if revisions.len() >= MOST_REVISIONS {
            revisions.clear();
        }
        revisions.insert(key, revised.clone());
    }
}

impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("..")
    }
}
