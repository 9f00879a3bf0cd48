//! The Assembly and Pipeline panes, which share one editor.

use std::collections::BTreeMap;
use std::sync::Arc;

use leptos::prelude::*;
use tilescope_core::{Kernel, Listing, Stage, Vendor};

use super::Pane;
use crate::compiler::Compiled;
use crate::editor::{Shown, listing_view};
use crate::widgets::{Choice, Toggle};
use crate::{App, browser, glossary};

#[derive(Clone, Copy)]
struct Controls {
    pinned: RwSignal<Option<Arc<Compiled>>>,
    against_pinned: RwSignal<bool>,
    /// The chosen pass, by position. A pass may run twice, so its name would not do.
    pass: RwSignal<usize>,
    against_previous: RwSignal<bool>,
    hide_idle: RwSignal<bool>,
}

pub(crate) fn lower(app: App) -> AnyView {
    let controls = Controls {
        pinned: RwSignal::new(None),
        against_pinned: RwSignal::new(true),
        pass: RwSignal::new(0),
        against_previous: RwSignal::new(true),
        hide_idle: RwSignal::new(true),
    };
    let is_pipeline = Memo::new(move |_| app.document.lower_pane.get() == Pane::Pipeline);
    let shown = Memo::new(move |_| {
        if is_pipeline.get() { shown_pass(app, controls) } else { shown_assembly(app, controls) }
            .unwrap_or(Shown { language: "plaintext", ..Shown::default() })
    });
    view! {
        {move || if is_pipeline.get() { pipeline_bar(app, controls) } else { assembly_bar(app, controls) }}
        {listing_view(app, shown)}
    }
    .into_any()
}

fn show(compiled: &Compiled, listing: &Listing, language: &'static str, baseline: Option<String>) -> Shown {
    let places = compiled.places();
    // Runs of lines share a span, and finding a span's line is the costly part.
    let source_lines = listing
        .spans
        .chunk_by(PartialEq::eq)
        .flat_map(|run| std::iter::repeat_n(run[0].map(|span| places.line(span)), run.len()));
    Shown { language, text: listing.text.clone(), source_lines: source_lines.collect(), baseline }
}

/// The assembly's language and its files' extension.
fn assembly_language(kernel: &Kernel) -> &'static str {
    match kernel.target.vendor() {
        Vendor::Nvidia => "ptx",
        Vendor::Amd => "amdgcn",
    }
}

fn shown_assembly(app: App, controls: Controls) -> Option<Shown> {
    let compiled = app.compiler.good.get()?;
    let kernel = compiled.kernel()?;
    let pinned = controls.pinned.get().filter(|_| controls.against_pinned.get());
    let baseline = pinned.and_then(|pinned| Some(pinned.kernel()?.asm.text.clone()));
    Some(show(&compiled, &kernel.asm, assembly_language(kernel), baseline))
}

fn assembly_bar(app: App, controls: Controls) -> AnyView {
    let good = app.compiler.good;
    let download = move |_| {
        if let Some(kernel) = good.read().as_ref().and_then(|good| good.kernel()) {
            let name = format!("{}.{}.{}", kernel.entry, kernel.target, assembly_language(kernel));
            browser::download(&name, &kernel.asm.text);
        }
    };
    let pin = move || match controls.pinned.read().as_ref().and_then(|pinned| pinned.kernel()) {
        Some(kernel) => view! {
            <span class="badge">{format!("Pinned: {}, {} warps", kernel.target, kernel.num_warps)}</span>
            <Toggle label="Diff" on=controls.against_pinned />
            <button class="quiet" on:click=move |_| controls.pinned.set(None)>"Unpin"</button>
        }
        .into_any(),
        None => ().into_any(),
    };
    let nothing = move || good.read().is_none();
    view! {
        <div class="bar">
            {move || good.read().as_ref().and_then(|good| good.kernel()).map(instruction_mix)}
            <div class="row tight push">
                {pin}
                <button
                    class="quiet"
                    title="Keep this result, and compare it with the next edit or another target"
                    disabled=nothing
                    on:click=move |_| controls.pinned.set(good.get())
                >
                    "Pin"
                </button>
                <button class="quiet" disabled=nothing on:click=download>"Download"</button>
            </div>
        </div>
    }
    .into_any()
}

fn instruction_mix(kernel: &Kernel) -> AnyView {
    let mut mnemonics = BTreeMap::<_, usize>::new();
    let code = kernel.asm.text.lines().take_while(|line| !line.contains(".amdgpu_metadata"));
    code.flat_map(glossary::mnemonics).for_each(|mnemonic| *mnemonics.entry(mnemonic).or_default() += 1);
    let mut kinds = BTreeMap::<_, (usize, String)>::new();
    for (mnemonic, count) in mnemonics {
        let (total, details) = kinds.entry(glossary::kind(mnemonic)).or_default();
        *total += count;
        *details += &format!("{count} {mnemonic}\n");
    }
    let item = |(kind, (total, details)): (glossary::Kind, _)| {
        view! { <li title=details><b>{total}</b>" "{kind.label()}</li> }
    };
    view! { <ul class="mix" aria-label="Instruction mix">{kinds.into_iter().map(item).collect_view()}</ul> }.into_any()
}

/// The compilation whose passes are shown. One that failed late still has the passes before the failure.
fn with_stages(app: App) -> Option<Arc<Compiled>> {
    let has_stages = |compiled: &Arc<Compiled>| !compiled.answer.compilation.stages.is_empty();
    app.compiler.good.get().filter(has_stages).or_else(|| app.compiler.latest.get().filter(has_stages))
}

/// The positions of the passes to list, and of the one among them to show.
fn listed(stages: &[Stage], controls: Controls) -> (Vec<usize>, usize) {
    let listed: Vec<_> = (0..stages.len()).filter(|&at| !(controls.hide_idle.get() && is_idle(stages, at))).collect();
    let shown = listed.iter().copied().rfind(|&at| at <= controls.pass.get()).unwrap_or(0);
    (listed, shown)
}

fn is_idle(stages: &[Stage], at: usize) -> bool {
    at > 0 && stages[at].ir.text == stages[at - 1].ir.text
}

fn shown_pass(app: App, controls: Controls) -> Option<Shown> {
    let compiled = with_stages(app)?;
    let stages = &compiled.answer.compilation.stages;
    let (_, at) = listed(stages, controls);
    let previous = at.checked_sub(1).filter(|_| controls.against_previous.get());
    Some(show(&compiled, &stages[at].ir, "ir", previous.map(|previous| stages[previous].ir.text.clone())))
}

fn pipeline_bar(app: App, controls: Controls) -> AnyView {
    // The list, the chosen entry, and what that pass does.
    let passes = Memo::new(move |_| {
        let Some(compiled) = with_stages(app) else { return Default::default() };
        let stages = &compiled.answer.compilation.stages;
        let (listed, shown) = listed(stages, controls);
        let entry = |at: usize| {
            let idle = if is_idle(stages, at) { " (no change)" } else { "" };
            (at.to_string(), format!("{}. {}{idle}", at + 1, stages[at].name))
        };
        (listed.into_iter().map(entry).collect::<Vec<_>>(), shown.to_string(), stages[shown].summary.clone())
    });
    let edit = move |_| {
        let Some(compiled) = with_stages(app) else { return };
        let stages = &compiled.answer.compilation.stages;
        app.document.start(stages[listed(stages, controls).1].ir.text.clone(), tilescope_protocol::link::Language::Ir);
    };
    view! {
        <div class="bar">
            <Choice
                label="After"
                options=Signal::derive(move || passes.get().0)
                value=Signal::derive(move || passes.get().1)
                on_change=move |at: String| controls.pass.set(at.parse().unwrap_or(0))
            />
            <Toggle label="Diff" on=controls.against_previous />
            <Toggle label="Hide passes that changed nothing" on=controls.hide_idle />
            <button class="quiet push" title="Open this IR as a new draft" on:click=edit>"Edit as IR"</button>
            <p class="muted whole-row">{move || passes.get().2}</p>
        </div>
    }
    .into_any()
}
