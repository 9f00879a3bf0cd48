//! Buffers from safetensors, `.npy` and `.npz` files, and to safetensors.

use std::io::{Cursor, Read};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilescope_protocol::{BufferSpec, Bytes, DType, Tensor, read_npy};
use zip::ZipArchive;

use crate::Memory;
use crate::memory::{SIMULATED_BYTES, reserve};

const ZIP_MAGIC: &[u8] = b"PK";

/// The tensors of a file whose names are `wanted`. That of a `.npy` file has none, and always is.
fn read(file: &[u8], wanted: impl Fn(&str) -> bool) -> Result<Vec<Tensor>, String> {
    match read_npy(file) {
        Some(tensor) => Ok(vec![tensor?]),
        None => match SafeTensors::deserialize(file) {
            Ok(tensors) => tensors.iter().filter(|(name, _)| wanted(name)).map(from_view).collect(),
            Err(_) if file.starts_with(ZIP_MAGIC) => read_npz(file, wanted),
            Err(error) => Err(format!("it is not a safetensors, .npy or .npz file: {error}")),
        },
    }
}

pub fn read_tensors(file: &[u8]) -> Result<Vec<Tensor>, String> {
    read(file, |_| true)
}

pub fn tensor_names(file: &[u8]) -> Result<Vec<String>, String> {
    Ok(read_tensors(file)?.into_iter().map(|tensor| tensor.name).collect())
}

fn from_view((name, view): (&str, TensorView)) -> Result<Tensor, String> {
    let dtype = match view.dtype() {
        Dtype::BOOL => DType::I1,
        Dtype::I8 => DType::I8,
        Dtype::F8_E8M0 => DType::U8,
        other => DType::ALL
            .iter()
            .copied()
            .find(|&dtype| saved_as(dtype) == other)
            .ok_or_else(|| format!("its tensor `{name}` holds {other}, which no buffer can"))?,
    };
    let mut bytes = reserve(name, view.data().len() as u64).map_err(|error| error.message)?;
    bytes.extend_from_slice(view.data());
    Ok(Tensor {
        name: name.to_owned(),
        dtype,
        shape: view.shape().iter().map(|&size| size as u64).collect(),
        data: Bytes(bytes),
    })
}

fn read_npz(file: &[u8], wanted: impl Fn(&str) -> bool) -> Result<Vec<Tensor>, String> {
    let damaged = |error: &dyn std::error::Error| format!("it is a damaged .npz file: {error}");
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(|error| damaged(&error))?;
    let mut tensors = Vec::new();
    let mut room = SIMULATED_BYTES;
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(|error| damaged(&error))?;
        let Some(name) = member.name().strip_suffix(".npy").map(str::to_owned) else {
            return Err("it is a zip file, but not one of .npy arrays; convert a PyTorch file to safetensors".into());
        };
        if !wanted(&name) {
            continue;
        }
        let size = member.size();
        room = (room.checked_sub(size)).ok_or(format!("its arrays unpack to more than {SIMULATED_BYTES} bytes"))?;
        let mut bytes = reserve(&name, size).map_err(|error| error.message)?;
        member
            .take(size)
            .read_to_end(&mut bytes)
            .map_err(|error| damaged(&error))?;
        let tensor = read_npy(&bytes).unwrap_or_else(|| Err("it is not a .npy file".into()));
        let tensor = tensor.map_err(|problem| format!("in its array `{name}`: {problem}"))?;
        tensors.push(Tensor { name, ..tensor });
    }
    Ok(tensors)
}

/// The tensor called `name` in `file`, which must be of the type and the length that `spec` gives.
pub fn read_tensor(file: &[u8], name: &str, spec: &BufferSpec) -> Result<Bytes, String> {
    let tensor = read(file, |own| own == name)?.pop();
    let tensor = tensor.ok_or_else(|| format!("it has no tensor `{name}`"))?;
    check_fit(&tensor, spec)?;
    Ok(tensor.data)
}

/// Whether `tensor` can be the contents of a buffer.
pub fn check_fit(tensor: &Tensor, spec: &BufferSpec) -> Result<(), String> {
    let which = match tensor.name.as_str() {
        "" => "its tensor".to_owned(),
        name => format!("its tensor `{name}`"),
    };
    // The IR's integers have no sign.
    if saved_as(tensor.dtype.signed()) != saved_as(spec.dtype.signed()) {
        return Err(format!(
            "{which} holds {}, and the buffer {}",
            saved_as(tensor.dtype),
            spec.dtype
        ));
    }
    if tensor.elements() != spec.len {
        return Err(format!(
            "{which} has {} elements, and the buffer {}",
            tensor.elements(),
            spec.len
        ));
    }
    Ok(())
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
