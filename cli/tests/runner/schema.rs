//! Holds the API to its OpenAPI document, with requests that schemathesis generates from it.

use std::env;
use std::process::Command;

use crate::daemon::{Daemon, TOKEN};

#[test]
fn schemathesis_finds_no_server_error() {
    let Some(program) = env::var_os("TILESCOPE_SCHEMATHESIS") else {
        return println!("skipped: TILESCOPE_SCHEMATHESIS is not set");
    };
    let daemon = Daemon::start(&["--max-memory", "16", "--time-limit", "2"]);
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(program)
        .current_dir(&folder)
        .args([
            "run",
            &format!("{}/api/v1/openapi.json", daemon.url),
            "--header",
            &format!("Authorization: Bearer {TOKEN}"),
        ])
        .args([
            "--checks",
            "not_a_server_error,status_code_conformance,response_schema_conformance",
        ])
        .args([
            "--phases",
            "coverage,fuzzing",
            "--max-examples",
            "50",
            "--seed",
            "1",
            "--suppress-health-check",
            "all",
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        daemon.log().contains("job ended"),
        "no generated job was good enough to be taken"
    );
}
