//! Places in other files than the one that is compiled.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A place in the Python that an op of IR came from, or in a module that a Python kernel imports.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// As the source names it, which may be a path on another machine.
    pub file: String,
    /// Both count from 1.
    pub line: u32,
    pub column: u32,
    /// The call that led here, if this is in a function that was inlined.
    pub caller: Option<Box<Location>>,
}

impl Location {
    /// The last part of the file's path, in either system's spelling.
    pub fn file_name(&self) -> &str {
        self.file.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
