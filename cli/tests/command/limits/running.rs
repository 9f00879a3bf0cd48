//! The limits on what is simulated.

use tilescope_core::{Argument, InterpretOptions, Options, Program, compile};
use tilescope_emulator::FaultKind;

use super::{ir, lines};
use crate::{Folder, Ran};

const LAUNCH: &str = r#"{"grid": [1], "args": [{"buffer": "p"}, 0, 1], "buffers": {"p": {"dtype": "i32", "len": 4}}}"#;

/// Only ever given to the simulators.
const ENDLESS: &str =
    "scf.while : () -> () {\nscf.condition(%c)\n} do {\ntt.store %p, %v0 : !tt.ptr<i32>\nscf.yield\n}";

fn run(body: &str, launch: &str, device: &str) -> Ran {
    let folder = Folder::new().with("k.ttir", ir(body)).with("launch.json", launch);
    folder.run(&format!("run k.ttir --launch launch.json --device {device}"))
}

#[test]
fn launch_size() {
    cap!(launch_size);
    for device in ["interpreter", "emulator"] {
        for grid in ["[16777217]", "[4294967295, 4294967295, 4294967295]"] {
            run("", &LAUNCH.replace("[1]", grid), device).exits(1).says("more than the 16777216 programs");
        }
        for len in ["1073741825", "18446744073709551615"] {
            run("", &LAUNCH.replace('4', len), device).exits(1).says("a simulator allows 4294967296");
        }
    }
    run("", &"[".repeat(100_000), "emulator").exits(1).says("launch.json:1:");
}

#[test]
fn trips() {
    cap!(trips);
    for body in [ENDLESS, "cf.br ^spin\n^spin:\ncf.cond_br %c, ^spin, ^end\n^end:"] {
        run(body, LAUNCH, "interpreter").exits(1).says("did not end within 4194304 trips");
    }
}

// The default budgets are there for long runs, so these are smaller.
#[test]
fn steps() {
    cap!(steps);
    let (source, options, buffers) = (ir(ENDLESS), Options::default(), &mut [vec![0; 16]]);
    let mut limits = InterpretOptions::default();
    limits.max_steps = 100_000;
    let arguments = [Argument::Pointer { buffer: 0, offset: 0 }, Argument::Bits(0), Argument::Bits(1)];
    let error = Program::parse(&source, &options).unwrap().interpret([1; 3], &arguments, buffers, &limits).unwrap_err();
    assert_eq!(error.message, "the launch did not end within 100000 steps");

    use tilescope_emulator::Argument::{Bits, Buffer};
    let kernel = compile(&source, &options).kernel.unwrap();
    let arguments = vec![Buffer { index: 0, offset: 0 }, Bits(0), Bits(1)];
    let mut launch = tilescope_emulator::Launch::new([1; 3], kernel.threads, kernel.shared_bytes, arguments);
    launch.step_budget = 100_000;
    assert_eq!(tilescope_emulator::run(&kernel.asm.text, &launch, buffers).unwrap_err().kind, FaultKind::StepBudget);
}

#[test]
fn a_counted_loop_that_cannot_end_within_the_steps() {
    cap!(a_counted_loop_that_cannot_end_within_the_steps);
    let launch =
        r#"{"grid": [1], "args": [{"buffer": "x"}, 2000000000], "buffers": {"x": {"dtype": "i32", "len": 1}}}"#;
    let folder = Folder::new().with("k.ttir", include_str!("../../kernels/slow.ttir")).with("launch.json", launch);
    folder
        .run("run k.ttir --launch launch.json --device interpreter")
        .exits(1)
        .says("cannot end within 8589934592 steps");
}

#[test]
fn interpreter_memory() {
    cap!(interpreter_memory);
    let tensors = lines(130, |n| format!("%t{n} = tt.splat %v0 : i32 -> tensor<1048576xi32>"));
    run(&tensors, LAUNCH, "interpreter").exits(1).says("more than 134217728 elements");
}

#[test]
fn edited_assembly() {
    cap!(edited_assembly);
    let ptx = Folder::new().with("k.ttir", ir("")).run("compile k.ttir --num-warps 32").stdout;
    let nested = "{".repeat(100_000) + &"}".repeat(100_000);
    let registers = format!(".reg .b64 %many<200000>;\n{}", lines(200_000, |n| format!("mov.b64 %many{n}, 0;")));
    for (code, reason) in
        [(&*nested, "more than 32 deep"), (".local .b8 x[524289];", "524288 bytes"), (&registers, "this large")]
    {
        let folder = Folder::new().with("k.ttir", ir("")).with("launch.json", LAUNCH);
        let folder = folder.with("edit.ptx", ptx.replace("ret;", &format!("{code}\nret;")));
        folder
            .run("run k.ttir --num-warps 32 --launch launch.json --asm edit.ptx --device emulator")
            .exits(1)
            .says(reason);
    }
}

#[test]
fn printed_output() {
    cap!(printed_output);
    let print = "%t = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>\n\
                 tt.print \" t: \" {hex = false, isSigned = array<i32: 1>} : %t : tensor<1024xi32>";
    for device in ["interpreter", "emulator"] {
        let ran = run(print, &LAUNCH.replace("[1]", "[100]"), device).exits(0);
        assert!(ran.stdout.contains("further output") && ran.stdout.len() < 1_200_000, "{}", ran.stdout.len());
    }
}
