//! What the daemon remembers of jobs, and for how long.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tilescope_protocol::{JobState, JobStatus};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use uuid::Uuid;

/// An ended job is forgotten after this long, or sooner if later ones are too many or too large.
const KEEP_TIME: Duration = Duration::from_secs(600);
const KEEP_JOBS: usize = 1024;
const KEEP_BYTES: usize = 256 << 20;

/// One job's state, shared by the task that runs it and the requests that ask after it.
pub(crate) struct Record {
    pub(crate) id: String,
    state: watch::Sender<JobState>,
    /// Whether the state has changed since a client was last told it.
    news: AtomicBool,
    cancel: Notify,
}

impl Record {
    pub(super) fn new(state: JobState) -> Self {
        let id = Uuid::new_v4().simple().to_string();
        Self {
            id,
            state: watch::Sender::new(state),
            news: AtomicBool::new(false),
            cancel: Notify::new(),
        }
    }

    pub(super) fn set(&self, new: JobState) {
        self.state.send_if_modified(|state| {
            let changed = *state != new;
            self.news.fetch_or(changed, Ordering::SeqCst);
            *state = new;
            changed
        });
    }

    pub(super) fn is_queued(&self) -> bool {
        matches!(*self.state.borrow(), JobState::Queued { .. })
    }

    pub(crate) fn status(&self) -> JobStatus {
        let state = self.state.borrow();
        self.news.store(false, Ordering::SeqCst);
        JobStatus {
            id: self.id.clone(),
            state: state.clone(),
        }
    }

    /// Returns when there is something to tell, or after `patience`.
    pub(crate) async fn news(&self, patience: Duration) {
        let mut changes = self.state.subscribe();
        if self.is_delivered() && !self.has_ended() {
            let _ = timeout(patience, changes.changed()).await;
        }
    }

    pub(crate) async fn ended(&self) {
        // The sender is `self`'s, so it outlives the wait.
        let _ = self.state.subscribe().wait_for(JobState::is_final).await;
    }

    /// Whether a client has been told the state that the job is in now.
    pub(crate) fn is_delivered(&self) -> bool {
        !self.news.load(Ordering::SeqCst)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.borrow().is_final()
    }

    pub(crate) fn cancel(&self) {
        self.cancel.notify_one();
    }

    /// For the one task that runs the job.
    pub(super) async fn cancelled(&self) {
        self.cancel.notified().await;
    }
}

/// Every job in progress, and the latest that ended.
#[derive(Default)]
pub(super) struct Records {
    by_id: HashMap<String, Arc<Record>>,
    ended: VecDeque<Ended>,
    ended_bytes: usize,
}

struct Ended {
    id: String,
    at: Instant,
    bytes: usize,
}

impl Records {
    pub(super) fn insert(&mut self, record: Arc<Record>) {
        self.by_id.insert(record.id.clone(), record);
    }

    pub(super) fn get(&mut self, id: &str) -> Option<Arc<Record>> {
        self.forget();
        self.by_id.get(id).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Record>> {
        self.by_id.values().cloned().collect()
    }

    pub(super) fn end(&mut self, record: &Record, state: JobState) {
        let bytes = match &state {
            JobState::Done { report } => {
                let text = report.printed.iter().chain(&report.disassembly).map(String::len);
                report.data.values().map(|bytes| bytes.0.len()).chain(text).sum()
            }
            _ => 0,
        };
        record.set(state);
        self.ended.push_back(Ended {
            id: record.id.clone(),
            at: Instant::now(),
            bytes,
        });
        self.ended_bytes += bytes;
        self.forget();
    }

    fn forget(&mut self) {
        while let Some(oldest) = self.ended.front() {
            // The newest result stays, however large, or its client could never fetch it.
            let crowded = self.ended.len() > KEEP_JOBS || (self.ended_bytes > KEEP_BYTES && self.ended.len() > 1);
            if !crowded && oldest.at.elapsed() < KEEP_TIME {
                break;
            }
            self.by_id.remove(&oldest.id);
            self.ended_bytes -= oldest.bytes;
            self.ended.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use tilescope_protocol::{ErrorKind, JobError};

    use super::*;

    #[test]
    fn only_ended_jobs_are_forgotten_and_the_oldest_first() {
        let mut records = Records::default();
        let all: Vec<_> = (0..KEEP_JOBS + 2)
            .map(|_| {
                Arc::new(Record::new(JobState::Running {
                    device: "a".into(),
                    progress: None,
                }))
            })
            .collect();
        all.iter().for_each(|record| records.insert(record.clone()));
        for record in &all[1..] {
            records.end(
                record,
                JobState::Failed {
                    error: JobError::new(ErrorKind::Cancelled, ""),
                },
            );
        }
        assert_eq!(
            [0, 1, 2].map(|index| records.get(&all[index].id).is_some()),
            [true, false, true]
        );
    }
}
