//! GPUs. Each vendor supplies the primitives of [`Gpu`]; guard zones and the timing method are written once, above them.

mod arguments;
mod buffers;
mod cuda;
#[cfg(feature = "hip")]
mod hip;
mod placements;
#[cfg(test)]
mod recorder;
mod run;
mod timing;

use tilescope_protocol::{Assembly, Device, ErrorKind, JobError, Resources};
use tilescope_simulate::TensorMap;

use arguments::{EncodedMap, KernelArg};
pub(crate) use run::run;

/// A place in a GPU's memory.
pub(crate) type Address = u64;

/// One GPU, with one stream on which everything runs in order.
///
/// A worker process opens one, for one job, and exits. So nothing is ever freed.
pub(crate) trait Gpu {
    fn device(&self) -> &Device;

    /// The size of the last cache before memory.
    fn cache_bytes(&self) -> usize;

    /// Assembles and loads the kernel that `launch` will start. `sizes` are its arguments' sizes in bytes.
    fn load(&mut self, assembly: &Assembly, sizes: &[usize]) -> Result<Resources, JobError>;

    /// The machine code of `assembly` as text, or why there is none.
    fn disassemble(&self, assembly: &Assembly) -> Result<String, String>;

    fn allocate(&mut self, bytes: usize) -> Result<Address, JobError>;

    fn upload(&mut self, to: Address, bytes: &[u8]) -> Result<(), JobError>;

    /// Waits for earlier work, then reads.
    fn download(&mut self, from: Address, bytes: &mut [u8]) -> Result<(), JobError>;

    /// Queues a copy, without waiting for it.
    fn copy(&mut self, to: Address, from: Address, bytes: usize) -> Result<(), JobError>;

    /// Queues a fill, without waiting for it.
    fn fill(&mut self, to: Address, value: u8, bytes: usize) -> Result<(), JobError>;

    /// `base` is the address of the tensor's first element.
    fn encode(&self, _map: &TensorMap, _base: Address) -> Result<EncodedMap, JobError> {
        Err(JobError::new(ErrorKind::Launch, "only NVIDIA's GPUs take tensor maps"))
    }

    /// Queues the loaded kernel, without waiting for it.
    fn launch(&mut self, grid: [u32; 3], args: &[KernelArg]) -> Result<(), JobError>;

    /// Queues the event numbered `event`, creating it at its first use. Numbers are small and count from 0.
    fn record(&mut self, event: usize) -> Result<(), JobError>;

    /// Waits for all queued work. A kernel's fault is reported here, as [`ErrorKind::Fault`].
    fn synchronize(&mut self) -> Result<(), JobError>;

    /// The time between two events that have both happened.
    fn elapsed_us(&self, start: usize, end: usize) -> Result<f64, JobError>;

    /// The multiprocessors' clock now.
    fn clock_mhz(&self) -> Option<u32>;
}

/// How to find and open one vendor's GPUs.
struct Vendor {
    /// What its devices' ids begin with, before the colon and the ordinal.
    prefix: &'static str,
    /// At least one device, or why there is none.
    list: fn() -> Result<Vec<Device>, String>,
    open: fn(u32) -> Result<Box<dyn Gpu>, JobError>,
}

const VENDORS: &[Vendor] = &[
    Vendor {
        prefix: "cuda",
        list: cuda::list,
        open: cuda::open,
    },
    #[cfg(feature = "hip")]
    Vendor {
        prefix: "hip",
        list: hip::list,
        open: hip::open,
    },
    #[cfg(not(feature = "hip"))]
    Vendor {
        prefix: "hip",
        list: || Err(NO_HIP.into()),
        open: |_| Err(JobError::new(ErrorKind::Device, NO_HIP)),
    },
];

#[cfg(not(feature = "hip"))]
const NO_HIP: &str = "this build cannot use AMD GPUs: it needs `--features hip`";

/// Every usable GPU of this machine, or why there is none.
pub(crate) fn list() -> Result<Vec<Device>, String> {
    let mut devices = Vec::new();
    let mut reasons = Vec::new();
    for vendor in VENDORS {
        match (vendor.list)() {
            Ok(found) => devices.extend(found),
            Err(reason) => reasons.push(reason),
        }
    }
    if devices.is_empty() {
        Err(reasons.join("; "))
    } else {
        Ok(devices)
    }
}

/// The kernel's fault, if a worker that died left one on its standard error.
///
/// ROCm may answer a trap or a stray access by printing a line and aborting the process, with no call returning an error.
pub(crate) fn fault_in(last_words: &str) -> Option<JobError> {
    // In lower case: HIP says "Aborting with error" when it is the queue that ran out of resources.
    const OPENINGS: [&str; 2] = ["aborting with error", "Memory access fault by GPU"];
    let start = OPENINGS.iter().find_map(|opening| last_words.find(opening))?;
    let report = last_words[start..].lines().next()?;
    Some(JobError::new(
        ErrorKind::Fault,
        format!("the kernel faulted, and ROCm said: {report}"),
    ))
}

/// Opens the GPU with an id such as `cuda:0`.
pub(crate) fn open(id: &str) -> Result<Box<dyn Gpu>, JobError> {
    let find = || {
        let (prefix, ordinal) = id.split_once(':')?;
        Some((
            VENDORS.iter().find(|vendor| vendor.prefix == prefix)?,
            ordinal.parse().ok()?,
        ))
    };
    let (vendor, ordinal) =
        find().ok_or_else(|| JobError::new(ErrorKind::Device, format!("no GPU is called `{id}`")))?;
    (vendor.open)(ordinal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abort_that_the_kernel_caused_is_a_fault() {
        let stray = "Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x7f00. Reason: Unknown.";
        let fault = fault_in(&format!("a warning\n{stray}\nsrun: error: task 0: Aborted\n")).unwrap();
        assert!(
            fault.kind == ErrorKind::Fault && fault.message.ends_with(stray),
            "{fault:?}"
        );
        assert!(fault_in("Callback: Queue 0x1 Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES").is_none());
        assert!(fault_in("memory allocation of 8 bytes failed").is_none());
    }
}
