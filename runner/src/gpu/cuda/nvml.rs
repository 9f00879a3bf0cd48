//! The two facts that only NVIDIA's management library tells: the driver's release and the clock of the moment.
//! Nothing here sets anything.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use cudarc::driver::sys;
use nvml_wrapper::enum_wrappers::device::Clock;

/// Absent where the library is not installed. It is never unloaded: once initialised, it may have threads of its own.
static LIBRARY: LazyLock<Option<nvml_wrapper::Nvml>> = LazyLock::new(|| nvml_wrapper::Nvml::init().ok());

pub(super) struct Nvml(nvml_wrapper::Device<'static>);

impl Nvml {
    pub(super) fn open(handle: sys::CUdevice) -> Option<Self> {
        // The two libraries number devices differently, and agree on bus ids.
        let mut bus_id = [0u8; 32];
        // SAFETY: the handle comes from the driver, and the buffer is as long as it is said to be.
        let status = unsafe { sys::cuDeviceGetPCIBusId(bus_id.as_mut_ptr().cast(), bus_id.len() as c_int, handle) };
        status.result().ok()?;
        let bus_id = CStr::from_bytes_until_nul(&bus_id).ok()?.to_str().ok()?;
        LIBRARY.as_ref()?.device_by_pci_bus_id(bus_id).ok().map(Self)
    }

    pub(super) fn clock_mhz(&self) -> Option<u32> {
        self.0.clock_info(Clock::SM).ok()
    }

    pub(super) fn driver_version(&self) -> Option<String> {
        self.0.nvml().sys_driver_version().ok()
    }
}
