//! `tilescope compare`.

use std::path::PathBuf;

use tilescope_protocol::Job;

use crate::case::{self, Recording};
use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{launch, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recording that has its tensors
    recording: PathBuf,
    /// A safetensors file with buffers after the launch, as `run --save` writes it
    outputs: PathBuf,
}

pub(crate) fn compare(args: &Args) -> Outcome {
    let recording = Recording::read(&args.recording)?
        .filter(|recording| recording.has_tensors)
        .ok_or_else(|| Failure::in_file(&args.recording, "it is not a recording that has its tensors"))?;
    let launch_file = args.recording.join("launch.json");
    let launch = launch::read(&launch_file)?;
    let input = Input::load(&args.recording, &Flags::default(), Some(&launch))?;
    let mut job = Job::new(tilescope_simulate::kernel(&input.text, &input.options), launch);
    job.options = input.job_options();
    job.data = launch::read_data(&job.launch, &launch_file)?;

    let got = case::read_outputs(&args.outputs, &job.launch, "")?;
    let wanted = recording.outputs(&job.launch)?;
    let check = tilescope_simulate::compare_outputs(&job, &got, &wanted, "the recorded ones")
        .map_err(|error| Failure::Error(error.to_string()))?;
    output::print_line(&check.message)?;
    Failure::unless(check.agrees != Some(false))
}
