//! Checks the diagnostics of the files in `filetests/` against their comments, and of the cases against their headers.
//!
//! A part of a file may have `// options: target=sm_80 num_warps=1`, and `// quiet: CODE` for a code that it must not
//! get. Every fix that is offered anywhere is applied, and must make its diagnostic go away.

mod options;

use std::{collections::BTreeMap, fs, path::Path};

use options::directives;
use tilescope_core::{
    Change, Compilation, Diagnostic, Language, LineIndex, Options, Severity, check_each_part, compile,
    verify_diagnostics,
};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn compile_and_fix(source: &str, options: &Options) -> Compilation {
    compile_and_try(source, options, |_| true)
}

/// Compiles, and tries each fix of the `chosen` codes.
fn compile_and_try(source: &str, options: &Options, chosen: impl Fn(&str) -> bool) -> Compilation {
    let compilation = compile(source, options);
    let count = |of: &Compilation, like: &Diagnostic| {
        of.diagnostics
            .iter()
            .filter(|found| (&found.code, found.severity) == (&like.code, like.severity))
            .count()
    };
    let chosen = compilation.diagnostics.iter().filter(|found| chosen(&found.code));
    for (diagnostic, fix) in chosen.flat_map(|d| d.fixes.iter().map(move |fix| (d, fix))) {
        let mut source = source.to_owned();
        let mut options = options.clone();
        match fix.change.clone() {
            Change::Edits(mut edits) => {
                edits.sort_by_key(|edit| edit.span);
                assert!(
                    edits.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start),
                    "{edits:?}"
                );
                for edit in edits.iter().rev() {
                    source.replace_range(edit.span.start as usize..edit.span.end as usize, &edit.text);
                }
            }
            Change::NumWarps(warps) => options.num_warps = Some(warps),
            Change::NumStages(stages) => options.num_stages = Some(stages),
            Change::MatrixInstrSize(size) => options.matrix_instr_size = size,
            other => panic!("{other:?}"),
        }
        let fixed = compile(&source, &options);
        let errors: Vec<_> = fixed
            .diagnostics
            .iter()
            .filter(|found| found.severity == Severity::Error)
            .collect();
        assert!(errors.is_empty(), "`{}` gives {errors:#?} in\n{source}", fix.title);
        assert!(
            count(&fixed, diagnostic) < count(&compilation, diagnostic),
            "`{}` leaves {}:\n{source}",
            fix.title,
            diagnostic.code
        );
    }
    compilation
}

/// All that a diagnostic tells its reader.
fn prose(diagnostic: &Diagnostic) -> String {
    let labels = diagnostic.labels.iter().map(|label| label.message.clone());
    let fixes = diagnostic.fixes.iter().map(|fix| format!("fix: {}", fix.title));
    let head = format!(
        "{:?}[{}] {:?}: {}",
        diagnostic.severity, diagnostic.code, diagnostic.kind, diagnostic.message
    );
    [head]
        .into_iter()
        .chain(labels)
        .chain(diagnostic.notes.clone())
        .chain(fixes)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Each way in which the file differs from its comments.
fn verify_file(name: &str) -> Vec<String> {
    let source = read(name);
    let diagnostics = check_each_part(&source, |part| {
        let mut diagnostics = compile_and_fix(part, &options::of(part)).diagnostics;
        for diagnostic in &mut diagnostics {
            if directives(part, "quiet:").any(|code| code == diagnostic.code) {
                diagnostic.severity = Severity::Error;
            }
            // So that a comment can expect them, as notes.
            diagnostic
                .notes
                .extend(diagnostic.fixes.iter().map(|fix| format!("fix: {}", fix.title)));
        }
        diagnostics
    });
    let index = LineIndex::new(&source);
    let place = |found: &Diagnostic| format!("{name}:{}: {}", index.position(found.span.start).line, prose(found));
    verify_diagnostics(&source, &diagnostics).iter().map(place).collect()
}

/// The names of the files in `folder` that have this ending, without it.
fn stems(folder: &str, ending: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut stems: Vec<String> = names
        .filter_map(|name| Some(name.strip_suffix(ending)?.to_owned()))
        .collect();
    stems.sort();
    stems
}

#[test]
fn each_file_gets_the_diagnostics_that_it_expects() {
    let names = stems("tests/filetests", ".mlir").into_iter();
    let failures: Vec<String> = names
        .flat_map(|name| verify_file(&format!("tests/filetests/{name}.mlir")))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn each_lint_has_a_file_that_shows_it_both_speaking_and_quiet() {
    for rule in stems("src/advice/lint/rules", ".rs")
        .iter()
        // Only Python has an autotuner.
        .filter(|name| !["mod", "autotune_in_place"].contains(&name.as_str()))
    {
        let code = rule.replace('_', "-");
        let source = read(&format!("tests/filetests/{rule}.mlir"));
        let found = check_each_part(&source, |part| compile(part, &options::of(part)).diagnostics);
        assert!(
            found.iter().any(|found| found.code == code),
            "nothing in {rule}.mlir gets {code}"
        );
        assert!(
            directives(&source, "quiet:").any(|quiet| quiet == code),
            "{rule}.mlir has no `quiet: {code}`"
        );
    }
}

#[test]
fn the_ops_of_tritongpu_print_and_read_back_the_same() {
    let source = read("tests/data/every-gpu-op.ttgir");
    let mut options = Options::default();
    options.keep_stages = true;
    let reprint = |text: &str| {
        let compilation = compile(text, &options);
        let first = compilation.stages.into_iter().next();
        first
            .unwrap_or_else(|| panic!("{text}\n{:#?}", compilation.diagnostics))
            .ir
            .text
    };
    let once = reprint(&source);
    assert_eq!(reprint(&once), once);
}

/// `cases.txt` restates each case's header as things that must be said, or must be in the assembly.
#[test]
fn each_case_meets_its_header() {
    let table = read("tests/filetests/cases.txt");
    let mut failures = Vec::new();
    let mut covered = Vec::new();
    for entry in table.split("\n\n").skip(1) {
        let (head, claims) = entry.split_once('\n').unwrap();
        let name = head.split(' ').next().unwrap();
        let source = read(&format!("../conformance/data/cases/{name}"));
        let options = options::from_settings(directives(&source, "options:").chain(head.split(' ')));
        let mut asm = String::new();
        let diagnostics = check_each_part(&source, |part| {
            let compilation = compile_and_fix(part, &options);
            asm.extend(compilation.kernel.map(|kernel| kernel.asm.text));
            compilation.diagnostics
        });
        let line_of = |found: &Diagnostic| {
            source
                .lines()
                .nth(LineIndex::new(&source).position(found.span.start).line as usize - 1)
        };
        let said: Vec<String> = diagnostics
            .iter()
            .map(|found| format!("{}\nat {}", prose(found), line_of(found).unwrap()))
            .collect();
        for claim in claims.lines() {
            let holds = match claim.trim().split_once(' ').unwrap() {
                ("asm", text) => asm.contains(text),
                ("no-asm", text) => !asm.is_empty() && !asm.contains(text),
                ("says", texts) => said.iter().any(|one| texts.split(" | ").all(|text| one.contains(text))),
                ("never", texts) => !said.iter().any(|one| texts.split(" | ").all(|text| one.contains(text))),
                _ => panic!("{claim}"),
            };
            failures.extend((!holds).then(|| format!("{head}: {claim}, but:\n{}", said.join("\n"))));
        }
        covered.push(name);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../conformance/data/cases")).unwrap() {
        let name = file.unwrap().file_name();
        assert!(covered.contains(&name.to_str().unwrap()), "{name:?} has no entry");
    }
}

#[test]
fn only_the_promoted_benchmarks_are_warned_of() {
    let promoted = ["normal-int-promoted", "sum-rows-by-key-promoted"];
    for name in promoted
        .into_iter()
        .chain(["normal-int-f32", "sum-rows-by-key-f32", "matmul-f64", "contraction-f64"])
    {
        let found = compile_and_fix(
            &read(&format!("../bench/kernels/{name}/kernel.ttir")),
            &Options::default(),
        )
        .diagnostics;
        let lints: Vec<_> = found
            .iter()
            .filter(|found| ["fp64-promotion", "int-precision-loss"].contains(&&*found.code))
            .collect();
        let summary: Vec<_> = lints
            .iter()
            .map(|found| (&*found.code, found.severity, found.fixes.len()))
            .collect();
        assert_eq!(
            summary,
            promoted
                .contains(&name)
                .then_some(("fp64-promotion", Severity::Warning, 1))
                .as_slice(),
            "{name}"
        );
    }
}

#[test]
fn fixes_are_written_in_python_too() {
    let source = "import triton
import triton.language as tl

@triton.jit
def scale(x: tl.pointer_type(tl.float32), stride: tl.int32, factor: tl.float64):
    row = x + tl.program_id(0) * stride + tl.arange(0, 128)
    tl.store(row, (tl.load(row) * factor + tl.full((128,), 1, tl.float64)).to(tl.float32))
";
    let mut options = Options::default();
    options.language = Language::Python;
    let found = compile_and_fix(source, &options).diagnostics;
    let warnings = found.iter().filter(|found| found.severity != Severity::Remark);
    let summary: Vec<_> = warnings.map(|found| (&*found.code, found.fixes.len())).collect();
    assert_eq!(summary, [("fp64-promotion", 1), ("offset-overflow", 1)], "{found:#?}");
}

/// As happens on every keystroke: each file test, with one word removed or mistyped, or with the rest cut off.
#[test]
fn half_typed_input_never_panics() {
    let mut tried = 0;
    for name in stems("tests/filetests", ".mlir") {
        for part in read(&format!("tests/filetests/{name}.mlir")).split("// -----") {
            let code: Vec<&str> = part
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            let code = code.join("\n");
            let words: Vec<&str> = code.split_inclusive([' ', '\n']).collect();
            for at in (0..words.len()).filter(|&at| !words[at].trim().is_empty()) {
                for source in [
                    words[..at].concat(),
                    words[..at].concat() + "é" + &words[at + 1..].concat(),
                    [&words[..at], &words[at + 1..]].concat().concat(),
                ] {
                    let compilation = compile(&source, &Options::default());
                    assert_eq!(compilation.kernel.is_none(), compilation.has_errors(), "{source}");
                    assert!(
                        compilation
                            .diagnostics
                            .iter()
                            .all(|found| source.get(found.span.start as usize..found.span.end as usize).is_some()),
                        "{source}"
                    );
                    tried += 1;
                }
            }
        }
    }
    assert!(tried > 3000);
}

/// With `--nocapture`, prints every warning and the count of each code.
#[test]
fn every_fix_that_a_lint_offers_on_the_corpus_works() {
    const LINTS: [&str; 5] = [
        "fp64-promotion",
        "int-precision-loss",
        "offset-overflow",
        "negative-division",
        "pow-as-sqrt",
    ];
    let Some(corpus) = std::env::var_os("TILESCOPE_CORPUS") else {
        return eprintln!("skipped: TILESCOPE_CORPUS is not set");
    };
    let (mut counts, mut fixes) = (BTreeMap::<_, u32>::new(), 0);
    for folder in fs::read_dir(corpus)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let [source, launch] =
            ["kernel.ttir", "launch.json"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        let launch: serde_json::Value = serde_json::from_str(&launch).unwrap();
        let setting = |name| format!("{name}={}", launch[name]);
        let options = options::from_settings(["num_warps", "num_stages"].map(setting).iter().map(String::as_str));
        for found in compile_and_try(&source, &options, |code| LINTS.contains(&code)).diagnostics {
            if found.severity != Severity::Remark {
                println!("{}: {}", folder.file_name().unwrap().display(), prose(&found));
            }
            fixes += usize::from(LINTS.contains(&&*found.code)) * found.fixes.len();
            *counts.entry((found.severity, found.code)).or_default() += 1;
        }
    }
    println!("{counts:?}; {fixes} fixes tried");
    assert!(fixes > 0 && counts.keys().all(|(severity, _)| *severity != Severity::Error));
}
