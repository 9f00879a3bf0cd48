//! Which lane holds which element of a matrix instruction's operands, and where they lie in shared memory.
//!
//! Every fragment is made of tiles of eight rows, each row spread over four consecutive lanes. A tile takes one
//! register in each lane, or two for a 32- or 64-bit accumulator. Tiles go down the rows first, then across.

use super::types::Type;
use super::{illegal, unsupported};
use crate::Fault;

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

/// How elements lie in a chunk: from its start, with any padding after them.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    pub(super) ty: Type,
    pub(super) bits: u32,
    pub(super) per_chunk: usize,
}

impl Packing {
    pub(super) fn dense(ty: Type) -> Self {
        Self {
            ty,
            bits: ty.bits,
            per_chunk: CHUNK / ty.bytes(),
        }
    }
}

/// The descriptor of a matrix in shared memory.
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

    /// `tcgen05` has wgmma's fields, and a few more.
    pub(super) fn for_tcgen05(bits: u64) -> Result<Self, Fault> {
        let version = bits >> 46 & 7;
        let has_absolute_leading_address = bits >> 52 & 1 == 1;
        let swizzles_32_bytes = bits >> 61 & 1 == 1;
        if version != 1 {
            return Err(illegal(format!(
                "the matrix descriptor {bits:#x} lacks the 1 in bits 46 to 48"
            )));
        }
        if has_absolute_leading_address || swizzles_32_bytes {
            return Err(unsupported("bits 52 and 61 of a matrix descriptor"));
        }
        Ok(Self::new(bits))
    }

    /// The elements of `rows` by `k`, a column at a time. `read_chunk` is given shared addresses.
    pub(super) fn read_matrix(
        self,
        Packing { ty, bits, per_chunk }: Packing,
        transposed: bool,
        rows: std::ops::Range<usize>,
        k: usize,
        mut read_chunk: impl FnMut(u32) -> Result<u128, Fault>,
    ) -> Result<Vec<f64>, Fault> {
        let height = rows.len();
        let mut elements = vec![0.0; height * k];
        let (row_step, column_step, stride) = if transposed {
            (per_chunk, 1, 1)
        } else {
            (1, per_chunk, height)
        };
        for column in (0..k).step_by(column_step) {
            for row in (0..height).step_by(row_step) {
                let address = match transposed {
                    true => self.mn_major(column, (rows.start + row) / per_chunk),
                    false => self.k_major(rows.start + row, column / per_chunk),
                };
                let mut chunk = read_chunk(address)?;
                for index in 0..per_chunk {
                    elements[column * height + row + index * stride] = ty.number(chunk as u64);
                    chunk >>= bits;
                }
            }
        }
        Ok(elements)
    }

    /// The address of a chunk of row `row`, in a matrix whose rows run along K.
    pub(super) fn k_major(self, row: usize, chunk: usize) -> u32 {
        let along = if self.width == CHUNK { self.leading } else { CHUNK };
        self.swizzle(row / 8 * self.stride + row % 8 * self.width + chunk * along)
    }

    /// The address of a chunk of row `k`, in a matrix whose rows run along M or N.
    fn mn_major(self, k: usize, chunk: usize) -> u32 {
        let (along, down) = if self.width == CHUNK {
            (self.stride, self.leading)
        } else {
            (self.leading, self.stride)
        };
        let byte = chunk * CHUNK;
        self.swizzle(k / 8 * down + k % 8 * self.width + byte / self.width * along + byte % self.width)
    }

    /// The swizzle acts on the address itself, so a buffer must be aligned to the whole pattern.
    fn swizzle(self, offset: usize) -> u32 {
        let address = self.start + offset;
        let phase = (address / 128).wrapping_sub(self.base_offset) % (self.width / CHUNK);
        (address ^ (phase * CHUNK)) as u32
    }
}
