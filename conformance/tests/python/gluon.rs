//! Our own Gluon kernels, against Triton's front end.

use tilescope_conformance::{gluon_cases, repository_path};

#[test]
fn gluon_kernels_get_tritons_layouts_and_results() {
    let cases =
        gluon_cases("ours", &repository_path("conformance/data/gluon")).unwrap_or_else(|error| panic!("{error}"));
    let failures: Vec<String> = cases
        .iter()
        .filter_map(|case| Some(format!("{}: {}", case.name, case.check().err()?)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
