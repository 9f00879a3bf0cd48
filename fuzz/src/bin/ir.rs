//! Triton IR through to assembly. The settings are the target, the warps, the stages and the MFMA tile.

#![no_main]

use tilescope_core::{
    Argument, Diagnostic, InterpretOptions, Options, Program, Severity, Target, compile, strip_locations,
};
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
    let has_error = compilation
        .diagnostics
        .iter()
        .any(|diagnostic| diagnostic.severity == Severity::Error);
    assert!(
        compilation.kernel.is_some() || has_error,
        "neither a kernel nor an error"
    );
    if options.inspect {
        strip_locations(source);
        let errors = Program::parse(source, &options).map_or_else(|errors| errors, |program| interpret(&program));
        check_diagnostics(source, &errors);
    }
    compilation.kernel.is_some()
}

/// The fault, if any, in the first steps of one program.
fn interpret(program: &Program) -> Vec<Diagnostic> {
    let argument = |is_pointer| {
        if is_pointer {
            Argument::Pointer { buffer: 0, offset: 0 }
        } else {
            Argument::Bits(1)
        }
    };
    let arguments = Vec::from_iter(program.parameters().iter().map(|parameter| argument(parameter.pointer)));
    let mut options = InterpretOptions::default();
    options.max_steps = 1 << 15;
    Vec::from_iter(
        program
            .interpret([1; 3], &arguments, &mut [vec![1; 1 << 16]], &options)
            .err(),
    )
}
