//! One run or sweep at a time, from the click to its outcome.

use std::sync::Arc;
use std::thread::LocalKey;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use tilescope_core::Card;
use tilescope_document::{Action, DocumentId, Freshness, Stamp};
use tilescope_protocol::{DeviceKind, ErrorKind, Job, JobError, Launch, Proposal, RunReport, Timing};
use tilescope_workers::messages::{Experiment, RUN_TIME_LIMIT, RunRequest, read_launch};

use super::forecast::{self, Ranked};
use super::runners::{Destination, Runners};
use super::sweep::{self, Swept};
use super::tensors::{self, Brought};
use crate::App;
use crate::compiler::Compiled;
use crate::document::OpenDocument;
use crate::host::{Failure, Host};
use crate::panes::Pane;

pub(super) fn run_host() -> Host {
    // The worker keeps the limit itself, and then says how far it got. This is in case it cannot.
    Host::new("run-worker_loader.js", RUN_TIME_LIMIT + Duration::from_secs(10))
}

thread_local! {
    pub(super) static WORKER: Host = run_host();
    /// For questions that must not displace a run.
    pub(super) static ERRANDS: Host = run_host();
}

/// A finished run, with what it was a run of.
pub(super) struct Outcome {
    pub stamp: Stamp,
    /// Absent if the page's compiler gave no answer.
    pub compiled: Option<Arc<Compiled>>,
    /// The device's label.
    pub ran_on: String,
    pub result: Result<RunReport, JobError>,
    /// Absent if the run ended before it had data to show.
    pub experiment: Option<Arc<Experiment>>,
}

impl Outcome {
    pub(super) fn timing(&self) -> Option<&Timing> {
        self.result.as_ref().ok()?.timing.as_ref()
    }

    /// The lengths of the buffers, shortest first.
    pub(super) fn sizes(&self) -> Vec<u64> {
        let mut sizes: Vec<_> = self
            .result
            .iter()
            .flat_map(|report| &report.buffers)
            .map(|buffer| buffer.len)
            .collect();
        tiny_sort::stable::sort(&mut sizes);
        sizes
    }
}

/// Where the jobs of one run or sweep go, and what they are of.
pub(super) struct Attempt<'a> {
    runs: Runs,
    destination: &'a Destination,
    pub stamp: &'a Stamp,
    /// Unless the launch is the user's own.
    proposal: Option<Proposal>,
}

impl Attempt<'_> {
    pub(super) async fn run(&self, job: Job) -> Result<RunReport, JobError> {
        let result = self.runs.execute(self.destination, job).await;
        match &self.proposal {
            Some(proposal) => proposal.qualify(result),
            None => result,
        }
    }

    async fn run_and_compare(&self, experiment: &Experiment) -> Result<RunReport, JobError> {
        let mut job = experiment.job.clone();
        job.return_data = !experiment.references.is_empty();
        let mut report = self.run(job).await?;
        if !experiment.references.is_empty() {
            let request = RunRequest::Compare(Box::new(experiment.clone()), std::mem::take(&mut report.data));
            report.expected = Some(ask(&WORKER, request).await?);
        }
        Ok(report)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Runs {
    /// What is going on, while something is.
    pub(super) progress: RwSignal<Option<String>>,
    pub(super) outcome: RwSignal<Option<Arc<Outcome>>>,
    pub(super) pinned: RwSignal<Option<Arc<Outcome>>>,
    pub(super) swept: RwSignal<Option<Swept>>,
    pub(super) ranked: RwSignal<Option<Ranked>>,
    /// The card that the user chose for predictions.
    pub(super) card: RwSignal<Option<Card>>,
    /// The revision at which a newcomer met the first example. Its time is not predicted unasked.
    pub(super) untouched: RwSignal<Option<(DocumentId, u32)>>,
    /// Whether the interpreter checks a GPU's results. It also counts the work that the roofline needs.
    pub(super) check: RwSignal<bool>,
    /// Whether `tl.device_assert` is compiled.
    pub(super) debug: RwSignal<bool>,
    pub(super) tensors: RwSignal<Vec<Brought>>,
    task: StoredValue<Option<AbortHandle>>,
    runners: Runners,
}

impl Runs {
    pub(crate) fn new(runners: Runners, document: OpenDocument) -> Self {
        let tensors = RwSignal::new(Vec::new());
        Effect::watch(move || document.id.get(), move |_, _, _| tensors.write().clear(), false);
        Self {
            progress: RwSignal::new(None),
            outcome: RwSignal::new(None),
            pinned: RwSignal::new(None),
            swept: RwSignal::new(None),
            ranked: RwSignal::new(None),
            card: RwSignal::new(None),
            untouched: RwSignal::new(None),
            check: RwSignal::new(true),
            debug: RwSignal::new(false),
            tensors,
            task: StoredValue::new(None),
            runners,
        }
    }

    pub(crate) fn start(self, app: App) {
        self.begin(app, async move |attempt, experiment| {
            attempt.run_and_compare(experiment).await.map(Some)
        });
    }

    pub(super) fn rank(self, app: App) {
        self.begin(app, async move |attempt, experiment| {
            forecast::run(app, attempt, experiment.job.clone()).await.map(|()| None)
        });
    }

    pub(super) fn sweep(self, app: App) {
        self.ranked.set(None);
        self.begin(app, async move |attempt, experiment| {
            sweep::run(app, attempt, experiment.job.clone()).await.map(|()| None)
        });
    }

    /// Replaces whatever is running by `work`, which gets the job that the document describes.
    fn begin(
        self,
        app: App,
        work: impl AsyncFnOnce(&Attempt, &Experiment) -> Result<Option<RunReport>, JobError> + 'static,
    ) {
        self.cancel();
        app.document.show(Pane::Run);
        self.outcome.set(None);
        self.progress.set(Some("Starting…".to_owned()));
        let (task, handle) = abortable(async move {
            let destination = self.runners.settle().await;
            // A GPU's own target is meant, unless the user has named another.
            let is_open = app.document.options.read_untracked().target.is_none();
            if let Some(target) = destination.device.target.clone().filter(|_| is_open) {
                app.document.apply(Action::PickTarget(target));
            }
            let compiled = app.compiler.settled().await;
            let stamp = app.document.stamp.get_untracked();
            let mut tried = None;
            let result = async {
                let compiled = compiled
                    .as_ref()
                    .map_err(|failure| JobError::new(ErrorKind::Worker, failure))?;
                let mut proposal: Option<Proposal> = None;
                let launch = match &stamp.launch {
                    Some(own) => read_launch(own)?,
                    None => {
                        let request = RunRequest::Propose(Box::new(compiled.request.clone()));
                        proposal.insert(ask(&WORKER, request).await?).launch.clone()
                    }
                };
                let attempt = Attempt {
                    runs: self,
                    destination: &destination,
                    stamp: &stamp,
                    proposal,
                };
                let job = self.for_device(job(compiled, launch), &destination);
                let experiment = tensors::experiment(job, &self.tensors.read_untracked())?;
                work(&attempt, tried.insert(Arc::new(experiment))).await
            };
            if let Some(result) = result.await.transpose() {
                let outcome = Outcome {
                    stamp,
                    compiled: compiled.ok(),
                    ran_on: destination.label(),
                    experiment: tried
                        .filter(|_| result.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Fault)),
                    result,
                };
                self.outcome.set(Some(Arc::new(outcome)));
            }
            self.progress.set(None);
        });
        self.task.set_value(Some(handle));
        spawn_local(async move { task.await.unwrap_or_default() });
    }

    fn for_device(self, mut job: Job, to: &Destination) -> Job {
        job.device = Some(to.device.id.clone());
        job.time = to.device.is_gpu();
        job.options.debug = self.debug.get_untracked();
        job.check = to.device.kind == DeviceKind::Emulator || (to.device.is_gpu() && self.check.get_untracked());
        job
    }

    async fn execute(self, destination: &Destination, job: Job) -> Result<RunReport, JobError> {
        let show = move |text| self.progress.set(Some(text));
        if let Some(runner) = &destination.runner {
            return self.runners.run(runner, job, show).await;
        }
        let doing = format!("Running in {}", destination.device.name);
        show(format!("{doing}…"));
        WORKER.with(|host| host.on_progress(move |progress| show(format!("{doing}: {progress}"))));
        ask(&WORKER, RunRequest::Run(Box::new(job))).await
    }

    pub(super) fn cancel(self) {
        self.task.write_value().take().inspect(|task| task.abort());
        WORKER.with(Host::cancel);
        self.progress.set(None);
    }

    /// The line and message of the last run's fault, while the document is still the one that ran.
    pub(crate) fn fault(self, app: App) -> Option<(u32, String)> {
        let outcome = self
            .outcome
            .get()
            .filter(|outcome| app.document.freshness(&outcome.stamp) == Freshness::Current)?;
        let error = outcome
            .result
            .as_ref()
            .err()
            .filter(|error| error.kind != ErrorKind::Compile)?;
        Some((error.line?, error.message.clone()))
    }
}

/// A job for the kernel as it was compiled.
pub(super) fn job(compiled: &Compiled, launch: Launch) -> Job {
    compiled.request.job(compiled.answer.form.as_ref(), launch)
}

/// A launch for the open kernel.
pub(crate) async fn propose(app: App) -> Result<Proposal, JobError> {
    let request = app.compiler.request.get_untracked();
    ask(&ERRANDS, RunRequest::Propose(Box::new(request))).await
}

pub(super) async fn ask<A: DeserializeOwned + 'static>(
    worker: &'static LocalKey<Host>,
    request: RunRequest,
) -> Result<A, JobError> {
    let (sender, answer) = oneshot::channel();
    worker.with(|host| host.ask(&request, move |answer| drop(sender.send(answer))));
    match answer.await {
        Ok(Ok(answer)) => answer,
        Ok(Err(failure)) => Err(worker_error(failure)),
        Err(oneshot::Canceled) => Err(JobError::new(ErrorKind::Cancelled, "the run was cancelled")),
    }
}

pub(super) fn worker_error(failure: Failure) -> JobError {
    JobError::new(ErrorKind::Worker, format!("the worker {failure}"))
}
