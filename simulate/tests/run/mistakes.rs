//! Each kind of mistake, in the spellings of `mistakes/CODE.py`.
//!
//! A line that ends in `# check` must get the file's code as a warning from the compiler, and one that ends in `# run`
//! from a run; no other line may. Every fix is applied. The kernel must then give the outputs of `NAME_mended` if the
//! file has that, or else the ones that it gave before.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;
use tilescope_core::{Change, Diagnostic, Language, LineIndex, Options, Severity, compile};
use tilescope_protocol::{Job, Launch, RunReport};
use tilescope_simulate::{Simulator, kernel, run};

const LAUNCH: &str = r#"{
    "grid": [4], "args": [{"buffer": "x"}, {"buffer": "out"}, {"buffer": "table"}, 97],
    "buffers": {
        "x": {"dtype": "f32", "len": 16384, "init": {"ramp": [-1, -0.001]}},
        "out": {"dtype": "f32", "len": 16384},
        "table": {"dtype": "i32", "len": 1024, "init": {"ramp": [0, 1]}}
    }
}"#;

fn options(name: &str) -> Options {
    let mut options = Options::default();
    options.language = Language::Python;
    options.python.specialization = serde_json::from_value(json!({
        "kernel": name,
        "signature": {"x": "*fp32", "out": "*fp32", "table": "*i32", "n": "i32"},
        "constants": {"BLOCK": 128},
        "divisible_by_16": ["x", "out", "table"],
    }))
    .unwrap();
    options
}

fn warnings(source: &str, name: &str, code: &str) -> Vec<Diagnostic> {
    let compilation = compile(source, &options(name));
    assert!(!compilation.has_errors(), "{name}: {:#?}", compilation.diagnostics);
    let is_wanted = |found: &Diagnostic| found.code == code && found.severity == Severity::Warning;
    compilation.diagnostics.into_iter().filter(is_wanted).collect()
}

fn interpret(source: &str, name: &str) -> RunReport {
    let mut job = Job::new(kernel(source, &options(name)), Launch::parse(LAUNCH).unwrap());
    job.return_data = true;
    run(&job, Simulator::Interpreter).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn have_same_outputs(got: &RunReport, wanted: &RunReport) -> bool {
    let floats = |report: &RunReport| {
        Vec::from_iter(
            report.data["out"]
                .0
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes),
        )
    };
    let is_near = |(got, wanted): (f32, f32)| (got - wanted).abs() <= 1e-5 * wanted.abs();
    got.data["table"] == wanted.data["table"] && floats(got).into_iter().zip(floats(wanted)).all(is_near)
}

/// Each kernel's name, and its lines with their numbers.
fn kernels(source: &str) -> Vec<(&str, Vec<(u32, &str)>)> {
    let mut kernels: Vec<(&str, Vec<_>)> = Vec::new();
    for (number, line) in (1..).zip(source.lines()) {
        if let Some(header) = line.strip_prefix("def ") {
            kernels.push((header.split('(').next().unwrap(), Vec::new()));
        } else if let Some((_, lines)) = kernels.last_mut() {
            lines.push((number, line));
        }
    }
    kernels
}

fn marked(lines: &[(u32, &str)], word: &str) -> BTreeSet<u32> {
    let has_word = |line: &str| {
        line.split_once("  # ")
            .is_some_and(|(_, comment)| comment.contains(word))
    };
    lines
        .iter()
        .filter(|(_, line)| has_word(line))
        .map(|(number, _)| *number)
        .collect()
}

fn fixed(source: &str, change: &Change) -> String {
    let Change::Edits(edits) = change else {
        panic!("{change:?}")
    };
    let mut fixed = source.to_owned();
    for edit in edits.iter().rev() {
        fixed.replace_range(edit.span.start as usize..edit.span.end as usize, &edit.text);
    }
    fixed
}

/// Gives the number of fixes that were tried.
fn check(code: &str) -> usize {
    let source = fs::read_to_string(format!("{}/tests/run/mistakes/{code}.py", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let index = LineIndex::new(&source);
    let mut problems = Vec::new();
    let mut fixes = 0;
    let mut clean = 0;
    for (name, lines) in kernels(&source) {
        let found = warnings(&source, name, code);
        let report = interpret(&source, name);
        let by_compiler: BTreeSet<u32> = found
            .iter()
            .map(|found| index.position(found.span.start).line)
            .collect();
        let of_run = report
            .warnings
            .iter()
            .filter(|warning| warning.code.as_deref() == Some(code));
        let by_run: BTreeSet<u32> = of_run.filter_map(|warning| warning.line).collect();
        if by_compiler != marked(&lines, "check") || by_run != marked(&lines, "run") {
            problems.push(format!(
                "{name}: the compiler warns on {by_compiler:?}, and the run on {by_run:?}"
            ));
        }
        clean += usize::from(by_compiler.is_empty() && by_run.is_empty());

        let twin = format!("{name}_mended");
        let mended = source
            .contains(&format!("def {twin}("))
            .then(|| interpret(&source, &twin));
        let offered = Vec::from_iter(found.iter().flat_map(|found| &found.fixes));
        if mended.is_some() && offered.is_empty() {
            problems.push(format!("{name} is offered no fix"));
        }
        for fix in offered {
            let fixed = fixed(&source, &fix.change);
            let is_right = have_same_outputs(&interpret(&fixed, name), mended.as_ref().unwrap_or(&report));
            if !is_right || !warnings(&fixed, name, code).is_empty() {
                problems.push(format!("`{}` does not mend {name}: {:?}", fix.title, fix.change));
            }
            fixes += 1;
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
    assert!(clean >= 5 && kernels(&source).len() - clean >= 6);
    fixes
}

#[test]
fn masked_lanes() {
    assert_eq!(check("masked-lanes"), 10);
}

#[test]
fn low_precision_sum() {
    assert_eq!(check("low-precision-sum"), 4);
}

#[test]
fn autotune_in_place() {
    assert_eq!(check("autotune-in-place"), 6);
}

#[test]
fn missing_barrier() {
    assert_eq!(check("missing-barrier"), 6);
}

#[test]
fn offset_overflow() {
    assert_eq!(check("offset-overflow"), 6);
}

#[test]
fn program_race() {
    assert_eq!(check("program-race"), 2);
}

#[test]
fn mistakes_that_have_no_fix() {
    for code in [
        "descriptor-alignment",
        "false-hint",
        "undefined-value",
        "non-finite-output",
    ] {
        assert_eq!(check(code), 0);
    }
}

#[test]
fn a_fault_names_the_product_that_wrapped() {
    let source = "@triton.jit
def far(x, out, table, n, BLOCK: tl.constexpr):
    rows = tl.arange(0, 2)[:, None] * (n * 300)
    start = rows * 100000
    tl.store(out + start + tl.arange(0, 2)[None, :], 1.0)
";
    let job = Job::new(kernel(source, &options("far")), Launch::parse(LAUNCH).unwrap());
    for simulator in [Simulator::Interpreter, Simulator::Emulator] {
        let fault = run(&job, simulator).unwrap_err();
        assert_eq!((fault.line, fault.related[0].line), (Some(5), 4), "{fault}");
        assert!(
            fault
                .message
                .contains("29100 * 100000 is 2910000000, which wraps to -1384967296 in i32"),
            "{fault}"
        );
    }
}

/// Whatever the interpreter says of a kernel that PyTorch, Liger or flash-linear-attention really launched is true.
#[test]
fn the_launches_of_the_corpus_raise_no_false_alarm() {
    let Some(corpus) = std::env::var_os("TILESCOPE_CORPUS") else {
        return eprintln!("skipped: TILESCOPE_CORPUS is not set");
    };
    let mut alarms = BTreeSet::new();
    let folders = fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let [source, launch] =
            ["kernel.ttir", "launch.json"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        let mut job = Job::new(tilescope_protocol::Kernel::Ir(source), Launch::parse(&launch).unwrap());
        let data = fs::read(folder.join("data.safetensors")).unwrap();
        let tensors = tilescope_simulate::read_tensors(&data).unwrap();
        job.data = tensors.into_iter().map(|tensor| (tensor.name, tensor.data)).collect();
        let case = folder.file_name().unwrap().display().to_string();
        let warnings = run(&job, Simulator::Interpreter).unwrap().warnings;
        alarms.extend(
            warnings
                .into_iter()
                .map(|warning| format!("{case} {}", warning.code.unwrap())),
        );
    }
    let known = include_str!("mistakes/corpus.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    assert_eq!(alarms, known.map(str::to_owned).collect());
}
