//! Triton's own TritonGPU IR, which must compile as it is written to the same results and the same shared bytes.

use std::path::Path;

use tilescope_conformance::{Assemblers, Case, Check, as_ttgir, bench, corpus, hopper, path_from_environment};
use tilescope_core::Target;

use crate::run;

const TARGETS: [Target; 6] = [
    Target::Sm80,
    Target::Sm90,
    Target::Sm100,
    Target::Gfx942,
    Target::Gfx950,
    Target::Gfx1201,
];

/// One kernel of each kind. `tilescope-conformance ttgir` runs them all.
const SHARE: [&str; 7] = [
    "ops-softmax-8fd3",
    "ops-transpose-948a",
    "ops-scan_columns-025a",
    "ops-matmul-8984",
    "matmul-f16",
    "attention-d64",
    "matmul-f16-tma-short-k",
];

fn follows_the_triton_of(variable: &str) {
    let Some(python) = path_from_environment(variable, "that Triton's .ttgir") else {
        return;
    };
    let with_record = |case: Case| match case.recorded {
        Some(_) => case,
        None => case.with_interpreted_record().unwrap(),
    };
    let all = [corpus(), bench(), hopper()].into_iter().flatten();
    let cases: Vec<Case> = all
        .filter(|case| SHARE.contains(&&*case.name))
        .map(with_record)
        .collect();
    assert_eq!(cases.len(), SHARE.len());

    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ttgir");
    let assemblers = Assemblers::default();
    for target in TARGETS {
        let followed = as_ttgir(&cases, target, &python, &cache).unwrap();
        // Triton 3.6 cannot compile the attention kernel for RDNA.
        let refused = usize::from(target == Target::Gfx1201);
        assert!(
            followed.len() + refused >= cases.len(),
            "Triton refuses some for {target}"
        );
        let with_checks = |(case, bytes): (Case, u32)| {
            let mut checks = vec![Check::SharedBytes(target, bytes)];
            if bytes <= target.shared_limit() {
                checks.push(Check::Compiler(target, &assemblers));
            }
            (case, checks)
        };
        run(followed.into_iter().map(with_checks)).assert_clean();
    }
}

#[test]
fn triton_3_9_is_followed_on_six_targets() {
    follows_the_triton_of("TILESCOPE_PYTHON");
}

#[test]
fn triton_3_6_is_followed_on_six_targets() {
    follows_the_triton_of("TILESCOPE_PYTHON_3_6");
}
