//! Many clients, while workers are killed under them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tilescope_protocol::{Arg, Client, ClientError, ErrorKind, Kernel, Number};
use tokio::task::JoinSet;

use crate::daemon::{Daemon, TOKEN, quick_job, result, signal, status_field};

const CLIENTS: usize = 32;
const JOBS: usize = 1000;
/// Each job carries this much, so that a daemon that kept its jobs would grow by 48 MiB over the part that is measured.
const PADDING_BYTES: usize = 64 << 10;
const ALLOWED_GROWTH_KIB: usize = 12 << 10;

/// Takes job numbers until there are none left. Returns how many gave results, and how many lost their worker.
async fn client(client: Client, next: Arc<AtomicUsize>) -> (usize, usize) {
    let mut done = 0;
    let mut killed = 0;
    loop {
        let number = next.fetch_add(1, Ordering::SeqCst) + 1;
        if number > JOBS {
            return (done, killed);
        }
        let mut job = quick_job();
        job.launch.args[2] = Arg::Number(Number::Int(number as i128));
        job.kernel = Kernel::Ir(format!(
            "// {}\n{}",
            "-".repeat(PADDING_BYTES),
            include_str!("../kernels/scale.ttir")
        ));
        let id = loop {
            match client.submit(&job).await {
                Err(ClientError::Busy { .. }) => tokio::time::sleep(Duration::from_millis(100)).await,
                status => break status.unwrap().id,
            }
        };
        match result(&client, &id).await {
            Ok(report) => {
                assert_eq!(
                    report.buffers[0].mean,
                    Some(1.5 * number as f64),
                    "this is another job's result"
                );
                done += 1;
            }
            Err(error) => {
                assert!(
                    error.kind == ErrorKind::Worker && error.message.contains("SIGKILL"),
                    "{error}"
                );
                killed += 1;
            }
        }
    }
}

#[tokio::test]
async fn every_job_ends_once_and_memory_stays_flat() {
    let daemon = Daemon::start(&["--simulator-jobs", "4", "--max-queue", "24"]);
    let resident_kib = || status_field(daemon.pid(), "VmRSS:").unwrap().parse::<usize>().unwrap();
    let next = Arc::new(AtomicUsize::new(0));
    let clients: JoinSet<_> = (0..CLIENTS)
        .map(|_| client(Client::new(&daemon.url, TOKEN), next.clone()))
        .collect();

    let mut warm_kib = None;
    let kill_workers = async {
        loop {
            // Which worker this meets, and at what point in its life, is up to the scheduler.
            daemon.workers().last().inspect(|&&worker| signal(worker, "KILL"));
            if next.load(Ordering::SeqCst) >= JOBS / 4 {
                warm_kib.get_or_insert_with(resident_kib);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let counts = tokio::select! {
        counts = clients.join_all() => counts,
        () = kill_workers => unreachable!(),
    };

    let (done, killed) = counts
        .iter()
        .fold((0, 0), |(done, killed), count| (done + count.0, killed + count.1));
    let warm_kib = warm_kib.unwrap();
    let final_kib = resident_kib();
    println!("{done} results, {killed} killed; {warm_kib} KiB resident after a quarter, {final_kib} KiB at the end");
    assert!(done + killed == JOBS && done > 0 && killed > 0);
    assert_eq!(daemon.log().matches("job ended").count(), JOBS);
    assert_eq!(daemon.workers(), [0; 0]);
    assert!(final_kib < warm_kib + ALLOWED_GROWTH_KIB);
}
