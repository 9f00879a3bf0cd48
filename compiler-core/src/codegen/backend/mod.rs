//! Per-thread IR to assembly text.

mod amdgcn;
mod occupancy;
mod ptx;

use crate::{Diagnostic, Listing, Resources, Vendor, thread::Program};

pub(crate) fn emit(program: &Program) -> Result<(Listing, Resources), Diagnostic> {
    let (asm, mut resources) = match program.target.vendor() {
        Vendor::Nvidia => ptx::emit(program),
        Vendor::Amd => amdgcn::emit(program)?,
    };
    occupancy::fill_in(&mut resources, program);
    Ok((asm, resources))
}
