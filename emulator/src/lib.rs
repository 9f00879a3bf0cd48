//! A strict emulator of PTX and AMDGCN text.
//!
//! [`run`] executes a kernel and stops at the first thing that hardware would let pass only by luck: a missing wait
//! or barrier, a race, a stray access. It exists to catch the compiler out, so it must not know the compiler: it
//! shares no layout table, lowering or float code with it, and knows nothing of source lines, files or clocks.

mod amdgcn;
mod fault;
mod float;
mod launch;
mod machine;
mod ptx;
mod report;
mod tensor_map;

use std::ops::ControlFlow;

pub use fault::{Fault, FaultKind};
pub use launch::{Argument, Launch};
pub use report::{LineStatistics, Progress, Report};
pub use tensor_map::{TensorElement, TensorMap};

/// Runs the kernel in `assembly`, whose vendor and target are read from the text.
///
/// `buffers` are updated in place. After a fault they hold what had been written until then.
pub fn run(assembly: &str, launch: &Launch, buffers: &mut [Vec<u8>]) -> Result<Report, Fault> {
    run_with(assembly, launch, buffers, &mut |_| ControlFlow::Continue(()))
}

/// As [`run`], but tells `watch` every few milliseconds how far the launch has got. If it breaks, the run ends with a
/// [`FaultKind::StepBudget`].
pub fn run_with(
    assembly: &str,
    launch: &Launch,
    buffers: &mut [Vec<u8>],
    watch: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<Report, Fault> {
    let has_directive = |name| assembly.lines().any(|line| line.trim_start().starts_with(name));
    let execute = if has_directive(".version") {
        ptx::run
    } else if has_directive(".amdgcn_target") {
        if launch
            .arguments
            .iter()
            .any(|argument| matches!(argument, Argument::TensorMap(_)))
        {
            return Err(Fault::new(FaultKind::Launch, "only a PTX kernel can take a tensor map"));
        }
        amdgcn::run
    } else {
        let message = "this is neither PTX (no `.version` line) nor AMDGCN (no `.amdgcn_target` line)";
        return Err(Fault::new(FaultKind::Syntax, message).at_line(1));
    };
    launch.validate(buffers)?;
    let mut machine = machine::Machine::new(launch, buffers, assembly.lines().count());
    let outcome = execute(assembly, launch, &mut machine, watch);
    let report = machine.finish(buffers);
    match outcome {
        Ok(()) => Ok(report),
        Err(fault) => Err(fault.with_output(report.output)),
    }
}
