//! The tolerance follows from what a kernel's ops compute, both in `--check` and in the benchmarks' own rule.

use std::process::Command;

use tilescope_conformance::{bench, corpus, repository_path};
use tilescope_core::{Options, Program};

/// The least tolerance of each source, on which the two rules must agree.
fn least_tolerances(sources: &[String]) -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    let mut python = Command::new("python3");
    python.arg(repository_path("bench/tolerance.py"));
    for (number, source) in sources.iter().enumerate() {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, source).unwrap();
        python.arg(path);
    }
    let printed = String::from_utf8(python.output().unwrap().stdout).unwrap();
    assert_eq!(printed.lines().count(), sources.len());
    let agreed = |(source, line): (&String, &str)| {
        let ours = tilescope_simulate::least_tolerance(&Program::parse(source, &Options::default()).unwrap());
        assert_eq!(line.parse(), Ok(ours), "{source}");
        ours
    };
    sources.iter().zip(printed.lines()).map(agreed).collect()
}

/// `op`, on 16 x 16 tiles `%a` of type `operands` and `%c` of type `result`, whose tensor types it calls `A` and `C`.
fn kernel(operands: &str, result: &str, op: &str) -> String {
    let [a, c] = [operands, result].map(|ty| format!("tensor<16x16x{ty}>"));
    let op = op.replace('A', &a).replace('C', &c);
    format!("tt.func public @tf32_truncf(%a: {a}, %c: {c}) {{\n  %f8E_xf32 = {op}\n  tt.return\n}}\n")
}

#[test]
fn only_an_op_that_rounds_loosens_the_tolerance() {
    let dot = |precision| format!("tt.dot %a, %a, %c, inputPrecision = {precision} : A * A -> C");
    let cases = [
        ("f64", "f64", dot("tf32"), 0.0),
        ("f16", "f32", dot("tf32"), 1e-4),
        ("i8", "i32", dot("tf32"), 0.0),
        ("f32", "f32", dot("tf32"), 5e-3),
        ("f32", "f32", dot("tf32x3"), 1e-4),
        ("f32", "f32", dot("ieee") + " // inputPrecision = tf32", 1e-4),
        ("f8E5M2", "f32", dot("ieee"), 5e-3),
        ("f16", "f16", dot("ieee"), 5e-3),
        (
            "f64",
            "f64",
            r#"arith.addf %a, %c : A loc("arith.truncf to f16 in tf32")"#.into(),
            0.0,
        ),
        ("f32", "f32", "math.exp %a : A".into(), 1e-4),
        ("f32", "f64", "arith.extf %a : A to C".into(), 0.0),
        ("f8E5M2", "f32", "tt.fp_to_fp %a : A -> C".into(), 0.0),
        ("f64", "f32", "arith.truncf %a : A to C".into(), 1e-4),
        ("f32", "bf16", "arith.truncf %a : A to C".into(), 5e-3),
        ("f16", "f8E5M2", "tt.fp_to_fp %a, rounding = rtne : A -> C".into(), 5e-3),
    ];
    let sources = cases
        .each_ref()
        .map(|(operands, result, op, _)| kernel(operands, result, op));
    assert_eq!(least_tolerances(&sources), cases.map(|(.., least)| least));
}

#[test]
fn both_rules_agree_on_the_corpus_and_the_benchmarks() {
    let cases = [bench(), corpus()].concat();
    let least = least_tolerances(&cases.iter().map(|case| case.source.clone()).collect::<Vec<_>>());
    let contraction = cases.iter().position(|case| case.name == "contraction-f64").unwrap();
    assert!(cases[contraction].source.contains("tf32"));
    assert_eq!(least[contraction], 0.0);
}
