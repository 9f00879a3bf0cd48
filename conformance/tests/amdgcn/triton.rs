//! Triton's own AMDGCN gives the right results with no complaint, and a complaint once something needed is gone.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Value, json};
use tilescope_conformance::{Case, TritonKernel, corpus, repository_path};

use crate::{TARGETS, dots, filter, mnemonic, one_state_less, tool, with_line};

/// Cases with outputs recorded on a GPU.
const RECORDED: &str = "atomics-ae94 attention-f55f call_while-b62e convert-1de3 convert-339b convert-41d4 \
    dot_scaled-790e gather-ce80 histogram-b24f integers-1f59 integers-25a9 log_sum_exp-aea6 matmul-1af1 \
    matmul-7953 normal_int-0102 scan_columns-025a softmax-8fd3 spin_lock-06a5 sum_rows_by_key-5997 transpose-948a";

/// The dots for `target`: the instruction that each must get, the case, and the instruction size to ask for.
fn dots(target: &str) -> Vec<(String, Case, u32)> {
    // An instruction's shape and types, as CDNA 3 spells them, and the operands that get it.
    let mut shapes: Vec<(String, &str)> = Vec::new();
    let mut add = |depths: [u32; 2], types: &str, operands| match depths {
        [0, depth] => shapes.push((format!("16x16x{depth}_{types}"), operands)),
        [large, small] => {
            shapes.extend([format!("32x32x{large}_{types}"), format!("16x16x{small}_{types}")].map(|s| (s, operands)));
        }
    };
    let is_cdna = target.starts_with("gfx9");
    for ty in ["f16", "bf16"] {
        add(if is_cdna { [8, 16] } else { [0, 16] }, ty, ty);
    }
    if is_cdna {
        add([2, 4], "f32", "f32");
        add([0, 4], "f64", "f64");
        add(if target == "gfx90a" { [8, 16] } else { [16, 32] }, "i8", "i8");
    } else {
        add([0, 16], "iu8", "i8");
    }
    // Triton swaps the operands of a matrix instruction, to transpose its result.
    let bytes = |fp8: [&'static str; 3]| ["fp8_fp8", "bf8_bf8", "bf8_fp8"].into_iter().zip(fp8);
    let standard = ["f8E4M3FN", "f8E5M2", "f8E4M3FN*f8E5M2"];
    match target {
        "gfx942" => {
            add([4, 8], "xf32", "tf32");
            let own = ["f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3FNUZ*f8E5M2FNUZ"];
            bytes(own).for_each(|(types, operands)| add([16, 32], types, operands));
        }
        "gfx950" => {
            bytes(standard).for_each(|(types, operands)| add([16, 32], types, operands));
            add([16, 32], "f16", "f16");
            add([16, 32], "bf16", "bf16");
            add([32, 64], "i8", "i8");
            add([64, 128], "f8f6f4", standard[2]);
        }
        "gfx1201" => bytes(standard).for_each(|(types, operands)| add([0, 16], types, operands)),
        _ => {}
    }
    let plain = shapes.into_iter().map(|(shape, operands)| {
        let numbers: Vec<usize> = shape
            .split(['x', '_'])
            .map_while(|number| number.parse().ok())
            .collect();
        // A deeper dot would get gfx950's deeper instruction.
        let depth = if target == "gfx950" { numbers[2] } else { 2 * numbers[2] };
        (
            shape,
            dots::plain(operands, depth),
            if is_cdna { numbers[0] as u32 } else { 0 },
        )
    });
    let formats = [["e4m3", "e2m1"], ["e2m1", "e2m1"], ["e5m2", "e4m3"]]
        .into_iter()
        .filter(|_| target == "gfx950");
    let scaled = formats.flat_map(|formats| {
        [("scale_f32_32x32x64", 32), ("scale_f32_16x16x128", 16)]
            .map(|(shape, size)| (shape.to_owned(), dots::scaled(formats), size))
    });
    plain.chain(scaled).collect()
}

/// What `tools/triton_amdgcn.py` prints for a kernel.
#[derive(Deserialize)]
struct Output {
    asm: String,
    threads: u32,
    shared_bytes: u32,
}

struct Compiled {
    case: Case,
    kernel: TritonKernel,
}

impl Compiled {
    fn new(
        case: Case,
        Output {
            asm,
            threads,
            shared_bytes,
        }: Output,
    ) -> Self {
        Self {
            kernel: TritonKernel::new(&case, asm, threads, shared_bytes).unwrap(),
            case,
        }
    }

    fn asm(&self) -> &str {
        &self.kernel.assembly.asm
    }

    /// Runs `asm` in place of Triton's code, and checks the results.
    fn run(&self, asm: String) -> Result<(), String> {
        let mut kernel = self.kernel.clone();
        kernel.assembly.asm = asm;
        self.case
            .compare(&kernel.emulate()?, &self.case.recorded.as_ref().unwrap().memory)
    }

    fn mnemonics(&self) -> impl Iterator<Item = &str> {
        self.asm().lines().map(mnemonic)
    }
}

fn compile(python: &Path, target: &str, jobs: &[Value]) -> Vec<Output> {
    let cache = format!("{}/triton-amdgcn", env!("CARGO_TARGET_TMPDIR"));
    let script = repository_path("conformance/tools/triton_amdgcn.py");
    let printed = filter(
        Command::new(python).arg(script).args([target, &cache]),
        &json!(jobs).to_string(),
    );
    serde_json::from_str(&printed).unwrap()
}

/// Triton's code for a case of one warp, if there is a Triton.
pub(crate) fn tritons_kernel(case: &Case, target: &str) -> Option<TritonKernel> {
    let job = json!({"source": case.source, "options": {"num_warps": 1}});
    let output = compile(&tool("TILESCOPE_PYTHON")?, target, &[job]).remove(0);
    Some(Compiled::new(case.clone(), output).kernel)
}

/// Empty without Triton.
fn kernels(target: &str) -> &'static [Compiled] {
    static KERNELS: [OnceLock<Vec<Compiled>>; TARGETS.len()] = [const { OnceLock::new() }; TARGETS.len()];
    KERNELS[TARGETS.iter().position(|known| *known == target).unwrap()].get_or_init(|| {
        let Some(python) = tool("TILESCOPE_PYTHON") else {
            return Vec::new();
        };
        let is_listed = |case: &Case| RECORDED.split(' ').any(|name| case.name == format!("ops-{name}"));
        let recorded = corpus()
            .into_iter()
            .filter(is_listed)
            .map(|case| (String::new(), case, 0));
        let cases: Vec<_> = recorded.chain(dots(target)).collect();
        let job = |(_, Case { source, launch, .. }, size): &(_, _, u32)| {
            let warps = launch.num_warps;
            let stages = launch.num_stages;
            let options = json!({"num_warps": warps, "num_stages": stages, "matrix_instr_nonkdim": size});
            json!({"source": source, "options": options})
        };
        let assemblies = compile(&python, target, &cases.iter().map(job).collect::<Vec<_>>());
        let compiled = cases.into_iter().zip(assemblies).map(|((shape, case, _), assembly)| {
            let compiled = Compiled::new(case, assembly);
            let has_shape = |name: &str| name.replace('_', "").contains(&shape.replace('_', ""));
            assert!(
                compiled.mnemonics().any(has_shape),
                "{target} {} lacks {shape}",
                compiled.case.name
            );
            compiled
        });
        compiled.collect()
    })
}

fn each_target(check: impl Fn(&str, &[Compiled]) -> Vec<String>) {
    let compiled = TARGETS
        .iter()
        .map(|target| (target, kernels(target)))
        .filter(|(_, kernels)| !kernels.is_empty());
    let failures: Vec<_> = compiled
        .flat_map(|(target, kernels)| {
            check(target, kernels)
                .into_iter()
                .map(move |failure| format!("{target} {failure}"))
        })
        .collect();
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

#[test]
fn tritons_kernels_give_the_right_results_with_no_complaint() {
    each_target(|target, kernels| {
        println!("{target}: {} of Triton's kernels", kernels.len());
        let failure = |kernel: &Compiled| {
            kernel
                .run(kernel.asm().to_owned())
                .err()
                .map(|failure| format!("{}: {failure}", kernel.case.name))
        };
        kernels.iter().filter_map(failure).collect()
    });
}

#[test]
fn they_use_every_matrix_instruction_in_tritons_table_and_cross_lanes_and_shared_memory() {
    let table = std::fs::read_to_string(repository_path("conformance/data/triton-dots.tsv")).unwrap();
    each_target(|target, kernels| {
        assert!(kernels.len() >= 15);
        let used: BTreeSet<_> = kernels.iter().flat_map(Compiled::mnemonics).collect();
        let rows = table
            .lines()
            .filter(|row| mnemonic(row) == target)
            .filter_map(|row| row.rsplit('\t').next());
        let shared = if target.starts_with("gfx9") {
            "ds_read_b128"
        } else {
            "ds_load_b128"
        };
        let wanted = rows
            .filter(|name| name.starts_with("v_"))
            .chain([shared, "ds_bpermute_b32", "v_add_f32_dpp"]);
        wanted
            .filter(|name| !used.contains(name))
            .map(|name| format!("never uses {name}"))
            .collect()
    });
}

/// Weakens each line of the named kernels that `weaken`, given it and the next, has an answer for, one at a time.
/// Returns those lines, each with whether the emulator then complained with one of `codes`.
fn mutate(
    kernels: &[Compiled],
    names: &[&str],
    codes: &[&str],
    weaken: impl Fn(&str, &str) -> Option<String>,
) -> Vec<(String, bool)> {
    let mut outcomes = Vec::new();
    for kernel in kernels
        .iter()
        .filter(|kernel| names.iter().any(|name| kernel.case.name.starts_with(name)))
    {
        let asm = kernel.asm();
        // Hardware that preloads arguments skips the code that would load them.
        let preloads = asm.contains("preload_length");
        let entry = asm
            .lines()
            .position(|line| line.starts_with(".LBB") && preloads)
            .unwrap_or(0);
        for (index, line) in asm.lines().enumerate().skip(entry) {
            let next = asm
                .lines()
                .skip(index + 1)
                .map(str::trim)
                .find(|line| !line.starts_with('.'));
            let Some(weaker) = weaken(line.trim(), next.unwrap_or_default()) else {
                continue;
            };
            let failure = kernel.run(with_line(asm, index, &weaker)).err().unwrap_or_default();
            let caught = codes.iter().any(|code| failure.starts_with(code));
            outcomes.push((
                format!(
                    "{} line {}: `{}` {failure:.200}",
                    kernel.case.name,
                    index + 1,
                    line.trim()
                ),
                caught,
            ));
        }
    }
    assert!(!outcomes.is_empty(), "nothing to weaken in {names:?}");
    outcomes
}

fn unnoticed(outcomes: Vec<(String, bool)>) -> Vec<String> {
    outcomes
        .into_iter()
        .filter(|(_, caught)| !caught)
        .map(|(line, _)| line)
        .collect()
}

#[test]
fn deleting_a_wait_for_a_load_is_noticed() {
    each_target(|target, kernels| {
        let is_wait = |line: &str| {
            ["s_waitcnt ", "s_wait_loadcnt", "s_wait_dscnt", "s_wait_kmcnt"]
                .iter()
                .any(|wait| line.starts_with(wait))
        };
        // These kernels have no branches, which make LLVM wait again on a path that already has. The fences of a
        // lone wave order nothing. A no-op takes the wait's place, since that also counts as a wait state.
        let outcomes = mutate(
            kernels,
            &["dot-f16", "dot-i8", "ops-scan"],
            &["missing-wait"],
            |line, next| (is_wait(line) && next != "; wave barrier").then(|| "s_nop 0".to_owned()),
        );
        println!("{target}: {} waits deleted", outcomes.len());
        unnoticed(outcomes)
    });
}

#[test]
fn shortening_a_no_op_is_noticed() {
    each_target(|target, kernels| {
        let outcomes = mutate(kernels, &["dot-", "ops-integers"], &["hazard"], |line, _| {
            matches!(mnemonic(line), "s_nop" | "v_nop" | "s_waitcnt_depctr" | "s_wait_alu")
                .then(|| one_state_less(line))
        });
        println!("{target}: {} no-ops shortened", outcomes.len());
        unnoticed(outcomes)
    });
}

#[test]
fn deleting_a_barrier_is_noticed() {
    each_target(|target, kernels| {
        let outcomes = mutate(
            kernels,
            &["ops-softmax", "ops-transpose", "ops-histogram", "ops-scan"],
            &["shared-memory-race", "divergent-barrier"],
            |line, _| line.starts_with("s_barrier").then(|| "s_nop 0".to_owned()),
        );
        println!("{target}: {} barriers deleted", outcomes.len());
        unnoticed(outcomes)
    });
}

#[test]
fn damaged_text_never_panics() {
    const WORDS: [&str; 12] = [
        "",
        "v255",
        "s[0:7]",
        "a[3:1]",
        "-1",
        "0xffffffffffffffff",
        "exec",
        "null",
        "(",
        "|",
        "1.5",
        "offset:-9999999999",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for kernel in TARGETS
        .iter()
        .flat_map(|target| kernels(target))
        .filter(|kernel| kernel.case.name.starts_with("dot"))
    {
        let lines: Vec<_> = kernel.asm().lines().collect();
        for _ in 0..10 {
            let index = random.usize(..lines.len());
            let mut words: Vec<_> = lines[index].split([' ', ',']).collect();
            let word = random.usize(..words.len());
            let replacement = WORDS[random.usize(..WORDS.len())];
            words[word] = replacement;
            let line = words.join(",").replace(",,", ", ").replacen(',', " ", 1);
            refused += usize::from(kernel.run(with_line(kernel.asm(), index, &line)).is_err());
        }
    }
    assert!(refused > 0 || kernels(TARGETS[0]).is_empty());
}
