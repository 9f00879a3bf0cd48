//! Where in shared memory each element is, and how to choose that so that banks do not conflict.

use std::{ops::Range, rc::Rc};

use smallvec::SmallVec;

use super::{
    Bases, Layout, Side, Transfer, apply, axis_mask, bits_of, compress, invert, invert_permutation, rank, spread,
    transposition, union,
};

/// The least alignment of any tile: that of the widest access.
const LEAST_ALIGNMENT: u32 = 16;

/// Where each element of a tile is, in elements from the tile's start: a one-to-one linear map, and then any padding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SharedLayout {
    /// The offset of each index bit. Its highest bit is usually the index bit's own place, and the lower ones a swizzle.
    pub offsets: Bases,
    pub padding: SmallVec<[Padding; 2]>,
    /// What must divide the tile's address, in bytes.
    pub alignment: u32,
    /// If this is a slice of a larger tile, that tile.
    pub whole: Option<Rc<WholeTile>>,
}

/// After every `interval` elements come `amount` that hold nothing. Both are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Padding {
    pub interval: u32,
    pub amount: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WholeTile {
    pub shape: SmallVec<[u32; 4]>,
    pub offsets: Bases,
}

impl SharedLayout {
    pub(crate) fn new(offsets: Bases) -> Self {
        Self {
            offsets,
            padding: SmallVec::new(),
            alignment: LEAST_ALIGNMENT,
            whole: None,
        }
    }

    /// Before padding.
    pub(crate) fn offset(&self, index: u32) -> u32 {
        apply(&self.offsets, index)
    }

    /// With 4 elements after every 32, offset 70 becomes 70 + 2 * 4.
    pub(crate) fn padded(&self, offset: u32) -> u32 {
        let gaps = self.padding.iter().map(|pad| offset / pad.interval * pad.amount);
        offset + gaps.sum::<u32>()
    }

    fn whole_offsets(&self) -> &Bases {
        self.whole.as_ref().map_or(&self.offsets, |whole| &whole.offsets)
    }

    /// How many elements the whole tile spans before padding, which is more than it holds if some offsets are unused.
    pub(crate) fn extent(&self) -> u32 {
        (union(self.whole_offsets()) + 1).next_power_of_two()
    }

    /// For a whole tile: the index of the element at each bit of an offset, and zero at a bit that no element uses.
    pub(crate) fn elements(&self) -> Bases {
        let used_bits = union(&self.offsets);
        let packed: Bases = self.offsets.iter().map(|&offset| compress(offset, used_bits)).collect();
        let inverse = invert(&packed).expect("a shared layout is one to one");
        bits_of(self.extent() - 1)
            .map(|offset| apply(&inverse, compress(offset, used_bits)))
            .collect()
    }

    /// Whether both put every element in the same place.
    pub(crate) fn same_places(&self, other: &Self) -> bool {
        self.offsets == other.offsets && self.padding == other.padding && self.extent() == other.extent()
    }

    /// Whether these index bits are the offset's lowest, in order, with nothing swizzled or padded into them.
    pub(crate) fn is_contiguous(&self, bits: &[u32]) -> bool {
        let length = 1 << bits.len();
        let are_lowest = bits.iter().zip(0..).all(|(&bit, at)| self.offset(bit) == 1 << at);
        let touching_them = self.whole_offsets().iter().filter(|&offset| offset % length != 0);
        let padding_keeps_them = |pad: &Padding| pad.interval >= length && pad.amount >= length;
        are_lowest && touching_them.count() == bits.len() && self.padding.iter().all(padding_keeps_them)
    }

    /// No swizzle: the index bits in `first` change fastest, then the others in order.
    pub(crate) fn plain(count: u32, first: &[u32]) -> Self {
        let order: Bases = first
            .iter()
            .copied()
            .chain(bits_of((count - 1) & !union(first)))
            .collect();
        Self::new(invert_permutation(&order))
    }

    /// The same arrangement without the swizzle and the padding.
    pub(crate) fn unswizzled(&self) -> Self {
        Self::new(self.offsets.iter().map(|offset| 1 << offset.ilog2()).collect())
    }

    /// The layout of a tile of this shape when it is viewed with its dimensions in another `order`.
    pub(crate) fn transposed(&self, shape: &[u32], order: &[u32]) -> Self {
        let transpose = |offsets: &Bases, shape: &[u32]| -> Bases {
            let sources = invert_permutation(&transposition(shape, order));
            sources.iter().map(|&index| apply(offsets, index)).collect()
        };
        let whole = self.whole.as_ref().map(|whole| WholeTile {
            shape: order.iter().map(|&axis| whole.shape[axis as usize]).collect(),
            offsets: transpose(&whole.offsets, &whole.shape),
        });
        Self {
            offsets: transpose(&self.offsets, shape),
            whole: whole.map(Rc::new),
            ..self.clone()
        }
    }

    /// The layout of a view whose element `i` is this one's element `source(i)`.
    pub(crate) fn reindexed(&self, source: &[u32]) -> Self {
        Self {
            offsets: source.iter().map(|&index| self.offset(index)).collect(),
            ..self.clone()
        }
    }

    /// The layout of the corner of shape `part`, in a tile of this shape. Any other part of that shape has the same
    /// offsets, XORed with that of its first element.
    pub(crate) fn sliced(&self, shape: &[u32], part: &[u32]) -> Self {
        if shape == part {
            return self.clone();
        }
        let kept = |axis: usize| spread(part[axis] - 1, axis_mask(shape, axis));
        let kept_bits: Bases = bits_of((0..shape.len()).map(kept).sum()).collect();
        let whole = self.whole.clone().unwrap_or_else(|| {
            Rc::new(WholeTile {
                shape: shape.into(),
                offsets: self.offsets.clone(),
            })
        });
        Self {
            whole: Some(whole),
            ..self.reindexed(&kept_bits)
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
            let [write, read] = sides.map(|side| Transfer::new(layout, side, element_bytes));
            write.cost(layout) + read.cost(layout) + read.repacking(sides[1].layout)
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
        // The first side now differs in bank bits.
        Self::plain(count, &row).spread_over_banks(&phases[1], unit.len()..row.len())
    }

    /// The layout in which each warp of `writer` fills a run of shared memory with each `vector`, as a
    /// [`DirectLoad`](super::DirectLoad) must, swizzled within those runs for `reader`.
    pub(crate) fn in_lane_order(count: u32, element_bytes: u32, writer: &Layout, reader: Side, vector: &[u32]) -> Self {
        let lanes = writer.lanes.iter().filter(|&&bit| bit != 0);
        let order: Bases = vector.iter().chain(lanes).copied().collect();
        let plain = Self::plain(count, &order);
        let read = Transfer::new(&plain, reader, element_bytes);
        let bits_in = |bytes: u32| (bytes / element_bytes).min(count).ilog2() as usize;
        let banks = bits_in(read.bytes).max(vector.len())..bits_in(reader.banks.row_bytes());
        plain.spread_over_banks(&read.phase(), banks)
    }

    /// `banks` are the bits of an offset that choose a bank. Each index bit of `phase` whose place is above them is
    /// XORed into one that parts more of the phase's lanes.
    fn spread_over_banks(self, phase: &[u32], banks: Range<usize>) -> Self {
        let placed: u32 = bits_of((1 << self.offsets.len()) - 1)
            .filter(|&bit| self.offset(bit) < 1 << banks.end)
            .sum();
        let mut layout = self;
        let banks_reached = |layout: &Self| {
            rank(
                phase
                    .iter()
                    .map(|&index| (layout.offset(index) % (1 << banks.end)) >> banks.start),
            )
        };
        for bit in phase.iter().copied().flat_map(bits_of).filter(|bit| bit & !placed != 0) {
            let at = bit.ilog2() as usize;
            let before = banks_reached(&layout);
            for bank in banks.clone() {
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
    use crate::{Target, target::Banks};

    #[test]
    fn a_transpose_is_free_of_conflicts() {
        let rows = Layout::blocked(&[64, 64], &[1, 4], &[2, 16], &[4, 1], &[1, 0]);
        let columns = Layout::blocked(&[64, 64], &[1, 1], &[32, 1], &[2, 2], &[0, 1]);
        let sides = [&rows, &columns].map(|layout| Side {
            layout,
            matrices: false,
            transposes: false,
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
    fn padding_and_swizzles_outside_a_slice_limit_its_vectors() {
        let mut padded = SharedLayout::plain(256, &[]);
        padded.padding.push(Padding {
            interval: 32,
            amount: 4,
        });
        assert_eq!(padded.padded(70), 78);
        assert!(padded.is_contiguous(&[1, 2]) && !padded.is_contiguous(&[1, 2, 4]));

        // The second row swaps neighbours, so a slice of one row cannot count on their order.
        let row = SharedLayout::new([1, 2, 4 | 1][..].into()).sliced(&[2, 4], &[1, 4]);
        assert_eq!(row.offsets[..], [1, 2]);
        assert!(!row.is_contiguous(&[1]));
    }
}
