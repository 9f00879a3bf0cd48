//! A kernel with its launch and data, and the two ways to run it.

use std::path::{Path, PathBuf};

use safetensors::SafeTensors;
use serde::Deserialize;
use tilescope_core::{Argument, Diagnostic, InterpretOptions, Kernel, LineIndex, Options, Program, Scalar, Target};
use tilescope_emulator as emulator;
use tilescope_protocol::{Arg, BufferSpec, Init, Launch};

use crate::Failure;

/// Far more than any case takes, and little enough that a miscompiled loop fails in seconds.
const STEP_BUDGET: u64 = 100_000_000;

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    /// Where it was read from, if it was not generated.
    pub folder: Option<PathBuf>,
    pub source: String,
    pub launch: Launch,
    /// In the order of `launch.buffers`.
    pub buffers: Vec<Buffer>,
    /// What each buffer held after a run on a GPU. Where there is no record, the interpreter is the reference.
    pub recorded: Option<Vec<Vec<u8>>>,
    pub tolerance: Tolerance,
}

/// A buffer before the launch.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub scalar: Scalar,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// Equal values. Zeros of either sign are equal, and so are all NaNs.
    Exact,
    /// `error_over_tolerance` of `bench/vs_triton.py`.
    Rounding,
}

/// What it takes to launch a compiled kernel.
#[derive(Clone, Debug, Deserialize)]
pub struct Assembly {
    pub asm: String,
    pub threads: u32,
    pub shared_bytes: u32,
    /// Null pointers to pass after the kernel's own arguments.
    #[serde(default)]
    pub extra_arguments: usize,
}

impl From<&Kernel> for Assembly {
    fn from(kernel: &Kernel) -> Self {
        Self {
            asm: kernel.asm.text.clone(),
            threads: kernel.threads,
            shared_bytes: kernel.shared_bytes,
            extra_arguments: 0,
        }
    }
}

impl Buffer {
    pub fn from_bits(name: &str, scalar: Scalar, elements: impl Iterator<Item = u64>) -> Self {
        let bytes = elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(scalar.bytes() as usize));
        Self { name: name.to_owned(), scalar, bytes: bytes.collect() }
    }

    /// The bits of each element in `bytes`, which is this buffer at any time.
    pub fn elements<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = u64> + use<'a> {
        let element = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bytes.chunks(self.scalar.bytes() as usize).map(element)
    }

    fn new(name: &str, spec: &BufferSpec, file: Option<&SafeTensors>) -> Self {
        let scalar = Scalar::from_name(spec.dtype.name()).expect("a launch spells types as the IR does");
        if let Init::File(_) = spec.init {
            let tensor = file.and_then(|file| file.tensor(name).ok()).expect("the data file has each buffer");
            return Self { name: name.to_owned(), scalar, bytes: tensor.data().to_vec() };
        }
        let mut random = fastrand::Rng::with_seed(name.bytes().fold(0, |seed, byte| seed << 8 | u64::from(byte)));
        let element = |_| match spec.init {
            Init::Fill(value) => value.to_f64(),
            Init::Range([low, high]) => random.i64(low.to_f64() as i64..high.to_f64() as i64) as f64,
            // Near enough to normal.
            Init::Normal => 2.0 * (random.f64() + random.f64() + random.f64()) - 3.0,
            Init::Zeros | Init::File(_) => 0.0,
        };
        Self::from_bits(name, scalar, (0..spec.len).map(element).map(|value| scalar.encode(value)))
    }
}

impl Case {
    /// A case whose buffers are filled as `launch` says. A `range` holds whole numbers, whatever the type.
    pub fn new(name: String, source: String, launch: Launch, tolerance: Tolerance) -> Self {
        let buffers = launch.buffers.iter().map(|(name, spec)| Buffer::new(name, spec, None)).collect();
        Self { name, folder: None, source, launch, buffers, recorded: None, tolerance }
    }

    /// Reads a folder of the corpus. Panics if it is damaged.
    pub(crate) fn recorded(folder: &Path) -> Self {
        let (name, source, launch) = read_folder(folder);
        let data = std::fs::read(folder.join("data.safetensors")).expect("a recorded case has data");
        let file = SafeTensors::deserialize(&data).expect("the data file is whole");
        let buffers: Vec<_> = launch.buffers.iter().map(|(name, spec)| Buffer::new(name, spec, Some(&file))).collect();
        let after = |buffer: &Buffer| match file.tensor(&format!("{}.expected", buffer.name)) {
            Ok(changed) => changed.data().to_vec(),
            Err(_) => buffer.bytes.clone(),
        };
        let recorded = Some(buffers.iter().map(after).collect());
        Self {
            name,
            folder: Some(folder.to_owned()),
            source,
            launch,
            buffers,
            recorded,
            tolerance: Tolerance::Rounding,
        }
    }

    /// Writes the kernel and its launch into a folder of the case's name under `parent`, and returns that folder.
    pub fn save(&self, parent: &Path) -> std::io::Result<PathBuf> {
        let folder = parent.join(&self.name);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("kernel.ttir"), &self.source)?;
        std::fs::write(folder.join("launch.json"), self.launch.to_json())?;
        if let Some(data) = self.folder.as_ref().map(|from| from.join("data.safetensors")).filter(|data| data.exists())
        {
            std::fs::write(folder.join("data.safetensors"), std::fs::read(data)?)?;
        }
        Ok(folder)
    }

    fn options(&self, target: Option<Target>) -> Options {
        let mut options = Options::default();
        (options.target, options.num_warps, options.num_stages) =
            (target, self.launch.num_warps, self.launch.num_stages);
        options
    }

    fn describe(&self, diagnostics: &[Diagnostic]) -> Failure {
        let Some(first) = diagnostics.first() else { return "no kernel, and no error".to_owned() };
        let line = LineIndex::new(&self.source).position(first.span.start).line;
        format!("{} at line {line}: {}", first.code, first.message)
    }

    pub(crate) fn parse(&self) -> Result<Program, Failure> {
        Program::parse(&self.source, &self.options(None)).map_err(|errors| self.describe(&errors))
    }

    pub fn compile(&self, target: Target) -> Result<Kernel, Failure> {
        let compilation = tilescope_core::compile(&self.source, &self.options(Some(target)));
        compilation.kernel.ok_or_else(|| format!("refused: {}", self.describe(&compilation.diagnostics)))
    }

    fn arguments(&self, program: Option<&Program>) -> Vec<Argument> {
        let argument = |(position, arg): (usize, &Arg)| match arg {
            Arg::Buffer { buffer: name, offset } => {
                let buffer =
                    self.buffers.iter().position(|buffer| buffer.name == *name).expect("the launch has the buffer");
                Argument::Pointer { buffer, offset: offset * u64::from(self.buffers[buffer].scalar.bytes()) }
            }
            Arg::Number(number) => {
                let scalar = program.map_or(
                    if matches!(number, tilescope_protocol::Number::Int(_)) { Scalar::I64 } else { Scalar::F32 },
                    |program| program.parameters()[position].scalar,
                );
                let integer = number.to_integer().filter(|_| !scalar.is_float());
                let low_bits = |value: i128| value as u64 & u64::MAX >> (64 - scalar.bits());
                Argument::Bits(integer.map_or_else(|| scalar.encode(number.to_f64()), low_bits))
            }
        };
        self.launch.args.iter().enumerate().map(argument).collect()
    }

    fn memory(&self) -> Vec<Vec<u8>> {
        self.buffers.iter().map(|buffer| buffer.bytes.clone()).collect()
    }

    /// The buffers after a run in the interpreter.
    pub fn interpret(&self) -> Result<Vec<Vec<u8>>, Failure> {
        let (program, mut memory) = (self.parse()?, self.memory());
        match program.interpret(
            self.launch.grid,
            &self.arguments(Some(&program)),
            &mut memory,
            &InterpretOptions::default(),
        ) {
            Ok(_) => Ok(memory),
            Err(fault) => Err(format!("interpreter: {}", self.describe(&[fault]))),
        }
    }

    /// The buffers after a run in the emulator.
    pub fn emulate(&self, assembly: &Assembly) -> Result<Vec<Vec<u8>>, Failure> {
        let arguments = self.arguments(self.parse().ok().as_ref()).into_iter().map(|argument| match argument {
            Argument::Bits(bits) => emulator::Argument::Bits(bits),
            Argument::Pointer { buffer, offset } => emulator::Argument::Buffer { index: buffer, offset },
        });
        let arguments = arguments.chain(vec![emulator::Argument::Bits(0); assembly.extra_arguments]).collect();
        let mut launch = emulator::Launch::new(self.launch.grid, assembly.threads, assembly.shared_bytes, arguments);
        (launch.step_budget, launch.count_accesses) = (STEP_BUDGET, false);
        let mut memory = self.memory();
        let Err(fault) = emulator::run(&assembly.asm, &launch, &mut memory) else { return Ok(memory) };
        let text = fault.line.and_then(|line| assembly.asm.lines().nth(line as usize - 1)).unwrap_or_default();
        Err(format!("{}: {fault}: `{:.100}`", fault.kind.code(), text.trim()))
    }
}

/// A case folder's name, kernel and launch. Panics if it is damaged.
pub(crate) fn read_folder(folder: &Path) -> (String, String, Launch) {
    let read = |file| {
        std::fs::read_to_string(folder.join(file)).unwrap_or_else(|error| panic!("{file} in {folder:?}: {error}"))
    };
    let launch =
        Launch::parse(&read("launch.json")).unwrap_or_else(|error| panic!("launch.json in {folder:?}: {error}"));
    (folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), read("kernel.ttir"), launch)
}
