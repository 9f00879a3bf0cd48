//! `tilescope exec`.

use std::ffi::OsString;
use std::path::{self, PathBuf};

use serde_json::json;

use crate::failure::Outcome;
use crate::python_layer;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Fail on a kernel that Tilescope cannot build, where otherwise Triton's build runs
    #[arg(long)]
    strict: bool,
    /// Run both builds on each kernel's first launch, and save any disagreement as a case in this folder
    #[arg(long, value_name = "DIR")]
    check: Option<PathBuf>,
    /// Use Tilescope's builds on AMD GPUs too, where they have never run
    #[arg(long)]
    amd: bool,
    /// A program that uses Triton, and its arguments
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

pub(crate) fn exec(args: &Args) -> Outcome {
    let check = args.check.as_deref().map(path::absolute).transpose()?;
    let check = check.as_ref().map(|folder| folder.to_string_lossy());
    let arguments = json!({"strict": args.strict, "check": check, "amd": args.amd});
    python_layer::become_command(&args.command, "TILESCOPE_EXEC", &arguments)
}
