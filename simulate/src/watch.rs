//! Lets whoever has a clock follow a simulator's run, and end it.

use std::ops::ControlFlow;

use tilescope_protocol::{JobError, Launch, Progress};

/// Called every few milliseconds. An error ends the run, and is its result.
pub type Watcher<'a> = &'a mut dyn FnMut(Progress) -> Result<(), JobError>;

pub(crate) struct Watch<'a> {
    watcher: Option<Watcher<'a>>,
    pub(crate) progress: Progress,
    stopped: Option<JobError>,
}

impl<'a> Watch<'a> {
    pub(crate) fn new(launch: &Launch, watcher: Option<Watcher<'a>>) -> Self {
        let progress = Progress {
            programs_ended: 0,
            programs: launch.programs(),
            checking: false,
        };
        Self {
            watcher,
            progress,
            stopped: None,
        }
    }

    pub(crate) fn tell(&mut self, programs_ended: u64) -> ControlFlow<()> {
        self.progress.programs_ended = programs_ended;
        self.stopped = self.watcher.as_mut().and_then(|watcher| watcher(self.progress).err());
        if self.stopped.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// The watcher's error, if it ended the run. It takes the place of the fault with which the simulator stopped.
    pub(crate) fn verdict(&mut self) -> Result<(), JobError> {
        self.stopped.take().map_or(Ok(()), Err)
    }
}
