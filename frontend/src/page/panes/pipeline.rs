//! The Pipeline pane: the IR after each pass.

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_core::Stage;

use crate::App;
use crate::compiler::{Compiled, compile_host};
use crate::editor::Shown;
use crate::host::Host;
use crate::widgets::{Choice, Toggle};

thread_local!(static HOST: Host = compile_host());

#[derive(Clone, Copy)]
pub(super) struct Pipeline {
    app: App,
    /// The last text that compiled, compiled again to keep its stages.
    recovered: RwSignal<Option<Arc<Compiled>>>,
    /// The chosen pass, by position. A pass may run twice, so its name would not do.
    pass: RwSignal<usize>,
    against_previous: RwSignal<bool>,
    hide_idle: RwSignal<bool>,
}

/// What the bar shows.
#[derive(Clone, Default, PartialEq)]
struct Passes {
    options: Vec<(String, String)>,
    chosen: String,
    summary: String,
    reads_back: bool,
}

fn stages(compiled: &Compiled) -> &[Stage] {
    &compiled.answer.compilation.stages
}

fn is_idle(stages: &[Stage], at: usize) -> bool {
    at > 0 && stages[at].ir.text == stages[at - 1].ir.text
}

impl Pipeline {
    pub(super) fn new(app: App, is_open: Memo<bool>) -> Self {
        let recovered = RwSignal::new(None);
        // Stages are kept only while the pane is open, so one that opens on broken text finds none.
        Effect::new(move || {
            let lacking = app.compiler.good.get().filter(|good| !good.request.options.keep_stages);
            let Some(good) = lacking.filter(|_| is_open.get() && app.compiler.stale()) else {
                HOST.with(Host::cancel);
                return recovered.set(None);
            };
            let mut request = good.request.clone();
            request.options.keep_stages = true;
            HOST.with(|host| {
                host.ask(&request.clone(), move |answer| {
                    recovered.set(answer.ok().map(|answer| Arc::new(Compiled { request, answer })));
                });
            });
        });
        Self {
            app,
            recovered,
            pass: RwSignal::new(0),
            against_previous: RwSignal::new(true),
            hide_idle: RwSignal::new(true),
        }
    }

    /// The compilation whose passes are shown. One that failed late still has the passes before the failure.
    fn compiled(self) -> Option<Arc<Compiled>> {
        let candidates = [
            self.app.compiler.good.get(),
            self.recovered.get(),
            self.app.compiler.latest.get(),
        ];
        candidates
            .into_iter()
            .flatten()
            .find(|compiled| !stages(compiled).is_empty())
    }

    /// The positions of the passes to list.
    fn listed(self, stages: &[Stage]) -> Vec<usize> {
        (0..stages.len())
            .filter(|&at| !(self.hide_idle.get() && is_idle(stages, at)))
            .collect()
    }

    fn chosen(self, stages: &[Stage]) -> usize {
        self.listed(stages)
            .into_iter()
            .rfind(|&at| at <= self.pass.get())
            .unwrap_or(0)
    }

    pub(super) fn shown(self) -> Option<Shown> {
        let compiled = self.compiled()?;
        let stages = stages(&compiled);
        let at = self.chosen(stages);
        let previous = at.checked_sub(1).filter(|_| self.against_previous.get());
        Some(Shown::new(
            &compiled,
            &stages[at].ir,
            "ir",
            previous.map(|previous| stages[previous].ir.text.clone()),
        ))
    }

    fn passes(self) -> Option<Passes> {
        let compiled = self.compiled()?;
        let stages = stages(&compiled);
        let option = |at: usize| {
            let idle = if is_idle(stages, at) { " (no change)" } else { "" };
            (at.to_string(), format!("{}. {}{idle}", at + 1, stages[at].name))
        };
        let at = self.chosen(stages);
        Some(Passes {
            options: self.listed(stages).into_iter().map(option).collect(),
            chosen: at.to_string(),
            summary: stages[at].summary.clone(),
            reads_back: stages[at].reads_back,
        })
    }

    fn edit_as_ir(self) {
        let Some(compiled) = self.compiled() else { return };
        let stages = stages(&compiled);
        let text = stages[self.chosen(stages)].ir.text.clone();
        self.app.document.change(|workspace| workspace.edit_as_ir(&text));
    }

    pub(super) fn bar(self) -> AnyView {
        let passes = Memo::new(move |_| self.passes().unwrap_or_default());
        view! {
            <div class="bar" hidden=move || passes.read().options.is_empty()>
                <Choice
                    label="After"
                    options=Signal::derive(move || passes.get().options)
                    value=Signal::derive(move || passes.get().chosen)
                    on_change=move |at: String| self.pass.set(at.parse().unwrap_or(0))
                />
                <Toggle label="Diff" on=self.against_previous />
                <Toggle label="Hide passes that changed nothing" on=self.hide_idle />
                <button
                    class="quiet push"
                    title="Open this IR as a new draft"
                    hidden=move || !passes.read().reads_back
                    on:click=move |_| self.edit_as_ir()
                >
                    "Edit as IR"
                </button>
                <p class="muted whole-row">
                    {move || passes.get().summary}
                    <span hidden=move || passes.read().reads_back>" Not editable: this is the per-thread IR."</span>
                </p>
            </div>
        }
        .into_any()
    }
}
