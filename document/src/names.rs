//! Values that are kept under names from the user's text, and that follow those names when they change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A value for some of a list of names: a file's kernels, or a kernel's parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ByName<T> {
    /// The whole list, in the text's order, when it was last followed.
    names: Vec<String>,
    /// A value whose name has left the text stays here, and applies again if the name comes back.
    pub values: BTreeMap<String, T>,
}

pub(crate) struct Rename {
    pub old: String,
    pub new: String,
}

impl<T> ByName<T> {
    pub(crate) fn has_followed(&self) -> bool {
        !self.names.is_empty()
    }

    /// Moves each value to the name that it has in `names`.
    pub(crate) fn follow(&mut self, names: Vec<String>) -> Vec<Rename> {
        // This is asked at every keystroke, and few of them change a name.
        if self.names == names {
            return Vec::new();
        }
        let renames = renames(&self.names, &names);
        for Rename { old, new } in &renames {
            if let Some(value) = self.values.remove(old) {
                self.values.insert(new.clone(), value);
            }
        }
        self.names = names;
        renames
    }
}

/// The names of `old` that `new` has under another name. A renamed name keeps its place among those that stay:
///
/// ```text
/// old:  a      b  c        n
/// new:  a_ptr  b  c  bias  n      `a` became `a_ptr`, and `bias` is new
/// ```
fn renames(old: &[String], new: &[String]) -> Vec<Rename> {
    let mut gaps = BTreeMap::<Option<&str>, Gap>::new();
    for (after, name) in missing_from(new, old) {
        gaps.entry(after).or_default().left.push(name);
    }
    for (after, name) in missing_from(old, new) {
        gaps.entry(after).or_default().came.push(name);
    }
    gaps.into_values().flat_map(Gap::renames).collect()
}

/// The `names` that `other` lacks, each after the last name before it that both lists have.
fn missing_from<'a>(other: &[String], names: &'a [String]) -> Vec<(Option<&'a str>, &'a str)> {
    let mut last_shared = None;
    let mut missing = Vec::new();
    for name in names {
        if other.contains(name) {
            last_shared = Some(name.as_str());
        } else {
            missing.push((last_shared, name.as_str()));
        }
    }
    missing
}

/// What changed between two names that stayed.
#[derive(Default)]
struct Gap<'a> {
    left: Vec<&'a str>,
    came: Vec<&'a str>,
}

impl Gap<'_> {
    fn renames(mut self) -> Vec<Rename> {
        let rename = |old: &str, new: &str| Rename {
            old: old.to_owned(),
            new: new.to_owned(),
        };
        if self.left.len() == self.came.len() {
            return self
                .left
                .iter()
                .zip(&self.came)
                .map(|(old, new)| rename(old, new))
                .collect();
        }
        // Names were added or removed here as well, so places no longer say which is which.
        let mut found = Vec::new();
        for old in self.left {
            if let Some(at) = self
                .came
                .iter()
                .position(|new| has_words_of(new, old) || has_words_of(old, new))
            {
                found.push(rename(old, self.came.remove(at)));
            }
        }
        found
    }
}

/// Whether `longer` is `shorter` with words added, as `a_ptr` is `a`.
fn has_words_of(longer: &str, shorter: &str) -> bool {
    format!("_{longer}_").contains(&format!("_{shorter}_"))
}
