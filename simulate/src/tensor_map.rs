//! Tensor maps, which are descriptors in the form that NVIDIA's TMA reads, and the rules that they set for a tensor.

use tilescope_protocol::{DType, Descriptor, Launch, Padding, TensorMapMetadata};

/// The size of a tensor map as a kernel's parameter.
pub(crate) const TENSOR_MAP_BYTES: usize = 128;
const MOST_RANK: usize = 5;
/// Of the tensor's first element, and of each stride but the last.
const ALIGNMENT_BYTES: u64 = 16;
const STRIDE_LIMIT_BYTES: u64 = 1 << 40;

/// A tensor map that a device has yet to encode. Each list has the outermost dimension first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// Counts the launch's buffers in the order of their names.
    pub buffer: usize,
    pub byte_offset: u64,
    /// What TMA takes the elements for, which matters to reductions and to NaN padding.
    pub element: DType,
    pub shape: Vec<u64>,
    /// The last is the size of an element.
    pub stride_bytes: Vec<u64>,
    /// What one copy moves.
    pub box_shape: Vec<u32>,
    /// The width of the swizzled rows in shared memory: 32, 64 or 128, or 0 for none.
    pub swizzle_bytes: u32,
    pub padding: Padding,
}

impl TensorMap {
    /// The map of `descriptor` for a kernel that Triton compiled with `metadata`.
    pub(crate) fn new(descriptor: &Descriptor, metadata: &TensorMapMetadata, launch: &Launch) -> Result<Self, String> {
        check_tma_rules(descriptor, launch)?;
        if metadata.is_im2col || metadata.fp4_padded {
            return Err("a tensor map for im2col or for padded fp4 cannot be made on the host".into());
        }
        let rank = descriptor.shape.len();
        if metadata.block_size.len() != rank {
            let block = &metadata.block_size;
            return Err(format!(
                "the descriptor has rank {rank}, and Triton's metadata has the block {block:?}"
            ));
        }
        let (buffer, dtype) = find_buffer(descriptor, launch)?;
        let element = element_type(metadata.elem_type)?;
        if element.size() != dtype.size() {
            return Err(format!(
                "the buffer holds {dtype}, and Triton's metadata has a map of {element}"
            ));
        }
        let swizzle_bytes = match metadata.swizzle {
            0 => 0,
            1 => 32,
            2 => 64,
            3 => 128,
            other => return Err(format!("Triton's metadata has the unknown swizzle {other}")),
        };
        let bytes = |elements: u64| elements.saturating_mul(dtype.size() as u64);
        Ok(Self {
            buffer,
            byte_offset: bytes(descriptor.offset),
            element,
            shape: descriptor.shape.clone(),
            stride_bytes: descriptor.strides.iter().copied().map(bytes).collect(),
            box_shape: metadata.block_size.clone(),
            swizzle_bytes,
            padding: descriptor.padding,
        })
    }
}

/// By the numbers of PTX's `tensormap.replace.elemtype`, which are not those of the driver's enum.
fn element_type(number: u32) -> Result<DType, String> {
    Ok(match number {
        0 => DType::U8,
        1 => DType::U16,
        2 => DType::U32,
        3 => DType::I32,
        4 => DType::U64,
        5 => DType::I64,
        6 => DType::F16,
        7 => DType::F32,
        9 => DType::F64,
        10 => DType::Bf16,
        other => {
            return Err(format!(
                "a tensor map of element type {other} cannot be made on the host"
            ));
        }
    })
}

/// The number and the type of the descriptor's buffer.
fn find_buffer(descriptor: &Descriptor, launch: &Launch) -> Result<(usize, DType), String> {
    let mut buffers = launch.buffers.iter().enumerate();
    let found = buffers.find(|(_, (name, _))| **name == descriptor.buffer);
    let (number, (_, spec)) = found.ok_or_else(|| format!("the launch has no buffer `{}`", descriptor.buffer))?;
    Ok((number, spec.dtype))
}

/// Triton holds every descriptor to TMA's rules, also on a GPU that has no TMA.
pub(crate) fn check_tma_rules(descriptor: &Descriptor, launch: &Launch) -> Result<(), String> {
    let Descriptor {
        shape, strides, offset, ..
    } = descriptor;
    let (_, dtype) = find_buffer(descriptor, launch)?;
    let bytes = |elements: u64| elements.saturating_mul(dtype.size() as u64);

    let rank = shape.len();
    if !(1..=MOST_RANK).contains(&rank) {
        return Err(format!("a descriptor has 1 to {MOST_RANK} dimensions, not {rank}"));
    }
    if strides.len() != rank {
        return Err(format!(
            "the descriptor's shape is {shape:?}, so it needs {rank} strides, not {}",
            strides.len()
        ));
    }
    if let Some(size) = shape.iter().find(|size| !(1..=i32::MAX as u64).contains(size)) {
        return Err(format!(
            "each size of a descriptor must be from 1 to {}, not {size}",
            i32::MAX
        ));
    }
    if bytes(*offset) % ALIGNMENT_BYTES != 0 {
        return Err(format!(
            "a descriptor's base must be a multiple of {ALIGNMENT_BYTES} bytes, and offset {offset} is {} bytes",
            bytes(*offset)
        ));
    }
    let (&last, outer) = strides.split_last().expect("the rank is at least 1");
    if last != 1 {
        return Err(format!(
            "a descriptor's last stride must be 1, not {last}; describe the transposed tensor"
        ));
    }
    for (axis, &stride) in outer.iter().enumerate() {
        if bytes(stride) >= STRIDE_LIMIT_BYTES {
            return Err(format!(
                "a descriptor's strides must be under 2^40 bytes, and strides[{axis}] is {stride} elements"
            ));
        }
        if bytes(stride) % ALIGNMENT_BYTES != 0 {
            return Err(format!(
                "each stride of a descriptor but the last must be a multiple of {ALIGNMENT_BYTES} bytes, and \
                 strides[{axis}] is {stride} elements of {dtype}, or {} bytes",
                bytes(stride)
            ));
        }
    }
    if descriptor.padding == Padding::Nan && !dtype.is_float() {
        return Err(format!(
            "only floats can be padded with NaN, and `{}` holds {dtype}",
            descriptor.buffer
        ));
    }
    Ok(())
}
