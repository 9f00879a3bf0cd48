//! The daemon's HTTP side: the API, its guards, and the playground's files.

mod api;
mod body;
mod connections;
mod guard;
mod recordings;
mod site;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use tilescope_protocol::{ApiError, RunnerInfo};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::connections::Connections;
use self::guard::Guard;
use crate::queue::Queue;
use crate::{Config, find_gpus};

/// How long clients get to ask for the last results, and again to receive them.
const GOODBYE_TIME: Duration = Duration::from_secs(5);

/// A runner that is listening, but not yet answering.
pub struct Server {
    listener: TcpListener,
    queue: Arc<Queue>,
    connections: Connections,
    signals: Signals,
}

impl Server {
    /// Finds the devices and takes the address.
    pub async fn bind(config: Config) -> io::Result<Self> {
        let guard =
            Arc::new(Guard::new(&config).map_err(|reason| io::Error::new(io::ErrorKind::InvalidInput, reason))?);
        let listener = TcpListener::bind(config.address)
            .await
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {}: {error}", config.address)))?;
        let gpus = if config.slurm.is_empty() {
            find_gpus().await
        } else {
            Err("no Slurm device is a GPU".into())
        };
        let queue = Arc::new(Queue::new(&config, gpus));

        let router = api::router(queue.clone(), guard.clone(), config.idle_time, config.recordings)
            .fallback_service(site::router(config.site)?)
            .layer(guard.cors())
            .layer(middleware::from_fn_with_state(
                guard.clone(),
                guard::check_host_and_origin,
            ))
            .layer(middleware::from_fn_with_state(queue.clone(), observe));
        let most = connections::affordable(config.connections, queue.most_workers())?;
        let connections = Connections {
            router,
            guard,
            most,
            idle_time: config.idle_time,
        };
        Ok(Self {
            listener,
            queue,
            connections,
            signals: Signals::new()?,
        })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn info(&self) -> &RunnerInfo {
        &self.queue.info
    }

    /// Serves until SIGINT or SIGTERM, then lets running jobs finish. A second signal cancels them.
    pub async fn run(self) -> io::Result<()> {
        let Self {
            listener,
            queue,
            connections,
            mut signals,
        } = self;
        let (close, closing) = watch::channel(());
        let serving = tokio::spawn(connections.serve(listener, closing));

        signals.next().await;
        tracing::info!("shutting down when the running jobs have ended");
        let last = queue.close();
        let all_ended = || join_all(last.iter().map(|record| record.ended()));
        tokio::select! {
            _ = all_ended() => {}
            () = signals.next() => {
                last.iter().for_each(|record| record.cancel());
                all_ended().await;
            }
        }
        // A client may be between two requests just as its job ends.
        let deadline = Instant::now() + GOODBYE_TIME;
        while !last.iter().all(|record| record.is_delivered()) && Instant::now() < deadline {
            sleep(GOODBYE_TIME / 100).await;
        }
        drop(close);
        Ok(timeout(GOODBYE_TIME, serving).await.unwrap_or(Ok(()))?)
    }
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

/// Counts and logs a request. The log gets the route's pattern, never the client's own text, which may hold a token.
async fn observe(State(queue): State<Arc<Queue>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let response = next.run(request).await;
    let status = response.status();
    queue
        .metrics
        .requests
        .get_or_create(&[("status", status.as_str().to_owned())])
        .inc();
    if !status.is_success() && !status.is_redirection() {
        tracing::info!(
            route = route.as_ref().map(MatchedPath::as_str),
            status = status.as_u16(),
            "request refused"
        );
    }
    response
}

fn refuse(status: StatusCode, message: impl Into<String>) -> Response {
    (status, Json(ApiError { error: message.into() })).into_response()
}
