//! Common idioms get the instructions that make them fast. That they also compute the right thing is tested in the
//! conformance crate.

use tilescope_core::{Compilation, Language, Options, compile};

/// Compiles `body`, in which `x` and `y` point to `dtype`, `table` points to i32, and `i` counts 1,024 elements.
fn compiled(target: &str, dtype: &str, body: &str) -> Compilation {
    let source = format!(
        "import triton\nimport triton.language as tl\n\n@triton.jit\n\
         def kernel(x: '*{dtype}', y: '*{dtype}', table: '*i32', n: tl.int64):\n    i = tl.arange(0, 1024)\n    {}\n",
        body.replace('\n', "\n    ")
    );
    let mut options = Options::default();
    (options.language, options.target) = (Language::Python, target.parse().ok());
    let compilation = compile(&source, &options);
    assert!(compilation.kernel.is_some(), "{:?}", compilation.diagnostics);
    compilation
}

fn count(compilation: &Compilation, instruction: &str) -> usize {
    compilation
        .kernel
        .as_ref()
        .unwrap()
        .asm
        .text
        .matches(instruction)
        .count()
}

fn says(compilation: &Compilation, text: &str) -> bool {
    compilation
        .diagnostics
        .iter()
        .any(|diagnostic| diagnostic.message.contains(text))
}

#[test]
fn only_a_load_that_shares_no_line_with_the_next_warps_is_evicted_first() {
    let hints = |start: &str| {
        let body = format!("tl.store(y + i, tl.load(x + {start} + i, eviction_policy='evict_first'))");
        count(&compiled("sm_90", "bf16", &body), "evict_first")
    };
    assert_eq!(hints("1024 * tl.program_id(0)"), 1);
    assert_eq!(hints("1025 * tl.program_id(0)"), 0);
}

#[test]
fn half_floats_are_computed_in_pairs_where_the_target_can() {
    let body = "tl.store(y + i, tl.load(x + i) * tl.load(y + i))";
    assert_eq!(count(&compiled("sm_75", "fp16", body), "mul.rn.f16x2"), 4);
    assert_eq!(count(&compiled("sm_90", "bf16", body), "mul.rn.bf16x2"), 4);
    assert_eq!(count(&compiled("sm_80", "bf16", body), "mul.rn.f32"), 8);
}

#[test]
fn atomic_adds_are_as_wide_as_the_target_allows_and_say_so() {
    for (target, dtype, instruction, times, remark) in [
        ("sm_90", "fp32", "add.v4.f32", 2, "4 32-bit elements"),
        ("sm_90", "bf16", "add.noftz.v4.bf16x2", 1, "8 16-bit elements"),
        ("sm_80", "fp16", "add.noftz.f16x2", 4, "2 16-bit elements"),
        ("sm_80", "fp32", "global.add.f32", 8, "one 32-bit element"),
    ] {
        let compilation = compiled(target, dtype, "tl.atomic_add(y + i, tl.load(x + i), sem='relaxed')");
        assert_eq!(
            (count(&compilation, instruction), count(&compilation, "fence")),
            (times, 0),
            "{target} {dtype}"
        );
        assert!(says(&compilation, remark), "{target} {dtype}");
    }
}

#[test]
fn an_ordered_atomic_on_a_tensor_has_one_fence_on_each_side_that_needs_it() {
    for (order, before, after) in [("acq_rel", 1, 1), ("release", 1, 0), ("acquire", 0, 1)] {
        let compilation = compiled("sm_90", "i32", &format!("tl.atomic_add(y + i, i, sem='{order}')"));
        let asm = &compilation.kernel.unwrap().asm.text;
        let parts: Vec<&str> = asm.split("relaxed.gpu.global.add").collect();
        let fences: Vec<usize> = parts
            .iter()
            .map(|part| part.matches("fence.acq_rel.gpu").count())
            .collect();
        assert_eq!(fences, [before, 0, 0, 0, 0, 0, 0, 0, after], "{order}");
        assert_eq!(
            asm.contains("\tred."),
            after == 0,
            "only an atomic that reads can acquire"
        );
    }
}

#[test]
fn a_64_bit_division_has_a_32_bit_path() {
    let compilation = compiled("sm_90", "i64", "tl.store(y + i, tl.load(x + i) // n)");
    assert_eq!((count(&compilation, "div.s64"), count(&compilation, "div.u32")), (8, 8));
}

#[test]
fn a_gather_takes_the_layout_of_the_loads_beside_it() {
    let compilation = compiled(
        "sm_90",
        "fp32",
        "tl.store(y + i, tl.load(y + i) - tl.load(x + i // 49))",
    );
    assert_eq!(compilation.kernel.unwrap().shared_bytes, 0);
}

#[test]
fn elements_that_share_an_address_are_loaded_once() {
    let body = "tl.store(y + i, tl.load(y + i) * tl.load(x + (tl.program_id(0) * 1024 + i) // 1024))";
    assert_eq!(count(&compiled("sm_90", "fp32", body), "ld.global.b32"), 1);
}

/// A loop of products of a tile of `x` and of `b`, an expression in `k` and the tile's `offsets`.
fn dot_loop(b: &str) -> String {
    format!(
        "r = tl.arange(0, 64)\noffsets = r[:, None] * 64 + r[None, :]\nsum = tl.zeros((64, 64), tl.float32)\n\
         for k in range(n):\n    sum = tl.dot(tl.load(x + k * 4096 + offsets), {b}, sum)\ntl.store(y + offsets, sum)"
    )
}

#[test]
fn a_tile_found_through_a_page_table_is_copied_ahead() {
    let compilation = compiled(
        "sm_90",
        "fp16",
        &dot_loop("tl.load(x + tl.load(table + k) * 4096 + offsets)"),
    );
    assert!(
        says(&compilation, "with 2 loads copied 2 trips ahead"),
        "{:?}",
        compilation.diagnostics
    );
}

#[test]
fn packed_weights_are_copied_ahead_and_then_unpacked() {
    let compilation = compiled(
        "sm_90",
        "fp16",
        &dot_loop("(tl.load(table + k * 4096 + offsets) & 15).to(tl.float16)"),
    );
    assert!(
        says(&compilation, "with 2 loads copied 2 trips ahead"),
        "{:?}",
        compilation.diagnostics
    );
    assert_eq!(count(&compilation, "ld.global"), 0);
}

#[test]
fn a_branch_is_marked_uniform_unless_inline_assembly_could_part_the_warp() {
    let thread = "tl.inline_asm_elementwise('mov.u32 $0, %tid.x;', '=r', [], tl.int32, True, 1)";
    for (tested, uniform) in [("tl.program_id(0)", 1), (thread, 0)] {
        let compilation = compiled("sm_90", "i32", &format!("if {tested} == 1:\n    tl.store(y + i, i)"));
        assert_eq!(
            (count(&compilation, " bra"), count(&compilation, "bra.uni")),
            (1, uniform)
        );
    }
}
