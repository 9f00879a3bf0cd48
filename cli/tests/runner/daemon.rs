//! Starts daemons, and makes jobs for them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use tilescope_protocol::{Client, Job, JobError, JobState, Kernel, Launch, RunReport};

pub(crate) const TOKEN: &str = "the-tests-own-token";
/// Only a broken daemon takes this long over anything.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Daemon {
    pub(crate) url: String,
    /// The first line that it printed.
    pub(crate) banner: String,
    pub(crate) client: Client,
    process: Child,
    log: NamedTempFile,
}

/// The binary, shown no GPU, so that the tests mean the same on a machine that has one.
pub(crate) fn tilescope() -> Command {
    without_gpus(Command::new(env!("CARGO_BIN_EXE_tilescope")))
}

/// The same, in a process that may open only so many files.
pub(crate) fn tilescope_with_descriptors(count: u32) -> Command {
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!(r#"ulimit -n {count} && exec "$0" "$@""#),
        env!("CARGO_BIN_EXE_tilescope"),
    ]);
    without_gpus(shell)
}

fn without_gpus(mut command: Command) -> Command {
    command
        .env("CUDA_VISIBLE_DEVICES", "-1")
        .env("HIP_VISIBLE_DEVICES", "-1")
        .env("TILESCOPE_TOKEN", TOKEN);
    command
}

impl Daemon {
    pub(crate) fn start(flags: &[&str]) -> Self {
        Self::start_with(&mut tilescope(), flags)
    }

    pub(crate) fn start_with(command: &mut Command, flags: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        command
            .args(["serve", "--port", "0"])
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let mut banner = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut banner)
            .unwrap();
        let url = banner.rsplit_once('/').map_or("", |(url, _)| url).to_owned();
        let daemon = Self {
            client: Client::new(&url, TOKEN),
            url,
            banner,
            process,
            log,
        };
        assert!(
            daemon.url.starts_with("http://"),
            "the daemon did not start: {}",
            daemon.log()
        );
        daemon
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// A request with no token.
    pub(crate) fn request(&self, method: &str, route: &str) -> reqwest::RequestBuilder {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        http.request(method.parse().unwrap(), format!("{}{route}", self.url))
    }

    pub(crate) async fn submit(&self, job: &Job) -> String {
        self.client.submit(job).await.unwrap().id
    }

    /// Submits a job, and returns once it is running.
    pub(crate) async fn begin(&self, job: &Job) -> String {
        let id = self.submit(job).await;
        self.state_when(&id, |state| matches!(state, JobState::Running { .. }))
            .await;
        id
    }

    pub(crate) async fn state_when(&self, id: &str, test: impl Fn(&JobState) -> bool) -> JobState {
        let start = Instant::now();
        loop {
            let status = self
                .request("GET", &format!("/api/v1/jobs/{id}?wait=1"))
                .bearer_auth(TOKEN)
                .send()
                .await
                .unwrap();
            let state = status.json::<tilescope_protocol::JobStatus>().await.unwrap().state;
            if test(&state) {
                return state;
            }
            assert!(
                !state.is_final() && start.elapsed() < PATIENCE,
                "the job is {state:?}\n{}",
                self.log()
            );
        }
    }

    pub(crate) async fn result(&self, id: &str) -> Result<RunReport, JobError> {
        result(&self.client, id).await
    }

    pub(crate) async fn run(&self, job: &Job) -> Result<RunReport, JobError> {
        self.result(&self.submit(job).await).await
    }

    /// The daemon's children, dead ones that it has not reaped included.
    pub(crate) fn workers(&self) -> Vec<u32> {
        let pids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(|&pid| status_field(pid, "PPid:") == Some(self.pid().to_string()))
            .collect()
    }

    pub(crate) async fn exit_status(&mut self) -> ExitStatus {
        until("the daemon exits", || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) async fn result(client: &Client, id: &str) -> Result<RunReport, JobError> {
    loop {
        match client.wait(id, 0).await.unwrap().state {
            JobState::Done { report } => return Ok(*report),
            JobState::Failed { error } => return Err(error),
            _ => {}
        }
    }
}

/// Writes 3.0 to each of 256 elements.
pub(crate) fn quick_job() -> Job {
    let launch = Launch::parse(include_str!("../kernels/scale.json")).unwrap();
    Job::new(Kernel::Ir(include_str!("../kernels/scale.ttir").into()), launch)
}

pub(crate) fn assert_quick_result(report: &RunReport) {
    let out = &report.buffers[0];
    assert_eq!(
        (&*out.name, out.changed, out.min, out.max),
        ("out", 256, Some(3.0), Some(3.0))
    );
}

/// Takes a simulator minutes, so a test always ends it first.
pub(crate) fn slow_job() -> Job {
    let launch =
        r#"{"grid": [1], "args": [{"buffer": "out"}, 200000000], "buffers": {"out": {"dtype": "i32", "len": 1}}}"#;
    Job::new(
        Kernel::Ir(include_str!("../kernels/slow.ttir").into()),
        Launch::parse(launch).unwrap(),
    )
}

/// The first word after `name` in a process's status file.
pub(crate) fn status_field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_whitespace()
            .next()?
            .to_owned(),
    )
}

pub(crate) fn is_alive(pid: u32) -> bool {
    status_field(pid, "State:").is_some_and(|state| state != "Z")
}

pub(crate) fn signal(pid: u32, name: &str) {
    Command::new("sh")
        .args(["-c", &format!("kill -{name} {pid}")])
        .stderr(Stdio::null())
        .status()
        .unwrap();
}

pub(crate) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
