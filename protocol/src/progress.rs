//! How far a simulator has got with a launch, and what to do about one that is too long for it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{ErrorKind, JobError};

/// How far the interpreter or the emulator has got. Both run a grid's programs one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Progress {
    pub programs_ended: u64,
    pub programs: u64,
    /// Whether the launch itself is over, and the interpreter is repeating it for a check.
    pub checking: bool,
}

impl Progress {
    /// How to shrink a launch so that it ends by this point.
    pub fn advice(&self) -> String {
        const SHORTEN: &str = "lower the arguments that set the length of its loops";
        match self.programs_ended {
            _ if self.checking => "To shorten the run, leave out the check or give the launch a smaller grid".into(),
            0 if self.programs == 1 => format!("To shorten the launch, {SHORTEN}, and see that they end"),
            0 => format!("To shorten the launch, give it a grid of [1], {SHORTEN}, and see that they end"),
            ended => format!("To shorten the launch, cut its grid to {ended} or fewer, or {SHORTEN}"),
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.checking { "checked" } else { "done" };
        write!(f, "{} of {} programs {verb}", self.programs_ended, self.programs)
    }
}

impl JobError {
    /// A job that was stopped at its time `limit`. A simulator knows how far it had got.
    pub fn time_limit(limit: Duration, progress: Option<Progress>) -> Self {
        let message = format!("the job was stopped at its time limit of {} s", limit.as_secs_f64());
        match progress {
            Some(progress) => Self::new(ErrorKind::TimeLimit, message).with_advice(progress),
            None => Self::new(
                ErrorKind::TimeLimit,
                message + ". Shrink the launch, or raise --time-limit",
            ),
        }
    }

    /// Adds, to the error that ended a run for its length, how far it had got and how to shrink it.
    pub fn with_advice(mut self, progress: Progress) -> Self {
        self.message += &format!(", with {progress}. {}", progress.advice());
        self
    }
}
