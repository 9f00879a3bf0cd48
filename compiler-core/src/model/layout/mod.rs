//! Layouts, as linear maps over GF(2).
//!
//! Every dimension is a power of two, so an element's row-major index is its coordinates' bits side by side.
//! All maps here go to or from that index, which makes a reshape free and a transpose a permutation of bits.

mod conversion;
mod direct_load;
mod distributed;
mod named;
mod shared;
mod swizzle;
mod tensor_memory;
mod tensor_transfer;
mod transfer;

use smallvec::SmallVec;

pub(crate) use conversion::Conversion;
pub(crate) use direct_load::DirectLoad;
pub(crate) use distributed::{Layout, Threads};
pub(crate) use named::{Blocked, NamedLayout};
pub(crate) use shared::{Padding, SharedLayout};
pub(crate) use swizzle::{BoxedTile, MatrixDescriptor, Swizzle};
pub(crate) use tensor_memory::{
    CELL_BYTES, COLUMN_ALIGNMENT, MOST_BLOCK_COLUMNS, Place, Places, TENSOR_COLUMNS, TensorMemoryFormat,
    TensorMemoryLayout,
};
pub(crate) use tensor_transfer::{TensorShape, TensorTransfer};
pub(crate) use transfer::{Side, Transfer};

/// A linear map, as the image of each input bit.
pub(crate) type Bases = SmallVec<[u32; 8]>;

/// The image of `input`.
pub(crate) fn apply(bases: &[u32], input: u32) -> u32 {
    bases
        .iter()
        .enumerate()
        .filter(|(bit, _)| input >> bit & 1 == 1)
        .fold(0, |image, (_, basis)| image ^ basis)
}

/// Each set bit of `mask` by itself, lowest first.
pub(crate) fn bits_of(mut mask: u32) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let lowest = mask & mask.wrapping_neg();
        mask ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}

/// The bits that any of `bases` has.
pub(crate) fn union(bases: &[u32]) -> u32 {
    bases.iter().fold(0, |all, basis| all | basis)
}

/// The bits of the row-major index that hold the coordinate along `axis`.
pub(crate) fn axis_mask(shape: &[u32], axis: usize) -> u32 {
    (shape[axis] - 1) * stride(shape, axis)
}

/// How far apart in row-major order neighbours along `axis` are.
pub(crate) fn stride(shape: &[u32], axis: usize) -> u32 {
    shape[axis + 1..].iter().product()
}

/// The bits of `index` under `mask`, packed together.
pub(crate) fn compress(index: u32, mask: u32) -> u32 {
    bits_of(mask)
        .enumerate()
        .fold(0, |packed, (at, bit)| packed | u32::from(index & bit != 0) << at)
}

/// Each of `indices` as coordinates in `shape`.
pub(crate) fn coordinates_of(indices: &[u32], shape: &[u32]) -> Vec<SmallVec<[u32; 4]>> {
    let coordinates = |&index: &u32| {
        (0..shape.len())
            .map(|axis| compress(index, axis_mask(shape, axis)))
            .collect()
    };
    indices.iter().map(coordinates).collect()
}

/// The inverse of [`compress`]: the low bits of `packed`, spread out under `mask`.
pub(crate) fn spread(packed: u32, mask: u32) -> u32 {
    bits_of(mask).enumerate().fold(
        0,
        |index, (at, bit)| if packed >> at & 1 == 1 { index | bit } else { index },
    )
}

/// Where each bit of an index into `shape` goes when the tensor is transposed by `order`.
pub(crate) fn transposition(shape: &[u32], order: &[u32]) -> Bases {
    let mut image = Bases::from_elem(0, shape.iter().product::<u32>().ilog2() as usize);
    let lowest_first = order
        .iter()
        .rev()
        .flat_map(|&axis| bits_of(axis_mask(shape, axis as usize)));
    for (to, from) in lowest_first.enumerate() {
        image[from.ilog2() as usize] = 1 << to;
    }
    image
}

/// The inverse of a map that only permutes bits.
pub(crate) fn invert_permutation(permutation: &[u32]) -> Bases {
    let mut inverse = Bases::from_elem(0, permutation.len());
    for (from, to) in permutation.iter().enumerate() {
        inverse[to.ilog2() as usize] = 1 << from;
    }
    inverse
}

/// The inverse of a map between numbers of `bases.len()` bits, if it is one to one.
///
/// `[1, 3]` takes 1 to 1 and 2 to 3, and so 3 to 2. Its inverse takes 1 to 1 and 2 to 3.
pub(crate) fn invert(bases: &[u32]) -> Option<Bases> {
    // Gauss-Jordan elimination on pairs of an image and the input that gives it, until each image is one bit.
    let mut rows: Vec<(u32, u32)> = bases
        .iter()
        .enumerate()
        .map(|(bit, &image)| (image, 1 << bit))
        .collect();
    for bit in 0..rows.len() {
        let pivot = (bit..rows.len()).find(|&row| rows[row].0 >> bit & 1 == 1)?;
        rows.swap(bit, pivot);
        let (image, input) = rows[bit];
        for (_, row) in rows
            .iter_mut()
            .enumerate()
            .filter(|(at, row)| *at != bit && row.0 >> bit & 1 == 1)
        {
            *row = (row.0 ^ image, row.1 ^ input);
        }
    }
    Some(rows.into_iter().map(|(_, input)| input).collect())
}

/// The index bits of a tensor of shape `to` that a broadcast from shape `from` adds.
pub(crate) fn broadcast_mask(from: &[u32], to: &[u32]) -> u32 {
    (0..to.len())
        .filter(|&axis| from[axis] != to[axis])
        .map(|axis| axis_mask(to, axis))
        .sum()
}

/// The dimension of the space that `vectors` span.
pub(crate) fn rank(vectors: impl Iterator<Item = u32>) -> u32 {
    let mut basis = Bases::new();
    for vector in vectors {
        let reduced = basis.iter().fold(vector, |vector, known| vector.min(vector ^ known));
        if reduced != 0 {
            basis.push(reduced);
        }
    }
    basis.len() as u32
}
