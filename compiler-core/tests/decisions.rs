//! The remarks and reports describe the code that is emitted.

use std::path::Path;

use tilescope_core::{Compilation, Diagnostic, Kernel, Options, Severity, Span, Target, compile};

const TARGETS: [Target; 3] = [Target::Sm80, Target::Sm90, Target::Gfx942];

struct Benchmark {
    name: String,
    source: String,
    options: Options,
}

fn benchmarks() -> Vec<Benchmark> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench/kernels");
    let read = |folder: &Path| {
        let launch = std::fs::read_to_string(folder.join("launch.json")).ok()?;
        let launch: serde_json::Value = serde_json::from_str(&launch).unwrap();
        let number = |key: &str| launch[key].as_u64().map(|number| number as u32);
        let mut options = Options::default();
        options.num_warps = number("num_warps");
        options.num_stages = number("num_stages");
        options.inspect = true;
        let source = std::fs::read_to_string(folder.join("kernel.ttir")).ok()?;
        Some(Benchmark {
            name: folder.file_name()?.to_str()?.into(),
            source,
            options,
        })
    };
    let found: Vec<_> = folder
        .read_dir()
        .unwrap()
        .filter_map(|entry| read(&entry.unwrap().path()))
        .collect();
    assert_eq!(found.len(), 21);
    found
}

fn benchmark(name: &str) -> Benchmark {
    benchmarks()
        .into_iter()
        .find(|benchmark| benchmark.name == name)
        .unwrap()
}

impl Benchmark {
    fn compile(&self, target: Target) -> (Kernel, Vec<Diagnostic>) {
        let mut options = self.options.clone();
        options.target = Some(target);
        let Compilation {
            kernel, diagnostics, ..
        } = compile(&self.source, &options);
        (
            kernel.unwrap_or_else(|| panic!("{} on {target}: {diagnostics:?}", self.name)),
            diagnostics,
        )
    }
}

fn lines_from(kernel: &Kernel, span: Span) -> impl Iterator<Item = &str> {
    kernel
        .asm
        .text
        .lines()
        .zip(&kernel.asm.spans)
        .filter(move |(_, from)| **from == Some(span))
        .map(|(line, _)| line)
}

fn field<'a>(diagnostic: &'a Diagnostic, name: &str) -> Option<&'a str> {
    diagnostic
        .fields
        .iter()
        .find(|(key, _)| key == name)
        .map(|(_, value)| &value[..])
}

/// The bits that a line of PTX moves to or from global memory in each thread.
fn global_bits(line: &str) -> Option<u32> {
    let mnemonic = line.split_whitespace().find(|word| word.contains(".global"))?;
    if mnemonic.starts_with("cp.async") {
        return Some(8 * line.split(", ").nth(2)?.trim_end_matches(';').parse::<u32>().ok()?);
    }
    let count = mnemonic
        .split('.')
        .find_map(|part| part.strip_prefix('v')?.parse().ok())
        .unwrap_or(1);
    Some(count * mnemonic.rsplit('.').next()?[1..].parse::<u32>().ok()?)
}

#[test]
fn what_is_said_of_the_benchmarks_is_what_they_get() {
    for benchmark in benchmarks() {
        for target in TARGETS {
            let ((kernel, diagnostics), at) = (benchmark.compile(target), format!("{} on {target}", benchmark.name));
            for dot in &kernel.dots {
                assert!(
                    lines_from(&kernel, dot.span).any(|line| line.contains(&dot.instruction)),
                    "{at}: {}",
                    dot.instruction
                );
                assert_eq!(
                    dot.candidates
                        .iter()
                        .filter(|candidate| candidate.rejection.is_none())
                        .count(),
                    1,
                    "{at}"
                );
            }
            let accesses: Vec<_> = diagnostics
                .iter()
                .filter(|diagnostic| diagnostic.code.ends_with("-access"))
                .collect();
            let ops = ["tt.load ", "tt.store ", "tt.atomic_rmw "].map(|op| benchmark.source.matches(op).count());
            assert_eq!(accesses.len(), ops.iter().sum::<usize>(), "{at}");
            let loops = diagnostics
                .iter()
                .filter(|diagnostic| diagnostic.code.starts_with("loop-") && diagnostic.code.ends_with("pipelined"));
            assert_eq!(
                loops.clone().count(),
                benchmark.source.matches("scf.for ").count(),
                "{at}"
            );
            if target == Target::Gfx942 {
                continue;
            }
            for access in accesses {
                let emitted = lines_from(&kernel, access.span).filter_map(global_bits).min();
                assert_eq!(
                    emitted,
                    field(access, "bits").and_then(|bits| bits.parse().ok()),
                    "{at}: {}",
                    access.message
                );
            }
            let says_copies = loops.clone().any(|remark| remark.message.contains("by cp.async"));
            assert_eq!(says_copies, kernel.asm.text.contains("cp.async"), "{at}");
        }
    }
}

#[test]
fn hopper_runs_the_large_narrow_dots_on_wgmma() {
    let narrow = [
        "attention",
        "matmul-f16",
        "matmul-bf16",
        "matmul-tf32",
        "matmul-f8",
        "matmul-i8",
    ];
    for benchmark in benchmarks() {
        let expected = narrow.iter().any(|name| benchmark.name.starts_with(name));
        let dots = benchmark.compile(Target::Sm90).0.dots;
        assert!(!expected || !dots.is_empty(), "{}", benchmark.name);
        assert!(
            dots.iter().all(|dot| dot.instruction.starts_with("wgmma") == expected),
            "{}",
            benchmark.name
        );
    }
}

#[test]
fn two_loops_share_the_space_of_their_rings() {
    let (kernel, _) = benchmark("attention-d128-causal").compile(Target::Sm90);
    assert!(kernel.shared_bytes < kernel.shared_buffers.iter().map(|buffer| buffer.bytes).sum());
}

#[test]
fn swizzles_remove_the_conflicts_of_a_matmul() {
    let accesses = benchmark("matmul-f16").compile(Target::Sm80).0.shared_accesses;
    assert!(accesses.iter().all(|access| access.conflict_ways == 1), "{accesses:?}");
    assert!(accesses.iter().any(|access| access.unswizzled_conflict_ways == 8));
}

#[test]
fn the_most_stages_that_fit_are_used() {
    let (kernel, diagnostics) = benchmark("matmul-f16").compile(Target::Sm80);
    assert_eq!((kernel.num_stages, kernel.shared_bytes), (3, 3 * 48 * 1024));
    let limit = diagnostics
        .iter()
        .find(|diagnostic| diagnostic.code == "shared-memory-limit")
        .unwrap();
    // Triton keeps one buffer fewer and fits, so this is no fault of the kernel's.
    assert_eq!(
        (limit.severity, field(limit, "needed")),
        (Severity::Remark, Some("196608"))
    );
}

#[test]
fn stages_change_only_where_an_sm_gains_by_it() {
    let changed_to = |benchmark: &Benchmark| {
        let (kernel, diagnostics) = benchmark.compile(Target::Sm90);
        let remark = diagnostics
            .iter()
            .find(|diagnostic| diagnostic.code == "stages-changed")?;
        let slots = kernel.shared_buffers.iter().map(|buffer| buffer.slots).max()?;
        assert_eq!(field(remark, "stages"), Some(slots.to_string().as_str()));
        assert_eq!(Some(kernel.num_stages), benchmark.options.num_stages);
        assert!(diagnostics.iter().all(|diagnostic| diagnostic.code != "register-spill"));
        Some((slots, kernel.resources.programs_per_core))
    };
    assert_eq!(changed_to(&benchmark("attention-d128-causal")), Some((2, 2)));
    assert_eq!(changed_to(&benchmark("matmul-bf16-nt")), Some((4, 1)));
    // A fourth stage would cost the first its second program, and the other has two already.
    assert_eq!(changed_to(&benchmark("matmul-i8-nt")), None);
    assert_eq!(changed_to(&benchmark("attention-d64")), None);

    let mut pinned = benchmark("matmul-bf16-nt");
    let after_yield = pinned.source.find("scf.yield").unwrap();
    let end_of_loop = after_yield + pinned.source[after_yield..].find('}').unwrap() + 1;
    pinned.source.insert_str(end_of_loop, " {tt.num_stages = 3 : i32}");
    assert_eq!(changed_to(&pinned), None);
}

#[test]
fn the_ir_with_layouts_reads_back_to_the_same_decisions() {
    for name in ["matmul-f16", "attention-d64", "transpose-f32", "prefix-sum-f32"] {
        for target in TARGETS {
            let mut benchmark = benchmark(name);
            (benchmark.options.target, benchmark.options.keep_stages) = (Some(target), true);
            let first = compile(&benchmark.source, &benchmark.options);
            benchmark.source = first
                .stages
                .iter()
                .find(|stage| stage.name == "layouts")
                .unwrap()
                .ir
                .text
                .clone();
            let decisions = |kernel: Kernel| {
                kernel
                    .dots
                    .into_iter()
                    .map(|dot| (dot.instruction, dot.warps))
                    .collect::<Vec<_>>()
            };
            assert_eq!(
                decisions(benchmark.compile(target).0),
                decisions(first.kernel.unwrap()),
                "{name} on {target}"
            );
        }
    }
}
