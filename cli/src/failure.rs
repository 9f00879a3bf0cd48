//! How a command fails, and the exit status that each way has.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) enum Failure {
    /// The input has errors or a check failed, and the command has said how.
    Reported,
    Error(String),
    Usage(String),
}

impl Failure {
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Error(format!("{}: {problem}", path.display()))
    }

    /// `Ok` if `passed`, for a command that has already printed what it found.
    pub(crate) fn unless(passed: bool) -> Outcome {
        if passed { Ok(()) } else { Err(Self::Reported) }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(if matches!(self, Self::Usage(_)) { 2 } else { 1 })
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Error(error.to_string())
    }
}
