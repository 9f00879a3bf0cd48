//! Descriptors that the launch makes, for our own code and the interpreter.

use serde_json::{Value, json};

use crate::Folder;

const KERNEL: &str = "import triton
import triton.language as tl

@triton.jit
def copy(source, out, extra):
    out.store([0, 0], source.load([0, 0]) + source.shape[0] + extra)
";

/// `source` is a 3x8 corner of a 4x16 ramp, with `changes` made to its descriptor.
fn folder(changes: Value) -> Folder {
    let mut source = json!({"buffer": "x", "offset": 16, "shape": [3, 8], "strides": [16, 1]});
    source
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    let out = json!({"buffer": "out", "shape": [4, 16], "strides": [16, 1]});
    let launch = json!({
        "grid": [1],
        "args": [{"descriptor": source}, {"descriptor": out}, 100],
        "buffers": {
            "x": {"dtype": "f32", "len": 64, "init": {"ramp": [0, 1]}},
            "out": {"dtype": "f32", "len": 64},
            "half": {"dtype": "f16", "len": 64},
        },
    });
    let tile = "tensordesc<fp32[4, 16]>";
    let specialization = json!({"signature": {"source": tile, "out": tile, "extra": "i32"}, "divisible_by_16": []});
    Folder::new()
        .with("copy.py", KERNEL)
        .with("source.json", specialization.to_string())
        .with("launch.json", launch.to_string())
}

const RUN: &str = "run copy.py --source source.json --launch launch.json --json --device";

#[test]
fn a_descriptor_stands_for_its_pointer_shape_and_strides() {
    let corner: u32 = (1..4).flat_map(|row| (0..8).map(move |column| 16 * row + column)).sum();
    for device in ["interpreter", "emulator", "emulator --target gfx942"] {
        let report = folder(json!({})).run(&format!("{RUN} {device}")).exits(0).json();
        let out = report["buffers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == "out");
        assert_eq!(out.unwrap()["mean"], f64::from(corner) / 64.0 + 103.0, "{device}");
    }
}

#[test]
fn a_descriptor_that_breaks_a_rule_is_refused() {
    for (changes, words) in [
        (
            json!({"offset": 2}),
            "args[0]: a descriptor's base must be a multiple of 16 bytes",
        ),
        (
            json!({"strides": [10, 1]}),
            "strides[0] is 10 elements of f32, or 40 bytes",
        ),
        (json!({"strides": [1, 16]}), "last stride must be 1, not 16"),
        (json!({"strides": [u64::MAX, 1]}), "under 2^40 bytes"),
        (json!({"strides": [1]}), "needs 2 strides, not 1"),
        (json!({"shape": [0, 8]}), "from 1 to 2147483647, not 0"),
        (json!({"shape": [], "strides": []}), "1 to 5 dimensions, not 0"),
        (json!({"shape": [8], "strides": [1]}), "is no descriptor of that rank"),
        (json!({"buffer": "y"}), "no buffer `y`"),
        (json!({"buffer": "half"}), "buffer `half` holds f16, not f32"),
        (json!({"offset": 68}), "past the end of buffer `x`"),
        (json!({"padding": "nan"}), "with zeros only"),
        (json!({"padding": "one"}), "expected `zero` or `nan`"),
    ] {
        folder(changes).run(&format!("{RUN} interpreter")).exits(1).says(words);
    }
}
