use crate::{Folder, MATMUL, SCALE, broken};

#[test]
fn an_error_is_shown_in_its_line() {
    let ran = Folder::new()
        .with("broken.ttir", broken())
        .run("check broken.ttir")
        .exits(1);
    assert!(ran.stderr.starts_with("error["), "{}", ran.stderr);
    ran.says("--> broken.ttir:13:35")
        .says("13 |     %scaled = arith.mulf %values, %nothing")
        .says(" ^^^^^^^^\n");
}

#[test]
fn every_file_is_checked_whatever_became_of_the_others() {
    let folder = Folder::new().with("broken.ttir", broken());
    folder
        .run("check absent.ttir broken.ttir scale.ttir")
        .exits(1)
        .says("absent.ttir: No such file")
        .says("broken.ttir:13");
}

#[test]
fn deny_makes_a_code_an_error() {
    let folder = Folder::new().with("matmul.ttir", MATMUL);
    folder
        .run("check matmul.ttir --num-warps 8 --deny dot-fma-fallback")
        .exits(0)
        .says("remark[dot-matrix-unit]");
    folder
        .run("check matmul.ttir --num-warps 8 --deny dot-matrix-unit")
        .exits(1)
        .says("error[dot-matrix-unit]");
    let too_deep = "check matmul.ttir --num-warps 8 --num-stages 8";
    folder
        .run(too_deep)
        .exits(0)
        .says("warning[shared-memory-limit]")
        .says("--num-stages ");
    folder
        .run(&format!("{too_deep} --deny warnings"))
        .exits(1)
        .says("error[shared-memory-limit]");
    assert!(
        !folder
            .run("check matmul.ttir --num-warps 8 --quiet")
            .exits(0)
            .stderr
            .contains("remark")
    );
}

#[test]
fn expectations_are_verified_part_by_part() {
    let expecting = broken().replace("    %scaled =", "    // expected-error @+1 {{nothing}}\n    %scaled =");
    let folder = Folder::new()
        .with("met.ttir", format!("{SCALE}// -----\n{expecting}"))
        .with("unmet.ttir", format!("{SCALE}// -----\n{}", broken()));
    assert_eq!(
        folder
            .run("check met.ttir --split-input-file --verify-diagnostics")
            .exits(0)
            .stderr,
        ""
    );
    folder
        .run("check unmet.ttir --split-input-file --verify-diagnostics")
        .exits(1)
        .says("unmet.ttir:33:");
}

#[test]
fn explain_prints_one_code_or_lists_all() {
    let folder = Folder::new();
    let summary = tilescope_core::explain("narrow-access").unwrap().summary;
    assert!(
        folder
            .run("explain narrow-access")
            .exits(0)
            .stdout
            .starts_with(&format!("narrow-access\n\n{summary}"))
    );
    assert_eq!(
        folder.run("explain").exits(0).stdout.lines().count(),
        tilescope_core::explanations().count()
    );
}
