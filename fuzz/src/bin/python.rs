//! Triton Python to IR. The line of settings is a `source.json`; where that is spoilt, the arguments are guessed.

#![no_main]

use tilescope_core::{Options, python_kernels, python_to_ir};
use tilescope_fuzz::check_diagnostics;

tilescope_fuzz::target!(check);

fn check(settings: &str, source: &str) -> bool {
    let mut options = Options::default();
    match serde_json::from_str(settings) {
        Ok(specialization) => options.python.specialization = specialization,
        Err(_) => drop(python_kernels(source, &options)),
    }
    let Err(errors) = python_to_ir(source, &options) else {
        return true;
    };
    assert!(!errors.is_empty(), "neither IR nor an error");
    check_diagnostics(source, &errors);
    false
}
