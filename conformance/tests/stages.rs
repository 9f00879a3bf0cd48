//! The IR that the compiler shows must read back, and still mean what the source did.

use std::collections::HashSet;

use tilescope_conformance::{Assemblers, Case, Check, corpus, random_case, run_all};
use tilescope_core::{Options, Stage, Target, compile};

const TARGETS: [Target; 3] = [Target::Sm80, Target::Sm90, Target::Gfx942];

fn all_targets(case: &Case) -> Vec<Target> {
    // Only its dots are sm_100's own.
    let blackwell = case.source.contains("tt.dot").then_some(Target::Sm100);
    TARGETS.into_iter().chain(blackwell).collect()
}

/// It follows from the name alone, so a failure belongs to the commit that caused it.
fn one_target(case: &Case) -> Vec<Target> {
    let targets = all_targets(case);
    let checksum: usize = case.name.bytes().map(usize::from).sum();
    vec![targets[checksum % targets.len()]]
}

fn generated() -> impl Iterator<Item = Case> + Send {
    (0..60).map(|seed| random_case(seed).with_interpreted_record().unwrap())
}

/// The stages of tile IR, less those that a pass left as it found them.
fn stages(case: &Case, target: Target) -> Vec<Stage> {
    let mut options = Options::default();
    options.target = Some(target);
    options.num_warps = case.launch.num_warps;
    options.num_stages = case.launch.num_stages;
    options.keep_stages = true;
    let mut stages = compile(&case.source, &options).stages;
    stages.retain(|stage| stage.reads_back);
    assert_eq!(
        stages.last().map(|stage| stage.name.as_str()),
        Some("program-order"),
        "{} on {target}",
        case.name
    );
    stages.dedup_by(|later, earlier| later.ir.text == earlier.ir.text);
    stages
}

/// Interprets and compiles each stage. Those with layouts, which are compiled as they are written, are emulated too.
fn check_stages(cases: impl Iterator<Item = Case> + Send, targets_of: fn(&Case) -> Vec<Target>) {
    let none = Assemblers::default();
    let work = cases.flat_map(|case| {
        let mut interpreted = HashSet::new();
        let mut work = Vec::new();
        for target in targets_of(&case) {
            for Stage { name, ir, .. } in stages(&case, target) {
                let mut checks = Vec::from_iter(interpreted.insert(ir.text.clone()).then_some(Check::Interpreter));
                let has_layouts = [
                    "layouts",
                    "operands",
                    "pipeline",
                    "tensor-memory",
                    "unroll",
                    "program-order",
                ]
                .contains(&name.as_str());
                checks.push(if has_layouts {
                    Check::Compiler(target, &none)
                } else {
                    Check::Compiles(target)
                });
                let name = format!("{} for {target} after {name},", case.name);
                let mut staged = case.with_source(name, ir.text);
                if staged.source.contains("ttg.num-warps") {
                    // The module has its own number of warps, which specialisation may have changed.
                    staged.launch.num_warps = None;
                }
                work.push((staged, checks));
            }
        }
        work
    });
    let tally = run_all(work, std::thread::available_parallelism().map_or(1, usize::from));
    println!("{} checks of printed stages passed", tally.passed);
    tally.assert_clean();
}

#[test]
fn each_stage_of_the_corpus_reads_back_and_gives_the_recorded_results() {
    check_stages(corpus().into_iter(), one_target);
}

#[test]
fn each_stage_of_a_generated_kernel_reads_back_and_gives_its_results() {
    check_stages(generated(), one_target);
}

#[test]
#[ignore = "takes every kernel on every target, as `scripts/test exhaustive` does"]
fn each_stage_reads_back_on_every_target() {
    check_stages(corpus().into_iter().chain(generated()), all_targets);
}
