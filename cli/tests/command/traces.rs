//! TritonParse's traces, and the root of Triton's cache.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::repository::records;
use crate::{Folder, SCALE, broken};

fn metadata(arch: Value) -> Value {
    json!({"target": {"arch": arch}, "num_warps": 2, "num_stages": 3, "shared": 64, "triton_version": "3.4.0"})
}

fn compilation(name: &str, ir: &str, arch: Value) -> String {
    let files = json!({format!("{name}.ttir"): ir.replace("@scale", &format!("@{name}"))});
    let event = json!({"event_type": "compilation", "payload": {"metadata": metadata(arch), "file_content": files}});
    format!("{event}\n")
}

fn trace() -> [String; 4] {
    [
        compilation("first", SCALE, json!(80)),
        format!("{}\n", json!({"event_type": "launch", "name": "first"})),
        compilation("first", SCALE, json!(80)),
        compilation("second", SCALE, json!("gfx942")),
    ]
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_distinct_build_of_a_trace_has_its_own_options() {
    let folder = Folder::new()
        .with("logs/plain.ndjson", trace().concat())
        .with("logs/members.bin.ndjson", trace().map(|line| gzip(&line)).concat())
        .with("logs/whole.ndjson.gz", gzip(&trace().concat()))
        .with("logs/other.ndjson", "{\"level\": \"info\"}\n");
    folder.run("check logs").exits(0).says("6 kernels checked");
    folder
        .run("check logs --kernel second")
        .exits(0)
        .says("3 kernels checked");
    let second = folder
        .run("compile logs/whole.ndjson.gz --kernel second --emit json")
        .json();
    assert_eq!([&second["entry"], &second["target"]], ["second", "gfx942"]);
    assert_eq!([&second["num_warps"], &second["triton"]["shared_bytes"]], [2, 64]);
    folder
        .run("compile logs/plain.ndjson")
        .exits(0)
        .says("the first, of `first`");
    folder.run("compile logs/plain.ndjson --kernel third").exits(2);
}

#[test]
fn what_is_wrong_with_a_trace_is_placed() {
    let whole = trace().concat();
    let packed = gzip(&whole);
    let folder = Folder::new()
        .with("cut.ndjson", &whole[..whole.len() - 20])
        .with("cut.ndjson.gz", &packed[..packed.len() / 2])
        .with("long.ndjson", gzip(&" ".repeat(1 << 20)).repeat(65))
        .with("error.ndjson", compilation("k", &broken(), json!(90)));
    folder.run("check cut.ndjson").exits(1).says("cut.ndjson: line 4: ");
    folder.run("check cut.ndjson.gz").exits(1).says("cut.ndjson.gz: line ");
    folder.run("check long.ndjson").exits(1).says("longer than 64 MiB");
    let found = records(&folder.run("check error.ndjson --format json").exits(1));
    assert_eq!([&found[0]["file"], &found[0]["kernel"]], ["error.ndjson", "k"]);
}

#[test]
fn each_kernel_under_a_caches_root_is_compiled_for_its_own_target() {
    let folder = Folder::new()
        .with("cache/AAAA/scale.ttir", SCALE)
        .with("cache/AAAA/scale.json", metadata(json!(80)).to_string())
        .with("cache/BBBB/scale.ttir", SCALE)
        .with("cache/BBBB/scale.json", metadata(json!("gfx942")).to_string())
        .with("cache/CCCC/__triton_launcher.so", "\x7fELF");
    let ran = folder.run("check cache").exits(0);
    ran.says("each SM holds")
        .says("each CU holds")
        .says("2 kernels checked");
}
