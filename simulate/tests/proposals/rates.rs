//! How often the proposed launch is a fair test, over the benchmarks and the gallery. `--nocapture` shows the counts.

use std::fs;
use std::path::{Path, PathBuf};

use tilescope_core::{Program, python_kernels};

use crate::Pasted;
use crate::masks::without_each_mask;

const LEAST_SHARE: f64 = 0.9;

fn entries(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

/// Every kernel of the benchmarks and the gallery, as IR and as Python, apart from those that are meant not to compile
/// and those that have no buffers.
fn kernels() -> Vec<(String, Pasted)> {
    let mut kernels = Vec::new();
    for path in entries("bench/kernels").into_iter().chain(entries("examples")) {
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        let path = if path.is_dir() { path.join("kernel.ttir") } else { path };
        let Ok(text) = fs::read_to_string(path) else { continue };
        if name.ends_with(".py") {
            let file = Pasted::python(text);
            let is_kernel = |name: &str| {
                file.text
                    .split(&format!("def {name}("))
                    .nth(1)
                    .is_some_and(writes_memory)
            };
            let forms = python_kernels(&file.text, &file.options)
                .into_iter()
                .filter(|form| is_kernel(&form.name));
            kernels.extend(forms.map(|form| (format!("{name} {}", form.name), file.clone().choosing(&form.name))));
        } else if Program::parse(&text, &Default::default()).is_ok() {
            kernels.push((name, Pasted::ir(text)));
        }
    }
    kernels
}

/// Whether the definition with which `text` starts stores anything, and so is no helper.
fn writes_memory(text: &str) -> bool {
    let definition = text.split("\n\n\n").next().unwrap_or_default();
    definition.contains("tl.store(") || definition.contains("tl.atomic_")
}

fn assert_mostly(what: &str, total: usize, failures: &[String]) {
    let passed = total - failures.len();
    println!("{passed} of {total} {what}; the others: {failures:#?}");
    assert!(
        passed as f64 >= LEAST_SHARE * total as f64,
        "only {passed} of {total} {what}: {failures:#?}"
    );
}

#[test]
fn nine_kernels_in_ten_run_clean_and_write_their_whole_output() {
    let kernels = kernels();
    assert!(kernels.len() > 90, "only {} kernels were found", kernels.len());
    let failure = |(name, pasted): &(String, Pasted)| Some(format!("{name}: {}", pasted.runs_clean().err()?));
    assert_mostly(
        "kernels run clean",
        kernels.len(),
        &kernels.iter().filter_map(failure).collect::<Vec<_>>(),
    );
}

#[test]
fn nine_removed_masks_in_ten_fault() {
    let mut total = 0;
    let mut failures = Vec::new();
    for (name, pasted) in kernels()
        .into_iter()
        .filter(|(_, pasted)| Program::parse(&pasted.text, &pasted.options).is_ok())
    {
        for (line, unmasked) in without_each_mask(&pasted) {
            total += 1;
            failures.extend((!unmasked.faults()).then(|| format!("{name}, {line}")));
        }
    }
    assert!(total > 100, "only {total} masks were found");
    assert_mostly("removed masks fault", total, &failures);
}
