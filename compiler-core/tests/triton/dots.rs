//! Every dot for which Triton's choice is recorded compiles, says what Triton picks, and gets no worse a unit.
//! The rules were written from these dots; `scripts/triton_dot_hit_rate.py` tries them on others.

use tilescope_core::{Options, compile};

const RECORDED: &str = include_str!("../../../conformance/data/triton-dots.tsv");

fn pointers(name: &str, rows: u32, columns: u32, ty: &str) -> String {
    let count = rows * columns;
    let tile = format!("tensor<{rows}x{columns}x");
    format!(
        "%{name}_i = tt.make_range {{end = {count} : i32, start = 0 : i32}} : tensor<{count}xi32>
        %{name}_o = tt.reshape %{name}_i : tensor<{count}xi32> -> {tile}i32>
        %{name}_b = tt.splat %{name} : !tt.ptr<{ty}> -> {tile}!tt.ptr<{ty}>>
        %{name}_p = tt.addptr %{name}_b, %{name}_o : {tile}!tt.ptr<{ty}>>, {tile}i32>\n"
    )
}

fn kernel(operand: &str, [m, n, k]: [u32; 3]) -> String {
    let (ty, sum, zero, precision) = match operand {
        "tf32" => ("f32", "f32", "0.0", ", inputPrecision = tf32"),
        "f64" => ("f64", "f64", "0.0", ""),
        "i8" => ("i8", "i32", "0", ""),
        _ => (operand, "f32", "0.0", ""),
    };
    let aligned = "{tt.divisibility = 16 : i32}";
    let addresses = [
        pointers("a", m, k, ty),
        pointers("b", k, n, ty),
        pointers("c", m, n, sum),
    ]
    .concat();
    format!(
        "tt.func public @dot(%a: !tt.ptr<{ty}> {aligned}, %b: !tt.ptr<{ty}> {aligned}, %c: !tt.ptr<{sum}> {aligned}) {{
        {addresses}
        %x = tt.load %a_p : tensor<{m}x{k}x!tt.ptr<{ty}>>
        %y = tt.load %b_p : tensor<{k}x{n}x!tt.ptr<{ty}>>
        %zero = arith.constant dense<{zero}> : tensor<{m}x{n}x{sum}>
        %d = tt.dot %x, %y, %zero{precision} : tensor<{m}x{k}x{ty}> * tensor<{k}x{n}x{ty}> -> tensor<{m}x{n}x{sum}>
        tt.store %c_p, %d : tensor<{m}x{n}x!tt.ptr<{sum}>>
        tt.return
        }}"
    )
}

/// The kinds of unit, the slowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Fma,
    /// `mma.sync`, MFMA and WMMA.
    Warp,
    Wgmma,
    Tcgen05,
}

/// How good `mnemonic` is for a dot of this `depth`: its unit, and a number that grows with its rate among the
/// target's instructions for that unit. It is read from the mnemonic, so that it owes nothing to the compiler's tables.
fn rank(mnemonic: &str, depth: u32) -> (Unit, u32) {
    let numbers = |shape: &str| -> Vec<u32> {
        shape
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse().ok())
            .collect()
    };
    match mnemonic.split(['.', '_']).collect::<Vec<_>>()[..] {
        // `error` is there so that whatever compiles beats it.
        ["fma" | "error"] => (Unit::Fma, 0),
        ["tcgen05", ..] => (Unit::Tcgen05, 0),
        // A deeper instruction takes no longer, but gains nothing from what it pads.
        ["mma", "sync", "aligned", shape, ..] => (Unit::Warp, numbers(shape)[2].min(depth)),
        ["wgmma", "mma", "async", "sync", "aligned", shape, ..] => (Unit::Wgmma, numbers(shape)[2].min(depth)),
        // Twice the side is four times the work in twice the time, so 32x32x8 and 16x16x16 are level.
        ["v", "mfma", _, shape, ..] => (Unit::Warp, numbers(shape)[0] * numbers(shape)[2].min(depth)),
        ["v", "wmma", _, _, operand, ..] => (Unit::Warp, if operand.ends_with("16") { 1 } else { 2 }),
        _ => panic!("{mnemonic}"),
    }
}

#[test]
fn the_ranking_tells_slower_instructions_from_faster() {
    for [slower, faster] in [
        ["fma", "v_mfma_f32_16x16x4_f32"],
        ["v_mfma_f32_32x32x2_f32", "v_mfma_f32_16x16x8_xf32"],
        ["v_mfma_f32_32x32x8_f16", "v_mfma_f32_16x16x32_f16"],
        ["v_mfma_f32_32x32x16_fp8_fp8", "v_mfma_f32_32x32x64_f8f6f4"],
        ["v_wmma_f32_16x16x16_f16", "v_wmma_f32_16x16x16_fp8_fp8"],
        [
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
            "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32",
        ],
        [
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16",
        ],
    ] {
        assert!(rank(slower, 64) < rank(faster, 64), "{slower} and {faster}");
    }
}

#[test]
fn every_recorded_dot_gets_no_worse_a_unit() {
    let rows: Vec<&str> = RECORDED.lines().skip(1).collect();
    assert_eq!(rows.len(), 891);
    let mut worse = Vec::new();
    for row in rows {
        let [target, operand, m, n, k, warps, triton] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let shape = [m, n, k].map(|side| side.parse().unwrap());
        let mut options = Options::default();
        options.target = target.parse().ok();
        options.num_warps = warps.parse().ok();
        let compilation = compile(&kernel(operand, shape), &options);
        let kernel = compilation
            .kernel
            .unwrap_or_else(|| panic!("{row}: {:?}", compilation.diagnostics));
        let ours = &kernel.dots[0].instruction;
        assert_eq!(kernel.dots[0].triton, triton, "{row}");
        assert!(
            ours == "fma" || kernel.asm.text.contains(ours),
            "{row}: {ours} is not in the code"
        );

        let our_rank = rank(ours, shape[2]);
        let tritons_rank = rank(triton, shape[2]);
        if our_rank < tritons_rank {
            worse.push(format!("{row}: {ours}"));
        }
    }
    assert!(worse.is_empty(), "{}", worse.join("\n"));
}
