//! `--asm` with Triton's own assembly, as each installed Triton leaves it in its cache.

use std::process::Command;
use std::{env, fs};

use crate::{Folder, Ran};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels/triton_cache.py");
const PYTHONS: [&str; 2] = ["TILESCOPE_PYTHON", "TILESCOPE_PYTHON_3_6"];

/// What the Triton of the variable `python` makes of `cases`, each in a folder of its name.
fn compiled(python: &str, target: &str, cases: &[&str]) -> Option<Folder> {
    let Some(program) = env::var_os(python) else {
        eprintln!("skipped: {python} is not set");
        return None;
    };
    let folder = Folder::new().with("kernels.py", fs::read(KERNELS).unwrap());
    let mut command = Command::new(program);
    command.args([KERNELS, target]).arg(folder.0.path()).args(cases);
    Ran::of(command.env(
        "TRITON_CACHE_DIR",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/triton-cache"),
    ))
    .exits(0);
    Some(folder)
}

/// Runs a case's assembly in the emulator, with `source` as the kernel and any other flags.
fn run(folder: &Folder, case: &str, source: &str) -> Ran {
    let is_ptx = folder.0.path().join(case).join("kernel.ptx").exists();
    let asm = format!("{case}/kernel.{}", if is_ptx { "ptx" } else { "amdgcn" });
    folder.run(&format!(
        "run {source} --asm {asm} --launch {case}/launch.json --device emulator --check --json"
    ))
}

fn python_source(case: &str) -> String {
    format!("kernels.py --source {case}/source.json")
}

#[track_caller]
fn agrees(ran: Ran) {
    assert_eq!(ran.exits(0).json()["check"]["agrees"], true);
}

#[track_caller]
fn pads_with_nan(ran: Ran) {
    let out = &ran.exits(0).json()["buffers"][0];
    assert!(out["name"] == "out" && out["mean"] == 15.4375, "{out}");
}

#[test]
fn it_runs_with_descriptors_decomposed() {
    for (python, target) in PYTHONS
        .into_iter()
        .flat_map(|python| [(python, "sm_80"), (python, "gfx942")])
    {
        let Some(folder) = compiled(python, target, &["scale", "padded"]) else {
            continue;
        };
        agrees(run(&folder, "scale", "scale/kernel.ttir"));
        agrees(run(&folder, "scale", &python_source("scale")));
        agrees(run(&folder, "padded", "padded/kernel.ttir"));
        pads_with_nan(run(&folder, "padded", "padded/kernel.ttir"));
        pads_with_nan(run(&folder, "padded", &python_source("padded")));

        let recorded = folder.0.path().join("scale/kernel.json");
        let metadata: serde_json::Value = serde_json::from_slice(&fs::read(&recorded).unwrap()).unwrap();
        fs::copy(folder.0.path().join("padded/kernel.json"), &recorded).unwrap();
        run(&folder, "scale", "scale")
            .exits(1)
            .says("is for the kernel `padded`");
        fs::remove_file(&recorded).unwrap();
        run(&folder, "scale", "scale").exits(1).says("--shared-bytes");
        agrees(run(
            &folder,
            "scale",
            &format!("scale --shared-bytes {}", metadata["shared"]),
        ));

        // Two more arguments than Triton's has, as if it had made constants of them.
        let wider = fs::read_to_string(KERNELS)
            .unwrap()
            .replace("n, factor, BLOCK", "n, factor, x_step, out_step, BLOCK");
        let launch = fs::read_to_string(folder.0.path().join("scale/launch.json")).unwrap();
        let folder = folder
            .with("kernels.py", wider)
            .with("scale/launch.json", launch.replace("0.5]", "0.5, 1, 1]"));
        run(&folder, "scale", &python_source("scale"))
            .exits(1)
            .says("specialised alike");
    }
}

#[test]
fn it_runs_with_tensor_maps_from_the_host_and_from_scratch() {
    for python in PYTHONS {
        let Some(folder) = compiled(python, "sm_90", &["host_maps", "padded", "device_maps"]) else {
            continue;
        };
        agrees(run(&folder, "host_maps", "host_maps"));
        agrees(run(&folder, "device_maps", "device_maps"));
        pads_with_nan(run(&folder, "padded", "padded"));

        // A launch that gives a descriptor as a pointer and numbers serves too.
        let spelled_out = r#"{"grid": [2], "args": [{"buffer": "x"}, 24, 40, 40, 1, {"buffer": "out"}, 32, 64, 64, 1, 7],
            "buffers": {"x": {"dtype": "f32", "len": 960, "init": "normal"}, "out": {"dtype": "f32", "len": 2048}}}"#;
        let folder = folder.with("padded/launch.json", spelled_out);
        agrees(run(&folder, "padded", "padded"));
        let folder = folder.with("padded/launch.json", spelled_out.replace("40, 1,", "42, 1,"));
        run(&folder, "padded", "padded").exits(1).says("a multiple of 16 bytes");

        for (case, words) in [("host_maps", "`tensordesc_meta`"), ("device_maps", "--scratch-bytes")] {
            fs::remove_file(folder.0.path().join(case).join("kernel.json")).unwrap();
            run(&folder, case, case).exits(1).says(words);
        }
    }
}
