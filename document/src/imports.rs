//! The other files that a Python text needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// They come with a file that was opened from a folder or from an editor, and cannot be changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imports {
    /// The text's own dotted name, from which its relative imports start.
    pub module: Option<String>,
    /// By paths such as `package/helpers.py`.
    pub files: BTreeMap<String, String>,
}
