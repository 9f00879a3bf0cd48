//! Jobs, from submission to result.

use std::fs;

use tilescope_protocol::{DeviceKind, ErrorKind, JobState, Kernel, Progress};

use crate::daemon::{Daemon, TOKEN, assert_quick_result, quick_job, signal, slow_job, tilescope};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels");

#[tokio::test]
async fn with_no_gpu_it_says_so_and_interprets() {
    let daemon = Daemon::start(&[]);
    assert!(daemon.client.info().await.unwrap().no_gpu.is_some());
    let report = daemon.run(&quick_job()).await.unwrap();
    assert_quick_result(&report);
    assert_eq!((report.device.kind, report.timing), (DeviceKind::Interpreter, None));
    assert!(report.notes[0].starts_with("the runner has no GPU"));
}

#[tokio::test]
async fn a_fault_is_placed_and_costs_its_own_job_alone() {
    let daemon = Daemon::start(&[]);
    for device in ["interpreter", "emulator"] {
        let mut job = quick_job();
        job.device = Some(device.into());
        job.launch.grid[0] = 3;
        let error = daemon.run(&job).await.unwrap_err();
        assert_eq!((error.kind, error.line), (ErrorKind::Fault, Some(11)), "{error}");
        assert_eq!(error.asm_line.is_some(), device == "emulator");
        job.launch.grid[0] = 2;
        assert_quick_result(&daemon.run(&job).await.unwrap());
    }
}

#[tokio::test]
async fn a_kernel_that_does_not_compile_is_placed() {
    let mut job = quick_job();
    job.kernel = Kernel::Ir(include_str!("../kernels/scale.ttir").replace("%values, %factor", "%values, %nothing"));
    let error = Daemon::start(&[]).run(&job).await.unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Compile, Some(13)), "{error}");
}

#[tokio::test]
async fn the_job_after_an_overrun_succeeds() {
    let daemon = Daemon::start(&["--simulator-jobs", "1"]);
    let mut job = slow_job();
    job.time_limit_ms = Some(200);
    let slow = daemon.submit(&job).await;
    let quick = daemon.submit(&quick_job()).await;
    assert_eq!(daemon.result(&slow).await.unwrap_err().kind, ErrorKind::TimeLimit);
    assert_quick_result(&daemon.result(&quick).await.unwrap());
    assert_eq!(daemon.workers(), [0; 0]);
}

#[tokio::test]
async fn a_simulators_progress_is_in_the_jobs_state() {
    let daemon = Daemon::start(&[]);
    let id = daemon.submit(&slow_job()).await;
    let begun = Progress {
        programs_ended: 0,
        programs: 1,
        checking: false,
    };
    daemon
        .state_when(&id, |state| {
            *state
                == JobState::Running {
                    device: "interpreter".into(),
                    progress: Some(begun),
                }
        })
        .await;
}

#[test]
fn edited_assembly_is_compared_with_its_source_on_a_runner() {
    let daemon = Daemon::start(&[]);
    let asm = tilescope()
        .current_dir(KERNELS)
        .args(["compile", "scale.ttir"])
        .output()
        .unwrap()
        .stdout;
    let asm = String::from_utf8(asm).unwrap();
    for (edit, status) in [(asm.clone(), 0), (asm.replace("st.global", "// st.global"), 1)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, edit).unwrap();
        let mut command = tilescope();
        command
            .current_dir(KERNELS)
            .args(["run", "scale.ttir", "--launch", "scale.json", "--device", &daemon.url]);
        let output = command.args(["--check", "--asm"]).arg(file.path()).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(
            String::from_utf8(output.stdout)
                .unwrap()
                .contains("the 256 elements changed by the whole grid")
        );
    }
}

#[tokio::test]
async fn the_job_after_a_killed_worker_succeeds() {
    let daemon = Daemon::start(&["--simulator-jobs", "1"]);
    let slow = daemon.begin(&slow_job()).await;
    let quick = daemon.submit(&quick_job()).await;
    signal(daemon.workers()[0], "KILL");
    let error = daemon.result(&slow).await.unwrap_err();
    assert!(
        error.kind == ErrorKind::Worker && error.message.contains("SIGKILL"),
        "{error}"
    );
    assert_quick_result(&daemon.result(&quick).await.unwrap());
}

#[tokio::test]
async fn a_full_queue_says_when_to_retry_and_cancelling_makes_room() {
    let daemon = Daemon::start(&["--simulator-jobs", "1", "--max-queue", "1"]);
    let running = daemon.begin(&slow_job()).await;
    let waiting = daemon.submit(&quick_job()).await;
    let full = daemon
        .request("POST", "/api/v1/jobs")
        .bearer_auth(TOKEN)
        .json(&quick_job())
        .send()
        .await
        .unwrap();
    assert_eq!(
        (full.status().as_u16(), full.headers()["Retry-After"].to_str().unwrap()),
        (429, "1")
    );
    assert_eq!(daemon.workers().len(), 1, "a device runs one job at a time");

    for id in [waiting, running] {
        let state = daemon.client.cancel(&id).await.unwrap().state;
        assert!(
            matches!(&state, JobState::Failed { error } if error.kind == ErrorKind::Cancelled),
            "{state:?}"
        );
    }
    assert_eq!(daemon.workers(), [0; 0]);

    let done = daemon.submit(&quick_job()).await;
    assert_quick_result(&daemon.result(&done).await.unwrap());
    assert!(matches!(
        daemon.client.cancel(&done).await.unwrap().state,
        JobState::Done { .. }
    ));
}

#[tokio::test]
async fn metrics_count_and_logs_are_json() {
    let daemon = Daemon::start(&[]);
    let id = daemon.submit(&quick_job()).await;
    daemon.result(&id).await.unwrap();
    let metrics = daemon
        .request("GET", "/metrics")
        .bearer_auth(TOKEN)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    for line in [
        r#"tilescope_jobs_total{outcome="done"} 1"#,
        "tilescope_jobs_running 0",
        "tilescope_job_seconds_count 1",
    ] {
        assert!(metrics.lines().any(|other| other == line), "{metrics}");
    }
    let events: Vec<serde_json::Value> = daemon
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        events
            .iter()
            .any(|event| event["job"] == *id && event["outcome"] == "done")
    );
}

#[test]
fn the_command_line_sends_its_data_and_saves_the_results() {
    let daemon = Daemon::start(&[]);
    let folder = tempfile::tempdir().unwrap();
    let run = |launch: &str, save: &str, token: &str| {
        let mut command = tilescope();
        command
            .current_dir(&folder)
            .env("TILESCOPE_TOKEN", token)
            .args(["run", &format!("{KERNELS}/scale.ttir")]);
        // A proxy that the environment names is not for loopback.
        command.env("http_proxy", "http://127.0.0.1:0");
        command
            .args(["--launch", launch, "--device", &daemon.url, "--save", save])
            .output()
            .unwrap()
    };
    assert!(
        run(&format!("{KERNELS}/scale.json"), "first.safetensors", TOKEN)
            .status
            .success()
    );

    // The first run's output is the second's input.
    let launch = r#"{"grid": [2], "args": [{"buffer": "out"}, {"buffer": "out"}, 2],
        "buffers": {"out": {"dtype": "f32", "len": 256, "init": {"file": "first.safetensors"}}}}"#;
    fs::write(folder.path().join("again.json"), launch).unwrap();
    assert!(run("again.json", "second.safetensors", TOKEN).status.success());
    assert!(
        fs::read(folder.path().join("second.safetensors"))
            .unwrap()
            .ends_with(&6f32.to_le_bytes().repeat(256))
    );

    let refused = run("again.json", "third.safetensors", "another");
    assert_eq!(refused.status.code(), Some(1));
    assert!(
        String::from_utf8(refused.stderr)
            .unwrap()
            .contains("did not accept the token")
    );
}

#[test]
fn a_sweep_prints_a_line_for_each_combination() {
    let daemon = Daemon::start(&[]);
    let mut command = tilescope();
    command
        .current_dir(KERNELS)
        .args(["sweep", "scale.ttir", "--launch", "scale.json", "--device", &daemon.url]);
    let output = command
        .args([
            "--device-id",
            "emulator",
            "--check",
            "--warps",
            "1,4",
            "--stages",
            "1,2",
            "--json",
        ])
        .output()
        .unwrap();
    let tried = String::from_utf8(output.stdout).unwrap();
    let tried = tried.lines().map(|line| {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["report"]["check"]["agrees"], true, "{line}");
        ["num_warps", "num_stages"].map(|option| line["options"][option].as_u64().unwrap())
    });
    assert_eq!(tried.collect::<Vec<_>>(), [[1, 1], [1, 2], [4, 1], [4, 2]]);
}
