//! One run or sweep at a time, from the click to its outcome.

use std::sync::Arc;
use std::thread::LocalKey;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use tilescope_document::{Action, Freshness, Stamp};
use tilescope_frontend::messages::{RUN_TIME_LIMIT, RunRequest};
use tilescope_protocol::{
    Configuration, DeviceKind, ErrorKind, Job, JobError, JobOptions, Launch, Proposal, RunReport, Timing,
};

use super::runners::{Destination, Runners};
use super::sweep::{self, Trial};
use crate::App;
use crate::compiler::Compiled;
use crate::host::{Failure, Host};
use crate::panes::Pane;

pub(super) fn run_host() -> Host {
    // The worker keeps the limit itself, and then says how far it got. This is in case it cannot.
    Host::new("run-worker_loader.js", RUN_TIME_LIMIT + Duration::from_secs(10))
}

thread_local! {
    static WORKER: Host = run_host();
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
}

impl Outcome {
    pub(super) fn timing(&self) -> Option<&Timing> {
        self.result.as_ref().ok()?.timing.as_ref()
    }

    /// The lengths of the buffers, shortest first.
    pub(super) fn sizes(&self) -> Vec<u64> {
        let mut sizes: Vec<_> =
            self.result.iter().flat_map(|report| &report.buffers).map(|buffer| buffer.len).collect();
        sizes.sort_unstable();
        sizes
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Runs {
    /// What is going on, while something is.
    pub(super) progress: RwSignal<Option<String>>,
    pub(super) outcome: RwSignal<Option<Arc<Outcome>>>,
    pub(super) pinned: RwSignal<Option<Arc<Outcome>>>,
    pub(super) trials: RwSignal<Vec<Trial>>,
    /// What `trials` are of.
    pub(super) swept: RwSignal<Option<Stamp>>,
    /// Whether the interpreter checks a GPU's results. It also counts the work that the roofline needs.
    pub(super) check: RwSignal<bool>,
    task: StoredValue<Option<AbortHandle>>,
    runners: Runners,
}

impl Runs {
    pub(crate) fn new(runners: Runners) -> Self {
        Self {
            progress: RwSignal::new(None),
            outcome: RwSignal::new(None),
            pinned: RwSignal::new(None),
            trials: RwSignal::new(Vec::new()),
            swept: RwSignal::new(None),
            check: RwSignal::new(true),
            task: StoredValue::new(None),
            runners,
        }
    }

    pub(crate) fn start(self, app: App) {
        self.begin(app, async move |destination, job, _| self.execute(destination, job).await.map(Some));
    }

    pub(super) fn sweep(self, app: App) {
        self.begin(app, async move |destination, mut job, stamp| {
            self.trials.set(Vec::new());
            self.swept.set(Some(stamp.clone()));
            let sweep = untrack(|| sweep::read_fields(app))?;
            job.check = false;
            let planned: Vec<Configuration> =
                ask(&WORKER, RunRequest::PlanSweep(Box::new((job.clone(), sweep.clone())))).await?;
            let mut reference = None;
            if !sweep.constants.is_empty() {
                let mut untimed = job.clone();
                untimed.time = false;
                reference = Some(self.execute(destination, untimed).await?);
            }
            let trial = |configuration| Trial { configuration, result: None, other_work: None };
            self.trials.set(planned.iter().cloned().map(trial).collect());
            for (index, configuration) in planned.iter().enumerate() {
                configuration.apply(&mut job);
                let result = self.execute(destination, job.clone()).await;
                let trial = &mut self.trials.write()[index];
                trial.other_work =
                    result.as_ref().ok().zip(reference.as_ref()).and_then(|(ours, own)| ours.other_work_than(own));
                trial.result = Some(result);
            }
            Ok(None)
        });
    }

    /// Replaces whatever is running by `work`, which gets the job that the document describes, and the document's stamp.
    fn begin(
        self,
        app: App,
        work: impl AsyncFnOnce(&Destination, Job, &Stamp) -> Result<Option<RunReport>, JobError> + 'static,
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
            let result = async {
                let compiled = compiled.as_ref().map_err(|failure| JobError::new(ErrorKind::Worker, failure))?;
                let job = |launch| self.for_device(job(compiled, launch), &destination);
                if let Some(own) = &stamp.launch {
                    return work(&destination, job(read_launch(own)?), &stamp).await;
                }
                let request = RunRequest::Propose(Box::new(compiled.request.source.clone()));
                let proposal: Proposal = ask(&WORKER, request).await?;
                let result = work(&destination, job(proposal.launch.clone()), &stamp).await;
                result.transpose().map(|result| proposal.qualify(result)).transpose()
            };
            if let Some(result) = result.await.transpose() {
                let outcome = Outcome { stamp, compiled: compiled.ok(), ran_on: destination.label(), result };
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
        let outcome =
            self.outcome.get().filter(|outcome| app.document.freshness(&outcome.stamp) == Freshness::Current)?;
        let error = outcome.result.as_ref().err().filter(|error| error.kind != ErrorKind::Compile)?;
        Some((error.line?, error.message.clone()))
    }
}

/// A job for the kernel as it was compiled.
pub(super) fn job(compiled: &Compiled, launch: Launch) -> Job {
    let source = &compiled.request.source;
    let options = source.options_with(compiled.answer.form.as_ref(), compiled.request.options.clone());
    let mut job = Job::new(tilescope_simulate::kernel(&source.text, &options), launch);
    job.options = JobOptions {
        target: options.target.map(|target| target.to_string()),
        num_warps: options.num_warps,
        num_stages: options.num_stages,
        matrix_instr_size: Some(options.matrix_instr_size),
    };
    job
}

pub(super) fn read_launch(text: &str) -> Result<Launch, JobError> {
    Launch::parse(text).map_err(|error| JobError::new(ErrorKind::Launch, format!("the launch cannot be read: {error}")))
}

/// A launch for the open kernel.
pub(crate) async fn propose(app: App) -> Result<Proposal, JobError> {
    let source = app.compiler.request.get_untracked().source;
    ask(&ERRANDS, RunRequest::Propose(Box::new(source))).await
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
