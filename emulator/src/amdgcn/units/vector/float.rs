//! Float arithmetic, under its CDNA names.
//!
//! Hardware approximates the transcendental functions of f16 and f32 to one unit in the last place, in a way that is
//! not published. Here they are rounded correctly, but they lose denormals and f64 precision as hardware does.

use std::f64::consts::TAU;

use super::division;
use super::format::{Float, exponent_mask, frexp_exponent, scale};
use super::semantics::{Bits, F16, F32, F64, Immediate, Mask, Mode, Old, Pair, Raw, Semantics, op};
use crate::amdgcn::state::mode;
use crate::amdgcn::state::operand::Type;
use crate::float::Format;

pub(super) fn lookup(name: &str) -> Option<Semantics> {
    particular(name).or_else(|| match name.rsplit_once('_')? {
        (stem, "f16") => generic::<F16>(stem),
        (stem, "f32") => generic::<F32>(stem),
        (stem, "f64") => generic::<F64>(stem),
        _ => None,
    })
}

fn generic<T: Float>(stem: &str) -> Option<Semantics> {
    Some(match stem {
        "add" => op!(|a: T, b: T| -> T { a + b }),
        "sub" => op!(|a: T, b: T| -> T { a - b }),
        "subrev" => op!(|a: T, b: T| -> T { b - a }),
        "mul" => op!(|a: T, b: T| -> T { a * b }),
        "fma" | "fmaak" | "fmamk" => op!(|a: T, b: T, c: T| -> T { T::fused(a, b, c) }),
        "fmac" => op!(|a: T, b: T, c: Old<T>| -> T { T::fused(a, b, c) }),
        "mad" | "madak" | "madmk" => op!(|a: T, b: T, c: T| -> T { unfused::<T>(a, b, c) }),
        "mac" => op!(|a: T, b: T, c: Old<T>| -> T { unfused::<T>(a, b, c) }),
        "floor" => op!(|a: T| -> T { a.floor() }),
        "ceil" => op!(|a: T| -> T { a.ceil() }),
        "trunc" => op!(|a: T| -> T { a.trunc() }),
        "rndne" => op!(|a: T| -> T { a.round_ties_even() }),
        "fract" => op!(|a: T| -> T {
            let fraction = T::rounded(a - a.floor());
            if fraction == 1.0 {
                T::decode(T::encode(1.0) - 1)
            } else {
                fraction
            }
        }),
        "ldexp" => op!(|a: T, exponent: T::Exponent| -> T { scale(a, exponent.into()) }),
        "frexp_mant" => op!(|a: T| -> T { scale(a, -frexp_exponent(a)) }),
        "frexp_exp_i32" | "frexp_exp_i16" => op!(|a: T| -> T::Exponent { (frexp_exponent(a) as i16).into() }),
        "rcp" | "rcp_iflag" => op!(|a: T| -> T { T::approximate(f64::recip, a) }),
        "rsq" => op!(|a: T| -> T { T::approximate(|a| a.sqrt().recip(), a) }),
        "sqrt" => op!(|a: T| -> T { T::approximate(f64::sqrt, a) }),
        "exp" => op!(|a: T| -> T { T::approximate(f64::exp2, a) }),
        "log" => op!(|a: T| -> T { T::approximate(f64::log2, a) }),
        "sin" => op!(|turns: T| -> T { sine(turns) }),
        "cos" => op!(|turns: T| -> T { sine(turns.fract() + 0.25) }),
        "cmp_class" => op!(|a: T::Integer, classes: u32| -> Mask { classes >> class::<T>(a.into()) & 1 == 1 }),
        _ => return selection::<T>(stem).or_else(|| division::lookup::<T>(stem)),
    })
}

fn selection<T: Float>(stem: &str) -> Option<Semantics> {
    const MIN: u32 = 0;
    const MAX: u32 = 1;
    const PROPAGATES_NAN: u32 = 2;
    /// The low two bits of `step` are the constants above.
    fn select<T: Float>(a: u64, b: u64, step: u32, mode: u32) -> u64 {
        let x = T::decode(a);
        let y = T::decode(b);
        let signalling = || mode & mode::IEEE != 0 && (class::<T>(a) == 0 || class::<T>(b) == 0);
        if !x.is_nan() && !y.is_nan() {
            T::encode(if x.total_cmp(&y).is_gt() == (step & MAX != 0) {
                x
            } else {
                y
            })
        } else if step & PROPAGATES_NAN != 0 || signalling() {
            T::encode(f64::NAN)
        } else {
            T::encode(x.max(y))
        }
    }
    let one = op!(|a: Raw<T>, b: Raw<T>, step: Immediate, mode: Mode| -> Raw<T> { select::<T>(a, b, step, mode) });
    let two = op!(
        |a: Raw<T>, b: Raw<T>, c: Raw<T>, steps: Immediate, mode: Mode| -> Raw<T> {
            select::<T>(select::<T>(a, b, steps, mode), c, steps >> 2, mode)
        }
    );
    let minimum = MIN | PROPAGATES_NAN;
    let maximum = MAX | PROPAGATES_NAN;
    let (semantics, first, second) = match stem {
        "min" => (one, MIN, 0),
        "max" => (one, MAX, 0),
        "minimum" => (one, minimum, 0),
        "maximum" => (one, maximum, 0),
        "min3" => (two, MIN, MIN),
        "max3" => (two, MAX, MAX),
        "minmax" => (two, MIN, MAX),
        "maxmin" => (two, MAX, MIN),
        "minimum3" => (two, minimum, minimum),
        "maximum3" => (two, maximum, maximum),
        "minimummaximum" => (two, minimum, maximum),
        "maximumminimum" => (two, maximum, minimum),
        "med3" => {
            return Some(op!(|a: Raw<T>, b: Raw<T>, c: Raw<T>, mode: Mode| -> Raw<T> {
                let low = select::<T>(a, b, MIN, mode);
                let high = select::<T>(a, b, MAX, mode);
                if [a, b, c].iter().any(|&bits| T::decode(bits).is_nan()) {
                    select::<T>(low, c, MIN, mode)
                } else {
                    select::<T>(low, select::<T>(high, c, MIN, mode), MAX, mode)
                }
            }));
        }
        _ => return None,
    };
    Some(semantics.with_immediate((first | second << 2).into()))
}

fn particular(name: &str) -> Option<Semantics> {
    Some(match name {
        "mul_legacy_f32" | "mul_dx9_zero_f32" => {
            op!(|a: F32, b: F32| -> F32 { if a == 0.0 || b == 0.0 { 0.0 } else { a * b } })
        }
        "pack_b32_f16" => op!(|low: Raw<F16>, high: Raw<F16>| -> u32 { (low & 0xffff | high << 16) as u32 }),
        "fma_mix_f32" => {
            op!(|a: Raw<F32>, b: Raw<F32>, c: Raw<F32>, halves: Immediate| -> F32 { mixed([a, b, c], halves) })
        }
        "fma_mixlo_f16" | "fma_mixhi_f16" => {
            op!(|a: Raw<F32>, b: Raw<F32>, c: Raw<F32>, halves: Immediate| -> F16 { mixed([a, b, c], halves) })
        }
        "dot2_f32_f16" => op!(|a: Pair, b: Pair, c: F32| -> F32 { dot2(Format::F16, a, b, c) }),
        "dot2_f32_bf16" => op!(|a: Pair, b: Pair, c: F32| -> F32 { dot2(Format::BF16, a, b, c) }),
        "dot2c_f32_f16" | "dot2acc_f32_f16" => {
            op!(|a: Pair, b: Pair, c: Old<F32>| -> F32 { dot2(Format::F16, a, b, c) })
        }
        "dot2c_f32_bf16" | "dot2acc_f32_bf16" => {
            op!(|a: Pair, b: Pair, c: Old<F32>| -> F32 { dot2(Format::BF16, a, b, c) })
        }
        "trig_preop_f64" => op!(|a: Raw<F64>, segment: u32| -> F64 { segment_of_two_over_pi(a, segment) }),
        _ => return None,
    })
}

/// The older multiply-add rounds its product, and knows no denormals.
fn unfused<T: Float>(a: f64, b: f64, c: f64) -> f64 {
    let product = T::flushed(T::rounded(T::flushed(a) * T::flushed(b)));
    T::flushed(T::rounded(product + T::flushed(c)))
}

/// An f32 multiply-add, whose sources are f16 where `halves` has their bit.
fn mixed(sources: [u64; 3], halves: u32) -> f64 {
    let [a, b, c] = [0, 1, 2].map(|i| {
        if halves >> i & 1 == 1 {
            F16::decode(sources[i])
        } else {
            F32::decode(sources[i])
        }
    });
    F32::rounded(F32::fused(a, b, c))
}

fn dot2(format: Format, a: u32, b: u32, sum: f64) -> f64 {
    F32::flushed(format.decode(a) * format.decode(b) + format.decode(a >> 16) * format.decode(b >> 16) + sum)
}

/// Exact at the multiples of a quarter turn.
fn sine(turns: f64) -> f64 {
    let reduced = if turns == 0.0 { turns } else { turns - turns.round() };
    (TAU * if reduced.abs() > 0.25 {
        0.5f64.copysign(reduced) - reduced
    } else {
        reduced
    })
    .sin()
}

/// 0 for a signalling NaN, 1 for a quiet one, then 2 to 9 from negative to positive infinity.
fn class<T: Float>(bits: u64) -> u32 {
    let value = T::decode(bits);
    let rank = match value.abs() {
        _ if value.is_nan() => return (bits >> (T::MANTISSA_BITS - 1) & 1) as u32,
        0.0 => 0,
        f64::INFINITY => 3,
        magnitude => 1 + u32::from(magnitude >= T::smallest_normal()),
    };
    if value.is_sign_negative() { 5 - rank } else { 6 + rank }
}

/// 53 bits of 2/π, from where they start to matter to the argument `bits`, scaled to their weight.
fn segment_of_two_over_pi(bits: u64, segment: u32) -> f64 {
    /// The 1,201 bits after the point that the hardware holds.
    #[rustfmt::skip]
    const DIGITS: [u64; 19] = [
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
    ];
    let exponent = (bits >> 52 & 0x7ff) as usize;
    let skipped = (segment as usize & 31) * 53 + exponent.saturating_sub(1077);
    let word = |index: usize| u128::from(DIGITS.get(index).copied().unwrap_or(0));
    let digits = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    scale(
        digits as f64,
        if exponent >= 1968 { 128 } else { 0 } - 53 - skipped as i32,
    )
}

pub(super) fn is_infinite(ty: Type, bits: u64) -> bool {
    exponent_mask(ty) != 0 && bits & (u64::MAX >> (65 - ty.bits())) == exponent_mask(ty)
}

/// The `clamp` modifier, which turns NaN into zero.
pub(super) fn clamp_to_unit(ty: Type, bits: u64) -> u64 {
    fn of<T: Float>(bits: u64) -> u64 {
        let value = T::decode(bits);
        T::encode(if value > 0.0 { value.min(1.0) } else { 0.0 })
    }
    match ty {
        Type::F16 => of::<F16>(bits),
        Type::F32 => of::<F32>(bits),
        _ => of::<F64>(bits),
    }
}
