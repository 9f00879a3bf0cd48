//! Triton's shared memory, and whether it fits.

use serde::Deserialize;
use tilescope_core::{Change, Compilation, Options, Severity, Target, compile, triton_build};

use super::{options, specialise, with_code};

const KERNELS: &str = include_str!("../../../conformance/tools/triton_model/kernels.py");
/// Written by `conformance/tools/triton_model` with `--record`.
const RECORDED: &str = include_str!("../data/triton-builds.jsonl");
const FORTY_CONFIGS: &str = include_str!("../data/real-files/forty-configs.py");

#[derive(Deserialize)]
struct Record {
    options: Options,
    shared_bytes: u32,
    splits: Vec<String>,
    is_pipelined: bool,
}

#[test]
fn the_model_gives_what_triton_did_but_for_the_known_misses() {
    let mut misses = String::new();
    for (line, text) in (1..).zip(RECORDED.lines()) {
        let record: Record = serde_json::from_str(text).unwrap();
        let build = triton_build(KERNELS, &record.options).unwrap().unwrap();
        let split = |warps: Option<[u32; 2]>| warps.map_or("tcgen05".into(), |[m, n]| format!("{m}x{n}"));
        let mut splits: Vec<String> = build.dots.iter().map(|dot| split(dot.warps)).collect();
        splits.sort();
        splits.dedup();
        let is_pipelined = build.accesses.iter().any(|access| access.trips_ahead > 0);

        let ours = (build.shared_bytes, splits, is_pipelined);
        let theirs = (record.shared_bytes, record.splits, record.is_pipelined);
        if ours != theirs {
            let kernel = record.options.python.specialization.kernel.unwrap();
            misses += &format!("line {line}, {kernel}: Triton {theirs:?}, the model {ours:?}\n");
        }
    }
    assert!(RECORDED.lines().count() > 100);
    insta::assert_snapshot!(misses);
}

fn matmul(target: Target, [m, n, k]: [i64; 3], warps: u32, stages: u32) -> Compilation {
    let mut options = options(target, Some(warps), Some(stages));
    specialise(
        &mut options,
        &["a", "b", "c"],
        "fp16",
        &[("BM", m), ("BN", n), ("BK", k)],
    );
    compile(FORTY_CONFIGS, &options)
}

fn has_no_warning_of_memory(compilation: &Compilation) -> bool {
    let mut problems = compilation
        .diagnostics
        .iter()
        .filter(|said| said.severity != Severity::Remark);
    problems.all(|said| said.code == "register-spill")
}

#[test]
fn what_only_triton_cannot_fit_is_warned_of_with_the_nearest_that_it_can() {
    let compilation = matmul(Target::Gfx942, [128, 128, 128], 8, 3);
    let build = compilation.triton.as_ref().unwrap();
    assert_eq!((build.shared_bytes, build.fits), (131_072, false));
    assert!(compilation.kernel.is_some());

    let [warning] = with_code(&compilation.diagnostics, "triton-out-of-resources")[..] else {
        panic!()
    };
    assert!(
        warning
            .message
            .ends_with("shared memory, Required: 131072, Hardware limit: 65536")
    );
    assert!(
        warning
            .labels
            .iter()
            .all(|label| label.message.starts_with("2 buffers of 32768 B"))
    );
    assert_eq!(warning.labels.len(), 2);
    assert!(
        warning
            .notes
            .iter()
            .any(|note| note.ends_with("num_stages=2 (65536 B); BK=64 (65536 B)"))
    );
    assert_eq!(warning.fixes[0].change, Change::NumStages(2));
}

#[test]
fn our_own_extra_slot_is_no_warning_where_triton_fits() {
    let compilation = matmul(Target::Sm89, [128, 128, 64], 4, 4);
    assert_eq!(compilation.triton.as_ref().unwrap().shared_bytes, 98_304);
    assert!(has_no_warning_of_memory(&compilation), "{:?}", compilation.diagnostics);

    let source = include_str!("../data/real-files/stages-fit-differs.py");
    let diagnostics = compile(source, &options(Target::Sm86, None, None)).diagnostics;
    let [remark] = with_code(&diagnostics, "shared-memory-limit")[..] else {
        panic!("{diagnostics:?}")
    };
    assert!(remark.severity == Severity::Remark && remark.message.contains("Tilescope's build"));
    assert!(
        remark
            .notes
            .iter()
            .any(|note| note.ends_with("takes 99328 B of shared memory and fits"))
    );
}

#[test]
fn operands_that_fit_only_in_turn_compile_as_in_triton() {
    let compilation = matmul(Target::Gfx942, [64, 256, 128], 8, 1);
    assert_eq!(compilation.triton.as_ref().unwrap().shared_bytes, 65_536);
    assert!(
        compilation.kernel.is_some() && has_no_warning_of_memory(&compilation),
        "{:?}",
        compilation.diagnostics
    );
}

#[test]
fn tritons_figures_are_there_when_our_own_build_does_not_fit() {
    let compilation = matmul(Target::Sm90, [128, 256, 512], 8, 2);
    assert!(compilation.kernel.is_none());
    assert_eq!(compilation.triton.unwrap().shared_bytes, 786_432);
}

#[test]
fn every_remark_on_a_build_says_whose_it_is() {
    let diagnostics = matmul(Target::Sm80, [128, 128, 64], 4, 3).diagnostics;
    for (code, of_triton) in [
        ("shared-memory", "takes 65536 B of shared memory and fits"),
        ("dot-matrix-unit", "on 2x2 warps"),
        ("loop-pipelined", "has 3 trips of this loop in flight"),
        ("vector-access", "moves 16 B at a time here"),
    ] {
        let remark = with_code(&diagnostics, code)[0];
        assert!(
            remark.fields.contains(&("whose".into(), "tilescope".into())),
            "{remark:?}"
        );
        assert!(remark.notes.iter().any(|note| note.ends_with(of_triton)), "{remark:?}");
    }
}
