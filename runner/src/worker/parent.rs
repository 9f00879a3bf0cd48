//! The parent's side: start a worker, hear its answer, and see it gone.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use tilescope_protocol::{Device, ErrorKind, JobError, Progress, RunReport};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{MARK, Message, Request, WORKER_COMMAND};

/// How long a worker gets to exit, once it has answered or been told to, before it is killed.
const EXIT_TIME: Duration = Duration::from_secs(10);
/// What a worker may write beside the buffers that it was asked for.
const OUTPUT_BYTES: u64 = 64 << 20;
const MAX_PRINTED_LINES: usize = 10_000;
/// How much of a dead worker's standard error is reported.
const LAST_WORDS_BYTES: u64 = 4096;

/// Found once, as the answer changes if the file is replaced while the daemon runs.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "tilescope".into()));

/// The command that starts a worker, behind `launcher`'s words if there are any.
pub(crate) fn command(launcher: &[String]) -> Command {
    let mut command = match launcher {
        [] => Command::new(&*PROGRAM),
        [program, options @ ..] => {
            let mut command = Command::new(program);
            command.args(options).arg(&*PROGRAM);
            command
        }
    };
    command.arg(WORKER_COMMAND);
    command
}

pub(crate) struct Worker {
    child: Child,
    /// Writes the request, then holds the pipe open.
    stdin: JoinHandle<ChildStdin>,
    stdout: BufReader<Take<ChildStdout>>,
    stderr: JoinHandle<String>,
    printed: Vec<String>,
    timing: bool,
    answered: bool,
}

impl Worker {
    pub(crate) fn spawn(mut command: Command, request: Request) -> Result<Self, JobError> {
        let returned_bytes = match &request {
            Request::Run { job, .. } => job.returned_bytes(),
            Request::ListGpus => 0,
        };
        let mut line = serde_json::to_vec(&request).expect("a request's map keys are strings");
        line.push(b'\n');

        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // In a group of its own, it is spared the Ctrl-C that asks the daemon to finish, and dies with its children.
        command
            .env_remove("TILESCOPE_TOKEN")
            .process_group(0)
            .kill_on_drop(true);
        end_with_parent(&mut command);
        let mut child = command.spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            JobError::new(
                ErrorKind::Worker,
                format!("the worker did not start: {program}: {error}"),
            )
        })?;

        let mut stdin = child.stdin.take().expect("it is piped");
        let stdin = tokio::spawn(async move {
            // A worker that dies before reading is noticed by its silence.
            let _ = stdin.write_all(&line).await;
            stdin
        });
        let stdout = child.stdout.take().expect("it is piped");
        // Base64 makes four bytes of three.
        let stdout = BufReader::new(stdout.take(OUTPUT_BYTES.saturating_add(returned_bytes / 3 * 4)));
        let stderr = tokio::spawn(last_words(child.stderr.take().expect("it is piped")));
        Ok(Self {
            child,
            stdin,
            stdout,
            stderr,
            printed: Vec::new(),
            timing: false,
            answered: false,
        })
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) fn has_answered(&self) -> bool {
        self.answered
    }

    /// Waits until the worker itself runs, which through Slurm may take long.
    pub(crate) async fn started(&mut self) -> Result<(), JobError> {
        match self.next().await? {
            Message::Started => Ok(()),
            _ => Err(garbled()),
        }
    }

    pub(crate) async fn gpus(&mut self) -> Result<Vec<Device>, JobError> {
        match self.answer(|_| {}).await? {
            Message::Gpus(devices) => Ok(devices),
            _ => Err(garbled()),
        }
    }

    pub(crate) async fn report(
        &mut self,
        time_limit: Duration,
        on_progress: impl Fn(Progress),
    ) -> Result<RunReport, JobError> {
        let mut latest = None;
        let answer = timeout(
            time_limit,
            self.answer(|progress| on_progress(*latest.insert(progress))),
        )
        .await;
        let Message::Report(mut report) = answer.map_err(|_| JobError::time_limit(time_limit, latest))?? else {
            return Err(garbled());
        };
        if self.printed.len() == MAX_PRINTED_LINES {
            report
                .notes
                .push(format!("only the first {MAX_PRINTED_LINES} printed lines are kept"));
        }
        report.printed.append(&mut self.printed);
        Ok(*report)
    }

    /// Returns when the process is gone, and so its GPU is free.
    pub(crate) async fn stop(mut self) {
        if !self.answered {
            // Unlike SIGKILL, this lets srun give up its allocation.
            self.signal(libc::SIGTERM);
        }
        if timeout(EXIT_TIME, self.child.wait()).await.is_err() {
            self.signal(libc::SIGKILL);
            let _ = timeout(EXIT_TIME, self.child.wait()).await;
        }
        self.stdin.abort();
    }

    async fn answer(&mut self, mut on_progress: impl FnMut(Progress)) -> Result<Message, JobError> {
        loop {
            match self.next().await? {
                Message::Started => {}
                Message::Timing => self.timing = true,
                Message::Progress(progress) => on_progress(progress),
                message => {
                    self.answered = true;
                    return if let Message::Failed(error) = message {
                        Err(error)
                    } else {
                        Ok(message)
                    };
                }
            }
        }
    }

    async fn next(&mut self) -> Result<Message, JobError> {
        loop {
            let mut line = Vec::new();
            if self.stdout.read_until(b'\n', &mut line).await.is_err() || line.pop() != Some(b'\n') {
                return Err(self.silence().await);
            }
            // A kernel's last print may lack its newline, so a message may begin in mid-line.
            let mark = line.iter().rposition(|&byte| byte == MARK);
            let printed = &line[..mark.unwrap_or(line.len())];
            if !printed.is_empty() && !self.timing && self.printed.len() < MAX_PRINTED_LINES {
                self.printed.push(String::from_utf8_lossy(printed).into_owned());
            }
            if let Some(mark) = mark {
                return serde_json::from_slice(&line[mark + 1..]).map_err(|_| garbled());
            }
        }
    }

    /// Why the worker's output ended with no answer.
    async fn silence(&mut self) -> JobError {
        if self.stdout.get_ref().limit() == 0 {
            return JobError::new(
                ErrorKind::Limit,
                format!("the job wrote over {} MiB of output", OUTPUT_BYTES >> 20),
            );
        }
        let status = self
            .child
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        let words = (&mut self.stderr).await.unwrap_or_default();
        let message = format!("the job's worker ended without an answer ({status})\n{words}");
        crate::gpu::fault_in(&words).unwrap_or_else(|| JobError::new(ErrorKind::Worker, message.trim_end()))
    }

    #[allow(unsafe_code)]
    fn signal(&self, signal: libc::c_int) {
        // There is an id only until the child is reaped, so it cannot have passed to another process.
        if let Some(pid) = self.child.id() {
            // SAFETY: no memory is involved.
            unsafe { libc::killpg(pid as libc::pid_t, signal) };
        }
    }
}

fn garbled() -> JobError {
    JobError::new(ErrorKind::Worker, "the job's worker answered with something unreadable")
}

/// The start of what a process writes on standard error. The rest is read too, so that the process never blocks.
async fn last_words(mut stderr: ChildStderr) -> String {
    let mut words = Vec::new();
    let _ = (&mut stderr).take(LAST_WORDS_BYTES).read_to_end(&mut words).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&words).into_owned()
}

/// A worker watches its standard input, but an `srun` that is still in Slurm's queue does not.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn end_with_parent(command: &mut Command) {
    // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(
            || match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            },
        );
    }
}

#[cfg(not(target_os = "linux"))]
fn end_with_parent(_: &mut Command) {}
