//! Jobs between their submission and their end.
//!
//! Each job is a task. It waits for a permit of any device that suits it, in order of arrival, and holds that permit
//! until its worker is gone.

mod admit;
mod record;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::select_all;
use tilescope_bridge::Triton;
use tilescope_protocol::{Device, ErrorKind, Job, JobError, JobState, RunReport, RunnerInfo, TritonUse};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::admit::choose;
pub(crate) use self::record::Record;
use self::record::Records;
use crate::metrics::Metrics;
use crate::worker::{self, Request, Worker};
use crate::{Config, SlurmDevice, slurm};

const SLURM_POLL: Duration = Duration::from_secs(2);

pub(crate) struct Queue {
    pub(crate) info: RunnerInfo,
    pub(crate) metrics: Metrics,
    /// One for each of `info.devices`.
    slots: Vec<Slot>,
    /// A permit for each job that may wait.
    places: Arc<Semaphore>,
    /// A permit for each byte of the jobs that are being received or that wait.
    bytes: Arc<Semaphore>,
    records: Mutex<Records>,
    closing: AtomicBool,
    triton: Option<Triton>,
}

struct Slot {
    /// A permit for each job that the device may run at once.
    permits: Arc<Semaphore>,
    slurm: Option<SlurmDevice>,
}

/// A job's share of the bytes that the queue may hold. Dropping it gives them back.
#[derive(Default)]
pub(crate) struct Room(Option<OwnedSemaphorePermit>);

/// Why a job was not taken.
pub(crate) enum Refusal {
    Unfit(String),
    Full,
    Closing,
}

impl Queue {
    /// `gpus` are this machine's, or why it has none.
    pub(crate) fn new(config: &Config, gpus: Result<Vec<Device>, String>) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        let mut all = Vec::new();
        for gpu in gpus.iter().flatten() {
            all.push((
                gpu.clone(),
                Slot {
                    permits: permits(1),
                    slurm: None,
                },
            ));
        }
        for kind in &config.slurm {
            all.push((
                kind.device.clone(),
                Slot {
                    permits: permits(kind.jobs),
                    slurm: Some(kind.clone()),
                },
            ));
        }
        let cores = permits(config.simulator_jobs);
        for simulator in [Device::interpreter(), Device::emulator()] {
            all.push((
                simulator,
                Slot {
                    permits: cores.clone(),
                    slurm: None,
                },
            ));
        }
        let (devices, slots): (Vec<_>, _) = all.into_iter().unzip();
        let no_gpu = gpus.err().filter(|_| !devices.iter().any(Device::is_gpu));
        // The largest job that is allowed must fit in an empty queue.
        let bytes = config.queued_bytes.max(config.limits.body_bytes);
        Self {
            info: RunnerInfo {
                version: env!("CARGO_PKG_VERSION").into(),
                devices,
                no_gpu,
                limits: config.limits,
                triton: config.triton.as_ref().map(|triton| triton.version.clone()),
                recordings: config.recordings.len() as u32,
            },
            metrics: Metrics::new(),
            slots,
            places: permits(config.limits.queue as usize),
            bytes: permits(usize::try_from(bytes).unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS)),
            records: Mutex::default(),
            closing: AtomicBool::new(false),
            triton: config.triton.clone(),
        }
    }

    /// Adds `bytes` to `room`, if the queue has them to spare.
    pub(crate) fn enlarge(&self, room: &mut Room, bytes: usize) -> Result<(), Refusal> {
        let bytes = u32::try_from(bytes).map_err(|_| Refusal::Full)?;
        let more = self
            .bytes
            .clone()
            .try_acquire_many_owned(bytes)
            .map_err(|_| Refusal::Full)?;
        match &mut room.0 {
            Some(held) => held.merge(more),
            None => room.0 = Some(more),
        }
        Ok(())
    }

    /// How many workers an idle runner could start, at most.
    pub(crate) fn most_workers(&self) -> usize {
        self.slots.iter().map(|slot| slot.permits.available_permits()).sum()
    }

    /// The job keeps its `room` until it leaves the queue.
    pub(crate) fn submit(self: &Arc<Self>, mut job: Job, room: Room) -> Result<Arc<Record>, Refusal> {
        if job.triton == TritonUse::Only {
            let advice = "this runner has no Triton. Start it with --triton";
            self.triton.as_ref().ok_or_else(|| Refusal::Unfit(advice.into()))?;
            // It needs a core, and must not hold a GPU.
            job.device = Some(Device::interpreter().id);
        }
        admit::check_limits(&job, &self.info.limits).map_err(Refusal::Unfit)?;
        let candidates = choose(&self.info.devices, &job).map_err(Refusal::Unfit)?;
        let place = self.places.clone().try_acquire_owned().map_err(|_| Refusal::Full)?;
        let ids: Vec<_> = candidates
            .iter()
            .map(|&index| self.info.devices[index].id.as_str())
            .collect();
        let record = Arc::new(Record::new(JobState::Queued {
            reason: format!("waiting for {}", ids.join(" or ")),
        }));

        // Checked under the lock, so that `close` sees every job that was let in.
        let mut records = self.records();
        if self.is_closing() {
            return Err(Refusal::Closing);
        }
        records.insert(record.clone());
        tracing::info!(job = record.id, "job queued");
        tokio::spawn(self.clone().see_through(record.clone(), job, candidates, place, room));
        Ok(record)
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<Record>> {
        self.records().get(id)
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.closing.load(Ordering::SeqCst)
    }

    /// Takes no more jobs and cancels those that wait. Returns all that have yet to end.
    pub(crate) fn close(&self) -> Vec<Arc<Record>> {
        self.closing.store(true, Ordering::SeqCst);
        let mut last = self.records().all();
        last.retain(|record| !record.has_ended());
        last.iter()
            .filter(|record| record.is_queued())
            .for_each(|record| record.cancel());
        last
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn see_through(
        self: Arc<Self>,
        record: Arc<Record>,
        job: Job,
        candidates: Vec<usize>,
        place: OwnedSemaphorePermit,
        room: Room,
    ) {
        let submitted = Instant::now();
        self.metrics.queued.inc();
        let turns = candidates
            .iter()
            .map(|&index| Box::pin(self.slots[index].permits.acquire()));
        let turn = tokio::select! {
            biased;
            () = record.cancelled() => None,
            (permit, position, _) = select_all(turns) => Some((permit, candidates[position])),
        };
        self.metrics.queued.dec();
        drop((place, room));

        let result = match turn {
            None => Err(self.cancellation()),
            Some((_permit, index)) => {
                self.metrics.running.inc();
                let result = self.run(&record, job, index).await;
                self.metrics.running.dec();
                result
            }
        };

        let outcome = result.as_ref().map_or_else(|error| error.kind.name(), |_| "done");
        let seconds = submitted.elapsed().as_secs_f64();
        self.metrics
            .jobs
            .get_or_create(&[("outcome", outcome.to_owned())])
            .inc();
        self.metrics.job_seconds.observe(seconds);
        tracing::info!(job = record.id, outcome, seconds, "job ended");
        let state = match result {
            Ok(report) => JobState::Done {
                report: Box::new(report),
            },
            Err(error) => JobState::Failed { error },
        };
        self.records().end(&record, state);
    }

    async fn run(&self, record: &Record, job: Job, index: usize) -> Result<RunReport, JobError> {
        let device = &self.info.devices[index];
        let slurm = self.slots[index].slurm.as_ref();
        let time_limit = Duration::from_millis(job.time_limit_ms.unwrap_or(u64::MAX).min(self.info.limits.time_ms));
        let no_gpu = self.info.no_gpu.as_ref().filter(|_| job.device.is_none());

        let launcher = slurm
            .map(|kind| kind.launcher(&record.id, time_limit))
            .unwrap_or_default();
        let worker_device = slurm.map_or(&*device.id, |kind| kind.worker_device).to_owned();
        let request = Request::Run {
            device: worker_device,
            job: Box::new(job),
            triton: self.triton.clone(),
        };
        let mut worker = Worker::spawn(worker::command(&launcher), request)?;
        tracing::info!(
            job = record.id,
            device = device.id,
            pid = worker.pid(),
            "worker started"
        );

        let work = async {
            // Time in Slurm's queue does not count against the limit.
            if slurm.is_some() {
                tokio::select! {
                    started = worker.started() => started?,
                    never = follow_slurm(record) => match never {},
                }
            }
            let set_running = |progress| {
                record.set(JobState::Running {
                    device: device.id.clone(),
                    progress,
                })
            };
            set_running(None);
            worker.report(time_limit, |progress| set_running(Some(progress))).await
        };
        let result = tokio::select! {
            result = work => result,
            () = record.cancelled() => Err(self.cancellation()),
        };
        if slurm.is_some() && !worker.has_answered() {
            slurm::cancel(&record.id).await;
        }
        worker.stop().await;

        let mut report = result?;
        report.device.id.clone_from(&device.id);
        report
            .notes
            .extend(no_gpu.map(|reason| format!("the runner has no GPU, so there is no timing: {reason}")));
        Ok(report)
    }

    fn cancellation(&self) -> JobError {
        let message = if self.is_closing() {
            "the runner is shutting down"
        } else {
            "the job was cancelled"
        };
        JobError::new(ErrorKind::Cancelled, message)
    }
}

/// Copies a job's state in Slurm's queue to its record, for as long as it is polled.
async fn follow_slurm(record: &Record) -> Infallible {
    loop {
        tokio::time::sleep(SLURM_POLL).await;
        if let Some(state) = slurm::queue_state(&record.id).await {
            record.set(JobState::Queued {
                reason: format!("in Slurm: {state}"),
            });
        }
    }
}
