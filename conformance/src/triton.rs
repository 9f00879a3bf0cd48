//! Triton's own PTX, on which the emulator is checked apart from our compiler.

use std::error::Error;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use tilescope_core::{Options, Program, Target};
use tilescope_protocol::{Arg, Assembly, BufferSpec, Bytes, DType, Init, Launch, Number};
use tilescope_simulate::Memory;

use crate::assembler::run_tool;
use crate::{Case, path_from_environment, repository_path};

/// Triton's kernels end with pointers to two scratch areas. They make tensor maps in the first.
const SCRATCH_POINTERS: usize = 2;
const SCRATCH_BUFFER: &str = "triton_scratch";

/// What `tools/triton_ptx.py` writes.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Compiled {
        asm: String,
        threads: u32,
        shared_bytes: u32,
        /// For each program.
        #[serde(default)]
        scratch_bytes: u64,
    },
    Refused(String),
}

/// Triton's code for a case, and the launch that it needs.
#[derive(Clone)]
pub struct TritonKernel {
    pub(crate) launched: Case,
    /// The case's own launch, which has no scratch.
    plain_launch: Launch,
    pub assembly: Assembly,
}

impl TritonKernel {
    pub fn new(case: &Case, asm: String, threads: u32, shared_bytes: u32) -> Result<Self, Box<dyn Error>> {
        let program = Program::parse(&case.source, &Options::default()).map_err(|errors| format!("{errors:?}"))?;
        let types = program.parameters().iter().map(|parameter| match parameter.pointer {
            true => format!("!tt.ptr<{}>", parameter.scalar.name()),
            false => parameter.scalar.name().to_owned(),
        });
        let parameters = types.chain(vec!["i64".to_owned(); SCRATCH_POINTERS]).collect();
        let mut launched = case.clone();
        launched
            .launch
            .args
            .extend(vec![Arg::Number(Number::Int(0)); SCRATCH_POINTERS]);
        Ok(Self {
            launched,
            plain_launch: case.launch.clone(),
            assembly: Assembly {
                asm,
                entry: program.name().to_owned(),
                threads,
                shared_bytes,
                parameters,
                write_only: Vec::new(),
            },
        })
    }

    /// Gives each program `bytes` of global scratch.
    fn with_scratch(mut self, bytes: u64) -> Self {
        if bytes == 0 {
            return self;
        }
        let launch = &mut self.launched.launch;
        let programs: u64 = launch.grid.into_iter().map(u64::from).product();
        let scratch = BufferSpec {
            dtype: DType::I8,
            len: bytes * programs,
            init: Init::Zeros,
        };
        launch.buffers.insert(SCRATCH_BUFFER.to_owned(), scratch);
        let position = launch.args.len() - SCRATCH_POINTERS;
        launch.args[position] = Arg::Buffer {
            buffer: SCRATCH_BUFFER.to_owned(),
            offset: 0,
        };
        self.assembly.parameters[position] = "!tt.ptr<i8>".to_owned();
        self
    }

    /// The case's buffers after a run in the emulator.
    pub fn emulate(&self) -> Result<Memory, crate::Failure> {
        let memory = self.launched.emulate(&self.assembly)?;
        let own = memory.buffers().filter(|buffer| buffer.name != SCRATCH_BUFFER);
        let data = own.map(|buffer| (buffer.name.to_owned(), Bytes(buffer.bytes.to_vec())));
        Memory::new(&self.plain_launch, &data.collect()).map_err(|error| error.message)
    }
}

/// Triton's code for each of `cases` that it compiles for `target`. Results are kept in `cache`, and reused.
pub fn compile_with_triton<'c>(
    cases: &'c [Case],
    target: Target,
    cache: &Path,
) -> Result<Vec<(&'c Case, TritonKernel)>, Box<dyn Error>> {
    let Some(python) = path_from_environment("TILESCOPE_PYTHON", "emulating Triton's PTX") else {
        return Ok(Vec::new());
    };
    let cache = cache.join(target.name());
    let read = |case: &Case, file| std::fs::read_to_string(cache.join(&case.name).join(file));
    let is_cached = |case: &Case| {
        read(case, "triton.json").is_ok() && read(case, "kernel.ttir").is_ok_and(|text| text == case.source)
    };
    let missing: Vec<_> = cases
        .iter()
        .filter(|case| !is_cached(case))
        .map(|case| case.save(&cache))
        .collect::<Result<_, _>>()?;
    if !missing.is_empty() {
        let script = repository_path("conformance/tools/triton_ptx.py");
        run_tool(Command::new(python).arg(script).arg(target.name()).args(missing))?;
    }
    let mut compiled = Vec::new();
    for case in cases {
        match serde_json::from_str(&read(case, "triton.json")?)? {
            Outcome::Compiled {
                asm,
                threads,
                shared_bytes,
                scratch_bytes,
            } => {
                let kernel = TritonKernel::new(case, asm, threads, shared_bytes)?;
                compiled.push((case, kernel.with_scratch(scratch_bytes)));
            }
            Outcome::Refused(reason) => {
                eprintln!("skipped: {}, which Triton refuses for {target}: {reason}", case.name)
            }
        }
    }
    Ok(compiled)
}
