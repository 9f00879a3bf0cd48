//! What the daemon counts, for Prometheus.

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// A label's name and its value.
type Label = (&'static str, String);

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) queued: Gauge,
    pub(crate) running: Gauge,
    /// By outcome.
    pub(crate) jobs: Family<[Label; 1], Counter>,
    pub(crate) job_seconds: Histogram,
    /// By status.
    pub(crate) requests: Family<[Label; 1], Counter>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let queued = Gauge::default();
        let running = Gauge::default();
        let jobs = Family::default();
        let requests = Family::default();
        let job_seconds = Histogram::new(exponential_buckets(0.01, 2.0, 14));
        let mut registry = Registry::with_prefix("tilescope");
        registry.register("jobs_queued", "Jobs waiting for a device", queued.clone());
        registry.register("jobs_running", "Jobs that have a worker", running.clone());
        registry.register("jobs", "Jobs ended, by outcome", jobs.clone());
        registry.register(
            "job_seconds",
            "Time from a job's submission to its end",
            job_seconds.clone(),
        );
        registry.register("http_requests", "Requests answered, by status", requests.clone());
        Self {
            registry,
            queued,
            running,
            jobs,
            job_seconds,
            requests,
        }
    }

    pub(crate) fn render(&self) -> String {
        let mut out = String::new();
        text::encode(&mut out, &self.registry).expect("writing to a String cannot fail");
        out
    }
}
