//! The conformance suites, or a share of those that are too long to run on every commit.

mod amd_cases;
mod amd_limits;
mod amd_text;
mod attention;
mod banks;
mod blackwell;
mod case_headers;
mod edges;
mod emulator;
mod faults;
mod fragments;
mod ptx_text;
mod random_numbers;
mod ttgir;

use tilescope_conformance::{
    Assemblers, Case, Check, Tally, bench, corpus, hopper, other_spellings, random_case, run_all,
};
use tilescope_core::Target;

const RANDOM_KERNELS: u64 = 100;

/// Kernels that store to ragged rows, reduce to them, load from a producer's ring, refill one warp's ring, and
/// have a long sum in a loop.
const TELLING_SEEDS: [u64; 5] = [113, 204, 42, 4229, 8767];

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

fn run<'a>(work: impl Iterator<Item = (Case, Vec<Check<'a>>)> + Send) -> Tally {
    run_all(work, std::thread::available_parallelism().map_or(1, usize::from))
}

/// A case's one target in CI. It follows from the name alone, so a failure belongs to the commit that caused it.
fn target_of(case: &Case) -> Target {
    let targets: Vec<Target> = Target::all().collect();
    let checksum: usize = case.name.bytes().map(usize::from).sum();
    targets[checksum % targets.len()]
}

#[test]
fn the_interpreter_matches_every_recorded_output_in_every_spelling() {
    let cases = corpus()
        .into_iter()
        .flat_map(|case| other_spellings(&case).into_iter().chain([case]));
    run(cases.map(|case| (case, vec![Check::Interpreter]))).assert_clean();
}

#[test]
fn each_corpus_case_assembles_and_matches_on_one_of_the_targets() {
    let assemblers = Assemblers::from_environment();
    let with_check = |case: Case| {
        let check = Check::Compiler(target_of(&case), &assemblers);
        (case, vec![check])
    };
    run(corpus().into_iter().map(with_check)).assert_clean();
}

#[test]
fn the_benchmarks_assemble_and_match_the_interpreter() {
    let assemblers = Assemblers::from_environment();
    let checks = ["sm_80", "sm_90", "gfx942"].map(|name| Check::Compiler(target(name), &assemblers));
    let tally = run(bench().into_iter().map(|case| (case, checks.to_vec())));
    tally.assert_clean();
    assert_eq!(tally.passed, 21 * checks.len());
}

#[test]
fn the_hopper_benchmarks_use_tma_and_match_the_interpreter() {
    let cases = hopper();
    assert_eq!(cases.len(), 8);
    for case in &cases {
        let asm = case.compile(Target::Sm90).unwrap().asm.text;
        assert!(asm.contains("cp.async.bulk.tensor"), "{}", case.name);
        if case.name == "attention-d128-tma-specialized" {
            // One wait in the loop serves both of its dots, so the other comes after the loop's branch.
            let after_last_dot = asm.rsplit_once("wgmma.mma_async").unwrap().1;
            assert!(after_last_dot.find("bra.uni") < after_last_dot.find("wgmma.wait_group"));
        }
    }
    let assemblers = Assemblers::from_environment();
    let checks = vec![Check::Compiler(Target::Sm90, &assemblers)];
    run(cases.into_iter().map(|case| (case, checks.clone()))).assert_clean();
}

/// The version of PTX that a kernel states follows from its instructions, and most are newer than sm_75.
#[test]
fn random_kernels_assemble_for_the_oldest_target() {
    let assemblers = Assemblers::from_environment();
    let checks = vec![Check::Compiler(Target::Sm75, &assemblers)];
    run((0..RANDOM_KERNELS).map(|seed| (random_case(seed), checks.clone()))).assert_clean();
}

#[test]
fn random_kernels_match_the_interpreter_on_every_target() {
    let none = Assemblers::default();
    let checks: Vec<_> = Target::all().map(|target| Check::Compiler(target, &none)).collect();
    let seeds = (0..RANDOM_KERNELS).chain(TELLING_SEEDS);
    run(seeds.map(|seed| (random_case(seed), checks.clone()))).assert_clean();
}

#[test]
fn shrinking_keeps_a_kernel_valid_and_the_failure_in_it() {
    let seeds = (0..RANDOM_KERNELS).filter(|&seed| random_case(seed).source.contains("tt.scan"));
    let mut before = 0;
    let mut after = 0;
    for seed in seeds {
        let small = tilescope_conformance::shrink(seed, |case| case.source.contains("tt.scan"));
        assert!(small.source.contains("tt.scan"));
        small.interpret().unwrap();
        (before, after) = (before + random_case(seed).source.len(), after + small.source.len());
    }
    assert!(after * 2 < before, "{before} bytes became {after}");
}
