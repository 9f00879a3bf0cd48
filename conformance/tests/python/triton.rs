//! Type promotion and the library, against Triton's own front end.

use std::collections::BTreeMap;

use tilescope_conformance::{Assemblers, Case, Check, Tolerance, repository_path};
use tilescope_core::{LineIndex, Severity, Specialization, Target, compile};
use tilescope_protocol::Launch;

use crate::{ask_triton, assert_triton_accepts, options, to_ir};

const OPERATORS: &str = "+ - * / // % & | ^ << >> == != < <= > >=";
const OPERANDS: &str = "int1 int8 int16 int32 int64 uint8 uint16 uint32 uint64 float8e4nv float8e5 float8e4b8 float8e5b16 \
                        float16 bfloat16 float32 float64 True 1 -1 300 3000000000 -3000000000 10000000000000000000 1.5 1e300";

/// The type of each expression, or `None` where it is an error.
fn our_types(expressions: &[&String]) -> Vec<Option<String>> {
    let operand = |word: &str| {
        if word.starts_with(['i', 'u', 'f', 'b']) {
            format!("tl.zeros([], tl.{word})")
        } else {
            word.into()
        }
    };
    let line = |text: &&String| {
        format!(
            "    tl.static_print(({}).dtype)\n",
            text.split(' ').map(operand).collect::<Vec<_>>().join(" ")
        )
    };
    let source = format!(
        "@triton.jit\ndef kernel():\n{}",
        expressions.iter().map(line).collect::<String>()
    );
    let lines = LineIndex::new(&source);
    let mut types = vec![None; expressions.len()];
    for diagnostic in compile(&source, &options(Specialization::default())).diagnostics {
        if diagnostic.code == "static-print" {
            types[lines.position(diagnostic.span.start).line as usize - 3] = Some(diagnostic.message);
        } else {
            assert!(
                diagnostic.severity != Severity::Error || diagnostic.code == "type-mismatch",
                "{diagnostic:?}"
            );
        }
    }
    types
}

#[test]
fn every_operator_gives_tritons_type() {
    let Some(answer) = ask_triton(&["types", OPERATORS, OPERANDS]) else {
        return;
    };
    let expected: BTreeMap<String, Option<String>> = serde_json::from_str(&answer).unwrap();
    let expressions: Vec<_> = expected.keys().collect();
    let ours = expressions.chunks(80).flat_map(our_types);
    let differing: Vec<_> = expected
        .iter()
        .zip(ours)
        .filter(|((_, theirs), ours)| *theirs != ours)
        .collect();
    println!(
        "{} expressions, of which {} have a type",
        expected.len(),
        expected.values().flatten().count()
    );
    assert!(
        differing.is_empty(),
        "{} differ: {:?}",
        differing.len(),
        &differing[..differing.len().min(30)]
    );
    assert!(expected.values().flatten().count() > expected.len() / 2);
}

const LAUNCH: &str = r#"{
    "grid": [1, 1, 1],
    "args": [{"buffer": "reals"}, {"buffer": "whole"}, {"buffer": "out"}, {"buffer": "counts"}],
    "buffers": {
        "reals": {"dtype": "f32", "len": 256, "init": "normal"},
        "whole": {"dtype": "i32", "len": 256, "init": {"range": [0, 64]}},
        "out": {"dtype": "f32", "len": 4096, "init": "zeros"},
        "counts": {"dtype": "i32", "len": 4096, "init": "zeros"}
    }
}"#;

#[test]
fn the_library_computes_exactly_what_tritons_does() {
    let Some(answer) = ask_triton(&["generate", "data/python/language.py"]) else {
        return;
    };
    let source = std::fs::read_to_string(repository_path("conformance/data/python/language.py")).unwrap();
    let mut made = Vec::new();
    let mut failures = Vec::new();
    for (name, ir) in serde_json::from_str::<BTreeMap<String, String>>(&answer).unwrap() {
        let signature = r#"{"reals": "*fp32", "whole": "*i32", "out": "*fp32", "counts": "*i32"}"#;
        let specialization =
            serde_json::from_str(&format!(r#"{{"kernel": "{name}", "signature": {signature}}}"#)).unwrap();
        let case = |ir, tolerance| Case::new(name.clone(), ir, Launch::parse(LAUNCH).unwrap(), tolerance);
        let outcome = to_ir(&source, &options(specialization)).and_then(|ours| {
            let theirs = case(ir, Tolerance::Exact);
            theirs.compare(&case(ours.clone(), Tolerance::Exact).interpret()?, &theirs.interpret()?)?;
            made.push((name.clone(), ours.clone()));
            // Compiling both also checks legalisation against the interpreter.
            let assemblers = Assemblers::default();
            let checks = [Target::Sm90, Target::Gfx942].map(|target| Check::Compiler(target, &assemblers));
            [ours, theirs.source]
                .into_iter()
                .flat_map(|ir| case(ir, Tolerance::Rounding).check(&checks))
                .collect::<Result<(), _>>()
        });
        failures.extend(outcome.err().map(|failure| format!("{name}: {failure}")));
    }
    assert!(failures.is_empty() && !made.is_empty(), "{}", failures.join("\n"));
    assert_triton_accepts(made.iter().map(|(name, ir)| (name.as_str(), ir.as_str())));
}
