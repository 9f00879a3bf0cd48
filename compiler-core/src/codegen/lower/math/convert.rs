//! Conversions between float formats, and between floats and integers. Each rounds once, as `ir::Scalar::encode` does.

use super::{Column, Context, Expr, Real, Word, expr::Operand, integer};
use crate::{
    ir::{FloatPredicate, IntPredicate, Rounding, Scalar},
    target::Feature,
    thread::{Float, Int, Pure, Val, Width},
};

const TWO_TO_32: f64 = 4_294_967_296.0;

fn largest(scalar: Scalar) -> f64 {
    scalar.decode(scalar.float_format().expect("a float type").largest())
}

/// The word that an element was unpacked from, and its index there.
fn packed(cx: Context<'_>, scalar: Scalar, element: Val) -> (Word<'_>, u8) {
    let (word, offset) = cx.build(|b| b.field_of(element, scalar.bits()));
    (Word::new(cx, word), (offset / scalar.bits()) as u8)
}

pub(super) fn between_floats(cx: Context, (from, values): Column, to: Scalar, rounding: Rounding) -> Vec<Val> {
    if from == to {
        return values.into();
    }
    if to == Scalar::F16
        && let Some(halves) = values
            .iter()
            .map(|&x| fp8_as_half(cx, from, x).map(Word::val))
            .collect()
    {
        return halves;
    }
    narrow_all(&widen_all(cx, (from, values)), to, rounding)
}

/// An fp8 as an f16, where one instruction does that for it and its neighbour.
fn fp8_as_half(cx: Context<'_>, format: Scalar, element: Val) -> Option<Word<'_>> {
    let (word, index) = packed(cx, format, element);
    let pair = if cx.is_nvidia() && cx.target().converts_fp8(format) {
        word.unary(Pure::Fp8PairToHalves {
            format,
            index: index / 2,
        })
    } else if format == Scalar::F8E5M2 {
        // It is the upper byte of an f16.
        cx.pure(
            Pure::Permute([4, index & 2, 4, index | 1]),
            &[word.val(), cx.word(0).val()],
            Width::B32,
        )
    } else {
        return None;
    };
    Some(pair.extract(u32::from(index % 2) * 16, 16, false))
}

pub(super) fn widen_all<'a>(cx: Context<'a>, (scalar, values): Column) -> Vec<Real<'a>> {
    values.iter().map(|&x| widen(cx, scalar, x)).collect()
}

/// An element as an f32, unless it is an f64.
pub(super) fn widen(cx: Context<'_>, format: Scalar, element: Val) -> Real<'_> {
    if format.bits() >= 32 {
        return Real::new(cx, element);
    }
    if let Some(bits) = Word::new(cx, element).as_constant() {
        return cx.word(Scalar::F32.encode(format.decode(bits)) as u32).as_real();
    }
    let (word, index) = packed(cx, format, element);
    if format == Scalar::BF16 {
        (if index == 0 { word << 16 } else { word & 0xffff_0000 }).as_real()
    } else if format == Scalar::F16 || (!cx.is_nvidia() && cx.target().converts_fp8(format)) {
        word.unary(Pure::Widen { format, index }).as_real()
    } else if let Some(half) = fp8_as_half(cx, format, element) {
        widen(cx, Scalar::F16, half.val())
    } else {
        widen_in_software(Word::new(cx, element), format)
    }
}

/// For formats with no infinity. The fields are put where an f32 has them, and a multiplication mends the bias.
fn widen_in_software(element: Word, scalar: Scalar) -> Real {
    let format = scalar.float_format().expect("a float type");
    let sign = format.sign_bit() as i64;
    let shift = i64::from(23 - format.mantissa_bits);
    let placed = (element.extract(0, scalar.bits(), true) << shift) & (1 << 31 | (sign - 1) << shift);
    let value = placed.as_real() * libm::exp2((127 - format.bias).into());
    match format.nan() {
        nan if nan == format.sign_bit() => value.except(element.is(IntPredicate::Eq, sign), f64::NAN),
        nan if nan > format.largest() => value.except(value.abs().gt(largest(scalar)), f64::NAN),
        _ => value,
    }
}

/// f32s or f64s as elements of the float type `to`.
pub(super) fn narrow_all(values: &[Real], to: Scalar, rounding: Rounding) -> Vec<Val> {
    let constant = |x: &Real| {
        let bits = to.encode_rounded(x.as_constant()?, rounding);
        Some(x.cx().build(|b| b.constant(Width::of(to), bits)))
    };
    if let Some(constants) = values.iter().map(constant).collect() {
        return constants;
    }
    match (to, rounding) {
        (Scalar::F32, Rounding::TowardZero) => values.iter().map(|&x| single_toward_zero(x).val()).collect(),
        (Scalar::F32 | Scalar::F64, _) => values.iter().map(|x| x.resize(Width::of(to)).val()).collect(),
        _ => {
            let prepared = |&x| match rounding {
                Rounding::NearestEven => single_to_odd(x),
                Rounding::TowardZero => truncate(single_toward_zero(x), to),
            };
            let singles: Vec<Real> = values.iter().map(prepared).collect();
            let pairs = singles
                .chunks(2)
                .flat_map(|pair| narrow_pair([pair[0], pair[pair.len() - 1]], to));
            pairs.take(values.len()).map(Word::val).collect()
        }
    }
}

fn single_toward_zero(x: Real) -> Real {
    if !x.is_wide() {
        return x;
    }
    let nearest = x.resize(Width::B32);
    nearest.except(
        nearest.resize(Width::B64).abs().gt(x.abs()),
        (nearest.bits() - 1).as_real(),
    )
}

/// An f32 whose last bit records whether anything was dropped, so that rounding it again is as good as rounding once.
fn single_to_odd(x: Real) -> Real {
    if !x.is_wide() {
        return x;
    }
    let inexact = x.resize(Width::B32).resize(Width::B64).is(FloatPredicate::One, x);
    (single_toward_zero(x).bits() | inexact.word()).as_real()
}

/// The f32 `x`, moved toward zero to a value of `to`.
fn truncate(x: Real, to: Scalar) -> Real {
    let format = to.float_format().expect("a float type");
    let masked = (x.bits() & -1 << (23 - format.mantissa_bits)).as_real();
    if to == Scalar::BF16 {
        return masked.except(x.is_nan(), x);
    }
    let spacing = to.decode(1);
    let subnormal = (x * spacing.recip()).unary(Float::Trunc) * spacing;
    let finite = masked
        .within(largest(to))
        .except(x.abs().lt(to.decode(1 << format.mantissa_bits)), subnormal);
    x.is_finite().pick(finite, x)
}

fn narrow_pair(pair: [Real; 2], to: Scalar) -> [Word; 2] {
    let cx = pair[0].cx();
    let target = pair[0].cx().target();
    let has_bf16 = target.has(Feature::Bf16Conversion);
    let operands = match to {
        Scalar::F16 => pair,
        Scalar::BF16 if has_bf16 => pair,
        Scalar::BF16 => return pair.map(bf16_in_software),
        _ if target.converts_fp8(to) && cx.is_nvidia() => pair,
        // AMD's instructions do not saturate.
        _ if target.converts_fp8(to) => pair.map(|x| x.within(largest(to))),
        _ => return pair.map(|x| narrow_in_software(x, to)),
    };
    let word: Word = cx.pure(Pure::NarrowPair(to), &operands.map(Real::val), Width::B32);
    [0, to.bits()].map(|offset| word.extract(offset, to.bits(), false))
}

fn bf16_in_software(x: Real) -> Word {
    if x.bits().maybe_ones() & 0xffff == 0 {
        // It is a bf16 already, as one is that was widened.
        return x.bits().extract(16, 16, false);
    }
    let rounded = x.bits() + x.bits().extract(16, 1, false) + 0x7fff;
    rounded.except(x.is_nan(), 0x7fff_0000).extract(16, 16, false)
}

/// For the formats that saturate.
fn narrow_in_software(x: Real, to: Scalar) -> Word {
    let format = to.float_format().expect("a float type");
    let dropped = 23 - format.mantissa_bits;
    let magnitude = x.abs().min(largest(to));
    // Less than half a unit, and one more if that makes a tie even.
    let rounded = magnitude.bits() + magnitude.bits().extract(dropped, 1, false) + ((1 << (dropped - 1)) - 1);
    let normal = (rounded - (i64::from(127 - format.bias) << 23)) >> i64::from(dropped);
    // The last bit of this sum is worth the smallest subnormal, so the addition does the rounding.
    let subnormal = (magnitude + to.decode(1) * f64::from(1 << 23)).bits() & 0xff;
    let code = normal.except(magnitude.lt(to.decode(1 << format.mantissa_bits)), subnormal);
    let mut signed = code | ((x.bits() >> i64::from(32 - to.bits())) & format.sign_bit() as i64);
    if format.nan() == format.sign_bit() {
        // There is no negative zero.
        signed = signed.except(code.is(IntPredicate::Eq, 0), 0);
    }
    let element = signed.except(x.is_nan(), format.nan() as i64);
    x.cx().build(|b| b.assume_bits(element.val(), to.mask()));
    element
}

/// An integer as an f32 or f64 that `narrow_all` can round to `to`.
pub(super) fn from_integer(x: Word, from: Scalar, signed: bool, to: Scalar) -> Real {
    // Only bf16 is narrower than f32 and still reaches the integers that f32 rounds.
    let to_odd = to == Scalar::BF16 && from.bits() > 24;
    match (to_odd, x.is_wide()) {
        (true, _) => wide_to_single(x.extend(signed), signed, true),
        (false, true) => wide_to_real(x, signed, Width::of(to)),
        (false, false) => x.to_real(signed, Width::of(to)),
    }
}

pub(super) fn wide_to_real(x: Word, signed: bool, width: Width) -> Real {
    if x.cx().is_nvidia() {
        x.to_real(signed, width)
    } else if width == Width::B64 {
        x.high()
            .to_real(signed, width)
            .fma(TWO_TO_32, x.low().to_real(false, width))
    } else {
        wide_to_single(x, signed, false)
    }
}

/// Converts the leading 32 bits, with the last one set if any that follow are, and scales the result.
fn wide_to_single(x: Word, signed: bool, to_odd: bool) -> Real {
    let magnitude = if signed { x.abs() } else { x };
    let zeros = magnitude.high().unary(Pure::LeadingZeros);
    let shifted = magnitude << zeros;
    let mut leading = shifted.high() | shifted.low().int(Int::MinU, 1);
    if to_odd {
        leading = leading.except(leading.has(0xff00_0000), (leading | ((leading & 0xff) + 0xff)) & !0xff);
    }
    let value = leading.to_real(false, Width::B32);
    let value = value * value.power_of_two(-zeros + 32);
    if signed { value.flip_sign(x.high()) } else { value }
}

/// Toward zero and saturating; NaN gives zero.
pub(super) fn to_integer(x: Real, signed: bool, to: Scalar) -> Val {
    let most = (to.mask() >> u32::from(signed)) as i64;
    let word = match (to.bits(), signed) {
        (64, _) => real_to_wide(x, signed),
        (32, _) => x.to_int(signed, Width::B32),
        (bits @ (8 | 16), _) if x.cx().is_nvidia() && !x.is_wide() => x.bits().unary(Pure::FloatToNarrowInt {
            signed,
            bits: bits as u8,
        }),
        (_, true) => x.to_int(signed, Width::B32).clamp(!most, most),
        (_, false) => x.to_int(signed, Width::B32).int(Int::MinU, most),
    };
    integer::write(word, to, signed)
}

pub(super) fn real_to_wide(x: Real, signed: bool) -> Word {
    if x.cx().is_nvidia() {
        return x.to_int(signed, Width::B64);
    }
    let whole = if signed { x.abs() } else { x.max(0.0) };
    let high = (whole * TWO_TO_32.recip()).unary(Float::Floor);
    let low = high.fma(-TWO_TO_32, whole);
    let magnitude = Word::join(low.to_int(false, Width::B32), high.to_int(false, Width::B32));
    if !signed {
        return magnitude.except(high.ge(TWO_TO_32), -1);
    }
    let limit = i64::MAX.like(magnitude).except(x.lt(0.0), i64::MIN);
    magnitude
        .except(x.lt(0.0), -magnitude)
        .except(high.ge(TWO_TO_32 / 2.0), limit)
}
