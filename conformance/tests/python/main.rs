//! The Python front end, against the corpus's IR and against Triton's own front end.

mod composed;
mod corpus;
mod gluon;
mod triton;

use std::{ffi::OsStr, process::Command};

use tilescope_conformance::repository_path;
use tilescope_core::{Language, LineIndex, Options, Specialization, Target, python_to_ir};

/// Runs the Python that has Triton, and gives what it prints. `None` where there is no such Python.
fn run_python(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<String> {
    let Some(python) = std::env::var_os("TILESCOPE_PYTHON") else {
        eprintln!("skipped: a check against Triton or its users' packages, because TILESCOPE_PYTHON is unset");
        return None;
    };
    let output = Command::new(python)
        .arg("-B")
        .args(arguments)
        .current_dir(repository_path("conformance"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

fn ask_triton(arguments: &[&str]) -> Option<String> {
    run_python(["tools/triton_frontend.py"].iter().chain(arguments))
}

fn options(specialization: Specialization) -> Options {
    let mut options = Options::default();
    (options.language, options.target) = (Language::Python, Some(Target::Sm90));
    options.python.specialization = specialization;
    options
}

fn to_ir(source: &str, options: &Options) -> Result<String, String> {
    python_to_ir(source, options)
        .map(|listing| listing.text)
        .map_err(|errors| {
            let line = LineIndex::new(source).position(errors[0].span.start).line;
            format!("line {line}: {} {:?}", errors[0].message, errors[0].notes)
        })
}

fn assert_triton_accepts<'a>(kernels: impl Iterator<Item = (&'a str, &'a str)>) {
    let folder = tempfile::tempdir().unwrap();
    let mut arguments = vec!["accept".to_owned()];
    for (name, ir) in kernels {
        let path = folder.path().join(format!("{name}.ttir"));
        std::fs::write(&path, ir).unwrap();
        arguments.push(path.display().to_string());
    }
    ask_triton(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
}
