//! This kernel on every target. A worker of its own fills the rows one by one, so typing does not wait for them.

use std::collections::BTreeSet;

use leptos::prelude::*;
use tilescope_core::{Compilation, Severity, Target};
use tilescope_document::Action;
use tilescope_views::facts::{stages_in_use, triton_in_brief};
use tilescope_workers::messages::{CompileAnswer, CompileRequest};

use super::resource_facts;
use crate::compiler::{Author, compile_host};
use crate::host::Host;
use crate::widgets::{Scroll, table};
use crate::{App, format};

thread_local!(static HOST: Host = compile_host());

const HEADINGS: [&str; 8] = [
    "Target",
    "Dot instruction",
    "Stages",
    "Registers",
    "Shared",
    "Occupancy · limit",
    "Triton's build",
    "Warnings",
];

/// What follows a target's name.
type Cells = [String; HEADINGS.len() - 1];

#[derive(Clone, Copy)]
struct Row {
    target: Target,
    /// The cells, or why there are none.
    result: RwSignal<Option<Result<Cells, String>>>,
    /// Whether `result` is of an earlier text.
    waiting: RwSignal<bool>,
}

pub(super) fn pane(app: App) -> AnyView {
    let only = Memo::new(move |_| (app.compiler.author.get() == Author::Triton).then(|| app.compiler.target()));
    let content = move || {
        let only = only.get();
        untrack(|| comparison(app, only))
    };
    view! { <Scroll>{content}</Scroll> }.into_any()
}

/// The kernel on every target, or on the `only` one that it is for.
fn comparison(app: App, only: Option<Target>) -> AnyView {
    let rows: Vec<_> = Target::all()
        .filter(|&target| only.is_none_or(|only| only == target))
        .map(|target| Row {
            target,
            result: RwSignal::new(None),
            waiting: RwSignal::new(true),
        })
        .collect();
    let request = Memo::new(move |_| {
        let mut request = app.compiler.request.get();
        (
            request.options.target,
            request.options.inspect,
            request.options.keep_stages,
        ) = (None, false, false);
        request
    });
    let all = rows.clone();
    Effect::new(move || {
        all.iter().for_each(|row| row.waiting.set(true));
        fill(request.get(), all.clone().into_iter());
    });
    on_cleanup(|| HOST.with(Host::cancel));
    let whose = move || match app.compiler.author.get() {
        Author::Tilescope => {
            "These are Tilescope's own builds. Stages are those in use: fewer than asked for if they do not fit, and two \
             where loads go through registers."
        }
        Author::Triton => {
            "This TritonGPU IR holds what Triton decided for one target, so the others are left out. To compare them, \
             open the kernel's .ttir or its Python."
        }
        Author::User => "These are Tilescope's builds of the layouts and stages that the Gluon spells out.",
    };
    view! {
        {table(&HEADINGS, rows.into_iter().map(|row| row_view(app, row)).collect_view())}
        <p class="muted">{whose}" Only the column that names Triton is Triton's, modelled by its rules. ≈ marks an estimate: on NVIDIA, ptxas allocates the registers later."</p>
    }
    .into_any()
}

fn fill(mut request: CompileRequest, mut rows: std::vec::IntoIter<Row>) {
    let Some(row) = rows.next() else { return };
    request.options.target = Some(row.target);
    HOST.with(|host| {
        host.ask(&request.clone(), move |answer: Result<CompileAnswer, _>| {
            let answer = answer.map_err(|failure| format!("The compiler {failure}."));
            row.result
                .set(Some(answer.and_then(|answer| cells(&answer.compilation))));
            row.waiting.set(false);
            fill(request, rows);
        });
    });
}

fn cells(compilation: &Compilation) -> Result<Cells, String> {
    let first_error = || {
        compilation
            .diagnostics
            .first()
            .map(|error| error.message.clone())
            .unwrap_or_default()
    };
    let kernel = compilation.kernel.as_ref().ok_or_else(first_error)?;
    let distinct = |names: BTreeSet<String>| {
        if names.is_empty() {
            "–".to_owned()
        } else {
            format::joined(names, "\n")
        }
    };
    let instructions = kernel.dots.iter().map(|dot| format::short_mnemonic(&dot.instruction));
    let stages = stages_in_use(compilation).map(|stages| stages.to_string());
    let warnings = compilation
        .diagnostics
        .iter()
        .filter(|found| found.severity == Severity::Warning);
    let warnings = warnings.map(|found| found.code.to_string());
    let [registers, shared, occupancy] = resource_facts(kernel).map(|(_, value)| value);
    let occupancy = occupancy.replace(", limited by", " ·");
    Ok([
        distinct(instructions.collect()),
        distinct(stages.into_iter().collect()),
        registers,
        shared,
        occupancy,
        compilation
            .triton
            .as_ref()
            .map_or_else(|| "–".to_owned(), triton_in_brief),
        distinct(warnings.collect()),
    ])
}

fn row_view(
    app: App,
    Row {
        target,
        result,
        waiting,
    }: Row,
) -> AnyView {
    let cells = move || match result.get() {
        Some(Ok([instructions, stages, registers, shared, occupancy, triton, warnings])) => view! {
            <td class="mono unbroken">{instructions}</td>
            <td>{stages}</td>
            <td>{registers}</td>
            <td class="unbroken">{shared}</td>
            <td>{occupancy}</td>
            <td class="codes">{triton}</td>
            <td class="codes">{warnings}</td>
        }
        .into_any(),
        Some(Err(problem)) => view! { <td colspan="7" class="error-text">{problem}</td> }.into_any(),
        None => view! { <td colspan="7">"Compiling…"</td> }.into_any(),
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
