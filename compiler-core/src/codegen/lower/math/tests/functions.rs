use super::{Random, evaluator::Kernel, same, samples};
use crate::{
    ir::{
        Elementwise, MathFn,
        Scalar::{self, BF16, F16, F32, F64, I32, I64},
    },
    target::Target,
};

pub(super) fn unit_in_last_place(scalar: Scalar, value: f64) -> f64 {
    let format = scalar.float_format().unwrap();
    libm::ldexp(
        1.0,
        libm::ilogb(value).clamp(1 - format.bias, format.bias) - format.mantissa_bits as i32,
    )
}

/// In units in the last place of `scale`. A NaN, or the sign of an exact zero, is right or infinitely wrong.
fn error(scalar: Scalar, got: f64, want: f64, scale: f64) -> f64 {
    let rounded = scalar.decode(scalar.encode(want));
    if got.is_nan() || want.is_nan() || (got == 0.0 && want == 0.0) || (got.is_infinite() && rounded.is_infinite()) {
        return if same(scalar, scalar.encode(got), scalar.encode(want)) {
            0.0
        } else {
            f64::INFINITY
        };
    }
    let largest = scalar.decode(scalar.float_format().unwrap().largest());
    (got.clamp(-largest, largest) - want).abs() / unit_in_last_place(scalar, scale)
}

/// The bounds in the manual: each row's function, with the text of its cells for f32 and f64.
fn documented() -> Vec<(MathFn, [&'static str; 2])> {
    let manual = include_str!("../../../../../../docs/math.md");
    let section = manual
        .split("\n## ")
        .find(|section| section.starts_with("Error bounds"))
        .unwrap();
    let row = |line: &'static str| {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let name = cells[1].split('`').nth(1).unwrap();
        let function = MathFn::from_op(name).or_else(|| match MathFn::from_symbol(&format!("__nv_{name}f"), F32)?.op {
            Elementwise::Math(function) => Some(function),
            _ => None,
        });
        (
            function.unwrap_or_else(|| panic!("no function `{name}`")),
            [cells[2], cells[3]],
        )
    };
    section
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(row)
        .collect()
}

/// What the error is measured against, and what it is divided by, for the functions that the manual qualifies.
fn allowance(function: MathFn, scalar: Scalar, x: f64, y: f64, want: f64) -> Option<(f64, f64)> {
    use MathFn::*;
    let subnormal = |value: f64| value != 0.0 && value.abs() < f32::MIN_POSITIVE.into();
    // The height of the waves of J and Y.
    let envelope = |x: f64| (std::f64::consts::FRAC_2_PI / x.abs().max(1.0)).sqrt();
    Some(match (function, scalar) {
        (Lgamma, _) if x < 0.0 => (want.abs().max(8.0), 1.0),
        (BesselJ0 | BesselY0, _) => (want.abs().max(envelope(x)), 1.0),
        (BesselJ1 | BesselY1, _) if x.abs() > 1.0 => (want.abs().max(envelope(x)), 1.0),
        (BesselJn | BesselYn, _) if y.abs() > x => (want.abs().max(envelope(y)), 1.0 + x),
        (BesselJn | BesselYn, _) => (want, 1.0 + x.abs()),
        (_, F64) => (want, 1.0),
        (FastExp2, _) if subnormal(want) => return None,
        (FastLog | FastLog2 | FastLog10 | FastPow | FastSqrt | Rsqrt, _) if subnormal(x) => return None,
        (FastPow, _) if !(x > 0.0 && x.is_finite() && y.abs() <= 65536.0 && (want as f32).is_finite()) => return None,
        (FastPow, _) => (want, 1.0 + y.abs() * x.log2().abs().max(1.0)),
        (FastExp | FastExp10, _) => (want, 1.0 + x.abs().min(128.0)),
        (FastLog | FastLog2 | FastLog10, _) => (want.abs().max(1.0), 1.0),
        _ => (want, 1.0),
    })
}

fn operand_types(function: MathFn, scalar: Scalar) -> Vec<Scalar> {
    (0..function.arity())
        .map(|index| if function.takes_integer(index) { I32 } else { scalar })
        .collect()
}

fn sample(random: &mut Random, scalar: Scalar) -> u64 {
    if scalar.is_float() {
        random.float(scalar)
    } else {
        random.integer(scalar)
    }
}

/// The largest error, and its operands.
fn worst_error(function: MathFn, scalar: Scalar) -> (f64, [f64; 2]) {
    const COUNT: usize = 4;
    let types = operand_types(function, scalar);
    let mut kernel = Kernel::of(Target::Sm90, Elementwise::Math(function), &types, scalar, COUNT);
    let mut random = Random(0);
    let mut worst = (0.0, [0.0; 2]);
    for round in 0..samples() / COUNT {
        let mut inputs: Vec<u64> = types
            .iter()
            .flat_map(|&ty| [ty; COUNT])
            .map(|ty| sample(&mut random, ty))
            .collect();
        if function == MathFn::Pow && round % 2 == 0 {
            // The hardest powers are those near the ends of the range.
            let reach = f64::from(scalar.float_format().unwrap().bias);
            inputs[COUNT] = scalar.encode(random.unit() * reach / scalar.decode(inputs[0]).log2());
        }
        if matches!(function, MathFn::BesselJn | MathFn::BesselYn) {
            // They take a trip for each order.
            inputs[..COUNT].fill_with(|| random.below(42).wrapping_sub(1) & I32.mask());
        }
        for (index, got) in kernel.run(&inputs).into_iter().enumerate() {
            let [x, y] = [0, types.len() - 1].map(|operand| types[operand].decode(inputs[operand * COUNT + index]));
            let function = if (function, scalar) == (MathFn::FastPow, F64) {
                MathFn::Pow
            } else {
                function
            };
            let want = function.value(x, y);
            let Some((scale, growth)) = allowance(function, scalar, x, y, want) else {
                continue;
            };
            let error = error(scalar, scalar.decode(got), want, scale) / growth;
            if error > worst.0 {
                worst = (error, [x, y]);
            }
        }
    }
    worst
}

#[test]
fn each_function_keeps_the_bound_in_the_manual() {
    let rows = documented();
    let mut failures = Vec::new();
    assert!(rows.len() > 40);
    let chosen = std::env::var("TILESCOPE_MATH_FUNCTION").unwrap_or_default();
    for (function, cells) in rows
        .into_iter()
        .filter(|(function, _)| function.name().ends_with(&chosen))
    {
        for (scalar, cell) in [F32, F64].into_iter().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
            let bound: f64 = cell.split(' ').next().unwrap().parse().unwrap();
            let (error, at) = worst_error(function, scalar);
            let line = format!("{function:?} {scalar}: {error:.2} at {at:?}, bound {bound}");
            println!("{line}");
            failures.extend((error > bound).then_some(line));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn the_other_functions_are_exact() {
    use MathFn::*;
    let floats = [
        Floor, Ceil, Trunc, Round, RoundEven, CopySign, NextAfter, Fdim, Saturate, Ldexp,
    ]
    .map(|f| (f, None));
    let integers = [Ilogb, IsNan, IsInf, IsFinite, SignBit, Floor].map(|function| (function, Some(I32)));
    let mut random = Random(1);
    for (function, result) in floats
        .into_iter()
        .chain(integers)
        .chain([(Round, Some(I64)), (RoundEven, Some(I64))])
    {
        for scalar in [F16, BF16, F32, F64] {
            let types = operand_types(function, scalar);
            let result = result.unwrap_or(scalar);
            let mut kernel = Kernel::of(Target::Gfx942, Elementwise::Math(function), &types, result, 1);
            for _ in 0..samples() {
                let operands: Vec<(Scalar, u64)> = types.iter().map(|&ty| (ty, sample(&mut random, ty))).collect();
                let got = kernel.run(&operands.iter().map(|operand| operand.1).collect::<Vec<_>>())[0];
                assert!(
                    same(result, got, function.reference(&operands, result)),
                    "{function:?} {operands:x?}: {got:#x}"
                );
            }
        }
    }
}

#[test]
fn familiar_values_come_out_exactly() {
    use MathFn::*;
    let ones = [
        (Exp, 0.0),
        (FastExp, 0.0),
        (Cos, 0.0),
        (Cosh, 0.0),
        (Erf, 9.0),
        (Tanh, 30.0),
        (Tgamma, 1.0),
    ];
    let mut cases: Vec<_> = ones.iter().map(|&(function, x)| (function, x, 0.0, 1.0)).collect();
    cases.extend([
        (Log, 1.0, 0.0, 0.0),
        (Log2, 1024.0, 0.0, 10.0),
        (Cbrt, -27.0, 0.0, -3.0),
        (Hypot, 3.0, 4.0, 5.0),
    ]);
    cases.extend([
        (Lgamma, 1.0, 0.0, 0.0),
        (Lgamma, 2.0, 0.0, 0.0),
        (Tgamma, 6.0, 0.0, 120.0),
        (Exp2, -3.0, 0.0, 0.125),
    ]);
    for n in 0..=10 {
        cases.extend([
            (Log10, 10f64.powi(n), 0.0, n.into()),
            (Exp10, n.into(), 0.0, 10f64.powi(n)),
        ]);
        cases.extend([2.0, -3.0, 5.0, 10.0].map(|base: f64| (Pow, base, n.into(), base.powi(n))));
    }
    for ((function, x, y, want), scalar) in cases.into_iter().flat_map(|case| [(case, F32), (case, F64)]) {
        let mut kernel = Kernel::of(
            Target::Sm90,
            Elementwise::Math(function),
            &operand_types(function, scalar),
            scalar,
            1,
        );
        let got = kernel.run(&[scalar.encode(x), scalar.encode(y)])[0];
        assert_eq!(scalar.decode(got), want, "{function:?}({x}, {y}) in {scalar}");
    }
}

#[test]
fn a_neighbour_on_the_slow_path_changes_nothing() {
    let mut random = Random(2);
    for (function, neighbour) in [(MathFn::Sin, 1e30), (MathFn::Cos, -1e30), (MathFn::Log, -1.0)] {
        let mut kernel = Kernel::of(Target::Sm90, Elementwise::Math(function), &[F32], F32, 4);
        for _ in 0..samples() {
            let [a, b, c] = [(); 3].map(|()| F32.encode(random.unit().abs() * 100.0));
            assert_eq!(
                kernel.run(&[a, b, c, a])[..3],
                kernel.run(&[a, b, c, F32.encode(neighbour)])[..3]
            );
        }
    }
}
