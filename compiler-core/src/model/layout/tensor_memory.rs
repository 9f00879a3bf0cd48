//! Where a tile lies in Blackwell's tensor memory, which has 128 lanes of 512 four-byte columns.

use smallvec::SmallVec;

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
