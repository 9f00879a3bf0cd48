//! `run --check`, and the warnings that keep a run from passing in silence.

use serde_json::json;

use crate::Folder;

/// A folder with the assembly of `scale.ttir` in `same.s`, and without its store in `no-store.s`.
fn with_edits(target: &str) -> Folder {
    let folder = Folder::new();
    let asm = folder.run(&format!("compile scale.ttir --target {target}")).stdout;
    let kept = asm
        .lines()
        .filter(|line| !line.contains("st.global") && !line.contains("global_store"));
    folder
        .with("no-store.s", kept.collect::<Vec<_>>().join("\n"))
        .with("same.s", asm)
}

#[test]
fn edited_assembly_is_compared_with_its_source() {
    for target in ["sm_90", "gfx942"] {
        let folder = with_edits(target);
        let line = format!("run scale.ttir --launch launch.json --target {target} --device emulator --check --json");
        assert_eq!(
            folder.run(&format!("{line} --asm same.s")).exits(0).json()["check"]["agrees"],
            true
        );
        let check = &folder.run(&format!("{line} --asm no-store.s")).exits(1).json()["check"];
        assert!(
            check["message"].as_str().unwrap().ends_with("out[0] is 0.0, not 3.0"),
            "{check}"
        );
    }
}

#[test]
fn an_f64_dot_is_held_to_f64s_precision_whatever_its_attribute_says() {
    let kernel = "tt.func public @k(%a: tensor<16x16xf64>) -> tensor<16x16xf64> {
      %tiny = arith.constant dense<0.0> : tensor<16x16xf64>
      %d = tt.dot %a, %a, %tiny, inputPrecision = tf32 : tensor<16x16xf64> * tensor<16x16xf64> -> tensor<16x16xf64>
      tt.return %d : tensor<16x16xf64>
    }";
    let launch = r#"{"grid": [1], "args": [{"buffer": "a"}, {"buffer": "d"}], "buffers": {
        "a": {"dtype": "f64", "len": 256, "init": "normal"}, "d": {"dtype": "f64", "len": 256}}}"#;
    let folder = Folder::new().with("k.ttir", kernel).with("k.json", launch);
    let folder = folder.with("off.ttir", kernel.replace("dense<0.0>", "dense<1.0e-7>"));
    let off = folder.run("compile off.ttir").exits(0).stdout;
    let folder = folder.with("off.ptx", off);
    folder
        .run("run k.ttir --launch k.json --device emulator --check")
        .exits(0);
    let ran = folder
        .run("run k.ttir --launch k.json --device emulator --check --asm off.ptx")
        .exits(1);
    assert!(
        ran.stdout.contains("differ from the interpreter's"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

#[test]
fn a_check_that_compares_nothing_warns() {
    let folder = Folder::new().with("idle.ttir", crate::SCALE.replace("tt.store", "// tt.store"));
    for (line, reason) in [
        ("idle.ttir --device emulator", "the whole grid changed no element"),
        (
            "scale.ttir --device interpreter",
            "the interpreter is what a check compares with",
        ),
    ] {
        let warning = format!("warning[other]: nothing was compared: {reason}");
        let report = folder
            .run(&format!("run {line} --launch launch.json --check --json"))
            .exits(0)
            .says(&warning)
            .json();
        assert_eq!(
            (&report["check"]["agrees"], &report["check"]["elements"]),
            (&json!(null), &json!(0))
        );
    }
}

fn feedback(output: &str) -> Folder {
    let buffer = |len| json!({"dtype": "f16", "len": len, "init": {"range": [0, 3]}});
    let launch = json!({
        "grid": [1],
        "args": [{"buffer": "x"}, {"buffer": "y"}, {"buffer": output}, 4],
        "buffers": {"x": buffer(4096), "y": buffer(16384), "z": buffer(4096)},
    });
    let source = json!({"signature": {"a": "*fp16", "b": "*fp16", "o": "*fp16", "n": "i32"}});
    let folder = Folder::new().with("k.py", include_str!("../kernels/feedback.py"));
    folder
        .with("k.json", launch.to_string())
        .with("source.json", source.to_string())
}

#[test]
fn a_launch_that_overlaps_what_a_pipelined_loop_keeps_apart_names_both_arguments() {
    let line = "run k.py --source source.json --launch k.json --device emulator";
    // Through a ring of asynchronous copies, and through registers.
    for options in ["--target sm_90 --num-stages 3", "--target gfx942 --num-stages 2"] {
        let ran = feedback("x").run(&format!("{line} {options}")).exits(0);
        let ran = ran
            .says("warning[launch]: arguments `a` and `o` share buffer `x`")
            .says("k.py:10:");
        assert_eq!(ran.stderr.matches("warning").count(), 1);
        assert_eq!(
            feedback("z").run(&format!("{line} {options} --check")).exits(0).stderr,
            ""
        );
    }
    assert_eq!(
        feedback("x")
            .run(&format!("{line} --num-stages 1 --check"))
            .exits(0)
            .stderr,
        ""
    );

    let pairs = &feedback("x")
        .run("compile k.py --source source.json --emit json")
        .json()["assumed_apart"];
    let pairs = pairs
        .as_array()
        .unwrap()
        .iter()
        .map(|pair| [&pair["read"], &pair["written"], &pair["line"]]);
    assert_eq!(json!(pairs.collect::<Vec<_>>()), json!([[0, 2, 10], [1, 2, 10]]));
}

#[test]
fn an_elementwise_kernel_runs_in_place_without_a_warning() {
    let folder = Folder::new().with(
        "k.json",
        crate::SCALE_LAUNCH.replace(r#"{"buffer": "out"}"#, r#"{"buffer": "x"}"#),
    );
    assert_eq!(
        folder
            .run("run scale.ttir --launch k.json --device emulator --check")
            .exits(0)
            .stderr,
        ""
    );
}
