//! Buffers to and from the safetensors format.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilescope_protocol::{BufferSpec, Bytes, DType};

use crate::Memory;
use crate::memory::reserve;

fn open(file: &[u8]) -> Result<SafeTensors<'_>, String> {
    SafeTensors::deserialize(file).map_err(|error| format!("it is not a safetensors file: {error}"))
}

pub fn tensor_names(file: &[u8]) -> Result<Vec<String>, String> {
    Ok(open(file)?.iter().map(|(name, _)| name.to_owned()).collect())
}

/// The tensor called `name` in `file`, which must be of the type and the length that `spec` gives.
pub fn read_tensor(file: &[u8], name: &str, spec: &BufferSpec) -> Result<Bytes, String> {
    let tensors = open(file)?;
    let tensor = tensors.tensor(name).map_err(|_| format!("it has no tensor `{name}`"))?;
    // The IR's integers have no sign.
    let found = match tensor.dtype() {
        Dtype::BOOL | Dtype::U8 | Dtype::F8_E8M0 => Dtype::I8,
        Dtype::U16 => Dtype::I16,
        Dtype::U32 => Dtype::I32,
        Dtype::U64 => Dtype::I64,
        other => other,
    };
    if found != saved_as(spec.dtype.signed()) {
        return Err(format!(
            "its tensor `{name}` holds {}, and the buffer {}",
            tensor.dtype(),
            spec.dtype
        ));
    }
    let len = (tensor.data().len() / spec.dtype.size()) as u64;
    if len != spec.len {
        return Err(format!(
            "its tensor `{name}` has {len} elements, and the buffer {}",
            spec.len
        ));
    }
    let mut bytes = reserve(name, spec.bytes()).map_err(|error| error.message)?;
    bytes.extend_from_slice(tensor.data());
    Ok(Bytes(bytes))
}

/// A safetensors file with every buffer, flat, under its name.
pub fn write_tensors(memory: &Memory) -> Result<Vec<u8>, String> {
    let views = memory.buffers().map(|buffer| {
        TensorView::new(saved_as(buffer.dtype), vec![buffer.len()], buffer.bytes).map(|view| (buffer.name, view))
    });
    views
        .collect::<Result<Vec<_>, _>>()
        .and_then(|views| safetensors::serialize(views, None))
        .map_err(|error| error.to_string())
}

/// Formats that safetensors lacks are kept as bytes.
fn saved_as(dtype: DType) -> Dtype {
    match dtype {
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::U8 => Dtype::U8,
        DType::U16 => Dtype::U16,
        DType::U32 => Dtype::U32,
        DType::U64 => Dtype::U64,
        DType::F8E4M3Fn => Dtype::F8_E4M3,
        DType::F8E5M2 => Dtype::F8_E5M2,
        DType::F16 => Dtype::F16,
        DType::Bf16 => Dtype::BF16,
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
        _ => Dtype::I8,
    }
}
