//! Gluon kernels, held to the TritonGPU IR that Triton makes of the same files.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use tilescope_core::{
    Compilation, Diagnostic, Language, LineIndex, Options, Specialization, Target, compile, python_to_ir,
};
use tilescope_protocol::Launch;

use crate::{Case, Failure, Tolerance, path_from_environment, repository_path};

/// The ops whose layouts are compared. Triton's clean-up passes merge and move the others.
#[rustfmt::skip]
const ANCHORS: [&str; 13] = [
    "tt.load", "tt.store", "tt.dot", "tt.dot_scaled", "ttg.local_load", "ttg.local_store", "ttg.async_copy_global_to_local",
    "ttng.warp_group_dot", "ttng.tmem_load", "ttng.tmem_store", "ttng.tc_gen5_mma", "ttng.async_tma_copy_global_to_local",
    "ttng.async_tma_gather",
];

/// What `tools/gluon_ttgir.py` prints for a launch.
#[derive(Deserialize)]
struct Compiled {
    file: String,
    target: Target,
    specialization: Specialization,
    launch: Launch,
    ttgir: String,
}

/// One launch of a Gluon kernel.
pub struct GluonCase {
    pub name: String,
    source: String,
    options: Options,
    /// The same launch of Triton's IR.
    reference: Case,
}

/// The launches that `tools/gluon_launches.py` lists as `suite`, whose files are in `folder`. None without Triton.
pub fn gluon_cases(suite: &str, folder: &Path) -> Result<Vec<GluonCase>, Box<dyn Error>> {
    let Some(python) = path_from_environment("TILESCOPE_PYTHON", "the comparison of Gluon with Triton's") else {
        return Ok(Vec::new());
    };
    let tool = repository_path("conformance/tools/gluon_ttgir.py");
    let output = Command::new(python)
        .arg("-B")
        .arg(tool)
        .arg(suite)
        .arg(folder)
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let compiled: Vec<Compiled> = serde_json::from_slice(&output.stdout)?;
    compiled.into_iter().map(|each| GluonCase::new(each, folder)).collect()
}

impl GluonCase {
    fn new(compiled: Compiled, folder: &Path) -> Result<Self, Box<dyn Error>> {
        let kernel = compiled.specialization.kernel.clone().unwrap_or_default();
        let name = format!("{} {kernel} {}", compiled.file, compiled.target);
        let source = std::fs::read_to_string(folder.join(&compiled.file))?;
        let mut options = Options::default();
        options.language = Language::Python;
        options.target = Some(compiled.target);
        options.num_warps = compiled.launch.num_warps;
        options.python.specialization = compiled.specialization;
        options.load_imports(&source, |path| std::fs::read_to_string(folder.join(path)).ok());
        Ok(Self {
            reference: Case::new(name.clone(), compiled.ttgir, compiled.launch, Tolerance::Exact),
            name,
            source,
            options,
        })
    }

    /// Our IR has Triton's layouts, and gives exactly its results in the interpreter. Our code for it, which is
    /// compiled straight from the Python, gives them in the emulator.
    pub fn check(&self) -> Result<(), Failure> {
        let ours = python_to_ir(&self.source, &self.options).map_err(|errors| self.refusal(&errors))?;
        let ours = self.reference.with_source(self.name.clone(), ours.text);
        compare_layouts(&ours.source, &self.reference.source)?;

        let wanted = self
            .reference
            .interpret()
            .map_err(|why| format!("Triton's IR: {why}"))?;
        let before = self.reference.memory(&self.reference.data)?;
        if self.reference.compare(&wanted, &before).is_ok() {
            return Err("the launch changes no buffer".into());
        }
        ours.compare(&ours.interpret()?, &wanted)?;

        let Compilation {
            kernel, diagnostics, ..
        } = compile(&self.source, &self.options);
        let kernel = kernel.ok_or_else(|| format!("compiler: {}", self.refusal(&diagnostics)))?;
        let mut rounded = ours;
        rounded.tolerance = Tolerance::Rounding;
        let emulated = rounded.emulate(&tilescope_simulate::assembly(&kernel));
        emulated
            .and_then(|got| rounded.compare(&got, &wanted))
            .map_err(|why| format!("emulator: {why}"))
    }

    fn refusal(&self, errors: &[Diagnostic]) -> Failure {
        let line = LineIndex::new(&self.source).position(errors[0].span.start).line;
        format!("refused: {} at line {line}: {}", errors[0].code, errors[0].message)
    }
}

fn compare_layouts(ours: &str, tritons: &str) -> Result<(), Failure> {
    let [ours, tritons] = [anchored_types(ours)?, anchored_types(tritons)?];
    match (ours.difference(&tritons).next(), tritons.difference(&ours).next()) {
        (None, None) => Ok(()),
        (own, other) => Err(format!("layouts: only we have {own:?}, and only Triton {other:?}")),
    }
}

/// Each of the `ANCHORS` in `ir` with its types, in the compiler's own spelling and with no aliases.
fn anchored_types(ir: &str) -> Result<BTreeSet<String>, Failure> {
    let mut options = Options::default();
    options.keep_stages = true;
    let compilation = compile(ir, &options);
    let Some(first) = compilation.stages.first() else {
        return Err(format!("the IR is not read: {}", compilation.diagnostics[0].message));
    };
    let lines = || first.ir.text.lines();
    let mut aliases: Vec<_> = lines()
        .filter(|line| line.starts_with('#'))
        .filter_map(|line| line.split_once(" = "))
        .collect();
    // `#blocked` is also the start of `#blocked1`.
    aliases.sort_by_key(|(alias, _)| std::cmp::Reverse(alias.len()));
    let anchored = |line: &str| {
        let op = line.split_whitespace().find(|word| ANCHORS.contains(word))?;
        let types = line.rsplit_once(" : ")?.1.to_owned();
        let spelled = aliases
            .iter()
            .fold(types, |types, (alias, layout)| types.replace(alias, layout));
        Some(format!("{op} {spelled}"))
    };
    Ok(lines().filter_map(anchored).collect())
}
