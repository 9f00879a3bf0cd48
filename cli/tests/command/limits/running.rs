//! The limits on what is simulated.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use tilescope_core::{Argument, InterpretOptions, Options, Program, compile};
use tilescope_emulator::FaultKind;

use super::{ir, lines, python};
use crate::{Folder, Ran};

const LAUNCH: &str = r#"{"grid": [1], "args": [{"buffer": "p"}, 0, 1], "buffers": {"p": {"dtype": "i32", "len": 4}}}"#;

/// Only ever given to the simulators. It changes memory on every trip, so it is never seen to repeat itself.
const ENDLESS: &str = "%one = arith.constant 1 : i32
    %last = scf.while (%i = %v0) : (i32) -> i32 {
      scf.condition(%c) %i : i32
    } do {
    ^bb0(%j: i32):
      tt.store %p, %j : !tt.ptr<i32>
      %next = arith.addi %j, %one : i32
      scf.yield %next : i32
    }";
const SIMULATORS: [&str; 3] = ["interpreter", "emulator", "emulator --target gfx942"];

fn run(body: &str, launch: &str, device: &str) -> Ran {
    let folder = Folder::new().with("k.ttir", ir(body)).with("launch.json", launch);
    folder.run(&format!("run k.ttir --launch launch.json --device {device}"))
}

#[test]
fn launch_size() {
    cap!(launch_size);
    for device in ["interpreter", "emulator"] {
        for grid in ["[16777217]", "[4294967295, 4294967295, 4294967295]"] {
            run("", &LAUNCH.replace("[1]", grid), device)
                .exits(1)
                .says("more than the 16777216 programs");
        }
        for len in ["1073741825", "18446744073709551615"] {
            run("", &LAUNCH.replace('4', len), device)
                .exits(1)
                .says("a simulator allows 4294967296");
        }
    }
    run("", &"[".repeat(100_000), "emulator")
        .exits(1)
        .says("launch.json:1:");
}

#[test]
fn a_grid_past_the_targets_limits() {
    cap!(a_grid_past_the_targets_limits);
    for device in SIMULATORS {
        for grid in ["[1, 65536]", "[1, 1, 65536]"] {
            run("", &LAUNCH.replace("[1]", grid), device)
                .exits(1)
                .says(", 65535, 65535]");
        }
    }
    run("", &LAUNCH.replace("[1]", "[1, 65535]"), "interpreter").exits(0);
    let ran = run(
        "",
        &LAUNCH.replace("[1]", "[4194304]"),
        "emulator --target gfx942 --num-warps 16",
    );
    ran.exits(1).says("with 1024 threads HIP allows at most [4194303,");
}

/// Runs the Python kernel of `body`, with `n` of type `ty`.
fn run_python(body: &str, ty: &str, n: &str, device: &str) -> Ran {
    let folder = Folder::new()
        .with("k.py", python(body))
        .with("launch.json", LAUNCH.replace("0, 1", n));
    let folder = folder.with(
        "source.json",
        format!(r#"{{"signature": {{"p": "*i32", "n": "{ty}"}}}}"#),
    );
    folder.run(&format!(
        "run k.py --source source.json --launch launch.json --device {device}"
    ))
}

#[test]
fn a_number_that_does_not_fit_its_argument() {
    cap!(a_number_that_does_not_fit_its_argument);
    for device in ["interpreter", "emulator"] {
        for (ty, fits, too_far) in [
            ("i32", "2147483647", "2147483648"),
            ("u32", "4294967295", "-1"),
            ("i1", "1", "-1"),
            ("fp32", "3.4028235e38", "1e39"),
            ("fp16", r#""inf""#, "65536"),
        ] {
            assert_eq!(run_python("", ty, fits, device).exits(0).stderr, "");
            run_python("", ty, too_far, device)
                .exits(1)
                .says(&format!("{too_far} does not fit in"));
        }
        // The IR does not say whether an integer has a sign.
        let ran = run("", &LAUNCH.replace("0, 1", "4294967295, 1"), device);
        ran.exits(0)
            .says("warning[launch]: args[1] (`v0: i32`): 4294967295 fits only as unsigned");
    }
}

#[test]
fn memory_that_runs_out() {
    cap!(memory_that_runs_out);
    // Under the cap, there is room for one copy of this buffer and not for two.
    for device in ["interpreter", "emulator"] {
        run("", &LAUNCH.replace('4', "300000000"), device)
            .exits(1)
            .says("buffer `p` does not fit in memory");
    }
    let tensors = lines(120, |n| format!("%t{n} = tt.splat %v0 : i32 -> tensor<1048576xi32>"));
    let ran = run(&tensors, &LAUNCH.replace('4', "210000000"), "interpreter");
    ran.exits(1).says("not enough memory for the program's values");
}

#[test]
fn a_loop_that_spins() {
    cap!(a_loop_that_spins);
    for device in SIMULATORS {
        for body in [
            "while tl.atomic_cas(p, 1, 2) != 1:\n pass",
            "while tl.load(p, volatile=True) == 0:\n x += 1",
            "while x < n:\n x = 1 - x",
        ] {
            run_python(body, "i32", "5", device)
                .exits(1)
                .says("this loop never ends")
                .says("k.py:");
        }
    }
    // Long loops that come to an end, by a count or through memory.
    for body in ["while x < n:\n x += 1", "while tl.atomic_add(p, 1) < n:\n pass"] {
        run_python(body, "i32", "1000", "emulator --check").exits(0);
    }
}

#[test]
fn edited_assembly_that_spins() {
    cap!(edited_assembly_that_spins);
    for (target, end, spin) in [
        ("sm_90", "ret;", "spin: bra spin;"),
        ("gfx942", "s_endpgm", "spin: s_branch spin"),
    ] {
        let folder = Folder::new();
        let asm = folder.run(&format!("compile scale.ttir --target {target}")).stdout;
        let folder = folder.with("edit.s", asm.replacen(end, &format!("{spin}\n{end}"), 1));
        let line = format!("run scale.ttir --launch launch.json --target {target} --asm edit.s --device emulator");
        folder.run(&line).exits(1).says("this loop never ends");
    }
}

/// Three programs, each of which takes a simulator minutes.
fn long_launch() -> Folder {
    let launch = r#"{"grid": [3], "args": [{"buffer": "x"}, 200000000], "buffers": {"x": {"dtype": "i32", "len": 1}}}"#;
    Folder::new()
        .with("k.ttir", include_str!("../../kernels/slow.ttir"))
        .with("launch.json", launch)
}

#[test]
fn a_time_limit() {
    cap!(a_time_limit);
    for device in ["interpreter", "emulator"] {
        let ran = long_launch().run(&format!(
            "run k.ttir --launch launch.json --device {device} --time-limit 0.1 --json"
        ));
        let ran = ran
            .exits(1)
            .says("its time limit of 0.1 s, with 0 of 3 programs done. To shorten the launch");
        assert_eq!(ran.json()["error"]["kind"], "time-limit");
    }
}

#[test]
fn a_long_run_shows_progress() {
    cap!(a_long_run_shows_progress);
    let folder = long_launch();
    for device in ["interpreter", "emulator"] {
        let mut command = folder.command(&format!("run k.ttir --launch launch.json --device {device}"));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(
            line.contains(" of 3 programs done after") && line.contains("To shorten the launch"),
            "{line}"
        );
    }
}

#[test]
fn trips() {
    cap!(trips);
    for body in [ENDLESS, "cf.br ^spin\n^spin:\ncf.cond_br %c, ^spin, ^end\n^end:"] {
        run(body, LAUNCH, "interpreter")
            .exits(1)
            .says("did not end within 4194304 trips");
    }
}

// The default budgets are there for long runs, so these are smaller.
#[test]
fn steps() {
    cap!(steps);
    let source = ir(ENDLESS);
    let options = Options::default();
    let buffers = &mut [vec![0; 16]];
    let mut limits = InterpretOptions::default();
    limits.max_steps = 100_000;
    let arguments = [
        Argument::Pointer { buffer: 0, offset: 0 },
        Argument::Bits(0),
        Argument::Bits(1),
    ];
    let error = Program::parse(&source, &options)
        .unwrap()
        .interpret([1; 3], &arguments, buffers, &limits)
        .unwrap_err();
    assert_eq!(error.message, "the launch did not end within 100000 steps");

    use tilescope_emulator::Argument::{Bits, Buffer};
    let kernel = compile(&source, &options).kernel.unwrap();
    let arguments = vec![Buffer { index: 0, offset: 0 }, Bits(0), Bits(1)];
    let mut launch = tilescope_emulator::Launch::new([1; 3], kernel.threads, kernel.shared_bytes, arguments);
    launch.step_budget = 100_000;
    assert_eq!(
        tilescope_emulator::run(&kernel.asm.text, &launch, buffers)
            .unwrap_err()
            .kind,
        FaultKind::StepBudget
    );
}

#[test]
fn a_counted_loop_that_cannot_end_within_the_steps() {
    cap!(a_counted_loop_that_cannot_end_within_the_steps);
    let launch =
        r#"{"grid": [1], "args": [{"buffer": "x"}, 2000000000], "buffers": {"x": {"dtype": "i32", "len": 1}}}"#;
    let folder = Folder::new()
        .with("k.ttir", include_str!("../../kernels/slow.ttir"))
        .with("launch.json", launch);
    folder
        .run("run k.ttir --launch launch.json --device interpreter")
        .exits(1)
        .says("cannot end within 8589934592 steps, with 0 of 1 programs done. To shorten the launch");
}

#[test]
fn interpreter_memory() {
    cap!(interpreter_memory);
    let tensors = lines(130, |n| format!("%t{n} = tt.splat %v0 : i32 -> tensor<1048576xi32>"));
    run(&tensors, LAUNCH, "interpreter")
        .exits(1)
        .says("more than 134217728 elements");
}

#[test]
fn edited_assembly() {
    cap!(edited_assembly);
    let ptx = Folder::new()
        .with("k.ttir", ir(""))
        .run("compile k.ttir --num-warps 32")
        .stdout;
    let nested = "{".repeat(100_000) + &"}".repeat(100_000);
    let registers = format!(
        ".reg .b64 %many<200000>;\n{}",
        lines(200_000, |n| format!("mov.b64 %many{n}, 0;"))
    );
    for (code, reason) in [
        (&*nested, "more than 32 deep"),
        (".local .b8 x[524289];", "524288 bytes"),
        (&registers, "this large"),
    ] {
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
        assert!(
            ran.stdout.contains("further output") && ran.stdout.len() < 1_200_000,
            "{}",
            ran.stdout.len()
        );
    }
}
