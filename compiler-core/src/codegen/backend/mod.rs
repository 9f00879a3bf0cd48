//! Per-thread IR to assembly text.

mod amdgcn;
mod occupancy;
mod ptx;

use crate::{
    Diagnostic, Listing, Resources, Vendor,
    thread::{MatrixLine, Program},
};

pub(crate) struct Emitted {
    pub asm: Listing,
    pub resources: Resources,
    /// In the assembly's order.
    pub matrix_lines: Vec<MatrixLine>,
}

/// `inspect` asks for the matrix lines.
pub(crate) fn emit(program: &Program, inspect: bool) -> Result<Emitted, Diagnostic> {
    let mut emitted = match program.target.vendor() {
        Vendor::Nvidia => ptx::emit(program, inspect),
        Vendor::Amd => amdgcn::emit(program, inspect)?,
    };
    occupancy::fill_in(&mut emitted.resources, program);
    Ok(emitted)
}
