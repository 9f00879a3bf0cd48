//! One job on a GPU: launch once for the results, then many times for the timing.

use tilescope_protocol::{Job, JobError, RunReport};
use tilescope_simulate::{Argument, Compiled};

use super::Gpu;
use super::buffers::DeviceBuffers;
use super::placements;
use super::timing::{Bench, Restore};

/// `results_in` is called between the launch whose results are reported and those that are timed.
pub(crate) fn run(gpu: &mut dyn Gpu, job: &Job, results_in: impl FnOnce()) -> Result<RunReport, JobError> {
    let compiled = Compiled::new(job, gpu.device().target.as_deref())?;
    let sizes: Vec<_> = compiled.arguments().iter().map(Argument::size).collect();
    let resources = gpu.load(compiled.assembly(), &sizes)?;

    let before = compiled.memory()?;
    let buffers = DeviceBuffers::upload(gpu, &before, compiled.arguments())?;
    let args = buffers.kernel_args(gpu, compiled.arguments())?;
    gpu.launch(job.launch.grid, &args)?;
    gpu.synchronize().map_err(|fault| compiled.with_cause(fault, &before))?;
    results_in();
    let after = buffers.download(gpu, &before)?;

    let mut timing = None;
    if job.time {
        // Putting back what the kernel changes and reads gives every sample the same work. Copying more would give the
        // GPU a rest between samples, and so a higher clock at its power limit.
        let mut restores = Vec::new();
        let mut inputs = Vec::new();
        let read = before
            .buffers()
            .zip(after.buffers())
            .enumerate()
            .filter(|&(number, _)| compiled.may_read(number));
        for (number, (before, after)) in read {
            if before.bytes == after.bytes {
                inputs.push((number, before.bytes.len()));
            } else {
                restores.push(Restore::new(gpu, before.name, buffers.addresses[number], before.bytes)?);
            }
        }
        let placements = placements::vary(gpu, &buffers, inputs)?;
        let args = placements
            .iter()
            .map(|buffers| buffers.kernel_args(gpu, compiled.arguments()))
            .collect::<Result<_, _>>()?;
        timing = Some(Bench::new(gpu, job.launch.grid, args, restores)?.measure()?);
    }

    let mut report = compiled.report(gpu.device().clone(), &before, after);
    report.timing = timing;
    report.resources = Some(resources);
    if job.disassemble {
        match gpu.disassemble(compiled.assembly()) {
            Ok(text) => report.disassembly = Some(text),
            Err(reason) => report.notes.push(format!("no disassembly: {reason}")),
        }
    }
    Ok(report)
}
