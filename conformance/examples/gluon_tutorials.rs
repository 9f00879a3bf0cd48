//! Checks the kernels of Triton's Gluon tutorials 1 to 8 against Triton's own IR for them.
//!
//!     gluon_tutorials FOLDER [FILTER]

use std::{error::Error, path::PathBuf, process::ExitCode};

use tilescope_conformance::gluon_cases;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let folder = PathBuf::from(
        arguments
            .next()
            .ok_or("give the folder python/tutorials/gluon of Triton 3.7")?,
    );
    let filter = arguments.next().unwrap_or_default();
    if !folder.join("01-intro.py").is_file() {
        eprintln!(
            "skipped: Triton's Gluon tutorials, because they are not in {}",
            folder.display()
        );
        return Ok(ExitCode::FAILURE);
    }
    let mut cases = gluon_cases("tutorials", &folder)?;
    cases.retain(|case| case.name.contains(&filter));
    let mut passed = 0;
    for case in &cases {
        match case.check() {
            Ok(()) => passed += 1,
            Err(failure) => println!("{}: {failure}", case.name),
        }
    }
    println!("{passed} of {} passed", cases.len());
    Ok(if passed > 0 && passed == cases.len() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
