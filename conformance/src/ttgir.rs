//! Triton's own TritonGPU IR for a case, which our compiler must follow to the same results and shared bytes.

use std::error::Error;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::json;
use tilescope_core::Target;

use crate::{Case, repository_path};

/// What `tools/triton_ttgir.py` prints.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Compiled {
        ttgir: String,
        shared_bytes: u32,
        version: String,
    },
    Refused(String),
}

/// Each of `cases` that the Triton of `python` compiles for `target`, as its TritonGPU IR, with the shared bytes that
/// Triton allocates. Results are kept in `cache`, and reused.
pub fn as_ttgir(
    cases: &[Case],
    target: Target,
    python: &Path,
    cache: &Path,
) -> Result<Vec<(Case, u32)>, Box<dyn Error>> {
    let job = |case: &Case| {
        let options = json!({"num_warps": case.launch.num_warps, "num_stages": case.launch.num_stages});
        json!({"source": case.source, "options": options})
    };
    let mut jobs = tempfile::tempfile()?;
    jobs.write_all(&serde_json::to_vec(&Vec::from_iter(cases.iter().map(job)))?)?;
    jobs.rewind()?;
    let script = repository_path("conformance/tools/triton_ttgir.py");
    let output = Command::new(python)
        .arg(script)
        .arg(target.name())
        .arg(cache)
        .stdin(jobs)
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }

    let mut compiled = Vec::new();
    for (case, outcome) in cases
        .iter()
        .zip(serde_json::from_slice::<Vec<Outcome>>(&output.stdout)?)
    {
        match outcome {
            Outcome::Compiled {
                ttgir,
                shared_bytes,
                version,
            } => {
                let mut followed = case.with_source(case.name.clone(), ttgir);
                // The module has its own number of warps, which specialisation may have changed.
                followed.launch.num_warps = None;
                followed.triton_version = Some(version);
                compiled.push((followed, shared_bytes));
            }
            Outcome::Refused(reason) => {
                eprintln!("skipped: {}, which Triton refuses for {target}: {reason}", case.name)
            }
        }
    }
    Ok(compiled)
}
