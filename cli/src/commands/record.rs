//! `tilescope record`.

use std::ffi::OsString;
use std::fs;
use std::path::{self, PathBuf};

use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::python_layer;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder that gets a case for each distinct kernel
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Keep each kernel's tensors from before and after its first launch, so that `run` replays and checks it
    #[arg(long)]
    tensors: bool,
    /// Leave out the tensors of a launch that has more than this
    #[arg(long, value_name = "MIB", default_value_t = 256, requires = "tensors")]
    max_tensors: u32,
    /// A program that uses Triton, and its arguments
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

pub(crate) fn record(args: &Args) -> Outcome {
    fs::create_dir_all(&args.out).map_err(|error| Failure::in_file(&args.out, error))?;
    let arguments = json!({
        "folder": path::absolute(&args.out)?.to_string_lossy(),
        "tensor_mib": args.tensors.then_some(args.max_tensors),
    });
    python_layer::become_command(&args.command, "TILESCOPE_RECORD", &arguments)
}
