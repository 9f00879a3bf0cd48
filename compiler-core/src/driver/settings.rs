//! Settles a compilation's options. Each is what the caller asks for, or else what the source says, or else its default.

use crate::{
    Diagnostic, Options, Span, Target, Vendor,
    ir::{Function, Module},
    passes::Settings,
};

pub(super) const MOST_STAGES: u32 = 16;
pub(super) const MOST_THREADS: u32 = 1024;
const DEFAULT_WARPS: u32 = 4;

pub(super) fn settle<'a>(source: &'a str, options: &Options, module: &Module) -> Result<Settings<'a>, Diagnostic> {
    let invalid = |problem: String| Err(Diagnostic::error("invalid-option", Span::default(), problem));
    let target = options.target.or(module.target).unwrap_or_default();

    let num_warps = options
        .num_warps
        .filter(|_| !module.fixes_warps)
        .or(module.num_warps)
        .unwrap_or(DEFAULT_WARPS);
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

    let matrix_instr_size = match options.matrix_instr_size {
        0 => module.matrix_instr_size.unwrap_or(0),
        size => size,
    };
    if ![0, 16, 32].contains(&matrix_instr_size) {
        return invalid(format!(
            "the matrix instruction size is {matrix_instr_size}, but it must be 0, 16 or 32"
        ));
    }

    let waves_per_eu = options.waves_per_eu.or(module.waves_per_eu).unwrap_or(0);
    let most_waves = target.most_warps_per_scheduler();
    let is_amd = target.vendor() == Vendor::Amd;
    if is_amd && waves_per_eu > most_waves {
        return invalid(format!(
            "waves_per_eu is {waves_per_eu}, but on {target} the most is {most_waves}"
        ));
    }

    let k_pack = options.kpack.or(module.kpack);
    if let Some(other @ (0 | 3..)) = k_pack {
        return invalid(format!("kpack is {other}, but it must be 1 or 2"));
    }

    Ok(Settings {
        source,
        language: options.language,
        target,
        num_warps,
        num_stages: num_stages.max(1),
        matrix_instr_size,
        keeps_subnormals: options.keep_subnormals,
        inspect: options.inspect,
        k_pack,
        max_registers: if is_amd {
            registers_for_waves(target, waves_per_eu, module.max_registers)
        } else {
            module.max_registers
        },
        is_staged: module.as_written || module.functions.iter().any(Function::is_staged),
        as_written: module.as_written,
    })
}

/// The registers that leave a SIMD room for `waves`, and for as many as a stated limit would.
fn registers_for_waves(target: Target, waves: u32, stated: Option<u32>) -> Option<u32> {
    let files = target.gpu().registers;
    let by_limit = stated.map_or(0, |registers| files.depth / registers.max(1));
    let waves = waves.max(by_limit).min(target.most_warps_per_scheduler());
    (waves > 1).then(|| files.depth / waves / files.granule * files.granule)
}
