//! A tensor map that the host makes, and passes to a kernel by value.

use crate::{Fault, FaultKind};

pub(crate) const MAX_RANK: usize = 5;

/// A tensor map's type of element. Each has the number that `tensormap.replace.elemtype` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TensorElement {
    U8 = 0,
    U16 = 1,
    U32 = 2,
    I32 = 3,
    U64 = 4,
    I64 = 5,
    F16 = 6,
    F32 = 7,
    F64 = 9,
    BF16 = 10,
    /// An f32 that a load rounds to tf32.
    TF32 = 11,
    /// Four bits. In shared memory, each 16 elements are followed by 8 bytes of padding.
    PaddedFp4 = 14,
}

/// What `cuTensorMapEncodeTiled` makes. Build it with [`TensorMap::new`], then set the public fields as needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMap {
    pub(crate) buffer: usize,
    pub(crate) offset: u64,
    pub(crate) element: TensorElement,
    pub(crate) rank: usize,
    pub(crate) shape: [u32; MAX_RANK],
    pub(crate) byte_strides: [u64; MAX_RANK - 1],
    pub(crate) box_shape: [u32; MAX_RANK],
    /// The width of the swizzle in shared memory: 32, 64 or 128, or 0 for none.
    pub swizzle_bytes: u32,
    /// Whether a load gives NaN outside the tensor, and not zero.
    pub fill_nan: bool,
}

impl TensorMap {
    /// A map of the tensor that starts `offset` bytes into the buffer at index `buffer`.
    ///
    /// Dimensions go from the innermost, which is contiguous and has no entry in `byte_strides`. Only the lengths of the
    /// lists are checked here. TMA's rules are checked when a launch starts.
    pub fn new(
        buffer: usize,
        offset: u64,
        element: TensorElement,
        shape: &[u32],
        byte_strides: &[u64],
        box_shape: &[u32],
    ) -> Result<Self, Fault> {
        let rank = shape.len();
        if rank > MAX_RANK || box_shape.len() != rank || byte_strides.len() + 1 != rank {
            let message = format!("a tensor map has 1 to {MAX_RANK} sizes, as many for its box, and one stride fewer");
            return Err(Fault::new(FaultKind::Launch, message));
        }
        Ok(Self {
            buffer,
            offset,
            element,
            rank,
            shape: padded(shape),
            byte_strides: padded(byte_strides),
            box_shape: padded(box_shape),
            swizzle_bytes: 0,
            fill_nan: false,
        })
    }
}

fn padded<T: Copy + Default, const N: usize>(values: &[T]) -> [T; N] {
    std::array::from_fn(|index| values.get(index).copied().unwrap_or_default())
}
