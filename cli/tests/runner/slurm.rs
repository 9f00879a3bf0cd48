//! Jobs through a real Slurm: a cluster of one node, with its own key, ports and state in a temporary folder.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use tempfile::TempDir;
use tilescope_protocol::{ErrorKind, Job, JobState};

use crate::daemon::{Daemon, assert_quick_result, quick_job, signal, slow_job, tilescope, until};

struct Cluster {
    services: Vec<Child>,
    folder: TempDir,
}

impl Cluster {
    async fn start() -> Self {
        let mut cluster = Self {
            services: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
        };
        let dir = cluster.folder.path().display().to_string();
        fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller_port, node_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        // The node has one CPU, so a second job must wait in Slurm's queue.
        let configuration = format!(
            "ClusterName=test
            SlurmctldHost=localhost(127.0.0.1)
            SlurmctldPort={controller_port}
            SlurmdPort={node_port}
            SlurmUser=root
            AuthType=auth/munge
            AuthInfo=socket={dir}/munge.socket
            StateSaveLocation={dir}
            SlurmdSpoolDir={dir}
            SlurmctldPidFile={dir}/slurmctld.pid
            SlurmdPidFile={dir}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            SlurmdParameters=config_overrides
            NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=1
            PartitionName=small Nodes=node State=UP
            "
        );
        fs::write(cluster.configuration(), configuration).unwrap();

        assert!(
            Command::new("mungekey")
                .arg(format!("--keyfile={dir}/munge.key"))
                .status()
                .unwrap()
                .success()
        );
        let files = [
            ("key-file", "key"),
            ("socket", "socket"),
            ("pid-file", "pid"),
            ("seed-file", "seed"),
        ];
        let files = files.map(|(flag, ending)| format!("--{flag}={dir}/munge.{ending}"));
        cluster.spawn(Command::new("munged").arg("--foreground").args(files));
        until("munged listens", || cluster.folder.path().join("munge.socket").exists()).await;
        cluster.spawn(Command::new("slurmctld").arg("-D"));
        cluster.spawn(Command::new("slurmd").args(["-D", "-N", "node"]));
        until("the node is idle", || cluster.ask("sinfo") == "idle").await;
        cluster
    }

    fn configuration(&self) -> PathBuf {
        self.folder.path().join("slurm.conf")
    }

    fn spawn(&mut self, command: &mut Command) {
        let log = || {
            File::options()
                .create(true)
                .append(true)
                .open(self.folder.path().join("log"))
                .unwrap()
        };
        let service = command
            .env("SLURM_CONF", self.configuration())
            .stdout(log())
            .stderr(log())
            .spawn()
            .unwrap();
        self.services.push(service);
    }

    /// The states that `sinfo` or `squeue` lists.
    fn ask(&self, program: &str) -> String {
        let output = Command::new(program)
            .env("SLURM_CONF", self.configuration())
            .args(["--noheader", "--format=%T"])
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for service in self.services.iter_mut().rev() {
            signal(service.id(), "TERM");
            let _ = service.wait();
        }
        if std::thread::panicking() {
            println!(
                "{}",
                fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
            );
        }
    }
}

fn on(device: &str, mut job: Job) -> Job {
    job.device = Some(device.into());
    job
}

#[tokio::test]
async fn jobs_run_wait_and_are_cancelled_through_slurm() {
    if std::env::var_os("TILESCOPE_SLURM").is_none() {
        return println!("skipped: TILESCOPE_SLURM is not set");
    }
    let cluster = Cluster::start().await;
    let devices = [
        "--slurm",
        "name=cpu,target=emulator,partition=small",
        "--slurm",
        "name=lost,target=emulator,partition=none",
    ];
    let daemon = Daemon::start_with(tilescope().env("SLURM_CONF", cluster.configuration()), &devices);

    let report = daemon.run(&on("cpu", quick_job())).await.unwrap();
    assert_quick_result(&report);
    assert_eq!(report.device.id, "cpu");
    let refused = daemon.run(&on("lost", quick_job())).await.unwrap_err();
    assert!(refused.message.contains("invalid partition"), "{refused}");

    let running = daemon.begin(&on("cpu", slow_job())).await;
    let pending = daemon.submit(&on("cpu", quick_job())).await;
    daemon
        .state_when(
            &pending,
            |state| matches!(state, JobState::Queued { reason } if reason.contains("in Slurm: PENDING")),
        )
        .await;
    for (id, left) in [(pending, "RUNNING"), (running, "")] {
        daemon.client.cancel(&id).await.unwrap();
        assert_eq!(daemon.result(&id).await.unwrap_err().kind, ErrorKind::Cancelled);
        until("Slurm has dropped the job", || cluster.ask("squeue") == left).await;
    }

    // Neither a running job nor a pending one outlives the daemon.
    daemon.begin(&on("cpu", slow_job())).await;
    daemon.submit(&on("cpu", slow_job())).await;
    until("Slurm has both jobs", || cluster.ask("squeue").lines().count() == 2).await;
    signal(daemon.pid(), "KILL");
    until("Slurm has dropped both", || cluster.ask("squeue").is_empty()).await;
}
