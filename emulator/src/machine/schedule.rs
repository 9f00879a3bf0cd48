//! Runs programs one after another, and the warps of a program in turns, each until it has to wait.

use std::hash::DefaultHasher;
use std::ops::ControlFlow;

use super::barriers::Barriers;
use super::spin::{SpinDetector, StallDetector};
use super::{Arrival, Machine, Obstacle, deadlock};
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
    /// It executed a barrier for the whole program, and will resume after it.
    Barrier {
        line: u32,
    },
    /// It has arrived at one of the machine's barriers, and will resume once that lets it go.
    Arrived {
        line: u32,
    },
    /// It tried something that another warp must first make possible. It may try again.
    Waiting {
        line: u32,
    },
    Exited,
}

impl Stop {
    pub(super) fn line(self) -> Option<u32> {
        match self {
            Self::Paused { line } | Self::Barrier { line } | Self::Arrived { line } | Self::Waiting { line } => {
                Some(line)
            }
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

    /// Why it last stopped with [`Stop::Waiting`].
    fn obstacle(&self) -> Option<Obstacle> {
        None
    }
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
        scheduler.machine.barriers = Barriers::new(warps.len() as u32);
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
        let mut stops = vec![Stop::Paused { line: 0 }; warps.len()];
        let mut spin_detector = SpinDetector::new(self.machine);
        let mut stall_detector = StallDetector::default();
        let is_waiting = |stop: &Stop| matches!(stop, Stop::Waiting { .. });
        loop {
            for (index, (warp, stop)) in warps.iter_mut().zip(&mut stops).enumerate() {
                if self.can_run(index, *stop) {
                    *stop = self
                        .take_turn(warp, index as u8)
                        .map_err(|fault| fault.in_thread(index as u32 * self.lanes))?;
                }
            }
            let paused = stops.iter().find(|stop| matches!(stop, Stop::Paused { .. }));
            let Some(line) = paused.into_iter().chain(&stops).find_map(|stop| stop.line()) else {
                return Ok(());
            };
            let is_busy = (0..stops.len()).any(|index| self.can_run(index, stops[index]) && !is_waiting(&stops[index]));
            let any_waits = stops.iter().any(is_waiting);
            let is_stalled = !is_busy && (!any_waits || stall_detector.is_stalled(self.machine, warps, &stops));
            let is_spinning = spin_detector.is_spinning(self.machine, warps, &stops);
            if is_stalled || is_spinning && any_waits && paused.is_none() {
                return Err(deadlock::explain(self.machine, warps, &stops, self.lanes));
            }
            if is_spinning {
                let message = "this loop never ends: the program is back in an earlier state, and memory has not \
                               changed since. Programs run one after another here, so one that waits for a later one \
                               never ends";
                return Err(Fault::new(FaultKind::StepBudget, message).at_line(line));
            }
        }
    }

    fn can_run(&self, index: usize, stop: Stop) -> bool {
        stop != Stop::Exited && self.machine.barriers.holding(index).is_none()
    }

    fn take_turn(&mut self, warp: &mut impl Warp, index: u8) -> Result<Stop, Fault> {
        let budget = self.budget;
        let granted = budget.saturating_sub(self.machine.steps).min(TURN_STEPS.into()) as u32;
        let mut left = granted;
        let stop = warp.resume(self.machine, &mut left)?;
        self.machine.steps += u64::from(granted - left);
        if let Stop::Barrier { line } = stop {
            let arrival = Arrival {
                barrier: 0,
                warps: None,
                warp: index,
                waits: true,
                line,
            };
            self.machine.barriers.arrive(arrival, &mut self.machine.shared.order)?;
        }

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
