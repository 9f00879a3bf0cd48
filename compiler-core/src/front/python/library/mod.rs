//! `triton.language` and the other modules that are built in, as the text of one Python module.

pub(super) mod gluon;

use super::evaluate::dtype::Dtype;

pub(super) const LIBRARY: &str = concat!(
    include_str!("shapes.py"),
    include_str!("memory.py"),
    include_str!("arithmetic.py"),
    include_str!("reductions.py"),
    include_str!("philox.py"),
    include_str!("control.py"),
    include_str!("libdevice.py"),
    include_str!("rounding.py"),
    include_str!("host.py"),
    include_str!("tensors.py"),
    include_str!("inductor.py"),
);

/// The library's functions that Triton has in other modules than `triton.language`, or only as methods.
#[rustfmt::skip]
const ELSEWHERE: [&str; 22] = [
    "aggregate_replace", "cuda_capability_geq", "current_target", "enter_scope", "exit_scope", "gdc_launch_dependents",
    "gdc_wait", "get_int_dtype", "globaltimer", "is_cuda", "is_hip", "is_hip_cdna3", "is_hip_cdna4", "is_hip_gfx1250",
    "item", "logical_and", "logical_or", "next_power_of_2", "num_threads", "num_warps", "scope", "smid",
];

/// The public functions of a module's text, each with its parameters.
fn definitions(module: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    module.split("\ndef ").skip(1).filter_map(|text| {
        let (name, parameters) = text.split_once("):\n")?.0.split_once('(')?;
        let parameters = parameters
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .trim_end_matches(',')
            .to_owned();
        name.starts_with(char::is_lowercase).then_some((name, parameters))
    })
}

/// The functions of `triton.language`, each with its parameters, and then its types.
pub fn python_names() -> impl Iterator<Item = (&'static str, Option<String>)> {
    let functions = definitions(LIBRARY)
        .filter(|(name, _)| !ELSEWHERE.contains(name))
        .map(|(name, parameters)| (name, Some(parameters)));
    functions.chain(Dtype::all_names().chain(["constexpr"]).map(|name| (name, None)))
}
