//! Where a tile lies in Blackwell's tensor memory, which has 128 lanes of 512 four-byte columns.

use std::ops::Add;

use smallvec::SmallVec;

use super::{Bases, Layout, Threads, bits_of};

const LANES: u32 = 128;
pub(crate) const TENSOR_COLUMNS: u32 = 512;
pub(crate) const CELL_BYTES: u32 = 4;
/// What divides a buffer's first column, as in Triton.
pub(crate) const COLUMN_ALIGNMENT: u32 = 4;
/// The greatest N of one instruction.
pub(crate) const MOST_BLOCK_COLUMNS: u32 = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TensorMemoryLayout {
    pub format: TensorMemoryFormat,
    /// The shape of the tile that was allocated, of which this may be a slice.
    pub whole: SmallVec<[u32; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TensorMemoryFormat {
    /// `#ttng.tensor_memory_encoding`: blocks of 64 or 128 rows, each the size of one instruction's result.
    Blocks {
        rows: u32,
        columns: u32,
        /// How many elements' room each element takes.
        column_stride: u32,
    },
    /// `#ttng.tensor_memory_scales_encoding`: the scales of a block-scaled dot, repeated in each quarter of the lanes.
    Scales,
}

impl TensorMemoryLayout {
    /// Blocks that are as large as one instruction's result can be. Each element has a cell to itself.
    pub(crate) fn for_accumulator([height, width]: [u32; 2], element_bytes: u32) -> Self {
        Self::in_blocks(
            [height, width],
            width.min(MOST_BLOCK_COLUMNS),
            CELL_BYTES / element_bytes,
        )
    }

    /// For a dot's A, whose elements fill their cells.
    pub(crate) fn for_operand([height, width]: [u32; 2]) -> Self {
        Self::in_blocks([height, width], width, 1)
    }

    pub(crate) fn for_scales(shape: [u32; 2]) -> Self {
        Self {
            format: TensorMemoryFormat::Scales,
            whole: shape[..].into(),
        }
    }

    fn in_blocks(shape: [u32; 2], columns: u32, column_stride: u32) -> Self {
        Self {
            format: TensorMemoryFormat::Blocks {
                rows: shape[0].min(LANES),
                columns,
                column_stride,
            },
            whole: shape[..].into(),
        }
    }

    /// An element's lane, and how many elements' room lies before it there.
    pub(crate) fn lane_and_position(&self, row: u32, column: u32) -> (u32, u32) {
        let height = self.whole[0];
        let width = self.whole[1];
        let TensorMemoryFormat::Blocks {
            rows,
            columns,
            column_stride,
        } = self.format
        else {
            // Four scales of a row lie together, and then those of every 32nd row after it.
            let rows_in_lane = height.max(64) / 32;
            return (row % 32, (column / 4 * rows_in_lane + row / 32) * 4 + column % 4);
        };
        let columns = columns.min(width);
        // Blocks are counted down the tile first.
        let block = column / columns * (height / rows).max(1) + row / rows;
        let (lane, blocks_before) = if rows == LANES {
            (row % LANES, block)
        } else {
            // A block of 64 rows takes the first 16 lanes of each 32, and the next block takes the others.
            let row = row % rows;
            (row / 16 * 32 + block % 2 * 16 + row % 16, block / 2)
        };
        (lane, (blocks_before * columns + column % columns) * column_stride)
    }

    pub(crate) fn place(&self, row: u32, column: u32, element_bytes: u32) -> Place {
        let (lane, position) = self.lane_and_position(row, column);
        Place {
            lane,
            byte: position * element_bytes,
        }
    }

    /// The places of the elements of a tile of this shape, which is the whole or a slice of it.
    pub(crate) fn places(&self, shape: &[u32], element_bytes: u32) -> Places {
        let width = shape[1];
        let place = |index: u32| self.place(index / width, index % width, element_bytes);
        Places {
            of_bits: bits_of(shape[0] * width - 1).map(place).collect(),
            element_bytes,
            is_repeated: self.format == TensorMemoryFormat::Scales,
        }
    }

    /// The columns that the whole tile takes.
    pub(crate) fn columns(&self, element_bytes: u32) -> u32 {
        let last = self.place(self.whole[0] - 1, self.whole[1] - 1, element_bytes);
        let columns = last.byte / CELL_BYTES + 1;
        match self.format {
            // Scales have room for at least 64 rows.
            TensorMemoryFormat::Scales => columns.next_multiple_of(2),
            TensorMemoryFormat::Blocks { .. } => columns,
        }
    }

    /// Whether it is one block of 64 rows, which leaves every other band of 16 lanes free.
    pub(crate) fn takes_half_the_lanes(&self) -> bool {
        matches!(self.format, TensorMemoryFormat::Blocks { rows: 64, columns, .. } if self.whole[0] == 64 && self.whole[1] <= columns)
    }
}

/// Where an element is, from the start of its tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// Along the lane.
    pub byte: u32,
    pub lane: u32,
}

impl Place {
    pub(crate) const fn lane(lane: u32) -> Self {
        Self { byte: 0, lane }
    }

    pub(crate) const fn byte(byte: u32) -> Self {
        Self { byte, lane: 0 }
    }

    /// As instructions name its cell: lane 16 of column 3 is `0x0010_0003`.
    pub(crate) fn address(self) -> u32 {
        (self.lane << 16) + self.byte / CELL_BYTES
    }
}

impl Add for Place {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            byte: self.byte + other.byte,
            lane: self.lane + other.lane,
        }
    }
}

/// The places of a tile's elements. Each bit of an element's index adds one bit to its lane or to its byte.
pub(crate) struct Places {
    pub of_bits: SmallVec<[Place; 16]>,
    pub element_bytes: u32,
    /// Whether each quarter of the lanes has a copy of the whole tile.
    pub is_repeated: bool,
}

impl Places {
    pub(crate) fn of(&self, index: u32) -> Place {
        bits_of(index).fold(Place::default(), |sum, bit| sum + self.of_bits[bit.ilog2() as usize])
    }

    /// The bit of the index whose element is at `place`.
    pub(crate) fn bit_at(&self, place: Place) -> Option<u32> {
        self.of_bits.iter().position(|&own| own == place).map(|at| 1 << at)
    }

    /// The bits of the index that tell the elements of one cell apart.
    pub(crate) fn within_cell(&self) -> Bases {
        [1, 2]
            .into_iter()
            .filter_map(|byte| self.bit_at(Place::byte(byte)))
            .collect()
    }

    /// The layout in which each thread has one lane's elements, or an equal share of them if threads outnumber the
    /// lanes in use. For at least four warps.
    ///
    /// Of 128x64 elements and 8 warps, thread 5 has the left half of row 5, and thread 133 has its right half.
    pub(crate) fn register_layout(&self, threads: Threads) -> Layout {
        let all = (1 << self.of_bits.len()) - 1;
        let can_be_shared_out = |&bit: &u32| self.of(bit).byte >= CELL_BYTES && !self.is_repeated;
        let mut along_lane: Bases = bits_of(all).filter(can_be_shared_out).collect();
        tiny_sort::stable::sort_by_key(&mut along_lane, |&bit| self.of(bit));
        let mut by_thread = (0..threads.lane_bits + threads.warp_bits).map(|at| {
            let in_lanes = self.bit_at(Place::lane(1 << at));
            in_lanes.or_else(|| along_lane.pop()).unwrap_or(0)
        });
        let lanes = by_thread.by_ref().take(threads.lane_bits).collect();
        Layout::of_threads(all + 1, lanes, by_thread.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_block_of_64_rows_fills_the_lanes_that_the_first_leaves() {
        let wide = TensorMemoryLayout::for_accumulator([64, 512], 4);
        assert_eq!(wide.place(20, 3, 4), Place { lane: 36, byte: 12 });
        assert_eq!(wide.place(20, 259, 4), Place { lane: 52, byte: 12 });
        assert_eq!(wide.columns(4), 256);
        assert!(!wide.takes_half_the_lanes());
        assert!(TensorMemoryLayout::for_accumulator([64, 256], 4).takes_half_the_lanes());
    }

    #[test]
    fn further_warps_share_out_a_lanes_columns() {
        let places = TensorMemoryLayout::for_accumulator([128, 64], 4).places(&[128, 64], 4);
        let layout = places.register_layout(Threads::new(32, 8));
        assert_eq!(layout.lanes[..], [64, 128, 256, 512, 1024]);
        assert_eq!(layout.warps[..], [2048, 4096, 32]);
    }
}
