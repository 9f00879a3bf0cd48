//! PTX, from sm_75 to sm_120.
//!
//! `syntax` reads the text into statements, `decode` turns those into a flat [`kernel::Kernel`] once, and `execute`
//! steps warps through it, one instruction at a time over all 32 lanes.

mod decode;
mod execute;
mod fragment;
mod kernel;
mod syntax;
mod types;

use crate::machine::{Machine, SharedMemory, Watch, run_grid};
use crate::{Fault, FaultKind, Launch};

const LANES: usize = 32;

pub(crate) fn run(assembly: &str, launch: &Launch, machine: &mut Machine, watch: Watch) -> Result<(), Fault> {
    let module = syntax::parse(assembly)?;
    let kernel = decode::decode(&module, launch, &mut machine.global)?;
    machine.shared = SharedMemory::new(kernel.shared_bytes, LANES as u32, false);
    let warps = (0..launch.threads.div_ceil(LANES as u32)).map(|index| execute::Warp::new(&kernel, launch, index));
    let mut warps = warps.collect::<Result<Vec<_>, _>>()?;
    run_grid(launch, machine, &mut warps, LANES as u32, watch)
}

fn malformed(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Syntax, message)
}

fn unsupported(what: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Unsupported, format!("the emulator does not support {what}"))
}
