//! Has the driver encode a tensor map.

use std::ptr;

use cudarc::driver::sys::{
    self, CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave, CUtensorMapL2promotion,
    CUtensorMapSwizzle,
};
use tilescope_protocol::{DType, ErrorKind, JobError, Padding};
use tilescope_simulate::TensorMap;

use super::{devices, explain};
use crate::gpu::{Address, arguments::EncodedMap};

/// The first driver with `cuTensorMapEncodeTiled`.
const FIRST_VERSION: i32 = 12_000;

/// `base` is the address of the tensor's first element.
pub(super) fn encode(map: &TensorMap, base: Address) -> Result<EncodedMap, JobError> {
    let refusal = |message: String| JobError::new(ErrorKind::Launch, message);
    if devices::driver_version() < FIRST_VERSION {
        return Err(refusal("a tensor map needs a driver for CUDA 12.0 or later".into()));
    }
    let element = data_type(map.element).ok_or_else(|| refusal(format!("TMA has no type {}", map.element)))?;
    let swizzle = match map.swizzle_bytes {
        32 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        128 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        _ => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let fill = match map.padding {
        Padding::Zero => CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        Padding::Nan => CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
    };

    // The driver lists the innermost dimension first, and leaves out its stride. The last entry only keeps the list of a
    // one-dimensional tensor from being empty.
    let rank = map.shape.len();
    let shape: Vec<u64> = map.shape.iter().rev().copied().collect();
    let strides: Vec<u64> = map.stride_bytes.iter().rev().skip(1).copied().chain([0]).collect();
    let box_shape: Vec<u32> = map.box_shape.iter().rev().copied().collect();
    let steps = vec![1; rank];
    assert!(strides.len() == rank && box_shape.len() == rank);

    let mut encoded = EncodedMap([0; 16]);
    // SAFETY: `encoded` has a `CUtensorMap`'s size and alignment, and each list has `rank` entries.
    let status = unsafe {
        sys::cuTensorMapEncodeTiled(
            ptr::from_mut(&mut encoded).cast(),
            element,
            rank as u32,
            ptr::without_provenance_mut(base as usize),
            shape.as_ptr(),
            strides.as_ptr(),
            box_shape.as_ptr(),
            steps.as_ptr(),
            CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            // As Triton's launcher asks, so that timings agree with its own.
            CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            fill,
        )
    };
    status.result().map(|()| encoded).map_err(|error| {
        refusal(format!(
            "the driver refused a tensor map of {} with the shape {:?}, strides of {:?} bytes and the box {:?}: {}",
            map.element,
            map.shape,
            map.stride_bytes,
            map.box_shape,
            explain(error)
        ))
    })
}

fn data_type(element: DType) -> Option<CUtensorMapDataType> {
    Some(match element {
        DType::U8 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        DType::U16 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        DType::U32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        DType::I32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_INT32,
        DType::U64 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        DType::I64 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_INT64,
        DType::F16 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        DType::Bf16 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        DType::F32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        DType::F64 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        _ => return None,
    })
}
