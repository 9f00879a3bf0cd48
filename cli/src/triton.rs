//! Triton's real build of a kernel: from an installed Triton, or from a recording.

use std::path::{Path, PathBuf};

use tilescope_bridge::Triton;
use tilescope_protocol::TritonReport;

use crate::case::{self, Recording};
use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{output, render};

#[derive(clap::Args, Clone, Default)]
pub(crate) struct TritonFlags {
    /// A Python that has Triton, which then builds the kernel too [default: the one that the wheel is installed in]
    #[arg(long, value_name = "PYTHON")]
    pub(crate) triton: Option<PathBuf>,
    /// Do not build the kernel with an installed Triton
    #[arg(long, overrides_with = "triton")]
    pub(crate) no_triton: bool,
}

impl TritonFlags {
    pub(crate) fn find(&self) -> Outcome<Option<Triton>> {
        if let Some(python) = &self.triton {
            return Triton::find(python).map(Some).map_err(Failure::Error);
        }
        let beside = (!self.no_triton).then(Triton::python_beside_this_program).flatten();
        let found = beside.map(|python| Triton::find(&python)).transpose();
        Ok(found.unwrap_or_else(|reason| {
            output::say(render::note(&format!("{reason}, so it is not used")));
            None
        }))
    }
}

/// The most direct knowledge of Triton's build of `input`, which was loaded from `path`. If Triton fails, that is said.
pub(crate) fn real_build(path: &Path, input: &Input, flags: &Flags) -> Outcome<Option<TritonReport>> {
    // What really ran beats what another Triton would make of it, unless that one was asked for by name.
    if flags.triton.triton.is_none()
        && let Some(build) = recorded_build(path, input)?
    {
        return Ok(Some(build));
    }
    let Some(triton) = flags.triton.find()? else {
        return Ok(None);
    };
    match triton.build(&input.text, &input.options) {
        Ok(build) => Ok(Some(build.report)),
        Err(reason) => {
            output::say(render::note(&format!("{}: {reason}", input.name)));
            Ok(None)
        }
    }
}

/// Only if `path` is a recording's folder, and no flag has changed what is compiled.
fn recorded_build(path: &Path, input: &Input) -> Outcome<Option<TritonReport>> {
    if case::recording_of(path) != Some(path) {
        return Ok(None);
    }
    let as_recorded = Input::load(path, &Flags::default(), None)?;
    let recording = Recording::read(path)?.filter(|_| as_recorded.options == input.options);
    Ok(recording.and_then(|recording| recording.tritons_build()))
}
