//! Running a compiled job in the emulator.

use std::ops::ControlFlow;

use tilescope_core::Span;
use tilescope_emulator::{Fault, FaultKind, Report, TensorElement};
use tilescope_protocol::{Assembly, DType, Device, ErrorKind, JobError, Padding, RunReport, Traffic};

use super::Compiled;
use crate::memory::reserve;
use crate::source::Source;
use crate::watch::Watch;
use crate::{Argument, Memory, TensorMap, interpreted};

/// After this many steps, the interpreter is asked whether the launch can end. The emulator tells that a loop spins
/// only if all its registers repeat, and the interpreter also sees through a count of the tries.
const STEPS_BEFORE_SUSPECTING_A_SPIN: u64 = 1 << 21;
/// What faults call the buffer that the emulator gets after the launch's own.
const SCRATCH: &str = "Triton's global scratch";

impl<'a> Compiled<'a> {
    pub(crate) fn emulate(&self, watch: &mut Watch) -> Result<RunReport, JobError> {
        let before = self.memory()?;
        let mut after = before.try_clone()?;
        let outcome = self.run_emulator(&before, &mut after, watch)?;
        let mut report = self.report_watched(Device::emulator(), &before, after, watch);
        watch.verdict()?;

        report.printed = outcome.output.lines().map(String::from).collect();
        report
            .warnings
            .extend(outcome.warnings.iter().map(|warning| self.locate(warning)));
        let traffic = outcome.lines.iter().map(|counts| Traffic {
            asm_line: counts.line,
            line: self.place(counts.line).map(|(source, span)| source.line(span)),
            sectors: counts.sectors,
            ideal_sectors: counts.ideal_sectors,
            shared_passes: counts.shared_passes,
            bank_conflicts: counts.bank_conflicts,
        });
        report.traffic = traffic.collect();
        Ok(report)
    }

    /// Adds to `buffers` the scratch that the kernel takes.
    fn emulator_launch(&self, buffers: &mut Vec<Vec<u8>>) -> Result<tilescope_emulator::Launch, JobError> {
        let mut arguments = Vec::new();
        for argument in &self.arguments {
            arguments.push(match *argument {
                Argument::Pointer { buffer, byte_offset } => tilescope_emulator::Argument::Buffer {
                    index: buffer,
                    offset: byte_offset,
                },
                Argument::Scalar { bits, .. } => tilescope_emulator::Argument::Bits(bits),
                Argument::TensorMap(ref map) => {
                    tilescope_emulator::Argument::TensorMap(tensor_map(map).map_err(|fault| self.locate(&fault))?)
                }
                Argument::Scratch { bytes } => {
                    let mut scratch = reserve(SCRATCH, bytes)?;
                    scratch.resize(bytes as usize, 0);
                    buffers.push(scratch);
                    tilescope_emulator::Argument::Buffer {
                        index: buffers.len() - 1,
                        offset: 0,
                    }
                }
            });
        }
        let Assembly {
            threads, shared_bytes, ..
        } = self.assembly;
        Ok(tilescope_emulator::Launch::new(
            self.job.launch.grid,
            threads,
            shared_bytes,
            arguments,
        ))
    }

    fn run_emulator(&self, before: &Memory, after: &mut Memory, watch: &mut Watch) -> Result<Report, JobError> {
        let launch = self.emulator_launch(&mut after.contents)?;
        // An edit may end where its source would not.
        let mut unasked = self.origin.as_ref().filter(|_| self.job.edited_asm.is_none());
        let mut endless = None;
        let mut steps = 0;
        let outcome = tilescope_emulator::run_with(&self.assembly.asm, &launch, &mut after.contents, &mut |progress| {
            steps = progress.steps;
            if let Some(origin) = unasked.take_if(|_| steps >= STEPS_BEFORE_SUSPECTING_A_SPIN) {
                endless = interpreted::endless_loop(&origin.source, &self.job.launch, before);
            }
            if endless.is_some() {
                ControlFlow::Break(())
            } else {
                watch.tell(progress.programs_ended)
            }
        });
        after.contents.truncate(before.contents.len());
        watch.verdict()?;
        outcome.map_err(|fault| match endless {
            Some(error) => error,
            None if steps >= launch.step_budget => self.locate(&fault).with_advice(watch.progress),
            None => self.with_cause(self.locate(&fault), before),
        })
    }

    /// Where in the source a line of the assembly came from.
    fn place(&self, asm_line: u32) -> Option<(&Source<'a>, Span)> {
        let origin = self.origin.as_ref()?;
        Some((&origin.source, (*origin.spans.get(asm_line.checked_sub(1)? as usize)?)?))
    }

    fn locate(&self, fault: &Fault) -> JobError {
        let kind = match fault.kind {
            FaultKind::Syntax | FaultKind::Unsupported => ErrorKind::Compile,
            FaultKind::Launch => ErrorKind::Launch,
            FaultKind::StepBudget => ErrorKind::Limit,
            _ => ErrorKind::Fault,
        };
        // The line goes in a field of its own.
        let mut unplaced = fault.clone();
        unplaced.line = None;
        let mut error = JobError::new(kind, format!("{}: {unplaced}", fault.kind.code()));
        error.asm_line = fault.line;
        // The emulator knows buffers only by number.
        if let Some(index) = fault.buffer {
            error.message += &match self.job.launch.buffers.keys().nth(index) {
                Some(name) => format!("; buffer {index} is `{name}`"),
                None if self.job.scratch_bytes() > 0 => format!("; buffer {index} is {SCRATCH}"),
                None => String::new(),
            };
        }
        match fault.line.and_then(|line| self.place(line)) {
            Some((source, span)) => source.error_at(span, error),
            None => error,
        }
    }
}

/// The emulator lists the innermost dimension first, and leaves out its stride.
fn tensor_map(map: &TensorMap) -> Result<tilescope_emulator::TensorMap, Fault> {
    let element = match map.element {
        DType::U8 => TensorElement::U8,
        DType::U16 => TensorElement::U16,
        DType::U32 => TensorElement::U32,
        DType::I32 => TensorElement::I32,
        DType::U64 => TensorElement::U64,
        DType::I64 => TensorElement::I64,
        DType::F16 => TensorElement::F16,
        DType::Bf16 => TensorElement::BF16,
        DType::F32 => TensorElement::F32,
        DType::F64 => TensorElement::F64,
        other => unreachable!("no tensor map is made of {other}"),
    };
    let shape: Vec<u32> = map.shape.iter().rev().map(|&size| size as u32).collect();
    let strides: Vec<u64> = map.stride_bytes.iter().rev().skip(1).copied().collect();
    let box_shape: Vec<u32> = map.box_shape.iter().rev().copied().collect();
    let mut encoded =
        tilescope_emulator::TensorMap::new(map.buffer, map.byte_offset, element, &shape, &strides, &box_shape)?;
    encoded.swizzle_bytes = map.swizzle_bytes;
    encoded.fill_nan = map.padding == Padding::Nan;
    Ok(encoded)
}
