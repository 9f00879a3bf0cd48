//! NumPy's `.npy` files. The header is a Python dictionary, which is read and never evaluated:
//!
//! ```text
//! \x93NUMPY \x01\x00 <length> {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
//! ```

use crate::{Bytes, DType, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a longer one.
const MOST_HEADER_BYTES: usize = 10_000;

/// `None` if the bytes do not start as such a file does.
pub fn read_npy(file: &[u8]) -> Option<Result<Tensor, String>> {
    file.strip_prefix(MAGIC).map(read)
}

fn read(after_magic: &[u8]) -> Result<Tensor, String> {
    let (header, data) = split(after_magic).ok_or("its header is cut short, too long, or of an unknown version")?;
    let dtype = element_type(entry(header, "descr")?)?;
    let shape = shape(entry(header, "shape")?).ok_or("its header's shape is not a tuple of sizes")?;
    let is_column_major = entry(header, "fortran_order")?.starts_with("True");
    if is_column_major && shape.iter().filter(|&&size| size > 1).count() > 1 {
        return Err(
            "it is in column-major order; save `numpy.ascontiguousarray` of the array, or of its transpose".into(),
        );
    }
    let bytes = shape
        .iter()
        .try_fold(dtype.size() as u64, |bytes, &size| bytes.checked_mul(size));
    if bytes != Some(data.len() as u64) {
        return Err(format!(
            "its shape is {shape:?} of {dtype}, and it has {} bytes of data",
            data.len()
        ));
    }
    Ok(Tensor {
        name: String::new(),
        dtype,
        shape,
        data: Bytes(data.to_vec()),
    })
}

/// The header and the data.
fn split(after_magic: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match *after_magic {
        [1, _, low, high, ref rest @ ..] => (u16::from_le_bytes([low, high]).into(), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length).filter(|_| length <= MOST_HEADER_BYTES)?;
    Some((str::from_utf8(header).ok()?, data))
}

/// The header from a key's value on.
fn entry<'h>(header: &'h str, key: &str) -> Result<&'h str, String> {
    let after_key = header
        .split_once(key)
        .map(|(_, after)| after.trim_start_matches(['\'', '"', ' ']));
    let value = after_key.and_then(|after| after.strip_prefix(':'));
    value
        .map(str::trim_start)
        .ok_or_else(|| format!("its header has no `{key}`"))
}

fn element_type(value: &str) -> Result<DType, String> {
    let quoted = value
        .strip_prefix(['\'', '"'])
        .and_then(|rest| rest.split(['\'', '"']).next());
    Ok(match quoted.ok_or("it holds records, and not numbers")? {
        "|b1" => DType::I1,
        "|i1" => DType::I8,
        "<i2" => DType::I16,
        "<i4" => DType::I32,
        "<i8" => DType::I64,
        "|u1" => DType::U8,
        "<u2" => DType::U16,
        "<u4" => DType::U32,
        "<u8" => DType::U64,
        "<f2" => DType::F16,
        "<f4" => DType::F32,
        "<f8" => DType::F64,
        other => {
            return Err(format!(
                "it holds {other:?}, and only little-endian integers and floats are read; keep bf16 and fp8 in safetensors"
            ));
        }
    })
}

fn shape(value: &str) -> Option<Vec<u64>> {
    let (sizes, _) = value.strip_prefix('(')?.split_once(')')?;
    let sizes = sizes.split(',').map(str::trim).filter(|size| !size.is_empty());
    sizes.map(|size| size.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, data_bytes: usize) -> Vec<u8> {
        let length = (header.len() as u16).to_le_bytes();
        [MAGIC, &[1, 0], &length, header.as_bytes(), &vec![0; data_bytes]].concat()
    }

    #[test]
    fn a_header_gives_the_type_and_the_shape() {
        let read = |shape: &str, bytes| {
            let header = format!("{{'descr': '<f2', 'fortran_order': False, 'shape': {shape}, }}   \n");
            let tensor = read_npy(&file(&header, bytes)).unwrap().unwrap();
            (tensor.dtype, tensor.shape)
        };
        assert_eq!(read("(3, 4)", 24), (DType::F16, vec![3, 4]));
        assert_eq!(read("(5,)", 10), (DType::F16, vec![5]));
        assert_eq!(read("()", 2), (DType::F16, vec![]));
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_its_cause() {
        for (descr, order, shape, cause) in [
            ("'>f4'", "False", "(4,)", "little-endian"),
            ("'|O'", "False", "(4,)", "little-endian"),
            ("[('a', '<f4')]", "False", "(4,)", "records"),
            ("'<f4'", "True", "(2, 2)", "column-major"),
            ("'<f4'", "False", "(5,)", "16 bytes of data"),
            ("'<f4'", "False", "(4294967296, 4294967296)", "16 bytes of data"),
            ("'<f4'", "False", "(-1,)", "not a tuple of sizes"),
        ] {
            let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}");
            let problem = read_npy(&file(&header, 16)).unwrap().unwrap_err();
            assert!(problem.contains(cause), "{problem}");
        }
        assert!(
            read_npy(&file("{'descr'", 0)[..12])
                .unwrap()
                .unwrap_err()
                .contains("cut short")
        );
    }
}
