//! Every error, warning and remark, with its fixes.

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_core::{Diagnostic, Fix, Location, RemarkKind, Severity};
use tilescope_views::facts;

use super::{line_link, nothing_yet, severity_name};
use crate::App;
use crate::compiler::{Compiled, Places};
use crate::widgets::{Choice, Scroll, empty, prose};

/// Drawing more than this at every keystroke would slow typing.
const MAX_SHOWN: usize = 100;

pub(super) fn pane(app: App) -> AnyView {
    let query = RwSignal::new(String::new());
    let class = RwSignal::new(String::new());
    let classes = [
        ("", "everything"),
        ("error", "errors"),
        ("warning", "warnings"),
        ("missed", "missed optimisations"),
        ("passed", "optimisations made"),
        ("analysis", "analyses"),
    ];
    let results = move || {
        let Some(compiled) = app.compiler.latest.get() else {
            return nothing_yet(app);
        };
        let query = query.get();
        let class = class.get();
        let wanted = |found: &Diagnostic| {
            ["", severity_name(found.severity), kind_name(found)].contains(&class.as_str())
                && facts::mentions(found, &query)
        };
        match compiled.diagnostics() {
            [] => empty("The compiler has nothing to say of this kernel."),
            all if !all.iter().any(wanted) => empty("No remark matches the filter."),
            _ => list(app, &compiled, true, wanted),
        }
    };
    view! {
        <div class="bar">
            <Choice
                label="Show"
                options=classes.map(|(value, label)| (value.to_owned(), label.to_owned())).to_vec()
                value=class
                on_change=move |chosen| class.set(chosen)
            />
            <input type="search" aria-label="Filter remarks" placeholder="Filter by code or text" bind:value=query />
        </div>
        <Scroll>{results}</Scroll>
    }
    .into_any()
}

fn kind_name(found: &Diagnostic) -> &'static str {
    match found.kind {
        Some(RemarkKind::Passed) => "passed",
        Some(RemarkKind::Missed) => "missed",
        Some(RemarkKind::Analysis) => "analysis",
        None => severity_name(found.severity),
    }
}

/// The wanted diagnostics; `in_full`, with their notes and related places.
pub(super) fn list(app: App, compiled: &Arc<Compiled>, in_full: bool, wanted: impl Fn(&Diagnostic) -> bool) -> AnyView {
    let places = compiled.places();
    let mut found: Vec<_> = compiled.diagnostics().iter().filter(|found| wanted(found)).collect();
    tiny_sort::stable::sort_by_key(&mut found, |found| found.severity);
    if found.is_empty() {
        return ().into_any();
    }
    let items = found
        .iter()
        .take(MAX_SHOWN)
        .map(|found| item(app, compiled, &places, found, in_full))
        .collect_view();
    let more = (found.len() > MAX_SHOWN).then(|| {
        view! { <li class="muted">{format!("And {} more, which the Remarks filter can find.", found.len() - MAX_SHOWN)}</li> }
    });
    view! { <ul class="remarks">{items}{more}</ul> }.into_any()
}

/// `kernels.py:12`, with the whole path as its tooltip.
fn in_python(location: &Location) -> AnyView {
    let text = format!("{}:{} ", location.file_name(), location.line);
    view! { <span class="muted location" title=location.to_string()>{text}</span> }.into_any()
}

fn item(app: App, compiled: &Arc<Compiled>, places: &Places, found: &Diagnostic, in_full: bool) -> AnyView {
    let severity = severity_name(found.severity);
    let details = in_full.then(|| {
        let labels = found.labels.iter().map(|label| {
            view! { <p class="muted">{line_link(app, places.line(label.span))}" "{prose(&label.message)}</p> }
        });
        let notes = found
            .notes
            .iter()
            .map(|note| view! { <p class="muted">{prose(note)}</p> });
        (labels.collect_view(), notes.collect_view())
    });
    let fix = |fix: &Fix| {
        let (compiled, fix, title) = (compiled.clone(), fix.clone(), format!("Fix: {}", fix.title));
        view! { <button class="fix" on:click=move |_| app.apply_fix(&compiled, &fix)>{prose(&title)}</button> }
    };
    view! {
        <li class=severity data-code=found.code.to_string()>
            <div class="row">
                <span class=format!("badge {severity}")>
                    {if found.severity == Severity::Remark { kind_name(found) } else { severity }}
                </span>
                <code class="muted">{found.code.to_string()}</code>
                <span class="push">
                    {found.location.as_ref().map(in_python)}{line_link(app, places.line(found.span))}
                </span>
            </div>
            <p>{prose(&found.message)}</p>
            {details}
            <div class="row">{found.fixes.iter().map(fix).collect_view()}</div>
        </li>
    }
    .into_any()
}
