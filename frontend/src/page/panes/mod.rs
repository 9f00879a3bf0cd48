//! The output panes, and the two tabbed panels that hold them. Only the open panes exist.

mod assembly;
mod banks;
mod code;
mod decisions;
mod layout;
mod memory;
mod pipeline;
mod remarks;
mod targets;
mod tile;
mod timeline;

use std::sync::Arc;

use leptos::ev::KeyboardEvent;
use leptos::prelude::*;
use tilescope_core::{Kernel, Severity};
use tilescope_views::follow::Followed;
use tilescope_views::{Entry, facts};

use crate::compiler::Compiled;
use crate::widgets::{self, empty};
use crate::{App, Place, format, run};

pub(crate) use code::lower;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pane {
    Decisions,
    Remarks,
    Targets,
    Layout,
    Banks,
    Memory,
    Timeline,
    Triton,
    Run,
    Assembly,
    Pipeline,
}

impl Pane {
    pub(crate) const UPPER: &[Self] = &[
        Self::Decisions,
        Self::Remarks,
        Self::Targets,
        Self::Layout,
        Self::Banks,
        Self::Memory,
        Self::Timeline,
        Self::Triton,
        Self::Run,
    ];
    pub(crate) const LOWER: &[Self] = &[Self::Assembly, Self::Pipeline];

    /// Its name in links, which never changes, and its tab's label.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Decisions => ("decisions", "Decisions"),
            Self::Remarks => ("remarks", "Remarks"),
            Self::Targets => ("targets", "Targets"),
            Self::Layout => ("layout", "Layout"),
            Self::Banks => ("banks", "Banks"),
            Self::Memory => ("memory", "Memory"),
            Self::Timeline => ("timeline", "Timeline"),
            Self::Triton => ("triton", "Triton"),
            Self::Run => ("run", "Run"),
            Self::Assembly => ("assembly", "Assembly"),
            Self::Pipeline => ("pipeline", "Pipeline"),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.names().0
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::UPPER
            .iter()
            .chain(Self::LOWER)
            .copied()
            .find(|pane| pane.name() == name)
    }

    fn tab_id(self) -> String {
        format!("tab-{}", self.name())
    }
}

#[component]
pub(crate) fn Panel(
    app: App,
    label: &'static str,
    panes: &'static [Pane],
    open: RwSignal<Pane>,
    children: Children,
) -> impl IntoView {
    let step = move |event: KeyboardEvent| {
        let at = panes.iter().position(|&pane| pane == open.get()).unwrap_or(0);
        let next = match event.key().as_str() {
            "ArrowRight" => at + 1,
            "ArrowLeft" => at + panes.len() - 1,
            "Home" => 0,
            "End" => panes.len() - 1,
            _ => return,
        };
        event.prevent_default();
        open.set(panes[next % panes.len()]);
        widgets::focus(&open.get().tab_id());
    };
    let tab = move |&pane: &Pane| {
        view! {
            <button
                role="tab"
                id=pane.tab_id()
                aria-selected=move || (open.get() == pane).to_string()
                tabindex=move || if open.get() == pane { "0" } else { "-1" }
                on:click=move |_| open.set(pane)
            >
                {pane.names().1}
            </button>
        }
    };
    let stale =
        move || app.compiler.stale() && !matches!(open.get(), Pane::Remarks | Pane::Targets | Pane::Triton | Pane::Run);
    view! {
        <section class="panel" aria-label=label>
            <div class="bar tabs">
                <div role="tablist" aria-label=label on:keydown=step>{panes.iter().map(tab).collect_view()}</div>
                {move || stale().then(|| view! {
                    <span class="badge warning push" title="This is from the last text that compiled.">"Stale"</span>
                })}
            </div>
            <div role="tabpanel" aria-labelledby=move || open.get().tab_id()>{children()}</div>
        </section>
    }
}

pub(crate) fn upper(app: App) -> impl IntoView {
    let open = Memo::new(move |_| app.document.upper_pane.get());
    let layout = layout::Chosen::new();
    let access = RwSignal::new(None);
    move || {
        let pane = open.get();
        untrack(|| match pane {
            Pane::Remarks => remarks::pane(app),
            Pane::Targets => targets::pane(app),
            Pane::Layout => layout::pane(app, layout),
            Pane::Banks => banks::pane(app, access),
            Pane::Memory => memory::pane(app),
            Pane::Timeline => timeline::pane(app),
            Pane::Triton => run::triton_pane(app),
            Pane::Run => run::pane(app),
            Pane::Decisions | Pane::Assembly | Pane::Pipeline => decisions::pane(app),
        })
    }
}

/// A view of the last kernel that compiled.
fn with_kernel(app: App, view: impl Fn(&Arc<Compiled>, &Kernel) -> AnyView + Send + 'static) -> impl IntoView {
    move || {
        let good = app.compiler.good.get();
        match good.as_ref().and_then(|good| Some((good, good.kernel()?))) {
            Some((compiled, kernel)) => view(compiled, kernel),
            None => nothing_yet(app),
        }
    }
}

fn nothing_yet(app: App) -> AnyView {
    let waiting = app.compiler.latest.read().is_none() && app.compiler.failure.read().is_none();
    empty(if waiting {
        "Compiling…"
    } else {
        "This fills in once the kernel compiles."
    })
}

/// A line number that takes the editor to its line.
pub(crate) fn line_link(app: App, line: u32) -> AnyView {
    let go = move |_| {
        app.select_line(line, Place::Pane);
        // On a narrow screen the panels stack, and the editor may be out of sight.
        widgets::reveal("source");
    };
    view! { <button class="link" on:click=go>{format!("line {line}")}</button> }.into_any()
}

/// The selected source lines, with those of the functions that they call. Only the selection is tracked.
pub(crate) fn followed(app: App) -> Option<Followed> {
    let selected = app.selection.get()?.lines;
    let compiled = app
        .compiler
        .good
        .get_untracked()
        .or_else(|| app.compiler.latest.get_untracked())?;
    Some(Followed::new(compiled.kernel(), &compiled.lines(), selected))
}

/// A list's entries, as a [`widgets::Choice`] takes them.
fn options_of<T>(entries: &[Entry<T>]) -> Vec<(String, String)> {
    entries
        .iter()
        .map(|entry| (entry.key.clone(), entry.label.clone()))
        .collect()
}

pub(crate) fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Remark => "remark",
    }
}

/// Registers, shared memory and occupancy. An estimate is marked as one.
pub(crate) fn resource_facts(kernel: &Kernel) -> [(&'static str, String); 3] {
    let shared = ("Shared memory", format::bytes(kernel.shared_bytes.into()));
    if facts::is_hand_written(kernel) {
        return [
            ("Registers", "not estimated".to_owned()),
            shared,
            ("Occupancy", "not estimated".to_owned()),
        ];
    }
    let resources = &kernel.resources;
    let about = if resources.estimated { "≈" } else { "" };
    let spills = match resources.spill_bytes {
        0 => String::new(),
        bytes => format!(", {about}{} spilled", format::bytes(bytes.into())),
    };
    let registers = if resources.estimated {
        "Registers, estimated"
    } else {
        "Registers"
    };
    [
        (registers, format!("{about}{}{spills}", resources.registers)),
        shared,
        (
            "Occupancy",
            format!(
                "{about}{:.0}%, limited by {}",
                resources.occupancy * 100.0,
                resources.limiter
            ),
        ),
    ]
}

/// Colours that stay apart under the common kinds of colour blindness (Okabe and Ito's, with grey for black).
const PALETTE: [[u8; 3]; 8] = [
    [0x56, 0xb4, 0xe9],
    [0xe6, 0x9f, 0x00],
    [0x00, 0x9e, 0x73],
    [0xf0, 0xe4, 0x42],
    [0x00, 0x72, 0xb2],
    [0xd5, 0x5e, 0x00],
    [0xcc, 0x79, 0xa7],
    [0x99, 0x99, 0x99],
];

/// A `style` that sets `--hue` to the palette's colour for `index`.
fn hue_style(index: usize) -> String {
    let [red, green, blue] = PALETTE[index % PALETTE.len()];
    format!("--hue: rgb({red} {green} {blue})")
}
