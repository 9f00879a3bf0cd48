//! Runs a case on the first NVIDIA GPU. The emulator trusts that legal PTX means what it says; this checks the assembler too.
#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{CString, c_void};
use std::path::PathBuf;
use std::{fmt, ptr};

use cudarc::driver::{CudaContext, result, sys};
use tilescope_core::Kernel;
use tilescope_protocol::{self as protocol, Job};
use tilescope_simulate::{Argument, Compiled, Memory};

use crate::assembler::{cubin_for, named_architecture};
use crate::{Case, Failure};

/// What turns PTX into machine code.
#[derive(Clone, Debug)]
pub enum PtxAssembler {
    Driver,
    Ptxas(PathBuf),
}

impl From<&str> for PtxAssembler {
    fn from(name: &str) -> Self {
        if name == "driver" {
            Self::Driver
        } else {
            Self::Ptxas(name.into())
        }
    }
}

impl fmt::Display for PtxAssembler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Driver => f.write_str("the driver"),
            Self::Ptxas(path) => path.display().fmt(f),
        }
    }
}

impl Case {
    /// The buffers after a run on the GPU. After a fault, every later run in the process fails too.
    pub(crate) fn run_on_gpu(&self, kernel: &Kernel, assembler: &PtxAssembler) -> Result<Memory, Failure> {
        let context = CudaContext::new(0).map_err(|error| format!("GPU: {error}"))?;
        // Making the context takes a second, so it is never released.
        std::mem::forget(context.clone());
        let image = match assembler {
            PtxAssembler::Driver => [kernel.asm.text.as_bytes(), b"\0"].concat(),
            PtxAssembler::Ptxas(ptxas) => cubin_for(ptxas, kernel, &architecture(&context, kernel)?)?,
        };
        let job = Job::new(
            protocol::Kernel::Assembly(tilescope_simulate::assembly(kernel)),
            self.launch.clone(),
        );
        let compiled = Compiled::new(&job, None).map_err(|error| error.message)?;
        let mut memory = self.memory(&self.data)?;
        launch(&image, kernel, self.launch.grid, compiled.arguments(), &mut memory)
            .map_err(|error| format!("GPU: {error}"))?;
        Ok(memory)
    }
}

/// PTX for an older target is assembled for the card, as the driver would. Only `sm_90a` and its like must stay.
fn architecture(context: &CudaContext, kernel: &Kernel) -> Result<String, Failure> {
    let named = named_architecture(kernel);
    if named.ends_with('a') {
        return Ok(named.to_owned());
    }
    let (major, minor) = context.compute_capability().map_err(|error| format!("GPU: {error}"))?;
    Ok(format!("sm_{major}{minor}"))
}

fn launch(
    image: &[u8],
    kernel: &Kernel,
    grid: [u32; 3],
    arguments: &[Argument],
    memory: &mut Memory,
) -> Result<(), Box<dyn Error>> {
    let entry = CString::new(kernel.entry.as_str())?;
    // SAFETY: the context is current on this thread. The image is a cubin or text that ends in NUL. The driver has done
    // with each host buffer when its copy returns, and `arguments` were bound to the kernel's parameters.
    unsafe {
        let module = result::module::load_data(image.as_ptr().cast())?;
        let function = result::module::get_function(module, entry)?;
        let shared_limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        result::function::set_function_attribute(function, shared_limit, kernel.shared_bytes as i32)?;

        let mut addresses = Vec::new();
        for buffer in memory.buffers() {
            // A narrow atomic on the last element touches the whole word round it.
            let address = result::malloc_sync(buffer.bytes.len() + size_of::<u64>())?;
            result::memcpy_htod_sync(address, buffer.bytes)?;
            addresses.push(address);
        }
        let bits = |argument: &Argument| match *argument {
            Argument::Pointer { buffer, byte_offset } => addresses[buffer] + byte_offset,
            Argument::Scalar { bits, .. } => bits,
            Argument::TensorMap(_) | Argument::Scratch { .. } => unreachable!("only Triton's assembly takes these"),
        };
        let mut values: Vec<u64> = arguments.iter().map(bits).collect();
        let mut pointers: Vec<*mut c_void> = values.iter_mut().map(|value| ptr::from_mut(value).cast()).collect();
        let threads = (kernel.threads, 1, 1);
        result::launch_kernel(
            function,
            grid.into(),
            threads,
            kernel.shared_bytes,
            ptr::null_mut(),
            &mut pointers,
        )?;
        result::ctx::synchronize()?;

        for (bytes, address) in memory.contents_mut().zip(addresses) {
            result::memcpy_dtoh_sync(bytes, address)?;
            result::free_sync(address)?;
        }
        Ok(result::module::unload(module)?)
    }
}
