//! AMDGCN for CDNA 2 to 4 (wave64) and RDNA 3 and 4 (wave32).
//!
//! The text is decoded once, searched for hazards along every path, and then run a wave at a time. Whether an
//! instruction can be encoded for the target is the assembler's question; this module answers those that the assembler
//! leaves open.
//!
//! Each layer uses only those above it, and a test holds them to that:
//!
//! - [`state`]: the targets, and a wave's registers and counters.
//! - [`text`]: statements, the kernel's descriptor, and operands.
//! - [`units`]: what each kind of instruction means.
//! - [`instruction`]: the decoded code.
//! - [`hazard`]: instructions that are too close together.
//! - [`wave`]: the run.

mod hazard;
mod instruction;
mod state;
mod text;
mod units;
mod wave;

use crate::machine::{Machine, SharedMemory, Watch, run_grid};
use crate::{Fault, Launch};

pub(crate) fn run(assembly: &str, launch: &Launch, machine: &mut Machine, watch: Watch) -> Result<(), Fault> {
    let source = text::source::Source::parse(assembly)?;
    let kernel = text::abi::Kernel::read(&source)?;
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
