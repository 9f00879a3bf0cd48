//! Accepting connections, and seeing to it that idle ones cannot shut others out.
//!
//! A connection that sends no request for a while is closed. When there are too many, a new one takes the place of the
//! least deserving, so a flood of them delays nobody: not a health check, and not a client that has the token.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::guard::Guard;

/// The standard streams, the listener and the runtime's own, with some to spare.
const DESCRIPTORS_OF_THE_DAEMON: usize = 32;
/// Three pipes, with both ends open while it starts, and those of a Slurm command.
const DESCRIPTORS_OF_A_WORKER: usize = 10;
/// Its socket, and a file of the site.
const DESCRIPTORS_OF_A_CONNECTION: usize = 2;
/// What one browser opens, and a few more.
const FEWEST_CONNECTIONS: usize = 8;
/// The clock cannot count arbitrarily far ahead.
const LONGEST_IDLE_TIME: Duration = Duration::from_secs(1 << 30);

pub(super) struct Connections {
    pub(super) router: Router,
    pub(super) guard: Arc<Guard>,
    pub(super) most: usize,
    pub(super) idle_time: Duration,
}

struct Connection {
    task: JoinHandle<()>,
    standing: SharedStanding,
}

/// The connection that compares least is the first to be closed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    has_shown_token: bool,
    /// Its last request, or its opening.
    last_heard: Instant,
}

#[derive(Clone)]
struct SharedStanding(Arc<Mutex<Standing>>);

impl SharedStanding {
    fn lock(&self) -> MutexGuard<'_, Standing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// As many of the `wanted` connections as leave file descriptors for `workers` workers.
#[allow(unsafe_code)]
pub(super) fn affordable(wanted: usize, workers: usize) -> io::Result<usize> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is valid.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let descriptors = usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX);
    let spare = descriptors.saturating_sub(DESCRIPTORS_OF_THE_DAEMON + workers * DESCRIPTORS_OF_A_WORKER);
    Ok(wanted.min(spare / DESCRIPTORS_OF_A_CONNECTION).max(FEWEST_CONNECTIONS))
}

impl Connections {
    /// Serves until `closing` changes, and then until the requests in progress have been answered.
    pub(super) async fn serve(self, mut listener: TcpListener, mut closing: watch::Receiver<()>) {
        let mut open: Vec<Connection> = Vec::new();
        loop {
            let stream = tokio::select! {
                (stream, _) = Listener::accept(&mut listener) => stream,
                _ = closing.changed() => break,
            };
            open.retain(|connection| !connection.task.is_finished());
            if open.len() >= self.most
                && let Some(least) = (0..open.len()).min_by_key(|&at| *open[at].standing.lock())
            {
                let task = open.swap_remove(least).task;
                task.abort();
                // Its descriptor is free once the task is gone.
                let _ = task.await;
            }
            open.push(self.open(stream, closing.clone()));
        }
        drop(listener);
        for connection in open {
            let _ = connection.task.await;
        }
    }

    fn open(&self, stream: TcpStream, mut closing: watch::Receiver<()>) -> Connection {
        let standing = Standing {
            has_shown_token: false,
            last_heard: Instant::now(),
        };
        let standing = SharedStanding(Arc::new(Mutex::new(standing)));
        let service = service_fn({
            let routes = TowerToHyperService::new(self.router.clone());
            let guard = self.guard.clone();
            let standing = standing.clone();
            move |request| {
                let mut standing = standing.lock();
                standing.has_shown_token |= guard.bears_token(request.headers());
                standing.last_heard = Instant::now();
                routes.call(request)
            }
        });
        // The time for a head runs from the end of the last answer, so it also covers a connection that is kept alive.
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.idle_time.min(LONGEST_IDLE_TIME))
            .serve_connection(TokioIo::new(stream), service);
        let task = tokio::spawn(async move {
            let mut connection = pin!(connection);
            // However a connection ends, there is nobody left to tell.
            tokio::select! {
                _ = &mut connection => return,
                _ = closing.changed() => connection.as_mut().graceful_shutdown(),
            }
            let _ = connection.await;
        });
        Connection { task, standing }
    }
}
