//! One run or sweep at a time, from the click to its outcome.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{AbortHandle, abortable};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use tilescope_frontend::messages::{CompileRequest, RunRequest};
use tilescope_protocol::{
    Client, ClientError, Configuration, DeviceKind, ErrorKind, Job, JobError, JobOptions, JobState, Launch, RunReport,
};

use super::runners::Destination;
use super::sweep::{Fields, Trial};
use crate::App;
use crate::host::Host;
use crate::panes::Pane;

pub(super) fn run_host() -> Host {
    Host::new("run-worker_loader.js", Duration::from_secs(300))
}

thread_local!(static WORKER: Host = run_host());

/// A finished run, with what it was a run of.
pub(super) struct Outcome {
    pub request: CompileRequest,
    pub launch: Option<String>,
    /// The device's label.
    pub ran_on: String,
    pub result: Result<RunReport, JobError>,
}

#[derive(Clone, Copy)]
pub(crate) struct Runs {
    /// What is going on, while something is.
    pub(super) progress: RwSignal<Option<String>>,
    pub(super) outcome: RwSignal<Option<Arc<Outcome>>>,
    pub(super) pinned: RwSignal<Option<Arc<Outcome>>>,
    pub(super) trials: RwSignal<Vec<Trial>>,
    /// Whether the interpreter checks a GPU's results. It also counts the work that the roofline needs.
    pub(super) check: RwSignal<bool>,
    pub(super) sweep_fields: Fields,
    task: StoredValue<Option<AbortHandle>>,
    /// The job that a runner holds, for cancelling.
    remote: StoredValue<Option<(Client, String)>, LocalStorage>,
}

impl Runs {
    pub(crate) fn new() -> Self {
        Self {
            progress: RwSignal::new(None),
            outcome: RwSignal::new(None),
            pinned: RwSignal::new(None),
            trials: RwSignal::new(Vec::new()),
            check: RwSignal::new(true),
            sweep_fields: Fields::new(),
            task: StoredValue::new(None),
            remote: StoredValue::new_local(None),
        }
    }

    pub(crate) fn start(self, app: App) {
        self.begin(app, async move |destination, job| self.execute(destination, job).await.map(Some));
    }

    pub(super) fn sweep(self, app: App) {
        self.begin(app, async move |destination, mut job| {
            let sweep = untrack(|| self.sweep_fields.read(app))?;
            job.check = false;
            let planned: Vec<Configuration> =
                ask_worker(RunRequest::PlanSweep(Box::new((job.clone(), sweep.clone())))).await?;
            let mut reference = None;
            if !sweep.constants.is_empty() {
                let mut untimed = job.clone();
                untimed.time = false;
                reference = Some(self.execute(destination, untimed).await?);
            }
            let trial = |configuration: &Configuration| {
                let mut launch = job.launch.clone();
                launch.grid = configuration.grid;
                Trial { configuration: configuration.clone(), launch, result: None, other_work: None }
            };
            self.trials.set(planned.iter().map(trial).collect());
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

    /// Replaces whatever is running by `work`, which gets the job that the document describes.
    fn begin(
        self,
        app: App,
        work: impl AsyncFnOnce(&Destination, Job) -> Result<Option<RunReport>, JobError> + 'static,
    ) {
        self.cancel();
        app.document.show(Pane::Run);
        self.outcome.set(None);
        self.trials.set(Vec::new());
        self.progress.set(Some("Starting…".to_owned()));
        let (task, handle) = abortable(async move {
            app.runners.settle().await;
            let destination = untrack(|| app.runners.chosen());
            // A GPU's own target is meant, unless the user has named another.
            if app.document.options.read_untracked().target.is_none() && destination.device.target.is_some() {
                app.document.options.write().target = destination.device.target.clone();
            }
            let (request, launch) = (app.compiler.request.get_untracked(), app.document.launch.get_untracked());
            let result = async {
                let launch = read_or_propose(launch.as_deref(), &request).await?;
                work(&destination, self.job(&request, launch, &destination)).await
            };
            let result = result.await.transpose();
            self.outcome
                .set(result.map(|result| Arc::new(Outcome { request, launch, ran_on: destination.label(), result })));
            self.progress.set(None);
        });
        self.task.set_value(Some(handle));
        spawn_local(async move { task.await.unwrap_or_default() });
    }

    fn job(self, request: &CompileRequest, launch: Launch, to: &Destination) -> Job {
        let options = request.source.options(request.options.clone());
        let mut job = Job::new(tilescope_simulate::kernel(&request.source.text, &options), launch);
        job.options = JobOptions {
            target: options.target.map(|target| target.to_string()),
            num_warps: options.num_warps,
            num_stages: options.num_stages,
            matrix_instr_size: Some(options.matrix_instr_size),
        };
        job.device = Some(to.device.id.clone());
        job.time = to.device.is_gpu();
        job.check = to.device.kind == DeviceKind::Emulator || (to.device.is_gpu() && self.check.get_untracked());
        job
    }

    async fn execute(self, destination: &Destination, job: Job) -> Result<RunReport, JobError> {
        let Some(runner) = &destination.runner else {
            self.progress.set(Some(format!("Running in {}…", destination.device.name)));
            return ask_worker(RunRequest::Run(Box::new(job))).await;
        };
        let client = runner.client();
        let refused = |error: ClientError| JobError::new(ErrorKind::Device, error.to_string());
        // Submitting goes on even if this future is dropped: a job that arrives after a cancel must be cancelled too.
        let (sender, submitted) = oneshot::channel();
        let submitter = client.clone();
        spawn_local(async move {
            if let Err(Ok(unwanted)) = sender.send(submitter.submit(&job).await) {
                submitter.cancel(&unwanted.id).await.ok();
            }
        });
        let mut status = submitted.await.expect("the submitter always answers").map_err(refused)?;
        self.remote.set_value(Some((client.clone(), status.id.clone())));
        let result = loop {
            self.progress.set(Some(match status.state {
                JobState::Done { report } => break Ok(*report),
                JobState::Failed { error } => break Err(error),
                JobState::Queued { reason } => format!("Queued: {reason}"),
                JobState::Running { device, .. } => format!("Running on {device}…"),
            }));
            status = client.wait(&status.id).await.map_err(refused)?;
        };
        self.remote.set_value(None);
        result
    }

    pub(super) fn cancel(self) {
        self.task.write_value().take().inspect(|task| task.abort());
        WORKER.with(Host::cancel);
        if let Some((client, id)) = self.remote.write_value().take() {
            spawn_local(async move { drop(client.cancel(&id).await) });
        }
        self.progress.set(None);
    }

    /// The line and message of the last run's fault, while the text is still the one that ran.
    pub(crate) fn fault(self, app: App) -> Option<(u32, String)> {
        let outcome = self.outcome.get()?;
        let error = outcome.result.as_ref().err().filter(|error| error.kind != ErrorKind::Compile)?;
        (outcome.request.source == app.compiler.request.read().source).then_some((error.line?, error.message.clone()))
    }
}

async fn read_or_propose(launch: Option<&str>, request: &CompileRequest) -> Result<Launch, JobError> {
    let Some(text) = launch else { return ask_worker(RunRequest::Propose(Box::new(request.source.clone()))).await };
    Launch::parse(text).map_err(|error| JobError::new(ErrorKind::Launch, format!("the launch cannot be read: {error}")))
}

async fn ask_worker<A: DeserializeOwned + 'static>(request: RunRequest) -> Result<A, JobError> {
    let (sender, answer) = oneshot::channel();
    WORKER.with(|host| host.ask(&request, move |answer| drop(sender.send(answer))));
    match answer.await {
        Ok(Ok(answer)) => answer,
        Ok(Err(failure)) => Err(JobError::new(ErrorKind::Worker, format!("the worker {failure}"))),
        Err(oneshot::Canceled) => Err(JobError::new(ErrorKind::Cancelled, "the run was cancelled")),
    }
}
