//! Runs programs one after another, and the warps of a program in turns from barrier to barrier.

use super::Machine;
use crate::{Fault, FaultKind, Launch};

/// A warp yields after this many instructions, so one that spins on memory lets the others move.
const TURN_STEPS: u32 = 1 << 14;

/// Why a warp gave up its turn, and at which assembly line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// It used up its steps.
    Paused {
        line: u32,
    },
    /// It executed a barrier, and will resume after it.
    Barrier {
        line: u32,
    },
    Exited,
}

/// A warp, or wave, of one instruction set.
pub(crate) trait Warp {
    /// Resets the warp to the kernel's first instruction, for a new program.
    fn start(&mut self, program: [u32; 3]);

    /// Executes instructions, taking one from `steps` for each, until none is left or the warp cannot go on.
    fn resume(&mut self, machine: &mut Machine, steps: &mut u32) -> Result<Stop, Fault>;
}

/// Runs each program of `launch` on `warps`, which have `lanes` threads each.
pub(crate) fn run_grid(
    launch: &Launch,
    machine: &mut Machine,
    warps: &mut [impl Warp],
    lanes: u32,
) -> Result<(), Fault> {
    for program in launch.program_ids() {
        machine.shared.reset();
        warps.iter_mut().for_each(|warp| warp.start(program));
        run_program(launch.step_budget, machine, warps, lanes).map_err(|fault| fault.in_program(program))?;
    }
    Ok(())
}

fn run_program(budget: u64, machine: &mut Machine, warps: &mut [impl Warp], lanes: u32) -> Result<(), Fault> {
    let runnable = Stop::Paused { line: 0 };
    let mut stops = vec![runnable; warps.len()];
    loop {
        for (index, (warp, stop)) in warps.iter_mut().zip(&mut stops).enumerate() {
            if matches!(stop, Stop::Paused { .. }) {
                *stop = take_turn(budget, machine, warp).map_err(|fault| fault.in_thread(index as u32 * lanes))?;
            }
        }
        if stops.iter().any(|stop| matches!(stop, Stop::Paused { .. })) {
            continue;
        }
        let Some(&Stop::Barrier { line }) = stops.iter().find(|&&stop| stop != Stop::Exited) else { return Ok(()) };
        if let Some(exited) = stops.iter().position(|&stop| stop == Stop::Exited) {
            let message = format!("warp {exited} exited without reaching this barrier");
            return Err(Fault::new(FaultKind::Barrier, message).at_line(line).in_thread(exited as u32 * lanes));
        }
        machine.shared.barrier();
        stops.fill(runnable);
    }
}

fn take_turn(budget: u64, machine: &mut Machine, warp: &mut impl Warp) -> Result<Stop, Fault> {
    let granted = budget.saturating_sub(machine.steps).min(TURN_STEPS.into()) as u32;
    let mut left = granted;
    let stop = warp.resume(machine, &mut left)?;
    machine.steps += u64::from(granted - left);
    match stop {
        Stop::Paused { line } if machine.steps >= budget => {
            Err(Fault::new(FaultKind::StepBudget, format!("still running after {budget} steps")).at_line(line))
        }
        _ => Ok(stop),
    }
}
