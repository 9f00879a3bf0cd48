//! A buffer's contents in under a megabyte, from which two runs that differ by more than rounding can be told apart.
//!
//! The buffer is cut into at most [`MOST_STRETCHES`] stretches. Of each, the digest keeps the norm and eight sums, in
//! which every element has a sign that depends on its index. Between two buffers, each sum differs by the signed sum of
//! the errors, whose mean square is the squared norm of the errors. So an error is weighed against its own stretch and
//! not against the whole buffer, and elements that have only changed places show too.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Bytes;

/// A buffer of no more elements than this is compared element by element.
const MOST_STRETCHES: u64 = 1 << 13;
const SUMS: usize = 8;
/// The numbers kept for a stretch: its sums, its squared norm and its `irregular`.
const FIELDS: usize = SUMS + 2;
/// A sum that cancels is only as exact as its terms. So an element may also be off by the tolerance of this many
/// typical elements...
const TYPICAL_ELEMENTS: f64 = 3.0;
/// ...where typical is the root mean square of about this many around it.
const NEIGHBOURHOOD: u64 = 256;
/// Larger values would overflow when squared.
const LARGEST_SUMMED: f64 = 1e150;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Digest {
    rounding: Rounding,
    /// Little-endian f64s, ten for each stretch of the buffer.
    stretches: Bytes,
}

/// How far rounding alone may take two runs apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Rounding {
    /// For floats: the relative error.
    Relative(f64),
    /// For integers: the share of the elements that may be one off, as those rounded from floats can be.
    OneOff(f64),
}

#[derive(Clone, Copy, Default)]
struct Stretch {
    sums: [f64; SUMS],
    squared_norm: f64,
    /// A hash of the places and kinds of the values that cannot be summed, such as NaNs.
    irregular: f64,
}

impl Stretch {
    fn add(&mut self, index: u64, value: f64) {
        if value.abs() < LARGEST_SUMMED {
            let signs = scramble(index);
            for (bit, sum) in self.sums.iter_mut().enumerate() {
                *sum += if signs >> bit & 1 == 1 { value } else { -value };
            }
            self.squared_norm += value * value;
        } else {
            let kind = if value.is_nan() { 0 } else { 1 + u64::from(value > 0.0) };
            self.irregular += f64::from(scramble(3 * index + kind) as u32) + 1.0;
        }
    }

    /// An estimate of the norm of the difference. It is exact where one element differs.
    fn distance(&self, other: &Self) -> f64 {
        if self.irregular != other.irregular {
            return f64::INFINITY;
        }
        let squares: f64 = self
            .sums
            .iter()
            .zip(other.sums)
            .map(|(ours, theirs)| (ours - theirs).powi(2))
            .sum();
        (squares / SUMS as f64).sqrt()
    }
}

/// Bits that look random: the finaliser of the SplitMix64 generator.
fn scramble(index: u64) -> u64 {
    let mut bits = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The elements of each stretch, for a buffer of `len`.
fn ranges(len: u64) -> impl Iterator<Item = Range<u64>> {
    let each = stretch_len(len);
    (0..len.div_ceil(each)).map(move |number| number * each..len.min((number + 1) * each))
}

fn stretch_len(len: u64) -> u64 {
    len.div_ceil(MOST_STRETCHES).max(1)
}

impl Digest {
    /// Of a buffer of `len` elements, which `element` gives by index.
    pub fn new(len: u64, element: impl Fn(u64) -> f64, rounding: Rounding) -> Self {
        let mut bytes = Vec::new();
        for range in ranges(len) {
            let mut stretch = Stretch::default();
            range.for_each(|index| stretch.add(index, element(index)));
            let fields = stretch
                .sums
                .into_iter()
                .chain([stretch.squared_norm, stretch.irregular]);
            bytes.extend(fields.flat_map(f64::to_le_bytes));
        }
        Self {
            rounding,
            stretches: Bytes(bytes),
        }
    }

    fn stretches(&self) -> Vec<Stretch> {
        let numbers: Vec<f64> = self
            .stretches
            .0
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f64::from_le_bytes)
            .collect();
        let read = |&[sums @ .., squared_norm, irregular]: &[f64; FIELDS]| Stretch {
            sums,
            squared_norm,
            irregular,
        };
        numbers.as_chunks().0.iter().map(read).collect()
    }

    /// The first stretch of a buffer of `len` elements that differs from `reference` by more than rounding.
    pub(crate) fn first_difference(&self, reference: &Self, len: u64) -> Option<Range<u64>> {
        let ours = self.stretches();
        let theirs = reference.stretches();
        let distances: Vec<f64> = ours
            .iter()
            .zip(&theirs)
            .map(|(ours, theirs)| ours.distance(theirs))
            .collect();
        let elements = stretch_len(len) as f64;
        let allowed: Vec<f64> = match reference.rounding {
            Rounding::Relative(tolerance) => {
                let neighbourhoods = theirs.chunks(NEIGHBOURHOOD.div_ceil(stretch_len(len)) as usize);
                let allowances = neighbourhoods.flat_map(|stretches| {
                    let squares: f64 = stretches.iter().map(|stretch| stretch.squared_norm).sum();
                    let typical = (squares / (elements * stretches.len() as f64)).sqrt();
                    let scale = move |stretch: &Stretch| stretch.squared_norm.sqrt() + TYPICAL_ELEMENTS * typical;
                    stretches.iter().map(move |stretch| tolerance * scale(stretch))
                });
                allowances.collect()
            }
            Rounding::OneOff(share) => {
                let off: f64 = distances.iter().map(|distance| distance * distance).sum();
                let are_rare = off < share * len as f64;
                // By chance, one stretch may have several times its share.
                let most_off = if elements == 1.0 {
                    1.0
                } else {
                    (SUMS as f64) * (1.0 + share * elements)
                };
                vec![if are_rare { most_off.sqrt() } else { 0.0 }; theirs.len()]
            }
        };
        let agrees = |number: usize| {
            distances
                .get(number)
                .is_some_and(|&distance| distance <= allowed[number])
        };
        ranges(len)
            .enumerate()
            .find(|&(number, _)| !agrees(number))
            .map(|(_, range)| range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BF16: Rounding = Rounding::Relative(1e-2);

    /// Between -1 and 1.
    fn noise(index: u64) -> f64 {
        f64::from(scramble(!index) as i32) / f64::from(i32::MAX)
    }

    fn difference(len: u64, rounding: Rounding, ours: impl Fn(u64) -> f64, theirs: fn(u64) -> f64) -> Option<u64> {
        let reference = Digest::new(len, theirs, rounding);
        Digest::new(len, ours, rounding)
            .first_difference(&reference, len)
            .map(|range| range.start)
    }

    #[test]
    fn rounding_is_no_difference() {
        for len in [1, 1000, 1 << 20] {
            let rounded = |index| noise(index) * (1.0 + noise(index + len) / 256.0);
            assert_eq!(difference(len, BF16, rounded, noise), None);
        }
    }

    #[test]
    fn part_of_one_row_in_a_large_buffer_shows() {
        let len = 1 << 20;
        let spoilt = 700 * 1024 + 1008..701 * 1024;
        let unwritten = |index| if spoilt.contains(&index) { 0.0 } else { noise(index) };
        let swapped = |index| noise(if spoilt.contains(&index) { index ^ 1 } else { index });
        let undefined = |index| if index == spoilt.start { f64::NAN } else { noise(index) };
        let stretch = Some(spoilt.end - stretch_len(len));
        assert_eq!(difference(len, BF16, unwritten, noise), stretch);
        assert_eq!(difference(len, BF16, swapped, noise), stretch);
        assert_eq!(difference(len, BF16, undefined, noise), stretch);
    }

    #[test]
    fn integers_may_be_one_off_but_rarely() {
        let with = |changed: Range<u64>, by: f64| {
            let ours = |index| if changed.contains(&index) { 5.0 + by } else { 5.0 };
            difference(1000, Rounding::OneOff(2e-3), ours, |_| 5.0)
        };
        assert_eq!(
            [with(7..8, 1.0), with(7..8, 2.0), with(7..12, 1.0)],
            [None, Some(7), Some(7)]
        );
    }
}
