//! The files of `tests/mistakes`, each held to its header, and the user's own data.

use std::fs;

use serde_json::{Value, json};

use crate::Folder;

/// A folder with the file as `kernel.py`, and the launch of its header as `launch.json`.
fn folder_with(name: &str) -> Folder {
    let source = fs::read_to_string(format!("{}/tests/mistakes/{name}.py", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let launch = source.lines().find_map(|line| line.strip_prefix("# launch: "));
    Folder::new()
        .with("launch.json", launch.unwrap_or_default())
        .with("kernel.py", &source)
}

/// The diagnostics with this code.
fn found(folder: &Folder, flags: &str, code: &str) -> Vec<Value> {
    let lines = folder
        .run(&format!("check kernel.py --format json {flags}"))
        .exits(0)
        .stdout;
    let all = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|diagnostic| diagnostic["code"] == code).collect()
}

fn lines(found: &[Value]) -> Vec<u64> {
    found.iter().map(|each| each["line"].as_u64().unwrap()).collect()
}

/// The fault or the warnings of a run, each as its line and its message.
fn complaints(folder: &Folder, flags: &str) -> Vec<String> {
    let outcome = folder.run(&format!("run kernel.py --json {flags}")).json();
    let warnings = outcome["warnings"].as_array().into_iter().flatten();
    let all = outcome.get("error").into_iter().chain(warnings);
    all.map(|each| format!("{} {}", each["line"], each["message"].as_str().unwrap()))
        .collect()
}

#[track_caller]
fn assert_has(said: &[String], start: &str, part: &str) {
    assert!(
        said.iter().any(|each| each.starts_with(start) && each.contains(part)),
        "{said:#?}"
    );
}

#[test]
fn the_compiler_warns_on_the_lines_that_the_headers_give() {
    for (name, target, code, wanted, mentioned) in [
        (
            "autotune-repeats-update",
            "sm_90",
            "autotune-in-place",
            &[20][..],
            r#"reset_to_zero=[\"total\"]"#,
        ),
        (
            "descriptor-stride-unaligned",
            "sm_90",
            "descriptor-alignment",
            &[18],
            "254 bytes",
        ),
        ("flush-inside-dot-loop", "sm_90", "wgmma-wait", &[26], "inner loop"),
        (
            "padding-reaches-reduction",
            "sm_90",
            "masked-lanes",
            &[22, 23],
            "tl.where(live, centred * centred, 0.0)",
        ),
        (
            "scratch-read-back",
            "gfx942",
            "missing-barrier",
            &[25],
            "tl.debug_barrier()",
        ),
    ] {
        let found = found(&folder_with(name), &format!("--target {target}"), code);
        assert_eq!(lines(&found), wanted, "{name}");
        assert!(found[0].to_string().contains(mentioned), "{}", found[0]);
    }
    let pressure = found(&folder_with("flush-inside-dot-loop"), "", "register-pressure");
    assert!(
        pressure[0]
            .to_string()
            .contains("128 registers for this 128x128 f32 tile")
    );
}

#[test]
fn a_false_hint_and_a_misaligned_descriptor_show_on_every_simulator() {
    let hint = folder_with("false-alignment-hint");
    let descriptor = folder_with("descriptor-stride-unaligned");
    for device in ["interpreter", "emulator --target gfx942"] {
        let flags = format!("--launch launch.json --device {device}");
        assert_has(
            &complaints(&hint, &flags),
            "19 false-hint",
            "is 515; in program (1, 0, 0)",
        );
        assert_has(&complaints(&descriptor, &flags), "18 descriptor-alignment", "254 bytes");
    }
    let flags = "--launch launch.json --device emulator --target sm_90";
    assert_has(
        &complaints(&hint, flags),
        "20 misaligned-access",
        "on line 19, the likely cause is a false-hint",
    );
    assert_has(&complaints(&descriptor, flags), "20 ", "254 bytes");
}

#[test]
fn each_planted_bug_is_caught_on_its_line_with_the_proposed_launch() {
    let folder = folder_with("six-planted-bugs");
    assert_eq!(lines(&found(&folder, "", "masked-lanes")), [9, 10, 41]);
    assert_eq!(lines(&found(&folder, "", "program-race")), [26, 48]);
    for (kernel, start, part) in [
        ("softmax_bad", "8 undefined-value", "no `other`"),
        ("softmax_nan", "18 non-finite-output", "(-inf) - (-inf)"),
        (
            "colsum_race",
            "26 program-race",
            "program (1, 0, 0) reads index 0, which program (0, 0, 0) writes",
        ),
        ("oob", "32 ", "of this load is at index"),
        ("asserts", "39 assertion-failed", "always false"),
        ("overlap", "48 ", "program-race"),
    ] {
        assert_has(
            &complaints(&folder, &format!("--kernel {kernel} --device interpreter")),
            start,
            part,
        );
    }
    let stopped = folder.run("run kernel.py --kernel asserts --device emulator --debug");
    stopped.exits(1).says("always false");
}

fn severities(found: &[Value]) -> Vec<&str> {
    found.iter().map(|each| each["severity"].as_str().unwrap()).collect()
}

#[test]
fn a_store_for_one_split_is_no_race_if_more_splits_add_atomically() {
    let source = "\
import triton
import triton.language as tl

@triton.jit
def add_parts(x_ptr, out_ptr, BLOCK: tl.constexpr = 128, SPLIT: tl.constexpr = 1):
    lanes = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + tl.program_id(1) * BLOCK + lanes)
    if SPLIT == 1:
        tl.store(out_ptr + lanes, x)
    else:
        tl.atomic_add(out_ptr + lanes, x)
";
    let races = |source: &str| found(&Folder::new().with("kernel.py", source), "", "program-race");
    assert_eq!(severities(&races(source)), ["remark"]);
    assert_eq!(severities(&races(&source.replace("atomic_add", "store"))), ["warning"]);
    let always_adds = source.replace("else:", "if SPLIT > 0:");
    assert_eq!(severities(&races(&always_adds)), ["warning"]);
}

#[test]
fn an_overflow_is_shown_on_the_tensor_with_the_largest_tiles() {
    let source = "\
import triton
import triton.language as tl

@triton.jit
def mix(w_ptr, x_ptr, w_stride, x_stride):
    row = tl.program_id(0)
    w = tl.load(w_ptr + row * w_stride + tl.arange(0, 8))
    x_ptrs = x_ptr + row * x_stride + tl.arange(0, 1024)
    tl.store(x_ptrs, tl.load(x_ptrs) * tl.sum(w))
";
    let overflows = found(&Folder::new().with("kernel.py", source), "", "offset-overflow");
    assert_eq!(severities(&overflows), ["warning"]);
    assert_eq!(lines(&overflows), [8]);
}

fn npy(shape: &str, values: &[f32]) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n");
    let mut file = [
        &b"\x93NUMPY\x01\x00"[..],
        &(header.len() as u16).to_le_bytes(),
        header.as_bytes(),
    ]
    .concat();
    file.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    file
}

#[test]
fn numpys_files_are_inputs_and_references() {
    let kernel = "@triton.jit
def double(x: tl.pointer_type(tl.float32), out: tl.pointer_type(tl.float32)):
    at = tl.program_id(0) * 2 + tl.arange(0, 2)
    tl.store(out + at, 2 * tl.load(x + at))";
    let launch = |file: &str| {
        let buffers =
            json!({"x": {"dtype": "f32", "len": 4, "init": {"file": file}}, "out": {"dtype": "f32", "len": 4}});
        json!({"grid": [2], "args": [{"buffer": "x"}, {"buffer": "out"}], "buffers": buffers}).to_string()
    };
    // `numpy.savez_compressed` of x = [1, 2, 3, 4] in f32, and of out = 2 * x in f64.
    let folder = Folder::new()
        .with("kernel.py", kernel)
        .with("both.npz", include_bytes!("../kernels/double.npz"))
        .with("input.npy", npy("(4,)", &[1.0, 2.0, 3.0, 4.0]))
        .with("wrong.npy", npy("(2, 2)", &[2.0, 4.0, 6.0, 9.0]))
        .with("short.npy", npy("(1,)", &[2.0]))
        .with("npy.json", launch("input.npy"))
        .with("npz.json", launch("both.npz"));
    let run = |flags: &str| folder.run(&format!("run kernel.py --device interpreter {flags}"));
    assert!(
        run("--launch npy.json --expect both.npz")
            .exits(0)
            .stdout
            .contains("agree with the reference")
    );
    let report = run("--launch npz.json --expect wrong.npy --json").exits(1).json();
    let message = report["expected"]["message"].as_str().unwrap();
    assert!(
        message.contains("first out[1, 1], which is 8.0 and not 9.0"),
        "{message}"
    );
    run("--launch npy.json --expect short.npy")
        .exits(1)
        .says("changed no buffer of 1 elements");
    run("--launch npy.json --expect kernel.py")
        .exits(1)
        .says("not a safetensors, .npy or .npz file");
}
