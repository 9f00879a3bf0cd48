//! The playground's page. Its state is the signals of [`App`]; every pane is a view of them.
#![expect(unreachable_pub, reason = "Leptos makes the properties of every component public")]

mod address;
mod arguments;
mod browser;
mod compiler;
mod document;
mod editor;
mod files;
mod format;
mod gallery;
mod glossary;
mod header;
mod host;
mod library;
mod markdown;
mod notice;
mod panes;
mod run;
mod source_panel;
mod undo;
mod widgets;

use leptos::prelude::*;
use tilescope_core::Fix;
use tilescope_document::Action;

use compiler::{Compiled, Compiler};
use document::OpenDocument;
use notice::Notices;
use panes::{Pane, Panel};
use run::{Runners, Runs, TritonSide};
use widgets::{Splitter, remembered_share};

#[derive(Clone, Copy)]
struct App {
    document: OpenDocument,
    compiler: Compiler,
    /// The source lines that every view lights up.
    selection: RwSignal<Option<Selection>>,
    runners: Runners,
    runs: Runs,
    triton: TritonSide,
    notices: Notices,
}

#[derive(Clone, PartialEq)]
struct Selection {
    lines: std::ops::RangeInclusive<u32>,
    /// The view where it was made, which must not scroll under the user's pointer.
    from: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Source,
    Listing,
    Pane,
}

impl App {
    fn select_line(self, line: u32, from: Place) {
        self.selection.set(Some(Selection {
            lines: line..=line,
            from,
        }));
    }

    /// Applies one of the fixes that `compiled` offers.
    fn apply_fix(self, compiled: &Compiled, fix: &Fix) {
        let is_current = compiled.request.source == self.compiler.request.read_untracked().source;
        match Action::for_fix(&fix.change, compiled.answer.form.as_ref()) {
            Some(action) if is_current => self.document.apply(action),
            _ => self
                .notices
                .problem("That fix was for an earlier text or other arguments, so it was not applied."),
        }
    }
}

fn main() {
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    mount_to_body(page);
}

fn page() -> impl IntoView {
    let document = OpenDocument::new();
    let notices = Notices::new(document);
    let runners = Runners::restore();
    let app = App {
        document,
        notices,
        compiler: Compiler::start(document),
        selection: RwSignal::new(None),
        runners,
        runs: Runs::new(runners, document),
        triton: TritonSide::new(),
    };
    address::connect(app);
    undo::accept_keys(app);
    let columns = remembered_share("tilescope.columns", 48.0);
    let rows = remembered_share("tilescope.rows", 58.0);
    let share = |share: RwSignal<f64>| move || format!("--share: {}%", share.get());
    view! {
        <div class="app" data-busy=move || app.compiler.busy.get()>
            <header>{header::header(app)} {notices.view()}</header>
            <main style=share(columns)>
                {source_panel::source_panel(app)}
                <Splitter label="Width of the source" share=columns vertical=true />
                <div class="outputs" style=share(rows)>
                    <Panel app label="Analysis" panes=Pane::UPPER open=document.upper_pane>
                        {panes::upper(app)}
                    </Panel>
                    <Splitter label="Height of the analysis" share=rows />
                    <Panel app label="Code" panes=Pane::LOWER open=document.lower_pane>
                        {panes::lower(app)}
                    </Panel>
                </div>
            </main>
        </div>
    }
}
