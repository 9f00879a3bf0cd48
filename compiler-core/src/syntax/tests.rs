use std::path::{Path, PathBuf};

use super::print;
use crate::{Diagnostic, LineIndex, Options, program::read};

fn ir_files(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            ir_files(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "ttir") {
            found.push(path);
        }
    }
}

fn reprint(source: &str) -> Result<String, Vec<Diagnostic>> {
    let (module, _) = read(source, &Options::default())?;
    let texts = module.functions.iter().map(|function| print(function, module.target.zip(module.num_warps)).text);
    Ok(texts.collect())
}

#[test]
fn real_kernels_read_and_print_back() {
    let (root, mut files) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), Vec::new());
    ir_files(&root.join("bench/kernels"), &mut files);
    ir_files(&root.join("conformance/data/ops"), &mut files);
    match std::env::var_os("TILESCOPE_CORPUS") {
        Some(corpus) => ir_files(Path::new(&corpus), &mut files),
        None => eprintln!("skipped the corpus: TILESCOPE_CORPUS is not set"),
    }
    let labels = |text: &str| text.lines().filter(|line| !line.contains("^bb")).collect::<String>();
    for file in files {
        let source = std::fs::read_to_string(&file).unwrap();
        let once =
            reprint(&source).unwrap_or_else(|errors| panic!("{}: {:?}", file.display(), places(&source, &errors)));
        let twice = reprint(&once).unwrap_or_else(|errors| panic!("{once}\n{:?}", places(&once, &errors)));
        assert_eq!(labels(&once), labels(&twice), "{}", file.display());
    }
}

fn places(source: &str, errors: &[Diagnostic]) -> Vec<String> {
    let lines = LineIndex::new(source);
    errors.iter().map(|error| format!("{}: {}", lines.position(error.span.start).line, error.message)).collect()
}
