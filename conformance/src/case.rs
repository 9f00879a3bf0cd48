//! A kernel with its launch and data, and the two ways to run it. Both are the ways that `tilescope run` takes.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use tilescope_core::{Compilation, Kernel, LineIndex, Options, Target};
use tilescope_protocol::{self as protocol, Assembly, Bytes, Job, JobError, Launch};
use tilescope_simulate::{Memory, Simulator, read_tensor, write_tensors};

use crate::Failure;

pub(crate) const DATA_FILE: &str = "data.safetensors";

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub source: String,
    pub launch: Launch,
    /// The contents of the buffers that the launch does not fill itself.
    pub data: BTreeMap<String, Bytes>,
    /// Where there is none, the interpreter is the reference.
    pub recorded: Option<Record>,
    pub tolerance: Tolerance,
    pub matrix_instr_size: u32,
    /// Of the Triton that wrote the source, if that is TritonGPU IR.
    pub triton_version: Option<String>,
    /// Where it was read from, if it was not generated.
    pub(crate) folder: Option<PathBuf>,
}

/// A run on a GPU.
#[derive(Clone)]
pub struct Record {
    pub memory: Memory,
    /// The IR that ran. How it rounds decides the tolerance, even for a spelling of the case that rounds less.
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// Equal values. Zeros of either sign are equal, and so are all NaNs.
    Exact,
    /// `error_over_tolerance` of `bench/vs_triton.py`.
    Rounding,
}

impl Case {
    pub fn new(name: String, source: String, launch: Launch, tolerance: Tolerance) -> Self {
        Self {
            name,
            source,
            launch,
            data: BTreeMap::new(),
            recorded: None,
            triton_version: None,
            tolerance,
            matrix_instr_size: 0,
            folder: None,
        }
    }

    /// The same launch and reference, for another spelling of the kernel.
    pub fn with_source(&self, name: String, source: String) -> Self {
        Self {
            name,
            source,
            ..self.clone()
        }
    }

    /// The case with what the interpreter makes of it as its record, to which other spellings are then held.
    pub fn with_interpreted_record(self) -> Result<Self, Failure> {
        Ok(Self {
            recorded: Some(Record {
                memory: self.interpret()?,
                source: self.source.clone(),
            }),
            ..self
        })
    }

    /// Reads a case's folder, with the record in it if there is one.
    pub(crate) fn read(folder: &Path) -> Result<Self, Box<dyn Error>> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let launch = Launch::parse(&std::fs::read_to_string(folder.join("launch.json"))?)?;
        let mut case = Self::new(
            name,
            std::fs::read_to_string(folder.join("kernel.ttir"))?,
            launch,
            Tolerance::Rounding,
        );
        case.folder = Some(folder.to_owned());
        if !folder.join(DATA_FILE).exists() {
            return Ok(case);
        }
        let file = std::fs::read(folder.join(DATA_FILE))?;
        let mut after = BTreeMap::new();
        for (name, spec) in &case.launch.buffers {
            let before = read_tensor(&file, name, spec)?;
            // Only the buffers that changed are recorded.
            after.insert(
                name.clone(),
                read_tensor(&file, &format!("{name}.expected"), spec).unwrap_or(before.clone()),
            );
            case.data.insert(name.clone(), before);
        }
        case.recorded = Some(Record {
            memory: Memory::new(&case.launch, &after)?,
            source: case.source.clone(),
        });
        Ok(case)
    }

    /// Writes what `tilescope run` needs into a folder of the case's name under `parent`, and returns that folder.
    pub fn save(&self, parent: &Path) -> Result<PathBuf, Box<dyn Error>> {
        let folder = parent.join(&self.name);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("kernel.ttir"), &self.source)?;
        std::fs::write(folder.join("launch.json"), self.launch.to_json())?;
        std::fs::write(folder.join(DATA_FILE), write_tensors(&self.memory(&self.data)?)?)?;
        Ok(folder)
    }

    pub(crate) fn memory(&self, data: &BTreeMap<String, Bytes>) -> Result<Memory, Failure> {
        Memory::new(&self.launch, data).map_err(|error| error.message)
    }

    pub fn compilation(&self, target: Target) -> Compilation {
        let mut options = Options::default();
        (options.target, options.matrix_instr_size) = (Some(target), self.matrix_instr_size);
        (options.num_warps, options.num_stages) = (self.launch.num_warps, self.launch.num_stages);
        options.triton_version.clone_from(&self.triton_version);
        tilescope_core::compile(&self.source, &options)
    }

    pub fn compile(&self, target: Target) -> Result<Kernel, Failure> {
        let Compilation {
            kernel, diagnostics, ..
        } = self.compilation(target);
        kernel.ok_or_else(|| {
            let Some(first) = diagnostics.first() else {
                return "refused, with no error".to_owned();
            };
            let line = LineIndex::new(&self.source).position(first.span.start).line;
            format!("refused: {} at line {line}: {}", first.code, first.message)
        })
    }

    fn run(&self, kernel: protocol::Kernel, simulator: Simulator) -> Result<Memory, JobError> {
        let mut job = Job::new(kernel, self.launch.clone());
        job.data = self.data.clone();
        job.return_data = true;
        job.diagnose = false;
        Memory::new(&self.launch, &tilescope_simulate::run(&job, simulator)?.data)
    }

    /// The buffers after a run in the interpreter.
    pub fn interpret(&self) -> Result<Memory, Failure> {
        self.run(protocol::Kernel::Ir(self.source.clone()), Simulator::Interpreter)
            .map_err(|error| format!("interpreter: line {}: {}", error.line.unwrap_or(0), error.message))
    }

    /// The buffers after a run in the emulator.
    pub fn emulate(&self, assembly: &Assembly) -> Result<Memory, Failure> {
        self.run(protocol::Kernel::Assembly(assembly.clone()), Simulator::Emulator)
            .map_err(|error| {
                let Some(line) = error.asm_line else {
                    return error.message;
                };
                let text = assembly.asm.lines().nth(line as usize - 1).unwrap_or_default();
                format!("{} at assembly line {line}: `{:.100}`", error.message, text.trim())
            })
    }
}
