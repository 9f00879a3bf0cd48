//! Which lane holds which element of a matrix instruction's operands, and where wgmma finds them in shared memory.
//!
//! Every fragment is made of tiles of eight rows, each row spread over four consecutive lanes. A tile takes one
//! register in each lane, or two for a 32- or 64-bit accumulator. Tiles go down the rows first, then across.

use super::types::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
}

/// The layout of a matrix in a warp's registers. B counts as an N by K matrix, which makes it just like A.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// How many consecutive columns a lane holds.
    run: usize,
    pub(super) per_register: usize,
}

impl Layout {
    pub(super) fn operand(rows: usize, k: usize, ty: Type) -> Self {
        let per_register = (32 / ty.bits as usize).max(1);
        Self {
            rows,
            columns: k,
            run: per_register,
            per_register,
        }
    }

    pub(super) fn accumulator(shape: Shape, ty: Type) -> Self {
        Self {
            run: 2,
            ..Self::operand(shape.m, shape.n, ty)
        }
    }

    pub(super) fn registers(self) -> usize {
        self.rows * self.columns / (super::LANES * self.per_register)
    }

    /// The row and column of a lane's `element`th element, as a function of the lane.
    #[inline]
    pub(super) fn position(self, element: usize) -> impl Fn(usize) -> (usize, usize) {
        let tile = element / self.run;
        let tiles_down = self.rows / 8;
        let row = tile % tiles_down * 8;
        let column = tile / tiles_down * 4 * self.run + element % self.run;
        move |lane| (row + lane / 4, column + lane % 4 * self.run)
    }
}

/// Shared matrices are addressed, and swizzled, in chunks of this many bytes.
pub(super) const CHUNK: usize = 16;

/// A wgmma matrix descriptor.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    start: usize,
    leading: usize,
    stride: usize,
    base_offset: usize,
    /// The bytes in a row of the swizzle pattern; one chunk if there is no swizzle.
    width: usize,
}

impl Descriptor {
    pub(super) fn new(bits: u64) -> Self {
        let field = |shift: u32| (bits >> shift & 0x3fff) as usize * CHUNK;
        let width = [CHUNK, 128, 64, 32][(bits >> 62) as usize];
        Self {
            start: field(0),
            leading: field(16),
            stride: field(32),
            base_offset: (bits >> 49 & 7) as usize,
            width,
        }
    }

    /// The address of a chunk of row `row`, in a matrix whose rows run along K.
    pub(super) fn k_major(self, row: usize, chunk: usize) -> u64 {
        let along = if self.width == CHUNK { self.leading } else { CHUNK };
        self.swizzle(row / 8 * self.stride + row % 8 * self.width + chunk * along)
    }

    /// The address of a chunk of row `k`, in a matrix whose rows run along M or N.
    pub(super) fn mn_major(self, k: usize, chunk: usize) -> u64 {
        let (along, down) = if self.width == CHUNK {
            (self.stride, self.leading)
        } else {
            (self.leading, self.stride)
        };
        let byte = chunk * CHUNK;
        self.swizzle(k / 8 * down + k % 8 * self.width + byte / self.width * along + byte % self.width)
    }

    /// The swizzle acts on the address itself, so a buffer must be aligned to the whole pattern.
    fn swizzle(self, offset: usize) -> u64 {
        let address = self.start + offset;
        let phase = (address / 128).wrapping_sub(self.base_offset) % (self.width / CHUNK);
        (address ^ (phase * CHUNK)) as u64
    }
}
