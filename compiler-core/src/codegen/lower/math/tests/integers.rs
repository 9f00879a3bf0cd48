use super::{
    Random,
    evaluator::{Kernel, compare},
    samples,
};
use crate::{
    ir::{
        Cast, Elementwise, IntOp, IntPredicate, MathFn,
        Scalar::{self, I1, I8, I16, I32, I64},
    },
    lower::math::elementwise,
    target::Target,
    thread::Width,
};

const WIDTHS: [Scalar; 5] = [I1, I8, I16, I32, I64];
const DIVISIONS: [IntOp; 7] = {
    use IntOp::*;
    [DivS, DivU, RemS, RemU, CeilDivS, CeilDivU, FloorDivS]
};

/// Nothing where the result is unspecified.
fn expected(op: IntOp, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    use IntOp::*;
    let ([ua, ub], [sa, sb]) = (
        [a, b].map(i128::from),
        [a, b].map(|bits| i128::from(scalar.signed(bits))),
    );
    let floor = |a: i128, b: i128| (a * b.signum()).div_euclid(b.abs());
    let value = match op {
        _ if DIVISIONS.contains(&op) && b == 0 => return None,
        Shl | ShrS | ShrU if b >= scalar.bits().into() => return None,
        Add => ua + ub,
        Sub => ua - ub,
        Mul => sa * sb,
        MulHiU => ((u128::from(a) * u128::from(b)) >> scalar.bits()) as i128,
        DivS => sa / sb,
        DivU => ua / ub,
        RemS => sa % sb,
        RemU => ua % ub,
        CeilDivS => -floor(-sa, sb),
        CeilDivU => -floor(-ua, ub),
        FloorDivS => floor(sa, sb),
        And => ua & ub,
        Or => ua | ub,
        Xor => ua ^ ub,
        Shl => ua << b,
        ShrS => sa >> b,
        ShrU => ua >> b,
        MinS => sa.min(sb),
        MinU => ua.min(ub),
        MaxS => sa.max(sb),
        MaxU => ua.max(ub),
        Abs => sa.abs(),
    };
    Some(value as u64 & scalar.mask())
}

#[test]
fn arithmetic_is_exact_at_every_width() {
    use IntOp::*;
    let others = [
        Add, Sub, Mul, MulHiU, And, Or, Xor, Shl, ShrS, ShrU, MinS, MinU, MaxS, MaxU, Abs,
    ];
    let mut random = Random(0);
    for (target, scalar) in [Target::Sm90, Target::Gfx942]
        .into_iter()
        .flat_map(|target| WIDTHS.map(|s| (target, s)))
    {
        for op in DIVISIONS.into_iter().chain(others) {
            let mut kernel = Kernel::of(target, Elementwise::Int(op), &[scalar; 2], scalar, 1);
            for _ in 0..samples() {
                let [a, b] = [(); 2].map(|()| random.integer(scalar));
                if let Some(want) = expected(op, scalar, a, b) {
                    assert_eq!(kernel.run(&[a, b]), [want], "{op:?} {scalar} {a:#x} {b:#x} on {target}");
                }
            }
        }
    }
}

#[test]
fn constant_divisors_need_no_division() {
    let mut random = Random(1);
    for round in 0..samples() {
        let scalar = WIDTHS[1 + round % 4];
        let op = DIVISIONS[round % 7];
        let divisor = random.integer(scalar).max(1);
        // What is known of the dividend decides which multiplier will do.
        let possible = if round % 3 == 0 {
            scalar.mask() >> random.below(scalar.bits().into())
        } else {
            scalar.mask()
        };
        let mut kernel = Kernel::new(Target::Gfx942, &[scalar], |b, inputs| {
            b.assume_bits(inputs[0], possible);
            let constant = b.constant(Width::of(scalar), divisor);
            elementwise(
                b,
                Elementwise::Int(op),
                &[(scalar, inputs), (scalar, &[constant])],
                scalar,
            )
        });
        let edges = [
            0,
            possible,
            possible / 2,
            possible / 2 + 1,
            random.integer(scalar),
            random.bits() & possible,
        ];
        for near in edges.into_iter().flat_map(|edge| [edge, edge - edge % divisor]) {
            for a in [near.wrapping_sub(1), near, near.wrapping_add(1), near.wrapping_neg()].map(|a| a & possible) {
                assert_eq!(
                    kernel.run(&[a]).pop(),
                    expected(op, scalar, a, divisor),
                    "{op:?} {scalar} {a:#x} {divisor:#x}"
                );
            }
        }
    }
}

#[test]
fn arithmetic_on_widened_words_is_exact() {
    let mut random = Random(2);
    for op in DIVISIONS.into_iter().chain([IntOp::Mul]) {
        for (first, second) in [(true, true), (true, false), (false, true), (false, false)] {
            for scalar in [I16, I32] {
                let mut kernel = Kernel::new(Target::Gfx942, &[I32, scalar], |b, inputs| {
                    let x = b.extend(inputs[0], first);
                    let y = b.extend(inputs[1], second);
                    elementwise(b, Elementwise::Int(op), &[(I64, &[x]), (I64, &[y])], I64)
                });
                for _ in 0..samples() / 8 {
                    let a = random.integer(I32);
                    let b = random.integer(scalar).max(1);
                    let widen = |bits, signed| if signed { I32.signed(bits) as u64 } else { bits };
                    assert_eq!(
                        kernel.run(&[a, b]).pop(),
                        expected(op, I64, widen(a, first), widen(b, second)),
                        "{op:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn comparisons_casts_and_bit_counts_are_exact() {
    use {IntPredicate::*, MathFn::*};
    let mut random = Random(3);
    for scalar in WIDTHS {
        let mut check = |op, result, want: &dyn Fn(u64, u64) -> u64| {
            let arity = if let Elementwise::CmpInt(_) = op { 2 } else { 1 };
            let mut kernel = Kernel::of(Target::Sm90, op, &[scalar; 2][..arity], result, 1);
            for _ in 0..samples() / 8 {
                let [a, b] = [(); 2].map(|()| random.integer(scalar));
                assert_eq!(
                    kernel.run(&[a, b]),
                    [want(a, b) & result.mask()],
                    "{op:?} {scalar} {a:#x} {b:#x}"
                );
            }
        };
        for predicate in [Eq, Ne, Ult, Ule, Ugt, Uge] {
            check(Elementwise::CmpInt(predicate), I1, &|a, b| {
                compare(predicate, a, b).into()
            });
        }
        for predicate in [Slt, Sle, Sgt, Sge] {
            check(Elementwise::CmpInt(predicate), I1, &|a, b| {
                compare(predicate, scalar.signed(a), scalar.signed(b)).into()
            });
        }
        for result in WIDTHS {
            let grows = result.bits() > scalar.bits();
            check(
                Elementwise::Cast(if grows { Cast::ExtU } else { Cast::Trunc }),
                result,
                &|a, _| a,
            );
            check(
                Elementwise::Cast(if grows { Cast::ExtS } else { Cast::Trunc }),
                result,
                &|a, _| scalar.signed(a) as u64,
            );
        }
        for function in [LeadingZeros, TrailingZeros, FindFirstSet, CountOnes, ReverseBits] {
            check(Elementwise::Math(function), scalar, &|a, _| {
                function.reference(&[(scalar, a)], scalar)
            });
        }
    }
}
