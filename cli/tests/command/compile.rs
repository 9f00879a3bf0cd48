use std::fs::File;

use crate::{Folder, MATMUL, Ran, SCALE_LAUNCH, broken};

#[test]
fn json_has_the_promised_fields() {
    let folder = Folder::new().with("matmul.ttir", MATMUL);
    let json = folder
        .run("compile matmul.ttir --target sm_90 --num-warps 8 --emit json")
        .exits(0)
        .json();
    assert_eq!(
        (json["entry"].as_str(), json["threads"].as_u64()),
        (Some("matmul"), Some(256))
    );
    assert!(json["shared_bytes"].as_u64().unwrap() > 0);

    let dot = &json["dots"][0];
    let line = MATMUL.lines().position(|line| line.contains("tt.dot")).unwrap() + 1;
    let instruction = dot["instruction"].as_str().unwrap();
    assert!(dot["line"] == line && dot["triton"].is_string(), "{dot}");
    assert!(instruction.starts_with("wgmma") && json["asm"].as_str().unwrap().contains(instruction));
    let remark = json["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|remark| remark["code"] == "dot-matrix-unit")
        .unwrap();
    assert!(
        remark["severity"] == "remark" && remark["line"] == line && remark["column"].is_u64(),
        "{remark}"
    );
}

#[test]
fn with_errors_json_has_diagnostics_alone() {
    let folder = Folder::new().with("broken.ttir", broken());
    for (file, line) in [("broken.ttir", 13), ("absent.ttir", 1)] {
        let json = folder.run(&format!("compile {file} --emit json")).exits(1).json();
        assert_eq!(json.as_object().unwrap().len(), 1);
        assert!(
            json["diagnostics"][0]["severity"] == "error" && json["diagnostics"][0]["line"] == line,
            "{json}"
        );
    }
}

#[test]
fn standard_input_compiles_as_a_file_does() {
    let folder = Folder::new();
    let piped = Ran::of(
        folder
            .command("compile -")
            .stdin(File::open(folder.0.path().join("scale.ttir")).unwrap()),
    )
    .exits(0);
    assert!(piped.stdout.contains(".entry scale"));
    assert_eq!(piped.stdout, folder.run("compile scale.ttir").stdout);
}

#[test]
fn an_unknown_stage_lists_those_that_print() {
    let folder = Folder::new();
    let refusal = folder.run("compile scale.ttir --emit ir:nothing").exits(2);
    for stage in refusal
        .stderr
        .trim()
        .split_once("the stages are ")
        .unwrap()
        .1
        .split(", ")
    {
        assert!(
            folder
                .run(&format!("compile scale.ttir --emit ir:{stage}"))
                .exits(0)
                .stdout
                .contains("scale"),
            "{stage}"
        );
    }
}

#[test]
fn a_flag_overrides_the_launch_which_overrides_the_module() {
    let module = crate::SCALE.replace("module {", r#"module attributes {"ttg.num-warps" = 1 : i32} {"#);
    let folder = Folder::new()
        .with("one.ttir", module)
        .with("two.json", SCALE_LAUNCH.replacen('{', r#"{"num_warps": 2,"#, 1));
    let threads = |flags| {
        folder
            .run(&format!("compile one.ttir --emit json {flags}"))
            .exits(0)
            .json()["threads"]
            .clone()
    };
    assert_eq!(
        ["", "--launch two.json", "--launch two.json --num-warps 8"].map(threads),
        [32, 64, 256]
    );
}
