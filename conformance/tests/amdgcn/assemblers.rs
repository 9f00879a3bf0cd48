//! Our AMDGCN is text that both LLVM 22 and Triton's own, later, LLVM accept.

use std::process::Command;

use serde_json::json;
use tilescope_conformance::{Case, bench, corpus, random_case, repository_path};
use tilescope_core::Kernel;

use crate::{TARGETS, filter, tool};

/// For the instructions that the corpus lacks.
const RANDOM_KERNELS: u64 = 20;

/// What Triton's assembler says of each kernel that it refuses.
fn tritons_refusals(kernels: &[(&str, Kernel)]) -> Vec<String> {
    let Some(python) = tool("TILESCOPE_PYTHON") else {
        return Vec::new();
    };
    let job = |(name, kernel): &(&str, Kernel)| json!({"name": name, "target": kernel.target, "asm": kernel.asm.text});
    let jobs = json!(kernels.iter().map(job).collect::<Vec<_>>()).to_string();
    let script = repository_path("conformance/tools/triton_assemble.py");
    serde_json::from_str(&filter(Command::new(python).arg(script), &jobs)).unwrap()
}

/// Linking is left to the tests that also run the code, since it takes as long again.
fn assert_both_accept(cases: &[Case], target: &str) {
    let compile = |case: &Case| case.compile(target.parse().unwrap()).expect(&case.name);
    let kernels: Vec<_> = cases.iter().map(|case| (&*case.name, compile(case))).collect();
    assert_eq!(tritons_refusals(&kernels), [""; 0]);
    let Some(llvm) = tool("TILESCOPE_LLVM_BIN") else { return };
    let arguments = [
        "-triple=amdgcn-amd-amdhsa",
        &format!("-mcpu={target}"),
        "-filetype=obj",
        "-o=/dev/null",
    ];
    for (_, kernel) in &kernels {
        filter(Command::new(llvm.join("llvm-mc")).args(arguments), &kernel.asm.text);
    }
}

#[test]
fn the_corpus_assembles_for_every_target_with_llvm_22_and_with_tritons_llvm() {
    let cases: Vec<_> = corpus()
        .into_iter()
        .chain(bench())
        .chain((0..RANDOM_KERNELS).map(random_case))
        .collect();
    std::thread::scope(|scope| {
        for target in TARGETS {
            scope.spawn(|| assert_both_accept(&cases, target));
        }
    });
    println!("{} kernels for each of {} targets", cases.len(), TARGETS.len());
}

#[test]
fn tritons_assembler_does_refuse_a_conversion_in_the_older_spelling() {
    let mut kernel = bench()[0].compile("gfx1100".parse().unwrap()).unwrap();
    kernel.asm.text = kernel.asm.text.replace("s_endpgm", "v_cvt_f16_f32_e64 v0, v1");
    assert_eq!(
        tritons_refusals(&[("older", kernel)]).len(),
        usize::from(tool("TILESCOPE_PYTHON").is_some())
    );
}
