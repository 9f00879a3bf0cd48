//! Results go to standard output, and everything said about them to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::render;

/// A reader that has seen enough, as `head` does, is no error.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Error(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn print_line(line: impl Display) -> Outcome {
    print(format!("{line}\n"))
}

pub(crate) fn print_json(value: &impl Serialize) -> Outcome {
    print_line(serde_json::to_string(value).map_err(io::Error::from)?)
}

/// Colours are dropped unless standard error is a terminal and `NO_COLOR` is unset.
pub(crate) fn say(text: impl Display) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Says what went wrong, unless the command already has.
pub(crate) fn say_failure(failure: &Failure) {
    if let Failure::Error(message) | Failure::Usage(message) = failure {
        say(render::error(message));
    }
}
