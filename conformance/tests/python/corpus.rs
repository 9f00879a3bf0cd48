//! Cases compiled from their Python must compute, and be compiled, as their IR is.

use std::path::{Path, PathBuf};

use tilescope_conformance::{Case, bench, corpus, repository_path};
use tilescope_core::{Specialization, Target};

use crate::{assert_triton_accepts, options, run_python, to_ir};

/// The releases from which the corpus was compiled.
const PACKAGES: [&str; 3] = ["liger-kernel==0.6.4", "fla-core==0.4.1", "sageattention==1.0.6"];

/// Each dot's instruction, the width of each load and store, and each instruction that touches global memory.
fn decisions(case: &Case) -> Result<[Vec<String>; 3], String> {
    let compilation = case.compilation(Target::Sm90);
    let kernel = compilation
        .kernel
        .ok_or_else(|| format!("{}: {}", case.name, compilation.diagnostics[0].message))?;
    let dots = kernel
        .dots
        .iter()
        .map(|dot| format!("{:?} {}", dot.shape, dot.instruction));
    let widths = compilation.diagnostics.iter().filter_map(|remark| {
        let (_, bits) = remark
            .fields
            .iter()
            .find(|(name, _)| name == "bits" && remark.code.ends_with("-access"))?;
        Some(format!("{} of {bits} bits", remark.message.split(' ').nth(1)?))
    });
    let instructions = kernel
        .asm
        .text
        .split_whitespace()
        .filter(|word| word.contains(".global"))
        .map(str::to_owned);
    let mut all: [Vec<_>; 3] = [dots.collect(), widths.collect(), instructions.collect()];
    all.iter_mut().for_each(|list| list.sort());
    Ok(all)
}

/// The items of `ours` that are left when each of `theirs` has taken one away.
fn surplus(ours: &[String], theirs: &[String]) -> Vec<String> {
    let mut left = ours.to_vec();
    for item in theirs {
        left.iter().position(|own| own == item).map(|at| left.remove(at));
    }
    left
}

/// The case with its IR made from the Python under `root`.
fn from_python(case: &Case, cases: &Path, root: &Path) -> Result<Case, String> {
    let described = std::fs::read_to_string(cases.join(&case.name).join("source.json")).unwrap();
    let specialization: Specialization = serde_json::from_str(&described).unwrap();
    let path = root
        .join(specialization.module.as_ref().unwrap().replace('.', "/"))
        .with_extension("py");
    let source = std::fs::read_to_string(path).unwrap();
    let mut options = options(specialization);
    options.load_imports(&source, |path| std::fs::read_to_string(root.join(path)).ok());
    let mut made = case.clone();
    made.source = to_ir(&source, &options)?;
    Ok(made)
}

fn check_results(case: &Case, made: &Case) -> Result<(), String> {
    let expected = case
        .recorded
        .as_ref()
        .map_or_else(|| case.interpret(), |record| Ok(record.memory.clone()))?;
    case.compare(&made.interpret()?, &expected)
}

fn check_decisions(case: &Case, made: &Case) -> Result<(), String> {
    // We follow Triton 3.9 where it differs from 3.6, as in keeping the precision of a multiply-and-sum.
    let newer = repository_path("conformance/data/ops")
        .join(&case.name)
        .join("triton-3.9.ttir");
    let mut reference = case.clone();
    reference.source = std::fs::read_to_string(newer).unwrap_or(reference.source);
    let ours = decisions(made)?.concat();
    let theirs = decisions(&reference)?.concat();
    let only_ours = surplus(&ours, &theirs);
    let only_theirs = surplus(&theirs, &ours);
    let difference = format!(
        "{}: only from Python {only_ours:?}, and only from IR {only_theirs:?}",
        case.name
    );
    if ours == theirs { Ok(()) } else { Err(difference) }
}

/// Every case must give the right results, and get its IR's decisions.
fn check_all(all: impl Iterator<Item = Case>, cases: &Path, root: &Path) {
    let mut made = Vec::new();
    let mut differing = Vec::new();
    for case in all {
        let ours = from_python(&case, cases, root).and_then(|ours| check_results(&case, &ours).map(|()| ours));
        let ours = ours.unwrap_or_else(|failure| panic!("{}: {failure}", case.name));
        differing.extend(check_decisions(&case, &ours).err());
        made.push(ours);
    }
    println!(
        "{} cases are right from Python, and {} differ in their decisions",
        made.len(),
        differing.len()
    );
    assert!(!made.is_empty() && differing.is_empty(), "{}", differing.join("\n"));
    assert_triton_accepts(made.iter().map(|case| (case.name.as_str(), case.source.as_str())));
}

#[test]
fn benchmarks() {
    let folder = repository_path("bench/kernels");
    check_all(bench().into_iter(), &folder, &folder);
}

#[test]
fn ops() {
    let folder = repository_path("conformance/data/ops");
    let root = tempfile::tempdir().unwrap();
    std::fs::copy(folder.join("ops.py"), root.path().join("ops.py")).unwrap();
    std::fs::copy(
        repository_path("bench/kernels/kernels.py"),
        root.path().join("kernels.py"),
    )
    .unwrap();
    check_all(
        corpus().into_iter().filter(|case| case.name.starts_with("ops-")),
        &folder,
        root.path(),
    );
}

#[test]
fn other_peoples_packages() {
    let Some(cases) = std::env::var_os("TILESCOPE_CORPUS").map(PathBuf::from) else {
        return eprintln!("skipped: the packages' kernels, because TILESCOPE_CORPUS is unset");
    };
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(PACKAGES.join("+"));
    let install = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--target",
        root.to_str().unwrap(),
    ];
    if !root.join("fla").exists() && run_python(install.iter().chain(&PACKAGES)).is_none() {
        return;
    }
    let in_packages = |case: &Case| {
        ["liger-", "fla-", "sage-"]
            .iter()
            .any(|family| case.name.starts_with(family))
    };
    check_all(corpus().into_iter().filter(in_packages), &cases, &root);
}
