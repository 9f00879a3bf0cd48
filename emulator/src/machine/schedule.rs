//! Runs programs one after another, and the warps of a program in turns from barrier to barrier.

use std::hash::DefaultHasher;
use std::ops::ControlFlow;

use super::Machine;
use super::spin::SpinDetector;
use crate::{Fault, FaultKind, Launch, Progress};

/// Hears how far a run has got, and may end it.
pub(crate) type Watch<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// A warp yields after this many instructions, so one that spins on memory lets the others move.
const TURN_STEPS: u32 = 1 << 14;

/// Why a warp gave up its turn, and at which assembly line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

impl Stop {
    fn line(self) -> Option<u32> {
        match self {
            Self::Paused { line } | Self::Barrier { line } => Some(line),
            Self::Exited => None,
        }
    }
}

/// A warp, or wave, of one instruction set.
pub(crate) trait Warp {
    /// Resets the warp to the kernel's first instruction, for a new program.
    fn start(&mut self, program: [u32; 3]);

    /// Hashes all of the warp's own state that its further course depends on.
    fn fingerprint(&self, hasher: &mut DefaultHasher);

    /// Executes instructions, taking one from `steps` for each, until none is left or the warp cannot go on.
    fn resume(&mut self, machine: &mut Machine, steps: &mut u32) -> Result<Stop, Fault>;
}

/// Runs each program of `launch` on `warps`, which have `lanes` threads each.
pub(crate) fn run_grid(
    launch: &Launch,
    machine: &mut Machine,
    warps: &mut [impl Warp],
    lanes: u32,
    watch: Watch,
) -> Result<(), Fault> {
    let mut scheduler = Scheduler {
        machine,
        budget: launch.step_budget,
        lanes,
        programs_ended: 0,
        watch,
    };
    for program in launch.program_ids() {
        scheduler.machine.shared.reset();
        warps.iter_mut().for_each(|warp| warp.start(program));
        scheduler
            .run_program(warps)
            .map_err(|fault| fault.in_program(program))?;
        scheduler.programs_ended += 1;
    }
    Ok(())
}

struct Scheduler<'a> {
    machine: &'a mut Machine,
    budget: u64,
    lanes: u32,
    programs_ended: u64,
    watch: Watch<'a>,
}

impl Scheduler<'_> {
    fn run_program(&mut self, warps: &mut [impl Warp]) -> Result<(), Fault> {
        let runnable = Stop::Paused { line: 0 };
        let mut stops = vec![runnable; warps.len()];
        let mut detector = SpinDetector::new(self.machine);
        loop {
            for (index, (warp, stop)) in warps.iter_mut().zip(&mut stops).enumerate() {
                if matches!(stop, Stop::Paused { .. }) {
                    *stop = self
                        .take_turn(warp)
                        .map_err(|fault| fault.in_thread(index as u32 * self.lanes))?;
                }
            }
            let paused = stops.iter().find(|stop| matches!(stop, Stop::Paused { .. }));
            let Some(line) = paused.into_iter().chain(&stops).find_map(|stop| stop.line()) else {
                return Ok(());
            };
            if detector.is_spinning(self.machine, warps, &stops) {
                let message = "this loop never ends: the program is back in an earlier state, and memory has not \
                               changed since. Programs run one after another here, so one that waits for a later one \
                               never ends";
                return Err(Fault::new(FaultKind::StepBudget, message).at_line(line));
            }
            if paused.is_some() {
                continue;
            }
            if let Some(exited) = stops.iter().position(|&stop| stop == Stop::Exited) {
                let message = format!("warp {exited} exited without reaching this barrier");
                let fault = Fault::new(FaultKind::Barrier, message);
                return Err(fault.at_line(line).in_thread(exited as u32 * self.lanes));
            }
            self.machine.shared.barrier();
            stops.fill(runnable);
        }
    }

    fn take_turn(&mut self, warp: &mut impl Warp) -> Result<Stop, Fault> {
        let budget = self.budget;
        let granted = budget.saturating_sub(self.machine.steps).min(TURN_STEPS.into()) as u32;
        let mut left = granted;
        let stop = warp.resume(self.machine, &mut left)?;
        self.machine.steps += u64::from(granted - left);

        let progress = Progress {
            programs_ended: self.programs_ended,
            steps: self.machine.steps,
        };
        let message = if (self.watch)(progress).is_break() {
            "the run was stopped".to_owned()
        } else if matches!(stop, Stop::Paused { .. }) && progress.steps >= budget {
            format!("still running after {budget} steps")
        } else {
            return Ok(stop);
        };
        Err(Fault {
            line: stop.line(),
            ..Fault::new(FaultKind::StepBudget, message)
        })
    }
}
