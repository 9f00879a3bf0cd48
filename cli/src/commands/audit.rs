//! `tilescope audit`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::json;
use tilescope_core::audit::{self, Finding, Verdict};
use walkdir::WalkDir;

use crate::failure::{Failure, Outcome};
use crate::{files, output};

/// Enough of a file to tell a binary from text. Build folders hold huge ones, which need not be read to the end.
const HEAD_BYTES: u64 = 4096;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// PTX, SASS or AMDGCN text, a folder to search for it, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also list the kernels that are clean, or that take doubles
    #[arg(long)]
    all: bool,
    /// Print one object that lists every kernel
    #[arg(long)]
    json: bool,
}

pub(crate) fn audit(args: &Args) -> Outcome {
    let mut found = Vec::new();
    let mut all_read = true;
    for outcome in args.paths.iter().flat_map(|path| search(path)) {
        match outcome {
            Ok(findings) => found.extend(findings),
            Err(failure) => {
                output::say_failure(&failure);
                all_read = false;
            }
        }
    }

    let promoted = found
        .iter()
        .filter(|(_, finding)| finding.verdict == Verdict::Promotion)
        .count();
    if args.json {
        let kernels = found.iter().map(|(path, finding)| {
            let mut object = json!(finding);
            object["path"] = path.display().to_string().into();
            object
        });
        output::print_json(&json!({"kernels": kernels.collect::<Vec<_>>()}))?;
    } else {
        for (path, finding) in &found {
            if args.all || !matches!(finding.verdict, Verdict::Clean | Verdict::Deliberate) {
                output::print_line(format!(
                    "{}:{}: {}: {finding}",
                    path.display(),
                    finding.line,
                    finding.name
                ))?;
            }
        }
        output::print_line(format!(
            "kernels audited: {}; with accidental FP64: {promoted}",
            found.len()
        ))?;
    }
    Failure::unless(all_read && promoted == 0)
}

/// The kernels of each file at or under `root`. To find none is an error, or a wrong path would pass for a clean one.
fn search(root: &Path) -> Vec<Outcome<Vec<(PathBuf, Finding)>>> {
    let kernels = |path: &Path, text: &str| {
        audit::audit(text)
            .into_iter()
            .map(|one| (path.to_owned(), one))
            .collect()
    };
    let mut outcomes: Vec<Outcome<Vec<_>>> = Vec::new();
    if root.is_dir() || root.is_file() {
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let text = text_of(entry.path()).map_err(|error| Failure::in_file(entry.path(), error));
                    outcomes.push(text.map(|text| kernels(entry.path(), &text)));
                }
                Err(error) if error.loop_ancestor().is_none() => outcomes.push(Err(Failure::Error(error.to_string()))),
                _ => {}
            }
        }
    } else {
        outcomes.push(files::read_text(root).map(|text| kernels(root, &text)));
    }
    if outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(Vec::is_empty)) {
        let advice = "no kernel in PTX, SASS or AMDGCN text was found; \
                      for a binary, audit the output of `cuobjdump -sass` or `llvm-objdump -d`";
        outcomes.push(Err(Failure::in_file(root, advice)));
    }
    outcomes
}

/// Empty for a binary file.
fn text_of(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    if encoding_rs::UTF_8.decode(&bytes).0.contains('\0') {
        return Ok(String::new());
    }
    file.read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
