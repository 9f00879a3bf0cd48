//! The worker that hosts the interpreter and the emulator, and all else that the first load can do without.

use std::cell::RefCell;

use tilescope_core::{Card, LineIndex};
use tilescope_project::FolderListing;
use tilescope_protocol::link::Link;
use tilescope_protocol::{
    Check, Configuration, Device, ErrorKind, Job, JobError, Progress, Proposal, RunReport, Sweep, Tensor,
};
use tilescope_simulate::{
    Focus, Forecaster, Inspection, Simulator, compare_with_expected, is_autotuned, plan_forecast, plan_sweep, propose,
    read_tensors, run_watched, source_of, timeline,
};
use tilescope_views::data::{Data, Selection};
use tilescope_views::forecast::{self, Row};
use tilescope_views::timeline::Table;
use tilescope_workers::messages::{
    CompileRequest, Experiment, ForecastAnswer, RUN_TIME_LIMIT, RunRequest, read_launch,
};
use tilescope_workers::worker::{now_ms, serve, tell_progress};

const MS_BETWEEN_PROGRESS: f64 = 500.0;
/// When a run has taken this long, its progress comes with advice on shortening it.
const MS_BEFORE_ADVICE: f64 = 2000.0;

thread_local! {
    /// The last run that was looked into, so that choosing another element does not repeat it.
    static INSPECTED: RefCell<Option<(Job, Option<Focus>, Inspection)>> = const { RefCell::new(None) };
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Answer {
    Tensors(Result<Vec<Tensor>, JobError>),
    Compared(Result<Check, JobError>),
    Inspected(Result<Data, JobError>),
    Proposed(Result<Proposal, JobError>),
    Planned(Result<Vec<Configuration>, JobError>),
    Recorded(Result<Table, JobError>),
    Forecast(Box<Result<ForecastAnswer, JobError>>),
    PlannedForecast(Result<(Sweep, Vec<Configuration>), JobError>),
    Rows(Result<Vec<Row>, JobError>),
    Ran(Box<Result<RunReport, JobError>>),
    Listed(FolderListing),
    Opened(Box<Result<Link, String>>),
}

fn main() {
    serve(|request| match request {
        RunRequest::ReadTensors(file) => {
            Answer::Tensors(read_tensors(&file.0).map_err(|problem| JobError::new(ErrorKind::Launch, problem)))
        }
        RunRequest::Compare(experiment, outputs) => {
            Answer::Compared(compare_with_expected(&experiment.job, &outputs, &experiment.references))
        }
        RunRequest::Inspect(experiment, selection) => Answer::Inspected(inspect(&experiment, &selection)),
        RunRequest::Propose(request) => Answer::Proposed(launch_for(&request)),
        RunRequest::Timeline(request, launch) => Answer::Recorded(record(&request, launch.as_deref())),
        RunRequest::PlanSweep(asked) => Answer::Planned(plan_sweep(&asked.0, &asked.1)),
        RunRequest::Forecast(request, launch, card) => {
            Answer::Forecast(Box::new(predict(&request, launch.as_deref(), card)))
        }
        RunRequest::PlanForecast(asked) => Answer::PlannedForecast(plan_ranking(&asked.0, asked.1)),
        RunRequest::ForecastEach(job, card, configurations) => Answer::Rows(predict_each(&job, card, configurations)),
        RunRequest::ListKernels(folder) => Answer::Listed(folder.list()),
        RunRequest::OpenKernel(folder, kernel) => Answer::Opened(Box::new(folder.open(&kernel))),
        RunRequest::Run(job) => Answer::Ran(Box::new(run(&job))),
    });
}

fn launch_for(CompileRequest { source, options }: &CompileRequest) -> Result<Proposal, JobError> {
    propose(&source.text, &source.options(options.clone())).map_err(|errors| {
        let mut error = JobError::new(ErrorKind::Compile, &errors[0].message);
        error.line = Some(LineIndex::new(&source.text).position(errors[0].span.start).line);
        error
    })
}

fn record(request: &CompileRequest, launch: Option<&str>) -> Result<Table, JobError> {
    let mut is_guessed = false;
    let launch = match launch {
        Some(own) => read_launch(own)?,
        None => {
            let proposal = launch_for(request)?;
            is_guessed = !proposal.doubts.is_empty();
            proposal.launch
        }
    };
    let form = request.source.form(&request.options);
    let (program, timeline) = timeline(&request.job(form.as_ref(), launch))?;
    let mut table = Table::new(&timeline, program, &LineIndex::new(&request.source.text));
    if let Some(fault) = table.fault.as_mut().filter(|_| is_guessed) {
        fault.message += ". Part of the launch was guessed, so the fault may be the launch's own";
    }
    Ok(table)
}

fn predict(request: &CompileRequest, own_launch: Option<&str>, card: Card) -> Result<ForecastAnswer, JobError> {
    let launch = own_launch.map_or_else(|| Ok(launch_for(request)?.launch), read_launch)?;
    let form = request.source.form(&request.options);
    let forecast = Forecaster::new(&request.job(form.as_ref(), launch), card)?.forecast()?;
    let lines = LineIndex::new(&request.source.text);
    let mut notes = vec![forecast::provenance(card)];
    notes.extend(own_launch.is_none().then(|| forecast::PROPOSED_SIZES.to_owned()));
    notes.extend(forecast::assumptions(forecast.prediction.iter(), &lines));
    Ok(ForecastAnswer {
        lines: forecast
            .prediction
            .iter()
            .flat_map(|prediction| forecast::costly_lines(prediction, &lines))
            .collect(),
        notes,
        forecast,
    })
}

fn plan_ranking(job: &Job, mut sweep: Sweep) -> Result<(Sweep, Vec<Configuration>), JobError> {
    if is_autotuned(job) {
        sweep = Sweep {
            autotune: true,
            grid: sweep.grid,
            ..Sweep::default()
        };
    }
    let configurations = plan_forecast(job, &sweep)?;
    Ok((sweep, configurations))
}

fn predict_each(job: &Job, card: Card, configurations: Vec<Configuration>) -> Result<Vec<Row>, JobError> {
    let forecaster = Forecaster::new(job, card)?;
    let row = |configuration| Row {
        result: forecaster.forecast_with(&configuration),
        configuration,
    };
    Ok(configurations.into_iter().map(row).collect())
}

fn run(job: &Job) -> Result<RunReport, JobError> {
    let simulator = if job.device == Some(Device::emulator().id) {
        Simulator::Emulator
    } else {
        Simulator::Interpreter
    };
    run_watched(job, simulator, &mut watcher())
}

fn inspect(experiment: &Experiment, selection: &Selection) -> Result<Data, JobError> {
    let job = &experiment.job;
    let kept = INSPECTED
        .take()
        .filter(|(ran, focus, _)| ran == job && *focus == selection.focus);
    let inspection = match kept {
        Some((_, _, inspection)) => inspection,
        None => Inspection::new(job, selection.focus, &mut watcher())?,
    };
    let source = source_of(job, None)?.map_or("", |(text, _)| text);
    let data = Data::new(
        source,
        &inspection,
        &experiment.input_shapes,
        &experiment.references,
        selection,
    );
    INSPECTED.set(Some((job.clone(), selection.focus, inspection)));
    data
}

/// Keeps to the time limit, and tells the page of progress.
fn watcher() -> impl FnMut(Progress) -> Result<(), JobError> {
    let start = now_ms();
    let mut last_told = 0.0;
    move |progress| {
        let elapsed = now_ms() - start;
        if elapsed > RUN_TIME_LIMIT.as_millis() as f64 {
            return Err(JobError::time_limit(RUN_TIME_LIMIT, Some(progress)));
        }
        if elapsed > last_told + MS_BETWEEN_PROGRESS {
            last_told = elapsed;
            let advice = if elapsed > MS_BEFORE_ADVICE {
                format!(" {}.", progress.advice())
            } else {
                String::new()
            };
            tell_progress(&format!("{progress}.{advice}"));
        }
        Ok(())
    }
}
