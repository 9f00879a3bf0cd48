//! Tests that hold the compiler, the interpreter and the emulator to each other, and to outputs recorded on a GPU.
//!
//! It must not know how any of them works inside: it has only their public interfaces. The tests in `tests/` take a
//! share of each suite, and the binary runs any part of them.

mod assembler;
mod case;
mod check;
mod compare;
mod gluon;
mod gpu;
mod random;
mod suites;
mod triton;
mod ttgir;

pub use assembler::{Assemblers, cubin};
pub use case::{Case, Record, Tolerance};
pub use check::{Check, Tally, run_all};
pub use compare::values;
pub use gluon::{GluonCase, gluon_cases};
pub use gpu::PtxAssembler;
pub use random::{random_case, shrink};
pub use suites::{bench, corpus, hopper, other_spellings};
pub use triton::{TritonKernel, compile_with_triton};
pub use ttgir::as_ttgir;

use std::path::PathBuf;

/// Why a case failed, in one line.
pub type Failure = String;

/// The path in an environment variable. Says that something is skipped if it is unset.
pub fn path_from_environment(variable: &str, skipped: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        eprintln!("skipped: {skipped}, because {variable} is unset");
    }
    path
}

/// A path within the repository.
pub fn repository_path(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", path].iter().collect()
}
