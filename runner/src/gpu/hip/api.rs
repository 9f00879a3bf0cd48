//! The calls into `libamdhip64`, which is loaded at run time so that the binary starts without it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use hip_sys::hiprt::{
    hipDeviceProp_t, hipEvent_t, hipFunction_attribute, hipFunction_t, hipMemcpyKind, hipModule_t, hipStream_t,
};

use super::rocm::{Rocm, cause, functions};

/// A `hipError_t`. Later runtimes return values that the bindings' enum lacks, so it is read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[repr(transparent)]
pub(super) struct Status(c_int);

impl Status {
    pub(super) const NO_DEVICE: Self = Self(100);

    pub(super) fn result(self) -> Result<(), Self> {
        if self.0 == 0 { Ok(()) } else { Err(self) }
    }
}

functions! {
    /// As `hip_runtime_api.h` declares them.
    struct Calls {
        fn hipGetErrorName(Status) -> *const c_char;
        fn hipGetErrorString(Status) -> *const c_char;
        fn hipRuntimeGetVersion(*mut c_int) -> Status;
        fn hipGetDeviceCount(*mut c_int) -> Status;
        fn hipSetDevice(c_int) -> Status;
        fn hipDeviceSynchronize() -> Status;
        fn hipModuleLoadData(*mut hipModule_t, *const c_void) -> Status;
        fn hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char) -> Status;
        fn hipFuncGetAttribute(*mut c_int, hipFunction_attribute, hipFunction_t) -> Status;
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, hipFunction_t, c_int, usize) -> Status;
        fn hipModuleLaunchKernel(
            hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t,
            *mut *mut c_void, *mut *mut c_void
        ) -> Status;
        fn hipMalloc(*mut *mut c_void, usize) -> Status;
        fn hipMemcpy(*mut c_void, *const c_void, usize, hipMemcpyKind) -> Status;
        fn hipMemcpyAsync(*mut c_void, *const c_void, usize, hipMemcpyKind, hipStream_t) -> Status;
        fn hipMemsetAsync(*mut c_void, c_int, usize, hipStream_t) -> Status;
        fn hipEventCreate(*mut hipEvent_t) -> Status;
        fn hipEventRecord(hipEvent_t, hipStream_t) -> Status;
        fn hipEventElapsedTime(*mut f32, hipEvent_t, hipEvent_t) -> Status;
    }
}

/// The bindings have the structure of HIP 5, which HIP 6 calls `R0000`. Its `R0600` is larger.
const _: () = assert!(size_of::<hipDeviceProp_t>() == 792);

pub(super) struct Api {
    pub(super) calls: Calls,
    get_properties: unsafe extern "C" fn(*mut hipDeviceProp_t, c_int) -> Status,
}

impl Api {
    pub(super) fn load(rocm: &Rocm) -> Result<Self, String> {
        let library = rocm.library("libamdhip64", &[7, 6, 5])?;
        // SAFETY: both names stand for the function that fills the older structure.
        let get_properties = unsafe {
            library
                .get("hipGetDevicePropertiesR0000")
                .or_else(|_| library.get("hipGetDeviceProperties"))
        };
        Ok(Self {
            calls: Calls::load(library)?,
            get_properties: *get_properties.map_err(|error| cause(&error))?,
        })
    }

    pub(super) fn properties(&self, ordinal: c_int) -> Result<hipDeviceProp_t, Status> {
        // SAFETY: the structure is all numbers and raw pointers, for which zero is valid, and it is the one filled.
        unsafe {
            output(std::mem::zeroed(), |properties| {
                (self.get_properties)(properties, ordinal)
            })
        }
    }

    /// The runtime's own words for an error, and its name.
    pub(super) fn explain(&self, status: Status) -> String {
        let [text, name] = [self.calls.hipGetErrorString, self.calls.hipGetErrorName].map(|describe| {
            // SAFETY: both return a static string for any number.
            unsafe { CStr::from_ptr(describe(status)) }.to_string_lossy()
        });
        format!("{text} ({name})")
    }
}

/// What `call` writes through the pointer that it is given.
pub(super) fn output<T>(mut value: T, call: impl FnOnce(*mut T) -> Status) -> Result<T, Status> {
    call(&raw mut value).result().map(|()| value)
}
