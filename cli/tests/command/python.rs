use crate::{Folder, SCALE_LAUNCH};

pub(crate) const KERNEL: &str = "\
import triton
import triton.language as tl
from helpers.math import times


@triton.jit
def scale(x, out, by, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at)
    tl.store(out + at, times(values, by))
";
pub(crate) const HELPER: &str = "import triton\n\n@triton.jit\ndef times(a, b):\n    return a * b\n";
pub(crate) const SOURCE: &str = r#"{"kernel": "scale", "signature": {"x": "*fp32", "out": "*fp32", "by": "fp32"},
    "constants": {"BLOCK": 128}, "divisible_by_16": ["x", "out"]}"#;

fn folder() -> Folder {
    Folder::new()
        .with("k.py", KERNEL)
        .with("source.json", SOURCE)
        .with("lib/helpers/math.py", HELPER)
}

#[test]
fn python_runs_with_its_helpers_and_faults_on_its_own_lines() {
    let folder = folder().with("far.json", SCALE_LAUNCH.replace("[2, 1, 1]", "[3]"));
    for device in ["interpreter", "emulator"] {
        let run = format!("run k.py --source source.json --python-path lib --device {device} --json --launch");
        assert_eq!(
            folder.run(&format!("{run} launch.json")).exits(0).json()["buffers"][0]["mean"],
            3.0
        );
        folder.run(&format!("{run} far.json")).exits(1).says("k.py:9:");
    }
}

#[test]
fn helpers_are_found_beside_the_file_and_named_when_they_are_not() {
    folder()
        .run("check k.py --source source.json")
        .exits(1)
        .says("helpers.math");
    folder()
        .with("helpers/math.py", HELPER)
        .run("check k.py --source source.json")
        .exits(0);
}

#[test]
fn a_mistake_in_the_flags_is_named() {
    let folder = folder().with("bad.json", r#"{"signature": 3}"#);
    folder
        .run("check k.py --source bad.json")
        .exits(1)
        .says("bad.json:1:15: found ");
    folder
        .run("check k.py --python-path nowhere")
        .exits(1)
        .says("nowhere: No such file");
    folder.run("check scale.ttir --source source.json").exits(2);
}
