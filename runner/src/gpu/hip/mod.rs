//! AMD GPUs, through the HIP runtime. This has run on a stand-in for that runtime, and never on AMD hardware.
//!
//! Every call here is made on the thread that opened the device, where it is current.
#![allow(unsafe_code)]

mod api;
mod assemble;
mod comgr;
mod devices;
mod metadata;
mod rocm;
#[cfg(test)]
mod tests;

use std::ffi::{CString, c_void};
use std::ptr;

use hip_sys::hiprt::hipFunction_attribute::{
    HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, HIP_FUNC_ATTRIBUTE_NUM_REGS,
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use hip_sys::hiprt::{hipDeviceProp_t, hipEvent_t, hipFunction_t, hipMemcpyKind, hipStream_t};
use tilescope_protocol::{Assembly, Device, ErrorKind, JobError, Resources};

use self::api::{Api, Status, output};
use self::devices::Chip;
pub(super) use self::devices::list;
use self::rocm::Rocm;
use super::arguments::{self, KernelArg};
use super::{Address, Gpu};

/// The device's default stream.
const STREAM: hipStream_t = ptr::null_mut();

struct Hip {
    rocm: Rocm,
    api: Api,
    device: Device,
    chip: &'static Chip,
    properties: hipDeviceProp_t,
    kernel: Option<Kernel>,
    /// The loaded code object. The runtime may read it again at any later time.
    code_object: &'static [u8],
    events: Vec<hipEvent_t>,
}

#[derive(Clone, Copy)]
struct Kernel {
    function: hipFunction_t,
    threads: u32,
    shared_bytes: u32,
}

pub(super) fn open(ordinal: u32) -> Result<Box<dyn Gpu>, JobError> {
    let rocm = Rocm::installed();
    let unusable = |reason| JobError::new(ErrorKind::Device, reason);
    let api = Api::load(&rocm).map_err(unusable)?;
    // SAFETY: the runtime checks the ordinal.
    let properties = unsafe { (api.calls.hipSetDevice)(ordinal as i32) }
        .result()
        .and_then(|()| api.properties(ordinal as i32));
    let properties = properties.map_err(failed(&api, "opening the GPU"))?;
    let chip = devices::chip(&properties).map_err(unusable)?;
    let device = devices::describe(&api, ordinal, &properties, chip);
    Ok(Box::new(Hip {
        rocm,
        api,
        device,
        chip,
        properties,
        kernel: None,
        code_object: &[],
        events: Vec::new(),
    }))
}

impl Hip {
    fn check(&self, doing: &'static str, status: Status) -> Result<(), JobError> {
        status.result().map_err(failed(&self.api, doing))
    }

    /// Assembles and loads the text, and finds the entry in it.
    fn function(&mut self, assembly: &Assembly, sizes: &[usize]) -> Result<hipFunction_t, JobError> {
        let refused = |message: String| JobError::new(ErrorKind::Compile, message);
        let entry = CString::new(&*assembly.entry).map_err(|_| refused("the entry's name holds a NUL".into()))?;
        self.code_object = assemble::assemble(&self.rocm, self.chip.target, &assembly.asm)?.leak();
        let declared = metadata::argument_sizes(self.code_object, &assembly.entry).map_err(refused)?;
        arguments::check_sizes(&declared, sizes)?;
        let calls = &self.api.calls;
        let image = self.code_object.as_ptr().cast();
        // SAFETY: the image is a whole ELF file that is never freed, and the name ends in NUL.
        let function = output(ptr::null_mut(), |module| unsafe {
            (calls.hipModuleLoadData)(module, image)
        })
        .and_then(|module| {
            output(ptr::null_mut(), |function| unsafe {
                (calls.hipModuleGetFunction)(function, module, entry.as_ptr())
            })
        });
        function.map_err(|status| refused(format!("HIP refused the code object: {}", self.api.explain(status))))
    }
}

impl Gpu for Hip {
    fn device(&self) -> &Device {
        &self.device
    }

    fn cache_bytes(&self) -> usize {
        self.chip.last_cache_bytes.max(self.properties.l2CacheSize as usize)
    }

    fn load(&mut self, assembly: &Assembly, sizes: &[usize]) -> Result<Resources, JobError> {
        let Assembly {
            threads, shared_bytes, ..
        } = *assembly;
        let function = self.function(assembly, sizes)?;
        let calls = &self.api.calls;
        let attribute = |name| {
            // SAFETY: the function's module is never unloaded.
            let value = output(0, |value| unsafe { (calls.hipFuncGetAttribute)(value, name, function) });
            value
                .map(|value| value as u32)
                .map_err(failed(&self.api, "reading the kernel's attributes"))
        };

        let max_threads = attribute(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        if !(1..=max_threads).contains(&threads) {
            let message = format!("the kernel can be launched with 1 to {max_threads} threads, not {threads}");
            return Err(JobError::new(ErrorKind::Launch, message));
        }
        let all_shared = shared_bytes.saturating_add(attribute(HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        let most = self.properties.sharedMemPerBlock;
        if all_shared as usize > most {
            let message = format!("the kernel needs {all_shared} bytes of shared memory, and this GPU gives {most}");
            return Err(JobError::new(ErrorKind::Launch, message));
        }
        let occupancy = calls.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor;
        // SAFETY: as above.
        let blocks = output(0, |blocks| unsafe {
            occupancy(blocks, function, threads as i32, shared_bytes as usize)
        })
        .map_err(failed(&self.api, "computing occupancy"))? as u32;
        let allocated_shared = all_shared.next_multiple_of(self.chip.shared_granule);
        let blocks = blocks.min(most as u32 / allocated_shared.max(1));
        let resident = blocks * threads.next_multiple_of(self.properties.warpSize as u32);

        let resources = Resources {
            threads,
            registers: attribute(HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
            spill_bytes: attribute(HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            shared_bytes: all_shared,
            blocks_per_multiprocessor: blocks,
            occupancy: (f64::from(resident) / f64::from(devices::threads_per_cu(&self.properties))).min(1.0),
        };
        self.kernel = Some(Kernel {
            function,
            threads,
            shared_bytes,
        });
        Ok(resources)
    }

    fn disassemble(&self, _: &Assembly) -> Result<String, String> {
        assemble::disassemble(&self.rocm, self.code_object)
    }

    fn allocate(&mut self, bytes: usize) -> Result<Address, JobError> {
        // SAFETY: the memory is only ever handled by its address.
        let memory = output(ptr::null_mut(), |memory| unsafe {
            (self.api.calls.hipMalloc)(memory, bytes)
        });
        Ok(memory.map_err(failed(&self.api, "allocating memory"))?.addr() as Address)
    }

    fn upload(&mut self, to: Address, bytes: &[u8]) -> Result<(), JobError> {
        let from = bytes.as_ptr().cast();
        let kind = hipMemcpyKind::hipMemcpyHostToDevice;
        // SAFETY: the runtime has read `bytes` when the call returns, and `to` is in an allocation of its own.
        self.check("copying to the GPU", unsafe {
            (self.api.calls.hipMemcpy)(pointer(to), from, bytes.len(), kind)
        })
    }

    fn download(&mut self, from: Address, bytes: &mut [u8]) -> Result<(), JobError> {
        let to = bytes.as_mut_ptr().cast();
        let kind = hipMemcpyKind::hipMemcpyDeviceToHost;
        // SAFETY: the runtime has filled `bytes` when the call returns, and any bits are valid bytes.
        self.check("copying from the GPU", unsafe {
            (self.api.calls.hipMemcpy)(to, pointer(from), bytes.len(), kind)
        })
    }

    fn copy(&mut self, to: Address, from: Address, bytes: usize) -> Result<(), JobError> {
        let kind = hipMemcpyKind::hipMemcpyDeviceToDevice;
        // SAFETY: no host memory is involved.
        let status = unsafe { (self.api.calls.hipMemcpyAsync)(pointer(to), pointer(from), bytes, kind, STREAM) };
        self.check("copying on the GPU", status)
    }

    fn fill(&mut self, to: Address, value: u8, bytes: usize) -> Result<(), JobError> {
        // SAFETY: no host memory is involved.
        self.check("filling memory", unsafe {
            (self.api.calls.hipMemsetAsync)(pointer(to), value.into(), bytes, STREAM)
        })
    }

    fn launch(&mut self, grid: [u32; 3], args: &[KernelArg]) -> Result<(), JobError> {
        let Kernel {
            function,
            threads,
            shared_bytes,
        } = self.kernel.expect("a kernel is loaded before it is launched");
        let mut pointers = arguments::pointers(args);
        let ([x, y, z], launch) = (grid, self.api.calls.hipModuleLaunchKernel);
        let arguments = if args.is_empty() {
            ptr::null_mut()
        } else {
            pointers.as_mut_ptr()
        };
        // SAFETY: the runtime copies each argument before it returns, and `load` has checked their number and sizes.
        let status = unsafe {
            launch(
                function,
                x,
                y,
                z,
                threads,
                1,
                1,
                shared_bytes,
                STREAM,
                arguments,
                ptr::null_mut(),
            )
        };
        self.check("launching the kernel", status)
    }

    fn record(&mut self, event: usize) -> Result<(), JobError> {
        while self.events.len() <= event {
            // SAFETY: the pointer is valid.
            let created = output(ptr::null_mut(), |event| unsafe {
                (self.api.calls.hipEventCreate)(event)
            });
            self.events
                .push(created.map_err(failed(&self.api, "creating an event"))?);
        }
        // SAFETY: events are never destroyed.
        self.check("recording an event", unsafe {
            (self.api.calls.hipEventRecord)(self.events[event], STREAM)
        })
    }

    fn synchronize(&mut self) -> Result<(), JobError> {
        // SAFETY: the call takes nothing.
        let outcome = unsafe { (self.api.calls.hipDeviceSynchronize)() }.result();
        outcome.map_err(|status| {
            JobError::new(
                ErrorKind::Fault,
                format!("the kernel faulted: {}", self.api.explain(status)),
            )
        })
    }

    fn elapsed_us(&self, start: usize, end: usize) -> Result<f64, JobError> {
        let start = self.events[start];
        let end = self.events[end];
        // SAFETY: events are never destroyed.
        let milliseconds = output(0.0, |time| unsafe {
            (self.api.calls.hipEventElapsedTime)(time, start, end)
        });
        Ok(f64::from(milliseconds.map_err(failed(&self.api, "reading an event"))?) * 1000.0)
    }

    /// HIP reports only the highest clock.
    fn clock_mhz(&self) -> Option<u32> {
        None
    }
}

fn pointer(address: Address) -> *mut c_void {
    ptr::without_provenance_mut(address as usize)
}

fn failed(api: &Api, doing: &'static str) -> impl Fn(Status) -> JobError {
    move |status| JobError::new(ErrorKind::Device, format!("{doing} failed: {}", api.explain(status)))
}
