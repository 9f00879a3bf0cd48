//! Triton IR through to assembly. The settings are the target, the warps, the stages and the MFMA tile.

#![no_main]

use tilescope_core::{Options, Program, Severity, Target, compile, strip_locations};
use tilescope_fuzz::{check_diagnostics, numbers};

tilescope_fuzz::target!(check);

fn check(settings: &str, source: &str) -> bool {
    let [target, warps, stages, tile, inspect] = numbers(settings);
    let mut options = Options::default();
    options.target = Target::all().nth(target as usize % (Target::all().count() + 1));
    options.num_warps = warps.checked_sub(1).map(|warps| 1 << (warps % 5));
    options.num_stages = Some(stages % 6);
    options.matrix_instr_size = tile % 3 * 16;
    (options.inspect, options.keep_stages) = (inspect % 2 == 1, inspect % 8 == 7);

    let compilation = compile(source, &options);
    check_diagnostics(source, &compilation.diagnostics);
    let has_error = compilation.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    assert!(compilation.kernel.is_some() || has_error, "neither a kernel nor an error");
    if options.inspect {
        strip_locations(source);
        check_diagnostics(source, &Program::parse(source, &options).err().unwrap_or_default());
    }
    compilation.kernel.is_some()
}
