use serde_json::json;

use crate::Folder;

const PYTHON: &str = "def fetch(p):
    x = tl.load(p)
    return x

def copy(p):
    tl.store(p, fetch(p))
";

/// Two loads of one place in the Python, as unrolling leaves them.
const IR: &str = r#"tt.func public @copy(%p: !tt.ptr<f32>) {
  %x = tt.load %p : !tt.ptr<f32> loc(#load)
  %y = tt.load %p : !tt.ptr<f32> loc(#load)
  %z = arith.addf %x, %y : f32
  tt.store %p, %z : !tt.ptr<f32> loc("/absent/src/k.py":6:5)
  tt.return
} loc("/absent/src/k.py":5:1)
#load = loc(callsite("x"("/absent/src/k.py":2:9) at "/absent/src/k.py":6:17))
"#;

const LINE: &str = "2 |     x = tl.load(p)";

#[test]
fn the_python_is_shown_wherever_it_is_found() {
    for (path, flags) in [
        ("ir/k.py", ""),
        ("ir/src/k.py", ""),
        ("renamed.py", "--source renamed.py"),
        ("lib/src/k.py", "--python-path lib"),
    ] {
        let folder = Folder::new().with("ir/k.ttgir", IR).with(path, PYTHON);
        let ran = folder.run(&format!("check ir/k.ttgir {flags}")).exits(0);
        assert_eq!(ran.stderr.matches(LINE).count(), 1, "{}", ran.stderr);
        ran.says(&format!("--> {path}:2:9"))
            .says("ir/k.ttgir:2:3")
            .says("called from /absent/src/k.py:6:17");
    }
    let at_its_path = Folder::new()
        .with("ir/k.ttgir", IR.replace("/absent/", ""))
        .with("src/k.py", PYTHON);
    at_its_path.run("check ir/k.ttgir").says(LINE);
}

#[test]
fn a_file_that_is_missing_or_has_changed_is_said_to_be() {
    let folder = Folder::new().with("k.ttgir", IR);
    folder
        .run("check k.ttgir")
        .exits(0)
        .says("from /absent/src/k.py:2:9, which was not found");
    folder
        .run("check k.ttgir --source k.py")
        .exits(1)
        .says("k.py: No such file");
    folder.run("check k.ttgir --source launch.json").exits(2);
    let ran = folder
        .with("k.py", format!("import triton\n{PYTHON}"))
        .run("check k.ttgir");
    assert!(!ran.exits(0).says("k.py has changed").stderr.contains("def fetch"));
}

#[test]
fn json_has_both_places() {
    let compiled = Folder::new()
        .with("k.ttgir", IR)
        .run("compile k.ttgir --emit json")
        .json();
    let load = compiled["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["line"] == 2);
    let caller = json!({"file": "/absent/src/k.py", "line": 6, "column": 17, "caller": null});
    assert_eq!(
        load.unwrap()["location"],
        json!({"file": "/absent/src/k.py", "line": 2, "column": 9, "caller": caller})
    );
}
