//! The vendors' own tools, as judges of whether our assembly is legal.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tilescope_core::{Kernel, Vendor};

use crate::{Failure, path_from_environment};

/// The assemblers to run. The default has none.
#[derive(Default)]
pub struct Assemblers {
    ptxas: Option<PathBuf>,
    llvm: Option<PathBuf>,
}

pub(crate) fn run_tool(command: &mut Command) -> Result<(), Failure> {
    let tool = command
        .get_program()
        .to_string_lossy()
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    let output = command
        .output()
        .map_err(|error| format!("cannot run {tool}: {error}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    match output.status.success() {
        true => Ok(()),
        false => Err(format!(
            "{tool}: {:.300}",
            errors.split_whitespace().collect::<Vec<_>>().join(" ")
        )),
    }
}

/// What `ptxas` makes of the kernel.
pub fn cubin(ptxas: &Path, kernel: &Kernel) -> Result<Vec<u8>, Failure> {
    cubin_for(ptxas, kernel, named_architecture(kernel))
}

/// What the text calls its target, which may be the architecture-specific variant: `sm_90a`.
pub(crate) fn named_architecture(kernel: &Kernel) -> &str {
    let mut lines = kernel.asm.text.lines();
    lines.find_map(|line| line.strip_prefix(".target ")).unwrap_or_default()
}

pub(crate) fn cubin_for(ptxas: &Path, kernel: &Kernel, architecture: &str) -> Result<Vec<u8>, Failure> {
    let folder = saved(kernel)?;
    let output = folder.path().join("kernel.cubin");
    run_tool(
        Command::new(ptxas)
            .args(["--gpu-name", architecture, "-o"])
            .arg(&output)
            .arg(folder.path().join("kernel")),
    )?;
    std::fs::read(output).map_err(|error| error.to_string())
}

/// A temporary folder that holds the assembly as `kernel`.
fn saved(kernel: &Kernel) -> Result<TempDir, Failure> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    std::fs::write(folder.path().join("kernel"), &kernel.asm.text).map_err(|error| error.to_string())?;
    Ok(folder)
}

impl Assemblers {
    pub fn from_environment() -> Self {
        Self {
            ptxas: path_from_environment("TILESCOPE_PTXAS", "assembling PTX"),
            llvm: path_from_environment("TILESCOPE_LLVM_BIN", "assembling AMDGCN"),
        }
    }

    pub fn assemble(&self, kernel: &Kernel) -> Result<(), Failure> {
        let vendor = kernel.target.vendor();
        let Some(path) = (if vendor == Vendor::Nvidia {
            &self.ptxas
        } else {
            &self.llvm
        }) else {
            return Ok(());
        };
        if vendor == Vendor::Nvidia {
            return cubin(path, kernel).map(drop);
        }
        let folder = saved(kernel)?;
        let run = |tool: PathBuf, arguments: &[&str]| run_tool(Command::new(tool).args(arguments).current_dir(&folder));
        let cpu = format!("-mcpu={}", kernel.target);
        run(
            path.join("llvm-mc"),
            &[
                "-triple=amdgcn-amd-amdhsa",
                &cpu,
                "-filetype=obj",
                "kernel",
                "-o",
                "kernel.o",
            ],
        )?;
        run(path.join("ld.lld"), &["-shared", "kernel.o", "-o", "kernel.so"])
    }
}
