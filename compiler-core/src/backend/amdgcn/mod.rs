//! Per-thread IR to AMDGCN.

use crate::{
    diagnostic::{Diagnostic, Span},
    report::{Listing, Resources},
    thread::Program,
};

pub(crate) fn emit(program: &Program) -> Result<(Listing, Resources), Diagnostic> {
    Err(Diagnostic::error("unsupported", Span::default(), format!("{} has no back end yet", program.target)))
}
