//! Snapshots of each pass. A folder of `passes/` is named for a pass, and each IR file in it has beside it a snapshot of
//! what that pass leaves. A file may start with `// options: target=sm_80 num_warps=1`.
//!
//! `INSTA_UPDATE=always` rewrites the snapshots, and the diff then shows what changed.

mod options;

use std::{fs, path::Path};

use tilescope_core::{Options, compile};

fn pass_names() -> Vec<String> {
    let mut options = Options::default();
    options.keep_stages = true;
    compile("tt.func public @f() {\n  tt.return\n}", &options)
        .stages
        .into_iter()
        .map(|stage| stage.name)
        .collect()
}

fn check(pass: &str, file: &Path) {
    let source = fs::read_to_string(file).unwrap();
    let mut options = options::of(&source);
    options.keep_stages = true;
    let compilation = compile(&source, &options);
    assert!(
        compilation.kernel.is_some(),
        "{}: {:?}",
        file.display(),
        compilation.diagnostics
    );

    let at = compilation.stages.iter().position(|stage| stage.name == pass).unwrap();
    let after = &compilation.stages[at].ir.text;
    let before = compilation.stages[..at].last().map_or(&source, |stage| &stage.ir.text);
    assert_ne!(before, after, "{} gives its pass nothing to do", file.display());
    let name = file.file_stem().unwrap().to_str().unwrap();
    let folder = file.parent().unwrap();
    insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, after);
    });
}

#[test]
fn each_pass_leaves_what_its_snapshots_show() {
    for pass in pass_names() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes").join(&pass);
        let entries = fs::read_dir(&folder).unwrap_or_else(|_| panic!("the `{pass}` pass has no snapshots"));
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| file.extension().is_some_and(|ending| ending == "mlir"));
        assert!(!files.is_empty(), "the `{pass}` pass has no snapshots");
        files.iter().for_each(|file| check(&pass, file));
    }
}
