//! Triton's predicted times: of the kernel as it is, and of each configuration that it could have.

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_core::{Card, LineIndex};
use tilescope_document::{Action, DocumentId, Freshness, Stamp};
use tilescope_protocol::{Configuration, Job, JobError, Sweep, Trial};
use tilescope_views::forecast::{self, HEADINGS, Row};
use tilescope_workers::messages::{ForecastAnswer, RunRequest};

use super::session::{self, Attempt, WORKER, run_host, worker_error};
use super::sweep;
use crate::host::{Failure, Host};
use crate::widgets::{Choice, prose, table};
use crate::{App, format};

thread_local!(static FORECASTER: Host = run_host());

/// How many rows the worker is asked for at a time. The table is drawn again after each lot.
const LOT: usize = 16;

/// A table of predictions, as far as it has come.
pub(super) struct Ranked {
    stamp: Stamp,
    card: Card,
    rows: Vec<Row>,
    total: usize,
    notes: Vec<String>,
    /// For the rows that have been timed on a GPU, by position.
    trials: Vec<(usize, Trial)>,
}

/// The card that the user chose, if it is of the target in force, or else that target's first.
pub(crate) fn card(app: App) -> Card {
    forecast::card_for(app.compiler.target(), app.runs.card.get())
}

pub(crate) fn card_choice(app: App) -> AnyView {
    let choose = move |name: String| {
        let Ok(card) = name.parse::<Card>() else { return };
        app.runs.card.set(Some(card));
        if card.target() != app.compiler.target() {
            app.document.apply(Action::PickTarget(card.target().to_string()));
        }
    };
    let cards: Vec<_> = Card::all()
        .map(|card| (card.name().to_owned(), card.title().to_owned()))
        .collect();
    view! { <Choice label="Card" options=cards value=Signal::derive(move || card(app).name().to_owned()) on_change=choose /> }
        .into_any()
}

/// A prediction takes the worker that runs kernels, which is as large as all the rest. So a newcomer's first load
/// leaves it out, until the document changes or the prediction is asked for.
pub(crate) fn hold_forecast(app: App) {
    app.runs.untouched.set(Some(untrack(|| revision(app))));
}

fn revision(app: App) -> (DocumentId, u32) {
    (app.document.id.get(), app.document.revision.get())
}

fn is_held(app: App) -> bool {
    app.runs.card.get().is_none() && app.runs.untouched.get() == Some(revision(app))
}

pub(crate) fn forecast_button(app: App) -> impl IntoView {
    view! { <button hidden=move || !is_held(app) on:click=move |_| app.runs.untouched.set(None)>"Predict its time"</button> }
}

/// The forecast for the last kernel that compiled. An edit leaves it on show until the next arrives.
pub(crate) fn follow_forecast(app: App) -> RwSignal<Option<Result<ForecastAnswer, JobError>>> {
    let answer = RwSignal::new(None);
    let launch = Memo::new(move |_| app.document.settings.read().launch.clone());
    let subject = Memo::new(move |_| {
        (
            app.document.id.get(),
            app.document.stamp.read().kernel.clone(),
            card(app),
        )
    });
    let is_held = Memo::new(move |_| is_held(app));
    Effect::new(move |before| {
        let good = app.compiler.good.get();
        if good.is_none() || before != Some(subject.get()) {
            answer.set(None);
        }
        if let Some(good) = good.filter(|_| !(app.compiler.busy.get() || is_held.get())) {
            let request = RunRequest::Forecast(Box::new(good.request.clone()), launch.get(), card(app));
            let accept = move |given: Result<_, Failure>| {
                answer.try_set(Some(given.unwrap_or_else(|failure| Err(worker_error(failure)))));
            };
            FORECASTER.with(|host| host.ask(&request, accept));
        }
        subject.get()
    });
    answer
}

/// Ranks the file's autotune configs or, if it has none, the values to sweep. On a GPU, then times the shortlist.
pub(super) async fn run(app: App, attempt: &Attempt<'_>, job: Job) -> Result<(), JobError> {
    let ranked = app.runs.ranked;
    ranked.set(None);
    let card = untrack(|| card(app));
    let typed = untrack(|| sweep::read_fields(app))?;
    let (sweep, configurations): (Sweep, Vec<Configuration>) =
        session::ask(&WORKER, RunRequest::PlanForecast(Box::new((job.clone(), typed)))).await?;
    let text = app.compiler.request.read_untracked().source.text.clone();
    let mut notes = vec![forecast::provenance(card)];
    notes.extend(
        attempt
            .stamp
            .launch
            .is_none()
            .then(|| forecast::PROPOSED_SIZES.to_owned()),
    );
    ranked.set(Some(Ranked {
        stamp: attempt.stamp.clone(),
        card,
        rows: Vec::new(),
        total: configurations.len(),
        notes,
        trials: Vec::new(),
    }));
    let change = |edit: &mut dyn FnMut(&mut Ranked)| ranked.update(|ranked| ranked.iter_mut().for_each(edit));

    let mut rows: Vec<Row> = Vec::new();
    for lot in configurations.chunks(LOT) {
        app.runs
            .progress
            .set(Some(format!("Predicting: {} of {}…", rows.len(), configurations.len())));
        let request = RunRequest::ForecastEach(Box::new(job.clone()), card, lot.to_vec());
        rows.extend(session::ask::<Vec<Row>>(&WORKER, request).await?);
        change(&mut |ranked| ranked.rows.clone_from(&rows));
    }
    let assumptions = forecast::assumptions(rows.iter().filter_map(Row::prediction), &LineIndex::new(&text));
    change(&mut |ranked| ranked.notes.extend_from_slice(&assumptions));

    if job.time {
        let shortlist = forecast::shortlist(&rows);
        let chosen: Vec<_> = shortlist.iter().map(|&at| rows[at].configuration.clone()).collect();
        let mut positions = shortlist.into_iter();
        let keep = |trial: Trial| {
            let mut timed = positions.next().map(|at| (at, trial));
            change(&mut |ranked| ranked.trials.extend(timed.take()));
        };
        let judge = sweep::judge(attempt, &job, &sweep).await?;
        sweep::try_each(attempt, &job, judge, &chosen, keep).await?;
    }
    Ok(())
}

fn measured(trial: &Trial) -> String {
    match (&trial.result, &trial.objection, trial.timing()) {
        (Err(error), ..) => error.to_string(),
        (_, Some(objection), _) => objection.to_string(),
        (Ok(report), _, Some(ours)) => match report.triton.as_ref().and_then(|triton| triton.timing.as_ref()) {
            Some(theirs) => format!("Triton {}", format::microseconds(theirs.median_us)),
            None => format!("Tilescope {}", format::microseconds(ours.median_us)),
        },
        (.., None) => "no timing".to_owned(),
    }
}

pub(super) fn results(app: App) -> Option<AnyView> {
    let ranked = app.runs.ranked.read();
    let ranked = ranked.as_ref()?;
    let stamp = ranked.stamp.clone();
    let freshness = Memo::new(move |_| app.document.freshness(&stamp));
    let is_complete = ranked.rows.len() == ranked.total;
    let is_timed = !ranked.trials.is_empty();
    let shortlist = forecast::shortlist(&ranked.rows);
    let row = |at: usize| {
        let configuration = &ranked.rows[at].configuration;
        let adopted = configuration.clone();
        let choose = move |_| spawn_local(sweep::adopt(app, adopted.clone(), freshness.get()));
        let trial = ranked.trials.iter().find(|(timed, _)| *timed == at);
        let measured =
            is_timed.then(|| view! { <td>{trial.map_or("–".to_owned(), |(_, trial)| measured(trial))}</td> });
        let cells = match ranked.rows[at].cells(ranked.card) {
            Ok(cells) => Vec::from(cells.map(|cell| view! { <td>{cell}</td> })).into_any(),
            Err(why) => view! { <td colspan="6" class="error-text">{prose(&why)}</td> }.into_any(),
        };
        let is_shortlisted = is_complete && shortlist.contains(&at);
        let is_of_other_kernel = move || freshness.get() == Freshness::OtherKernel;
        view! {
            <tr class:chosen=is_shortlisted>
                <th scope="row">
                    <button class="link" title="Use these options" disabled=is_of_other_kernel on:click=choose>
                        {forecast::label(configuration)}
                    </button>
                </th>
                {measured}
                {cells}
            </tr>
        }
    };
    let rows = forecast::ranking(&ranked.rows).into_iter().map(row).collect_view();
    let headings: Vec<&str> = ["Configuration"]
        .into_iter()
        .chain(is_timed.then_some("Measured"))
        .chain(HEADINGS)
        .collect();
    let progress =
        (!is_complete).then(|| format!("{} of {} configurations are ranked.", ranked.rows.len(), ranked.total));
    let notes = ranked
        .notes
        .iter()
        .cloned()
        .chain(is_timed.then(|| forecast::MEASURED.to_owned()))
        .chain(progress);
    let notes = notes
        .map(|note| view! { <p class="muted">{prose(&note)}</p> })
        .collect_view();
    let python = forecast::shortlist_as_python(&ranked.rows)
        .filter(|_| is_complete)
        .map(|python| {
            let lines = python.lines().count();
            view! { <textarea class="mono" aria-label="Shortlist" readonly wrap="off" rows=lines prop:value=python /> }
        });
    let view = view! {
        <section class="card" id="ranking" aria-label="Ranking">
            <div class="row"><h3>"Ranking"</h3>{app.document.provenance(ranked.stamp.clone())}</div>
            {notes}
            {python}
            {table(&headings, rows)}
        </section>
    };
    Some(view.into_any())
}
