//! 16-bit floats, two at a time on NVIDIA, which spares the conversions to f32 and back.

use super::{Column, Context, Expr, Real, Word, convert::narrow_all};
use crate::{
    Scalar,
    ir::{FloatOp, Rounding},
    target::Feature,
    thread::{Builder, Float, Int, Pure, Val, Width},
};

/// The results of `op`, if the target can compute it on pairs.
pub(super) fn arithmetic(cx: Context, op: FloatOp, operands: &[Column]) -> Option<Vec<Val>> {
    let scalar = operands[0].0;
    let arithmetic = if scalar == Scalar::BF16 {
        Feature::Bf16PairArithmetic
    } else {
        Feature::F16PairArithmetic
    };
    let (instruction, needed) = match (op, scalar) {
        (_, scalar) if scalar.bits() != 16 => return None,
        (FloatOp::Neg, _) => (Float::Neg, Feature::F16PairArithmetic),
        (FloatOp::Abs, _) => (Float::Abs, Feature::F16PairArithmetic),
        (FloatOp::MinNum, _) => (Float::Min, Feature::PairExtremes),
        (FloatOp::MaxNum, _) => (Float::Max, Feature::PairExtremes),
        (FloatOp::Add, _) => (Float::Add, arithmetic),
        (FloatOp::Sub, _) => (Float::Sub, arithmetic),
        (FloatOp::Mul, _) => (Float::Mul, arithmetic),
        _ => return None,
    };
    let is_constant = |(_, values): &Column| cx.build(|b| b.as_constant(values[0]).is_some());
    // Constants are folded as f32s.
    (cx.target().has(needed) && !operands.iter().all(is_constant))
        .then(|| cx.build(|b| in_pairs(b, instruction, scalar, operands)))
}

fn in_pairs(b: &mut Builder, op: Float, format: Scalar, operands: &[Column]) -> Vec<Val> {
    let columns: Vec<_> = operands.iter().map(|(_, values)| b.pack(values, format)).collect();
    let word = |at: usize| match op {
        Float::Neg => b.int_by(Int::Xor, columns[0][at], 0x8000_8000),
        Float::Abs => b.int_by(Int::And, columns[0][at], 0x7fff_7fff),
        _ => b.pure(
            Pure::FloatPair(op, format),
            &[columns[0][at], columns[1][at]],
            Width::B32,
        ),
    };
    let words: Vec<Val> = (0..columns[0].len()).map(word).collect();
    b.unpack(&words, format, operands[0].1.len()).to_vec()
}

/// Bytes as 16-bit floats, as quantised weights are read. NVIDIA's own conversion of a byte runs at an eighth of the
/// rate of an addition. So each is put at the end of a float whose last bit is worth one, and the rest is subtracted.
pub(super) fn from_bytes(cx: Context, (from, values): Column, signed: bool, to: Scalar) -> Option<Vec<Val>> {
    if !cx.is_nvidia() || from != Scalar::I8 || to.bits() != 16 || !values.len().is_multiple_of(4) {
        return None;
    }
    let (flip, bias) = if signed { (0x8080_8080, 128.0) } else { (0, 0.0) };
    let words = cx
        .build(|b| b.pack(values, from))
        .into_iter()
        .map(|word| Word::new(cx, word) ^ flip);
    let placed = |word: Word, selector, upper_bytes| -> Word {
        cx.pure(
            Pure::Permute(selector),
            &[word.val(), cx.word(upper_bytes).val()],
            Width::B32,
        )
    };
    if to == Scalar::BF16 {
        let single = |word, byte| placed(word, [byte, 4, 4, 7], 0x4b00_0000).as_real() - (8_388_608.0 + bias);
        let singles: Vec<Real> = words
            .flat_map(|word| [0, 1, 2, 3].map(|byte| single(word, byte)))
            .collect();
        return Some(narrow_all(&singles, to, Rounding::NearestEven));
    }
    let rest = cx.word(to.encode(1024.0 + bias) as u32 * 0x1_0001).val();
    let pair = |word, first: u8| {
        let pair = placed(word, [first, 4, first + 1, 4], 0x64).val();
        cx.build(|b| b.pure(Pure::FloatPair(Float::Sub, to), &[pair, rest], Width::B32))
    };
    let pairs: Vec<Val> = words.flat_map(|word| [0, 2].map(|first| pair(word, first))).collect();
    Some(cx.build(|b| b.unpack(&pairs, to, values.len())).to_vec())
}
