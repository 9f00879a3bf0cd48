//! PTX, from sm_75 to sm_120.
//!
//! `syntax` reads the text into statements, `decode` turns those into a flat [`kernel::Kernel`] once, and `execute`
//! steps warps through it, one instruction at a time over all 32 lanes. `resources` is what a program's warps share
//! besides memory. `fragment`, `tensor_map` and `tensor_core` know the hardware's layouts and descriptors.

mod decode;
mod execute;
mod fragment;
mod kernel;
mod resources;
mod syntax;
mod tensor_core;
mod tensor_map;
mod types;

use std::cell::RefCell;

use crate::machine::{Machine, SharedMemory, Watch, run_grid};
use crate::{Fault, FaultKind, Launch};

const LANES: usize = 32;

pub(crate) fn run(assembly: &str, launch: &Launch, machine: &mut Machine, watch: Watch) -> Result<(), Fault> {
    let module = syntax::parse(assembly)?;
    let kernel = decode::decode(&module, launch, &mut machine.global)?;
    machine.shared = SharedMemory::new(kernel.shared_bytes, LANES as u32, false);
    let warp_count = launch.threads.div_ceil(LANES as u32);
    let resources = RefCell::new(resources::Resources::default());
    let warps = (0..warp_count).map(|index| execute::Warp::new(&kernel, &resources, launch, index));
    let mut warps = warps.collect::<Result<Vec<_>, _>>()?;
    run_grid(launch, machine, &mut warps, LANES as u32, watch)
}

fn malformed(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Syntax, message)
}

fn unsupported(what: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Unsupported, format!("the emulator does not support {what}"))
}

fn no_clusters(what: &str) -> Fault {
    unsupported(format_args!("clusters of several programs, which `{what}` is for"))
}

fn illegal(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::IllegalInstruction, message)
}
