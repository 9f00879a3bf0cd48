//! C++ signatures from the names of kernels.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// A mangled name can refer to its own parts, so a short one can stand for gigabytes.
const MAX_BYTES: usize = 1 << 20;

/// The signature in `symbol`, if it has one that can be read.
pub(super) fn demangle(symbol: &str) -> Option<String> {
    // `cuobjdump` can demangle by itself. Without the prefix, a name such as `f` would be read as a type.
    if symbol.contains('(') {
        return Some(symbol.into());
    }
    let mangled = symbol.starts_with("_Z").then_some(symbol)?;
    let mut signature = Bounded(String::new());
    Symbol::new(mangled)
        .ok()?
        .structured_demangle(&mut signature, &DemangleOptions::default())
        .ok()?;
    Some(signature.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_BYTES {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}
