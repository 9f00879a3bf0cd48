//! Which partition touches which slot on each trip of a loop, and what it waits for.

use leptos::prelude::*;
use tilescope_protocol::JobError;
use tilescope_views::timeline::{Buffer, Fault, Kind, Row, Slot, Step, Table};

use super::{hue_style, line_link, nothing_yet};
use crate::widgets::{self, Scroll, empty, prose};
use crate::{App, Place, run};

/// The palette's grey, for a buffer of one slot.
const NO_SLOT_HUE: usize = 7;

#[derive(Clone, Copy)]
struct Timeline {
    app: App,
    /// The ids of the steps that the one under the pointer waits for.
    awaited: RwSignal<Vec<usize>>,
}

pub(super) fn pane(app: App) -> AnyView {
    let answer = run::follow_timeline(app);
    let pane = Timeline {
        app,
        awaited: RwSignal::new(Vec::new()),
    };
    let content = move || match answer.get() {
        Some(Ok(table)) => pane.table(table),
        Some(Err(JobError { message, .. })) => empty(format!("There is no timeline: {message}.")),
        None if app.compiler.good.read().is_some() => empty("Running a few trips…"),
        None => nothing_yet(app),
    };
    view! { <Scroll>{content}</Scroll> }.into_any()
}

impl Timeline {
    fn table(self, table: Table) -> AnyView {
        let fault = table.fault.map(|fault| self.fault(fault));
        if table.rows.is_empty() {
            return view! { {fault}{empty(table.summary)} }.into_any();
        }
        let headings = table
            .columns
            .into_iter()
            .map(|column| view! { <th scope="col">{column}</th> });
        let rows = table.rows.into_iter().map(|row| self.row(row));
        let buffer = |buffer: Buffer| {
            view! { <tr><td class="mono">{buffer.name}</td><td>{buffer.holds}</td><td>{line_link(self.app, buffer.line)}</td></tr> }
        };
        view! {
            {fault}
            <table class="trips">
                <thead><tr><th scope="col">"When"</th>{headings.collect_view()}</tr></thead>
                <tbody>{rows.collect_view()}</tbody>
            </table>
            <p class="muted">
                {table.summary}
                " A colour stands for a slot's number. A row lines up trips of one number, and not moments in time: only \
                 the waits order one partition after another. The launch is under Run."
            </p>
            {widgets::table(&["Buffer", "Holds", "From"], table.buffers.into_iter().map(buffer).collect_view())}
        }
        .into_any()
    }

    fn fault(self, fault: Fault) -> AnyView {
        view! {
            <ul class="remarks" id="timeline-fault">
                <li class="error">
                    <div class="row"><code>{fault.code}</code><span class="push">{line_link(self.app, fault.line)}</span></div>
                    <p>{prose(&fault.message)}</p>
                </li>
            </ul>
        }
        .into_any()
    }

    fn row(self, row: Row) -> AnyView {
        let cell = |steps: Vec<Step>| view! { <td>{steps.into_iter().map(|step| self.step(step)).collect_view()}</td> };
        view! { <tr><th scope="row">{row.label}</th>{row.cells.into_iter().map(cell).collect_view()}</tr> }.into_any()
    }

    fn step(self, step: Step) -> AnyView {
        let Step { id, line, awaited, .. } = step;
        let awaited = StoredValue::new(awaited);
        let point = move || {
            self.awaited.set(awaited.get_value());
            self.app.select_line(line, Place::Pane);
        };
        let go = move |_| {
            point();
            widgets::reveal("source");
        };
        let is_selected = move || {
            self.app
                .selection
                .read()
                .as_ref()
                .is_some_and(|selected| selected.lines.contains(&line))
        };
        let slot = |slot: Slot| {
            let hue = hue_style(slot.number.map_or(NO_SLOT_HUE, |number| number as usize));
            view! { " "<span class="slot" style=hue>{slot.name}</span> }
        };
        view! {
            <button
                class="step"
                class:waits={step.kind == Kind::Wait}
                class:stuck={step.kind == Kind::Stuck}
                class:selected=is_selected
                class:awaited=move || self.awaited.read().contains(&id)
                title=format!("line {line}")
                on:mouseenter=move |_| point()
                on:mouseleave=move |_| self.awaited.set(Vec::new())
                on:click=go
            >
                {step.verb}{step.slots.into_iter().map(slot).collect_view()}" "
                <span class="muted">{prose(&step.detail)}</span>
            </button>
        }
        .into_any()
    }
}
