//! NVIDIA GPUs, through the driver's API, which cudarc loads at run time.
//!
//! Every call here is made on the thread that opened the device, where its context is current.
#![allow(unsafe_code)]

mod devices;
mod family;
mod nvml;
mod sass;
mod tensor_map;

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute, CUjit_option, CUresult};
use tilescope_protocol::{Assembly, Device, ErrorKind, JobError, Resources};
use tilescope_simulate::TensorMap;

pub(super) use self::devices::list;
use self::nvml::Nvml;
use super::arguments::{self, EncodedMap, KernelArg};
use super::{Address, Gpu};

/// The context's default stream.
const STREAM: sys::CUstream = ptr::null_mut();
/// The first driver with `cuFuncGetParamInfo`.
const PARAM_INFO_VERSION: i32 = 12_040;

struct Cuda {
    device: Device,
    /// 103 for sm_103, whose target is sm_100.
    capability: u32,
    nvml: Option<Nvml>,
    cache_bytes: usize,
    threads_per_multiprocessor: u32,
    max_shared_bytes: u32,
    kernel: Option<Kernel>,
    events: Vec<sys::CUevent>,
}

#[derive(Clone, Copy)]
struct Kernel {
    function: sys::CUfunction,
    threads: u32,
    shared_bytes: u32,
}

pub(super) fn open(ordinal: u32) -> Result<Box<dyn Gpu>, JobError> {
    devices::init().map_err(|reason| JobError::new(ErrorKind::Device, reason))?;
    let open = || {
        let handle = result::device::get(ordinal as i32)?;
        // SAFETY: the handle comes from the driver, and the context is never released.
        unsafe { result::ctx::set_current(result::primary_ctx::retain(handle)?)? };
        let attribute = |name| devices::attribute(handle, name);
        let nvml = Nvml::open(handle);
        Ok(Cuda {
            device: devices::describe(ordinal, handle, nvml.as_ref())?,
            capability: devices::capability(handle)?,
            nvml,
            cache_bytes: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
            threads_per_multiprocessor: attribute(
                CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            )?,
            max_shared_bytes: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            kernel: None,
            events: Vec::new(),
        })
    };
    Ok(Box::new(open().map_err(failed("opening the GPU"))?))
}

impl Gpu for Cuda {
    fn device(&self) -> &Device {
        &self.device
    }

    fn cache_bytes(&self) -> usize {
        self.cache_bytes
    }

    fn load(&mut self, assembly: &Assembly, sizes: &[usize]) -> Result<Resources, JobError> {
        let Assembly {
            threads, shared_bytes, ..
        } = *assembly;
        let function = jit(assembly, self.capability)?;
        check_parameters(function, sizes)?;
        let attribute = |name| {
            // SAFETY: the function's module is never unloaded.
            let value = unsafe { result::function::get_function_attribute(function, name) };
            value
                .map(|value| value as u32)
                .map_err(failed("reading the kernel's attributes"))
        };

        let max_threads = attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        if !(1..=max_threads).contains(&threads) {
            let message = format!("the kernel can be launched with 1 to {max_threads} threads, not {threads}");
            return Err(JobError::new(ErrorKind::Launch, message));
        }
        let all_shared =
            shared_bytes.saturating_add(attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        if all_shared > self.max_shared_bytes {
            let most = self.max_shared_bytes;
            let message = format!("the kernel needs {all_shared} bytes of shared memory, and this GPU gives {most}");
            return Err(JobError::new(ErrorKind::Launch, message));
        }
        // Past 48 KiB, a kernel gets dynamic shared memory only by asking.
        let ask = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: as above.
        let blocks = unsafe {
            result::function::set_function_attribute(function, ask, shared_bytes as i32)
                .map_err(failed("reserving shared memory"))?;
            result::occupancy::max_active_block_per_multiprocessor(function, threads as i32, shared_bytes as usize)
                .map_err(failed("computing occupancy"))? as u32
        };

        self.kernel = Some(Kernel {
            function,
            threads,
            shared_bytes,
        });
        Ok(Resources {
            threads,
            registers: attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            spill_bytes: attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            shared_bytes: all_shared,
            blocks_per_multiprocessor: blocks,
            occupancy: f64::from(blocks * threads.next_multiple_of(32)) / f64::from(self.threads_per_multiprocessor),
        })
    }

    fn disassemble(&self, assembly: &Assembly) -> Result<String, String> {
        sass::disassemble(&family::fit(&assembly.asm, self.capability)?)
    }

    fn allocate(&mut self, bytes: usize) -> Result<Address, JobError> {
        // SAFETY: the memory is only ever handled by its address.
        unsafe { result::malloc_sync(bytes) }.map_err(failed("allocating memory"))
    }

    fn upload(&mut self, to: Address, bytes: &[u8]) -> Result<(), JobError> {
        // SAFETY: the driver has read `bytes` when the call returns, and itself checks the device's range.
        unsafe { result::memcpy_htod_sync(to, bytes) }.map_err(failed("copying to the GPU"))
    }

    fn download(&mut self, from: Address, bytes: &mut [u8]) -> Result<(), JobError> {
        // SAFETY: the driver has filled `bytes` when the call returns, and any bits are valid bytes.
        unsafe { result::memcpy_dtoh_sync(bytes, from) }.map_err(failed("copying from the GPU"))
    }

    fn copy(&mut self, to: Address, from: Address, bytes: usize) -> Result<(), JobError> {
        // SAFETY: no host memory is involved.
        unsafe { result::memcpy_dtod_async(to, from, bytes, STREAM) }.map_err(failed("copying on the GPU"))
    }

    fn fill(&mut self, to: Address, value: u8, bytes: usize) -> Result<(), JobError> {
        // SAFETY: no host memory is involved.
        unsafe { result::memset_d8_async(to, value, bytes, STREAM) }.map_err(failed("filling memory"))
    }

    fn encode(&self, map: &TensorMap, base: Address) -> Result<EncodedMap, JobError> {
        tensor_map::encode(map, base)
    }

    fn launch(&mut self, grid: [u32; 3], args: &[KernelArg]) -> Result<(), JobError> {
        let Kernel {
            function,
            threads,
            shared_bytes,
        } = self.kernel.expect("a kernel is loaded before it is launched");
        let mut pointers = arguments::pointers(args);
        // SAFETY: the driver copies each argument before it returns, and `load` has checked their number and sizes.
        unsafe {
            result::launch_kernel(
                function,
                grid.into(),
                (threads, 1, 1),
                shared_bytes,
                STREAM,
                &mut pointers,
            )
        }
        .map_err(failed("launching the kernel"))
    }

    fn record(&mut self, event: usize) -> Result<(), JobError> {
        while self.events.len() <= event {
            let created = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT);
            self.events.push(created.map_err(failed("creating an event"))?);
        }
        // SAFETY: events are never destroyed.
        unsafe { result::event::record(self.events[event], STREAM) }.map_err(failed("recording an event"))
    }

    fn synchronize(&mut self) -> Result<(), JobError> {
        result::ctx::synchronize()
            .map_err(|error| JobError::new(ErrorKind::Fault, format!("the kernel faulted: {}", explain(error))))
    }

    fn elapsed_us(&self, start: usize, end: usize) -> Result<f64, JobError> {
        // SAFETY: events are never destroyed.
        let milliseconds = unsafe { result::event::elapsed(self.events[start], self.events[end]) };
        Ok(f64::from(milliseconds.map_err(failed("reading an event"))?) * 1000.0)
    }

    fn clock_mhz(&self) -> Option<u32> {
        self.nvml.as_ref()?.clock_mhz()
    }
}

/// Has the driver compile PTX, and finds the entry in it.
fn jit(assembly: &Assembly, capability: u32) -> Result<sys::CUfunction, JobError> {
    let refused = |message: String| JobError::new(ErrorKind::Compile, message);
    let c_string = |text: &str| CString::new(text).map_err(|_| refused("the PTX holds a NUL character".into()));
    let ptx = c_string(&family::fit(&assembly.asm, capability).map_err(refused)?)?;
    let entry = c_string(&assembly.entry)?;

    let mut log = vec![0u8; 16 << 10];
    let mut options = [
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    // An option that is a number is passed in the place of a pointer.
    let mut values = [
        log.as_mut_ptr().cast::<c_void>(),
        ptr::without_provenance_mut(log.len()),
    ];
    let mut module = ptr::null_mut();
    // SAFETY: the text ends in NUL, both arrays have two entries, and the log is as long as it is said to be.
    let status = unsafe {
        sys::cuModuleLoadDataEx(
            &mut module,
            ptx.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
    if let Err(error) = status.result() {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let mut refusal = refused(
            format!("the driver refused the PTX: {}\n{log}", explain(error))
                .trim_end()
                .into(),
        );
        // The log reads "ptxas application ptx input, line 12; error : ...".
        refusal.asm_line = log
            .split_once(", line ")
            .and_then(|(_, rest)| rest.split_once(';')?.0.parse().ok());
        return Err(refusal);
    }
    // SAFETY: the module was just loaded.
    unsafe { result::module::get_function(module, entry) }.map_err(|error| match error.0 {
        CUresult::CUDA_ERROR_NOT_FOUND => refused(format!("the PTX has no entry named `{}`", assembly.entry)),
        _ => failed("finding the kernel")(error),
    })
}

fn check_parameters(function: sys::CUfunction, sizes: &[usize]) -> Result<(), JobError> {
    if devices::driver_version() < PARAM_INFO_VERSION {
        return Ok(());
    }
    let declared: Vec<usize> = (0..)
        .map_while(|index| {
            let mut offset = 0;
            let mut size = 0;
            // SAFETY: the function is loaded. An index past its last parameter is answered with an error.
            unsafe { sys::cuFuncGetParamInfo(function, index, &mut offset, &mut size) }
                .result()
                .ok()
                .map(|()| size)
        })
        .collect();
    arguments::check_sizes(&declared, sizes)
}

fn failed(doing: &'static str) -> impl Fn(DriverError) -> JobError {
    move |error| JobError::new(ErrorKind::Device, format!("{doing} failed: {}", explain(error)))
}

/// The driver's own words for an error, and its name.
fn explain(error: DriverError) -> String {
    match (error.error_string(), error.error_name()) {
        (Ok(text), Ok(name)) => format!("{} ({})", text.to_string_lossy(), name.to_string_lossy()),
        _ => format!("CUDA error {}", error.0 as u32),
    }
}
