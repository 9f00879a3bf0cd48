//! Moves elements into and out of the 32-bit words in which they travel.
//!
//! Packing looks through the extraction that made each element, so data that is only moved stays packed.

use smallvec::SmallVec;

use super::{Builder, Int, Pure, Val, Width};
use crate::ir::{IntPredicate, Scalar};

impl Builder {
    /// A field of `word`, zero-extended.
    pub(crate) fn extract(&mut self, word: Val, offset: u32, bits: u32) -> Val {
        self.pure(
            Pure::Extract {
                offset: offset as u8,
                bits: bits as u8,
                signed: false,
            },
            &[word],
            Width::B32,
        )
    }

    /// A word, and the offset in it of the low `bits` bits of `element`.
    pub(crate) fn field_of(&self, element: Val, bits: u32) -> (Val, u32) {
        match self.definition(element) {
            Some((Pure::Extract { offset, bits: held, .. }, [word, ..]))
                if u32::from(held) >= bits && u32::from(offset) % bits == 0 =>
            {
                (word, offset.into())
            }
            _ => (element, 0),
        }
    }

    pub(super) fn simplify_extract(&mut self, word: Val, offset: u8, bits: u8, signed: bool) -> Option<Val> {
        if let Some(constant) = self.as_constant(word) {
            let top = (constant as u32) << (32 - offset - bits);
            return Some(self.word(if signed {
                (top as i32 >> (32 - bits)) as u32
            } else {
                top >> (32 - bits)
            }));
        }
        if offset == 0 && (bits == 32 || self.maybe_ones(word) >> (bits - u8::from(signed)) == 0) {
            return Some(word);
        }
        let (word, offset) = match self.definition(word)? {
            (
                Pure::Extract {
                    offset: first,
                    bits: held,
                    ..
                },
                [inner, ..],
            ) if offset + bits <= held => (inner, first + offset),
            (Pure::Permute(selector), sources) if offset.is_multiple_of(8) && bits.is_multiple_of(8) => {
                let bytes = &selector[usize::from(offset / 8)..][..usize::from(bits / 8)];
                if !bytes.windows(2).all(|pair| pair[1] == pair[0] + 1 && pair[1] != 4) {
                    return None;
                }
                (sources[usize::from(bytes[0] / 4)], bytes[0] % 4 * 8)
            }
            _ => return None,
        };
        Some(self.pure(Pure::Extract { offset, bits, signed }, &[word], Width::B32))
    }

    /// The words that hold `elements` as memory does. Bytes past the last element are unspecified.
    pub(crate) fn pack(&mut self, elements: &[Val], scalar: Scalar) -> SmallVec<[Val; 4]> {
        match scalar.bytes() {
            8 => elements.iter().flat_map(|&element| self.split(element)).collect(),
            4 => elements.into(),
            _ if scalar == Scalar::I1 => {
                let one = self.word(1);
                let zero = self.word(0);
                let bytes: Vec<Val> = elements
                    .iter()
                    .map(|&element| self.select(element, one, zero))
                    .collect();
                self.pack(&bytes, Scalar::I8)
            }
            size => elements
                .chunks(4 / size as usize)
                .map(|chunk| self.pack_word(chunk, size))
                .collect(),
        }
    }

    fn pack_word(&mut self, elements: &[Val], size: u32) -> Val {
        let mut bytes: SmallVec<[(Val, u8); 4]> = SmallVec::new();
        for &element in elements {
            let (word, offset) = self.field_of(element, size * 8);
            bytes.extend((0..size).map(|byte| (word, (offset / 8 + byte) as u8)));
        }
        self.gather_bytes(&bytes)
    }

    /// A word whose low bytes are the given bytes of other words.
    fn gather_bytes(&mut self, bytes: &[(Val, u8)]) -> Val {
        let constant = bytes.iter().rev().try_fold(0, |word, &(source, byte)| {
            Some(word << 8 | (self.as_constant(source)? >> (8 * byte)) as u32 & 0xff)
        });
        if let Some(word) = constant {
            return self.word(word);
        }
        let first = bytes[0].0;
        if bytes.iter().zip(0..).all(|(&source, byte)| source == (first, byte)) {
            return first;
        }
        let second = bytes
            .iter()
            .map(|&(source, _)| source)
            .find(|&source| source != first)
            .unwrap_or(first);
        if bytes.iter().any(|&(source, _)| source != first && source != second) {
            let low = self.gather_bytes(&bytes[..2]);
            let high = self.gather_bytes(&bytes[2..]);
            return self.pure(Pure::Permute([0, 1, 4, 5]), &[low, high], Width::B32);
        }
        let mut selector = [0; 4];
        for (slot, &(source, byte)) in selector.iter_mut().zip(bytes) {
            *slot = if source == first { byte } else { byte + 4 };
        }
        self.pure(Pure::Permute(selector), &[first, second], Width::B32)
    }

    /// The first `count` elements that `words` hold as memory does.
    pub(crate) fn unpack(&mut self, words: &[Val], scalar: Scalar, count: usize) -> SmallVec<[Val; 8]> {
        let size = scalar.bytes() as usize;
        let element = |index: usize| {
            if size == 8 {
                return self.join(words[2 * index], words[2 * index + 1]);
            }
            let field = self.extract(words[index * size / 4], (index * size % 4 * 8) as u32, size as u32 * 8);
            if scalar == Scalar::I1 {
                self.cmp_to(IntPredicate::Ne, field, 0)
            } else {
                field
            }
        };
        (0..count).map(element).collect()
    }

    /// The image of `input` under the linear map `bases`.
    pub(crate) fn linear_map(&mut self, input: Val, bases: &[u32]) -> Val {
        // All bits that move the same distance move in one shift.
        let mut masks = std::collections::BTreeMap::<i32, u64>::new();
        for (from, &basis) in bases.iter().enumerate() {
            for to in crate::layout::bits_of(basis) {
                *masks.entry(to.ilog2() as i32 - from as i32).or_default() |= 1 << from;
            }
        }
        let mut image = self.word(0);
        for (distance, mask) in masks {
            let bits = self.int_by(Int::And, input, mask);
            let moved = self.int_by(
                if distance < 0 { Int::ShrU } else { Int::Shl },
                bits,
                distance.unsigned_abs().into(),
            );
            image = self.int(Int::Xor, image, moved);
        }
        image
    }
}
