//! TritonGPU's attributes for layouts in shared and in tensor memory, to and from ours.

use super::{
    attribute::{Attribute, Attributes},
    layouts::{Resolved, coordinates, named, order, spell_bases},
};
use crate::{
    ir::{Encoding, Scalar, Shape},
    layout::{
        Bases, BoxedTile, Padding, SharedLayout, Swizzle, TensorMemoryFormat, TensorMemoryLayout, axis_mask, bits_of,
        invert, spread, stride,
    },
};

/// The most that a layout may ask a tile's address to be divisible by, which is what divides that of shared memory.
const MOST_ALIGNMENT: u32 = 1024;

/// The number of dimensions that `attribute` lays out, if it says.
pub(super) fn rank(attribute: &Attribute) -> Option<usize> {
    let (name, fields) = named(attribute).ok()?;
    let list = |key| fields.get(key).and_then(Attribute::items);
    match name {
        "nvmma_shared" => Some(fields.unsigned("rank").unwrap_or(2) as usize),
        _ if name.starts_with("ttng.tensor_memory") => Some(2),
        _ => list("order")
            .or_else(|| list("offset")?.first()?.items())
            .map(<[_]>::len),
    }
}

/// The encoding of the part `shape` of a tile that was allocated as `whole`.
pub(super) fn resolve(attribute: &Attribute, scalar: Scalar, shape: &[u32], whole: &[u32]) -> Resolved<Encoding> {
    let (name, fields) = named(attribute)?;
    let layout = match name {
        "swizzled_shared" => swizzled(fields, whole, false)?,
        "amd_rotating_shared" => swizzled(fields, whole, true)?,
        "nvmma_shared" => boxed(fields, whole)?,
        "padded_shared" => padded(fields, whole)?,
        "shared_linear" => linear(fields, whole)?,
        _ => return tensor_memory(name, fields, scalar, whole).map(Encoding::TensorMemory),
    };
    Ok(Encoding::Shared(layout.sliced(whole, shape)))
}

fn power_of_two(fields: &Attributes, key: &str) -> Resolved<u32> {
    let value = fields.unsigned(key).filter(|value| value.is_power_of_two());
    value.ok_or_else(|| format!("`{key}` must be a power of two"))
}

fn row_major(fields: &Attributes, shape: &[u32]) -> Resolved<SharedLayout> {
    let axes = order(fields, shape.len())?.into_iter();
    let bits: Bases = axes.flat_map(|axis| bits_of(axis_mask(shape, axis as usize))).collect();
    Ok(SharedLayout::plain(shape.iter().product(), &bits))
}

/// Row `r` has its groups of `vec` elements XORed with its phase, `r / perPhase % maxPhase`. AMD's rotating layout also
/// XORs in the number of the block of rows in which the phases have gone round once.
fn swizzled(fields: &Attributes, shape: &[u32], rotates: bool) -> Resolved<SharedLayout> {
    let mut layout = row_major(fields, shape)?;
    let [column_axis, row_axis, ..] = order(fields, shape.len())?[..] else {
        return Ok(layout);
    };
    let vector = power_of_two(fields, "vec")?;
    let per_phase = power_of_two(fields, "perPhase")?;
    let phases = power_of_two(fields, "maxPhase")?;
    for (row_bit, index) in bits_of(axis_mask(shape, row_axis as usize)).enumerate() {
        let turns = (1 << row_bit) / per_phase;
        let block = if rotates { turns / phases % phases } else { 0 };
        let phase = (turns % phases) ^ block;
        layout.offsets[index.ilog2() as usize] ^= vector.wrapping_mul(phase) % shape[column_axis as usize];
    }
    Ok(layout)
}

fn boxed(fields: &Attributes, shape: &[u32]) -> Resolved<SharedLayout> {
    let swizzle = fields.unsigned("swizzlingByteWidth").and_then(Swizzle::of_width);
    let bits = fields
        .unsigned("elementBitWidth")
        .filter(|bits| [8, 16, 32, 64].contains(bits));
    let tile = BoxedTile {
        swizzle: swizzle.ok_or("`swizzlingByteWidth` must be 0, 32, 64 or 128")?,
        element_bytes: bits.ok_or("`elementBitWidth` must be 8, 16, 32 or 64")? / 8,
        transposed: fields.flag("transposed"),
        fp4_padded: fields.flag("fp4Padded"),
    };
    if !tile.fits(shape) {
        let width = tile.swizzle.width();
        return Err(format!(
            "a swizzle of {width} bytes needs at least 8 rows of {width} bytes"
        ));
    }
    Ok(tile.layout(shape))
}

fn padded(fields: &Attributes, shape: &[u32]) -> Resolved<SharedLayout> {
    let mut layout = match fields.get("offset") {
        Some(_) => linear(fields, shape)?,
        None => row_major(fields, shape)?,
    };
    for pair in fields.get("padding").and_then(Attribute::items).unwrap_or_default() {
        match pair.numbers().as_deref() {
            Some(&[interval, amount])
                if interval.is_power_of_two() && amount.is_power_of_two() && amount <= interval =>
            {
                layout.padding.push(Padding { interval, amount });
            }
            _ => return Err("each interval and its padding must be powers of two, and the padding no larger".into()),
        }
    }
    Ok(layout)
}

/// The attribute gives the element at each bit of an offset, and zeros at a bit that no element uses. A `SharedLayout`
/// is the inverse of that.
fn linear(fields: &Attributes, shape: &[u32]) -> Resolved<SharedLayout> {
    let bases = coordinates(fields, "offset", shape.len())?;
    let is_within = |basis: &Shape| basis.iter().zip(shape).all(|(coordinate, size)| coordinate < size);
    let index_bits = shape.iter().product::<u32>().ilog2() as usize;
    let mismatch = || format!("`offset` must list {index_bits} bases, each within the tile");
    if bases.len() > index_bits + 1 || !bases.iter().all(is_within) {
        return Err(mismatch());
    }
    let index = |basis: &Shape| (0..shape.len()).map(|axis| basis[axis] * stride(shape, axis)).sum();
    let mut elements: Bases = bases.iter().map(index).collect();
    let used_bits: u32 = (0..elements.len())
        .filter(|&bit| elements[bit] != 0)
        .map(|bit| 1 << bit)
        .sum();
    elements.retain(|element| *element != 0);
    if elements.len() != index_bits {
        return Err(mismatch());
    }
    let offsets = invert(&elements).ok_or("two offsets hold the same element")?;
    let mut layout = SharedLayout::new(offsets.iter().map(|&offset| spread(offset, used_bits)).collect());
    if fields.get("alignment").is_some() {
        layout.alignment = power_of_two(fields, "alignment")?.clamp(layout.alignment, MOST_ALIGNMENT);
    }
    Ok(layout)
}

fn tensor_memory(name: &str, fields: &Attributes, scalar: Scalar, whole: &[u32]) -> Resolved<TensorMemoryLayout> {
    let format = match name {
        "ttng.tensor_memory_scales_encoding" => TensorMemoryFormat::Scales,
        "ttng.tensor_memory_encoding" if fields.flag("twoCTAs") => return Err(super::NO_CLUSTERS.into()),
        "ttng.tensor_memory_encoding" => {
            let rows = power_of_two(fields, "blockM")?;
            let column_stride = power_of_two(fields, "colStride")?;
            if !matches!(rows, 64 | 128) || whole.first().is_none_or(|&height| height < rows) {
                return Err("`blockM` must be 64 or 128, and no more than the tile's rows".into());
            }
            if column_stride > 4 / scalar.bytes() {
                return Err("an element of tensor memory, with its `colStride`, takes at most 32 bits".into());
            }
            TensorMemoryFormat::Blocks {
                rows,
                columns: power_of_two(fields, "blockN")?,
                column_stride,
            }
        }
        _ => {
            let known = "swizzled_shared, nvmma_shared, amd_rotating_shared, padded_shared, shared_linear";
            return Err(format!(
                "a memdesc cannot have the layout `{name}`; it can have {known}, or one of tensor memory"
            ));
        }
    };
    if whole.len() != 2 {
        return Err("a tile of tensor memory has two dimensions".into());
    }
    Ok(TensorMemoryLayout {
        format,
        whole: whole.into(),
    })
}

/// `nvmma_shared` if that is the same layout, or else its bases.
pub(super) fn spell_shared(layout: &SharedLayout, shape: &[u32], scalar: Scalar) -> String {
    if let Some(whole) = &layout.whole {
        let unsliced = SharedLayout {
            offsets: whole.offsets.clone(),
            whole: None,
            ..layout.clone()
        };
        return spell_shared(&unsliced, &whole.shape, scalar);
    }
    let boxed = BoxedTile::recognise(layout, shape, scalar.bytes());
    if let Some(tile) = boxed.filter(|tile| tile.swizzle.period() == layout.alignment) {
        return spell_boxed(tile, shape.len());
    }

    if layout.offsets.is_empty() {
        // With no basis, only an order can tell the tile's dimensions from a buffer's slots.
        let order = Vec::from_iter((0..shape.len()).rev());
        return format!("#ttg.swizzled_shared<{{vec = 1, perPhase = 1, maxPhase = 1, order = {order:?}}}>");
    }
    let offset = spell_bases(&layout.elements(), shape);
    if layout.padding.is_empty() {
        return format!(
            "#ttg.shared_linear<{{offset = {offset}}}, alignment = {}>",
            layout.alignment
        );
    }
    let pairs = layout
        .padding
        .iter()
        .map(|pad| format!("{}:+{}", pad.interval, pad.amount));
    let pairs = pairs.collect::<Vec<_>>().join(", ");
    format!("#ttg.padded_shared<[{pairs}] {{offset = {offset}, block = []}}>")
}

fn spell_boxed(tile: BoxedTile, rank: usize) -> String {
    let width = if tile.swizzle == Swizzle::NONE {
        0
    } else {
        tile.swizzle.width()
    };
    let mut fields = format!(
        "swizzlingByteWidth = {width}, transposed = {}, elementBitWidth = {}",
        tile.transposed,
        8 * tile.element_bytes
    );
    if tile.fp4_padded {
        fields += ", fp4Padded = true";
    }
    if rank != 2 {
        fields += &format!(", rank = {rank}");
    }
    format!("#ttg.nvmma_shared<{{{fields}}}>")
}

pub(super) fn spell_tensor_memory(layout: &TensorMemoryLayout) -> String {
    match layout.format {
        TensorMemoryFormat::Scales => "#ttng.tensor_memory_scales_encoding<>".into(),
        TensorMemoryFormat::Blocks {
            rows,
            columns,
            column_stride,
        } => format!("#ttng.tensor_memory_encoding<blockM = {rows}, blockN = {columns}, colStride = {column_stride}>"),
    }
}
