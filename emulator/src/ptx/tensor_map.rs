//! Tensor maps: their 128 bytes, the rules that they must keep, and which bytes a copy by one moves.
//!
//! The hardware's encoding is not published, so this one is the emulator's own. A kernel must treat it as opaque.

use std::ops::Range;

use super::fragment::CHUNK;
use super::types::Type;
use super::{illegal, unsupported};
use crate::tensor_map::MAX_RANK;
use crate::{Fault, FaultKind};

pub(super) const MAP_BYTES: usize = 128;
pub(super) const MAP_ALIGN: usize = 64;
pub(super) type MapBytes = [u8; MAP_BYTES];

const MAX_BOX_SIZE: u64 = 256;
const MAX_ELEMENT_STRIDE: u64 = 8;
const STRIDE_LIMIT: u64 = 1 << 40;
/// No box can be larger than shared memory.
const MAX_BOX_BYTES: u64 = 256 * 1024;
/// A swizzle moves chunks within lines of this many bytes. A box must start at the start of one.
const LINE: u32 = 128;
/// The width of each swizzle, in the order of their numbers.
const SWIZZLE_BYTES: [u32; 4] = [0, 32, 64, 128];

/// What `tensormap.replace` can set. Dimensions count from the innermost, and strides from the one after that.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Address,
    Stride(usize),
    Size(usize),
    BoxSize(usize),
    ElementStride(usize),
    /// One less than the number of dimensions.
    Rank,
    Element,
    Interleave,
    Swizzle,
    SwizzleAtomicity,
    Fill,
    /// No instruction sets it, so it is zero only in a map that was cleared first.
    Reserved,
}

impl Field {
    pub(super) fn bytes(self) -> Range<usize> {
        let (start, length) = match self {
            Self::Address => (0, 8),
            Self::Stride(dimension) => (8 + 8 * dimension, 8),
            Self::Size(dimension) => (48 + 4 * dimension, 4),
            Self::BoxSize(dimension) => (68 + 4 * dimension, 4),
            Self::ElementStride(dimension) => (88 + 4 * dimension, 4),
            Self::Rank => (108, 4),
            Self::Element => (112, 2),
            Self::Interleave => (114, 2),
            Self::Swizzle => (116, 2),
            Self::SwizzleAtomicity => (118, 2),
            Self::Fill => (120, 4),
            Self::Reserved => (124, 4),
        };
        start..start + length
    }

    fn get(self, map: &MapBytes) -> u64 {
        let bytes = map[self.bytes()].iter().rev();
        bytes.fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn set(self, map: &mut MapBytes, value: u64) {
        map[self.bytes()].copy_from_slice(&value.to_le_bytes()[..self.bytes().len()]);
    }
}

/// The bytes of a map that the host made, of a tensor at `address`.
pub(super) fn encode(map: &crate::TensorMap, address: u64) -> Result<MapBytes, Fault> {
    let Some(swizzle) = SWIZZLE_BYTES.iter().position(|&width| width == map.swizzle_bytes) else {
        return Err(bad_map(format!("has a swizzle of {} bytes", map.swizzle_bytes)));
    };
    let mut bytes = [0; MAP_BYTES];
    Field::Address.set(&mut bytes, address);
    Field::Rank.set(&mut bytes, map.rank as u64 - 1);
    Field::Element.set(&mut bytes, map.element as u64);
    Field::Swizzle.set(&mut bytes, swizzle as u64);
    Field::Fill.set(&mut bytes, map.fill_nan.into());
    for dimension in 0..map.rank {
        Field::Size(dimension).set(&mut bytes, map.shape[dimension].into());
        Field::BoxSize(dimension).set(&mut bytes, map.box_shape[dimension].into());
        Field::ElementStride(dimension).set(&mut bytes, 1);
    }
    for (dimension, &stride) in map.byte_strides.iter().enumerate() {
        Field::Stride(dimension).set(&mut bytes, stride);
    }
    TensorMap::decode(&bytes).map(|_| bytes)
}

fn bad_map(problem: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::TensorMap, format!("the tensor map {problem}"))
}

fn check_alignment(what: &str, bytes: i64, align: u64) -> Result<(), Fault> {
    match bytes.rem_euclid(align as i64) {
        0 => Ok(()),
        excess => {
            let message = format!("{what} is {excess} past a multiple of {align} bytes, to which TMA needs it aligned");
            Err(Fault::new(FaultKind::DescriptorAlignment, message))
        }
    }
}

#[derive(Clone, Copy)]
struct Dimension {
    size: i64,
    /// In bytes. The innermost dimension has none.
    stride: u64,
    box_size: u64,
    /// A box takes one element in so many.
    step: u64,
}

/// One chunk of a box in shared memory, and the bytes of the tensor that fill its start.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) shared: u32,
    pub(super) global: u64,
    /// Zero for a chunk that is outside the tensor.
    pub(super) length: usize,
}

/// A map that keeps the rules.
pub(super) struct TensorMap {
    address: u64,
    dimensions: Vec<Dimension>,
    pub(super) element: Type,
    /// How many elements a chunk of shared memory holds. Padding follows those of four or six bits.
    per_chunk: u64,
    swizzle_bytes: u32,
    pub(super) fill_nan: bool,
}

/// The type that has this number, and whether each 16 elements are padded to a chunk.
fn element_type(number: u64) -> Option<(Type, bool)> {
    // 8 and 12 are f32 and tf32 with subnormals flushed.
    const NAMES: [&str; 13] = [
        "u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16", "tf32", "tf32",
    ];
    let bits = |bits| Type { bits, ..Type::B32 };
    match number {
        13 => Some((bits(4), false)),
        14 => Some((bits(4), true)),
        15 => Some((bits(6), true)),
        _ => Some((Type::parse(NAMES.get(number as usize)?)?, false)),
    }
}

impl TensorMap {
    pub(super) fn decode(bytes: &MapBytes) -> Result<Self, Fault> {
        let get = |field: Field| field.get(bytes);
        if get(Field::Reserved) != 0 {
            return Err(bad_map("was not filled with zeros before its fields were replaced"));
        }
        let rank = get(Field::Rank) + 1;
        if rank > MAX_RANK as u64 {
            return Err(bad_map(format!("has {rank} dimensions, and TMA takes 1 to {MAX_RANK}")));
        }
        if get(Field::Interleave) != 0 {
            return Err(unsupported("interleaved tensor maps"));
        }
        let swizzle = SWIZZLE_BYTES.get(get(Field::Swizzle) as usize);
        let Some(&swizzle_bytes) = swizzle.filter(|_| get(Field::SwizzleAtomicity) == 0) else {
            return Err(unsupported(
                "swizzles other than of 16-byte chunks in 32, 64 or 128 bytes",
            ));
        };
        let Some((element, is_padded)) = element_type(get(Field::Element)) else {
            return Err(bad_map(format!("has the unknown element type {}", get(Field::Element))));
        };
        let dimension = |index: usize| Dimension {
            size: get(Field::Size(index)) as i64,
            stride: index.checked_sub(1).map_or(0, |outer| get(Field::Stride(outer))),
            box_size: get(Field::BoxSize(index)),
            step: get(Field::ElementStride(index)),
        };
        let map = Self {
            address: get(Field::Address),
            dimensions: (0..rank as usize).map(dimension).collect(),
            element,
            per_chunk: if is_padded { 16 } else { u64::from(128 / element.bits) },
            swizzle_bytes,
            fill_nan: get(Field::Fill) != 0,
        };
        map.check_dimensions()?;
        map.check_box()?;
        Ok(map)
    }

    fn is_padded(&self) -> bool {
        self.chunk_bytes() < CHUNK
    }

    /// How many bytes of the tensor a whole chunk holds.
    pub(super) fn chunk_bytes(&self) -> usize {
        self.bytes_of(self.per_chunk as i64) as usize
    }

    fn bytes_of(&self, elements: i64) -> i64 {
        elements * i64::from(self.element.bits) / 8
    }

    fn check_dimensions(&self) -> Result<(), Fault> {
        let align = if self.is_padded() { 32 } else { 16 };
        check_alignment("the tensor map's base", self.address as i64, align)?;
        for (index, dimension) in self.dimensions.iter().enumerate() {
            let stride = dimension.stride;
            let problem = if dimension.size == 0 {
                "a size of 0".to_owned()
            } else if stride >= STRIDE_LIMIT {
                format!(
                    "a stride of {} bytes, which is negative or over 40 bits,",
                    stride as i64
                )
            } else if !(1..=MAX_BOX_SIZE).contains(&dimension.box_size) {
                format!("a box of {}, not 1 to {MAX_BOX_SIZE},", dimension.box_size)
            } else if !(1..=MAX_ELEMENT_STRIDE).contains(&dimension.step) {
                format!(
                    "an element stride of {}, not 1 to {MAX_ELEMENT_STRIDE},",
                    dimension.step
                )
            } else {
                check_alignment("a stride of the tensor map", stride as i64, align)?;
                continue;
            };
            return Err(bad_map(format!(
                "has {problem} in dimension {index}, counting from the innermost"
            )));
        }
        Ok(())
    }

    fn check_box(&self) -> Result<(), Fault> {
        let inner = self.dimensions[0];
        if !inner.box_size.is_multiple_of(self.per_chunk) {
            let bytes = self.bytes_of(inner.box_size as i64);
            return Err(bad_map(format!(
                "has a box whose rows of {bytes} bytes are not a multiple of 16"
            )));
        }
        if self.is_padded() && (inner.box_size != 128 || inner.size % 128 != 0) {
            return Err(bad_map(
                "pads its elements, so it needs rows that are a multiple of 128, and 128 in its box",
            ));
        }
        if self.fill_nan && !self.element.is_float() {
            return Err(bad_map("fills with NaN, but its elements are not floats"));
        }
        let row_bytes = self.chunks_in_row() * CHUNK as u64;
        let swizzle_bytes = u64::from(self.swizzle_bytes);
        if swizzle_bytes != 0 && row_bytes > swizzle_bytes {
            return Err(bad_map(format!(
                "has a box whose rows of {row_bytes} bytes are wider than its swizzle of {swizzle_bytes}"
            )));
        }
        if row_bytes < swizzle_bytes {
            return Err(unsupported("a box whose rows are narrower than its swizzle"));
        }
        if row_bytes * self.rows_in_box() > MAX_BOX_BYTES {
            return Err(bad_map("has a box that is larger than shared memory"));
        }
        Ok(())
    }

    fn chunks_in_row(&self) -> u64 {
        self.dimensions[0].box_size / self.per_chunk
    }

    pub(super) fn rows_in_box(&self) -> u64 {
        let outer = self.dimensions[1..].iter();
        outer
            .map(|dimension| dimension.box_size.div_ceil(dimension.step))
            .product()
    }

    /// The chunks of the boxes at each of `corners`, which lie one after another from the shared address `start`.
    pub(super) fn pieces(&self, corners: &[Vec<i64>], start: u32) -> Result<Vec<Piece>, Fault> {
        if !start.is_multiple_of(LINE) {
            let message = format!(
                "the box's shared address is {} past a multiple of {LINE} bytes",
                start % LINE
            );
            return Err(Fault::new(FaultKind::Misaligned, message));
        }
        let mut pieces = Vec::new();
        for corner in corners {
            self.check_corner(corner)?;
            for row in 0..self.rows_in_box() {
                let row_address = self.row_address(corner, row);
                for chunk in 0..self.chunks_in_row() {
                    let column = corner[0] + (chunk * self.per_chunk) as i64;
                    let inside = match row_address {
                        Some(_) if column >= 0 => (self.dimensions[0].size - column).clamp(0, self.per_chunk as i64),
                        _ => 0,
                    };
                    pieces.push(Piece {
                        shared: self.swizzle(start.wrapping_add((pieces.len() * CHUNK) as u32)),
                        global: row_address.unwrap_or(0).wrapping_add_signed(self.bytes_of(column)),
                        length: self.bytes_of(inside) as usize,
                    });
                }
            }
        }
        Ok(pieces)
    }

    fn check_corner(&self, corner: &[i64]) -> Result<(), Fault> {
        if corner.len() != self.dimensions.len() {
            return Err(illegal(format!(
                "this copy has {} dimensions, and its tensor map has {}",
                corner.len(),
                self.dimensions.len()
            )));
        }
        let align = if self.is_padded() { self.bytes_of(128) } else { 16 };
        let what = format!("the innermost coordinate, {},", corner[0]);
        check_alignment(&what, self.bytes_of(corner[0]), align as u64)
    }

    /// Where the tensor's row starts that is the box's `row`th, if it is inside the tensor.
    fn row_address(&self, corner: &[i64], mut row: u64) -> Option<u64> {
        let mut address = self.address;
        for (dimension, first) in self.dimensions.iter().zip(corner).skip(1) {
            let count = dimension.box_size.div_ceil(dimension.step);
            let coordinate = first + (row % count * dimension.step) as i64;
            if !(0..dimension.size).contains(&coordinate) {
                return None;
            }
            address = address.wrapping_add(dimension.stride.wrapping_mul(coordinate as u64));
            row /= count;
        }
        Some(address)
    }

    /// A chunk's place in its line is XORed with the line's number. With a swizzle of 128 bytes, chunk 1 of line 3 goes to
    /// place 1 ^ 3 = 2. Narrower swizzles take fewer bits of the line's number.
    fn swizzle(&self, address: u32) -> u32 {
        let places = (self.swizzle_bytes / CHUNK as u32).max(1);
        address ^ (address / LINE % places * CHUNK as u32)
    }
}
