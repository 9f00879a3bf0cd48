use std::fs;

use crate::{Folder, SCALE_LAUNCH, broken};

#[test]
fn save_writes_every_buffer() {
    let folder = Folder::new();
    let launch = tilescope_protocol::Launch::parse(SCALE_LAUNCH).unwrap();
    for device in ["interpreter", "emulator", "emulator --target gfx942"] {
        let ran = folder
            .run(&format!(
                "run scale.ttir --launch launch.json --save out.safetensors --device {device}"
            ))
            .exits(0);
        assert!(
            ran.stdout.contains("out: 256 x f32, 256 changed, min 3, max 3"),
            "{}",
            ran.stdout
        );
        let file = fs::read(folder.0.path().join("out.safetensors")).unwrap();
        for (name, value) in [("x", 1.5f32), ("out", 3.0)] {
            let tensor = tilescope_simulate::read_tensor(&file, name, &launch.buffers[name]).unwrap();
            assert_eq!(tensor.0, value.to_le_bytes().repeat(256));
        }
    }
}

#[test]
fn with_no_launch_one_is_proposed_and_shown() {
    let ran = Folder::new()
        .run("run scale.ttir --device emulator --check --json")
        .exits(0)
        .says(r#""grid": [3, 1, 1]"#);
    let ran = ran.says("inferred from the kernel's index arithmetic");
    assert_eq!(ran.json()["check"]["agrees"], true);
}

#[test]
fn edited_assembly_runs_in_the_kernels_place() {
    let edited = Folder::new()
        .run("compile scale.ttir")
        .stdout
        .replace("mul.f32", "add.f32")
        .replace("mul.rn.f32", "add.rn.f32");
    let ran = Folder::new()
        .with("edit.ptx", edited)
        .run("run scale.ttir --launch launch.json --asm edit.ptx --device emulator --json");
    assert_eq!(ran.exits(0).json()["buffers"][0]["max"], 3.5);
}

#[test]
fn each_failure_is_told_at_its_place_and_as_json() {
    let folder = Folder::new()
        .with("broken.ttir", broken())
        .with("far.json", SCALE_LAUNCH.replace("[2, 1, 1]", "[3]"))
        .with("short.json", SCALE_LAUNCH.replace(", 2]", "]"))
        .with("typo.json", SCALE_LAUNCH.replace("\"args\"", "\"arg\""))
        .with(
            "in/file.json",
            SCALE_LAUNCH.replace("\"zeros\"", r#"{"file": "gone.safetensors"}"#),
        );
    let cases = [
        ("broken.ttir --launch launch.json", "compile", "broken.ttir:13:35"),
        ("scale.ttir --launch far.json", "fault", "scale.ttir:11:"),
        ("scale.ttir --launch short.json", "launch", "args[2] (`by: f32`)"),
        (
            "scale.ttir --launch typo.json",
            "other",
            "typo.json:3:7: unknown field `arg`",
        ),
        (
            "scale.ttir --launch in/file.json",
            "other",
            "buffer `out`: in/gone.safetensors: No such file",
        ),
    ];
    for (line, kind, place) in cases {
        let ran = folder
            .run(&format!("run {line} --device interpreter --json"))
            .exits(1)
            .says(place);
        assert_eq!(ran.json()["error"]["kind"], kind);
    }
}

#[test]
fn a_scalar_load_just_past_a_buffer_is_a_warning() {
    let kernel = "tt.func public @k(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
        %value = tt.load %x : !tt.ptr<f32>
        tt.store %out, %value : !tt.ptr<f32>
        tt.return
    }";
    let launch = r#"{"grid": [1], "args": [{"buffer": "x", "offset": 1}, {"buffer": "x"}], "buffers": {"x": {"dtype": "f32", "len": 1}}}"#;
    let folder = Folder::new().with("k.ttir", kernel).with("k.launch", launch);
    for device in ["interpreter", "emulator"] {
        folder
            .run(&format!("run k.ttir --launch k.launch --device {device}"))
            .exits(0)
            .says("warning[")
            .says("k.ttir:2:");
    }
}
