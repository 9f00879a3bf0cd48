//! What a compilation says of the layouts that a tensor passes through, of its calls and of its stages.

use tilescope_core::{Kernel, Language, LineIndex, Options, Role, Span, Storage, Target, compile};

const MATMUL: &str = include_str!("../../examples/matmul.ttir");

fn inspecting(source: &str, target: Target) -> Options {
    let mut options = Options::default();
    options.target = Some(target);
    options.language = if source.contains("@triton.jit") {
        Language::Python
    } else {
        Language::Ir
    };
    options.inspect = true;
    options
}

fn kernel(source: &str, target: Target) -> Kernel {
    let compilation = compile(source, &inspecting(source, target));
    compilation
        .kernel
        .unwrap_or_else(|| panic!("{:?}", compilation.diagnostics))
}

fn roles(kernel: &Kernel, value: &str) -> Vec<Role> {
    kernel
        .placements
        .iter()
        .filter(|placement| placement.value == value)
        .map(|placement| placement.role)
        .collect()
}

fn line_at(source: &str, span: Span) -> &str {
    source
        .lines()
        .nth(LineIndex::new(source).position(span.start).line as usize - 1)
        .unwrap()
        .trim()
}

#[test]
fn an_operand_is_followed_from_its_load_to_the_dot() {
    let source = include_str!("../../examples/matmul.py").replace(
        "(a, b, c, n, k,",
        "(a, b, c, n: tl.constexpr = 256, k: tl.constexpr = 256,",
    );
    let expected = [
        (Target::Sm80, &[Role::Copied, Role::Shared, Role::OperandA][..]),
        (Target::Sm90, &[Role::Copied, Role::Shared]),
        (Target::Gfx942, &[Role::Loaded, Role::Shared, Role::OperandA]),
    ];
    for (target, way) in expected {
        assert_eq!(roles(&kernel(&source, target), "x"), way, "{target}");
    }
}

#[test]
fn a_copy_writes_each_element_where_the_tile_is_said_to_hold_it() {
    let kernel = kernel(MATMUL, Target::Sm80);
    let [copy, tile] =
        [Role::Copied, Role::Shared].map(|role| kernel.placements.iter().find(|p| p.role == role).unwrap());
    let (Storage::Threads { layout, .. }, Storage::Shared { offsets, .. }) = (&copy.storage, &tile.storage) else {
        panic!("{copy:?} and {tile:?}")
    };
    let access = kernel
        .shared_accesses
        .iter()
        .find(|access| access.span == copy.span)
        .unwrap();
    for (bit, index) in layout.lanes.iter().enumerate() {
        assert_eq!(access.offsets[1 << bit], offsets[index.ilog2() as usize]);
    }
}

#[test]
fn a_change_of_layout_shows_its_way_through_shared_memory() {
    let kernel = kernel(include_str!("../../examples/transpose.ttir"), Target::Sm90);
    let way = kernel
        .placements
        .iter()
        .map(|placement| placement.role)
        .filter(|&role| role != Role::Computed);
    assert_eq!(
        way.collect::<Vec<_>>(),
        [Role::Loaded, Role::Shared, Role::Converted, Role::Stored]
    );
}

const UNNAMED: &str = "import triton
import triton.language as tl

@triton.jit
def doubled(tile):
    return tile * 2

@triton.jit
def kernel(a, b, c, steps):
    side = tl.arange(0, 64)
    offsets = side[:, None] * 64 + side[None, :]
    ptr = a + offsets
    for _ in range(steps):
        twice = doubled(tl.load(ptr))
        tl.store(c + offsets, tl.dot(twice, tl.load(b + offsets)))
        ptr += 4096
";

#[test]
fn lines_that_name_nothing_new_still_have_layouts_and_code() {
    for target in [Target::Sm80, Target::Gfx942] {
        let kernel = kernel(UNNAMED, target);
        assert_eq!(roles(&kernel, "tl.load(b + offsets)").last(), Some(&Role::OperandB));
        assert_eq!(
            roles(&kernel, "tl.dot(twice, tl.load(b + offsets))").first(),
            Some(&Role::DotResult)
        );
        assert_eq!(roles(&kernel, "twice").first(), Some(&Role::Computed));
        assert!(
            kernel
                .placements
                .iter()
                .any(|placement| line_at(UNNAMED, placement.span) == "ptr += 4096")
        );
        assert!(
            kernel
                .asm
                .spans
                .iter()
                .flatten()
                .any(|&span| line_at(UNNAMED, span) == "ptr += 4096"),
            "{target}"
        );
        let calls: Vec<_> = kernel
            .calls
            .iter()
            .map(|call| [call.span, call.callee].map(|span| line_at(UNNAMED, span)))
            .collect();
        assert_eq!(calls, [["twice = doubled(tl.load(ptr))", "return tile * 2"]]);
    }
}

fn examples() -> impl Iterator<Item = String> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples")).unwrap();
    let paths = folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "ttir"));
    paths.map(|path| std::fs::read_to_string(path).unwrap())
}

#[test]
fn inspecting_names_every_fragments_registers_and_leaves_the_assembly_alone() {
    for source in examples().filter(|source| !source.contains("nvvm.")) {
        for target in [Target::Sm80, Target::Sm90, Target::Gfx950, Target::Gfx1100] {
            let mut options = inspecting(&source, target);
            let Some(inspected) = compile(&source, &options).kernel else {
                continue;
            };
            options.inspect = false;
            assert_eq!(compile(&source, &options).kernel.unwrap().asm.text, inspected.asm.text);
            for dot in &inspected.dots {
                let results = inspected
                    .placements
                    .iter()
                    .filter(|p| p.span == dot.span && p.role == Role::DotResult);
                let is_named =
                    |storage: &Storage| matches!(storage, Storage::Threads { registers, .. } if !registers.is_empty());
                let named = results.filter(|result| is_named(&result.storage)).count();
                assert_eq!(named > 0, dot.instruction != "fma", "{}", dot.request);
            }
        }
    }
}

#[test]
fn a_stage_says_whether_it_compiles_again() {
    let mut verdicts = Vec::new();
    for (source, target) in examples().zip([Target::Sm90, Target::Gfx942, Target::Sm80].into_iter().cycle()) {
        let mut options = inspecting(&source, target);
        options.keep_stages = true;
        let compilation = compile(&source, &options);
        let mut stages = compilation.stages;
        stages.dedup_by(|later, earlier| later.ir.text == earlier.ir.text);
        options.keep_stages = false;
        for stage in stages {
            let again = compile(&stage.ir.text, &options);
            assert_eq!(
                stage.reads_back,
                again.kernel.is_some(),
                "{}: {:?}\n{}",
                stage.name,
                again.diagnostics,
                stage.ir.text
            );
            verdicts.push(stage.reads_back);
        }
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}
