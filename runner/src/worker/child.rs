//! The worker's side: read a request, do it, answer.

use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use tilescope_bridge::run_beside;
use tilescope_protocol::{ErrorKind, Job, JobError, RunReport};
use tilescope_simulate::Simulator;

use super::{MARK, Message, Request};
use crate::gpu;

const TIME_BETWEEN_PROGRESS: Duration = Duration::from_millis(500);

/// The whole life of a worker process.
pub fn work() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request = serde_json::from_str(&line)?;
    drop(line);
    thread::spawn(exit_with_parent);

    say(&Message::Started)?;
    let answer = match request {
        Request::ListGpus => gpu::list()
            .map(Message::Gpus)
            .map_err(|reason| JobError::new(ErrorKind::Device, reason)),
        Request::Run { device, job, triton } => {
            run_beside(triton.as_ref(), &job, |job| run(&device, job)).map(|report| Message::Report(Box::new(report)))
        }
    };
    say(&answer.unwrap_or_else(Message::Failed))
}

fn run(device: &str, job: &Job) -> Result<RunReport, JobError> {
    match device {
        "interpreter" => simulate(job, Simulator::Interpreter),
        "emulator" => simulate(job, Simulator::Emulator),
        // If the parent cannot be told this, it cannot be told the answer either, and that is reported.
        _ => gpu::run(gpu::open(device)?.as_mut(), job, || drop(say(&Message::Timing))),
    }
}

/// The parent keeps the time limit.
fn simulate(job: &Job, simulator: Simulator) -> Result<RunReport, JobError> {
    let mut last_told: Option<Instant> = None;
    tilescope_simulate::run_watched(job, simulator, &mut |progress| {
        if last_told.is_none_or(|time| time.elapsed() >= TIME_BETWEEN_PROGRESS) {
            last_told = Some(Instant::now());
            say(&Message::Progress(progress)).map_err(|error| JobError::new(ErrorKind::Worker, error.to_string()))?;
        }
        Ok(())
    })
}

#[allow(unsafe_code)]
fn say(message: &Message) -> io::Result<()> {
    // What a kernel printed waits in C's buffer, and belongs before this message.
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
    let mut line = vec![MARK];
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

#[allow(unsafe_code)]
fn exit_with_parent() {
    // An error means what the end of input does.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    // SAFETY: always safe. A plain exit would run the driver's handlers, which wait for a running kernel.
    unsafe { libc::_exit(1) }
}
