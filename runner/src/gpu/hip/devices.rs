//! Finding AMD GPUs, and what each is.

use std::ffi::c_char;

use hip_sys::hiprt::hipDeviceProp_t;
use tilescope_protocol::{Device, DeviceKind};

use super::api::{Api, Status, output};
use super::rocm::Rocm;

/// What HIP does not report about a chip.
pub(super) struct Chip {
    pub(super) target: &'static str,
    /// The Infinity Cache, which lies behind L2, in the largest model.
    pub(super) last_cache_bytes: usize,
    /// The transfers in each cycle of the memory clock that HIP reports.
    transfers: f64,
}

const CHIPS: [Chip; 5] = [
    Chip { target: "gfx90a", last_cache_bytes: 0, transfers: 2.0 },
    Chip { target: "gfx942", last_cache_bytes: 256 << 20, transfers: 4.0 },
    Chip { target: "gfx950", last_cache_bytes: 256 << 20, transfers: 4.0 },
    Chip { target: "gfx1100", last_cache_bytes: 96 << 20, transfers: 16.0 },
    Chip { target: "gfx1201", last_cache_bytes: 64 << 20, transfers: 16.0 },
];

/// AMDGCN runs only on the very processor that it was written for. The error is that processor's name.
pub(super) fn chip(properties: &hipDeviceProp_t) -> Result<&'static Chip, String> {
    // Features follow, as in `gfx942:sramecc+:xnack-`.
    let name = text(&properties.gcnArchName);
    let processor = name.split(':').next().unwrap_or_default();
    CHIPS.iter().find(|chip| chip.target == processor).ok_or_else(|| processor.to_owned())
}

pub(in crate::gpu) fn list() -> Result<Vec<Device>, String> {
    list_in(&Rocm::installed())
}

pub(super) fn list_in(rocm: &Rocm) -> Result<Vec<Device>, String> {
    let api = Api::load(rocm)?;
    let failed = |status| match status {
        Status::NO_DEVICE => {
            format!("HIP says: {}; it needs access to /dev/kfd and /dev/dri", api.explain(status))
        }
        _ => format!("HIP did not list its devices: {}", api.explain(status)),
    };
    // SAFETY: the pointer is valid.
    let count = output(0, |count| unsafe { (api.calls.hipGetDeviceCount)(count) }).map_err(failed)?;
    let (mut devices, mut others) = (Vec::new(), Vec::new());
    for ordinal in 0..count {
        let properties = api.properties(ordinal).map_err(failed)?;
        match chip(&properties) {
            Ok(chip) => devices.push(describe(&api, ordinal as u32, &properties, chip)),
            Err(processor) => others.push(processor),
        }
    }
    if devices.is_empty() {
        let known = CHIPS.map(|chip| chip.target).join(", ");
        return Err(format!("HIP has no device that is one of {known}; it has [{}]", others.join(", ")));
    }
    Ok(devices)
}

pub(super) fn describe(api: &Api, ordinal: u32, properties: &hipDeviceProp_t, chip: &Chip) -> Device {
    // The name is empty where the system lacks AMD's table of products.
    let name = Some(text(&properties.name)).filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| format!("AMD {}", chip.target));
    let mut device = Device::new(format!("hip:{ordinal}"), DeviceKind::Hip, name);
    device.target = Some(chip.target.to_owned());
    // SAFETY: the pointer is valid.
    let version = output(0, |version| unsafe { (api.calls.hipRuntimeGetVersion)(version) }).ok();
    device.driver = version.map(|version| format!("HIP {}.{}", version / 10_000_000, version / 100_000 % 100));
    device.memory_bytes = Some(properties.totalGlobalMem as u64);
    device.multiprocessors = Some(properties.multiProcessorCount as u32);
    device.max_clock_mhz = Some(properties.clockRate as u32 / 1000);
    let bandwidth = chip.transfers * f64::from(properties.memoryClockRate) * f64::from(properties.memoryBusWidth / 8);
    device.peak_bandwidth_gbps = Some(bandwidth / 1e6).filter(|&bandwidth| bandwidth > 0.0);
    device
}

fn text(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|character| character.to_ne_bytes()[0]);
    bytes.take_while(|&byte| byte != 0).map(char::from).collect()
}
