//! A run's data: its buffers as pictures, and the values of one line.

mod figure;

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_protocol::JobError;
use tilescope_simulate::Focus;
use tilescope_views::data::{Data, Selection};
use tilescope_workers::messages::{Experiment, RunRequest};

use super::session::{Outcome, run_host, worker_error};
use crate::host::{Failure, Host};
use crate::widgets::Choice;
use crate::{App, format};

/// A larger launch, or one that ran on a GPU, is run again for its data only when the user asks.
const MOST_BYTES_UNASKED: u64 = 16 << 20;

thread_local!(static INSPECTOR: Host = run_host());

#[derive(Clone, Copy)]
struct Viewer {
    app: App,
    outcome: StoredValue<Arc<Outcome>>,
    selection: RwSignal<Selection>,
    answer: RwSignal<Option<Result<Data, JobError>>>,
}

pub(super) fn section(app: App, outcome: &Arc<Outcome>) -> Option<AnyView> {
    let experiment = outcome.experiment.clone()?;
    let is_wanted = RwSignal::new(!experiment.job.time && experiment.job.launch.bytes() <= MOST_BYTES_UNASKED);
    let viewer = Viewer {
        app,
        outcome: StoredValue::new(outcome.clone()),
        selection: RwSignal::new(Selection::default()),
        answer: RwSignal::new(None),
    };
    let grid = experiment.job.launch.grid;
    Effect::new(move |_| is_wanted.get().then(|| viewer.ask(&experiment)));
    on_cleanup(|| INSPECTOR.with(Host::cancel));

    let status = move || match &*viewer.answer.read() {
        None => "Running it in the interpreter…".to_owned(),
        Some(Err(error)) => format!("The interpreter gave no data: {error}"),
        Some(Ok(_)) => "As the interpreter runs it. Choose an element to read it.".to_owned(),
    };
    let buffers =
        move || viewer.with_data(|data| data.buffers.iter().map(|it| figure::view(viewer, it)).collect_view());
    let of_line =
        move || viewer.with_data(|data| data.of_line.iter().map(|it| figure::view(viewer, it)).collect_view());
    let view = view! {
        <p hidden=is_wanted><button on:click=move |_| is_wanted.set(true)>"Look into the data"</button></p>
        <div id="data" hidden=move || !is_wanted.get()>
            <p class="muted">{status}</p>
            {buffers}
            {move || viewer.with_data(|data| folded(viewer, data))}
            {focus_fields(viewer, grid)}
            <div id="values">{of_line}</div>
        </div>
    };
    Some(view.into_any())
}

impl Viewer {
    fn ask(self, experiment: &Experiment) {
        let request = RunRequest::Inspect(Box::new(experiment.clone()), self.selection.get());
        let accept = move |answer: Result<_, Failure>| {
            self.answer
                .try_set(Some(answer.unwrap_or_else(|failure| Err(worker_error(failure)))));
        };
        INSPECTOR.with(|host| host.ask(&request, accept));
    }

    fn with_data<T>(self, read: impl FnOnce(&Data) -> T) -> Option<T> {
        self.answer.read().as_ref()?.as_ref().ok().map(read)
    }

    fn focus(self) -> Option<Focus> {
        self.selection.read().focus
    }

    fn set_focus(self, focus: Focus) {
        let mut selection = self.selection.write();
        if selection.focus.map(|old| old.line) != Some(focus.line) {
            selection.value = None;
        }
        selection.focus = Some(focus);
    }
}

fn folded(viewer: Viewer, data: &Data) -> Option<AnyView> {
    let button = |&(number, ref name): &(usize, String)| {
        let unfold = move |_| viewer.selection.update(|selection| selection.unfolded.extend([number]));
        view! { <button class="link" on:click=unfold>{name.clone()}</button> }
    };
    let buttons = data.folded.iter().map(button).collect_view();
    (!data.folded.is_empty())
        .then(|| view! { <div class="row"><span class="muted">"Not written:"</span>{buttons}</div> }.into_any())
}

/// One number of the focus. It is hidden if it can only be 0.
fn focus_field(
    viewer: Viewer,
    name: &'static str,
    most: Signal<u64>,
    get: fn(Focus) -> u64,
    set: fn(&mut Focus, u64),
) -> AnyView {
    let typed = move |event| {
        if let Ok(number) = event_target_value(&event).parse::<u64>() {
            let mut focus = viewer.focus().unwrap_or_default();
            set(&mut focus, number.min(most.get()));
            viewer.set_focus(focus);
        }
    };
    let value = move || viewer.focus().map(|focus| get(focus).to_string()).unwrap_or_default();
    view! {
        <label hidden=move || most.get() == 0>
            <span>{name}</span>
            <input type="number" aria-label=name min="0" max=most prop:value=value on:input=typed />
        </label>
    }
    .into_any()
}

fn focus_fields(viewer: Viewer, grid: [u32; 3]) -> AnyView {
    let lines = viewer.outcome.read_value().stamp.text.lines().count() as u64;
    let [across, down, deep] = grid.map(|size| Signal::stored(u64::from(size.saturating_sub(1))));
    let last_trip = Signal::derive(move || viewer.with_data(|data| data.trips.saturating_sub(1)).unwrap_or(0));
    let values = Memo::new(move |_| viewer.with_data(|data| data.values.clone()).unwrap_or_default());
    let options = Signal::derive(move || {
        (0..)
            .map(|at: usize| at.to_string())
            .zip(values.get())
            .collect::<Vec<_>>()
    });
    let chosen = Signal::derive(move || viewer.with_data(|data| data.value.to_string()).unwrap_or_default());
    let cursor_line = move || Some(*viewer.app.selection.get()?.lines.start());
    let take_cursor = move |_| {
        let focus = viewer.focus().unwrap_or_default();
        cursor_line().inspect(|&line| viewer.set_focus(Focus { line, ..focus }));
    };
    let nothing = move || {
        let focus = viewer.focus().filter(|_| values.read().is_empty())?;
        let program = format::joined(focus.program, ", ");
        Some(format!(
            "Program ({program}) computes no numbers on line {}.",
            focus.line
        ))
    };
    view! {
        <div class="row">
            <h3>"Values"</h3>
            {focus_field(viewer, "Line", Signal::stored(lines), |it| it.line.into(), |it, line| it.line = line as u32)}
            <button class="link" hidden=move || cursor_line().is_none() on:click=take_cursor>"The cursor's line"</button>
            {focus_field(viewer, "Program x", across, |it| it.program[0].into(), |it, x| it.program[0] = x as u32)}
            {focus_field(viewer, "Program y", down, |it| it.program[1].into(), |it, y| it.program[1] = y as u32)}
            {focus_field(viewer, "Program z", deep, |it| it.program[2].into(), |it, z| it.program[2] = z as u32)}
            {focus_field(viewer, "Trip", last_trip, |it| it.trip, |it, trip| it.trip = trip)}
        </div>
        <div class="row" hidden=move || values.read().len() < 2>
            <Choice label="Value" options value=chosen on_change=move |at: String| viewer.selection.write().value = at.parse().ok() />
        </div>
        <p class="muted">{nothing}</p>
    }
    .into_any()
}
