//! Prints Triton's modelled build of many kernels, for `conformance/tools/triton_model`.
//!
//! Each line of standard input is JSON with a file's `path` and the `options`. Each line of output is the build, or `null`.

use std::{error::Error, path::PathBuf};

use serde::Deserialize;
use tilescope_core::{Options, triton_build};

#[derive(Deserialize)]
struct Request {
    path: PathBuf,
    options: Options,
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let Request { path, options } = serde_json::from_str(&line?)?;
        let build = triton_build(&std::fs::read_to_string(&path)?, &options).unwrap_or_else(|errors| {
            eprintln!("{}: {}", path.display(), errors[0].message);
            None
        });
        println!("{}", serde_json::to_string(&build)?);
    }
    Ok(())
}
