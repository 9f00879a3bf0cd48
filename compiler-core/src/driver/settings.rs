//! Settles a compilation's options. Each is what the caller asks for, or else what the source says, or else its default.

use crate::{
    Diagnostic, Options, Span, Vendor,
    ir::{Function, Module},
    passes::Settings,
};

pub(super) const MOST_STAGES: u32 = 16;
pub(super) const MOST_THREADS: u32 = 1024;
const DEFAULT_WARPS: u32 = 4;

pub(super) fn settle<'a>(source: &'a str, options: &Options, module: &Module) -> Result<Settings<'a>, Diagnostic> {
    let invalid = |problem: String| Err(Diagnostic::error("invalid-option", Span::default(), problem));
    let target = options.target.or(module.target).unwrap_or_default();

    let num_warps = options.num_warps.or(module.num_warps).unwrap_or(DEFAULT_WARPS);
    let most_warps = MOST_THREADS / target.warp_size();
    if !num_warps.is_power_of_two() || num_warps > most_warps {
        return invalid(format!(
            "num_warps is {num_warps}, but on {target} it must be a power of two from 1 to {most_warps}"
        ));
    }

    let default_stages = if target.vendor() == Vendor::Nvidia { 3 } else { 2 };
    let num_stages = options.num_stages.or(module.num_stages).unwrap_or(default_stages);
    if num_stages > MOST_STAGES {
        return invalid(format!("num_stages is {num_stages}, but the most is {MOST_STAGES}"));
    }

    let matrix_instr_size = options.matrix_instr_size;
    if ![0, 16, 32].contains(&matrix_instr_size) {
        return invalid(format!(
            "the matrix instruction size is {matrix_instr_size}, but it must be 0, 16 or 32"
        ));
    }

    Ok(Settings {
        source,
        language: options.language,
        target,
        num_warps,
        num_stages: num_stages.max(1),
        matrix_instr_size,
        inspect: options.inspect,
        max_registers: module.max_registers,
        is_staged: module.as_written || module.functions.iter().any(Function::is_staged),
        as_written: module.as_written,
    })
}
