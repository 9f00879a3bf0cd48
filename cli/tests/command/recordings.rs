//! Recordings of each released format open whole.

use std::process::Command;

use crate::Ran;

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings");

fn run(line: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
    Ran::of(command.current_dir(RECORDINGS).args(line.split_whitespace()))
}

#[test]
fn format_1_replays_from_its_ir_and_its_python() {
    for folder in ["fused-cd145833", "pair-9ebcd374"] {
        for kernel in [folder.to_owned(), format!("{folder}/kernel.py")] {
            let report = run(&format!("run {kernel} --device interpreter --json"))
                .exits(0)
                .json();
            assert_eq!(report["replay"]["agrees"], true, "{kernel}");
        }
    }
}

#[test]
fn format_1_gives_tritons_figures() {
    let built = run("compile fused-cd145833 --emit json").exits(0).json();
    assert_eq!(built["triton"]["source"], "recorded");
    assert_eq!(built["triton"]["registers"], 32);
    run("check .").exits(0).says("2 kernels checked, 0 skipped");
}
