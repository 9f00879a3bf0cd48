//! The two faults that any layer may find in the text.

use crate::{Fault, FaultKind};

#[cold]
pub(crate) fn malformed(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Syntax, message)
}

#[cold]
pub(crate) fn unsupported(what: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Unsupported, format!("the emulator does not support {what}"))
}
