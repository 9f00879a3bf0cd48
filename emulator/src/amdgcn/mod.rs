//! AMDGCN for CDNA 2 to 4 (wave64) and RDNA 3 and 4 (wave32).
//!
//! The text is split up by [`source`], decoded once into [`instruction`]s, searched for [`hazard`]s along every path,
//! and then run a [`wave`] at a time. Whether an instruction can be encoded for the target is the assembler's
//! question; this module answers those that the assembler leaves open.

mod abi;
mod arch;
mod control;
mod decoder;
mod hazard;
mod instruction;
mod matrix;
mod memory;
mod registers;
mod scalar;
mod source;
mod vector;
mod waits;
mod wave;

use crate::machine::{Machine, SharedMemory, Watch, run_grid};
use crate::{Fault, FaultKind, Launch};

pub(crate) fn run(assembly: &str, launch: &Launch, machine: &mut Machine, watch: Watch) -> Result<(), Fault> {
    let source = source::Source::parse(assembly)?;
    let kernel = abi::Kernel::read(&source)?;
    let code = instruction::decode_all(&source, &kernel)?;
    hazard::check(&source, &kernel, &code)?;

    let dispatch = kernel.dispatch(launch, &mut machine.global)?;
    let lanes = source.arch.lanes() as u32;
    machine.shared = SharedMemory::new(dispatch.shared_bytes, lanes, true);
    let mut waves: Vec<_> = (0..launch.threads.div_ceil(lanes))
        .map(|index| wave::Wave::new(&kernel, &dispatch, &code, index))
        .collect();
    run_grid(launch, machine, &mut waves, lanes, watch)
}

#[cold]
fn malformed(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Syntax, message)
}

#[cold]
fn unsupported(what: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Unsupported, format!("the emulator does not support {what}"))
}
