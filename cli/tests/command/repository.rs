//! `check` on whole files, packages and folders.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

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

pub(crate) fn records(ran: &Ran) -> Vec<Value> {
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
    let asserting = file("wanted: tl.constexpr = MODE * 7 + 1 == 540\ntl.static_assert(wanted)");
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
fn an_attribute_that_starts_as_none_is_a_guess() {
    let host = "class State:\n    def __init__(self):\n        self.x = None\n\nS = State()\n\n\
                def launch(y):\n    k[(1,)](S.x, y, 1, MODE=0)\n";
    let folder = Folder::new().with("k.py", file("tl.store(y, tl.load(x))") + host);
    folder.run("check k.py").exits(0).says("supply `x`");
}

#[test]
fn a_launch_option_that_nothing_states_is_a_guess() {
    let source = "from triton.experimental import gluon\nfrom triton.experimental.gluon import language as gl\n\n\
                  @gluon.jit\ndef k(x):\n    gl.static_assert(gl.num_warps() == 8)\n";
    let folder = Folder::new().with("k.py", source);
    folder.run("check k.py").exits(0).says("supply `num_warps`");
    folder.run("check k.py --num-warps 8").exits(0).says("1 kernel checked");
    folder.run("check k.py --num-warps 2").exits(1);
}

#[test]
fn a_warning_that_rests_on_a_guessed_type_is_a_remark() {
    let body = "tl.store(y, (tl.load(x) + n).to(tl.int32))";
    let folder = Folder::new().with("k.py", file(body));
    folder.run("check k.py").says("the type of `x` is a guess");
    let settings = "[tool.tilescope.kernels.k]\nsignature = { x = '*fp32' }";
    let folder = folder.with("pyproject.toml", settings);
    folder.run("check k.py").says("warning[int-precision-loss]");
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

/// Compiles only if `MODE` is 77, which no guess finds.
const PICKY: &str = "tl.static_assert(MODE * 7 + 1 == 540)";

#[test]
fn a_guess_that_fails_is_replaced_by_one_that_compiles() {
    let body = "shift = tl.load(x)\nif n > 0:\n    shift = n // 2\ntl.store(y + tl.arange(0, 8), tl.arange(0, MODE))";
    let folder = Folder::new().with("k.py", file(body));
    let ran = folder.run("check k.py").exits(0).says("1 kernel checked");
    ran.says("x: *i32").says("MODE = 8");
    folder.run("compile k.py").exits(0);
}

#[test]
fn no_guess_steers_round_a_mistake() {
    let body = format!("if not MODE:\n    tl.arange(0, 100)\n{COPY}");
    let ran = Folder::new().with("k.py", file(&body)).run("check k.py").exits(0);
    ran.says("and 100 is not").says("0 kernels checked, 1 skipped");
}

#[test]
fn a_mistake_that_no_argument_mends_is_an_error_wherever_it_is() {
    let helper = "\n@triton.jit\ndef rows(size):\n    return tl.arange(0, 100) + size\n";
    for (text, message) in [
        (file("tl.store(y + rows(MODE), 0)") + helper, "and 100 is not"),
        (file("tl.store(y, tl.laod(x))"), "did you mean `load`?"),
        (file("for i in range(n):\n    break"), "`break` is not supported"),
    ] {
        Folder::new().with("k.py", text).run("check .").exits(1).says(message);
    }
}

#[test]
fn an_error_in_an_imported_module_is_reported_once_in_its_own_file() {
    let importing = KERNEL.replace("helpers.math", ".math");
    let folder = Folder::new()
        .with("pkg/__init__.py", "")
        .with("pkg/math.py", HELPER.replace("* b", "* c"))
        .with("pkg/one.py", &importing)
        .with("pkg/two.py", &importing);
    folder
        .run("check pkg -q")
        .exits(1)
        .says("pkg/math.py:5:5")
        .says(": 1 error");
    let found = records(&folder.run("check pkg -q --format json"));
    assert_eq!(
        [&found[0]["file"], &found[0]["location"]["file"]],
        ["pkg/one.py", "pkg/math.py"]
    );
}

#[test]
fn a_launch_elsewhere_in_the_package_gives_the_arguments() {
    let launching =
        |module, mode| format!("from {module} import k\ndef go(x, y):\n    k[(1,)](x, y, 8, MODE={mode})\n");
    let folder = Folder::new()
        .with("pkg/__init__.py", "")
        .with("pkg/ops/__init__.py", "from .picky import k")
        .with("pkg/ops/picky.py", file(PICKY))
        .with("pkg/namesake.py", file(COPY))
        .with("pkg/a_user.py", launching(".namesake", 1));
    folder
        .run("check pkg/ops")
        .exits(0)
        .says("0 kernels checked, 1 skipped");
    let folder = folder.with("pkg/model.py", launching("pkg.ops", 77));
    folder.run("check pkg/ops").exits(0).says("1 kernel checked, 0 skipped");
    folder.run("compile pkg/ops/picky.py").exits(0);
    let folder = folder.with("pkg/model.py", launching("pkg.ops", 78));
    folder.run("check pkg/ops").exits(1).says("static-assertion-failed");
}

#[test]
fn a_recording_comes_before_a_launch() {
    let source =
        json!({"kernel": "k", "signature": {"x": "*fp16", "y": "*fp16", "n": "i32"}, "constants": {"MODE": 77}});
    let launch = json!({"grid": [1], "args": [{"buffer": "x"}, {"buffer": "x"}, 8], "buffers": {"x": {"dtype": "f16", "len": 8}}});
    let folder = Folder::new()
        .with("src/k.py", file(PICKY) + "k[(1,)](x, y, 8, MODE=1)\n")
        .with("kept/k-1/kernel.py", file(PICKY))
        .with("kept/k-1/source.json", source.to_string())
        .with("kept/k-1/launch.json", launch.to_string())
        .with(
            "kept/k-1/recording.json",
            r#"{"version": 1, "launches": 3, "has_tensors": false}"#,
        );
    folder.run("check src").exits(1);
    folder
        .run("check src kept")
        .exits(0)
        .says("2 kernels checked, 0 skipped");
    let folder = folder.with("pyproject.toml", "[tool.tilescope]\nrecordings = ['kept']");
    folder.run("check src").exits(0).says("1 kernel checked, 0 skipped");
}

#[test]
fn an_error_of_a_later_config_is_found_unless_the_config_may_be_pruned() {
    let tuned = |more: &str| {
        let tuner = format!("@triton.autotune([triton.Config({{'MODE': size}}) for size in (64, 96)], key=[]{more})");
        file("tl.store(y + tl.arange(0, MODE), 0)").replace("@triton.jit", &format!("{tuner}\n@triton.jit"))
    };
    let ran = Folder::new().with("k.py", tuned("")).run("check k.py").exits(1);
    ran.says("and 96 is not").says("with the autotune config MODE=96");
    let pruned = tuned(", prune_configs_by={'early_config_prune': prune}");
    Folder::new().with("k.py", pruned).run("check k.py").exits(0);
}

#[test]
fn a_verdict_on_guessed_sizes_is_only_a_remark() {
    let body = "at = tl.arange(0, MODE // 64)[:, None] * 2 + tl.arange(0, 2)[None, :]\na = tl.load(x + at)\n\
                tl.store(y, tl.sum(tl.dot(a, tl.trans(a))))";
    let folder = Folder::new().with("k.py", file(body));
    let ran = folder
        .run("check k.py --deny warnings --allow dot-fma-fallback")
        .exits(0);
    ran.says("remark[triton-rejects]").says("guessed sizes: supply MODE");
    let folder = folder.with(
        "pyproject.toml",
        "[tool.tilescope.kernels.k]\nconstants = { MODE = 1024 }",
    );
    folder.run("check k.py").exits(0).says("warning[triton-rejects]");
}

#[test]
fn kernels_that_share_a_name_are_told_apart_by_their_lines() {
    let folder = Folder::new().with("k.py", file(COPY) + &kernel("k", "no_such_name"));
    let found = records(
        &folder
            .run("check k.py -q --format json")
            .exits(1)
            .says("2 kernels checked"),
    );
    assert_eq!(found[0]["kernel"], "k@9");
    folder.run("compile k.py --kernel k@5").exits(0);
}

#[test]
fn a_project_within_a_repository_has_its_own_settings() {
    let folder = Folder::new()
        .with(
            "strict/pyproject.toml",
            "[tool.tilescope]\ndeny = ['warnings']\nexclude = ['old.py']",
        )
        .with("strict/k.py", file(ROWS))
        .with("strict/old.py", file(ROWS))
        .with("lax/k.py", file(ROWS));
    folder.run("check . -q").exits(1).says("1 error, 1 warning");
}

#[test]
fn sarif_validates_against_its_schema() {
    let (Some(tools), Some(schema)) = (
        env::var_os("TILESCOPE_CHECK_TOOLS"),
        env::var_os("TILESCOPE_SARIF_SCHEMA"),
    ) else {
        return eprintln!("skipped: TILESCOPE_CHECK_TOOLS or TILESCOPE_SARIF_SCHEMA is not set");
    };
    let folder = Folder::new()
        .with(
            "a b.py",
            file(ROWS) + &kernel("picky", PICKY) + &kernel("wrong", "no_such_name"),
        )
        .with("broken.ipynb", "{\"cells\": 'triton.jit'}");
    let sarif = folder.run("check . --format sarif").exits(1).stdout;
    let folder = folder.with("found.sarif", sarif);
    let mut validator = Command::new(Path::new(&tools).join("check-jsonschema"));
    validator.arg("--schemafile").arg(schema).arg("found.sarif");
    // One of the schema's patterns has a bare `]`, which JavaScript's Unicode mode refuses.
    validator.args(["--regex-variant", "nonunicode"]);
    Ran::of(validator.current_dir(&folder.0)).exits(0);
}

#[test]
fn pre_commit_runs_the_hook_from_a_clone() {
    let Some(tools) = env::var_os("TILESCOPE_CHECK_TOOLS") else {
        return eprintln!("skipped: TILESCOPE_CHECK_TOOLS is not set");
    };
    let folder = Folder::new()
        .with(
            "clone/.pre-commit-hooks.yaml",
            include_str!("../../../.pre-commit-hooks.yaml"),
        )
        .with("work/k.py", file("no_such_name"));
    let binary_folder = Path::new(env!("CARGO_BIN_EXE_tilescope")).parent().unwrap();
    let inherited = env::var_os("PATH").unwrap();
    let path = [binary_folder.into(), tools.into()]
        .into_iter()
        .chain(env::split_paths(&inherited));
    let path = env::join_paths(path).unwrap();
    let run = |folder: &Folder, within: &str, line: &str| {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(folder.0.path().join(within));
        Ran::of(
            command
                .env("PATH", &path)
                .env("PRE_COMMIT_HOME", folder.0.path().join("home")),
        )
    };
    for repository in ["clone", "work"] {
        for line in [
            "git init",
            "git add .",
            "git -c user.name=test -c user.email=test@example.com commit -m first",
        ] {
            run(&folder, repository, line).exits(0);
        }
    }
    let hook = "pre-commit try-repo ../clone tilescope --all-files";
    let failed = run(&folder, "work", hook).exits(1).stdout;
    assert!(failed.contains("`no_such_name` is not defined"), "{failed}");
    run(&folder.with("work/k.py", file(COPY)), "work", hook).exits(0);
}
