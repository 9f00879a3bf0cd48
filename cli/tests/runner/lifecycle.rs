//! How a daemon ends, and its workers with it.

use tilescope_protocol::{Arg, ClientError, ErrorKind, JobState, Number};

use crate::daemon::{Daemon, assert_quick_result, is_alive, quick_job, signal, slow_job, status_field, until};

#[tokio::test]
async fn no_worker_outlives_a_killed_daemon() {
    let daemon = Daemon::start(&[]);
    daemon.begin(&slow_job()).await;
    let worker = daemon.workers()[0];
    signal(daemon.pid(), "KILL");
    until("the worker is gone", || !is_alive(worker)).await;
}

/// A job that will soon end, and its worker, which is stopped until the test has seen the daemon wait for it.
async fn paused_job(daemon: &Daemon) -> (String, u32) {
    let mut job = slow_job();
    for steps in (14..28).map(|power| 1 << power) {
        job.launch.args[1] = Arg::Number(Number::Int(steps));
        let id = daemon.submit(&job).await;
        daemon
            .state_when(&id, |state| !matches!(state, JobState::Queued { .. }))
            .await;
        // A worker that ends before it can be stopped needs more to do.
        let Some(worker) = daemon.workers().pop() else { continue };
        signal(worker, "STOP");
        until("the worker stops", || {
            !is_alive(worker) || status_field(worker, "State:").as_deref() == Some("T")
        })
        .await;
        if is_alive(worker) {
            return (id, worker);
        }
    }
    panic!("every worker ended at once");
}

#[tokio::test]
async fn shutting_down_finishes_the_running_job_and_cancels_the_waiting_one() {
    let mut daemon = Daemon::start(&["--simulator-jobs", "1"]);
    let (running, worker) = paused_job(&daemon).await;
    let waiting = daemon.submit(&quick_job()).await;

    signal(daemon.pid(), "TERM");
    assert_eq!(
        daemon.result(&waiting).await.unwrap_err().message,
        "the runner is shutting down"
    );
    assert!(matches!(
        daemon.client.submit(&quick_job()).await,
        Err(ClientError::Refused { status: 503, .. })
    ));
    assert_eq!(
        daemon.request("GET", "/api/v1/health").send().await.unwrap().status(),
        503
    );

    signal(worker, "CONT");
    assert_eq!(daemon.result(&running).await.unwrap().buffers[0].changed, 1);
    assert!(daemon.exit_status().await.success());
}

#[tokio::test]
async fn a_second_signal_cancels_the_running_job() {
    let mut daemon = Daemon::start(&[]);
    assert_quick_result(&daemon.run(&quick_job()).await.unwrap());
    let running = daemon.begin(&slow_job()).await;
    signal(daemon.pid(), "TERM");
    until("the daemon has heard", || daemon.log().contains("shutting down")).await;
    signal(daemon.pid(), "TERM");
    assert_eq!(daemon.result(&running).await.unwrap_err().kind, ErrorKind::Cancelled);
    assert!(daemon.exit_status().await.success());
}
