//! Triton's code for TMA, warp specialisation and tcgen05, held to exact results that NumPy computes.
//!
//! The kernels are in `tools/async_ptx`. Neither our compiler nor our interpreter has a part in these tests.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use tilescope_conformance::{path_from_environment, repository_path};
use tilescope_emulator::{Argument, Fault, Launch, TensorElement, TensorMap};
use tilescope_protocol::Bytes;

/// The share that CI takes, each with an instruction that it is there for.
const SHARE: [(&str, &str); 19] = [
    ("shift-1d@90", "cp.async.bulk.tensor.1d"),
    ("shift-5d@90", "cp.async.bulk.tensor.5d"),
    ("pad@90", "tensormap.replace.tile.fill_mode"),
    ("add-bf16@90", "cp.reduce.async.bulk.tensor"),
    ("copy-with-mbarrier@90", "cp.async.mbarrier.arrive"),
    ("attend-specialized@90", "setmaxnreg"),
    ("permute-rows@100", "tile::scatter4"),
    ("matmul-f16-m64@100", "16x32bx2"),
    ("matmul-tf32@100", "kind::tf32"),
    ("matmul-f8@100", "kind::f8f6f4"),
    ("matmul-i8@100", "kind::i8"),
    ("attend-specialized@100", "brx.idx"),
    ("mxfp4@100", "kind::mxf4."),
    ("mxfp8-by-mxfp4@100", "kind::mxf8f6f4"),
    ("nvfp4@100", "tcgen05.cp"),
    ("tensor-memory-128-256@100", "unpack::16b"),
    ("row-maxima@103", "tcgen05.ld.red"),
    ("mxfp8@120", "kind::mxf8f6f4.block_scale"),
    ("nvfp4@120", "kind::mxf4nvf4.block_scale"),
];

#[derive(Deserialize)]
struct Outcome {
    name: String,
    compiled: Option<Compiled>,
    refused: Option<String>,
}

#[derive(Deserialize)]
struct Compiled {
    asm: String,
    grid: [u32; 3],
    threads: u32,
    shared_bytes: u32,
    scratch_bytes: usize,
    arguments: Vec<Given>,
    buffers: Vec<Buffer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Given {
    Bits(u64),
    Buffer(usize),
    TensorMap {
        buffer: usize,
        element: u32,
        shape: Vec<u32>,
        byte_strides: Vec<u64>,
        box_shape: Vec<u32>,
        swizzle_bytes: u32,
    },
}

#[derive(Deserialize)]
struct Buffer {
    before: Bytes,
    after: Bytes,
    dtype: String,
}

impl Given {
    fn argument(&self) -> Argument {
        use TensorElement::*;
        match *self {
            Self::Bits(bits) => Argument::Bits(bits),
            Self::Buffer(index) => Argument::Buffer { index, offset: 0 },
            Self::TensorMap {
                buffer,
                element,
                ref shape,
                ref byte_strides,
                ref box_shape,
                swizzle_bytes,
            } => {
                let mut known = [U8, U32, I32, F16, F32, BF16, PaddedFp4].into_iter();
                let element = known.find(|&known| known as u32 == element).unwrap();
                let mut map = TensorMap::new(buffer, 0, element, shape, byte_strides, box_shape).unwrap();
                map.swizzle_bytes = swizzle_bytes;
                Argument::TensorMap(map)
            }
        }
    }
}

impl Buffer {
    /// The first byte of `got` that is wrong. Any NaN will do for another.
    fn first_difference(&self, got: &[u8]) -> Option<usize> {
        let is_nan = |bytes: &[u8], byte: usize| f32::from_le_bytes(bytes.as_chunks().0[byte / 4]).is_nan();
        let are_nans = |byte| self.dtype == "fp32" && is_nan(got, byte) && is_nan(&self.after.0, byte);
        (0..got.len()).find(|&byte| got[byte] != self.after.0[byte] && !are_nans(byte))
    }
}

impl Compiled {
    /// Runs `asm` in place of the kernel's own text, and returns the buffers.
    fn run(&self, asm: &str) -> Result<Vec<Vec<u8>>, Fault> {
        let mut buffers: Vec<_> = self.buffers.iter().map(|buffer| buffer.before.0.clone()).collect();
        let scratch = Argument::Buffer {
            index: buffers.len(),
            offset: 0,
        };
        buffers.push(vec![0xff; self.scratch_bytes]);
        let no_profile = Argument::Bits(0);
        let arguments = self.arguments.iter().map(Given::argument).chain([scratch, no_profile]);
        let launch = Launch::new(self.grid, self.threads, self.shared_bytes, arguments.collect());
        tilescope_emulator::run(asm, &launch, &mut buffers).map(|_| buffers)
    }

    fn failure(&self) -> Option<String> {
        let got = match self.run(&self.asm) {
            Ok(got) => got,
            Err(fault) => return Some(format!("{}: {fault}", fault.kind.code())),
        };
        let mut pairs = self.buffers.iter().zip(&got).enumerate();
        pairs.find_map(|(index, (buffer, got))| {
            Some(format!(
                "byte {} of buffer {index} is wrong",
                buffer.first_difference(got)?
            ))
        })
    }
}

/// The cases that are named, or else all, as the Triton in the environment's `variable` compiles them.
fn compile(variable: &str, names: &[&str]) -> Option<Vec<Outcome>> {
    let python = path_from_environment(variable, "emulating Triton's asynchronous code")?;
    let output = Command::new(python)
        .arg("-B")
        .arg(repository_path("conformance/tools/async_ptx/main.py"))
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("triton/asynchronous"))
        .args(names)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

static COMPILED_SHARE: LazyLock<Option<Vec<Outcome>>> =
    LazyLock::new(|| compile("TILESCOPE_PYTHON", &SHARE.map(|(name, _)| name)));

fn find<'o>(outcomes: &'o [Outcome], name: &str) -> &'o Compiled {
    let outcome = outcomes.iter().find(|outcome| outcome.name == name).unwrap();
    outcome
        .compiled
        .as_ref()
        .unwrap_or_else(|| panic!("{name}: {:?}", outcome.refused))
}

#[test]
fn tritons_asynchronous_code_gives_exact_results() {
    let Some(outcomes) = &*COMPILED_SHARE else { return };
    for (name, instruction) in SHARE {
        let kernel = find(outcomes, name);
        assert!(kernel.asm.contains(instruction), "{name} has no {instruction}");
        assert_eq!(kernel.failure(), None, "{name}");
    }
}

/// A kernel, the instructions to delete from it, and the complaint that must follow.
const DELETIONS: [(&str, &str, &str); 20] = [
    ("pad@90", "mbarrier.try_wait", "missing-wait"),
    ("pad@90", "mbarrier.init", "illegal-instruction"),
    ("pad@90", "mbarrier.arrive.expect_tx", "deadlock"),
    ("pad@90", "cp.async.bulk.tensor.2d.shared", "wrong-byte-count"),
    ("pad@90", "fence.proxy.tensormap", "hazard"),
    ("pad@90", "tensormap.cp_fenceproxy", "hazard"),
    ("copy-with-mbarrier@90", "mbarrier.try_wait", "missing-wait"),
    ("attend-specialized@90", "mbarrier.try_wait", "shared-memory-race"),
    ("attend-specialized@90", "mbarrier.arrive.shared", "deadlock"),
    ("attend-specialized@90", "setmaxnreg.dec", "deadlock"),
    ("attend-specialized@90", "fence.proxy.async", "hazard"),
    ("matmul-i8@100", "cp.async.bulk.commit_group", "missing-wait"),
    ("matmul-i8@100", "cp.async.bulk.wait_group", "missing-wait"),
    ("matmul-i8@100", "mbarrier.try_wait", "missing-wait"),
    ("matmul-i8@100", "tcgen05.dealloc", "illegal-instruction"),
    ("attend-specialized@100", "tcgen05.commit", "deadlock"),
    ("attend-specialized@100", "tcgen05.wait::ld", "missing-wait"),
    ("attend-specialized@100", "tcgen05.wait::st", "missing-wait"),
    ("attend-specialized@100", "bar.sync", "shared-memory-race"),
    ("nvfp4@100", "mbarrier.try_wait", "missing-wait"),
];

/// `asm` without the instructions that start with `opcode`. A wait on an mbarrier becomes one that passes at once.
fn without(asm: &str, opcode: &str) -> String {
    let edit = |line: &str| {
        let instruction = line.split_whitespace().find(|word| !word.starts_with('@'));
        match instruction {
            Some(name) if name.starts_with(opcode) && name.contains("try_wait") => "mov.pred complete, 1;".to_owned(),
            Some(name) if name.starts_with(opcode) => String::new(),
            _ => line.to_owned(),
        }
    };
    asm.lines().map(edit).collect::<Vec<_>>().join("\n")
}

#[test]
fn deleting_what_tritons_asynchronous_code_needs_is_reported() {
    let Some(outcomes) = &*COMPILED_SHARE else { return };
    for (name, opcode, complaint) in DELETIONS {
        let kernel = find(outcomes, name);
        let fault = kernel.run(&without(&kernel.asm, opcode)).map(drop).expect_err(opcode);
        assert_eq!(fault.kind.code(), complaint, "{name} without {opcode}: {fault}");
    }
}

#[test]
fn a_parity_that_never_flips_is_reported() {
    let Some(outcomes) = &*COMPILED_SHARE else { return };
    let kernel = find(outcomes, "matmul-i8@100");
    let always_even = |line: &str| match line.rsplit_once(',') {
        Some((start, _)) if line.contains("try_wait.parity") => format!("{start}, 0;\n"),
        _ => format!("{line}\n"),
    };
    let asm: String = kernel.asm.lines().map(always_even).collect();
    let fault = kernel.run(&asm).map(drop).unwrap_err();
    assert_eq!(fault.kind.code(), "wrong-phase", "{fault}");
}

#[test]
#[ignore = "compiles every case with two releases of Triton"]
fn all_of_tritons_asynchronous_code_gives_exact_results() {
    let mut failures = Vec::new();
    for variable in ["TILESCOPE_PYTHON", "TILESCOPE_PYTHON_3_6"] {
        let mut right = 0;
        for Outcome {
            name,
            compiled,
            refused,
        } in compile(variable, &[]).unwrap_or_default()
        {
            match compiled.map(|kernel| kernel.failure()) {
                Some(None) => right += 1,
                Some(Some(failure)) => failures.push(format!("{variable}: {name}: {failure}")),
                None => println!(
                    "{variable} refuses {name}: {:?}",
                    refused.unwrap_or_default().lines().last()
                ),
            }
        }
        println!("{variable}: {right} kernels are right");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
