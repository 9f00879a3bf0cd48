//! Holds the rules to what Triton was seen to emit.

use super::*;

/// For a line as `scripts/observe_triton_dots.py` reads it.
fn choice(row: &[&str]) -> (String, Option<String>) {
    let &[target, shape, a, b, accumulator, variant, warps, size] = row else {
        panic!("{row:?}")
    };
    let target = target.parse().unwrap();
    let warps = warps.parse().unwrap();
    let size = size.parse().unwrap();
    let shape: Vec<u32> = shape.split('x').map(|side| side.parse().unwrap()).collect();
    let [a, b, accumulator] = [a, b, accumulator].map(|name| Scalar::from_name(name).unwrap());
    if let Some(sides) = variant.strip_prefix("scaled:") {
        let has_scale = ['a', 'b'].map(|side| sides.contains(side));
        let dot = DotScaled {
            formats: [a, b],
            has_scale,
            k_packed: [true; 2],
            fast_math: false,
        };
        return scaled_dot_choice(target, shape, dot, warps, size);
    }
    let precision = match variant {
        "tf32" => Precision::Tf32,
        "tf32x3" => Precision::Tf32x3,
        "bf16x3" => Precision::Bf16x3,
        _ => Precision::Ieee,
    };
    let dot = Dot {
        precision,
        max_imprecise_acc: u32::from(variant == "imprecise") << 30,
        ..Dot::default()
    };
    dot_choice(target, shape, [a, b], accumulator, dot, warps, size)
}

fn assert_all_agree(lines: Vec<String>) {
    let disagrees = |line: &String| {
        let row: Vec<&str> = line.split(' ').collect();
        let ours = choice(&row[..8]).0;
        (ours != row[8]).then(|| format!("{line}, but the rules say {ours}"))
    };
    assert!(lines.len() > 200);
    assert_eq!(lines.iter().filter_map(disagrees).collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn the_rules_give_every_row_of_the_table_of_dots() {
    let respell = |line: &str| {
        let [target, operand, m, n, k, warps, triton] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (operand, accumulator, variant) = match operand {
            "tf32" => ("f32", "f32", "tf32"),
            "f64" => (operand, "f64", "ieee"),
            "i8" => (operand, "i32", "ieee"),
            _ => (operand, "f32", "ieee"),
        };
        format!("{target} {m}x{n}x{k} {operand} {operand} {accumulator} {variant} {warps} 0 {triton}")
    };
    assert_all_agree(
        include_str!("../../../../../conformance/data/triton-dots.tsv")
            .lines()
            .skip(1)
            .map(respell)
            .collect(),
    );
}

#[test]
fn the_rules_cover_batches_scales_mixed_types_and_forced_sizes() {
    assert_all_agree(
        include_str!("../../../../tests/data/triton-observed.txt")
            .lines()
            .map(String::from)
            .collect(),
    );
}

#[test]
fn only_failures_and_wrong_results_come_with_a_warning() {
    let warning = |line: &str| choice(&line.split(' ').collect::<Vec<_>>()).1;
    for line in [
        "sm_90 8x8x8 f16 f16 f32 ieee 4 0",
        "sm_90 16x8x4 f32 f32 f32 tf32 1 0",
        "sm_90 16x16x16 i8 i8 i32 ieee 4 0",
    ] {
        assert!(warning(line).unwrap().contains("adds each product twice"), "{line}");
    }
    assert!(
        warning("sm_75 32x32x32 i8 i8 i32 ieee 4 0")
            .unwrap()
            .contains("fails to compile")
    );
    assert_eq!(warning("sm_90 16x16x16 f16 f16 f32 ieee 4 0"), None);
    // Widened to f16, this one fills its instruction.
    assert_eq!(warning("sm_90 16x16x16 f8E5M2 f8E5M2 f32 ieee 4 0"), None);
    assert_eq!(warning("gfx942 8x8x8 f16 f16 f32 ieee 4 0"), None);
}
