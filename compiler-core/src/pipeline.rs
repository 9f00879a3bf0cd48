//! The one list of passes.

use crate::{Compilation, Options};

/// Compiles `source`, carrying on past errors where it can.
pub fn compile(_source: &str, _options: &Options) -> Compilation {
    Compilation::default()
}
