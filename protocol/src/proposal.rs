//! A launch that Tilescope made up, with what it rests on.

use serde::{Deserialize, Serialize};

use crate::{ErrorKind, JobError, Launch, RunReport};

/// A launch for a kernel that came without one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub launch: Launch,
    /// Sentences that say where the sizes came from, and which masks they test.
    pub notes: Vec<String>,
    /// Sentences that say what could not be inferred, and was guessed.
    pub doubts: Vec<String>,
}

impl Proposal {
    /// The result of running this launch, in which each fault says that the launch was proposed.
    ///
    /// Where a guess went into the launch, a fault is not laid on the kernel: its kind becomes [`ErrorKind::Launch`].
    pub fn qualify(&self, mut result: Result<RunReport, JobError>) -> Result<RunReport, JobError> {
        match &mut result {
            Ok(report) => report
                .warnings
                .iter_mut()
                .for_each(|warning| self.qualify_fault(warning)),
            Err(error) => self.qualify_fault(error),
        }
        result
    }

    fn qualify_fault(&self, error: &mut JobError) {
        if error.kind != ErrorKind::Fault {
            return;
        }
        if self.doubts.is_empty() {
            error.message += ". The launch was proposed; if your own sizes or data differ, run with them";
        } else {
            error.kind = ErrorKind::Launch;
            error.message = format!(
                "the proposed launch rests on a guess, so it may be the launch that is wrong and not the kernel: {}. {}",
                error.message,
                self.doubts.join(" ")
            );
        }
    }
}
