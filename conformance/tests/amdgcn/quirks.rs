//! Our code allows for the quirks of AMD's hardware. Each test reads the text too, so as not to rest on the emulator.

use serde_json::{Map, json};
use tilescope_conformance::{Assemblers, Case, Check, Tolerance};
use tilescope_core::{Kernel, Language, Options, python_to_ir};
use tilescope_protocol::Launch;

use crate::{TARGETS, mnemonic};

/// One program of one warp. `function` takes pointers, of the given names and element types, and then `n`.
pub(crate) fn case(function: &str, pointers: &[(&str, &str)], n: u32) -> Case {
    let mut signature = Map::from_iter([("n".to_owned(), json!("i32"))]);
    let mut buffers = Map::new();
    let mut args = Vec::new();
    for &(name, ty) in pointers {
        let in_python = match ty {
            "f32" => "fp32",
            "f16" => "fp16",
            "f8E4M3FN" => "fp8e4nv",
            same => same,
        };
        let init = match (name, ty) {
            ("out", _) => json!("zeros"),
            (_, "i8") => json!({"range": [-128, 128]}),
            _ => json!("normal"),
        };
        signature.insert(name.to_owned(), json!(format!("*{in_python}")));
        buffers.insert(name.to_owned(), json!({"dtype": ty, "len": 1 << 14, "init": init}));
        args.push(json!({"buffer": name}));
    }
    args.push(json!(n));

    let mut options = Options::default();
    options.language = Language::Python;
    options.python.specialization = serde_json::from_value(json!({"signature": signature})).unwrap();
    let source = format!("import triton\nimport triton.language as tl\n@triton.jit{function}");
    let ir = python_to_ir(&source, &options).unwrap().text;
    let launch = json!({"grid": [1], "num_warps": 1, "num_stages": 2, "args": args, "buffers": buffers});
    Case::new(
        "k".to_owned(),
        ir,
        Launch::parse(&launch.to_string()).unwrap(),
        Tolerance::Exact,
    )
}

/// The case's kernel, once it has assembled and matched the interpreter.
pub(crate) fn checked(case: &Case, target: &str) -> Kernel {
    let target = target.parse().unwrap();
    assert_eq!(
        case.check(&[Check::Compiler(target, &Assemblers::from_environment())]),
        [Ok(())],
        "{target}"
    );
    case.compile(target).unwrap()
}

pub(crate) fn instructions(kernel: &Kernel) -> Vec<&str> {
    let lines = kernel
        .asm
        .text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with(".size"));
    lines
        .filter(|line| !line.starts_with('.') && !line.ends_with(':'))
        .collect()
}

/// The fewest wait states between successive MFMAs on one accumulator: where they are the same, and where they differ.
fn shortest_gaps(kernel: &Kernel) -> [Option<u32>; 2] {
    let accumulator = |line: &str| line.split_whitespace().nth(1).map(str::to_owned);
    let mut shortest = [None; 2];
    let mut previous: Option<&str> = None;
    let mut states = 0;
    for line in instructions(kernel) {
        if !line.starts_with("v_mfma") {
            states += line
                .strip_prefix("s_nop ")
                .map_or(1, |count| count.parse::<u32>().unwrap() + 1);
            continue;
        }
        if let Some(previous) = previous.filter(|previous| accumulator(previous) == accumulator(line)) {
            let gap = &mut shortest[usize::from(mnemonic(previous) != mnemonic(line))];
            *gap = Some(states.min(gap.unwrap_or(u32::MAX)));
        }
        previous = Some(line);
        states = 0;
    }
    shortest
}

const TWO_DOTS: &str = "
def k(a, b, p, q, out, n):
    m = tl.arange(0, SIDE)
    k1 = tl.arange(0, 64)
    k2 = tl.arange(0, 16)
    acc = tl.zeros((SIDE, SIDE), tl.float32)
    p_tile = tl.load(p + m[:, None] * 16 + k2[None, :])
    q_tile = tl.load(q + k2[:, None] + m[None, :] * 16)
    for i in range(n):
        a_tile = tl.load(a + i * 4096 + m[:, None] * 64 + k1[None, :])
        b_tile = tl.load(b + i * 4096 + k1[:, None] + m[None, :] * 64)
        acc = tl.dot(a_tile, b_tile, acc, input_precision='ieee')
        acc = tl.dot(p_tile, q_tile, acc, input_precision='ieee')
    tl.store(out + m[:, None] * SIDE + m[None, :], acc)
";

#[test]
fn different_mfmas_on_one_accumulator_are_kept_apart() {
    // What is needed follows from the first MFMA's passes, by the manual's table of no-ops.
    for (target, side, first, second, needed) in [
        ("gfx942", "16", "f16", "f32", 5),
        ("gfx942", "16", "f32", "f16", 8),
        ("gfx942", "32", "bf16", "f32", 9),
        ("gfx950", "16", "f16", "f16", 6),
        ("gfx950", "16", "f16", "f32", 6),
        ("gfx950", "32", "f32", "f16", 16),
        ("gfx950", "32", "f8E4M3FN", "f16", 18),
    ] {
        let pointers = [("a", first), ("b", first), ("p", second), ("q", second), ("out", "f32")];
        let mut case = case(&TWO_DOTS.replace("SIDE", side), &pointers, 3);
        case.tolerance = Tolerance::Rounding;
        let [_, between_different] = shortest_gaps(&checked(&case, target));
        assert!(
            between_different.unwrap() >= needed,
            "{target}: {first} then {second}: {between_different:?}"
        );
    }
}

#[test]
fn a_chain_of_one_mfma_needs_no_gap() {
    let pointers = [("a", "f16"), ("b", "f16"), ("p", "f16"), ("q", "f16"), ("out", "f32")];
    let mut case = case(&TWO_DOTS.replace("SIDE", "16"), &pointers, 3);
    case.tolerance = Tolerance::Rounding;
    assert_eq!(shortest_gaps(&checked(&case, "gfx942")), [Some(0), None]);
}

#[test]
fn a_write_through_store_waits_for_earlier_accesses_on_gfx1201() {
    let function = "
def k(a, b, out, n):
    m = tl.arange(0, 128)
    tl.store(out + m, tl.load(a + m))
    tl.store(b + m, m.to(tl.float32), cache_modifier='.wt')
";
    let kernel = checked(
        &case(function, &[("a", "f32"), ("b", "f32"), ("out", "f32")], 0),
        "gfx1201",
    );
    let code = instructions(&kernel);
    let store = code.iter().position(|line| line.ends_with("scope:SCOPE_SYS")).unwrap();
    assert_eq!(
        code[store - 3..store],
        ["s_wait_loadcnt 0", "s_wait_kmcnt 0", "s_wait_storecnt 0"]
    );
}

#[test]
fn an_atomic_add_keeps_subnormals() {
    let function = "
def k(out, n):
    tl.atomic_add(out + tl.arange(0, 128) % 8, 1e-40, sem='relaxed')
";
    let case = case(function, &[("out", "f32")], 0);
    for target in TARGETS {
        let is_native = checked(&case, target).asm.text.contains("global_atomic_add_f32");
        assert_eq!(is_native, target != "gfx90a", "{target}");
    }
}

#[test]
fn a_failed_assertion_traps_even_where_s_trap_does_nothing() {
    let source = r#"tt.func public @k(%n: i32) {
        %zero = arith.constant 0 : i32
        %holds = arith.cmpi eq, %n, %zero : i32
        tt.assert %holds, "n is zero" : i1
        tt.return
    }"#;
    let [passing, failing] = [0, 1].map(|n| {
        let launch = Launch::parse(&json!({"grid": [1], "args": [n], "buffers": {}}).to_string()).unwrap();
        Case::new("k".to_owned(), source.to_owned(), launch, Tolerance::Exact)
    });
    for target in TARGETS {
        let kernel = checked(&passing, target);
        assert_eq!(
            kernel.asm.text.contains("sendmsg(MSG_INTERRUPT)"),
            target == "gfx1100",
            "{target}"
        );
        let failure = failing.emulate(&tilescope_simulate::assembly(&kernel)).err().unwrap();
        assert!(failure.starts_with("trap: the kernel trapped"), "{target}: {failure}");
    }
}

#[test]
fn gfx950_gives_shared_memory_in_steps_of_1280_bytes() {
    let function = "
def k(a, out, n):
    rows = tl.arange(0, 64)[:, None]
    columns = tl.arange(0, 128)[None, :]
    tl.store(out + rows + columns * 64, tl.load(a + rows * 128 + columns))
";
    let mut case = case(function, &[("a", "f32"), ("out", "f32")], 0);
    case.launch.num_warps = Some(4);
    let kernel = checked(&case, "gfx950");
    // 32 KB is 25.6 steps. A CU has 128, and so room for four programs of 26, not five.
    assert_eq!((kernel.shared_bytes, kernel.resources.programs_per_core), (32 << 10, 4));
}
