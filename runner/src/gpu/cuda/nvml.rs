//! The two facts that only NVIDIA's management library tells: the driver's release and the clock of the moment.
//! Nothing here sets anything.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys;
use libloading::Library;

const SUCCESS: c_int = 0;
const CLOCK_SM: c_int = 1;

type Init = unsafe extern "C" fn() -> c_int;
type HandleByBusId = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> c_int;
type ClockInfo = unsafe extern "C" fn(*mut c_void, c_int, *mut c_uint) -> c_int;
type DriverVersion = unsafe extern "C" fn(*mut c_char, c_uint) -> c_int;

pub(super) struct Nvml {
    /// Never unloaded: once initialised, it may have threads of its own.
    library: &'static Library,
    device: *mut c_void,
}

impl Nvml {
    pub(super) fn open(handle: sys::CUdevice) -> Option<Self> {
        // The two libraries number devices differently, and agree on bus ids.
        let mut bus_id = [0; 32];
        let mut device = ptr::null_mut();
        // SAFETY: the signatures are those of nvml.h, and the buffer is as long as it is said to be.
        unsafe {
            sys::cuDeviceGetPCIBusId(bus_id.as_mut_ptr(), bus_id.len() as c_int, handle)
                .result()
                .ok()?;
            let library = Box::leak(Box::new(Library::new("libnvidia-ml.so.1").ok()?));
            let init = library.get::<Init>(b"nvmlInit_v2").ok()?;
            let find = library.get::<HandleByBusId>(b"nvmlDeviceGetHandleByPciBusId_v2").ok()?;
            (init() == SUCCESS && find(bus_id.as_ptr(), &mut device) == SUCCESS).then_some(Self { library, device })
        }
    }

    pub(super) fn clock_mhz(&self) -> Option<u32> {
        let mut mhz = 0;
        // SAFETY: the signature is that of nvml.h, and the device's handle came from this library.
        let status =
            unsafe { self.library.get::<ClockInfo>(b"nvmlDeviceGetClockInfo").ok()?(self.device, CLOCK_SM, &mut mhz) };
        (status == SUCCESS).then_some(mhz)
    }

    pub(super) fn driver_version(&self) -> Option<String> {
        let mut text = [0u8; 80];
        // SAFETY: the signature is that of nvml.h, and the buffer is as long as it is said to be.
        let status = unsafe {
            let get = self.library.get::<DriverVersion>(b"nvmlSystemGetDriverVersion").ok()?;
            get(text.as_mut_ptr().cast(), text.len() as c_uint)
        };
        let version = CStr::from_bytes_until_nul(&text).ok()?;
        (status == SUCCESS).then(|| version.to_string_lossy().into_owned())
    }
}
