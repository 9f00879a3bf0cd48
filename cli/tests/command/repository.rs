//! `check` on whole files, packages and folders.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::python::{HELPER, KERNEL};
use crate::{Folder, Ran, SCALE, broken};

const HEAD: &str = "import triton\nimport triton.language as tl\n";
const COPY: &str = "tl.store(y + tl.arange(0, 128), tl.load(x + tl.arange(0, 128)))";
/// Has an `offset-overflow` warning on its first line.
const ROWS: &str = "at = tl.program_id(0) * n + tl.arange(0, 128)\ntl.store(y + at, tl.load(x + at))";

/// Three lines come before the body.
fn kernel(name: &str, body: &str) -> String {
    let body = body.replace('\n', "\n    ");
    format!("\n@triton.jit\ndef {name}(x, y, n, MODE: tl.constexpr):\n    {body}\n")
}

/// The body starts on line 6.
fn file(body: &str) -> String {
    format!("{HEAD}{}", kernel("k", body))
}

fn records(ran: &Ran) -> Vec<Value> {
    let lines = ran.stdout.lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_kernel_of_a_file_is_checked_unless_one_is_named() {
    let second = kernel(
        "second",
        "if n > 3:\n    return\ntl.store(y, tl.load(x) * no_such_name)",
    );
    let folder = Folder::new().with("k.py", file(COPY) + &second);
    let ran = folder.run("check k.py -q --format json").exits(1);
    let found = records(&ran.says("2 kernels checked, 0 skipped: 1 error"));
    assert_eq!(
        ["file", "kernel", "code", "line"].map(|name| found[0][name].to_string()),
        [r#""k.py""#, r#""second""#, r#""undefined-name""#, "12"]
    );
    folder.run("check k.py --kernel k").exits(0).says("1 kernel checked");
    folder.run("check . --kernel k").exits(0).says("1 kernel checked");
    folder
        .run("check . --kernel absent")
        .exits(1)
        .says("no kernel `absent`");
    folder.run("compile k.py --kernel second").exits(1).says("no_such_name");
    folder.run("compile scale.ttir --kernel second").exits(2);
}

#[test]
fn an_error_that_may_come_from_a_guess_skips_the_kernel() {
    let asserting = file("wanted: tl.constexpr = MODE + 1 == 78\ntl.static_assert(wanted)");
    let folder = Folder::new().with("k.py", asserting);
    let ran = folder.run("check k.py").exits(0);
    ran.says("supply `MODE`\n").says("0 kernels checked, 1 skipped");

    let supplying = |mode| format!("[tool.tilescope.kernels.k]\nconstants = {{ MODE = {mode} }}");
    let folder = folder.with("pyproject.toml", supplying(77));
    folder.run("check k.py").exits(0).says("1 kernel checked, 0 skipped");
    let folder = folder.with("pyproject.toml", supplying(78));
    folder.run("check k.py").exits(1).says("error[static-assertion-failed]");

    let folder = Folder::new().with("k.py", file("at = tl.arange(0, 100)\ntl.store(y + at, 0)"));
    folder.run("check k.py").exits(1).says("k.py:6:");
}

#[test]
fn a_folder_is_searched_without_what_is_ignored_or_excluded() {
    let relative = KERNEL.replace("from helpers.math", "from ..common.math");
    let folder = Folder::new()
        .with("src/pkg/__init__.py", "")
        .with("src/pkg/common/math.py", HELPER)
        .with("src/pkg/ops/k.py", relative)
        .with("src/pkg/ops/foreign.py", KERNEL)
        .with("src/host.py", "not Python (")
        .with("cache/AB/scale.ttir", SCALE)
        .with("cache/AB/scale.ttgir", broken())
        .with("build/k.ttir", broken())
        .with("src/old/k.ttir", broken())
        .with(".hidden/k.ttir", broken())
        .with(".gitignore", "build/")
        .with("pyproject.toml", "[tool.tilescope]\nexclude = ['old']");
    let mut git = Command::new("git");
    Ran::of(git.arg("init").current_dir(&folder.0)).exits(0);
    let ran = folder.run("check .").exits(0);
    ran.says("3 kernels checked, 1 skipped").says("(missing-module)");
    folder.run("check build").exits(1).says("build/k.ttir:13");
    folder.run("check src/pkg/common").exits(1).says("found no kernel");
}

#[test]
fn a_guard_on_tritons_presence_holds() {
    let guarded = (HELPER.to_owned() + &kernel("k", "tl.store(y, times(tl.load(x), 2))")).replace('\n', "\n    ");
    let folder = Folder::new().with("k.py", format!("HAS_TRITON = False\nif HAS_TRITON:\n    {guarded}"));
    folder.run("check k.py").exits(0).says("1 kernel checked, 0 skipped");
}

#[test]
fn a_notebook_is_its_cells_of_python() {
    let notebook = json!({"cells": [
        {"cell_type": "markdown", "source": ["Some (prose"]},
        {"cell_type": "code", "source": ["%%bash\n", "ls -l /"]},
        {"cell_type": "code", "source": ["!pip install triton\n", HEAD]},
        {"cell_type": "code", "source": kernel("k", "no_such_name")},
    ]});
    let folder = Folder::new().with("k.ipynb", notebook.to_string());
    folder.run("check .").exits(1).says("in cell 4, line 4");
    folder
        .with("k.ipynb", "{")
        .run("check k.ipynb")
        .exits(1)
        .says("k.ipynb:1:");
}

#[test]
fn inductors_kernels_are_compiled_for_its_device() {
    let generated = |name: &str| {
        let device = "DeviceProperties(type='hip', index=0, cc='gfx942', major=9)";
        let decorator = format!("@triton_heuristics.pointwise(triton_meta={{'device': {device}}})");
        format!(
            "{name} = async_compile.triton('{name}', '''\n{HEAD}{decorator}{}''')\n",
            kernel(name, COPY)
        )
    };
    let folder = Folder::new().with("output_code.py", generated("a") + &generated("b"));
    folder.run("check output_code.py").exits(0).says("2 kernels checked");
    let target = |flags| {
        folder
            .run(&format!("compile output_code.py --emit json {flags}"))
            .json()["target"]
            .clone()
    };
    assert_eq!(["", "--target sm_80"].map(target), ["gfx942", "sm_80"]);
}

#[test]
fn a_comment_comes_before_the_flags_and_they_before_the_settings() {
    let folder = Folder::new().with("k.py", file(ROWS));
    folder.run("check k.py --deny warnings").exits(1);
    folder
        .run("check k.py --deny warnings --allow offset-overflow")
        .exits(0);
    folder.run("check k.py --allow ofset-overflow").exits(2);

    let settings = "[tool.tilescope]\ndeny = ['offset-overflow']\ntargets = ['gfx942', 'sm_80']";
    let folder = folder.with("pyproject.toml", settings);
    let ran = folder.run("check k.py").exits(1);
    ran.says("compiling for gfx942")
        .says("compiling for sm_80")
        .says("1 error,");
    folder.run("check k.py --allow offset-overflow").exits(0);

    let commented = ROWS.replace('\n', "  # tilescope: allow(tma, offset-overflow)\n");
    let folder = folder.with("k.py", file(&commented));
    folder.run("check k.py --deny offset-overflow").exits(0);

    let folder = folder.with("pyproject.toml", "[tool.tilescope]\ndenny = []");
    folder.run("check k.py").exits(1).says("denny");
    let folder = Folder::new().with("k.py", file("no_such_name"));
    folder.run("check k.py --allow undefined-name").exits(1);
}

#[test]
fn sarif_and_annotations_place_a_finding() {
    let folder = Folder::new().with("a,b.py", file(ROWS));
    let sarif = folder.run("check a,b.py -q --format sarif").exits(0).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["offset-overflow", "warning"]);
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "a%2Cb.py");
    assert_eq!(location["region"]["startLine"], 6);

    let annotations = folder.run("check a,b.py absent.py -q --format github").exits(1).stdout;
    let lines = Vec::from_iter(annotations.lines());
    assert_eq!(lines.len(), 2, "{annotations}");
    assert!(lines[0].starts_with("::error file=absent.py,title=unreadable::"));
    assert!(lines[1].starts_with("::warning file=a%2Cb.py,title=offset-overflow,line=6,"));
}

#[test]
fn diff_shows_what_fix_changes() {
    let folder = Folder::new().with("k.py", file(ROWS));
    let on_disk = || fs::read_to_string(folder.0.path().join("k.py")).unwrap();
    let diff = folder.run("check k.py --diff").exits(1).stdout;
    assert!(diff.contains("\n+    at = tl.program_id(0).to(tl.int64) * n"), "{diff}");
    assert_eq!(on_disk(), file(ROWS));
    folder.run("check k.py --fix --deny warnings").exits(0);
    assert_eq!(on_disk(), file(&ROWS.replace("(0) *", "(0).to(tl.int64) *")));
    assert_eq!(folder.run("check k.py --diff").exits(0).stdout, "");
}
