//! What NVIDIA's assemblers and drivers need of our PTX, beyond its meaning.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tilescope_conformance::{Case, bench, cubin, path_from_environment, random_case, repository_path};
use tilescope_core::{Kernel, Options, Target, Vendor, compile};
use tilescope_simulate::assembly;

use crate::faults::python_case;

/// A program from the folder of Triton's that holds `TILESCOPE_PTXAS`. There, `ptxas` is that of CUDA 12.9.
fn tool(name: &str) -> Option<PathBuf> {
    Some(path_from_environment("TILESCOPE_PTXAS", "a test of NVIDIA's assembler")?.with_file_name(name))
}

fn sass(ptxas: &Path, kernel: &Kernel) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, cubin(ptxas, kernel).unwrap()).unwrap();
    let printed = Command::new(ptxas.with_file_name("nvdisasm"))
        .arg(file.path())
        .output()
        .unwrap()
        .stdout;
    String::from_utf8(printed).unwrap()
}

/// `codegen/backend/ptx/disguise.rs` says what ptxas makes of these constants.
#[test]
fn ptxas_sees_no_constant_in_a_narrow_mma_or_an_fp8_conversion() {
    let Some(ptxas) = tool("ptxas") else { return };
    let negative_b = "def k(x: '*fp16', y: '*fp32'):
    i = tl.arange(0, 16)[:, None] * 8 + tl.arange(0, 8)[None, :]
    tl.store(y + i, tl.dot(tl.load(x + i), tl.full((8, 8), -2, tl.float16)))";
    let masked_rows = "def k(x: '*fp8e4nv', y: '*fp16'):
    rows = tl.arange(0, 128)[:, None]
    i = rows * 32 + tl.arange(0, 32)[None, :]
    tl.store(y + i, tl.load(x + i, rows < 59, other=-7.0).to(tl.float16))";
    for (kernel, instruction) in [(negative_b, "HMMA"), (masked_rows, "UNPACK_B")] {
        let case = python_case(kernel, json!(["x", "y"]));
        let compiled = case.compile(Target::Sm90).unwrap();
        case.compare(&case.emulate(&assembly(&compiled)).unwrap(), &case.interpret().unwrap())
            .unwrap();
        let sass = sass(&ptxas, &compiled);
        let lines: Vec<&str> = sass.lines().filter(|line| line.contains(instruction)).collect();
        assert!(!lines.is_empty(), "{sass}");
        for line in lines {
            assert!(
                line.split(", ").skip(1).all(|operand| operand.starts_with(['R', 'U'])),
                "{line}"
            );
        }
    }
}

/// Without its copy, ptxas 12 puts `p` in the registers of `q`, which the next trip then multiplies.
#[test]
fn an_a_in_registers_is_written_afresh_on_each_trip() {
    let Some(ptxas) = tool("ptxas") else { return };
    let kernel = "def k(x: '*fp16', y: '*fp32'):
    tiles = tl.make_tensor_descriptor(x, [512, 64], [64, 1], [64, 64])
    q = tl.dot(tiles.load([0, 0]), tiles.load([64, 0])).to(tl.float16)
    acc = tl.zeros((64, 64), tl.float32)
    for row in range(0, 512, 64):
        p = tl.exp2(tl.dot(q, tiles.load([row, 0]).T))
        acc = tl.dot(p.to(tl.float16), tiles.load([448 - row, 0]), acc)
    tl.store(y + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :], acc)";
    let compiled = python_case(kernel, json!(["x", "y"])).compile(Target::Sm90).unwrap();
    let sass = sass(&ptxas, &compiled);
    let lines: Vec<&str> = sass.lines().collect();
    let register_a = |line: &str| {
        let a = line.split_once("HGMMA")?.1.split(", ").nth(1)?;
        a.starts_with('R').then(|| a.to_owned())
    };
    let first = lines.iter().position(|line| register_a(line).is_some()).unwrap();
    let writes_it = format!("LOP3.LUT {},", register_a(lines[first]).unwrap());
    let mut this_trip = lines[..first]
        .iter()
        .rev()
        .take_while(|line| !line.contains("SYNCS.PHASECHK"));
    assert!(this_trip.any(|line| line.contains(&writes_it)), "{sass}");
}

#[test]
fn ptxas_12_keeps_the_reset_of_an_accumulator() {
    let Some(ptxas) = tool("ptxas") else { return };
    let source = std::fs::read_to_string(repository_path("conformance/data/faults/accumulator-reset/kernel.ttir"));
    let mut options = Options::default();
    options.num_stages = Some(1);
    let kernel = compile(&source.unwrap(), &options).kernel.unwrap();
    let selects = sass(&ptxas, &kernel).matches("SEL R").count();
    assert!(
        selects >= 32,
        "only {selects} selects are left for the 32 registers of the accumulator"
    );
}

/// An instruction's mnemonic, and the registers of its first operand.
fn destinations(line: &str) -> Option<(&str, Vec<&str>)> {
    let unguarded = if line.starts_with('@') {
        line.split_once(' ')?.1
    } else {
        line
    };
    let (mnemonic, operands) = unguarded.split_once(' ')?;
    let first = match operands.strip_prefix('{') {
        Some(vector) => vector.split('}').next()?,
        None => operands.split(',').next()?,
    };
    Some((mnemonic, first.split(", ").collect()))
}

/// `codegen/backend/ptx/accumulators.rs` says what ptxas 12.8 and 12.9 do otherwise.
#[test]
fn only_float_instructions_write_the_f32_accumulators_of_wgmma() {
    let mut checked = 0;
    for case in bench().into_iter().chain((0..300).map(random_case)) {
        let asm = case.compile(Target::Sm90).unwrap().asm.text;
        let writes: Vec<_> = asm.lines().map(str::trim).filter_map(destinations).collect();
        let is_f32_wgmma = |mnemonic: &str| mnemonic.starts_with("wgmma.mma_async") && mnemonic.contains(".f32.");
        let accumulators: HashSet<&str> = writes
            .iter()
            .filter(|(mnemonic, _)| is_f32_wgmma(mnemonic))
            .flat_map(|(_, to)| to.clone())
            .collect();
        for (mnemonic, to) in &writes {
            let writes_accumulator = to.iter().any(|register| accumulators.contains(register));
            let is_float = is_f32_wgmma(mnemonic) || mnemonic.ends_with(".f32");
            assert!(
                is_float || !writes_accumulator,
                "{}: `{mnemonic}` writes {to:?}",
                case.name
            );
        }
        checked += usize::from(!accumulators.is_empty());
    }
    assert!(checked >= 20, "only {checked} kernels use wgmma");
}

/// Every release of PTX since the one before Turing's.
const VERSIONS: [&str; 22] = [
    "6.2", "6.3", "6.4", "6.5", "7.0", "7.1", "7.2", "7.3", "7.4", "7.5", "7.6", "7.7", "7.8", "8.0", "8.1", "8.2",
    "8.3", "8.4", "8.5", "8.6", "8.7", "8.8",
];

fn one_version_older(kernel: &Kernel) -> Kernel {
    let stated = |version: &&str| kernel.asm.text.starts_with(&format!(".version {version}\n"));
    let at = VERSIONS.iter().position(stated).unwrap();
    let mut older = kernel.clone();
    older.asm.text = kernel.asm.text.replacen(VERSIONS[at], VERSIONS[at - 1], 1);
    older
}

#[test]
fn a_kernel_states_the_oldest_version_that_ptxas_accepts_for_it() {
    let Some(ptxas) = tool("ptxas") else { return };
    let case = |dtype: &str, body: &str| -> Case {
        let kernel = format!(
            "def k(x: '*{dtype}', y: '*fp32'):
    i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    {body}"
        );
        python_case(&kernel, json!(["x", "y"]))
    };
    let dot = "tl.store(y + i, tl.dot(tl.load(x + i), tl.load(x + i)))";
    let cases = [
        case("fp32", "tl.store(y + i, tl.load(x + i))"),
        case("fp32", "tl.store(y + i, tl.load(x + i, eviction_policy='evict_last'))"),
        case(
            "fp32",
            "tl.store(y + i, tl.load(x + i), cache_modifier='.cs', eviction_policy='evict_last')",
        ),
        case("fp32", "tl.atomic_add(y + i, tl.load(x + i))"),
        case(
            "bf16",
            "tl.store(x + i, tl.maximum(tl.load(x + i) * tl.load(y + i).to(tl.bfloat16), 1))",
        ),
        case("fp8e4nv", "tl.store(x + i, tl.load(y + i))"),
        case("fp8e4nv", dot),
        case("fp16", dot),
        case("i8", dot),
        // Operands that are computed in place need no `ldmatrix`.
        case("i8", "tl.store(y + i, tl.dot(i.to(tl.int8), (i * 3).to(tl.int8)))"),
    ];
    for (number, case) in cases.iter().enumerate() {
        for target in Target::all().filter(|target| target.vendor() == Vendor::Nvidia) {
            let kernel = case.compile(target).unwrap();
            assert_eq!(cubin(&ptxas, &kernel).err(), None, "case {number} on {target}");
            assert!(
                cubin(&ptxas, &one_version_older(&kernel)).is_err(),
                "case {number} on {target} could be older"
            );
        }
    }
}
