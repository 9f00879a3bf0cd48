//! SASS for a kernel. A loaded module does not give its machine code back, so the driver's linker builds it again.

use std::ffi::CString;
use std::io::{self, Write};
use std::process::Command;
use std::{env, ptr, slice};

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUjitInputType};

use super::explain;

pub(super) fn disassemble(ptx: &str) -> Result<String, String> {
    let ptx = CString::new(ptx).map_err(|error| error.to_string())?;
    let cubin = link(&ptx).map_err(|error| format!("the driver did not link the kernel: {}", explain(error)))?;
    let program = env::var_os("TILESCOPE_NVDISASM").unwrap_or_else(|| "nvdisasm".into());
    let run = || {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&cubin)?;
        Command::new(program).arg("--print-code").arg(file.path()).output()
    };
    match run() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(format!(
            "nvdisasm failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("nvdisasm is not on the runner's PATH, nor named by TILESCOPE_NVDISASM".into())
        }
        Err(error) => Err(format!("nvdisasm did not run: {error}")),
    }
}

fn link(ptx: &CString) -> Result<Vec<u8>, DriverError> {
    let text = ptx.as_bytes_with_nul();
    let mut state = ptr::null_mut();
    let mut cubin = ptr::null_mut();
    let mut size = 0;
    let no_options = ptr::null_mut();
    let no_values = ptr::null_mut();
    // SAFETY: the linker only reads the text. The cubin belongs to `state`, which is never destroyed.
    unsafe {
        sys::cuLinkCreate_v2(0, no_options, no_values, &mut state).result()?;
        let kind = CUjitInputType::CU_JIT_INPUT_PTX;
        let data = text.as_ptr().cast_mut().cast();
        sys::cuLinkAddData_v2(
            state,
            kind,
            data,
            text.len(),
            c"kernel".as_ptr(),
            0,
            no_options,
            no_values,
        )
        .result()?;
        sys::cuLinkComplete(state, &mut cubin, &mut size).result()?;
        Ok(slice::from_raw_parts(cubin.cast(), size).to_vec())
    }
}
