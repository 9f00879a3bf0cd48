//! What Triton refuses, and the options that a file sets.

use tilescope_core::{Diagnostic, LineIndex, Target, compile};

use super::{options, specialise, with_code};

const GLOBALS: &str = "import triton
import triton.language as tl
PLAIN = 2
DOUBLE = 2 * PLAIN
ANNOTATED: tl.constexpr = 2
PAIR = (1, 2)
GOOD = tl.constexpr(2)
DERIVED = GOOD * 2
NOTHING = None
TYPE = tl.float32

@triton.constexpr_function
def third(n):
    return abs(n) // 3 if n in PAIR else PLAIN
";

fn rejections(statement: &str) -> Vec<String> {
    let source = format!("{GLOBALS}\n@triton.jit\ndef k(x_ptr, n):\n    i = tl.arange(0, 16)\n    {statement}\n");
    let compilation = compile(&source, &options(Target::Sm90, None, None));
    assert!(
        compilation.kernel.is_some(),
        "{statement}: {:?}",
        compilation.diagnostics
    );
    let text = |warning: &Diagnostic| source[warning.span.start as usize..warning.span.end as usize].to_owned();
    with_code(&compilation.diagnostics, "triton-rejects")
        .into_iter()
        .map(text)
        .collect()
}

#[test]
fn each_thing_that_tritons_front_end_refuses_is_pointed_at() {
    for (statement, culprit) in [
        ("a = PLAIN", "PLAIN"),
        ("a = DOUBLE", "DOUBLE"),
        ("a = ANNOTATED", "ANNOTATED"),
        ("a = PAIR[0]", "PAIR"),
        ("a = 1 not in (1, 2)", "1 not in (1, 2)"),
        ("a = abs(-1)", "abs"),
        ("a = [v for v in range(2)]", "[v for v in range(2)]"),
        ("a = b = 1", "a = b = 1"),
        ("for v in (1, 2): pass", "(1, 2)"),
        (
            "p = tl.make_block_ptr(x_ptr, (n,), (1,), (0,), (16,), (0,))",
            "tl.make_block_ptr",
        ),
    ] {
        assert_eq!(rejections(statement), [culprit], "{statement}");
    }
}

#[test]
fn what_triton_takes_is_left_alone() {
    for statement in [
        "a = GOOD + DERIVED + third(2)",
        "a: tl.constexpr = NOTHING",
        "a = tl.abs(tl.sum(i.to(TYPE)))",
        "a = [v for v in (1, 2)]",
        "a = min(len((1, 2)), triton.cdiv(4, 2))",
        "if False: a = PLAIN",
        "PLAIN = 3; a = PLAIN",
    ] {
        assert_eq!(rejections(statement), [""; 0], "{statement}");
    }
}

#[test]
fn four_kernels_that_triton_rejects_each_get_one_warning() {
    let source = include_str!("../data/real-files/triton-rejects.py");
    let diagnostics = |kernel: &str, target| {
        let mut options = options(target, None, None);
        options.python.specialization.kernel = Some(kernel.into());
        specialise(&mut options, &["x", "y"], "fp16", &[]);
        compile(source, &options).diagnostics
    };
    for (kernel, reason) in [
        ("plain_global", "the global `SCALE`"),
        ("plain_helper", "`half`, which is a plain Python function"),
        ("small_k", "K must be at least 16 for f16, and it is 8"),
        ("uses_in", "`in`"),
    ] {
        let said = diagnostics(kernel, Target::Sm90);
        let [warning] = with_code(&said, "triton-rejects")[..] else {
            panic!("{kernel}: {said:?}")
        };
        assert!(warning.message.contains(reason), "{}", warning.message);
        assert!(with_code(&said, "triton-fault").is_empty());
    }
    assert!(with_code(&diagnostics("small_k", Target::Gfx942), "triton-rejects").is_empty());
}

#[test]
fn specialising_loads_through_pointers_is_a_fault_only_where_triton_aborts() {
    let source = include_str!("../data/real-files/warp-specialize-ignored.py");
    let loop_line = source
        .lines()
        .position(|line| line.contains("warp_specialize"))
        .unwrap() as u32
        + 1;
    let lines_at_fault = |target, warps, stages| -> Vec<u32> {
        let diagnostics = compile(source, &options(target, Some(warps), Some(stages))).diagnostics;
        let line = |fault: &Diagnostic| LineIndex::new(source).position(fault.span.start).line;
        with_code(&diagnostics, "triton-fault").into_iter().map(line).collect()
    };
    assert_eq!(lines_at_fault(Target::Sm90, 4, 3), [loop_line]);
    for (target, warps, stages) in [
        (Target::Sm90, 8, 3),
        (Target::Sm90, 4, 1),
        (Target::Sm80, 4, 3),
        (Target::Sm100, 4, 3),
    ] {
        assert_eq!(
            lines_at_fault(target, warps, stages),
            [0; 0],
            "{target} {warps} {stages}"
        );
    }
}

#[test]
fn a_configs_options_count_on_amd_and_are_named_on_nvidia() {
    let source = include_str!("../data/real-files/amd-config-options.py");
    let compiled = |target| {
        let mut options = options(target, None, None);
        specialise(&mut options, &["a", "b", "c"], "fp32", &[]);
        compile(source, &options)
    };
    let on_amd = compiled(Target::Gfx942);
    let dot = &on_amd.kernel.as_ref().unwrap().dots[0];
    assert!(
        dot.triton.contains("16x16") && dot.instruction.contains("16x16"),
        "{dot:?}"
    );
    assert_eq!(on_amd.triton.as_ref().unwrap().dots[0].instruction, dot.triton);
    assert!(with_code(&on_amd.diagnostics, "option-ignored").is_empty());
    assert_eq!(
        ignored(&compiled(Target::Sm90).diagnostics),
        ["kpack", "matrix_instr_nonkdim", "waves_per_eu"]
    );
}

#[test]
fn a_launchs_options_are_honoured_or_named() {
    let source = "@triton.jit
def k(x_ptr, BLOCK: tl.constexpr):
    tl.store(x_ptr + tl.arange(0, BLOCK), 0)

def go(x, stages):
    k[(1,)](x, BLOCK=64, num_warps=2, num_stages=stages, maxnreg=40, num_ctas=2, enable_fp_fusion=False)
";
    let compilation = compile(source, &options(Target::Sm90, None, None));
    assert_eq!(
        ignored(&compilation.diagnostics),
        ["enable_fp_fusion", "num_ctas", "num_stages"]
    );
    assert!(compilation.kernel.unwrap().asm.text.contains(".maxnreg 40"));
}

fn ignored(diagnostics: &[Diagnostic]) -> Vec<&str> {
    let fields = with_code(diagnostics, "option-ignored")
        .into_iter()
        .flat_map(|remark| &remark.fields);
    let mut names: Vec<&str> = fields.map(|(_, name)| name.as_str()).collect();
    names.sort_unstable();
    names
}
