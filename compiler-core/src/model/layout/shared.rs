//! Where in shared memory each element is, and how to choose that so that banks do not conflict.

use super::{Bases, Side, Transfer, apply, bits_of, invert_permutation, rank, transposition, union};

/// A one-to-one map from an element's index to its offset, in elements, from the start of its tile.
///
/// The highest bit of each entry is that index bit's own place; any lower bit is a swizzle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SharedLayout {
    pub offsets: Bases,
}

impl SharedLayout {
    pub(crate) fn offset(&self, index: u32) -> u32 {
        apply(&self.offsets, index)
    }

    /// Whether these index bits are the offset's lowest, in order, with nothing swizzled into them.
    pub(crate) fn is_contiguous(&self, bits: &[u32]) -> bool {
        let others = bits_of(((1 << self.offsets.len()) - 1) & !union(bits)).fold(0, |all, bit| all | self.offset(bit));
        bits.iter().zip(0..).all(|(&bit, at)| self.offset(bit) == 1 << at)
            && others.trailing_zeros() as usize >= bits.len()
    }

    /// No swizzle: the index bits in `first` change fastest, then the others in order.
    pub(crate) fn plain(count: u32, first: &[u32]) -> Self {
        let order: Bases = first
            .iter()
            .copied()
            .chain(bits_of((count - 1) & !union(first)))
            .collect();
        Self {
            offsets: invert_permutation(&order),
        }
    }

    /// The same arrangement without the swizzle.
    pub(crate) fn unswizzled(&self) -> Self {
        Self {
            offsets: self.offsets.iter().map(|offset| 1 << offset.ilog2()).collect(),
        }
    }

    /// The layout of a tile of this shape when it is viewed with its dimensions in another `order`.
    pub(crate) fn transposed(&self, shape: &[u32], order: &[u32]) -> Self {
        self.reindexed(&invert_permutation(&transposition(shape, order)))
    }

    /// The layout of a view whose element `i` is this one's element `source(i)`.
    pub(crate) fn reindexed(&self, source: &[u32]) -> Self {
        Self {
            offsets: source.iter().map(|&index| self.offset(index)).collect(),
        }
    }

    /// The layout that wgmma reads: strips of `width` bytes along the index bits `inner`, each holding all rows,
    /// with the 16-byte chunks of a row permuted by its number.
    pub(crate) fn wgmma(inner: u32, rows: u32, element_bytes: u32, width: u32) -> Self {
        let in_strip = (width / element_bytes).ilog2() as usize;
        let order: Bases = bits_of(inner)
            .take(in_strip)
            .chain(bits_of(rows))
            .chain(bits_of(inner).skip(in_strip))
            .collect();
        let swizzle = |offset: u32| offset ^ ((((offset * element_bytes) >> 3) & (width - 1) & !15) / element_bytes);
        Self {
            offsets: invert_permutation(&order).into_iter().map(swizzle).collect(),
        }
    }

    /// The layout that takes the fewest passes through the banks to write from one side and read into the other.
    /// If `vector` is not empty, those index bits must come first.
    pub(crate) fn between(count: u32, element_bytes: u32, sides: [Side; 2], vector: &[u32]) -> Self {
        let most = (16 / element_bytes).ilog2() as usize;
        let common = sides[0].layout.register_mask() & sides[1].layout.register_mask();
        // In the reader's order, so that the words that it loads need no repacking.
        let in_both = || {
            sides[1]
                .layout
                .registers
                .iter()
                .copied()
                .filter(|bit| bit & common != 0)
        };
        let mut starts: Vec<Bases> = vec![in_both().take(most).collect()];
        for side in sides {
            let own = side.layout.registers.iter().copied().filter(|bit| bit & common == 0);
            starts.push(in_both().chain(own).take(most).collect());
            starts.extend(side.matrix_rows(element_bytes));
        }
        starts.retain(|start| start.starts_with(vector));
        starts.push(vector.into());
        let cost = |layout: &Self| {
            sides
                .iter()
                .map(|&side| Transfer::new(layout, side, element_bytes).cost(layout))
                .sum::<u32>()
        };
        let candidates = starts
            .into_iter()
            .map(|start| Self::swizzled(count, element_bytes, sides, start));
        candidates.min_by_key(cost).expect("there is always a candidate")
    }

    /// Keeps the bits of `unit` together, and spreads over the banks the lanes that each side serves at once.
    fn swizzled(count: u32, element_bytes: u32, sides: [Side; 2], mut unit: Bases) -> Self {
        let plain = Self::plain(count, &unit);
        let phases = sides.map(|side| Transfer::new(&plain, side, element_bytes).phase());
        let mut placed = union(&unit);
        let mut place_until = |order: &mut Bases, bytes: u32| {
            for bit in phases.iter().flatten().copied().chain([count - 1]).flat_map(bits_of) {
                if bit & !placed != 0 && element_bytes << order.len() < bytes {
                    placed |= bit;
                    order.push(bit);
                }
            }
        };
        // Lanes that share a word do not conflict, so the swizzle moves whole words.
        place_until(&mut unit, 4);
        let mut row = unit.clone();
        place_until(&mut row, sides[1].banks.row_bytes());
        let mut layout = Self::plain(count, &row);
        // The first side now differs in bank bits. Each of the second's other bits gets one that parts more of its lanes.
        let banks_reached = |layout: &Self| {
            rank(
                phases[1]
                    .iter()
                    .map(|&index| (layout.offset(index) % (1 << row.len())) >> unit.len()),
            )
        };
        for bit in phases[1]
            .iter()
            .copied()
            .flat_map(bits_of)
            .filter(|bit| bit & !placed != 0)
        {
            let at = bit.ilog2() as usize;
            let before = banks_reached(&layout);
            for bank in unit.len()..row.len() {
                layout.offsets[at] ^= 1 << bank;
                if banks_reached(&layout) > before {
                    break;
                }
                layout.offsets[at] ^= 1 << bank;
            }
        }
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Target, layout::Layout, target::Banks};

    #[test]
    fn a_transpose_is_free_of_conflicts() {
        let rows = Layout::blocked(&[64, 64], &[1, 4], &[2, 16], &[4, 1], &[1, 0]);
        let columns = Layout::blocked(&[64, 64], &[1, 1], &[32, 1], &[2, 2], &[0, 1]);
        let sides = [&rows, &columns].map(|layout| Side {
            layout,
            matrices: false,
            banks: Banks::IN_ORDER,
        });
        let shared = SharedLayout::between(4096, 4, sides, &[]);
        let mut offsets: Vec<u32> = (0..4096).map(|index| shared.offset(index)).collect();
        offsets.sort_unstable();
        assert!(offsets.into_iter().eq(0..4096));
        for side in sides {
            assert_eq!(Transfer::new(&shared, side, 4).conflict_ways(&shared), 1);
        }
        let row_major = SharedLayout::plain(4096, &[]);
        assert_eq!(Transfer::new(&row_major, sides[1], 4).conflict_ways(&row_major), 32);
    }

    #[test]
    fn wide_reads_down_columns_are_free_of_conflicts_in_each_amd_order_of_lanes() {
        for (target, row_major_ways) in [(Target::Gfx942, 8), (Target::Gfx950, 16)] {
            let rows = Layout::blocked(&[64, 128], &[1, 8], &[4, 16], &[1, 1], &[1, 0]);
            let columns = Layout::blocked(&[64, 128], &[1, 8], &[64, 1], &[1, 1], &[1, 0]);
            let sides = [Side::writer(&rows, target), Side::reader(&columns, target)];
            let ways = |shared: &SharedLayout| sides.map(|side| Transfer::new(shared, side, 2).conflict_ways(shared));
            let shared = SharedLayout::between(64 * 128, 2, sides, &[]);
            assert_eq!(
                (ways(&shared), ways(&SharedLayout::plain(64 * 128, &[]))),
                ([1, 1], [1, row_major_ways]),
                "{target}"
            );
        }
    }

    #[test]
    fn wgmma_rows_permute_their_chunks() {
        let layout = SharedLayout::wgmma(63, 63 << 6, 2, 128);
        assert_eq!(layout.offset(3 * 64 + 8), 3 * 64 + (8 ^ 24));
        assert_eq!(layout.offset(8 * 64), 8 * 64);
    }
}
