//! A daemon that has a Triton.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use tilescope_protocol::{ClientError, Kernel, Python, TritonSource, TritonUse};

use crate::daemon::{Daemon, assert_quick_result, quick_job};

fn python() -> Option<String> {
    let python = env::var("TILESCOPE_PYTHON").ok();
    if python.is_none() {
        eprintln!("skipped: TILESCOPE_PYTHON is not set");
    }
    python
}

#[tokio::test]
async fn one_job_runs_both_builds_and_compares_them() {
    let Some(python) = python() else { return };
    let mut job = quick_job();
    job.device = Some("emulator".into());
    let report = Daemon::start(&["--triton", &python]).run(&job).await.unwrap();
    assert_quick_result(&report);
    assert!(report.data.is_empty());
    let theirs = report.triton.unwrap();
    assert_eq!((theirs.source, theirs.fits), (TritonSource::Compiled, true));
    assert!(theirs.registers.is_some_and(|count| count > 0));
    assert_eq!(theirs.comparison.unwrap().agrees, Some(true));
}

#[tokio::test]
async fn python_in_a_request_is_not_executed() {
    let Some(python) = python() else { return };
    let folder = tempfile::tempdir().unwrap();
    let touch = format!("open({:?}, 'w')", folder.path().join("executed"));
    let text = format!(
        "import triton, triton.language as tl\nimport helper\n{touch}\nFILE = {touch}\n\
         @triton.jit\ndef copy(x, out):\n    tl.store(out, helper.twice(tl.load(x)))\n{touch}\n"
    );
    let helper = format!("import triton\n{touch}\n@triton.jit\ndef twice(x):\n    return 2 * x\n");
    let mut job = quick_job();
    job.triton = TritonUse::Only;
    job.kernel = Kernel::Python(Python {
        text,
        specialization: Default::default(),
        files: [("helper.py".to_owned(), helper)].into(),
    });
    let report = Daemon::start(&["--triton", &python]).run(&job).await.unwrap();
    assert!(report.triton.unwrap().ttgir.unwrap().contains("tt.func public @copy"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_triton_that_aborts_costs_only_its_own_build() {
    let folder = tempfile::tempdir().unwrap();
    let python = folder.path().join("python");
    let script = "#!/bin/sh\ncase \"$2\" in *__version__*) echo 3.9.0 ;; *) kill -ABRT $$ ;; esac\n";
    fs::write(&python, script).unwrap();
    fs::set_permissions(&python, fs::Permissions::from_mode(0o755)).unwrap();
    let daemon = Daemon::start(&["--triton", python.to_str().unwrap()]);

    let mut job = quick_job();
    job.triton = TritonUse::Only;
    assert!(daemon.run(&job).await.unwrap_err().message.contains("SIGABRT"));
    let report = daemon.run(&quick_job()).await.unwrap();
    assert_quick_result(&report);
    assert!(report.triton.is_none() && report.warnings[0].message.contains("did not build"));
}

#[tokio::test]
async fn without_one_a_job_for_triton_alone_is_refused() {
    let mut job = quick_job();
    job.triton = TritonUse::Only;
    let refusal = Daemon::start(&[]).client.submit(&job).await.unwrap_err();
    assert!(matches!(refusal, ClientError::Refused { status: 422, .. }), "{refusal}");
}
