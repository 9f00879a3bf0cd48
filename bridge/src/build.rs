//! One build by Triton.

use std::io::{self, Write};
use std::process::{Output, Stdio};

use serde::Deserialize;
use serde_json::{Value, json};
use tilescope_core::{Options, Severity, TritonInput, Vendor, triton_input};
use tilescope_protocol::{TritonMetadata, TritonReport, TritonSource};

use crate::Triton;

const SCRIPT: &str = include_str!("../../python/tilescope/scripts/build_ir.py");
const TENSOR_MEMORY_COLUMNS: u32 = 512;
/// How much of a line of Triton's complaints is passed on.
const MOST_CHARACTERS: usize = 400;

pub struct Build {
    pub report: TritonReport,
    /// What launching its assembly takes.
    pub metadata: TritonMetadata,
}

/// What the script answers.
#[derive(Deserialize)]
struct Answer {
    ttgir: String,
    asm: String,
    registers: Option<u32>,
    spill_bytes: Option<u32>,
    tensor_memory_columns: u32,
    metadata: TritonMetadata,
}

impl Triton {
    /// Builds `source` for the target and the options that Tilescope would compile it with. Needs no GPU.
    pub fn build(&self, source: &str, options: &Options) -> Result<Build, String> {
        let refuse = |reason: String| format!("Triton {} did not build the kernel: {reason}", self.release());
        let input = triton_input(source, options).map_err(|found| {
            let first = found.into_iter().find(|one| one.severity == Severity::Error);
            refuse(first.map(|error| error.message).unwrap_or_default())
        })?;
        // AMD's assembler obeys `.include`, through which a job could read the runner's files.
        if input.target.vendor() == Vendor::Amd && input.ir.contains("tt.elementwise_inline_asm") {
            return Err(refuse("it is not given inline assembly for AMD".into()));
        }

        let output = self
            .ask(&request(&input, options))
            .map_err(|error| refuse(error.to_string()))?;
        let answer = read_answer(&output).map_err(refuse)?;
        let shared_bytes = answer.metadata.shared.unwrap_or(0);
        let report = TritonReport {
            source: TritonSource::Compiled,
            version: self.release().to_owned(),
            target: input.target.to_string(),
            shared_bytes,
            fits: shared_bytes <= input.target.shared_limit() && answer.tensor_memory_columns <= TENSOR_MEMORY_COLUMNS,
            tensor_memory_columns: answer.tensor_memory_columns,
            registers: answer.registers,
            spill_bytes: answer.spill_bytes,
            ttgir: Some(answer.ttgir),
            asm: Some(answer.asm),
            timing: None,
            comparison: None,
        };
        Ok(Build {
            report,
            metadata: answer.metadata,
        })
    }

    fn ask(&self, request: &Value) -> io::Result<Output> {
        let mut command = self.command(SCRIPT);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.stderr(Stdio::piped()).spawn()?;
        // It stays open to the end: the script stops when it closes, as it does if this process dies.
        let mut stdin = child.stdin.take().expect("it is piped");
        // A script that dies before it has read this is noticed by its silence.
        let _ = stdin.write_all(format!("{request}\n").as_bytes());
        child.wait_with_output()
    }
}

fn request(input: &TritonInput, options: &Options) -> Value {
    json!({
        "ir": input.ir,
        "target": input.target.name(),
        "warp_size": input.target.warp_size(),
        // Triton passes over an option that is null, or that its back end lacks.
        "options": {
            "num_warps": input.num_warps,
            "num_stages": input.num_stages,
            "matrix_instr_nonkdim": options.matrix_instr_size,
            "waves_per_eu": options.waves_per_eu,
            "kpack": options.kpack,
            "enable_fp_fusion": options.no_fp_fusion.then_some(false),
            "enable_reflect_ftz": options.keep_subnormals.then_some(false),
        },
    })
}

fn read_answer(output: &Output) -> Result<Answer, String> {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let last_line = stdout.lines().next_back().unwrap_or_default();
    let answer: Result<Answer, String> =
        serde_json::from_str(last_line).unwrap_or_else(|_| Err(format!("it ended with no answer ({})", output.status)));
    answer.map_err(|reason| match complaint(&String::from_utf8_lossy(&output.stderr)) {
        Some(words) => format!("{reason}: {words}"),
        None => reason,
    })
}

/// MLIR's last error, or a failed assertion. Earlier errors may be of a spelling that was only tried.
fn complaint(stderr: &str) -> Option<String> {
    let words = stderr.lines().rev().find_map(|line| {
        let error = line.split_once("error: ").map(|(_, words)| words);
        error.or_else(|| line.find("Assertion").map(|start| &line[start..]))
    });
    words.map(|words| words.chars().take(MOST_CHARACTERS).collect())
}
