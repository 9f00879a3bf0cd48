//! Triton's own PTX, on which the emulator is checked apart from our compiler.

use std::path::Path;
use std::process::Command;

use tilescope_core::Target;

use crate::assembler::run_tool;
use crate::{Assembly, Case, Failure, path_from_environment, repository_path};

/// Triton's kernels end with pointers to two scratch areas.
const SCRATCH_POINTERS: usize = 2;

/// Triton's code for each of `cases` that it compiles for `target`. Results are kept in `cache`, and reused.
pub fn compile_with_triton<'c>(
    cases: &'c [Case],
    target: Target,
    cache: &Path,
) -> Result<Vec<(&'c Case, Assembly)>, Failure> {
    let Some(python) = path_from_environment("TILESCOPE_PYTHON", "emulating Triton's PTX") else {
        return Ok(Vec::new());
    };
    let cache = cache.join(target.name());
    let file = |case: &Case| cache.join(&case.name).join("triton.json");
    let mut missing = Vec::new();
    for case in cases {
        let source = std::fs::read_to_string(cache.join(&case.name).join("kernel.ttir"));
        if !file(case).exists() || source.is_ok_and(|source| source != case.source) {
            missing.push(case.save(&cache).map_err(|error| error.to_string())?);
        }
    }
    if !missing.is_empty() {
        let script = repository_path("conformance/tools/triton_ptx.py");
        run_tool(Command::new(python).arg(script).arg(target.name()).args(missing))?;
    }
    let mut compiled = Vec::new();
    for case in cases {
        let text = std::fs::read_to_string(file(case)).map_err(|error| format!("{}: {error}", case.name))?;
        match serde_json::from_str::<Assembly>(&text) {
            Ok(assembly) => compiled.push((case, Assembly { extra_arguments: SCRATCH_POINTERS, ..assembly })),
            Err(_) => eprintln!("skipped: {}, which Triton does not compile for {target}", case.name),
        }
    }
    Ok(compiled)
}
