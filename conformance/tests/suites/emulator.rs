//! The PTX emulator on Triton's code, so that it cannot share a mistake with our compiler.

mod asynchronous;

use std::path::Path;

use tilescope_conformance::{Case, Check, TritonKernel, bench, compile_with_triton, corpus, hopper};

use crate::{run, target};

fn with_triton<'c>(cases: &'c [Case], name: &str, test: &str) -> Vec<(&'c Case, TritonKernel)> {
    compile_with_triton(
        cases,
        target(name),
        &Path::new(env!("CARGO_TARGET_TMPDIR")).join("triton").join(test),
    )
    .unwrap()
}

#[test]
fn tritons_ptx_gives_the_recorded_outputs() {
    let mut cases = corpus();
    cases.retain(|case| case.name.starts_with("ops-"));
    let dots: Vec<_> = cases
        .iter()
        .filter(|case| case.source.contains("tt.dot"))
        .cloned()
        .collect();
    for (name, cases) in [("sm_90", &cases), ("sm_89", &dots)] {
        let compiled = with_triton(cases, name, "ops");
        run(compiled
            .iter()
            .map(|(case, kernel)| ((*case).clone(), vec![Check::Triton(target(name), kernel)])))
        .assert_clean();
    }
}

#[test]
fn tritons_specialised_matmul_matches_the_interpreter() {
    let mut cases = hopper();
    cases.retain(|case| case.name == "matmul-bf16-tma-specialized");
    for (case, kernel) in with_triton(&cases, "sm_90", "hopper") {
        assert!(kernel.assembly.asm.contains("setmaxnreg"));
        assert_eq!(case.check(&[Check::Triton(target("sm_90"), &kernel)]), [Ok(())]);
    }
}

#[test]
fn deleting_what_tritons_pipeline_needs_is_reported() {
    let mut cases = bench();
    cases.retain(|case| case.name == "attention-d64");
    for (case, mut kernel) in with_triton(&cases, "sm_90", "deletions") {
        case.compare(&kernel.emulate().unwrap(), &case.interpret().unwrap())
            .unwrap();
        let whole = kernel.assembly.asm.clone();
        for (deleted, complaint) in [
            ("cp.async.wait_group", "missing-wait"),
            ("cp.async.commit_group", "missing-wait"),
            ("wgmma.wait_group", "missing-wait"),
            ("wgmma.commit_group", "missing-wait"),
            ("wgmma.fence", "hazard"),
            ("fence.proxy.async", "hazard"),
            ("bar.sync", "shared-memory-race"),
        ] {
            kernel.assembly.asm = whole
                .lines()
                .filter(|line| !line.trim().starts_with(deleted))
                .collect::<Vec<_>>()
                .join("\n");
            let failure = kernel.emulate().map(drop).expect_err(deleted);
            assert!(failure.starts_with(complaint), "without {deleted}: {failure}");
        }
    }
}
