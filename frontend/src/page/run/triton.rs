//! The Triton pane: a real Triton's build of the open kernel, from a runner or a recording, beside ours.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_document::{Freshness, Stamp};
use tilescope_protocol::{Launch, TritonReport, TritonSource, TritonUse};

use super::runners::Runner;
use super::session;
use crate::compiler::{Author, Compiled};
use crate::document::Workspace;
use crate::widgets::{Choice, Scroll, empty, prose, table};
use crate::{App, format};

const TTGIR: &str = "ttgir";
const NO_TRITON: &str = "This pane shows what a real Triton makes of the kernel. It needs a runner that has one: run \
                         tilescope serve where both are installed with pip, or with --triton PYTHON.";

/// Both builds of one text with one set of options.
struct Pair {
    stamp: Stamp,
    ours: Arc<Compiled>,
    /// Or why there is none.
    theirs: Result<TritonReport, String>,
}

#[derive(Clone, Copy)]
pub(crate) struct TritonSide {
    pair: RwSignal<Option<Arc<Pair>>>,
    /// Whether the next pair is on its way. One is fetched at a time, however fast the user types.
    is_busy: RwSignal<bool>,
    /// The document's revision when Triton's TTGIR was opened in place of the source.
    opened_at: RwSignal<Option<u32>>,
    listing: RwSignal<String>,
}

impl TritonSide {
    pub(crate) fn new() -> Self {
        Self {
            pair: RwSignal::new(None),
            is_busy: RwSignal::new(false),
            opened_at: RwSignal::new(None),
            listing: RwSignal::new(TTGIR.to_owned()),
        }
    }

    /// Takes `recorded` for Triton's build of the document that has just been opened.
    pub(super) async fn adopt(self, app: App, recorded: TritonReport) {
        self.is_busy.set(true);
        if let Ok(ours) = app.compiler.settled().await {
            self.pair.set(Some(Arc::new(Pair {
                stamp: app.document.stamp.get_untracked(),
                ours,
                theirs: Ok(recorded),
            })));
        }
        self.is_busy.set(false);
    }

    fn build(self, app: App, runner: Runner, ours: Arc<Compiled>) {
        let stamp = app.document.stamp.get_untracked();
        let mut job = session::job(&ours, Launch::new([1; 3], Vec::new(), Default::default()));
        job.triton = TritonUse::Only;
        job.device = Some("interpreter".to_owned());
        self.is_busy.set(true);
        spawn_local(async move {
            let report = app.runners.run(&runner, job, |_| {}).await;
            let theirs = report
                .map_err(|error| error.message)
                .and_then(|report| report.triton.ok_or_else(|| "The runner gave no build.".to_owned()));
            self.pair.set(Some(Arc::new(Pair { stamp, ours, theirs })));
            self.is_busy.set(false);
        });
    }

    fn is_current(self, app: App) -> bool {
        let pair = self.pair.get();
        pair.is_some_and(|pair| app.document.freshness(&pair.stamp) == Freshness::Current)
    }

    /// Whether the other panes are on Triton's build.
    fn is_opened(self, app: App) -> bool {
        self.opened_at.get() == Some(app.document.revision.get())
    }
}

pub(crate) fn pane(app: App) -> AnyView {
    let side = app.triton;
    app.runners.keep_connected();
    Effect::new(move || {
        let is_planned = app.compiler.author.get() == Author::Tilescope;
        let is_wanted = is_planned && !side.is_current(app) && !side.is_opened(app);
        if is_wanted
            && !side.is_busy.get()
            && !app.compiler.busy.get()
            && let Some(runner) = app.runners.with_triton()
            && let Some(ours) = app.compiler.latest.get()
        {
            side.build(app, runner, ours);
        }
    });
    let content = move || match side.pair.get() {
        _ if app.compiler.author.get() != Author::Tilescope && !side.is_opened(app) && !side.is_current(app) => {
            empty("The source already says how the kernel is built, so Triton has nothing to decide.")
        }
        Some(pair) => pair_view(app, &pair),
        None if side.is_busy.get() => empty("Triton is building the kernel…"),
        None => empty(NO_TRITON),
    };
    view! { <Scroll>{content}</Scroll> }.into_any()
}

fn pair_view(app: App, pair: &Pair) -> AnyView {
    let side = app.triton;
    let stamp = pair.stamp.clone();
    let provenance = move || (!side.is_opened(app)).then(|| app.document.provenance(stamp.clone()));
    let theirs = match &pair.theirs {
        Ok(theirs) => theirs,
        Err(reason) => return view! { <p role="alert">{provenance}" "{prose(reason)}</p> }.into_any(),
    };
    let how = match theirs.source {
        TritonSource::Compiled => "compiled",
        TritonSource::Recorded => "recorded",
    };
    let misfit = (!theirs.fits).then(|| view! { <span class="badge error">"does not fit"</span> });
    view! {
        <section id="triton" aria-label="Triton's build">
            <div class="row">
                <h3>{format!("Triton {}, {how} for {}", theirs.version, theirs.target)}</h3>
                {misfit}
                {provenance}
                {theirs.ttgir.clone().map(|ttgir| switch(app, ttgir))}
            </div>
            {figures(&pair.ours, theirs)}
            {listing(side, theirs)}
        </section>
    }
    .into_any()
}

/// The button that puts the other panes on Triton's build, or back on ours.
fn switch(app: App, ttgir: String) -> AnyView {
    let side = app.triton;
    let toggle = move |_| {
        if untrack(|| side.is_opened(app)) {
            app.document.change(Workspace::undo);
        } else {
            app.document.change(|workspace| workspace.edit_as_ir(&ttgir));
            side.opened_at.set(Some(app.document.revision.get_untracked()));
        }
    };
    let label = move || match side.is_opened(app) {
        true => "Put the panes on Tilescope's build",
        false => "Put the panes on Triton's build",
    };
    let is_stale = move || !side.is_opened(app) && !side.is_current(app);
    view! { <button class="push" disabled=is_stale on:click=toggle>{label}</button> }.into_any()
}

fn figures(ours: &Compiled, theirs: &TritonReport) -> AnyView {
    let kernel = ours.kernel();
    let resources = kernel.map(|kernel| &kernel.resources);
    let about = if resources.is_some_and(|used| used.estimated) {
        "≈"
    } else {
        ""
    };
    let row = |name: &'static str, unit: &str, about: &str, ours: Option<u32>, theirs: Option<u32>| {
        let cell = |about: &str, figure: Option<u32>| {
            figure.map_or("–".to_owned(), |figure| format!("{about}{figure}{unit}"))
        };
        view! { <tr><th scope="row">{name}</th><td>{cell(about, ours)}</td><td>{cell("", theirs)}</td></tr> }.into_any()
    };
    let rows = vec![
        row(
            "Shared memory",
            " B",
            "",
            kernel.map(|kernel| kernel.shared_bytes),
            Some(theirs.shared_bytes),
        ),
        row(
            "Registers",
            "",
            about,
            resources.map(|used| used.registers),
            theirs.registers,
        ),
        row(
            "Spilled",
            " B",
            about,
            resources.map(|used| used.spill_bytes),
            theirs.spill_bytes,
        ),
    ];
    table(&["Resource", "Tilescope", "Triton"], rows)
}

/// Ours are in the panel below.
fn listing(side: TritonSide, theirs: &TritonReport) -> AnyView {
    let options = vec![
        (TTGIR.to_owned(), "TTGIR".to_owned()),
        ("asm".to_owned(), "Assembly".to_owned()),
    ];
    let ttgir = theirs.ttgir.clone();
    let asm = theirs.asm.clone();
    let text = move || {
        if side.listing.get() == TTGIR {
            ttgir.clone()
        } else {
            asm.clone()
        }
    };
    view! {
        <div class="row">
            <Choice label="Triton's code" options=options value=side.listing on_change=move |name: String| side.listing.set(name) />
        </div>
        <pre id="triton-code" class="listing" tabindex="0">{text}</pre>
    }
    .into_any()
}

/// What a run says of Triton's build.
pub(super) fn in_run(ours: Option<&tilescope_protocol::Timing>, theirs: &TritonReport) -> AnyView {
    let timed = theirs.timing.as_ref().map(|timing| {
        let verdict = ours.map(|ours| format!("; Tilescope's is {}", ours.compare(timing)));
        format!(
            "{} median{}. ",
            format::microseconds(timing.median_us),
            verdict.unwrap_or_default()
        )
    });
    let comparison = theirs.comparison.as_ref().map(|check| {
        let class = if check.agrees == Some(false) {
            "error-text"
        } else {
            "muted"
        };
        view! { <span class=class>{format!(" Of Tilescope's outputs, {}.", check.message)}</span> }
    });
    view! {
        <p id="triton-run">
            <b>{format!("Triton {}: ", theirs.version)}</b>{timed}{theirs.figures()}"."{comparison}
        </p>
    }
    .into_any()
}
