//! The rewrites that attention gets, at the arguments and the grids that they could get wrong.

use serde_json::json;
use tilescope_conformance::{Assemblers, Case, Check, Tolerance, bench};
use tilescope_core::{Scalar, Target};
use tilescope_protocol::{Arg, Bytes, Launch, Number};

use crate::run;

const GROWING: &str = include_str!("../../../compiler-core/tests/passes/program-order/growing.mlir");
const DELAYED: &str = include_str!("../../../compiler-core/tests/passes/pipeline/wgmma-delayed.mlir");

fn says(case: &Case, text: &str) -> bool {
    let diagnostics = case.compilation(Target::Sm90).diagnostics;
    diagnostics.iter().any(|found| format!("{found:?}").contains(text))
}

fn assert_match(cases: Vec<Case>) {
    let none = Assemblers::default();
    let checks = vec![Check::Compiler(Target::Sm90, &none)];
    let count = cases.len();
    let tally = run(cases.into_iter().map(|case| (case, checks.clone())));
    tally.assert_clean();
    assert_eq!(tally.passed, count);
}

fn case_of(source: &str, launch: serde_json::Value, tolerance: Tolerance) -> Case {
    let name = launch.to_string();
    Case::new(name.clone(), source.into(), Launch::parse(&name).unwrap(), tolerance)
}

#[test]
fn a_scale_of_any_sign_gives_the_interpreters_softmax() {
    let attention = bench().into_iter().find(|case| case.name == "attention-d64").unwrap();
    assert!(says(&attention, "before a positive scale") && says(&attention, "its own part of this sum"));
    // With the maximum of the unscaled scores, the first would overflow.
    let cases = [-4.0, 0.0, 4.0].map(|scale| {
        let mut case = attention.clone();
        case.launch.grid = [1, 1, 1];
        *case.launch.args.last_mut().unwrap() = Arg::Number(Number::Float(scale));
        case
    });
    assert_match(cases.into());
}

/// Six tiles of f16s below `bound`, whose sums are exact in any order.
fn whole_numbers(bound: u64) -> Bytes {
    let element = |at: u64| Scalar::F16.encode((at * at / 7 % bound) as f64) as u16;
    Bytes((0..6 * 4096).flat_map(|at| element(at).to_le_bytes()).collect())
}

#[test]
fn a_delayed_dot_adds_each_trips_product_once() {
    let mut cases = Vec::new();
    for (stages, trips) in [(3, 0), (3, 1), (3, 2), (3, 5), (4, 0), (4, 1), (4, 6)] {
        let tiles = json!({"dtype": "f16", "len": 6 * 4096});
        let launch = json!({
            "grid": [1],
            "num_stages": stages,
            "args": [{"buffer": "a"}, {"buffer": "b"}, {"buffer": "c"}, trips],
            "buffers": {"a": tiles, "b": tiles, "c": {"dtype": "f32", "len": 4096, "init": "normal"}},
        });
        let mut case = case_of(DELAYED, launch, Tolerance::Exact);
        case.data
            .extend([("a".into(), whole_numbers(3)), ("b".into(), whole_numbers(5))]);
        cases.push(case);
    }
    assert!(cases.iter().all(|case| says(case, "this dot is put off")));
    assert_match(cases);
}

#[test]
fn each_program_runs_once_in_the_new_order() {
    let shrinking = GROWING.replace("%first to %x", "%x to %step");
    let mut cases = Vec::new();
    // Whole groups of rows, a last group that is short, and rows that are longer than a group.
    for [columns, rows] in [[1, 1], [7, 3], [128, 8], [100, 7], [513, 2]] {
        let launch = json!({
            "grid": [columns, rows],
            "num_warps": 1,
            "args": [{"buffer": "out"}],
            "buffers": {"out": {"dtype": "f32", "len": columns * rows}},
        });
        cases.extend([GROWING, &shrinking].map(|source| case_of(source, launch.clone(), Tolerance::Exact)));
    }
    assert!(says(&cases[0], "gets longer") && says(&cases[1], "gets shorter"));

    let persistent = shrinking.replace("constant 16 : i32", "constant 132 : i32");
    assert!(!says(
        &cases[0].with_source("persistent".into(), persistent),
        "longest-first"
    ));
    let counts_in_order = "%ticket = tt.atomic_rmw fadd, acq_rel, gpu, %at, %gain : (!tt.ptr<f32>, f32) -> f32";
    let with_atomic = GROWING.replace("tt.store %at, %new : !tt.ptr<f32>", counts_in_order);
    let with_atomic = cases[0].with_source("atomic".into(), with_atomic);
    assert!(with_atomic.compile(Target::Sm90).is_ok() && !says(&with_atomic, "longest-first"));
    assert_match(cases);
}
