//! Timing a kernel under each combination of some values, and adopting one of them.

mod fields;
mod table;

use leptos::prelude::*;
use tilescope_document::{Action, Freshness, Stamp};
use tilescope_protocol::{Configuration, ErrorKind, Job, JobError, Judge, Sweep, Trial};
use tilescope_workers::messages::{RunRequest, read_launch};

pub(super) use fields::{fields, read_fields};
pub(super) use table::results;

use self::fields::grid_formula;
use super::session::{self, Attempt, ERRANDS};
use crate::App;

/// A sweep, as far as it has come.
pub(super) struct Swept {
    stamp: Stamp,
    configurations: Vec<Configuration>,
    /// One for each configuration that has run.
    trials: Vec<Trial>,
}

/// Runs every configuration of `job`, and shows each result as it arrives.
pub(super) async fn run(app: App, attempt: &Attempt<'_>, job: Job) -> Result<(), JobError> {
    let swept = app.runs.swept;
    swept.set(None);
    let sweep = untrack(|| read_fields(app))?;
    let configurations = plan(job.clone(), sweep.clone()).await?;
    let judge = judge(attempt, &job, &sweep).await?;
    swept.set(Some(Swept {
        stamp: attempt.stamp.clone(),
        configurations: configurations.clone(),
        trials: Vec::new(),
    }));
    let keep = |trial| {
        swept
            .write()
            .as_mut()
            .expect("only a later sweep replaces it")
            .trials
            .push(trial)
    };
    try_each(attempt, &job, judge, &configurations, keep).await
}

/// Runs the job as it is, for the outputs that each configuration must give too.
pub(super) async fn judge(attempt: &Attempt<'_>, job: &Job, sweep: &Sweep) -> Result<Judge, JobError> {
    let mut reference = Judge::reference_job(job);
    reference.digest = true;
    Judge::new(sweep, attempt.run(reference).await)
}

pub(super) async fn try_each(
    attempt: &Attempt<'_>,
    job: &Job,
    mut judge: Judge,
    configurations: &[Configuration],
    mut keep: impl FnMut(Trial),
) -> Result<(), JobError> {
    for configuration in configurations {
        let mut job = job.clone();
        job.digest = true;
        configuration.apply(&mut job);
        let trial = judge.trial(attempt.run(job).await);
        if trial.ends_sweep() {
            return trial.result.map(drop);
        }
        keep(trial);
    }
    Ok(())
}

async fn plan(job: Job, sweep: Sweep) -> Result<Vec<Configuration>, JobError> {
    session::ask(&ERRANDS, RunRequest::PlanSweep(Box::new((job, sweep)))).await
}

/// Takes a row's options and constants. Its grid was for the sizes that were swept, and is computed anew if they may
/// have changed.
pub(super) async fn adopt(app: App, row: Configuration, freshness: Freshness) {
    let stamp = app.document.stamp.get_untracked();
    let grid = match &stamp.launch {
        Some(launch) if freshness != Freshness::Current && !row.constants.is_empty() => regrid(app, &row, launch).await,
        _ => Ok(row.grid),
    };
    if *app.document.stamp.read_untracked() != stamp {
        return;
    }
    app.document.apply(Action::Adopt {
        row,
        grid: grid.as_ref().ok().copied(),
    });
    if let Err(error) = grid {
        app.notices.problem(format!(
            "The launch's grid is as it was, and may not suit these constants: {}.",
            error.message
        ));
    }
}

/// The grid that the row's constants need for the present launch.
async fn regrid(app: App, row: &Configuration, launch: &str) -> Result<[u32; 3], JobError> {
    let compiled = app
        .compiler
        .settled()
        .await
        .map_err(|failure| JobError::new(ErrorKind::Worker, failure))?;
    let job = session::job(&compiled, read_launch(launch)?);
    let constants = row
        .constants
        .iter()
        .map(|(name, value)| (name.clone(), vec![value.clone()]))
        .collect();
    let only_this_row = Sweep {
        constants,
        grid: grid_formula(app),
        ..Sweep::default()
    };
    Ok(plan(job, only_this_row).await?[0].grid)
}
