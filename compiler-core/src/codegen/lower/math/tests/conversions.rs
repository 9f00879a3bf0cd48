use super::{Random, evaluator::Kernel, same, samples};
use crate::{
    ir::{
        Cast, Elementwise, FloatOp, Rounding,
        Scalar::{self, BF16, F16, F32, F64, I1, I8, I16, I32, I64},
    },
    target::Target,
};

/// Between them these have and lack each conversion instruction.
const TARGETS: [Target; 4] = [Target::Sm75, Target::Sm90, Target::Gfx942, Target::Gfx950];

fn floats() -> impl Iterator<Item = Scalar> {
    Scalar::ALL.into_iter().filter(|scalar| scalar.is_float())
}

/// Every value of a type of up to eight bits, or sixteen in a long run. Otherwise, values at and beside those of `to`
/// and the ties between them.
fn inputs(from: Scalar, to: Scalar, random: &mut Random) -> Vec<u64> {
    if from.mask() < samples() as u64 {
        return (0..=from.mask()).collect();
    }
    let sample = |index| {
        let code = random.bits() & to.mask();
        let near = match index % 4 {
            0 => return random.float(from),
            1 => to.decode(code),
            _ => to.decode(code) / 2.0 + to.decode(code.wrapping_add(1)) / 2.0,
        };
        from.encode(near).wrapping_add(random.below(3)).wrapping_sub(1) & from.mask()
    };
    (0..samples() / 4).map(sample).collect()
}

#[test]
fn every_float_format_converts_to_every_other_with_one_rounding() {
    let mut random = Random(0);
    for (from, to) in floats()
        .flat_map(|from| floats().map(move |to| (from, to)))
        .filter(|(from, to)| from != to)
    {
        for (target, rounding) in TARGETS
            .into_iter()
            .flat_map(|t| [(t, Rounding::NearestEven), (t, Rounding::TowardZero)])
        {
            let mut kernel = Kernel::of(target, Elementwise::Cast(Cast::Float(rounding)), &[from], to, 5);
            for group in inputs(from, to, &mut random).chunks(5) {
                for (&bits, got) in group.iter().zip(kernel.run(group)) {
                    let want = to.encode_rounded(from.decode(bits), rounding);
                    assert!(
                        same(to, got, want),
                        "{from} {bits:#x} to {to}, {rounding:?}, {target}: {got:#x} for {want:#x}"
                    );
                }
            }
        }
    }
}

/// An f64 that rounds to anything narrower as the integer itself would.
fn sticky(value: i128) -> f64 {
    let dropped = (128 - value.unsigned_abs().leading_zeros()).saturating_sub(50);
    ((value >> dropped | i128::from(value & ((1 << dropped) - 1) != 0)) << dropped) as f64
}

#[test]
fn integers_and_floats_convert_both_ways() {
    let mut random = Random(1);
    for (int, float) in [I1, I8, I16, I32, I64]
        .into_iter()
        .flat_map(|int| [F16, BF16, F32, F64].map(|f| (int, f)))
    {
        for (target, signed) in [Target::Sm90, Target::Gfx942]
            .into_iter()
            .flat_map(|t| [(t, true), (t, false)])
        {
            let casts = [
                [Cast::UnsignedToFloat, Cast::FloatToUnsigned],
                [Cast::SignedToFloat, Cast::FloatToSigned],
            ];
            let [there, back] = casts[usize::from(signed)].map(Elementwise::Cast);
            let mut there = Kernel::of(target, there, &[int], float, 1);
            let mut back = Kernel::of(target, back, &[float], int, 1);
            let most = i128::from(int.mask() >> u32::from(signed));
            for round in 0..samples() {
                let bits = random.integer(int);
                let value = if signed {
                    int.signed(bits).into()
                } else {
                    i128::from(bits)
                };
                let want = float.encode(if float == F64 { value as f64 } else { sticky(value) });
                assert_eq!(there.run(&[bits]), [want], "{int} {value} to {float} on {target}");

                let bits = if round % 2 == 0 { want } else { random.float(float) };
                let want = (float.decode(bits) as i128).clamp(if signed { !most } else { 0 }, most) as u64 & int.mask();
                assert_eq!(
                    back.run(&[bits]),
                    [want],
                    "{float} {bits:#x} to {int}, signed {signed}, on {target}"
                );
            }
        }
    }
}

#[test]
fn every_byte_converts_in_each_place_of_its_word() {
    for (float, signed) in [(F16, true), (F16, false), (BF16, true), (BF16, false)] {
        let cast = Elementwise::Cast(if signed {
            Cast::SignedToFloat
        } else {
            Cast::UnsignedToFloat
        });
        let mut kernel = Kernel::of(Target::Sm90, cast, &[I8], float, 4);
        for first in 0..256 {
            let bytes = [0, 1, 77, 128].map(|step| (first + step) % 256);
            let want = bytes.map(|byte| float.encode(if signed { I8.signed(byte) as f64 } else { byte as f64 }));
            assert_eq!(kernel.run(&bytes), want, "{bytes:?} to {float}");
        }
    }
}

#[test]
fn float_arithmetic_rounds_once() {
    use FloatOp::*;
    let keep_nan = |value: f64, a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { value };
    let mut random = Random(2);
    for (target, scalar) in [Target::Sm90, Target::Gfx942]
        .into_iter()
        .flat_map(|t| [F16, BF16, F32, F64].map(|s| (t, s)))
    {
        for op in [
            Add, Sub, Mul, PreciseDiv, Rem, Neg, Abs, MinNum, MaxNum, Minimum, Maximum,
        ] {
            let mut kernel = Kernel::of(target, Elementwise::Float(op), &[scalar; 2], scalar, 1);
            for _ in 0..samples() / 2 {
                let bits = [(); 2].map(|()| random.float(scalar));
                let [a, b] = bits.map(|bits| scalar.decode(bits));
                let want = scalar.encode(match op {
                    Add => a + b,
                    Sub => a - b,
                    Mul => a * b,
                    PreciseDiv => a / b,
                    Rem => libm::fmod(a, b),
                    Neg => -a,
                    Abs => a.abs(),
                    _ if a == b => continue,
                    MinNum => a.min(b),
                    MaxNum => a.max(b),
                    Minimum => keep_nan(a.min(b), a, b),
                    _ => keep_nan(a.max(b), a, b),
                });
                assert!(
                    same(scalar, kernel.run(&bits)[0], want),
                    "{op:?} {scalar} {a:e} {b:e} on {target}"
                );
            }
        }
    }
}
