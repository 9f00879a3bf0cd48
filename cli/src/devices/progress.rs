//! Following a long run of a simulator: telling how far it has got, and stopping it at its time limit.

use std::time::{Duration, Instant};

use tilescope_protocol::{Job, JobError, Progress, RunReport};
use tilescope_simulate::Simulator;

use crate::{output, render};

/// A run that is shorter than this says nothing.
const FIRST_NOTE: Duration = Duration::from_secs(2);
/// The time between notes doubles until it is this.
const LONGEST_SILENCE: Duration = Duration::from_secs(16);

/// Prints progress as whole lines, which suit a log as well as a terminal.
#[derive(Default)]
pub(super) struct ProgressNotes {
    /// When progress was first heard of.
    start: Option<Instant>,
    /// From then until the last note.
    last_note: Duration,
}

impl ProgressNotes {
    pub(super) fn update(&mut self, progress: Progress) {
        let elapsed = self.start.get_or_insert_with(Instant::now).elapsed();
        if elapsed < self.last_note + self.last_note.clamp(FIRST_NOTE, LONGEST_SILENCE) {
            return;
        }
        let mut note = format!("{progress} after {} s", elapsed.as_secs());
        if self.last_note.is_zero() {
            note += &format!(". {}", progress.advice());
        }
        output::say(render::note(&note));
        self.last_note = elapsed;
    }
}

pub(super) fn simulate(job: &Job, simulator: Simulator) -> Result<RunReport, JobError> {
    let limit = job.time_limit_ms.map_or(Duration::MAX, Duration::from_millis);
    let start = Instant::now();
    let mut notes = ProgressNotes::default();
    tilescope_simulate::run_watched(job, simulator, &mut |progress| {
        if start.elapsed() > limit {
            return Err(JobError::time_limit(limit, Some(progress)));
        }
        notes.update(progress);
        Ok(())
    })
}
