//! Per-thread IR to assembly text.

pub(crate) mod amdgcn;
mod occupancy;
pub(crate) mod ptx;

pub(crate) use occupancy::register_limit;

use crate::{Diagnostic, Listing, Resources, Vendor, thread::Program};

pub(crate) fn emit(program: &Program) -> Result<(Listing, Resources), Diagnostic> {
    let (asm, mut resources) = match program.target.vendor() {
        Vendor::Nvidia => ptx::emit(program),
        Vendor::Amd => amdgcn::emit(program)?,
    };
    occupancy::fill_in(&mut resources, program);
    Ok((asm, resources))
}

/// A function's name as both assemblers accept it.
pub(crate) fn symbol(name: &str) -> String {
    let plain: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let starts_well = plain.starts_with(|c: char| !c.is_ascii_digit()) && plain != "_";
    if starts_well { plain } else { format!("kernel_{plain}") }
}
