//! What we say of Triton, held to what Triton 3.9 was seen to do.

mod builds;
mod dots;
mod warnings;

use tilescope_core::{Constant, Diagnostic, Language, Options, Target};

/// For a Python file.
fn options(target: Target, num_warps: Option<u32>, num_stages: Option<u32>) -> Options {
    let mut options = Options::default();
    options.language = Language::Python;
    options.target = Some(target);
    options.num_warps = num_warps;
    options.num_stages = num_stages;
    options
}

fn specialise(options: &mut Options, pointers: &[&str], element: &str, constants: &[(&str, i64)]) {
    let form = &mut options.python.specialization;
    form.signature
        .extend(pointers.iter().map(|name| (name.to_string(), format!("*{element}"))));
    form.constants.extend(
        constants
            .iter()
            .map(|&(name, value)| (name.to_string(), Constant::Int(value))),
    );
}

fn with_code<'a>(diagnostics: &'a [Diagnostic], code: &str) -> Vec<&'a Diagnostic> {
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.code == code)
        .collect()
}
