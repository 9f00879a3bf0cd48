//! The modules that are known by their customary names.

/// What `module` has, each function with its parameters.
pub(crate) fn members(module: &str) -> Vec<(&'static str, Option<String>)> {
    match module {
        "tl" | "triton.language" => tilescope_core::python_names().collect(),
        "gl" | "ttgl" => tilescope_core::gluon_names().collect(),
        _ => Vec::new(),
    }
}
