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
    /// The step in which programs are given shared memory. HIP's occupancy leaves it out.
    pub(super) shared_granule: u32,
}

const CHIPS: [Chip; 5] = [
    Chip {
        target: "gfx90a",
        last_cache_bytes: 0,
        transfers: 2.0,
        shared_granule: 512,
    },
    Chip {
        target: "gfx942",
        last_cache_bytes: 256 << 20,
        transfers: 4.0,
        shared_granule: 512,
    },
    Chip {
        target: "gfx950",
        last_cache_bytes: 256 << 20,
        transfers: 4.0,
        shared_granule: 1280,
    },
    Chip {
        target: "gfx1100",
        last_cache_bytes: 96 << 20,
        transfers: 16.0,
        shared_granule: 1024,
    },
    Chip {
        target: "gfx1201",
        last_cache_bytes: 64 << 20,
        transfers: 16.0,
        shared_granule: 1024,
    },
];

/// Processors that have a target's instructions and registers: the processor, that target, and the value of
/// `HSA_OVERRIDE_GFX_VERSION` that has ROCm present the one as the other.
const RELATIVES: [(&str, &str, &str); 3] = [
    ("gfx1101", "gfx1100", "11.0.0"),
    ("gfx1151", "gfx1100", "11.0.0"),
    ("gfx1200", "gfx1201", "12.0.1"),
];

/// On every one of the chips.
const WAVES_PER_CU: u32 = 32;

/// HIP's `maxThreadsPerMultiProcessor` will not do: on RDNA, its multiprocessor is by default a pair of CUs.
pub(super) fn threads_per_cu(properties: &hipDeviceProp_t) -> u32 {
    WAVES_PER_CU * properties.warpSize as u32
}

/// AMDGCN runs only on the very processor that it was written for. The error says what the owner of another
/// can do.
pub(super) fn chip(properties: &hipDeviceProp_t) -> Result<&'static Chip, String> {
    // Features follow, as in `gfx942:sramecc+:xnack-`.
    let name = text(&properties.gcnArchName);
    let processor = name.split(':').next().unwrap_or_default();
    CHIPS
        .iter()
        .find(|chip| chip.target == processor)
        .ok_or_else(|| no_target_for(processor))
}

fn no_target_for(processor: &str) -> String {
    let known = CHIPS.map(|chip| chip.target).join(", ");
    let advice = match RELATIVES.iter().find(|(relative, ..)| *relative == processor) {
        Some((_, target, version)) => format!(
            "To try {target}'s code on it, set HSA_OVERRIDE_GFX_VERSION={version} and run `tilescope doctor`, which \
             checks the results; we have not tried that on hardware. With no GPU, `--target {target} --device \
             emulator` runs the same code"
        ),
        None => "You can still compile for any of those, and run the code with `--device emulator`".to_owned(),
    };
    format!("this AMD GPU is a {processor}, and Tilescope runs code only on {known}. {advice}")
}

pub(in crate::gpu) fn list() -> Result<Vec<Device>, String> {
    list_in(&Rocm::installed())
}

pub(super) fn list_in(rocm: &Rocm) -> Result<Vec<Device>, String> {
    let api = Api::load(rocm)?;
    let failed = |status| match status {
        Status::NO_DEVICE => {
            format!(
                "HIP says: {}; it needs access to /dev/kfd and /dev/dri",
                api.explain(status)
            )
        }
        _ => format!("HIP did not list its devices: {}", api.explain(status)),
    };
    // SAFETY: the pointer is valid.
    let count = output(0, |count| unsafe { (api.calls.hipGetDeviceCount)(count) }).map_err(failed)?;
    let mut devices = Vec::new();
    let mut reasons = Vec::new();
    for ordinal in 0..count {
        let properties = api.properties(ordinal).map_err(failed)?;
        match chip(&properties) {
            Ok(chip) => devices.push(describe(&api, ordinal as u32, &properties, chip)),
            Err(reason) => reasons.push(reason),
        }
    }
    if devices.is_empty() {
        reasons.dedup();
        return Err(if reasons.is_empty() {
            "HIP has no device".to_owned()
        } else {
            reasons.join("; ")
        });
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
    let cus_per_multiprocessor = (properties.maxThreadsPerMultiProcessor as u32 / threads_per_cu(properties)).max(1);
    device.multiprocessors = Some(properties.multiProcessorCount as u32 * cus_per_multiprocessor);
    device.max_clock_mhz = Some(properties.clockRate as u32 / 1000);
    let bandwidth = chip.transfers * f64::from(properties.memoryClockRate) * f64::from(properties.memoryBusWidth / 8);
    device.peak_bandwidth_gbps = Some(bandwidth / 1e6).filter(|&bandwidth| bandwidth > 0.0);
    device
}

fn text(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|character| character.to_ne_bytes()[0]);
    bytes.take_while(|&byte| byte != 0).map(char::from).collect()
}
