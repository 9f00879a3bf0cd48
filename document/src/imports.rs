//! The other files that a Python text needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tilescope_core::Specialization;

/// They come with a file that was opened from a folder or from an editor, and cannot be changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imports {
    /// The text's own dotted name, from which its relative imports start.
    pub module: Option<String>,
    /// Those of `files` that launch its kernels.
    pub launchers: Vec<String>,
    /// By paths such as `package/helpers.py`.
    pub files: BTreeMap<String, String>,
}

impl Imports {
    /// Tells `specialization` where the text stands among the files.
    pub(crate) fn place(&self, specialization: &mut Specialization) {
        specialization.module.clone_from(&self.module);
        specialization.launchers.clone_from(&self.launchers);
    }
}
