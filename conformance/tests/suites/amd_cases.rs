//! Small kernels over integers, checked on every AMD target.

use tilescope_conformance::{Assemblers, Case, Check, Tolerance};
use tilescope_core::{Kernel, Target, Vendor};
use tilescope_protocol::Launch;

/// A kernel over the buffers `%in` and `%out`, of `len` i32s each, and the arguments `%n0`, `%n1`...
pub(crate) fn case(name: &str, warps: u32, len: u32, numbers: &[u32], body: &str) -> Case {
    let parameters: String = (0..numbers.len()).map(|at| format!(", %n{at}: i32")).collect();
    let source =
        format!("tt.func public @{name}(%in: !tt.ptr<i32>, %out: !tt.ptr<i32>{parameters}) {{\n{body}\ntt.return\n}}");
    let numbers: String = numbers.iter().map(|number| format!(", {number}")).collect();
    let launch = format!(
        r#"{{"grid": [1, 1, 1], "num_warps": {warps}, "args": [{{"buffer": "in"}}, {{"buffer": "out"}}{numbers}],
            "buffers": {{"in": {{"dtype": "i32", "len": {len}, "init": {{"range": [0, 1000]}}}},
                         "out": {{"dtype": "i32", "len": {len}, "init": "zeros"}}}}}}"#
    );
    Case::new(
        name.to_owned(),
        source,
        Launch::parse(&launch).unwrap(),
        Tolerance::Exact,
    )
}

/// Loads `%x` where the index is under `%n0`, lets `middle` make `%y` from it, and stores that.
pub(crate) fn mapping(len: u32, middle: &str) -> String {
    format!(
        "%index = tt.make_range {{start = 0 : i32, end = {len} : i32}} : INTS
         %bound = tt.splat %n0 : i32 -> INTS
         %mask = arith.cmpi slt, %index, %bound : INTS
         %ins = tt.splat %in : !tt.ptr<i32> -> POINTERS
         %from = tt.addptr %ins, %index : POINTERS, INTS
         %x = tt.load %from, %mask : POINTERS
         {middle}
         %outs = tt.splat %out : !tt.ptr<i32> -> POINTERS
         %to = tt.addptr %outs, %index : POINTERS, INTS
         tt.store %to, %y, %mask : POINTERS"
    )
    .replace("INTS", &format!("tensor<{len}xi32>"))
    .replace("POINTERS", &format!("tensor<{len}x!tt.ptr<i32>>"))
}

/// The case's kernel for each AMD target, once it has assembled and matched the interpreter.
pub(crate) fn checked(case: &Case) -> Vec<Kernel> {
    let assemblers = Assemblers::from_environment();
    let targets = || Target::all().filter(|target| target.vendor() == Vendor::Amd);
    let checks: Vec<_> = targets().map(|target| Check::Compiler(target, &assemblers)).collect();
    for (target, outcome) in targets().zip(case.check(&checks)) {
        assert_eq!(outcome, Ok(()), "{target}");
    }
    targets().map(|target| case.compile(target).unwrap()).collect()
}
