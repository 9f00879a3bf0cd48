//! This kernel on every target. A worker of its own fills the rows one by one, so typing does not wait for them.

use std::collections::BTreeSet;

use leptos::prelude::*;
use tilescope_core::{Compilation, Severity, Target};
use tilescope_document::Action;
use tilescope_frontend::messages::{CompileAnswer, CompileRequest};
use tilescope_views::facts::stages_in_use;

use super::resource_facts;
use crate::compiler::compile_host;
use crate::host::Host;
use crate::widgets::{Scroll, table};
use crate::{App, format};

thread_local!(static HOST: Host = compile_host());

/// The heading and the classes of each column after the target's.
const COLUMNS: [(&str, &str); 6] = [
    ("Dot instruction", "mono unbroken"),
    ("Stages", ""),
    ("Registers", ""),
    ("Shared", "unbroken"),
    ("Occupancy · limit", ""),
    ("Warnings", "unbroken"),
];

type Cells = [String; COLUMNS.len()];

#[derive(Clone, Copy)]
struct Row {
    target: Target,
    /// The cells, or why there are none.
    result: RwSignal<Option<Result<Cells, String>>>,
    /// Whether `result` is of an earlier text.
    waiting: RwSignal<bool>,
}

pub(super) fn pane(app: App) -> AnyView {
    let rows: Vec<_> =
        Target::all().map(|target| Row { target, result: RwSignal::new(None), waiting: RwSignal::new(true) }).collect();
    let request = Memo::new(move |_| {
        let mut request = app.compiler.request.get();
        (request.options.target, request.options.inspect, request.options.keep_stages) = (None, false, false);
        request
    });
    let all = rows.clone();
    Effect::new(move || {
        all.iter().for_each(|row| row.waiting.set(true));
        fill(request.get(), all.clone().into_iter());
    });
    on_cleanup(|| HOST.with(Host::cancel));
    let headings: Vec<_> = ["Target"].into_iter().chain(COLUMNS.map(|(heading, _)| heading)).collect();
    view! {
        <Scroll>
            <div class="stacked">{table(&headings, rows.into_iter().map(|row| row_view(app, row)).collect_view())}</div>
            <p class="muted">
                "These are Tilescope's own builds. Stages are those in use: fewer than asked for if they do not fit, and two \
                 where loads go through registers. ≈ marks an estimate: on NVIDIA, ptxas allocates the registers later."
            </p>
        </Scroll>
    }
    .into_any()
}

fn fill(mut request: CompileRequest, mut rows: std::vec::IntoIter<Row>) {
    let Some(row) = rows.next() else { return };
    request.options.target = Some(row.target);
    HOST.with(|host| {
        host.ask(&request.clone(), move |answer: Result<CompileAnswer, _>| {
            let answer = answer.map_err(|failure| format!("The compiler {failure}."));
            row.result.set(Some(answer.and_then(|answer| cells(&answer.compilation))));
            row.waiting.set(false);
            fill(request, rows);
        });
    });
}

fn cells(compilation: &Compilation) -> Result<Cells, String> {
    let first_error = || compilation.diagnostics.first().map(|error| error.message.clone()).unwrap_or_default();
    let kernel = compilation.kernel.as_ref().ok_or_else(first_error)?;
    let distinct =
        |names: BTreeSet<String>| if names.is_empty() { "–".to_owned() } else { format::joined(names, "\n") };
    let instructions = kernel.dots.iter().map(|dot| format::short_mnemonic(&dot.instruction));
    let stages = stages_in_use(compilation).map(|stages| stages.to_string());
    let warnings = compilation.diagnostics.iter().filter(|found| found.severity == Severity::Warning);
    let warnings = warnings.map(|found| found.code.to_string());
    let [registers, shared, occupancy] = resource_facts(kernel).map(|(_, value)| value);
    let occupancy = occupancy.replace(", limited by", " ·");
    Ok([
        distinct(instructions.collect()),
        distinct(stages.into_iter().collect()),
        registers,
        shared,
        occupancy,
        distinct(warnings.collect()),
    ])
}

fn row_view(app: App, Row { target, result, waiting }: Row) -> AnyView {
    let cell = |(text, (heading, class)): (String, (&'static str, &'static str))| {
        view! { <td class=class data-label=heading>{text}</td> }
    };
    let cells = move || match result.get() {
        Some(Ok(cells)) => cells.into_iter().zip(COLUMNS).map(cell).collect_view().into_any(),
        Some(Err(problem)) => view! { <td colspan=COLUMNS.len() class="error-text">{problem}</td> }.into_any(),
        None => view! { <td colspan=COLUMNS.len()>"Compiling…"</td> }.into_any(),
    };
    let choose = move |_| app.document.apply(Action::PickTarget(target.to_string()));
    view! {
        <tr class:chosen=move || app.compiler.target() == target class:muted=waiting data-waiting=waiting>
            <th scope="row"><button class="link" title=target.cards() on:click=choose>{target.name()}</button></th>
            {cells}
        </tr>
    }
    .into_any()
}
