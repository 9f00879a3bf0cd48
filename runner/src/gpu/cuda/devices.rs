//! Finding NVIDIA GPUs, and what each is.

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute};
use tilescope_protocol::{Device, DeviceKind};

use super::explain;
use super::nvml::Nvml;

/// Targets that later GPUs take too. Some of Blackwell's code is tied to its family, which `family::fit` sees to.
const PORTABLE: [u32; 6] = [75, 80, 86, 89, 100, 120];
/// Code that uses wgmma is for `sm_90a`, which runs on that one architecture.
const HOPPER: u32 = 90;

pub(super) fn init() -> Result<(), String> {
    // SAFETY: this runs the library's initialisers, as any use of CUDA does. cudarc panics if it is called unchecked.
    if !unsafe { sys::is_culib_present() } {
        return Err("NVIDIA's driver (libcuda) is not installed".into());
    }
    result::init().map_err(|error| format!("CUDA did not start: {}", explain(error)))
}

pub(in crate::gpu) fn list() -> Result<Vec<Device>, String> {
    init()?;
    let all = || -> Result<Vec<Device>, DriverError> {
        let describe_one = |ordinal| {
            let handle = result::device::get(ordinal)?;
            describe(ordinal as u32, handle, Nvml::open(handle).as_ref())
        };
        (0..result::device::get_count()?).map(describe_one).collect()
    };
    let mut devices = all().map_err(|error| format!("CUDA did not list its devices: {}", explain(error)))?;
    devices.retain(|device| device.target.is_some());
    if devices.is_empty() {
        Err("CUDA has no device of sm_75 or later".into())
    } else {
        Ok(devices)
    }
}

pub(super) fn describe(ordinal: u32, handle: sys::CUdevice, nvml: Option<&Nvml>) -> Result<Device, DriverError> {
    let get = |name| attribute(handle, name);
    let cuda = format!("CUDA {}.{}", driver_version() / 1000, driver_version() % 1000 / 10);

    let mut device = Device::new(
        format!("cuda:{ordinal}"),
        DeviceKind::Cuda,
        result::device::get_name(handle)?,
    );
    device.target = best_target(capability(handle)?).map(|number| format!("sm_{number}"));
    device.driver = Some(match nvml.and_then(Nvml::driver_version) {
        Some(version) => format!("{version}, {cuda}"),
        None => cuda,
    });
    // SAFETY: the handle comes from the driver.
    device.memory_bytes = Some(unsafe { result::device::total_mem(handle) }? as u64);
    device.multiprocessors = Some(get(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
    device.max_clock_mhz = get(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)
        .ok()
        .map(|khz| khz / 1000);
    let memory_khz = get(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).ok();
    let bus_bits = get(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).ok();
    // The bus moves data on both edges of its clock.
    device.peak_bandwidth_gbps = memory_khz
        .zip(bus_bits)
        .map(|(khz, bits)| 2.0 * f64::from(khz) * f64::from(bits / 8) / 1e6);
    Ok(device)
}

pub(super) fn capability(handle: sys::CUdevice) -> Result<u32, DriverError> {
    let major = attribute(handle, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(handle, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok(10 * major + minor)
}

pub(super) fn attribute(handle: sys::CUdevice, name: CUdevice_attribute) -> Result<u32, DriverError> {
    // SAFETY: the handle comes from the driver.
    unsafe { result::device::get_attribute(handle, name) }.map(|value| value as u32)
}

/// The newest CUDA that the driver supports, as 1000 × major + 10 × minor.
pub(super) fn driver_version() -> i32 {
    let mut version = 0;
    // SAFETY: the pointer is valid, which is the one thing that the call can fail on.
    unsafe { sys::cuDriverGetVersion(&mut version) };
    version
}

fn best_target(capability: u32) -> Option<u32> {
    if capability == HOPPER {
        Some(HOPPER)
    } else {
        PORTABLE.into_iter().rfind(|&target| target <= capability)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use tilescope_protocol::{Job, Kernel, Launch};
    use tilescope_simulate::Compiled;

    use super::best_target;
    use crate::gpu::cuda::family;

    const RELATIVES: [(u32, u32); 4] = [(87, 86), (103, 100), (110, 100), (121, 120)];

    #[test]
    fn a_gpu_with_no_target_of_its_own_takes_that_of_its_family() {
        assert_eq!(
            [70, 75, 90, 100, 120].map(best_target),
            [None, Some(75), Some(90), Some(100), Some(120)]
        );
        for (capability, target) in RELATIVES {
            assert_eq!(best_target(capability), Some(target));
        }
    }

    #[test]
    fn ptxas_builds_a_familys_matmul_for_each_member() {
        let Some(ptxas) = std::env::var_os("TILESCOPE_PTXAS") else {
            return eprintln!("skipped: assembling for a family's members, because TILESCOPE_PTXAS is unset");
        };
        let kernel = Kernel::Ir(include_str!("../../../../bench/kernels/matmul-f16/kernel.ttir").into());
        let launch = Launch::parse(include_str!("../../../../bench/kernels/matmul-f16/launch.json")).unwrap();
        let job = Job::new(kernel, launch);
        let folder = tempfile::tempdir().unwrap();
        for (capability, target) in RELATIVES {
            let compiled = Compiled::new(&job, Some(&format!("sm_{target}"))).unwrap();
            let ptx = family::fit(&compiled.assembly().asm, capability).unwrap().into_owned();
            std::fs::write(folder.path().join("kernel.ptx"), &ptx).unwrap();
            // ptxas builds code for one architecture only under that architecture's own name.
            let suffix = if ptx.contains(".target sm_110a") { "a" } else { "" };
            let arguments = ["-O0", "--gpu-name", &format!("sm_{capability}{suffix}"), "kernel.ptx"];
            let output = Command::new(&ptxas)
                .args(arguments)
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(
                output.status.success(),
                "sm_{capability}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
}
