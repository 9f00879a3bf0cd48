//! For tests only: a `libamdhip64` with one GPU, which is the emulator.
//!
//! It is given the real code object, disassembles it, and runs that. It must not know the runner: its signatures,
//! numbers and offsets come from HIP's headers, so that a mistake in the runner's bindings shows.
//!
//! `HIP_STAND_IN_ARCH` names the GPU's processor, and LLVM's tools are taken from `$ROCM_PATH/llvm/bin`. With
//! `HIP_STAND_IN_ABORTS` set, a fault aborts the process, as it does in HIP 6.
#![allow(unsafe_code, non_snake_case)]

mod code_object;
mod gpu;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Mutex;
use std::{ptr, slice};

use code_object::CodeObject;
use gpu::Gpu;

/// The values of `hipError_t` that are returned here.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
enum Status {
    Success = 0,
    InvalidValue = 1,
    InvalidDevice = 101,
    InvalidImage = 200,
    NoBinaryForGpu = 209,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    LaunchFailure = 719,
}

/// Modules, functions and events are their index plus one.
type Handle = usize;

const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const DEVICE_TO_DEVICE: c_int = 3;

const WAVES_PER_CU: i32 = 32;

static GPU: Mutex<Gpu> = Mutex::new(Gpu::new());

fn with_gpu(call: impl FnOnce(&mut Gpu) -> Result<(), Status>) -> Status {
    call(&mut GPU.lock().expect("a panic aborts"))
        .err()
        .unwrap_or(Status::Success)
}

fn require(holds: bool, otherwise: Status) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn arch() -> String {
    std::env::var("HIP_STAND_IN_ARCH").unwrap_or_else(|_| "gfx942".into())
}

fn warp_size() -> i32 {
    if arch().starts_with("gfx9") { 64 } else { 32 }
}

fn shared_bytes_per_cu() -> usize {
    if arch() == "gfx950" { 160 << 10 } else { 64 << 10 }
}

/// A reference stands for each pointer through which HIP returns a value.
fn answer<T>(place: Option<&mut T>, value: impl FnOnce(&mut Gpu) -> Result<T, Status>) -> Status {
    with_gpu(|gpu| {
        *place.ok_or(Status::InvalidValue)? = value(gpu)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: Status) -> *const c_char {
    let name = match status {
        Status::Success => c"hipSuccess",
        Status::InvalidValue => c"hipErrorInvalidValue",
        Status::InvalidDevice => c"hipErrorInvalidDevice",
        Status::InvalidImage => c"hipErrorInvalidImage",
        Status::NoBinaryForGpu => c"hipErrorNoBinaryForGpu",
        Status::InvalidHandle => c"hipErrorInvalidHandle",
        Status::NotFound => c"hipErrorNotFound",
        Status::NotReady => c"hipErrorNotReady",
        Status::LaunchFailure => c"hipErrorLaunchFailure",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(_: Status) -> *const c_char {
    c"the stand-in refused".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(version: Option<&mut c_int>) -> Status {
    answer(version, |_| Ok(70_100_000))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Option<&mut c_int>) -> Status {
    answer(count, |_| Ok(1))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(ordinal: c_int) -> Status {
    with_gpu(|_| require(ordinal == 0, Status::InvalidDevice))
}

/// Fills a `hipDeviceProp_tR0000`, by the offsets that `hip_deprecated.h` gives its fields.
#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0000(properties: Option<&mut [u8; 792]>, ordinal: c_int) -> Status {
    answer(properties, |_| {
        require(ordinal == 0, Status::InvalidDevice)?;
        // On RDNA, HIP takes a pair of CUs for one multiprocessor.
        let cus_per_multiprocessor = if warp_size() == 32 { 2 } else { 1 };
        let threads_per_multiprocessor = cus_per_multiprocessor * WAVES_PER_CU * warp_size();
        let mut bytes = [0; 792];
        let mut set = |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
        set(0, b"Stand-in");
        set(256, &(16u64 << 30).to_ne_bytes()); // totalGlobalMem
        set(264, &shared_bytes_per_cu().to_ne_bytes()); // sharedMemPerBlock
        set(276, &warp_size().to_ne_bytes()); // warpSize
        set(308, &2_100_000i32.to_ne_bytes()); // clockRate
        set(312, &1_300_000i32.to_ne_bytes()); // memoryClockRate
        set(316, &8192i32.to_ne_bytes()); // memoryBusWidth
        set(336, &(304i32 / cus_per_multiprocessor).to_ne_bytes()); // multiProcessorCount
        set(340, &(4i32 << 20).to_ne_bytes()); // l2CacheSize
        set(344, &threads_per_multiprocessor.to_ne_bytes()); // maxThreadsPerMultiProcessor
        set(396, format!("{}:sramecc+:xnack-", arch()).as_bytes()); // gcnArchName
        Ok(bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSynchronize() -> Status {
    with_gpu(Gpu::synchronize)
}

/// Like HIP's, it is given no length, and finds the file's end from its header.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoadData(module: Option<&mut Handle>, image: Option<&[u8; 64]>) -> Status {
    answer(module, |gpu| {
        let header = image.ok_or(Status::InvalidValue)?;
        let length = code_object::length(header).ok_or(Status::InvalidImage)?;
        // SAFETY: the caller passes a whole ELF file.
        let code = CodeObject::read(unsafe { slice::from_raw_parts(header.as_ptr(), length) })?;
        require(code.processor == arch(), Status::NoBinaryForGpu)?;
        gpu.modules.push(code);
        Ok(gpu.modules.len())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleGetFunction(
    function: Option<&mut Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    answer(function, |gpu| {
        require(gpu.module(module)?.name == name, Status::NotFound).map(|()| module)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttribute(value: Option<&mut c_int>, attribute: c_int, function: Handle) -> Status {
    let key = match attribute {
        0 => ".max_flat_workgroup_size",
        1 => ".group_segment_fixed_size",
        3 => ".private_segment_fixed_size",
        4 => ".vgpr_count",
        _ => return Status::InvalidValue,
    };
    answer(value, |gpu| {
        gpu.module(function)?
            .values(key)
            .next()
            .and_then(|text| text.parse().ok())
            .ok_or(Status::InvalidImage)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Option<&mut c_int>,
    function: Handle,
    threads: c_int,
    shared_bytes: usize,
) -> Status {
    answer(blocks, |gpu| {
        gpu.module(function)?;
        require(threads > 0, Status::InvalidValue)?;
        // Like HIP, it answers for one CU, and does not round shared memory up.
        let by_shared_memory = shared_bytes_per_cu() / shared_bytes.max(1);
        Ok((WAVES_PER_CU * warp_size() / threads).min(by_shared_memory as c_int))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLaunchKernel(
    function: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    threads: c_uint,
    threads_y: c_uint,
    threads_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    arguments: *const *const u8,
    extra: *const c_void,
) -> Status {
    with_gpu(|gpu| {
        let grid = [grid_x, grid_y, grid_z];
        require(stream == 0, Status::InvalidHandle)?;
        require(
            !grid.contains(&0) && grid_x.checked_mul(threads).is_some(),
            Status::InvalidValue,
        )?;
        require(
            (threads_y, threads_z) == (1, 1) && extra.is_null(),
            Status::InvalidValue,
        )?;
        let read = |(index, size): (usize, usize)| {
            let mut bytes = [0; 8];
            // SAFETY: the caller passes as many arguments as the metadata describes, and of those sizes.
            bytes[..size].copy_from_slice(unsafe { slice::from_raw_parts(*arguments.add(index), size) });
            u64::from_le_bytes(bytes)
        };
        let values = gpu.module(function)?.argument_sizes().enumerate().map(read).collect();
        gpu.launch(function, grid, threads, shared_bytes, values)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(address: Option<&mut usize>, size: usize) -> Status {
    answer(address, |gpu| Ok(gpu.allocate(size)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpy(to: *mut u8, from: *const u8, size: usize, kind: c_int) -> Status {
    with_gpu(|gpu| {
        gpu.synchronize()?;
        // SAFETY: the caller's side of the copy has `size` bytes, and the device's was just checked.
        match kind {
            HOST_TO_DEVICE => unsafe { ptr::copy(from, gpu.bytes(to.addr(), size)?.as_mut_ptr(), size) },
            DEVICE_TO_HOST => unsafe { ptr::copy(gpu.bytes(from.addr(), size)?.as_ptr(), to, size) },
            _ => return Err(Status::InvalidValue),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAsync(to: usize, from: usize, size: usize, kind: c_int, stream: Handle) -> Status {
    with_gpu(|gpu| {
        require(kind == DEVICE_TO_DEVICE && stream == 0, Status::InvalidValue)?;
        let bytes = gpu.bytes(from, size)?.to_vec();
        gpu.bytes(to, size).map(|to| to.copy_from_slice(&bytes))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetAsync(to: usize, value: c_int, size: usize, stream: Handle) -> Status {
    with_gpu(|gpu| require(stream == 0, Status::InvalidHandle).and_then(|()| gpu.fill(to, value as u8, size)))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(event: Option<&mut Handle>) -> Status {
    answer(event, |gpu| Ok(gpu.create_event()))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecord(event: Handle, stream: Handle) -> Status {
    with_gpu(|gpu| require(stream == 0, Status::InvalidHandle).and_then(|()| gpu.record(event)))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(milliseconds: Option<&mut f32>, start: Handle, end: Handle) -> Status {
    answer(milliseconds, |gpu| {
        Ok((gpu.nanoseconds_at(end)? as f64 - gpu.nanoseconds_at(start)? as f64) as f32 / 1e6)
    })
}
