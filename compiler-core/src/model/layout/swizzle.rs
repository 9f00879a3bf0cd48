//! The swizzles that NVIDIA's hardware applies to addresses, and the tiles that TMA and the matrix units make of them.

use smallvec::SmallVec;

use super::{Bases, SharedLayout, axis_mask, bits_of, invert_permutation, spread};

/// A swizzle moves chunks of this size.
const CHUNK_BYTES: u32 = 16;
/// And its pattern repeats after so many rows.
const PATTERN_ROWS: u32 = 8;
/// The most elements along one side of what a TMA instruction copies.
const MOST_BOX_SIDE: u32 = 256;

/// How rows of `width` bytes have their chunks permuted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Swizzle {
    width: u32,
}

impl Swizzle {
    /// A row of one chunk has nothing to permute.
    pub(crate) const NONE: Self = Self { width: CHUNK_BYTES };
    /// The widest first.
    pub(crate) const ALL: [Self; 4] = [Self { width: 128 }, Self { width: 64 }, Self { width: 32 }, Self::NONE];

    /// TritonGPU writes no swizzle as a width of 0.
    pub(crate) fn of_width(bytes: u32) -> Option<Self> {
        let width = if bytes == 0 { CHUNK_BYTES } else { bytes };
        Self::ALL.into_iter().find(|swizzle| swizzle.width == width)
    }

    pub(crate) fn width(self) -> u32 {
        self.width
    }

    /// As a tensor map numbers it: 0 for none, up to 3 for 128 bytes.
    pub(crate) fn tensor_map_mode(self) -> u32 {
        (self.width / CHUNK_BYTES).ilog2()
    }

    /// The bytes after which the pattern repeats. It is a function of the address, so they must divide a tile's.
    pub(crate) fn period(self) -> u32 {
        self.width * PATTERN_ROWS
    }

    /// XORs an address's bits from 7 up into those from 4 up. It is its own inverse.
    ///
    /// With rows of 128 bytes, chunk 1 of row 3 is at 3 * 128 + (1 ^ 3) * 16.
    pub(crate) fn apply(self, address: u32) -> u32 {
        let chunk_bits = (self.width - 1) & !(CHUNK_BYTES - 1);
        address ^ ((address >> 3) & chunk_bits)
    }
}

/// `#ttg.nvmma_shared`: a tile as a row of boxes, each of which one TMA instruction copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BoxedTile {
    pub swizzle: Swizzle,
    pub element_bytes: u32,
    /// Whether the first dimension is the contiguous one, and not the last.
    pub transposed: bool,
    /// Whether each 8 bytes of fp4 pairs are followed by 8 that hold nothing.
    pub fp4_padded: bool,
}

impl BoxedTile {
    /// The row-major tile with the widest swizzle that this shape allows.
    pub(crate) fn widest(shape: &[u32], element_bytes: u32) -> Self {
        let with = |swizzle| Self {
            swizzle,
            element_bytes,
            transposed: false,
            fp4_padded: false,
        };
        let mut tiles = Swizzle::ALL.into_iter().map(with);
        tiles.find(|tile| tile.fits(shape)).unwrap_or(with(Swizzle::NONE))
    }

    /// The tile that `layout` is, if it is one.
    pub(crate) fn recognise(layout: &SharedLayout, shape: &[u32], element_bytes: u32) -> Option<Self> {
        let forms = [(false, false), (true, false), (false, true), (true, true)];
        let mut tiles = forms.into_iter().flat_map(|(transposed, fp4_padded)| {
            Swizzle::ALL.map(|swizzle| Self {
                swizzle,
                element_bytes,
                transposed,
                fp4_padded,
            })
        });
        let is_it = |tile: &Self| tile.fits(shape) && tile.layout(shape).offsets == layout.offsets;
        tiles.find(is_it).filter(|_| layout.padding.is_empty())
    }

    /// The dimensions, from the contiguous one outwards.
    fn axes(self, rank: usize) -> SmallVec<[usize; 4]> {
        let mut axes: SmallVec<[usize; 4]> = (0..rank).rev().collect();
        if self.transposed {
            axes.rotate_right(1);
        }
        axes
    }

    /// The elements in one swizzled row.
    fn row_length(self) -> u32 {
        self.swizzle.width / self.element_bytes / if self.fp4_padded { 2 } else { 1 }
    }

    /// Whether a tile of this shape holds the whole of the swizzle's pattern.
    pub(crate) fn fits(self, shape: &[u32]) -> bool {
        if shape.is_empty() || (self.fp4_padded && (self.element_bytes != 1 || self.swizzle == Swizzle::NONE)) {
            return false;
        }
        let columns = shape[self.axes(shape.len())[0]];
        let rows = shape.iter().product::<u32>() / columns;
        self.swizzle == Swizzle::NONE || (columns >= self.row_length() && rows >= PATTERN_ROWS)
    }

    pub(crate) fn box_shape(self, shape: &[u32]) -> SmallVec<[u32; 4]> {
        let mut sides: SmallVec<[u32; 4]> = shape.iter().map(|&side| side.min(MOST_BOX_SIDE)).collect();
        if self.swizzle != Swizzle::NONE {
            sides[self.axes(shape.len())[0]] = self.row_length();
        }
        sides
    }

    /// The index bits that count within one box.
    pub(crate) fn box_mask(self, shape: &[u32]) -> u32 {
        let sides = self.box_shape(shape);
        (0..shape.len())
            .map(|axis| spread(sides[axis] - 1, axis_mask(shape, axis)))
            .sum()
    }

    /// For a shape that [fits](Self::fits). The boxes follow one another along the outermost dimension first.
    pub(crate) fn layout(self, shape: &[u32]) -> SharedLayout {
        let axes = self.axes(shape.len());
        let box_mask = self.box_mask(shape);
        let within = axes.iter().flat_map(|&axis| bits_of(axis_mask(shape, axis) & box_mask));
        let between = axes
            .iter()
            .rev()
            .flat_map(|&axis| bits_of(axis_mask(shape, axis) & !box_mask));
        let order: Bases = within.chain(between).collect();
        SharedLayout::swizzled_in_order(&order, self)
    }
}

impl SharedLayout {
    /// Whether no byte is in the second half of any chunk, as in a tile that is [`fp4_padded`](BoxedTile::fp4_padded).
    pub(crate) fn has_fp4_gaps(&self) -> bool {
        self.offsets.iter().all(|offset| offset & (CHUNK_BYTES / 2) == 0)
    }

    /// The layout in which the index bits change in `order`, from the fastest, and then go through `tile`'s swizzle.
    fn swizzled_in_order(order: &[u32], tile: BoxedTile) -> Self {
        let place = |offset: u32| {
            let gapped = if tile.fp4_padded && offset >= 8 {
                2 * offset
            } else {
                offset
            };
            tile.swizzle.apply(gapped * tile.element_bytes) / tile.element_bytes
        };
        Self {
            alignment: tile.swizzle.period(),
            ..Self::new(invert_permutation(order).into_iter().map(place).collect())
        }
    }

    /// Strips as wide as the swizzle along the index bits `inner`, each of which holds all the `rows`.
    pub(crate) fn strips(inner: u32, rows: u32, element_bytes: u32, swizzle: Swizzle) -> Self {
        let tile = BoxedTile {
            swizzle,
            element_bytes,
            transposed: false,
            fp4_padded: false,
        };
        let in_strip = tile.row_length().ilog2() as usize;
        let order: Bases = bits_of(inner)
            .take(in_strip)
            .chain(bits_of(rows))
            .chain(bits_of(inner).skip(in_strip))
            .collect();
        Self::swizzled_in_order(&order, tile)
    }
}

/// How wgmma and tcgen05 find one instruction's operand in shared memory: the fields of a matrix descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MatrixDescriptor {
    pub swizzle: Swizzle,
    /// Whether K is contiguous, and not M or N.
    pub k_major: bool,
    pub leading_bytes: u32,
    pub stride_bytes: u32,
}

impl MatrixDescriptor {
    /// `k_bits` and `outer_bits` are the index bits that one instruction covers along K, and along M or N.
    pub(crate) fn of(layout: &SharedLayout, element_bytes: u32, k_bits: &[u32], outer_bits: &[u32]) -> Option<Self> {
        let forms = [true, false].map(|k_major| Swizzle::ALL.map(|swizzle| (k_major, swizzle)));
        forms.into_iter().flatten().find_map(|(k_major, swizzle)| {
            let address = |&bit: &u32| swizzle.apply(layout.offset(bit) * element_bytes);
            // Another part of the tile is reached by adding to the address, so no other swizzle may be left.
            let adds_up = bits_of((1 << layout.offsets.len()) - 1).all(|bit| address(&bit).is_power_of_two());
            let (inner, rows) = if k_major {
                (k_bits, outer_bits)
            } else {
                (outer_bits, k_bits)
            };
            let inner: Bases = inner.iter().map(address).collect();
            let rows: Bases = rows.iter().map(address).collect();

            let next_strip = step_beyond(&inner, element_bytes, swizzle.width)?;
            let next_rows = step_beyond(&rows, swizzle.width, swizzle.period())?;
            // The manual's two offsets trade places when M or N is contiguous and there is no swizzle.
            let (leading_bytes, stride_bytes) = match (k_major, swizzle) {
                (false, Swizzle::NONE) => (next_rows, next_strip),
                _ => (next_strip, next_rows),
            };
            (adds_up && layout.padding.is_empty()).then_some(Self {
                swizzle,
                k_major,
                leading_bytes,
                stride_bytes,
            })
        })
    }
}

/// If `addresses` double from `first` until they reach `end`, and double again from some step on, gives that step.
///
/// `[2, 4, 8, 16, 512, 1024]` with `first` 2 and `end` 32 gives 512. If they never reach `end`, any step will do.
fn step_beyond(addresses: &[u32], first: u32, end: u32) -> Option<u32> {
    let (within, beyond) = addresses.split_at(addresses.len().min((end / first).ilog2() as usize));
    let doubles_from =
        |addresses: &[u32], start: u32| (0..).zip(addresses).all(|(at, &address)| address == start << at);
    let step = beyond.first().copied().unwrap_or(CHUNK_BYTES);
    (doubles_from(within, first) && doubles_from(beyond, step)).then_some(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_tile_is_a_row_of_boxes_whose_rows_permute_their_chunks() {
        let shape = [64, 128];
        let tile = BoxedTile::widest(&shape, 2);
        let layout = tile.layout(&shape);
        assert_eq!(tile.box_shape(&shape)[..], [64, 64]);
        assert_eq!(layout.offset(3 * 128 + 8), 3 * 64 + (8 ^ 24));
        assert_eq!(layout.offset(64), 64 * 64);
        assert_eq!(BoxedTile::recognise(&layout, &shape, 2), Some(tile));
    }

    #[test]
    fn one_tile_is_described_along_either_side() {
        let layout = BoxedTile::widest(&[64, 128], 2).layout(&[64, 128]);
        let columns: Bases = bits_of(127).collect();
        let rows: Bases = bits_of(63 * 128).collect();

        let along_k = MatrixDescriptor::of(&layout, 2, &columns[..4], &rows).unwrap();
        assert_eq!((along_k.k_major, along_k.stride_bytes), (true, 1024));
        let along_n = MatrixDescriptor::of(&layout, 2, &rows[..4], &columns).unwrap();
        assert_eq!(
            (along_n.k_major, along_n.leading_bytes, along_n.stride_bytes),
            (false, 8192, 1024)
        );
        let row_major = SharedLayout::plain(64 * 128, &[]);
        assert_eq!(MatrixDescriptor::of(&row_major, 2, &columns[..4], &rows), None);
    }
}
