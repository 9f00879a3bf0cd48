//! Each guard refuses what it should, and lets its nearest lawful twin through.

use std::fs;

use serde_json::json;
use tilescope_protocol::{Bytes, Client, ClientError, ErrorKind, Init, Job};

use crate::daemon::{Daemon, TOKEN, assert_quick_result, quick_job, slow_job, tilescope};

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn refusal(daemon: &Daemon, job: &Job) -> (u16, String) {
    match daemon.client.submit(job).await {
        Err(ClientError::Refused { status, message }) => (status, message),
        other => panic!("not refused: {other:?}"),
    }
}

#[tokio::test]
async fn every_route_that_acts_or_tells_needs_the_token() {
    let daemon = Daemon::start(&[]);
    let job = format!("/api/v1/jobs/{}", daemon.submit(&quick_job()).await);
    let routes = [
        ("GET", "/api/v1/runner"),
        ("POST", "/api/v1/jobs"),
        ("GET", &job),
        ("DELETE", &job),
        ("GET", "/metrics"),
    ];
    for (method, route) in routes {
        let request = || daemon.request(method, route).json(&quick_job());
        assert_eq!(status(request()).await, 401, "{method} {route}");
        for wrong in [
            "",
            &TOKEN[..TOKEN.len() - 1],
            &format!("{TOKEN}s"),
            &TOKEN.to_uppercase(),
        ] {
            assert_eq!(
                status(request().bearer_auth(wrong)).await,
                401,
                "{method} {route} with `{wrong}`"
            );
        }
        assert!(status(request().bearer_auth(TOKEN)).await < 300, "{method} {route}");
    }
    assert_eq!(status(daemon.request("GET", "/api/v1/health")).await, 200);
}

#[tokio::test]
async fn by_default_it_is_on_loopback_with_a_fresh_token() {
    let daemons = [(); 2].map(|()| Daemon::start_with(tilescope().env_remove("TILESCOPE_TOKEN"), &[]));
    let tokens = daemons
        .each_ref()
        .map(|daemon| daemon.banner.trim().split_once("/#token=").unwrap().1);
    assert!(daemons[0].log().contains(r#""address":"127.0.0.1:"#));
    assert!(Client::new(&daemons[0].url, tokens[0]).info().await.is_ok());
    assert_eq!(
        Client::new(&daemons[0].url, tokens[1]).info().await,
        Err(ClientError::Unauthorized)
    );
    assert!(!daemons[0].log().contains(tokens[0]));
}

#[test]
fn an_empty_token_is_wrong_usage() {
    assert_eq!(
        tilescope()
            .args(["serve", "--port", "0", "--token", ""])
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
}

#[tokio::test]
async fn the_token_reaches_no_log_and_no_worker() {
    let daemon = Daemon::start(&[]);
    daemon.begin(&slow_job()).await;
    for route in [
        format!("/api/v1/runner?token={TOKEN}"),
        format!("/api/v1/jobs/{TOKEN}"),
        format!("/{TOKEN}"),
    ] {
        assert!(status(daemon.request("GET", &route).bearer_auth(format!("{TOKEN}s"))).await >= 400);
    }
    let environment = fs::read_to_string(format!("/proc/{}/environ", daemon.workers()[0])).unwrap();
    assert!(daemon.log().contains("request refused"));
    assert!(!daemon.log().contains(TOKEN) && !daemon.banner.contains(TOKEN) && !environment.contains(TOKEN));
}

#[tokio::test]
async fn only_listed_host_names_are_answered() {
    let daemon = Daemon::start(&["--allow-host", "GPU1.example"]);
    let cases = [
        ("localhost:9000", 200),
        ("[::1]:9000", 200),
        ("gpu1.example", 200),
        ("rebound.example", 403),
        ("localhost.rebound.example", 403),
    ];
    for (host, expected) in cases {
        assert_eq!(
            status(
                daemon
                    .request("GET", "/api/v1/runner")
                    .bearer_auth(TOKEN)
                    .header("Host", host)
            )
            .await,
            expected,
            "{host}"
        );
    }
    assert_eq!(
        status(daemon.request("GET", "/").header("Host", "rebound.example")).await,
        403
    );
}

#[tokio::test]
async fn only_listed_pages_are_let_in() {
    let daemon = Daemon::start(&["--allow-origin", "https://play.example/tilescope/"]);
    let cases = [
        (&*daemon.url, 202),
        ("https://play.example", 202),
        ("http://play.example", 403),
        ("https://play.example.other.example", 403),
        ("http://127.0.0.1:1", 403),
        ("null", 403),
    ];
    for (origin, expected) in cases {
        let request = daemon
            .request("POST", "/api/v1/jobs")
            .bearer_auth(TOKEN)
            .header("Origin", origin);
        assert_eq!(status(request.json(&quick_job())).await, expected, "{origin}");
    }

    let preflight = async |origin| {
        let request = daemon.request("OPTIONS", "/api/v1/jobs").header("Origin", origin);
        let response = request
            .header("Access-Control-Request-Method", "POST")
            .send()
            .await
            .unwrap();
        response.headers().get("Access-Control-Allow-Origin").cloned()
    };
    assert_eq!(preflight("https://play.example").await.unwrap(), "https://play.example");
    assert_eq!(preflight("https://other.example").await, None);
}

fn job_of_bytes(total: u64) -> Job {
    let mut job = quick_job();
    job.launch.buffers.get_mut("x").unwrap().len = total / 4 - 256;
    job
}

async fn assert_refused(daemon: &Daemon, job: &Job, expected_status: u16, expected: &str) {
    let (status, message) = refusal(daemon, job).await;
    assert!(
        status == expected_status && message.contains(expected),
        "{status}: {message}"
    );
}

#[tokio::test]
async fn buffers_past_the_memory_limit_are_refused() {
    let daemon = Daemon::start(&["--max-memory", "2"]);
    assert_quick_result(&daemon.run(&job_of_bytes(2 << 20)).await.unwrap());
    assert_refused(&daemon, &job_of_bytes((2 << 20) + 4), 422, "this runner allows 2097152").await;
    let mut job = quick_job();
    job.launch.buffers.get_mut("x").unwrap().len = 1 << 62;
    assert_refused(&daemon, &job, 422, "this runner allows 2097152").await;
}

#[tokio::test]
async fn a_grid_past_its_limit_is_refused() {
    let daemon = Daemon::start(&["--max-programs", "2"]);
    let mut job = quick_job();
    assert_quick_result(&daemon.run(&job).await.unwrap());
    job.launch.grid = [1, 1, 3];
    assert_refused(&daemon, &job, 422, "the grid has 3 programs").await;
    job.launch.grid = [1 << 31, 1 << 31, 4];
    assert_refused(&daemon, &job, 422, "this runner allows 2").await;
}

#[tokio::test]
async fn a_request_past_the_body_limit_is_refused() {
    let daemon = Daemon::start(&["--max-body", "1"]);
    let mut job = job_of_bytes(2 << 20);
    assert_quick_result(&daemon.run(&job).await.unwrap());
    job.data.insert("x".into(), Bytes(vec![0; 3 << 18]));
    assert_refused(&daemon, &job, 413, "larger than the 1048576 bytes").await;
}

#[tokio::test]
async fn the_bytes_of_waiting_jobs_are_bounded() {
    let daemon = Daemon::start(&["--simulator-jobs", "1", "--max-body", "1", "--max-queued-bytes", "2"]);
    let running = daemon.begin(&slow_job()).await;
    // In base64, 0.9 MiB.
    let mut large = job_of_bytes(700_000 + 1024);
    large
        .data
        .insert("x".into(), Bytes(1.5f32.to_le_bytes().repeat(175_000)));
    let waiting = [daemon.submit(&large).await, daemon.submit(&large).await];
    assert_eq!(
        daemon.client.submit(&large).await,
        Err(ClientError::Busy { retry_after_seconds: 1 })
    );
    daemon.submit(&quick_job()).await;

    daemon.client.cancel(&waiting[0]).await.unwrap();
    let admitted = daemon.submit(&large).await;
    daemon.client.cancel(&running).await.unwrap();
    assert_quick_result(&daemon.result(&admitted).await.unwrap());
}

#[tokio::test]
async fn a_result_past_the_body_limit_is_refused() {
    let daemon = Daemon::start(&["--max-body", "1"]);
    let mut job = job_of_bytes(2 << 20);
    job.return_data = true;
    assert_refused(&daemon, &job, 422, "returns at most 1048576").await;
}

#[tokio::test]
async fn a_job_cannot_raise_the_time_limit() {
    let daemon = Daemon::start(&["--time-limit", "0.3"]);
    let mut job = slow_job();
    job.time_limit_ms = Some(u64::MAX);
    let error = daemon.run(&job).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::TimeLimit);
    assert!(
        error
            .message
            .starts_with("the job was stopped at its time limit of 0.3 s"),
        "{error}"
    );
}

#[tokio::test]
async fn no_path_or_command_is_taken_from_a_request() {
    let daemon = Daemon::start(&[]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.safetensors");
    let mut job = quick_job();
    let memory = tilescope_simulate::Memory::new(&job.launch, &job.data).unwrap();
    fs::write(&path, tilescope_simulate::write_tensors(&memory).unwrap()).unwrap();
    job.launch.buffers.get_mut("x").unwrap().init = Init::File(path.display().to_string());
    assert!(
        daemon
            .run(&job)
            .await
            .unwrap_err()
            .message
            .contains("only the command line reads files")
    );

    let mut job = quick_job();
    job.device = Some("/bin/true".into());
    assert!(refusal(&daemon, &job).await.1.contains("no device is called"));

    let mut body = json!(quick_job());
    body["save"] = json!(path);
    assert_eq!(
        status(daemon.request("POST", "/api/v1/jobs").bearer_auth(TOKEN).json(&body)).await,
        422
    );
}

#[tokio::test]
async fn the_site_serves_its_own_folder_alone() {
    let folder = tempfile::tempdir().unwrap();
    let site = folder.path().join("site");
    fs::create_dir(&site).unwrap();
    for file in ["site/index.html", "site/app.wasm", "beside.txt"] {
        fs::write(folder.path().join(file), "text").unwrap();
    }
    let daemon = Daemon::start(&["--site", site.to_str().unwrap()]);
    let header = async |route, name| daemon.request("GET", route).send().await.unwrap().headers()[name].clone();
    assert_eq!(header("/app.wasm", "Content-Type").await, "application/wasm");
    assert_eq!(header("/", "Content-Security-Policy").await, "frame-ancestors 'none'");
    assert_eq!(status(daemon.request("GET", "/..%2fbeside.txt")).await, 404);
}
